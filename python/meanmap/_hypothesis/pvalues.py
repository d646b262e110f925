"""From resampled statistics to p-values.

Every step treats the observed arrangement like the others, which is what keeps the level exact.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _checks
from .._native import core
from .._runtime import CHUNK_VALUES, Control
from .._types import Floats, Integers
from .multiplicity import holm, simes
from .step_down import Tally

#: So that a logarithm stays finite.
LEAST_PVALUE = 1e-300
_QUANTILES = 999
#: The resampled statistics that a screen holds at once, or else those of one column.
_SCREENED_AT_ONCE = CHUNK_VALUES // 2
_MOST_TALLIES = 4


class Fit(NamedTuple):
    """Laws that stand in for resamples: a p-value and three moments for each statistic."""

    pvalues: Floats
    means: Floats
    deviations: Floats
    skews: Floats

    def quantiles(self) -> Floats:
        """Evenly spaced, of the first law's Pearson III fit."""
        from scipy.special import gammaincinv

        shape = _gamma_shape(self.skews[0])
        draws = gammaincinv(shape, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        return np.asarray(self.means[0] + self.deviations[0] * (draws - shape) / np.sqrt(shape))


class Resampled(NamedTuple):
    #: A row for each statistic and a column for each arrangement, the observed one first.
    statistics: Floats
    #: For each row, how far rounding alone may set equal values apart.
    rounding: Floats
    enumerated: bool
    #: If there is no arrangement but the observed one.
    fit: Fit | None = None
    #: If the other arrangements were dropped, as a screen of many columns must.
    tally: Tally | None = None

    @classmethod
    def fitted(cls, observed: Floats, fit: Fit) -> Resampled:
        return cls(observed[:, None].copy(), np.zeros(len(observed)), False, fit)

    @classmethod
    def of_pvalue(cls, pvalue: float) -> Resampled:
        """With the statistic −log p, whose law is exponential."""
        pvalues, ones = np.clip([pvalue], LEAST_PVALUE, 1), np.ones(1)
        return cls.fitted(np.abs(np.log(pvalues)), Fit(pvalues, ones, ones, 2 * ones))

    @classmethod
    def of(cls, statistics: Floats, rounding: Floats, enumerated: bool) -> Resampled:
        """From the core's flat arrays."""
        _checks.no_overflow(statistics, "the kernel")
        return cls(statistics.reshape(len(rounding), -1), rounding, enumerated)

    @classmethod
    def stack(cls, parts: Sequence[Resampled]) -> Resampled:
        statistics, rounding, enumerated, fits, tallies = zip(*parts, strict=True)
        tally = tallies[0] and Tally.stack(tallies)
        fit = fits[0] and Fit(*map(np.concatenate, zip(*fits, strict=True)))
        return cls(np.concatenate(statistics), np.concatenate(rounding), enumerated[0], fit, tally)

    def take(self, rows: Integers) -> Resampled:
        fit = self.fit and Fit(*(field[rows] for field in self.fit))
        return Resampled(self.statistics[rows], self.rounding[rows], self.enumerated, fit)

    @property
    def arrangements(self) -> int:
        return self.tally.arrangements if self.tally else int(self.statistics.shape[1])

    def tallied(self) -> Resampled:
        """With only what `judge_each` needs."""
        if self.fit or self.tally:
            return self
        tally = Tally.of(*self.ranks_and_scores())
        return self._replace(statistics=self.statistics[:, :1].copy(), tally=tally)

    def ranks_and_scores(self, control: Control | None = None) -> tuple[Integers, Floats]:
        """For each value, how many in its row are at least as large, and its standard score."""
        counts = np.empty(self.statistics.shape, np.int64)
        tied = np.empty(self.statistics.shape)
        for i, (values, rounding) in enumerate(zip(self.statistics, self.rounding, strict=True)):
            order = np.argsort(values)
            ordered = values[order]
            spread = ordered[-1] - ordered[0]
            first = np.searchsorted(ordered, ordered - (rounding + core.TIE_RANGE * spread))
            counts[i, order] = len(ordered) - first
            tied[i, order] = (ordered[first] - ordered[0]) / (spread or 1)
            if control:
                control.poll((i + 1) / len(counts))
        deviations = tied.std(axis=1, keepdims=True)
        deviations[deviations == 0] = 1
        tied -= tied.mean(axis=1, keepdims=True)
        tied /= deviations
        return counts, tied

    def studentised(self, control: Control | None = None) -> Floats:
        """Each value's standard score among the others in its row, which can pass √arrangements."""
        scores = self.ranks_and_scores(control)[1]
        rest = 1 - scores**2 / max(self.arrangements - 1, 1)
        return np.asarray(scores / np.sqrt(np.maximum(rest, 1e-6)))


class Stack:
    """Rows of statistics, as they are made. A screen's are `tallied`."""

    def __init__(self, *, tallied: bool) -> None:
        self._tallied = tallied
        self._parts: list[Resampled] = []

    def add(self, part: Resampled) -> None:
        self._parts.append(part.tallied() if self._tallied else part)
        if self._parts[0].tally and len(self._parts) > _MOST_TALLIES:
            self._parts = [self.result()]

    def result(self) -> Resampled:
        return Resampled.stack(self._parts)


def screened_at_once(resamples: int) -> int:
    """How many statistics a screen may resample before it tallies them."""
    return max(_SCREENED_AT_ONCE // resamples, 1)


class Verdict(NamedTuple):
    statistic: float
    pvalue: float
    null_distribution: Floats
    #: Each row's observed −log p, by its weight.
    evidence: Floats

    @property
    def strongest(self) -> int:
        return int(self.evidence.argmax())


class Verdicts(NamedTuple):
    """A screen's: one value of each for each statistic."""

    statistics: Floats
    scores: Floats
    pvalues: Floats
    adjusted_pvalues: Floats


def normal_tail(score: float) -> float:
    """The chance that a standard normal variable exceeds `score`."""
    return math.erfc(score / math.sqrt(2)) / 2


def pearson_tail(scores: Floats, skews: Floats) -> Floats:
    """The same for a standardised gamma variable. A left skew counts as none."""
    from scipy.special import gammaincc

    shape = _gamma_shape(skews)
    return np.asarray(gammaincc(shape, np.maximum(shape + scores * np.sqrt(shape), 0)))


def _gamma_shape(skews: Floats) -> Floats:
    return np.asarray(4 / np.maximum(skews, 0.01) ** 2)


def judge(
    resampled: Resampled, weights: Floats | None = None, control: Control | None = None
) -> Verdict:
    """Rank the observed arrangement among all, by one statistic or by the least p-value of several.

    Each p-value is first divided by its statistic's share of any `weights`.
    """
    if resampled.fit is not None:
        return _judge_fit(resampled, resampled.fit, weights)
    counts, scores = resampled.ranks_and_scores(control)
    total = counts.shape[1]
    each, values, extreme = np.log(total / counts), resampled.statistics[0], counts[0, 0]
    if len(counts) > 1:
        # Several arrangements share each least p-value. The score decides among them, and adds
        # less than the step from one p-value to the next.
        each += (0.5 + np.arctan(scores) / np.pi) / (total + 1)
        if weights is not None:
            each += (counts == 1) * _beyond_ranks(scores) + np.log(weights / weights.sum())[:, None]
        values = each.max(axis=0)
        extreme = np.count_nonzero(values >= values[0] - 1e-9 / total)
    null = (values if resampled.enumerated else values[1:]).copy()
    return Verdict(float(values[0]), float(extreme / total), null, each[:, 0])


def _judge_fit(resampled: Resampled, fit: Fit, weights: Floats | None) -> Verdict:
    weights = np.ones(len(fit.pvalues)) if weights is None else weights
    # The score decides among p-values that are at their floor.
    evidence = np.log(weights / weights.sum()) - np.log(fit.pvalues)
    evidence += 1e-3 * np.arctan(
        standard_scores(resampled.statistics[:, 0], fit.means, fit.deviations)
    )
    if len(weights) > 1:
        resampled = Resampled.of_pvalue(simes(fit.pvalues, weights * (fit.deviations > 0)))
        fit = resampled.fit or fit
    return Verdict(resampled.statistics.item(), fit.pvalues.item(), fit.quantiles(), evidence)


def standard_scores(values: Floats, means: Floats, deviations: Floats) -> Floats:
    """Zero where there is no deviation."""
    return np.asarray((values - means) / np.where(deviations > 0, deviations, np.inf))


def _beyond_ranks(scores: Floats) -> Floats:
    """How far −log p of each row's largest value goes past its rank's, in an exponential tail.

    Otherwise no evidence, however strong, could make up for a small weight.
    """
    ordered = np.sort(scores)[:, ::-1]
    if (last := min(max(ordered.shape[1] // 10, 8), ordered.shape[1] - 1)) < 4:
        return np.zeros((len(scores), 1))
    # Rényi: the k-th spacing of exponential order statistics is an exponential over k.
    scale = np.mean(np.arange(2, last + 1) * -np.diff(ordered[:, 1 : last + 1]), axis=1)
    gap = (ordered[:, 0] - ordered[:, 1]) / np.maximum(scale, 1e-4)
    return np.asarray(np.maximum(gap - np.log(2), 0)[:, None])


def best_of(resampled: Resampled) -> tuple[Resampled, int]:
    """The largest standard score of several statistics as one more, and whose is the observed."""
    if resampled.fit is not None:
        verdict = judge(resampled)
        return Resampled.of_pvalue(verdict.pvalue), verdict.strongest
    scores = resampled.studentised()
    best = Resampled(scores.max(axis=0, keepdims=True), np.zeros(1), resampled.enumerated)
    return best, int(scores[:, 0].argmax())


def judge_each(resampled: Resampled) -> Verdicts:
    observed = resampled.statistics[:, 0].copy()
    if (fit := resampled.fit) is not None:
        scores = standard_scores(observed, fit.means, fit.deviations)
        verdicts = Verdicts(observed, scores, fit.pvalues, holm(fit.pvalues))
    else:
        tally = resampled.tally or Tally.of(*resampled.ranks_and_scores())
        verdicts = Verdicts(observed, tally.scores, tally.pvalues, tally.adjusted_pvalues())
    for array in verdicts:
        array.flags.writeable = False
    return verdicts
