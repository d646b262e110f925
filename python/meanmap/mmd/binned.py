"""The near-linear two-sample test: low-rank features, averaged over random bins of rows.

Landmarks are chosen without the labels, and each side is dealt at random into bins of one size.
If the samples agree, the bins are exchangeable, so permuting them is an exact test. It is as
powerful as permuting rows, and its cost does not grow with them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._native import core
from .._types import Floats, Integers
from ..embedding import Embedding
from ..kernels import Kernel
from ..kernels.base import Sum
from ..kernels.dot import Wave
from ..kernels.encoding import Encoder
from ..lowrank.basis import Basis, factorise
from ..matrices import GramMatrix
from ..runtime import Control, draw_seed
from ..samples import Block, Sample, gather, match
from ..testing.designs import Splits, centre_within
from ..testing.pvalues import TIE_ROUNDING, Resampled
from ..testing.screening import in_batches
from ..testing.uneven import Units

_BINS = 1024  # wanted in all
_FEWEST_BINS = 128  # on the smaller side
_MOST_BINS = 4096  # on the larger side, beyond which it adds almost no power
_LEAST_KEPT = 0.9
#: Beyond this the features would hold rounding, not signal.
_TRACE_TOL = 1e-8
_GAIN_ROWS = 512
_NEGLIGIBLE_TAIL = 0.02
_MOST_GAIN = 100  # in variance


@dataclass(frozen=True)
class _Deal:
    """The bins of some units, dealt `size` to a bin. A slice is made without the rest."""

    units: int
    size: int
    bins: range
    seed: int

    def __getitem__(self, some: slice) -> Integers:
        first, stop, _ = some.indices(self.units)
        bins = np.empty(stop - first, np.int64)
        core.shuffled_places(self.units, self.seed, first, bins, Control())
        bins //= self.size
        bins += self.bins.start
        bins[bins >= self.bins.stop] = -1
        return bins


class Features(NamedTuple):
    """One kernel's."""

    #: Each bin's mean.
    of_bins: Floats
    of_rows: Callable[[Sample], Floats]
    #: Features that keep some rows' own inner products, if `of_rows` only projects them.
    among: Callable[[Sample], Floats] | None = None


@dataclass(frozen=True)
class Bins:
    #: For each stratum: its bins, and how many are from x. They are numbered as units are.
    strata: list[tuple[int, int]]
    #: For the rows of each sample. A row that is left over has −1.
    of_rows: Sequence[Integers | _Deal]
    #: The rows of each sample in each bin.
    counts: Integers
    #: If they hold unequal groups: their variances' model, and the rows that it needs.
    uneven: tuple[Units, Sample] | None = None

    @classmethod
    def of_units(cls, design: Splits, m: int) -> Bins:
        """A bin for each unit, so that a seed gives the same splits as it does in the full test."""
        return cls._of(design.strata, np.arange(sum(size for size, _ in design.strata)), design, m)

    @classmethod
    def dealt(cls, design: Splits, m: int, rng: np.random.Generator) -> Bins | None:
        """None if the strata are too small to fill bins."""
        cells = np.array([(from_x, size - from_x) for size, from_x in design.strata])
        totals = cells.sum(axis=0)
        size = max(min(totals.min() // _FEWEST_BINS, totals.sum() // _BINS), 1)
        bins = cells // size
        if (size * bins.sum(axis=0) < _LEAST_KEPT * totals).any():
            return None
        larger = totals.argmax()
        bins[:, larger] = np.ceil(bins[:, larger] * min(_MOST_BINS / bins[:, larger].sum(), 1))

        strata = [(x + y, x) for x, y in bins.tolist()]
        deals = [
            _Deal(int(units), int(size), range(end - count, end), draw_seed(rng))
            for units, count, end in zip(cells.flat, bins.flat, np.cumsum(bins), strict=True)
        ]
        if design.unit_of_row is None:
            return cls(strata, deals, size * np.repeat(np.eye(2, dtype=np.int64), bins[0], axis=1))
        return cls._of(strata, np.concatenate([deal[:] for deal in deals]), design, m)

    @classmethod
    def _of(
        cls, strata: list[tuple[int, int]], bin_of_unit: Integers, design: Splits, m: int
    ) -> Bins:
        of_rows = np.split(
            bin_of_unit if design.unit_of_row is None else bin_of_unit[design.unit_of_row], [m]
        )
        bins = sum(size for size, _ in strata)
        return cls(
            strata,
            of_rows,
            np.array([np.bincount(side + 1, minlength=bins + 1)[1:] for side in of_rows]),
        )

    def studentised(
        self, design: Splits, samples: Sequence[Sample], rng: np.random.Generator
    ) -> Bins:
        """The same bins, ready for the studentised statistic if the design needs it."""
        if not design.uneven:
            return self
        assert design.unit_of_row is not None
        in_strata = np.array([size for size, _ in self.strata])
        units = Units.of(design.unit_of_row, self.of_pooled_rows, in_strata, rng)
        return replace(self, uneven=(units, gather(samples, units.rows)))

    @property
    def of_pooled_rows(self) -> Integers:
        return np.concatenate([side[:] for side in self.of_rows])

    def of(self, block: Block) -> Integers:
        return self.of_rows[block.side][block.first : block.first + len(block.rows)]

    def resample(self, blocks: Iterable[Features], n_resamples: int, seed: int) -> Resampled:
        """The unbiased MMD² between bins, for each block of features and each split."""
        if self.uneven is not None:
            return Resampled.stack([self._studentised(b, n_resamples, seed) for b in blocks])
        features = (block.of_bins for block in blocks)
        return Resampled.stack(
            [
                Resampled.of(
                    *core.mmd2_feature_permutations(
                        values, widths, (self.strata, None), n_resamples, seed, Control()
                    )
                )
                for values, widths in in_batches(map(self._within_strata, features))
            ]
        )

    def _studentised(self, block: Features, n_resamples: int, seed: int) -> Resampled:
        assert self.uneven is not None
        units, rows = self.uneven
        at_rows, side = block.of_rows(rows), (self.counts[:1].T > 0).astype(float)
        singles = block.among(rows.take(units.singles)) if block.among else at_rows[units.singles]
        scaled, splits = units.scale(block.of_bins, at_rows, singles, side), (self.strata, None)
        statistics, _, enumerated = core.studentised_splits(
            scaled, splits, n_resamples, seed, Control()
        )
        # It is in units of MMD² once a feature that equals the side gives 1.
        sides = units.with_variances(side, scaled.variances)
        unit = core.studentised_splits(sides, splits, 1, seed, Control())[0][0]
        rounding = np.array([TIE_ROUNDING * np.sum(block.of_bins**2)])
        return Resampled.of(statistics / (unit if unit > 0 else 1), rounding, enumerated)

    def _within_strata(self, features: Floats) -> Floats:
        sizes = [size for size, _ in self.strata]
        return centre_within(
            features, np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 1 else None
        )

    def witness(self, basis: Basis, features: Floats) -> Embedding:
        x, y = self.counts / self.counts.sum(axis=1, keepdims=True)
        difference = np.einsum("b,bj->j", x - y, self._within_strata(features))
        return Embedding(
            basis.points, basis.solve(difference[None], transposed=True)[0], basis.kernel
        )


def bin_features(
    kernels: Sequence[Kernel],
    samples: Sequence[Sample],
    rows: Sample,
    bins: Bins,
    rng: np.random.Generator,
    control: Control,
    *,
    rank: int,
) -> list[tuple[Basis, Floats]]:
    """For each kernel, a basis drawn from `rows` and each bin's mean features in it.

    The kernels share their landmarks, and so their distance tiles. Only the bins' sums of kernel
    values are turned into features, so a row costs O(rank · d), not O(rank²).
    """
    shared = factorise(Sum.of(*kernels), rows, rank=rank, tol=_TRACE_TOL, rng=rng).basis
    sums = _bin_means(kernels, shared.points, samples, bins, control)
    if shared.rank == 0:
        return [(Basis(kernel, shared.points, shared.lower), sums[0]) for kernel in kernels]
    if len(kernels) == 1:
        return [(shared, shared.solve(sums[0]))]
    bases = []
    for kernel, means in zip(kernels, sums, strict=True):
        own = factorise(kernel, shared.points, rank=rank, tol=_TRACE_TOL, rng=rng)
        features = means[:, : own.basis.rank]  # in place, as this is the largest array
        features[:] = own.basis.solve(means[:, own.pivots])
        bases.append((own.basis, features))
    return bases


def fourier_features(
    bandwidths: Floats,
    samples: Sequence[Sample],
    bins: Bins,
    rng: np.random.Generator,
    control: Control,
    *,
    rank: int,
) -> Features:
    """The features cos ω·x and sin ω·x, for random ω ~ N(0, 1/σ²). An unread column has σ = ∞."""
    turns = rng.normal(size=((rank + 1) // 2, samples[0].width)) / (2 * np.pi)
    waves = Sample(turns / bandwidths, "the frequencies")
    kernels: list[Kernel] = [Wave(), Wave(-0.25)]
    if np.isinf(bandwidths).any():
        kernels = [kernel.on(np.flatnonzero(np.isfinite(bandwidths))) for kernel in kernels]
        waves = replace(waves, columns=samples[0].columns)

    def of_rows(rows: Sample) -> Floats:
        parts = [
            GramMatrix(k, *match([rows, waves]), double=True).store(Control()) for k in kernels
        ]
        return np.asarray(np.hstack(parts) / np.sqrt(len(waves)))

    means = _bin_means(kernels, waves, samples, bins, control)
    return Features(np.hstack(list(means)) / np.sqrt(len(waves)), of_rows)


def _bin_means(
    kernels: Sequence[Kernel],
    landmarks: Sample,
    samples: Sequence[Sample],
    bins: Bins,
    control: Control,
) -> Floats:
    sizes = bins.counts.sum(axis=0)
    (sums,) = samples[0].host.accumulate(
        partial(_add_block, kernels, landmarks, bins),
        samples,
        [(len(kernels), len(sizes), len(landmarks))],
        control,
    )
    sums /= sizes[:, None]
    return sums


def add_bin_sums(
    kernels: Sequence[Kernel],
    landmarks: Sample,
    rows: Sample,
    bin_of_row: Integers,
    sums: Floats,
    control: Control,
) -> None:
    """Add the rows' kernel values to `sums`, by kernel, bin and landmark."""
    if len(landmarks) > 0:
        encoder = Encoder(*match([landmarks, rows]))
        specs = [kernel._describe(encoder) for kernel in kernels]
        points, table = encoder.tables
        core.add_bin_sums(specs, points, table, bin_of_row, sums.shape[1], sums, control)


def _add_block(
    kernels: Sequence[Kernel],
    landmarks: Sample,
    bins: Bins,
    block: Block,
    sums: list[Floats],
    control: Control,
) -> None:
    add_bin_sums(kernels, landmarks, block.rows, bins.of(block), sums[0], control)


def tail_gains(basis: Basis, rows: Sample) -> Floats:
    """Factors that raise the weakest features to one level, until they hold the whole trace.

    Features on landmarks keep a kernel's strong directions whole and only a share of its many weak
    ones. Without this, noise in the strong ones would drown a fine difference in many dimensions.
    """
    rows = rows.take(np.arange(0, len(rows), len(rows) // _GAIN_ROWS + 1))
    squares = np.mean(basis.features(rows) ** 2, axis=0)
    trace = GramMatrix(basis.kernel, rows).diagonal().mean()
    missing = trace - squares.sum()
    if basis.rank == 0 or missing <= _NEGLIGIBLE_TAIL * trace:
        return np.ones(basis.rank)
    level = np.min((missing + np.cumsum(np.sort(squares))) / np.arange(1, basis.rank + 1))
    return np.sqrt(level / np.clip(squares, level / _MOST_GAIN, level))  # type: ignore[no-any-return]
