"""A learnt metric in place of the default one, for methods that tune a Gaussian of their own."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._kernels import Kernel
from ..._kernels.base import BANDWIDTH_ROWS
from ..._kernels.defaults import Scalable
from ..._kernels.radial import distance_quantiles
from ..._runtime import Control
from ..._types import Floats, Integers
from ..variable import Variable
from .candidates import Weighted
from .selection import learn_metric

_MOST_ROWS, _MOST_COLUMNS = 2000, 256
#: Of the plain kernel's held-out error. A smaller gain seldom outlasts another loss and ridge.
_CLEAR_GAIN = 0.95


@dataclass(frozen=True, eq=False)
class _Rescaled:
    """A Gaussian, at any multiple of the median distance."""

    metric: Weighted
    median: float

    def at(self, scale: float) -> Kernel:
        return self.metric.at(scale * self.median)


def with_learnt_metric(variable: Variable, rows: Integers, targets: Floats) -> Variable:
    """Under the metric that predicts the `targets` of some `rows`, if it is clearly the better."""
    family = variable.family
    if not isinstance(family, Scalable) or not 1 < variable.rows.width <= _MOST_COLUMNS:
        return variable
    rng = np.random.default_rng(0)
    some = np.sort(rng.permutation(len(rows))[:_MOST_ROWS])
    sample = variable.rows.take(rows[some])
    metric = learn_metric(family, sample, targets[some], None, rng, Control())
    if not isinstance(metric.chosen, Weighted) or metric.error > _CLEAR_GAIN * metric.plain_error:
        return variable
    gaussian = metric.chosen.as_gaussian()
    medians = distance_quantiles(gaussian.at(), sample.thinned(BANDWIDTH_ROWS), [0.5], squared=True)
    return replace(variable, family=_Rescaled(gaussian, medians[0] if medians else 1.0))
