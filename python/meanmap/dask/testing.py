"""The two-sample test. Only its quadratic method needs a task graph of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np

from .._native import core
from .._notes import keeps_notes
from .._types import Array, Data, Floats, GapPolicy, Integers, Seed
from ..embedding import Embedding
from ..kernels import Kernel
from ..kernels.base import reads_of
from ..kernels.encoding import Encoder
from ..lowrank.basis import factorise
from ..matrices import GramMatrix
from ..mmd import TwoSampleResult, testing
from ..mmd.methods import all_pairs, difference, keep_rows
from ..runtime import Control
from ..samples import Block, Sample, match
from ..testing.designs import Splits
from ..testing.pvalues import TIE_ROUNDING, Resampled
from ..testing.series import BlockLength
from .partitioned import Partitioned, cut_each, paired_edge
from .reading import collect, read, together
from .tasks import compute_sum, remote

_WITNESS_RANK, _WITNESS_TOL = 1024, 1e-10


@keeps_notes
def mmd_test(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | Sequence[Kernel] | None = None,
    method: Literal["auto", "permutation", "lowrank", "fourier"] = "auto",
    n_resamples: int = 999,
    rng: Seed = None,
    groups: tuple[Data, Data] | None = None,
    strata: tuple[Data, Data] | None = None,
    block_length: BlockLength = None,
    standardize: bool = True,
    rank: int | None = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> TwoSampleResult:
    """`meanmap.mmd_test` on Dask arrays or frames: the unbiased MMD² against B random splits.

    The same `rng` gives the same splits as on one machine, and ``"auto"`` the same method. On N
    pooled rows, ``"permutation"`` is about N / 2,048 tasks and O(N² (d + B)) work. ``"lowrank"``
    is a task for each block of rows, and O(N · rank · d) work.

    The witness comes back compressed onto pivots, and `typical_rows` come from 5,000 rows a side.

    Parameters
    ----------
    x, y : Dask array, frame or series, or any sample
        In any chunks.
    groups, strata : pair of array_like, optional
        They are brought to the client. With them or `block_length`, the client and each worker
        hold a few integers for every row.
    kernel, method, n_resamples, rng, block_length, standardize, rank, nan_policy, progress
        As for `meanmap.mmd_test`.

    Returns
    -------
    TwoSampleResult

    Examples
    --------
    >>> import dask.array as da
    >>> x, y = da.random.default_rng(0).normal(size=(2, 200), chunks=50)
    >>> mm.dask.mmd_test(x, 2 * y, rng=0).pvalue
    0.001
    """
    if labelled := groups is not None or strata is not None:
        x, y, groups, strata = together(x, y, groups, strata)
    a, b = read(nan_policy, progress, [reads_of(kernel)], keeps=True, x=x, y=y)
    if labelled:
        a, b = a.with_row_numbers(), b.with_row_numbers()
    result = testing.mmd_test(
        a,
        b,
        kernel=kernel,
        method=method,
        n_resamples=n_resamples,
        rng=rng,
        groups=collect(groups),
        strata=collect(strata),
        block_length=block_length,
        standardize=standardize,
        rank=rank,
        nan_policy=nan_policy,
        progress=progress,
    )
    pivots = "random rows" if result.witness._sample is result._rows else "pivots"
    note = f"The witness is compressed onto {len(result.witness.weights):,} {pivots}."
    return replace(result, notes=(*result.notes, note))


class _AllPairs:
    """The quadratic test, as the sum of the shares of pairs of blocks."""

    def __init__(
        self,
        x: Sample,
        y: Sample,
        kernels: list[Kernel],
        design: Splits,
        n_resamples: int,
        seed: int,
        control: Control,
    ) -> None:
        self._samples = x, y
        self.sizes = len(x), len(y)
        # The test's own generator must go on as it would on one machine.
        self._rng = np.random.default_rng(seed)
        self.rows, self.from_x = keep_rows(self._samples, self._rng)
        encoder = Encoder(self.rows.take(np.arange(min(len(self.rows), 16))))
        specs = [kernel._describe(encoder) for kernel in kernels]
        constants = core.kernel_constants(specs, encoder.tables[0], Control())

        total = sum(self.sizes)
        label = remote(_label_rows, design, total, n_resamples, seed)
        blocks = [
            label(rows, run.side * len(x) + run.first)
            for run, rows in cut_each(self._samples, paired_edge)
        ]
        share = remote(_permutation_share, kernels, constants, total)
        statistics, squares = compute_sum(
            [
                share(a) if a is b else share(a, b)
                for a, b in combinations_with_replacement(blocks, 2)
            ],
            control,
        )
        self.resampled = Resampled.of(
            statistics,
            TIE_ROUNDING * (np.abs(constants) + np.sqrt(2 * squares) / total),
            enumerated=len(statistics) <= len(kernels) * n_resamples,
        )

    def witness(self, kernel: Kernel) -> Embedding:
        """Its projection onto the span of some pivots, if the kernel is sure to have one."""
        if kernel._given or not kernel.positive_definite or kernel._centred([self.rows]) != kernel:
            return difference(self.rows, self.from_x, kernel)
        basis = factorise(
            kernel, self.rows, rank=_WITNESS_RANK, tol=_WITNESS_TOL, rng=self._rng
        ).basis
        (sums,) = self._samples[0].host.accumulate(
            partial(_add_kernel_sums, kernel, basis.points),
            self._samples,
            [(2, basis.rank)],
            Control(),
        )
        between = sums[:1] / self.sizes[0] - sums[1:] / self.sizes[1]
        weights = basis.solve(basis.solve(between), transposed=True)[0]
        return Embedding(basis.points, weights, kernel)


all_pairs.register(Partitioned, _AllPairs)


def _label_rows(
    design: Splits, total: int, n_resamples: int, seed: int, rows: Sample, first: int
) -> tuple[Sample, Array, Integers]:
    splits = design.strata, design.unit_of_row
    return rows, *core.draw_labels(splits, total, first, len(rows), n_resamples, seed, Control())


def _permutation_share(
    kernels: list[Kernel], constants: Sequence[float], total: int, *blocks: Any
) -> list[Floats]:
    rows, bits, marked = zip(*blocks, strict=True)
    encoder = Encoder(*match(rows))
    specs = [kernel._describe(encoder) for kernel in kernels]
    labelled = list(zip(encoder.tables, bits, strict=True))
    return list(
        core.mmd2_permutation_share(specs, constants, labelled, marked[0], total, Control())
    )


def _add_kernel_sums(
    kernel: Kernel, pivots: Sample, block: Block, sums: list[Floats], control: Control
) -> None:
    gram = GramMatrix(kernel, *match([pivots, block.rows]), double=True)
    sums[0][block.side] += gram.multiply(np.ones((len(block.rows), 1)), control)[:, 0]
