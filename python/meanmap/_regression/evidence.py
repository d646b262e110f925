"""Whether one model's held-out errors are smaller than another's."""

from __future__ import annotations

import math

from .._types import Floats

#: n log(leave-one-out error over the variance) is seldom below minus this by chance.
_CHANCE = 6


def gain(before: Floats, after: Floats) -> float:
    """The mean fall of paired errors, in standard errors."""
    falls = before - after
    return float(falls.sum() / (falls.std() * math.sqrt(len(falls)) or math.inf))


def says_nothing(error: float | None, n: int) -> bool:
    """Whether a tuned regression on `n` rows is no better than the mean."""
    return error is not None and error > math.exp(-_CHANCE / n)
