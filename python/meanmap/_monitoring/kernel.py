"""A kernel that stays as it is, on rows that may have gaps.

A gap among numbers holds the reference's median, and has a flag. On d columns the kernel gains the
term (flags · flags′) / d, which adds the mean squared change in the shares of gaps to the MMD².
The default kernel treats labels that the reference lacks in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._kernels import Kernel
from .._kernels.base import Sum
from .._kernels.defaults import spreads_of
from .._kernels.dot import Linear
from .._lowrank.basis import Basis, factorise
from .._samples import Sample
from .._samples.gaps import flagged, gappy_columns, known_median
from .._samples.reading import surely_finite
from .._samples.sample import without_spare_labels
from .._types import Floats

_TRACE_TOL = 1e-6
_MOST_IQRS = 3


@dataclass(frozen=True, eq=False)
class FrozenKernel:
    #: On rows without gaps.
    plain: Kernel
    #: What each column's gaps hold.
    fills: Floats
    #: The columns that had gaps in the reference, and so have flags in the features.
    gappy: tuple[int, ...]

    def gaps_in(self, rows: Sample) -> list[int]:
        return [] if surely_finite(rows.values) else gappy_columns([rows], self.plain._reads)

    def points(self, rows: Sample, more: Sequence[int] = ()) -> Sample:
        """The rows with their gaps filled, and with flags for `more` columns than the gappy."""
        flags = list(dict.fromkeys([*self.gappy, *more]))
        if unflagged := [j for j in self.gaps_in(rows) if j not in flags]:
            rows = filled(rows, self.fills, unflagged)
        return flagged(rows, {j: float(self.fills[j]) for j in flags}) if flags else rows

    def on(self, points: Sample) -> Kernel:
        width = len(self.fills)
        if points.width == width:
            return self.plain
        of_flags = Linear().on(range(width, points.width)) * (1 / width)
        return Sum.of(self.plain.on(range(width)), of_flags)

    def basis(self, rows: Sample, rank: int, rng: np.random.Generator) -> Basis:
        points = self.points(rows)
        found = factorise(self.on(points), points, rank=rank, tol=_TRACE_TOL, rng=rng).basis
        return replace(found, points=without_spare_labels(found.points))


def medians(rows: Sample) -> Floats:
    """Those of sparse rows count as zeros."""
    if rows.sparse:
        return np.zeros(rows.width)
    values = rows.thinned(1000).dense()
    found: Floats = np.median(values, axis=0)
    for j in np.flatnonzero(np.isnan(found)):
        found[j] = known_median(values[:, j])
    return found


def frozen_spreads(rows: Sample) -> Floats:
    """Spreads that must serve for rows not yet seen.

    Sentinels such as −999 cannot flatten the rest, and a constant's least move is a long way.
    """
    spreads = spreads_of(rows)
    if rows.sparse:
        return spreads
    for j, column in enumerate(rows.values.T):
        # Of distinct values, or the zeros of a zero-inflated column would set the range.
        values = np.unique(column)
        low, high = (float(values[quarters * (len(values) - 1) // 4]) for quarters in (1, 3))
        if len(values) == 1:
            spreads[j] = 1e-4 * max(abs(low), 0.01)
        elif high > low:
            spreads[j] = min(spreads[j], _MOST_IQRS * (high - low))
    return spreads


def filled(rows: Sample, fills: Floats, gappy: Sequence[int]) -> Sample:
    values = rows.values.copy()
    if rows.sparse:
        values.data[np.isnan(values.data)] = 0
    else:
        values[:, gappy] = np.where(
            np.isnan(values[:, gappy]), fills[list(gappy)], values[:, gappy]
        )
    return replace(rows, values=values)
