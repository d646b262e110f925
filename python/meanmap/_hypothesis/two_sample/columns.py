"""The MMD² of each column alone, on a few features of its own kernel."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._kernels import Kernel
from ..._lowrank.basis import COLUMN_RANK, COLUMN_TOL, Basis, factorise
from ..._runtime import CHUNK_VALUES, Control
from ..._samples import Block, Sample, host_of, subsample
from ..._types import Floats
from ..designs import Splits
from ..kernels import Choice
from ..pvalues import Resampled
from ..study import Study
from .bins import Bins
from .features import Features, add_bin_sums
from .resampler import RandomSplits, Resampler

_PIVOT_ROWS = 2000


def resample_columns(
    study: Study[Splits],
    choice: Choice,
    splits: RandomSplits,
    control: Control,
    *,
    tallied: bool = False,
) -> Resampled:
    """A row of statistics for each tested column."""
    tested = list(zip(choice.table.tested, choice.kernels, strict=True))
    rows = choice.table.rows  # not copied, as it may be very wide
    rows = (
        rows if len(rows) <= _PIVOT_ROWS else subsample([rows], _PIVOT_ROWS, study.rng)
    ).by_columns()
    samples = [sample.by_columns() for sample in study.samples]
    sizes, resampler = splits.bins.counts.sum(axis=0), Resampler(splits, tallied=tallied)
    step = max(CHUNK_VALUES // (COLUMN_RANK * len(sizes)), 1)  # columns to a pass over the rows
    for first, stage in control.part(0, 9, 10).each(range(0, len(tested), step)):
        some = stage.part(0, 1, 3).each(tested[first : first + step])
        bases = {j: _basis(kernel, rows.column_alone(j), study.rng) for (j, kernel), _ in some}
        sums = host_of(samples).accumulate(
            partial(_add_columns, bases, splits.bins),
            samples,
            [(1, len(sizes), basis.rank) for basis in bases.values()],
            stage.part(1, 1, 3),
        )
        each = stage.part(2, 1, 3).each(bases.items())
        for ((j, basis), share), (own,) in zip(each, sums, strict=True):
            of_bins = basis.solve(own / sizes[:, None])
            resampler.add(Features(of_bins, partial(_of_column, basis, j)), share)
    return resampler.result(control.part(9, 1, 10))


def _basis(kernel: Kernel, column: Sample, rng: np.random.Generator) -> Basis:
    centred = kernel._centred([column])
    return factorise(centred, column, rank=COLUMN_RANK, tol=COLUMN_TOL, rng=rng).basis


def _of_column(basis: Basis, j: int, rows: Sample) -> Floats:
    return basis.features(rows.column_alone(j))


def _add_columns(
    bases: dict[int, Basis], bins: Bins, block: Block, sums: list[Floats], control: Control
) -> None:
    rows, bin_of_row = block.rows.by_columns(), bins.of(block)
    for ((j, basis), step), own in zip(control.each(bases.items()), sums, strict=True):
        add_bin_sums([basis.kernel], basis.points, rows.column_alone(j), bin_of_row, own, step)
