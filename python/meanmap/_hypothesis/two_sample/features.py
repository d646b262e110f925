"""Low-rank features of the pooled rows, averaged over bins.

Pivots are chosen without the labels. Only the bins' sums of kernel values are turned into features,
so a row costs O(rank · d), not O(rank²).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from ..._embedding import Embedding
from ..._kernels import GramMatrix, Kernel, encode
from ..._kernels.base import On, Sum
from ..._kernels.dot import Wave
from ..._kernels.radial import Gaussian
from ..._lowrank.basis import COLUMN_RANK, Basis, factorise
from ..._native import core
from ..._runtime import Control, require_memory
from ..._samples import Block, Sample, host_of, subsample
from ..._types import Floats, Integers
from ..designs import Splits
from ..study import Study
from .bins import Bins

#: Beyond this the features would hold rounding, not signal.
_TRACE_TOL = 1e-8
_GAIN_ROWS = 512
_NEGLIGIBLE_TAIL = 0.02
_MOST_GAIN = 100  # in variance


class Features(NamedTuple):
    """A finite feature map whose inner products approximate one kernel."""

    #: Each bin's mean.
    of_bins: Floats
    of_rows: Callable[[Sample], Floats]
    #: Features that keep some rows' own inner products, if `of_rows` only projects them.
    among: Callable[[Sample], Floats] | None = None


class BinFeatures:
    """A maker of up to `rank` features for any kernel."""

    def __init__(self, study: Study[Splits], bins: Bins, rank: int) -> None:
        size = 8 * rank * (9 * rank + 2 * len(study.choices[0].kernels) * bins.counts.shape[1])
        require_memory(size, f"rank={rank}", "lower it")
        self._samples, self._rng, self._bins, self._rank = study.samples, study.rng, bins, rank
        self._candidates = subsample(study.samples, 2 * rank + 2000, study.rng)
        self._found: dict[Kernel, tuple[Basis, Floats]] = {}

    def on_pivots(self, kernels: Sequence[Kernel], control: Control) -> Iterator[Features]:
        """The kernels share their pivots, and so their distance tiles."""
        return starmap(self._with_gains, self._factorise(kernels, self._rank, control))

    def fourier(self, kernel: Kernel, control: Control) -> Features:
        """The features cos ω·x and sin ω·x, for random ω ~ N(0, 1/σ²)."""
        rows = self._candidates
        bandwidths = gaussian_bandwidths(kernel, rows)
        turns = self._rng.normal(size=((self._rank + 1) // 2, rows.width)) / (2 * np.pi)
        waves = Sample(turns / bandwidths, "the frequencies")
        kernels: list[Kernel] = [Wave(), Wave(-0.25)]
        if np.isinf(bandwidths).any():
            kernels = [wave.on(np.flatnonzero(np.isfinite(bandwidths))) for wave in kernels]
            waves = replace(waves, columns=self._samples[0].columns)

        def of_rows(rows: Sample) -> Floats:
            parts = [GramMatrix(k, rows, waves, double=True).store(Control()) for k in kernels]
            return np.asarray(np.hstack(parts) / np.sqrt(len(waves)))

        means = self._means(kernels, waves, control)
        return Features(np.hstack(list(means)) / np.sqrt(len(waves)), of_rows)

    def witness(self, kernel: Kernel) -> Embedding | None:
        """On pivots. None if the features are those of a centred kernel, whose witness differs."""
        if kernel._centred(self._samples) != kernel:
            return None
        if kernel not in self._found:
            self._factorise([kernel], COLUMN_RANK, Control())
        basis, features = self._found[kernel]
        x, y = self._bins.counts / self._bins.counts.sum(axis=1, keepdims=True)
        difference = np.einsum("b,bj->j", x - y, self._bins.centred(features))
        weights = basis.solve(difference[None], transposed=True)[0]
        return Embedding(basis.points, weights, basis.kernel)

    def _factorise(
        self, kernels: Sequence[Kernel], rank: int, control: Control
    ) -> list[tuple[Basis, Floats]]:
        """For each kernel, a basis and each bin's mean features in it."""
        cholesky = partial(factorise, rank=rank, tol=_TRACE_TOL, rng=self._rng)
        shared = cholesky(Sum.of(*kernels), self._candidates, control=control.part(0, 1, 8)).basis
        found, all_means = [], self._means(kernels, shared.points, control.part(1, 6, 8))
        for (kernel, step), means in zip(
            control.part(7, 1, 8).each(kernels), all_means, strict=True
        ):
            if shared.rank == 0:
                found.append((Basis(kernel, shared.points, shared.lower), means))
            elif len(kernels) == 1:
                found.append((shared, shared.solve(means)))
            else:
                own = cholesky(kernel, shared.points, control=step)
                features = means[:, : own.basis.rank]  # in place, as this is the largest array
                features[:] = own.basis.solve(means[:, own.pivots])
                found.append((own.basis, features))
        self._found |= zip(kernels, found, strict=True)
        return found

    def _means(self, kernels: Sequence[Kernel], pivots: Sample, control: Control) -> Floats:
        """Of kernel values, by kernel, bin and pivot."""
        sizes = self._bins.counts.sum(axis=0)
        add = partial(_add_block, kernels, pivots, self._bins)
        shape = len(kernels), len(sizes), len(pivots)
        (sums,) = host_of(self._samples).accumulate(add, self._samples, [shape], control)
        sums /= sizes[:, None]
        return sums

    def _with_gains(self, basis: Basis, means: Floats) -> Features:
        gains = _tail_gains(basis, self._candidates)
        return Features(means * gains, lambda rows: basis.features(rows) * gains)


def gaussian_bandwidths(kernel: Kernel, sample: Sample) -> Floats:
    """For each column. It is infinite for one that the kernel does not read."""
    inner, columns = kernel, tuple(range(sample.width))
    while isinstance(inner, On):
        columns = sample.positions(inner.columns, columns)
        inner = inner.kernel
    if not isinstance(inner, Gaussian) or len(set(columns)) < len(columns):
        raise ValueError("method='fourier' needs kernel=Gaussian(), or several: use 'lowrank'")
    kernel._check_fits(sample)
    bandwidths = np.full(sample.width, np.inf)
    bandwidths[list(columns)] = inner.bandwidth
    return bandwidths


def add_bin_sums(
    kernels: Sequence[Kernel],
    pivots: Sample,
    rows: Sample,
    bin_of_row: Integers,
    sums: Floats,
    control: Control,
) -> None:
    """Add the rows' kernel values to `sums`, by kernel, bin and pivot."""
    if len(pivots) > 0:
        specs, (points, table), _ = encode(kernels, pivots, rows)
        core.add_bin_sums(specs, points, table, bin_of_row, sums.shape[1], sums, control)


def _add_block(
    kernels: Sequence[Kernel],
    pivots: Sample,
    bins: Bins,
    block: Block,
    sums: list[Floats],
    control: Control,
) -> None:
    add_bin_sums(kernels, pivots, block.rows, bins.of(block), sums[0], control)


def _tail_gains(basis: Basis, rows: Sample) -> Floats:
    """Factors that raise small feature variances to a common floor, which restores the trace.

    Features on pivots keep a kernel's strong directions whole and only a share of its many weak
    ones. Without this, noise in the strong ones would drown a fine difference in many dimensions.
    """
    rows = rows.thinned(_GAIN_ROWS)
    squares = np.mean(basis.features(rows) ** 2, axis=0)
    trace = GramMatrix(basis.kernel, rows).diagonal().mean()
    missing = trace - squares.sum()
    if basis.rank == 0 or missing <= _NEGLIGIBLE_TAIL * trace:
        return np.ones(basis.rank)
    floor = np.min((missing + np.cumsum(np.sort(squares))) / np.arange(1, basis.rank + 1))
    return np.sqrt(floor / np.clip(squares, floor / _MOST_GAIN, floor))  # type: ignore[no-any-return]
