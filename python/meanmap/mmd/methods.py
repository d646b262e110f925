"""The quadratic and near-linear two-sample tests, and the choice between them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Protocol

import numpy as np

from .._native import core
from .._types import Floats
from ..embedding import Embedding
from ..kernels import Gaussian, Kernel
from ..kernels.encoding import Encoder
from ..lowrank.basis import COLUMN_RANK, Basis
from ..runtime import Control, require_memory
from ..samples import Sample, match, pool, subsample
from ..testing.designs import Splits
from ..testing.pvalues import Resampled
from ..testing.result import warn_of_quadratic_time
from .binned import Bins, bin_features, fourier_features, tail_gains

_PATIENCE_SECONDS = 10
_KEPT_ROWS = 5000  # a side, for plots and typical rows where not all are kept


class Test(Protocol):
    """What a method has found."""

    resampled: Resampled
    sizes: tuple[int, int]
    notes: Sequence[str]
    #: The rows kept for plots, and how many at their start are from x.
    rows: Sample
    from_x: int

    def witness(self, kernel: Kernel) -> Embedding: ...


@singledispatch
def all_pairs(
    x: Sample,
    y: Sample,
    kernels: list[Kernel],
    design: Splits,
    n_resamples: int,
    seed: int,
    control: Control,
) -> Test:
    """The quadratic test. `meanmap.dask` registers its own, on the same sums of the core."""
    return AllPairs(kernels, (x, y), design, n_resamples, seed, control)


def keep_rows(samples: Sequence[Sample], rng: np.random.Generator) -> tuple[Sample, int]:
    """Some rows of each sample, pooled, and how many are from the first."""
    kept = match([subsample([sample], _KEPT_ROWS, rng) for sample in samples])
    return pool(kept), len(kept[0])


class AllPairs:
    """The quadratic test, on rows in memory."""

    notes: Sequence[str] = ()

    def __init__(
        self,
        kernels: list[Kernel],
        samples: Sequence[Sample],
        design: Splits,
        n_resamples: int,
        seed: int,
        control: Control,
    ) -> None:
        self.sizes = len(samples[0]), len(samples[1])
        require_memory(
            n_resamples * sum(self.sizes) / 8,
            f"n_resamples={n_resamples} on {sum(self.sizes):,} rows",
            "use method='lowrank'",
        )
        self.rows, self.from_x = pool(samples), len(samples[0])
        encoder = Encoder(self.rows)
        specs = [kernel._describe(encoder) for kernel in kernels]
        splits = design.strata, design.unit_of_row
        self.resampled = Resampled.of(
            *core.mmd2_permutations(specs, encoder.tables[0], splits, n_resamples, seed, control)
        )

    def witness(self, kernel: Kernel) -> Embedding:
        m, n = self.sizes
        return Embedding(self.rows, np.repeat([1 / m, -1 / n], [m, n]), kernel)


class Binned:
    """The near-linear test, on pivoted features."""

    def __init__(
        self,
        kernels: list[Kernel],
        samples: Sequence[Sample],
        bins: Bins,
        rank: int,
        n_resamples: int,
        seed: int,
        rng: np.random.Generator,
        control: Control,
    ) -> None:
        count = bins.counts.shape[1]
        require_memory(8 * rank * (9 * rank + 2 * len(kernels) * count), f"rank={rank}", "lower it")
        self._candidates = subsample(samples, 2 * rank + 2000, rng)
        self._samples, self._bins, self._rng = samples, bins, rng
        self._features: dict[Kernel, tuple[Basis, Floats]] = {}
        blocks, kind = self._blocks(kernels, rank, control)
        self.resampled = bins.resample(blocks, n_resamples, seed)

        self.rows, self.from_x = keep_rows(samples, rng)
        m, n = bins.counts.sum(axis=1).tolist()
        self.sizes = m, n
        notes = [
            f"The statistic uses {kind}, averaged over {count:,} random bins of rows. The level is "
            "unaffected."
        ]
        self.notes: Sequence[str] = notes + [
            f"A random {used:,} of the {len(sample):,} rows of {sample.name} were used: more "
            "would add little power."
            for sample, used in zip(samples, self.sizes, strict=True)
            if used < 0.95 * len(sample)
        ]

    def witness(self, kernel: Kernel) -> Embedding:
        if kernel not in self._features:
            self._find_features([kernel], COLUMN_RANK, Control())
        return self._bins.witness(*self._features[kernel])

    def _find_features(
        self, kernels: list[Kernel], rank: int, control: Control
    ) -> list[tuple[Basis, Floats]]:
        features = bin_features(
            kernels, self._samples, self._candidates, self._bins, self._rng, control, rank=rank
        )
        self._features |= zip(kernels, features, strict=True)
        return features

    def _blocks(
        self, kernels: list[Kernel], rank: int, control: Control
    ) -> tuple[Iterable[Floats], str]:
        """For each kernel, the bins' mean features; and what to call them."""
        features = self._find_features(kernels, rank, control)
        blocks = (values * tail_gains(basis, self._candidates) for basis, values in features)
        return blocks, f"low-rank features (landmarks: {max(b.rank for b, _ in features):,})"


class FourierBinned(Binned):
    """The same on random Fourier features, for Gaussian kernels."""

    def _blocks(
        self, kernels: list[Kernel], rank: int, control: Control
    ) -> tuple[Iterable[Floats], str]:
        steps = (control.part(i, 1, len(kernels)) for i in range(len(kernels)))
        blocks = (
            fourier_features(kernel, self._samples, self._bins, self._rng, step, rank=rank)
            for kernel, step in zip(_gaussians(kernels), steps, strict=True)
        )
        return blocks, f"{rank + rank % 2:,} random Fourier features"


def _gaussians(kernels: list[Kernel]) -> list[Gaussian]:
    gaussians = [kernel for kernel in kernels if isinstance(kernel, Gaussian)]
    if len(gaussians) < len(kernels):
        raise ValueError("method='fourier' needs kernel=Gaussian(), or several: use 'lowrank'")
    return gaussians


def choose_bins(
    method: str,
    kernels: list[Kernel],
    samples: Sequence[Sample],
    design: Splits,
    n_resamples: int,
    rng: np.random.Generator,
) -> Bins | None:
    """The bins of the near-linear test, or None for the quadratic one."""
    m, n = map(len, samples)
    if method == "fourier":
        for kernel in _gaussians(kernels):
            kernel._check_fits(subsample(samples, 1, 0))
    if method == "auto":
        nanoseconds_a_pair = (
            len(kernels) * (0.7 + 0.007 * n_resamples)
            + 0.025 * math.sqrt(len(kernels)) * samples[0].depth
        )
        slow = (m + n) ** 2 / 2 * nanoseconds_a_pair > 1e9 * _PATIENCE_SECONDS
        definite = all(kernel.positive_definite for kernel in kernels)
        bins = Bins.dealt(design, m, rng) if slow and definite else None
        if slow and bins is None:
            warn_of_quadratic_time(
                m + n,
                "the strata are too small to fill bins"
                if definite
                else "Energy has no low-rank features",
            )
        return bins
    if method == "permutation":
        return None
    if (bins := Bins.dealt(design, m, rng)) is None:
        raise ValueError(
            f"the strata are too small to fill the bins of method={method!r}: use 'permutation'"
        )
    return bins
