"""An operator takes tensors and text, so its kernel and other settings reach it by a key.

An eager call's key lasts as long as its autograd graph. A traced graph may run at any time, so its
keys last as long as the process.
"""

from __future__ import annotations

import uuid
from dataclasses import dataclass, fields
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch.fx.experimental.proxy_tensor import get_innermost_proxy_mode
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .._kernels import Kernel
from .._types import Data


@dataclass(eq=False)
class Settings:
    #: For each argument, what was given in place of a tensor.
    constants: tuple[Data, ...]
    options: dict[str, Any]
    key: str = ""


_live: WeakValueDictionary[str, Settings] = WeakValueDictionary()
_traced: list[Settings] = []


def register(settings: Settings, *, lasting: bool = False) -> str:
    if lasting or get_innermost_proxy_mode() is not None or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        settings.key = uuid.uuid4().hex  # so that no other process has it
        _traced.append(settings)
    else:
        settings.key = str(id(settings))
    _live[settings.key] = settings
    return settings.key


def find(key: str) -> Settings:
    if (settings := _live.get(key)) is None:
        raise LookupError("this graph was traced in another process: trace it again in this one")
    return settings


# Dynamo follows the Python of a call without running it. So the settings are taken apart into
# constants, on which it guards the graph, and put together again while it compiles.


def is_plain(value: object) -> bool:
    """Whether it is made of kernels, numbers and strings alone."""
    if isinstance(value, Kernel):
        return not value._supplied and all(is_plain(getattr(value, f.name)) for f in fields(value))  # type: ignore[arg-type]
    if isinstance(value, (tuple, list)):
        return all(is_plain(item) for item in value)
    return value is None or isinstance(value, (str, int, float))


def taken_apart(value: Any) -> Any:
    if isinstance(value, Kernel):
        return type(value), tuple(
            (f.name, taken_apart(getattr(value, f.name))) for f in fields(value)
        )  # type: ignore[arg-type]
    if isinstance(value, (tuple, list)):
        return tuple, tuple(taken_apart(item) for item in value)
    # A number that has changed between calls is symbolic, until a guard fixes it.
    return guard_scalar(value) if isinstance(value, (int, float)) else value


def _put_together(parts: Any) -> Any:
    if not isinstance(parts, tuple):
        return parts
    kind, items = parts
    if kind is tuple:
        return tuple(map(_put_together, items))
    return kind(**{name: _put_together(item) for name, item in items})


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def register_parts(parts: Any) -> str:
    constants, options = _put_together(parts)
    return register(Settings(constants, dict(options)), lasting=True)
