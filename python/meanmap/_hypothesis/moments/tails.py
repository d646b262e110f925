"""The upper tail of a permutation law, from its cumulants.

Three moments do not fix a far tail: with skewed data and unequal sides, a Pearson III law is up to
a hundred times too light. That tail is made along the leading eigenvector, where the statistic is
the square of a linear one. So a second model takes that part's own law, and adds a Pearson III law
for the rest. The p-value is the larger of the two.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ... import _checks
from ..._runtime import Control
from ..._types import Floats
from ..pvalues import LEAST_PVALUE, pearson_tail, standard_scores

#: Above this p-value, the first model alone is accurate.
_BULK = 0.2
#: The leading score's nodes: up to where it alone would explain the statistic, and beyond.
_BEFORE, _BEYOND = np.linspace(0, 1, 49), np.linspace(0, 1, 17)[1:] ** 2
_FARTHEST = 40
_AT_ONCE = 2048


class Laws(NamedTuple):
    """As in meanmap/cumulants.hpp, with a value for each statistic."""

    observed: Floats
    mean: Floats
    deviation: Floats
    skewness: Floats
    square: Floats
    slope: Floats
    lead_skewness: Floats
    lead_kurtosis: Floats
    log_chance: Floats

    @classmethod
    def of(cls, fields: Floats) -> Laws:
        """From the core's flat array."""
        _checks.no_overflow(fields, "the kernel")
        return cls(*fields.reshape(-1, len(cls._fields)).T)

    @property
    def bend(self) -> Floats:
        """The leading coefficient of the leading score's variance function."""
        return np.maximum((self.lead_kurtosis - self.lead_skewness**2) / 2, -1)

    @property
    def scores(self) -> Floats:
        return standard_scores(self.observed, self.mean, self.deviation)

    def pvalues(self, ties: int = 1, control: Control | None = None) -> Floats:
        """`ties` tables, such as mirror images, are known to share the observed statistic."""
        tails = pearson_tail(self.scores, self.skewness)
        far = np.flatnonzero((tails < _BULK) & (self.scores > 0))
        for first, _ in (control or Control()).each(range(0, len(far), _AT_ONCE)):
            some = far[first : first + _AT_ONCE]
            directed = _directed_tail(Laws(*(field[some, None] for field in self)))
            tails[some] = np.maximum(tails[some], directed)
        # A smooth law passes through the middle of a discrete one's step.
        step = ties * np.exp(self.log_chance)
        pvalues = np.clip(np.maximum(tails + step / 2, step), LEAST_PVALUE, 1)
        return np.where(self.deviation > 0, pvalues, 1.0)

    def square_tails(self, squares: Floats) -> Floats:
        """P(z² ≥ square), for statistics that are a multiple of the leading score's square."""
        nodes = np.sqrt(np.maximum(squares, 0))[:, None] * _BEFORE[::4]
        gamma, bend = self.lead_skewness[:, None], self.bend[:, None]
        tails = sum(_saddlepoint_tail(nodes, sign * gamma, bend)[:, -1] for sign in (1, -1))
        # The core's squares are of rounded scores. One that is the same for every split is 1.
        reached = self.observed >= 0.97 * squares * self.mean
        tails = np.where(squares <= 1.03, 1, np.maximum(tails, reached * self.pvalues()))
        return np.where(self.mean > 0, tails, 0)


def _directed_tail(laws: Laws) -> Floats:
    """P(k (z² − γ z − 1) + ℓ z + rest ≥ score), for columns of laws."""
    score, gamma, bend = laws.scores, laws.lead_skewness, laws.bend
    # The moments of the quadratic are those of a Meixner polynomial.
    norm = 2 * (1 + bend)
    excess = np.sqrt(np.maximum(laws.square**2 * norm + laws.slope**2, 1))
    k, slope = laws.square / excess, laws.slope / excess
    third = (
        k * norm * (2 * k**2 * (norm + gamma**2 + 4 * bend) + 3 * slope * (2 * k * gamma + slope))
    )
    rest = np.sqrt(np.maximum(1 - k**2 * norm - slope**2, 1e-4))
    skewness = np.minimum((laws.skewness - third - slope**3 * gamma) / rest**3, 4)

    total, reach = np.zeros(len(score)), np.maximum(np.abs(gamma), 1)
    for sign in (1, -1):
        b, c = sign * (slope - k * gamma), k + score
        root = 2 * c / np.maximum(b + np.sqrt(b**2 + 4 * k * c), 2 * c / (_FARTHEST * reach))
        nodes = np.hstack([root * _BEFORE, root + 3 * reach * _BEYOND])
        masses = -np.diff(_saddlepoint_tail(nodes, sign * gamma, bend), append=0)
        z = np.hstack([(nodes[:, 1:] + nodes[:, :-1]) / 2, nodes[:, -1:]])
        total += np.sum(masses * pearson_tail((c - k * z**2 - b * z) / rest, skewness), axis=1)
    return total


def _saddlepoint_tail(nodes: Floats, gamma: Floats, bend: Floats) -> Floats:
    """P(z ≥ node) by Barndorff-Nielsen's r*, for nodes that ascend from 0.

    z has the variance function 1 + γ μ + bend μ², which spans the normal, Poisson, binomial, gamma
    and negative binomial laws, and has four given cumulants.
    """
    from scipy.special import ndtr

    z, bend = np.maximum(nodes, 0.02), np.where(np.abs(bend) < 1e-6, 1e-6, bend)
    discriminant = gamma**2 - 4 * bend
    rise, run = (np.sqrt(np.abs(discriminant)) + 1e-12) * z, 2 + gamma * z
    variance = 1 + gamma * z + bend * z**2
    with np.errstate(all="ignore"):  # beyond the law's support
        angle = np.where(discriminant > 0, np.arctanh(rise / run), np.arctan2(rise, run))
        tilt = 2 * z * angle / rise
        w = np.sqrt(2 * z * tilt - (np.log(variance) - gamma * tilt) / bend)
        tails = ndtr(-w - np.log(tilt * np.sqrt(variance) / w) / w)
    tails[:, :1] = ndtr(-gamma / 6)
    return np.minimum.accumulate(np.nan_to_num(tails), axis=1)
