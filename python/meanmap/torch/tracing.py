"""A traced graph holds only tensors and text, so it finds its kernel and options by a key."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .._kernels import Kernel
from .._types import Data


class Settings(NamedTuple):
    #: For each input, what was given in place of a tensor.
    constants: Sequence[Data]
    options: dict[str, Any]
    dtype: torch.dtype


#: A graph may run at any time, so these last as long as the process.
_registered: dict[str, Settings] = {}
_PROCESS = uuid.uuid4().hex[:8]


def _proxy_mode() -> object:
    if hasattr(proxy_tensor, "get_proxy_mode"):
        return proxy_tensor.get_proxy_mode()
    key = torch._C._TorchDispatchModeKey.PROXY  # PyTorch 2.4 has no public way to both
    return torch._C._get_dispatch_mode(key) or torch._ops._get_dispatch_mode_pre_dispatch(key)  # type: ignore[no-untyped-call]


def is_on(inputs: Sequence[torch.Tensor | None]) -> bool:
    return (
        torch.compiler.is_compiling()
        or _proxy_mode() is not None
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or any(isinstance(tensor, FakeTensor) for tensor in inputs)
    )


def register(settings: Settings) -> str:
    _registered[key := f"{_PROCESS}-{id(settings):x}"] = settings
    return key


def find(key: str) -> Settings:
    if key not in _registered:
        raise LookupError("this graph was traced in another process: trace it again in this one")
    return _registered[key]


# Dynamo follows the Python of a call without running it. So the settings are taken apart into
# constants, on which it guards the graph, and put together again while it compiles.


def _arguments(kernel: Any) -> list[tuple[str, Any]]:
    return [(field.name, getattr(kernel, field.name)) for field in fields(kernel)]


def is_plain(value: object) -> bool:
    """Whether it is made of kernels, numbers and strings alone."""
    if isinstance(value, Kernel):
        return not value._supplied and is_plain(_arguments(value))
    if isinstance(value, (tuple, list)):
        return all(is_plain(item) for item in value)
    return value is None or isinstance(value, (str, int, float))


def taken_apart(value: Any) -> Any:
    if isinstance(value, Kernel):
        return type(value), tuple((name, taken_apart(item)) for name, item in _arguments(value))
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
    constants, options, dtype = _put_together(parts)
    return register(Settings(constants, dict(options), dtype))
