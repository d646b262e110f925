"""An estimate of MMD², and its sampling distribution at any true value θ.

Its variance is 4θ (s²ₓ/m + s²ᵧ/n) + 2 tr (Σₓ/m + Σᵧ/n)², where Σ is a side's covariance in feature
space and s² its variance along the witness. As in Wilson's score interval, those are taken at the
θ under test: the two sides are mixed until they are that far apart.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from .._hypothesis.pvalues import normal_tail
from .._types import Floats

_LOWEST = 0.6  # standard deviations below zero
_STEPS = np.geomspace(1e-7, 1e3, 48)


@dataclass(frozen=True, eq=False)
class Distance:
    value: float
    #: The rest have an entry, or a row and a column, for each side.
    sizes: Floats
    #: tr Σᵢ Σⱼ.
    traces: Floats
    #: Of the witness, less what its own noise adds.
    variances: Floats
    #: tr Σ³ / tr Σ²: the variance along the strong directions, which sets the skewness.
    leading: float
    #: κ₃ / κ₂ along those: how fast a tilt that moves a side's mean can raise its variance.
    slope: float
    #: What keeping only some rows adds to the variance.
    excess: float

    def pvalue(self, margin: float) -> float:
        """Of the null that θ is at most `margin`."""
        return normal_tail(float(self._scores(np.array([margin]), self.value)[0]))

    def interval(self, level: float) -> tuple[float, float]:
        """Every θ that neither one-sided test rejects."""
        z = NormalDist().inv_cdf((1 + level) / 2)
        noise, seen = math.sqrt(self._cumulants(np.zeros(1))[0][0]), max(self.value, 0)
        # An estimate that is low by chance would otherwise leave little or nothing.
        least = max(self.value, -_LOWEST * noise)
        steps = (seen + noise) * _STEPS
        low = self._limit(np.append(0, (seen - steps[::-1]).clip(0)), self.value, z)
        return low, self._limit(np.append(low, seen + steps), least, -z)

    def _limit(self, grid: Floats, value: float, z: float) -> float:
        """The first θ, along a rising grid and a finer one, where `value` scores at most z."""
        for _ in range(2):
            if not (below := self._scores(grid, value) <= z).any():
                return float(grid[-1])
            if not (first := below.argmax()):
                return float(grid[0])
            grid = np.linspace(grid[first - 1], grid[first], len(_STEPS))
        return float(grid.mean())

    def _scores(self, thetas: Floats, value: float) -> Floats:
        """Wilson and Hilferty's normal scores, under Pearson type III distributions."""
        variances, thirds = self._cumulants(thetas)
        deviations = np.sqrt(variances).clip(1e-100)
        skews = np.clip(thirds / deviations**3, 1e-4, math.sqrt(8))
        roots = np.cbrt(1 + skews * (value - thetas) / deviations / 2)
        return np.asarray(6 / skews * (roots - 1 + skews**2 / 36))

    def _cumulants(self, thetas: Floats) -> tuple[Floats, Floats]:
        """The second and the third, at each θ."""
        sizes, seen = self.sizes, max(self.value, 1e-300)
        pooled, inverse = sizes / sizes.sum(), np.sum(1 / sizes)
        pairs = np.outer(sizes, sizes) - np.diag(sizes)
        noise = math.sqrt(2 * pooled @ self.traces @ pooled) * inverse
        # Sides that only noise has parted are better described together.
        apart = np.sqrt(np.minimum(thetas, seen) / max(seen, noise))[:, None, None]
        mixtures = apart * np.eye(2) + (1 - apart) * pooled
        second = 2 * np.einsum("tia,ab,tjb,ij->t", mixtures, self.traces, mixtures, 1 / pairs)

        # The second factor stands for Student's t.
        variances = self.variances.clip(0) * sizes / np.maximum(sizes - 2, 1)
        # A witness that noise hides is taken to lie along the strong directions.
        along = (variances + noise * self.leading) / (seen + noise)
        # A pseudo-row, as in Agresti and Coull's interval, guards a small side's variance.
        along += (max(self.leading, along.max()) - along) / (sizes + 1)
        beyond = np.clip(np.sqrt(thetas) - math.sqrt(seen), 0, self.slope / 2)
        spread = (mixtures @ along + mixtures.prod(axis=2) * seen) @ (1 / sizes)
        spread += beyond * (self.slope - beyond) / sizes.min()
        first = 4 * thetas * spread
        third = 4 * self.leading * inverse * second + 6 * spread * first
        return first + second + self.excess, third
