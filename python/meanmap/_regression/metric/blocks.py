"""Separate regressions on blocks of nearby rows, which stand in for one on all of them.

A prediction rests mostly on near rows, so the blocks lose little, and cost O(n · size²).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._kernels import GramMatrix, Kernel, encode
from ..._native import core
from ..._runtime import Control
from ..._samples import Sample
from ..._types import Floats, Integers

_LANDMARKS = 16


class Slopes(NamedTuple):
    """The sum of squared errors, and its derivatives."""

    loss: float
    by_penalty: float
    #: By w, for each factor exp(−w d) whose distance d was asked for.
    by_distances: Floats
    #: The table that the kernel's first factor reads, and the derivative by each of its values.
    table: Floats
    by_table: Floats


@dataclass(frozen=True, eq=False)
class Blocks:
    #: Block after block.
    rows: Sample
    targets: Floats
    #: Where each of them was.
    order: Integers
    ends: Integers

    @classmethod
    def of(
        cls, kernel: Kernel, rows: Sample, targets: Floats, size: int, rng: np.random.Generator
    ) -> Blocks:
        """Of at most `size` rows that are near under the kernel."""
        parts = [np.arange(len(rows))]
        if len(rows) > size:
            landmarks = rows.take(rng.choice(len(rows), _LANDMARKS, replace=False))
            nearness = GramMatrix(kernel, rows, landmarks, double=True).store(Control())
            distances = -np.log(np.maximum(nearness, 1e-300))
            parts = _split(distances, parts[0], 2 * -(-len(rows) // (2 * size)), rng)
        order = np.concatenate(parts)
        return cls(rows.take(order), targets[order], order, np.cumsum(list(map(len, parts))))

    def errors(self, kernel: Kernel, penalty: float) -> Floats:
        """Each row's squared leave-one-out error, in the rows' first order."""
        specs, (tables,), _ = encode([kernel], self.rows)
        errors, squares = np.empty_like(self.targets), np.empty(len(self.rows))
        core.block_errors(
            specs, tables, self.ends, self.targets, penalty, errors, False, None, Control()
        )
        squares[self.order] = np.sum(errors**2, axis=1)
        return squares

    def slopes(
        self, kernel: Kernel, penalty: float, distances: Sequence[Kernel] = (), *, by_table: bool
    ) -> Slopes:
        """The `distances` are radial kernels, of which only the metric counts."""
        (spec, *others), (tables,), _ = encode([kernel, *distances], self.rows)
        specs = [spec, *(other._replace(profile="identity") for other in others)]
        table = tables[0] if by_table else np.zeros((len(self.rows), 0))
        errors, by_rows = np.empty_like(self.targets), np.zeros(table.shape)
        by_penalty, by_distances = core.block_errors(
            specs, tables, self.ends, self.targets, penalty, errors, True, by_rows, Control()
        )
        return Slopes(float(np.sum(errors**2)), by_penalty, by_distances, table, by_rows)


def _split(points: Floats, rows: Integers, count: int, rng: np.random.Generator) -> list[Integers]:
    """Into equal parts, by cuts across random directions that lean to the longest axis."""
    if count == 1:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    direction = np.einsum("ij,i->j", centred, rng.normal(size=len(rows)))
    rows = rows[np.argsort(np.einsum("ij,j->i", centred, direction), stable=True)]
    half = count // 2
    cut = len(rows) * half // count
    return _split(points, rows[:cut], half, rng) + _split(points, rows[cut:], count - half, rng)
