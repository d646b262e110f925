"""The MMD² of every split from all pairs of rows: here, or as the shares of a cluster's blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels import Kernel, encode
from ..._native import core
from ..._runtime import Control
from ..._samples import Block, Cluster, Sample, host_of
from ..._samples.hosts import Share
from ..._types import Array, Floats, Integers
from ..pvalues import Resampled
from .resampler import RandomSplits

#: The splits of one pass over the pairs. Few rows are one piece of work, however many the splits.
SPLITS_AT_ONCE = 2**14


class Grid(NamedTuple):
    """As in meanmap/mmd.hpp."""

    centre: float
    step: float
    steps: int


class Rounded(NamedTuple):
    resampled: Resampled
    #: For each kernel: the root mean square of what rounding changed, and the true statistic.
    errors: Floats
    observed: Floats


class _Labelled(NamedTuple):
    rows: Sample
    #: A row for each split.
    bits: Array
    marked: Integers
    enumerated: bool

    def only(self, splits: Integers | slice) -> _Labelled:
        return self._replace(bits=self.bits[splits], marked=self.marked[splits])


@dataclass(frozen=True, eq=False)
class AllPairs:
    kernels: Sequence[Kernel]
    samples: Sequence[Sample]
    splits: RandomSplits
    #: The pooled rows, or on a cluster some of them.
    rows: Sample

    @property
    def total(self) -> int:
        return sum(map(len, self.samples))

    def in_floats(self, control: Control, only: Integers | slice = slice(None)) -> Resampled:
        specs, (tables,), _ = encode(self.kernels, self.rows.head(core.CONSTANT_ROWS))
        constants = core.kernel_constants(specs, tables, Control())
        share = partial(_permutation_share, self.kernels, constants, self.total, only)
        statistics, squares, enumerated = self._sum(share, control)
        return Resampled.of(
            *core.mmd2_from_shares(statistics, squares, constants, self.total, bool(enumerated))
        )

    def rounded(self, grids: Sequence[Grid], single: bool, control: Control) -> Rounded:
        share = partial(_rounded_share, self.kernels, grids, self.total, single)
        statistics, squares, observed, enumerated = self._sum(share, control)
        rounding = core.TIE_ROUNDING * np.array([grid.steps * grid.step for grid in grids])
        resampled = Resampled.of(statistics, rounding, bool(enumerated))
        return Rounded(resampled, np.sqrt(2 * squares) / self.total, observed)

    def _sum(self, share: Callable[..., Share], control: Control) -> Share:
        if isinstance(host := host_of(self.samples), Cluster):
            label = partial(_label_rows, self.splits, self.total)
            return host.sum_pairs(share, label, self.samples, control)
        return share(self._whole, control=control)

    @cached_property
    def _whole(self) -> _Labelled:
        return _label_rows(self.splits, self.total, Block(self.rows, 0, 0))


def _label_rows(splits: RandomSplits, total: int, block: Block) -> _Labelled:
    design, rows = splits.design, block.rows
    first = block.side * design.rows_of_x + block.first
    bits, marked, enumerated = core.draw_labels(
        design.arrays, total, first, len(rows), splits.count, splits.seed, Control()
    )
    return _Labelled(rows, bits.reshape(len(marked), -1), marked, enumerated)


def _in_batches(
    sums: Callable[[Any, Any, Integers, Control], Share],
    kernels: Sequence[Kernel],
    blocks: Sequence[_Labelled],
    control: Control | None,
) -> Share:
    """The statistics of all splits, and then what else the first batch gives."""
    specs, tables, _ = encode(kernels, *(block.rows for block in blocks))
    marked, parts = blocks[0].marked, []
    for first, step in (control or Control()).each(range(0, len(marked), SPLITS_AT_ONCE)):
        some = slice(first, first + SPLITS_AT_ONCE)
        labelled = [(own, block.bits[some]) for own, block in zip(tables, blocks, strict=True)]
        parts.append(sums(specs, labelled, marked[some], step))
    statistics = np.hstack([part[0].reshape(len(specs), -1) for part in parts]).ravel()
    return [statistics, *parts[0][1:], blocks[0].enumerated]


def _permutation_share(
    kernels: Sequence[Kernel],
    constants: Sequence[float],
    total: int,
    only: Integers | slice,
    *whole: _Labelled,
    control: Control | None = None,
) -> Share:
    def sums(specs: Any, labelled: Any, marked: Integers, step: Control) -> Share:
        return core.mmd2_permutation_share(specs, constants, labelled, marked, total, step)

    return _in_batches(sums, kernels, [block.only(only) for block in whole], control)


def _rounded_share(
    kernels: Sequence[Kernel],
    grids: Sequence[Grid],
    total: int,
    single: bool,
    *blocks: _Labelled,
    control: Control | None = None,
) -> Share:
    def sums(specs: Any, labelled: Any, marked: Integers, step: Control) -> Share:
        return core.mmd2_rounded_share(specs, grids, labelled, marked, total, single, step)

    return _in_batches(sums, kernels, blocks, control)
