"""The few numbers that stand for a function of a variable, such as a product of messages.

A function's values f at the m training rows are U v, for a fixed m × P matrix U and its P states v.
Every row of U sums to one, so constants are exact.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._kernels import GramMatrix, Kernel, encode
from .._kernels.encoding import LEAF, SQUARED_EUCLIDEAN, Encoder, Positions, Spec
from .._linalg import times
from .._lowrank.basis import Basis, factorise
from .._native import core
from .._runtime import Control
from .._samples import Sample, subsample
from .._types import Floats, Integers

_MEMBERS = 32  # of a cell, over which a function is averaged
_PIVOT_ROWS, _PIVOT_TOL = 20_000, 1e-8
_MODE_POINTS = 256
_RARE_SHARE = 1 / 16  # of the mean size of a cell


@dataclass(frozen=True, eq=False)
class States(ABC):
    rows: Sample
    kernel: Kernel
    #: The training rows among which a mode is sought.
    picks: Integers

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    def floor(self) -> float:
        """Messages are clipped at this share of their peak. Those on labels do not oscillate."""
        return 1e-12 if self.kernel._discrete else 1e-6

    @abstractmethod
    def at_rows(self, rows: Integers) -> Any:
        """Some rows of U."""

    @abstractmethod
    def at(self, points: Sample) -> Any:
        """What the rows of U would be for other points."""

    @abstractmethod
    def of_features(self, basis: Basis) -> Floats:
        """The states of each feature, in a column."""

    @cached_property
    def masses(self) -> Floats:
        """Each state's share of the training rows."""
        return np.asarray(self.totals(np.full((len(self.rows), 1), 1 / len(self.rows)))[:, 0])

    def tempered(self, products: Floats, power: float) -> Floats:
        """The products whose beliefs are those of `products` to a power."""
        return products if power == 1 else products**power * self.masses ** (power - 1)

    def totals(self, values: Any) -> Any:
        """Uᵀ times values at the training rows."""
        return times(self.at_rows(np.arange(len(self.rows))).T, values)


@dataclass(frozen=True, eq=False)
class CellStates(States):
    """A function's mean over each cell of rows around a pick."""

    cell_of_row: Integers
    #: Whether the kernel cannot tell the rows of a cell apart.
    exact: bool

    @classmethod
    def cover(
        cls, rows: Sample, kernel: Kernel, most: int, control: Control | None = None
    ) -> CellStates:
        (spec,), (tables,), _ = encode([_HeavyTailed(kernel)], rows)
        return cls(rows, kernel, *core.cover(spec, tables, most, control or Control()))

    @classmethod
    def of_every_row(cls, rows: Sample, kernel: Kernel) -> CellStates:
        return cls(rows, kernel, np.arange(len(rows)), np.arange(len(rows)), True)

    def without_rare_cells(self) -> CellStates:
        """Their rows go to the nearest other cell.

        A few outliers give wild ratios, and the loops of a graph can draw every belief to them.
        """
        counts = np.bincount(self.cell_of_row)
        kept = counts >= min(_RARE_SHARE * counts.mean(), _MEMBERS)
        if self.kernel._discrete or kept.all():
            return self
        cells = (np.cumsum(kept) - 1)[self.cell_of_row]
        merged = CellStates(self.rows, self.kernel, self.picks[kept], cells, exact=False)
        moved = np.flatnonzero(~kept[self.cell_of_row])
        cells[moved] = merged.at(self.rows.take(moved)).indices
        return merged

    @property
    def size(self) -> int:
        return len(self.picks)

    def at_rows(self, rows: Integers) -> Any:
        return indicators(self.cell_of_row[rows], self.size)

    def at(self, points: Sample) -> Any:
        picks = self.rows.take(self.picks)
        values, closeness = nearness(self.kernel, picks, points)
        nearest = np.argmax(closeness, axis=0)
        found = indicators(nearest, self.size)
        if self.kernel._discrete:  # a label that was never seen has no cell
            found.data *= values.max(axis=0) > 0
        return found

    def means(self, values: Floats) -> Floats:
        """Over each cell, of values at the training rows."""
        return np.asarray(self.totals(values) / np.bincount(self.cell_of_row)[:, None])

    def draw(self, chances: Floats, rng: np.random.Generator) -> Integers:
        """A training row for each row of chances of the cells."""
        counts, (first, second) = np.bincount(self.cell_of_row), rng.random((2, len(chances)))
        cells = np.sum(np.cumsum(chances, axis=1)[:, :-1] < first[:, None], axis=1)
        places = (np.cumsum(counts) - counts)[cells] + (second * counts[cells]).astype(int)
        return np.asarray(self._order[places])

    def of_features(self, basis: Basis) -> Floats:
        if self.exact:
            return basis.features(self.rows.take(self.picks))
        members, cells = self._members()
        sums = indicators(cells, self.size).T @ basis.features(self.rows.take(members))
        return np.asarray(sums / np.bincount(cells)[:, None])

    def blur(self, basis: Basis) -> float:
        """The quantisation error: the share of the features' sum of squares within cells."""
        members, cells = self._members()
        features = basis.features(self.rows.take(members))
        weights = (np.bincount(self.cell_of_row) / np.bincount(cells))[cells]
        lost = np.sum((features - self.of_features(basis)[cells]) ** 2, axis=1)
        return float(np.sum(weights * lost) / (np.sum(weights[:, None] * features**2) or 1))

    def _members(self) -> tuple[Integers, Integers]:
        """Rows spread evenly through each cell, and their cells."""
        counts = np.bincount(self.cell_of_row)
        taken = np.minimum(counts, _MEMBERS)
        cells = np.repeat(np.arange(self.size), taken)
        shares = (np.arange(len(cells)) - (np.cumsum(taken) - taken)[cells] + 0.5) / taken[cells]
        places = (np.cumsum(counts) - counts)[cells] + (shares * counts[cells]).astype(int)
        return self._order[places], cells

    @cached_property
    def _order(self) -> Integers:
        if self.rows.sparse:
            return np.argsort(self.cell_of_row, stable=True)
        return np.lexsort((self.rows.values[:, 0], self.cell_of_row))


@dataclass(frozen=True, eq=False)
class PivotStates(States):
    """A function's values at the pivots of an incomplete QR of the kernel that it is made of."""

    basis: Basis

    @classmethod
    def factorise(
        cls, rows: Sample, kernel: Kernel, product: Kernel, most: int, rng: np.random.Generator
    ) -> PivotStates:
        some = subsample([rows], _PIVOT_ROWS, rng)
        basis = factorise(product, some, rank=most, tol=_PIVOT_TOL, rng=rng, greedy=True).basis
        return cls(rows, kernel, CellStates.cover(rows, kernel, _MODE_POINTS).picks, basis)

    @property
    def size(self) -> int:
        return self.basis.rank

    def at_rows(self, rows: Integers) -> Floats:
        return self.at(self.rows.take(rows))

    def at(self, points: Sample) -> Floats:
        weights = self.basis.solve(self.basis.features(points), transposed=True)
        return np.asarray(weights + (1 - weights.sum(axis=1, keepdims=True)) / self.size)

    def of_features(self, basis: Basis) -> Floats:
        return basis.features(self.basis.points)


def indicators(cell_of_row: Integers, cells: int) -> Any:
    n = len(cell_of_row)
    return csr_array((np.ones(n), cell_of_row, np.arange(n + 1)), (n, cells))


def nearness(kernel: Kernel, rows: Sample, points: Sample) -> tuple[Floats, Floats]:
    """A heavy-tailed k(row, point), and what orders the rows by their distance from each point."""
    kernel = _HeavyTailed(kernel)
    values = GramMatrix(kernel, rows, points, double=True).store(Control())
    return values, 2 * values - GramMatrix(kernel, rows).diagonal()[:, None]


@dataclass(frozen=True)
class _HeavyTailed(Kernel):
    """The same distances under a profile that does not vanish, so that every row has a nearest."""

    kernel: Kernel

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        def widened(spec: Spec) -> Spec:
            if spec.form != LEAF:
                return spec._replace(parts=[widened(part) for part in spec.parts])
            radial = spec.metric is not None and spec.metric.kind == SQUARED_EUCLIDEAN
            return spec._replace(profile="inverse_multiquadric") if radial else spec

        return widened(self.kernel._describe(encoder, columns))
