"""The kernels that a test uses when it is given none. Each is resolved, in the data's own units."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._linalg import deviations
from .._runtime import Control
from .._samples import Sample, subsample
from .._samples.gaps import gap_flags, is_flag
from .._samples.kinds import NUMERIC, ColumnKinds
from .._types import Array, Floats, Seed
from .base import BANDWIDTH_ROWS, Kernel, Product, Sum, check_kernel
from .radial import Delta, Gaussian, Hamming, Laplace, distance_quantiles
from .supplied import warn_of_distances
from .text import BagOfWords, Spectrum

#: On a log scale, from half the 1% distance to twice the 95% one. Other widths add no power.
_GAUSSIAN_PLACES, _LAPLACE_PLACES = (0, 0.2, 0.9), (0, 0.6)
_WIDEST = 30  # median distances
_WIDE = 256  # columns, among which distances vary little
_TEXT_KERNELS = (Spectrum(5), BagOfWords())

SpreadRule: TypeAlias = Callable[[Sample], Floats]


def two_sample_kernels(table: ColumnKinds, standardize: bool, rng: Seed) -> list[Kernel]:
    """Gaussian and L1 Laplace kernels, from narrow to wide."""
    space = _Space.of(table, standardize, rng)
    if space is None:
        return _text_kernels(table, None)
    gaussians = list(map(space.gaussian, space.widths("euclidean", _GAUSSIAN_PLACES)))
    laplaces = [space.laplace(w / math.sqrt(2)) for w in space.widths("manhattan", _LAPLACE_PLACES)]
    return [*gaussians, *laplaces, *_text_kernels(table, gaussians[-1])]


def independence_kernels(
    table: ColumnKinds, scales: Sequence[float], standardize: bool, rng: Seed
) -> list[Kernel]:
    """Gaussians at these multiples of the median distance. With one scale there is one kernel."""
    family = Scalable.of(table, standardize, rng)
    if len(scales) == 1:
        return [family.at(scales[0])]
    if family.space is None:
        return _text_kernels(table, None)
    gaussians = [family.space.gaussian(scale * family.median) for scale in scales]
    return gaussians + _text_kernels(table, gaussians[len(scales) // 2 - 1])


@dataclass(frozen=True, eq=False)
class Scalable:
    """One kernel on a whole table, at any multiple of the median distance."""

    space: _Space | None
    median: float
    texts: tuple[Kernel, ...]

    @classmethod
    def of(
        cls, table: ColumnKinds, standardize: bool, rng: Seed, rule: SpreadRule | None = None
    ) -> Scalable:
        space = _Space.of(table, standardize, rng, rule)
        texts = [on_columns(_TEXT_KERNELS[0], table.rows, [j]) for j in table.positions("text")]
        return cls(space, space.quantiles([0.5], "euclidean")[0] if space else 1.0, tuple(texts))

    def at(self, scale: float) -> Kernel:
        gaussians = [self.space.gaussian(scale * self.median)] if self.space else []
        return Sum.of(*gaussians, *self.texts)


def column_kernel(
    table: ColumnKinds, j: int, scale: float = 1.0, *, chosen: Kernel | None = None
) -> Kernel:
    """A kernel for one column alone: for numbers, a Gaussian of `scale` interquartile ranges."""
    if chosen is not None and not is_flag(table.rows.column(j)):
        alone = [table.rows.column_alone(j)]
        resolved = check_kernel(chosen)._resolve_on(alone)
        warn_of_distances(resolved, alone)
        return resolved
    if table.kinds[j] in NUMERIC:
        return Gaussian(scale * float(quartile_spreads(table.rows.select([j]))[0]))
    return _TEXT_KERNELS[0] if table.kinds[j] == "text" else Delta()


def column_kernels(
    table: ColumnKinds, scale: float, chosen: Kernel | None, control: Control
) -> list[Kernel]:
    """`column_kernel` for every tested column."""
    if chosen is not None:
        return [
            column_kernel(table, j, scale, chosen=chosen) for j, _ in control.each(table.tested)
        ]
    widths = (scale * quartile_spreads(table.rows)).tolist()
    return [
        Gaussian(widths[j]) if table.kinds[j] in NUMERIC else column_kernel(table, j)
        for j in table.tested
    ]


def quartile_spreads(rows: Sample) -> Floats:
    """Each column's interquartile range, or where that is zero its `spreads_of`."""
    rows, parts = rows.by_columns(), []
    for first in range(0, rows.width, _WIDE):
        some = rows.select(range(first, min(first + _WIDE, rows.width)))
        ordered = np.array(some.dense().T, order="C")
        ordered.sort()
        spreads = ordered[:, -1 - len(rows) // 4] - ordered[:, len(rows) // 4]
        if (tied := spreads == 0).any():
            spreads[tied] = _capped_deviations(ordered[tied])
        parts.append(np.where(spreads > 0, spreads, 1.0))
    return np.concatenate(parts)


def on_columns(kernel: Kernel, rows: Sample, positions: Sequence[int]) -> Kernel:
    """Names go with a frame's kernel, so that it fits the same columns in any order."""
    if all(isinstance(rows.label(j), str) for j in positions):
        return kernel.on(str(rows.label(j)) for j in positions)
    return kernel if len(positions) == rows.width else kernel.on(positions)


def without_flags(kernel: Kernel, sample: Sample) -> Kernel:
    """A user's kernel, kept to the columns that the sample was given with."""
    flags = gap_flags(sample)
    return kernel.on(range(sample.width - len(flags))) if flags else kernel


def flag_kernels(sample: Sample) -> list[Kernel]:
    """A kernel on the flags, if there are any, to be tested beside the user's own."""
    flags = list(gap_flags(sample).values())
    return [Gaussian(math.sqrt(len(flags))).on(flags)] if flags else []


def beside_flags(kernel: Kernel, sample: Sample) -> Kernel:
    """A user's kernel for a regression, plus one on any flags."""
    return (
        Sum.of(without_flags(kernel, sample), *flag_kernels(sample))
        if gap_flags(sample)
        else kernel
    )


def _text_kernels(table: ColumnKinds, others: Kernel | None) -> list[Kernel]:
    """Each text column alone, and with the other columns, since it may differ only given them."""
    kernels = []
    for j in table.positions("text"):
        alone = [on_columns(kernel, table.rows, [j]) for kernel in _TEXT_KERNELS]
        kernels += alone if others is None else [*alone, alone[0] * others]
    return kernels


@dataclass(frozen=True)
class _Space:
    """Numbers over their spreads, and categories as points `gaps` apart, under one distance."""

    rows: Sample
    numbers: list[int]
    spreads: Floats
    categories: list[int]
    gaps: Floats

    @classmethod
    def of(
        cls, table: ColumnKinds, standardize: bool, rng: Seed, rule: SpreadRule | None = None
    ) -> _Space | None:
        numbers, categories = table.positions(*NUMERIC), table.positions("category")
        if not numbers and not categories:
            return None
        spreads, gaps = np.ones(len(numbers)), np.full(len(categories), math.sqrt(2))
        if standardize:
            spreads = (rule or spreads_of)(table.rows.select(numbers)) if numbers else spreads
            # Like a standardised number, each then adds 2 to the mean squared distance.
            gaps /= np.sqrt([_chance_to_differ(table.rows.values[:, j]) for j in categories])
        count = BANDWIDTH_ROWS if table.rows.width <= _WIDE else BANDWIDTH_ROWS // 2
        return cls(subsample([table.rows], count, rng), numbers, spreads, categories, gaps)

    def gaussian(self, width: float) -> Kernel:
        return self._product(Gaussian, width * self.spreads, 2 * width**2 / self.gaps**2)

    def laplace(self, width: float) -> Kernel:
        manhattan = partial(Laplace, metric="manhattan")
        return self._product(manhattan, width * self.spreads, width / self.gaps)

    def widths(self, metric: str, places: Sequence[float]) -> list[float]:
        """Among few rows, one outlier alone could set the 95% distance, so it is capped."""
        low, median, high = self.quantiles([0.01, 0.5, 0.95], metric)
        return [low / 2 * (4 * min(high, _WIDEST * median) / low) ** place for place in places]

    def quantiles(self, levels: Sequence[float], metric: str) -> list[float]:
        squared = metric == "euclidean"
        kernel = (
            self._product(Gaussian, self.spreads, 1 / self.gaps**2)
            if squared
            else self.laplace(1.0)
        )
        return distance_quantiles(kernel, self.rows, levels, squared=squared) or [1.0] * len(levels)

    def _product(
        self, radial: Callable[[Any], Kernel], for_numbers: Floats, for_categories: Floats
    ) -> Kernel:
        parts = [(radial, for_numbers, self.numbers), (Hamming, for_categories, self.categories)]
        factors = [(make(b if np.ptp(b) else b[0]), own) for make, b, own in parts if own]
        return Product.of(*(on_columns(kernel, self.rows, own) for kernel, own in factors))


def _chance_to_differ(codes: Floats) -> float:
    shares = np.bincount(codes.astype(np.intp)) / len(codes)
    return float(1 - shares @ shares) or 1.0


def spreads_of(rows: Sample) -> Floats:
    """Each column's standard deviation, or 1 if it is constant.

    It is at most twice the 2% winsorised one, so that a few outliers cannot flatten the rest.
    """
    if rows.sparse and rows.width * len(rows) > 2**24:
        values = rows.values.astype(np.float64)
        spreads = np.sqrt(np.maximum(values.power(2).mean(axis=0) - values.mean(axis=0) ** 2, 0))
    else:
        ordered = np.array((rows.dense() if rows.sparse else rows.values).T, order="C")
        ordered.sort()
        spreads = np.concatenate(
            [_capped_deviations(ordered[j : j + 32]) for j in range(0, rows.width, 32)]
        )
    return np.where(spreads > 0, spreads, 1.0)


def _capped_deviations(ordered: Array) -> Floats:
    """Of a few rows that ascend, which stay in cache."""
    values = ordered.astype(np.float64).T
    tail = max(len(values) // 50, 1) if len(values) >= 10 else 0
    whole, (low, high) = deviations(values), values[[tail, -1 - tail]]
    values[:tail], values[len(values) - tail :] = low, high
    return np.where(high > low, np.minimum(whole, 2 * deviations(values)), whole)
