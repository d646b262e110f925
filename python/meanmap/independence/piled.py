"""The near-linear independence test: low-rank features, on rows dealt into a few piles.

Rows are dealt at random into 16 piles, and whole piles of y are permuted against those of x. Under
independence that leaves the data's distribution unchanged, so the test is exact. One pass gives the
cross-covariance of every pile of x with every pile of y, and a permutation only adds 16 of those.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._native import core
from .._types import Floats, Integers
from ..embedding import CovarianceOperator
from ..kernels import Kernel
from ..linalg import product
from ..lowrank.basis import Basis, sampled_basis
from ..runtime import Control, require_memory
from ..samples import Sample
from ..testing.designs import Shuffles
from ..testing.pvalues import TIE_ROUNDING, Resampled

_PILES = range(16, 7, -1)  # in order of preference
_LEAST_KEPT = 0.9
_TRACE_TOL = 1e-6
_BATCH_ROWS = 256  # of each pile
_MULTIPLY_ADDS = 2e11


def deal(design: Shuffles, rng: np.random.Generator) -> Integers | None:
    """Row numbers with a column for each pile, such that any two columns may swap.

    None if the groups or strata are so small or uneven that many rows would be left over.
    """
    starts, sizes = design.unit_starts[:-1], np.diff(design.unit_starts)
    kinds = (
        np.repeat(np.arange(len(design.class_starts) - 1), np.diff(design.class_starts))
        * (sizes.max() + 1)
        + sizes
    )
    order = rng.permutation(len(kinds))
    order = order[np.argsort(kinds[order], stable=True)]
    _, first, counts = np.unique(kinds[order], return_index=True, return_counts=True)
    for piles in _PILES:
        kept = counts // piles * piles
        if kept @ sizes[order[first]] >= _LEAST_KEPT * len(design.rows):
            units = [
                order[i : i + k].reshape(-1, 1, piles)
                for i, k in zip(first, kept, strict=True)
                if k
            ]
            places = [starts[u] + np.arange(sizes[u.flat[0]])[:, None] for u in units]
            return np.take(design.rows, np.concatenate([p.reshape(-1, piles) for p in places]))
    return None


def default_rank(rows: int, kernels: int) -> int:
    """As many features as a few seconds of products allow, shared among a variable's kernels."""
    return max(int(np.clip(math.sqrt(_MULTIPLY_ADDS / (_PILES[0] * rows)), 64, 192)) // kernels, 8)


@dataclass(frozen=True)
class _Variable:
    sample: Sample
    bases: list[Basis]

    @classmethod
    def of(
        cls, kernels: Sequence[Kernel], sample: Sample, rank: int, rng: np.random.Generator
    ) -> _Variable:
        return cls(sample, [sampled_basis(k, sample, rank, _TRACE_TOL, rng) for k in kernels])

    @property
    def spans(self) -> list[slice]:
        ends = np.cumsum([basis.rank for basis in self.bases]).tolist()
        return [slice(end - basis.rank, end) for basis, end in zip(self.bases, ends, strict=True)]

    def features(self, rows: Integers) -> Floats:
        taken = self.sample.take(rows.ravel())
        blocks = [basis.features(taken) for basis in self.bases]
        joined = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
        return joined.reshape(*rows.shape, self.spans[-1].stop)


class PiledCovariances:
    """The centred cross-covariance of the features of every pile of x with every pile of y."""

    def __init__(
        self,
        kernels_x: Sequence[Kernel],
        x: Sample,
        kernels_y: Sequence[Kernel],
        y: Sample,
        piles: Integers,
        stratified: bool,
        rank: int | None,
        rng: np.random.Generator,
        control: Control,
    ) -> None:
        self.size = piles.size
        ranks = [rank or default_rank(len(x), len(kernels)) for kernels in (kernels_x, kernels_y)]
        require_memory(
            16 * piles.shape[1] ** 2 * ranks[0] * len(kernels_x) * ranks[1] * len(kernels_y),
            f"rank={rank}",
            "lower it",
        )
        self._x, self._y = (
            _Variable.of(kernels_x, x, ranks[0], rng),
            _Variable.of(kernels_y, y, ranks[1], rng),
        )
        count, across, down = piles.shape[1], self._x.spans[-1].stop, self._y.spans[-1].stop
        self._products = np.zeros((count, across, count, down))
        mean_x, mean_y = np.zeros(across), np.zeros(down)
        for first in range(0, len(piles), _BATCH_ROWS):
            rows = piles[first : first + _BATCH_ROWS]
            f, g = self._x.features(rows), self._y.features(rows)
            if stratified:  # the rows that may swap share a stratum, whose mean this takes out
                f, g = (side - side.mean(axis=1, keepdims=True) for side in (f, g))
            core.add_cross_product(f, g, len(rows), self._products, Control())
            for mean, side in ((mean_x, f), (mean_y, g)):
                sums = product(np.ones((1, len(rows))), side.reshape(len(rows), -1))
                mean += sums.reshape(count, len(mean)).sum(axis=0) / self.size
            control.poll((first + len(rows)) / len(piles))
        self._products /= self.size
        self._products -= np.multiply.outer(mean_x, mean_y)[:, None] / count
        self._means = mean_x, mean_y

    def resample(self, n_resamples: int, rng: np.random.Generator) -> Resampled:
        """‖Σₐ C[a, π(a)]‖² for each pair of kernels and each permutation π of the piles."""
        count = len(self._products)
        piles = np.arange(count)
        cells = count * piles + np.vstack(
            [piles, rng.permuted(np.tile(piles, (n_resamples, 1)), axis=1)]
        )
        statistics, rounding = [], []
        for across in self._x.spans:
            for down in self._y.spans:
                inner = np.zeros((count**2, count**2))
                for row in range(across.start, across.stop, 16) if down.stop > down.start else ():
                    part = (
                        self._products[:, row : min(row + 16, across.stop), :, down]
                        .transpose(1, 3, 0, 2)
                        .reshape(-1, count**2)
                    )
                    part = np.ascontiguousarray(part)
                    core.add_cross_product(part, part, len(part), inner, Control())
                statistics.append(sum(inner[cells[:, [a]], cells].sum(axis=1) for a in piles))
                error = (
                    TIE_ROUNDING
                    * np.linalg.norm(self._means[0][across])
                    * np.linalg.norm(self._means[1][down])
                )
                rounding.append(
                    TIE_ROUNDING * np.trace(inner)
                    + error * (2 * math.sqrt(np.trace(inner)) + 1e3 * error)
                )
        return Resampled.of(np.array(statistics), np.array(rounding), False)

    def operator(self, i: int, j: int) -> CovarianceOperator:
        covariance = np.einsum("aiaj->ij", self._products[:, self._x.spans[i], :, self._y.spans[j]])
        return CovarianceOperator._on_bases(self._x.bases[i], self._y.bases[j], covariance)
