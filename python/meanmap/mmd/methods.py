"""The quadratic and near-linear two-sample tests, and the choice between them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial, singledispatch
from itertools import starmap
from typing import Protocol

import numpy as np

from .._native import core
from .._notes import note
from .._types import Floats
from ..bags.means import principal_coordinates
from ..bags.ragged import Bags
from ..embedding import Embedding
from ..kernels import Gaussian, Kernel
from ..kernels.base import On
from ..kernels.encoding import Encoder
from ..lowrank.basis import COLUMN_RANK, Basis
from ..runtime import Control, require_memory
from ..samples import Sample, match, pool, subsample
from ..testing.designs import Splits
from ..testing.pvalues import Resampled
from ..testing.result import warn_of_quadratic_time
from .binned import Bins, Features, bin_features, fourier_features, tail_gains

_PATIENCE_SECONDS = 10
_MOST_UNEVEN = 1000  # groups; the quadratic test diagonalises their Gram matrix
_KEPT_ROWS = 5000  # a side, for plots and typical rows where not all are kept


class Test(Protocol):
    """What a method has found."""

    resampled: Resampled
    sizes: tuple[int, int]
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


def difference(rows: Sample, from_x: int, kernel: Kernel) -> Embedding:
    """The mean embedding of the first rows, less that of the others."""
    m, n = from_x, len(rows) - from_x
    return Embedding(rows, np.repeat([1 / m, -1 / n], [m, n]), kernel)


class AllPairs:
    """The quadratic test, on rows in memory."""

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
        return difference(self.rows, self.from_x, kernel)


class UnevenPairs:
    """The quadratic test on unequal groups, from the exact inner products of their means."""

    def __init__(
        self,
        kernels: list[Kernel],
        samples: Sequence[Sample],
        bins: Bins,
        n_resamples: int,
        seed: int,
        rng: np.random.Generator,
        control: Control,
    ) -> None:
        self.sizes = len(samples[0]), len(samples[1])
        self.rows, self.from_x = keep_rows(samples, rng)
        resample = partial(_resample_groups, kernels, bins, n_resamples, seed)
        self.resampled = samples[0].host.apply(resample, samples, control)

    def witness(self, kernel: Kernel) -> Embedding:
        return difference(self.rows, self.from_x, kernel)


def _resample_groups(
    kernels: list[Kernel],
    bins: Bins,
    n_resamples: int,
    seed: int,
    samples: Sequence[Sample],
    control: Control,
) -> Resampled:
    bags = Bags.by_code(pool(samples), bins.of_pooled_rows)
    require_memory(40 * len(bags) ** 2, f"comparing {len(bags):,} groups", "use method='lowrank'")

    def features(i: int, kernel: Kernel) -> Features:
        return Features(
            *principal_coordinates(kernel, bags, control.part(i, 1, len(kernels))),
            lambda rows: principal_coordinates(kernel, Bags.of_rows(rows), Control())[0],
        )

    return bins.resample(starmap(features, enumerate(kernels)), n_resamples, seed)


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
        self._uses = f"{kind}, averaged over {count:,} random bins of rows"

    def report(self) -> None:
        note(f"The statistic uses {self._uses}. The level is unaffected.")
        for sample, used in zip(self._samples, self.sizes, strict=True):
            if used < 0.95 * len(sample):
                note(
                    f"A random {used:,} of the {len(sample):,} rows of {sample.name} were used: "
                    "more would add little power."
                )

    def witness(self, kernel: Kernel) -> Embedding:
        if kernel._centred(self._samples) != kernel:  # the features are another kernel's
            return difference(self.rows, self.from_x, kernel)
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
    ) -> tuple[Iterable[Features], str]:
        """Each kernel's features, and what to call them."""
        features = self._find_features(kernels, rank, control)
        blocks = (self._with_gains(basis, values) for basis, values in features)
        return blocks, f"low-rank features (landmarks: {max(b.rank for b, _ in features):,})"

    def _with_gains(self, basis: Basis, values: Floats) -> Features:
        gains = tail_gains(basis, self._candidates)
        return Features(values * gains, lambda rows: basis.features(rows) * gains)


class FourierBinned(Binned):
    """The same on random Fourier features, for Gaussian kernels."""

    def _blocks(
        self, kernels: list[Kernel], rank: int, control: Control
    ) -> tuple[Iterable[Features], str]:
        steps = (control.part(i, 1, len(kernels)) for i in range(len(kernels)))
        blocks = (
            fourier_features(widths, self._samples, self._bins, self._rng, step, rank=rank)
            for widths, step in zip(_bandwidths(kernels, self._candidates), steps, strict=True)
        )
        return blocks, f"{rank + rank % 2:,} random Fourier features"


def _bandwidths(kernels: list[Kernel], sample: Sample) -> list[Floats]:
    """For each Gaussian and column. Those of the columns that it does not read are infinite."""
    found = []
    for kernel in kernels:
        inner, columns = kernel, tuple(range(sample.width))
        while isinstance(inner, On):
            columns = sample.positions(inner.columns, columns)
            inner = inner.kernel
        if not isinstance(inner, Gaussian) or len(set(columns)) < len(columns):
            raise ValueError("method='fourier' needs kernel=Gaussian(), or several: use 'lowrank'")
        kernel._check_fits(sample)
        found.append(np.full(sample.width, np.inf))
        found[-1][list(columns)] = inner.bandwidth
    return found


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
        _bandwidths(kernels, subsample(samples, 1, 0))
    if method == "auto":
        nanoseconds_a_pair = (
            len(kernels) * (0.7 + 0.007 * n_resamples)
            + 0.025 * math.sqrt(len(kernels)) * samples[0].depth
        )
        slow = (m + n) ** 2 / 2 * nanoseconds_a_pair > 1e9 * _PATIENCE_SECONDS
        definite = all(kernel.positive_definite for kernel in kernels)
        crowded = sum(size for size, _ in design.strata) > _MOST_UNEVEN
        if design.uneven and definite and (slow or crowded):
            return Bins.dealt(design, m, rng) or Bins.of_units(design, m)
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
