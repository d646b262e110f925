"""Probabilities for the points of a conditional embedding, where its own weights are too blunt.

Ridge weights suit smooth functions of y. They reproduce a narrow peak only by cancelling, so the
nearest distribution to them is far too wide. The rows nearest to the query may then do better.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._embedding.draws import numbers_of
from .._linalg import eigh, in_own_units, product
from .._regression.evidence import gain
from .._regression.metric import Metric
from .._regression.prediction import Regression
from .._regression.smoother import Smoother
from .._regression.transforms import standardised
from .._runtime import Control
from .._samples import Sample
from .._types import Floats, Integers
from .learning import fit_under, metric_of
from .neighbourhoods import SMALLEST_IN_X, Mixture, Space
from .pooling import leverages_of, nearness_kernels, pooled_rows
from .problem import Problem
from .scores import law_features

_PROBES, _MOST_COLUMNS = 2000, 32
_DAMPING = 0.1  # of a column's variance
_EVIDENCE = 3.0  # standard errors


def sharp_shares(problem: Problem, smoother: Smoother) -> tuple[float, ...]:
    """For each size of neighbourhood, if they beat the smoother on held-out rows."""
    rng = np.random.default_rng(problem.seed)
    rows, masses = pooled_rows(problem, rng)
    x, y = problem.x.rows.take(rows), problem.y.rows.take(rows)
    spaces, probes = _spaces(problem, smoother, x), np.arange(min(len(x), _PROBES))
    if not 0 < (numbers := numbers_of(y)).shape[1] <= _MOST_COLUMNS or not spaces[0].sizes.size:
        return ()
    features = law_features(numbers, y, problem.y.kernel, rng)
    found = [space.nearest(x.take(probes), probes) for space in spaces]
    mixture = Mixture.stacked(spaces, masses, found, features, masses[probes])
    near = mixture.local_weights(found, len(probes)) @ features
    near += mixture.common_share * features.mean(axis=0)
    if len(rows) < len(problem.x.rows):  # the features are known on the pooled rows alone
        if smoother.basis is None:
            return ()
        ridge = smoother.ridge * len(smoother.x) / len(x)
        smoother, rows = Smoother.low_rank(smoother.basis, x, ridge, Control()), np.arange(len(x))
    regression, own = Regression.of(smoother, features[np.argsort(rows)]), features[probes]
    errors = regression.held_out_errors(
        rows[probes], own, leverages_of(problem, smoother, rows[probes])
    )
    before, after = np.sum(errors**2, axis=1), np.sum((near - own) ** 2, axis=1)
    return tuple(np.ravel(mixture.shares).tolist()) if gain(before, after) > _EVIDENCE else ()


def _spaces(problem: Problem, smoother: Smoother, x: Sample) -> list[Space]:
    return [Space.of(kernel, x, SMALLEST_IN_X) for kernel in nearness_kernels(problem, smoother)]


def prepare_reversal(problem: Problem, control: Control) -> tuple[Metric | None, tuple[float, ...]]:
    """The metric and the shares for Bayes' rule under any prior, from the pairs as they are."""
    problem = replace(problem, importance=None, squared=False)
    if (metric := metric_of(problem, control.part(0, 3, 4))) is None:
        return None, ()
    return metric, sharp_shares(problem, fit_under(problem, metric, control.part(3, 1, 4)).smoother)


@dataclass(frozen=True, eq=False)
class Sharpener:
    mixture: Mixture
    #: The mixture's rows, among all of them.
    rows: Integers
    #: The numbers of y in all rows, standardised.
    values: Floats

    @classmethod
    def of(cls, problem: Problem, smoother: Smoother, shares: tuple[float, ...]) -> Sharpener:
        rows, masses = pooled_rows(problem, np.random.default_rng(problem.seed))
        spaces = _spaces(problem, smoother, problem.x.rows.take(rows))
        by_space = np.reshape(shares, (len(spaces), -1))
        # Under a narrow prior there may be fewer rows than the shares were found on.
        sizes = np.minimum(SMALLEST_IN_X * 2 ** np.arange(by_space.shape[1]), len(rows))
        mixture = Mixture([replace(space, sizes=sizes) for space in spaces], list(by_space), masses)
        return cls(mixture, rows, standardised(in_own_units(numbers_of(problem.y.rows))[0]))

    def __call__(self, query: Sample, weights: Floats) -> Floats:
        """The neighbours, tilted towards the mean under the ridge `weights`.

        That mean rests on more rows, and so evens out how many neighbours fell on each peak. Along
        a direction in which the law is thin it is the worse guide, and the damping ignores it.
        """
        mixture, chances = self.mixture, np.zeros(len(self.values))
        local = mixture.local_weights(mixture.nearest([query] * len(mixture.spaces)), 1)
        own, values = (
            local.toarray()[0] + mixture.common_share * mixture.masses,
            self.values[self.rows],
        )
        mean = product(own[None], values)
        gap, centred = product(weights[None], self.values) - mean, values - mean
        squares, axes = eigh(product(centred.T, own[:, None] * centred))
        slope = product(axes / (squares + _DAMPING), product(gap, axes).T)
        chances[self.rows] = own * np.maximum(1 + product(centred, slope)[:, 0], 0)
        return chances / float(chances.sum())
