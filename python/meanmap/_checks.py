"""Checks of scalar arguments and results, with messages that name them."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Number, Real
from typing import Any

import numpy as np

from ._types import Array


def number(value: object, name: str) -> float:
    if not isinstance(value, (float, Real)) and getattr(value, "ndim", None) == 0:
        value = (value if hasattr(value, "item") else np.asarray(value)).item()  # as of a tensor
    if not isinstance(value, (float, Real)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def positive(value: object, name: str) -> float:
    checked = number(value, name)
    if checked <= 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return checked


def level(value: object) -> float:
    if not 0 < (checked := number(value, "level")) < 1:
        raise ValueError(f"level must lie between 0 and 1, not {value}")
    return checked


def all_positive(values: Any, name: str) -> tuple[float, ...]:
    array = np.asarray(values.tolist() if hasattr(values, "detach") else values)  # as a tensor
    if array.ndim == 1 and array.dtype.kind in "fiu" and np.all((array > 0) & np.isfinite(array)):
        return tuple(array.astype(float).tolist())
    return tuple(positive(value, name) for value in values)


def count(value: object, name: str, *, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def one_of(value: object, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def columns(value: Any, name: str = "columns") -> tuple[int | str, ...]:
    """One column or several, by position or name."""
    listed = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not listed:
        raise ValueError(f"{name} must not be empty")
    if any(isinstance(c, bool) or not isinstance(c, (str, Integral)) for c in listed):
        raise TypeError(f"{name} must be positions or names, not {value!r:.200}")
    return tuple(str(c) if isinstance(c, str) else int(c) for c in listed)


def pair(value: object, name: str) -> tuple[Any, Any]:
    if (
        not isinstance(value, (tuple, list))
        or len(value) != 2
        or any(isinstance(v, (Number, str, bytes, np.generic)) for v in value)
    ):
        raise TypeError(f"{name} must be a pair: one array for x, and one for y")
    return value[0], value[1]


def no_overflow(result: "float | Array", kernel: object) -> None:
    if not (math.isfinite(result) if isinstance(result, float) else np.isfinite(result).all()):
        raise OverflowError(f"{kernel} overflows on these samples: rescale them or the kernel")
