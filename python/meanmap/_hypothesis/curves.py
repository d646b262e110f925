"""Piecewise linear functions of single variables, which the core sums over bins of rows."""

from __future__ import annotations

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .._linalg import contiguous, ordered_midranks
from .._native import core
from .._runtime import Control
from .._types import Floats, Integers

_STEPS = np.linspace(-4, 4, 161)
_LEVELS = np.array([NormalDist().cdf(step) for step in _STEPS])
#: Of the knots: evenly spaced normal scores, and the two extremes.
_KNOT_LEVELS = np.r_[0, _LEVELS[20:141:4], 1]


def normal_score(level: Floats) -> Floats:
    """Φ⁻¹, to within 0.002."""
    return np.interp(level, _LEVELS, _STEPS)


class Curves(NamedTuple):
    """As in meanmap/scores.hpp."""

    #: By variable and knot.
    knots: Floats
    #: By variable, knot and curve.
    heights: Floats

    @classmethod
    def of_ranks(cls, values: Floats, *functions: Callable[[Floats], Floats]) -> Curves:
        """Functions of each column's level in (0, 1). Equal values share one."""
        ordered = np.array(values.T, order="C")
        ordered.sort()
        places = np.round(_KNOT_LEVELS * (len(values) - 1)).astype(int)
        levels = (ordered_midranks(ordered)[:, places] + 0.5) / (len(values) + 1)
        heights = np.stack([function(levels) for function in functions], axis=2)
        return cls(contiguous(ordered[:, places]), contiguous(heights))

    @property
    def each(self) -> int:
        return int(self.heights.shape[2])

    def only(self, variables: slice | Integers) -> Curves:
        return Curves(self.knots[variables], self.heights[variables])

    def quantiles(self, *levels: float) -> list[Floats]:
        """Each variable's knot that is nearest to each level, if they come from `of_ranks`."""
        return [self.knots[:, np.abs(_KNOT_LEVELS - level).argmin()] for level in levels]

    def add(self, values: Floats, bin_of_row: Integers, sums: Floats) -> None:
        """`sums` is by bin, variable and curve."""
        core.add_curve_sums(len(self.knots), *self, contiguous(values), bin_of_row, sums, Control())

    def at(self, values: Floats) -> Floats:
        out = np.zeros((len(values), len(self.knots) * self.each))
        self.add(values, np.arange(len(values)), out)
        return out
