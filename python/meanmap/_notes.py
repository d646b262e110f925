"""What a call tells its user beside its result: notes, and warnings, which are notes too."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from types import FrameType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
Result = TypeVar("Result", bound=Any)

_notes: ContextVar[list[str] | None] = ContextVar("meanmap_notes", default=None)


def keeps_notes(call: Callable[P, Result]) -> Callable[P, Result]:
    """Put every `note` and `warn` of the call, from any depth, first in its result's `notes`."""

    @wraps(call)
    def noting(*arguments: P.args, **keywords: P.kwargs) -> Result:
        notes: list[str] = []
        token = _notes.set(notes)
        try:
            result = call(*arguments, **keywords)
        finally:
            _notes.reset(token)
        return replace(result, notes=tuple(dict.fromkeys([*notes, *result.notes])))

    return noting


def note(text: str) -> None:
    if (notes := _notes.get()) is not None:
        notes.append(text)


def warn(text: str) -> None:
    """A note that is also a `UserWarning`, at the line that called into the package."""
    if text in (_notes.get() or ()):
        return
    note(text)
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(text, stacklevel=depth)
