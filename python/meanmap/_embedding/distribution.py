"""From weights of either sign to a true distribution: the nearest one on the same points.

Nearest is measured in the terms of the question. For quantiles it is between cumulative
distribution functions, for labels between tables of probabilities, and for whole rows between
embeddings. Weights that are a distribution already are left as they are.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Kernel
from .._kernels.radial import Gaussian
from .._linalg import contiguous, eigh, in_own_units, product
from .._lowrank.basis import factorise
from .._native import core
from .._runtime import Control
from .._samples import Sample
from .._types import Array, Floats, Integers

_STEPS = 200
_RANK = 100


@dataclass(frozen=True)
class Cells:
    """One column's rows, gathered by value."""

    values: Array
    of_row: Integers

    @classmethod
    def ordered(cls, sample: Sample, column: int | str | None, most: int | None = None) -> Cells:
        """Ascending. Beyond `most` values, a cell also takes the rows just below its own."""
        numbers = sample.dense_column(ordered_column(sample, column))
        values = np.unique(numbers)
        if most is not None and len(values) > most:
            values = np.unique(np.sort(numbers)[np.linspace(0, len(numbers) - 1, most).astype(int)])
        return cls(values, np.searchsorted(values, numbers))

    @classmethod
    def classes(cls, sample: Sample, column: int | str | None) -> Cells:
        """In the order of the labels, if they have one."""
        j = one_column(sample, column, "classes are the values of one column")
        codes, of_row = np.unique(sample.dense_column(j), return_inverse=True)
        if (levels := sample.column(j).levels) is None:
            whole = np.all((codes == np.round(codes)) & (np.abs(codes) < 2**53))
            return cls(codes.astype(np.int64) if whole else codes, of_row)
        labels = levels[codes.astype(np.intp)]
        order = np.argsort(labels if len(set(map(type, labels))) == 1 else codes)
        return cls(labels[order], np.argsort(order)[of_row])

    def totals(self, weights: Floats) -> Floats:
        return np.bincount(self.of_row, weights, len(self.values)).astype(np.float64, copy=False)

    def table(self, weights: Floats) -> dict[Hashable, float]:
        chances = onto_simplex(self.totals(weights))
        return dict(zip(self.values.tolist(), chances.tolist(), strict=True))


def one_column(
    sample: Sample, column: int | str | None, reason: str, keyword: str = "column"
) -> int:
    if column is None and sample.width > 1:
        raise ValueError(
            f"{reason}: the rows have {sample.width} columns, so name one with {keyword}="
        )
    return sample.positions([0 if column is None else column])[0]


def ordered_column(sample: Sample, column: int | str | None) -> int:
    j = one_column(sample, column, "a quantile needs an order, which vectors lack")
    require_numbers(sample.select([j]), "a quantile")
    return j


def require_numbers(
    sample: Sample, what: str, remedy: str = "probabilities and mode suit those"
) -> None:
    for j, column in enumerate(sample.columns):
        if column.levels is not None:
            raise TypeError(
                f"{what} needs numbers, but column {sample.label(j)!r} holds text or categories: "
                f"{remedy}"
            )


def check_levels(q: Any) -> Floats:
    levels = np.asarray(q, np.float64)
    if not levels.size or not np.all((levels >= 0) & (levels <= 1)):
        raise ValueError(f"q must lie between 0 and 1, not {q}")
    return levels


def nearest_cumulative(signed: Floats) -> Floats:
    """The isotonic regression of each row of cumulative sums, rising from 0 to 1."""
    cumulative = np.array(signed, np.float64, order="C")
    core.make_cumulative(cumulative, cumulative.shape[-1], Control())
    cumulative[..., -1] = 1
    return cumulative


def quantiles(cumulative: Floats, values: Floats, levels: Floats) -> Floats:
    """For each row and level, the least value whose cumulative probability reaches the level."""
    bars = np.maximum(levels.ravel() - 1e-12, 1e-300)
    places = np.stack([np.count_nonzero(cumulative < bar, axis=-1) for bar in bars], axis=-1)
    return np.reshape(values[places], cumulative.shape[:-1] + levels.shape)


def onto_simplex(signed: Floats) -> Floats:
    """The Euclidean projection of each row onto the probability simplex."""
    ordered = -np.sort(-signed, axis=-1)
    excesses = (np.cumsum(ordered, axis=-1) - 1) / np.arange(1, signed.shape[-1] + 1)
    lowering = excesses.max(axis=-1, keepdims=True)
    return np.clip(signed - lowering, 0, 1)  # type: ignore[no-any-return]


def density_kernel(kernel: Kernel, sample: Sample, weights: Floats) -> Kernel:
    """For numbers, a Gaussian by Scott's rule with n = 1 / Σw². Otherwise the kernel itself."""
    if sample.sparse or kernel._discrete or sample.has_labels:
        return kernel
    values, units = in_own_units(sample.dense())
    deviations = units * np.sqrt(weights @ (values - weights @ values) ** 2)
    spreads = deviations * np.sum(weights**2) ** (1 / (sample.width + 4))
    return Gaussian(np.where(spreads > 0, spreads, 1))


def nearest_weights(kernel: Kernel, sample: Sample, weights: Floats) -> Floats:
    """Probabilities for the rows, from weights that sum to one."""
    if weights.min() >= 0:
        return weights
    if sample.width == 1:
        discrete = sample.column(0).levels is not None or kernel._discrete
        cells = Cells.classes(sample, 0) if discrete else Cells.ordered(sample, 0)
        totals = cells.totals(weights)
        if discrete:
            masses = onto_simplex(totals)
        else:
            masses = np.diff(nearest_cumulative(np.cumsum(totals)), prepend=0)
        return masses[cells.of_row] / np.bincount(cells.of_row)[cells.of_row]
    kernel = kernel if kernel.positive_definite else Gaussian()._resolve_on([sample])
    factor = factorise(kernel, sample, rank=_RANK, tol=1e-6, rng=0).factor
    return _nearest_embedding(factor, weights)


def _nearest_embedding(factor: Floats, weights: Floats) -> Floats:
    """Accelerated projected gradient steps on ‖Fᵀ(p − w)‖², over probabilities p."""
    features = contiguous(factor - factor.mean(axis=0))
    steepest = eigh(product(features.T, features))[0].max(initial=0) or 1.0
    current = ahead = onto_simplex(weights)
    for step in range(_STEPS):
        gradient = np.einsum("ij,j->i", features, np.einsum("ij,i->j", features, ahead - weights))
        previous, current = current, onto_simplex(ahead - gradient / steepest)
        ahead = current + step / (step + 3) * (current - previous)
    return current / float(current.sum())
