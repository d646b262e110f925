"""Probabilities for the points of a conditional embedding, where its own weights are too blunt.

Ridge weights suit smooth functions of y. They reproduce a narrow peak only by cancelling, so the
nearest distribution to them is far too wide. The rows nearest to the query may then do better.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._embedding.draws import numbers_of
from .._regression.evidence import gain
from .._regression.prediction import Regression
from .._regression.smoother import Smoother
from .._runtime import Control
from .._samples import Sample
from .._types import Floats, Integers
from .neighbourhoods import SMALLEST_IN_X, Mixture, Space
from .pooling import leverages_of, pooled_rows
from .problem import Problem
from .scores import law_features

_PROBES = 1500
_EVIDENCE = 3.0  # standard errors


def sharp_shares(problem: Problem, smoother: Smoother) -> tuple[float, ...]:
    """Those of each size of neighbourhood, or none unless they beat the smoother on held-out rows."""
    rng = np.random.default_rng(problem.seed)
    rows, masses = pooled_rows(problem, rng)
    x, y = problem.x.rows.take(rows), problem.y.rows.take(rows)
    space, probes = Space.of(smoother.kernel, x, SMALLEST_IN_X), np.arange(min(len(x), _PROBES))
    if not (numbers := numbers_of(y)).size or not space.sizes.size:
        return ()
    features, at = law_features(numbers, y, problem.y.kernel, rng), x.take(probes)
    found = [space.nearest(at, probes)]
    mixture = Mixture.stacked([space], masses, found, features, masses[probes])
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
    return tuple(mixture.shares[0].tolist()) if gain(before, after) > _EVIDENCE else ()


@dataclass(frozen=True, eq=False)
class Sharpener:
    mixture: Mixture
    #: The mixture's rows, among all `count`.
    rows: Integers
    count: int

    @classmethod
    def of(cls, problem: Problem, smoother: Smoother, shares: tuple[float, ...]) -> Sharpener:
        rows, masses = pooled_rows(problem, np.random.default_rng(problem.seed))
        space = Space.of(smoother.kernel, problem.x.rows.take(rows), SMALLEST_IN_X)
        sizes = np.minimum(SMALLEST_IN_X * 2 ** np.arange(len(shares)), len(rows))
        mixture = Mixture([replace(space, sizes=sizes)], [np.array(shares)], masses)
        return cls(mixture, rows, len(problem.x.rows))

    def __call__(self, query: Sample) -> Floats:
        mixture, chances = self.mixture, np.zeros(self.count)
        local = mixture.local_weights(mixture.nearest([query]), 1).toarray()[0]
        chances[self.rows] = local + mixture.common_share * mixture.masses
        return chances
