"""The conditional independence test: covariances of features, once z is regressed out of them.

If x and y are independent given z, the products of their residuals have mean zero, also when
weighted by a function of z. Flipping the products' signs at random gives the null distribution.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product as combinations

import numpy as np

from .._types import Floats
from ..conditional.metric import stretched
from ..conditional.tuning import Choices, Tuner, principal_features, tuning_rows
from ..conditional.variable import Variable
from ..embedding import CovarianceOperator
from ..kernels import Kernel
from ..linalg import product
from ..lowrank.basis import Basis, centred, factorise
from ..runtime import Control, require_memory
from ..samples import Sample
from ..testing.pvalues import TIE_ROUNDING, Resampled

_FEATURES, _WEIGHTS = 24, 5
_BINS = 1024
#: Bias in the residuals makes false findings, and noise does not: so smooth less than predicts
#: best.
_UNDERSMOOTHING = 4


class ResidualCovariances:
    def __init__(
        self,
        kernels_x: Sequence[Kernel],
        x: Sample,
        kernels_y: Sequence[Kernel],
        y: Sample,
        z: Variable,
        rank: int | None,
        rng: np.random.Generator,
    ) -> None:
        n = len(x)
        require_memory(24 * n * (rank or 512), f"conditioning {n:,} rows", "pass a lower rank")
        self._bases_x, features_x = _features(kernels_x, x, rng)
        self._bases_y, features_y = _features(kernels_y, y, rng)

        rows = tuning_rows(n, None, rng)
        targets = np.hstack(
            [f[rows] / (np.linalg.norm(f[rows]) or 1) for f in (features_x[0], features_y[0])]
        )
        z = stretched(z, rows, targets, rng)
        most_rank = 256 if n <= 4000 else 512  # a larger sample shows a smaller bias
        trial = Tuner(
            Choices(z.family, "auto", rank or "auto"), z.rows.take(rows), targets, n, rng
        ).best(most_rank)
        self.rank = trial.basis.rank
        features = trial.basis.features(z.rows)
        axes, norms = principal_features(features - features.mean(axis=0))
        penalty = trial.penalty / _UNDERSMOOTHING

        def residuals(values: Floats) -> Floats:
            return values - product(axes, product(axes.T, values) / (norms + penalty)[:, None])

        self._x, self._y = [residuals(f) for f in features_x], [residuals(g) for g in features_y]
        self._weights = axes[:, ::-1][:, :_WEIGHTS] / np.sqrt(norms[::-1][:_WEIGHTS] / n + 1e-12)
        # Residuals R f share their noise. The sum of products has variance tr R⁴, but flipping
        # signs row by row sees only Σ (R²)ᵢᵢ².
        kept = penalty / (norms + penalty)
        diagonal = 1 - 1 / n - np.einsum("ij,ij,j->i", axes, axes, (1 + kept) / (norms + penalty))
        self._inflation = (n - 1 - np.sum(1 - kept**4)) / np.sum(diagonal**2)

    def pairs(self) -> list[tuple[int, int]]:
        """The kernels behind each statistic. The last is the first again, weighted by z."""
        return [*combinations(range(len(self._x)), range(len(self._y))), (0, 0)]

    def resample(self, n_resamples: int, rng: np.random.Generator, control: Control) -> Resampled:
        n = len(self._weights)
        signs = rng.choice([-1.0, 1.0], (n_resamples, min(n, _BINS))) * np.sqrt(self._inflation)
        signs = np.vstack([np.ones(signs.shape[1]), signs]) / n
        statistics = []
        for done, sums in enumerate(self._binned_products()):
            statistics.append(np.sum(product(signs, sums) ** 2, axis=1))
            control.poll((done + 1) / len(self.pairs()))
        return Resampled.of(np.array(statistics), np.full(len(statistics), TIE_ROUNDING**2), False)

    def _binned_products(self) -> Iterator[Floats]:
        """For each statistic, the residuals' outer products summed over bins of rows."""
        for i, j in self.pairs()[:-1]:
            yield _outer_sums(self._x[i], self._y[j])
        f, g = self._x[0], self._y[0]
        weights = self._weights.T if self._weights.size else np.ones((1, len(f)))
        yield np.hstack([_outer_sums(f * weight[:, None], g) for weight in weights])

    def operator(self, i: int, j: int) -> CovarianceOperator:
        x, y = self._bases_x[i], self._bases_y[j]
        covariance = product(self._x[i].T, self._y[j]) / len(self._weights)
        return CovarianceOperator._on_bases(x, y, covariance[: x.rank, : y.rank])


def _features(
    kernels: Sequence[Kernel], sample: Sample, rng: np.random.Generator
) -> tuple[list[Basis], list[Floats]]:
    results = [factorise(kernel, sample, rank=_FEATURES, tol=1e-3, rng=rng) for kernel in kernels]
    return [result.basis for result in results], [centred(result.factor) for result in results]


def _outer_sums(f: Floats, g: Floats) -> Floats:
    bins = min(len(f), _BINS)
    padded = (
        np.pad(values, ((0, -len(f) % bins), (0, 0))).reshape(-1, bins, values.shape[1])
        for values in (f, g)
    )
    return np.einsum("tbi,tbj->bij", *padded).reshape(bins, -1)  # type: ignore[no-any-return]
