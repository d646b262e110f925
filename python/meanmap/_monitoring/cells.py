"""Each column cut into a few cells, whose counts show which columns moved, and how."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._linalg import contiguous, product
from .._native import core
from .._runtime import Control
from .._samples import Sample
from .._samples.gaps import GAP
from .._types import Array, Floats, Integers

_LEVELS = np.array([0, 0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.26, 0.33, 0.4, 0.47])
_LEVELS = np.concatenate([_LEVELS, 1 - _LEVELS[::-1]])
CUTS = len(_LEVELS)
#: The last two cells are of all other labels, or the largest numbers, and of gaps.
OTHER, MISSING, CELLS = CUTS, CUTS + 1, CUTS + 2
_MOST_SPARSE = 256  # columns


@dataclass(frozen=True, eq=False)
class Cells:
    """Numbers are cut at quantiles, and texts by their lengths. Common labels have a cell each."""

    #: Of the columns. The other fields go by place among these.
    positions: tuple[int, ...]
    #: A row for each, which ascends. Those left over are infinite.
    cuts: Floats
    labels: dict[int, tuple[Hashable, ...]]
    texts: frozenset[int]

    @classmethod
    def of(
        cls, rows: Sample, positions: Sequence[int], texts: Collection[int], control: Control
    ) -> Cells:
        if rows.sparse and len(positions) > _MOST_SPARSE:
            stored = rows.values.count_nonzero(axis=0)[positions]
            fullest = np.argsort(-stored, stable=True)[:_MOST_SPARSE]
            positions = np.sort(np.take(positions, fullest)).tolist()
        labels = {
            i: _commonest(rows, j)
            for i, j in enumerate(positions)
            if rows.column(j).levels is not None and j not in texts
        }
        of_texts = frozenset(i for i, j in enumerate(positions) if j in texts)
        cells = cls(tuple(positions), np.full((len(positions), CUTS), np.inf), labels, of_texts)
        for i, (values, _) in enumerate(control.each(np.sort(cells.readings(rows).T))):
            cuts = np.arange(CUTS) + 0.5 if i in labels else _cuts(values[~np.isnan(values)])
            cells.cuts[i, : len(cuts)] = cuts
        return cells

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def ordered(self) -> Array:
        return np.array([i not in self.labels for i in range(len(self))])

    def readings(self, rows: Sample) -> Floats:
        """What is cut: numbers, the places of labels, and lengths. A gap is NaN."""
        chosen = rows if len(self) == rows.width else rows.select(self.positions)
        if not (self.labels or self.texts):
            return contiguous(chosen.dense())
        values = np.array(chosen.dense(), order="C")
        for i in (*self.labels, *self.texts):
            levels, place = chosen.column(i).levels, self._places.get(i)
            assert levels is not None
            read = [len(str(s)) if place is None else place.get(s, OTHER) for s in levels]
            values[:, i] = np.where(levels == GAP, np.nan, read)[values[:, i].astype(np.intp)]
        return values

    @cached_property
    def _places(self) -> dict[int, dict[Hashable, int]]:
        return {i: {label: k for k, label in enumerate(own)} for i, own in self.labels.items()}

    def find(self, readings: Floats) -> Integers:
        codes = np.empty(readings.shape, np.int64)
        core.find_cells(self.cuts, len(self), contiguous(readings), codes, Control())
        return codes

    def evidence(self, x: Array, y: Array) -> Floats:
        """For each column, −log of a Bonferroni p-value that two arrays of counts agree.

        It is that of the best likelihood-ratio test of a cell, a tail or a central range.
        """
        a, b = product(x, _RANGES), product(y, _RANGES)
        ratios = log_ratios(a, x[0].sum(), b, y[0].sum())
        ratios[~self.ordered, CELLS:] = 0
        best, tests = ratios.max(axis=1), np.count_nonzero(x + y, axis=1)
        return np.asarray(best + np.log(np.sqrt(np.maximum(np.pi * best, 1)) / (1.5 * tests)))


def count(codes: Integers, group_of_row: Integers | None = None, groups: int = 1) -> Floats:
    """By group, column and cell."""
    width = codes.shape[1] * CELLS
    places = codes + np.arange(0, width, CELLS)
    if group_of_row is not None:
        places += width * group_of_row[:, None]
    counts = np.bincount(places.ravel(), minlength=groups * width)
    return counts.reshape(groups, -1, CELLS).astype(np.float64)


def xlogx(counts: Array | float) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))


def log_ratios(a: Array, m: Array | float, b: Array, n: Array | float) -> Floats:
    """The log-likelihood ratio for a of m and b of n having shares of their own."""
    apart = xlogx(a) + xlogx(m - a) - xlogx(m) + xlogx(b) + xlogx(n - b) - xlogx(n)
    return apart - (xlogx(a + b) + xlogx(m + n - a - b) - xlogx(m + n))


def _ranges() -> Floats:
    """A column for each set of cells: single ones, lower tails, and central ranges."""
    cells = np.arange(CELLS)[:, None]
    ends, margins = np.arange(2, CUTS), np.arange(2, CUTS // 2)
    central = (cells >= margins) & (cells <= CUTS - margins)
    return np.hstack([np.eye(CELLS), cells < ends, central])


_RANGES = _ranges()


def _commonest(rows: Sample, j: int) -> tuple[Hashable, ...]:
    levels = rows.column(j).levels
    assert levels is not None
    counts = np.bincount(rows.values[:, j].astype(np.intp), minlength=len(levels)) * (levels != GAP)
    return tuple(levels[np.argsort(-counts, stable=True)[: min(CUTS, np.count_nonzero(counts))]])


def _cuts(ordered: Floats) -> Floats:
    """Short numbers at the quantiles. The first and last cells hold what is beyond every value."""
    if not len(ordered):
        return ordered
    quantiles = np.unique(ordered[np.rint(_LEVELS[1:] * (len(ordered) - 1)).astype(int)])
    with np.errstate(over="ignore"):
        steps = np.diff(quantiles).clip(max=1e300)
    if len(quantiles) > 2 and np.any(quantiles % 1):
        digits = [min(1 - math.floor(math.log10(step)), 300) for step in steps[:-1]]
        quantiles[:-2] = list(map(round, quantiles[:-2].tolist(), digits))
    return np.unique([np.nextafter(ordered[0], -np.inf), *quantiles])
