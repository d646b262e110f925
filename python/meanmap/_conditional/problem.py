"""A conditional distribution to be learnt, and the smoothers that its different uses need."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from .._kernels import GramMatrix, Kernel
from .._kernels.defaults import Scalable
from .._kernels.dot import Linear
from .._kernels.learnt import Learnt
from .._lowrank.basis import factorise
from .._regression.evidence import says_nothing
from .._regression.metric import Metric, learn_metric
from .._regression.prediction import Regression
from .._regression.smoother import Smoother
from .._regression.tuning import (
    MOST_RANK,
    Choices,
    Family,
    Ridge,
    Tuner,
    check_ridge,
    embedding_targets,
    fit,
    tuning_rows,
)
from .._regression.variable import Variable
from .._runtime import Control, require_memory
from .._samples import Sample, subsample
from .._samples.fingerprint import Fingerprint
from .._samples.gaps import gap_flags
from .._types import Floats, Integers

#: Up to here an exact solve is no slower than one at the largest rank.
EXACT_ROWS = 5000
_METRIC_ROWS = 8000
#: Beside y itself. Features bend more than its mean does, and at full weight would roughen that.
_FEATURE_WEIGHT = 0.25
_SMALL_RANK, _WEIGHTED_RANK = 128, 512
_LARGEST_FIT = 2.7e11  # rows times rank squared
_RATIO_RIDGE = 1e-5
_RATIO_RANK = 512
_LEVELS = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975])

_Targets = Callable[[Integers, np.random.Generator], Floats]


class Fit(NamedTuple):
    smoother: Smoother
    #: The leave-one-out error over the variance, if anything was tuned.
    error: float | None
    #: The default Gaussian suits the targets at 2 ** this median distances.
    power: int


@dataclass(frozen=True, eq=False)
class Problem:
    x: Variable
    y: Variable
    ridge: Ridge
    rank: int | Literal["auto"] | None
    seed: int
    #: The rows' weights under a prior, of mean one, and whether the solve is Bayes' original form.
    importance: Floats | None = None
    squared: bool = False
    #: If the rows were kept from a larger sample, its size.
    kept_from: int | None = None
    #: Whether it learns a metric and calibrates its quantiles. Models in format 1 may do neither.
    learns: bool = False
    #: Whether a gap in a query is ordinary.
    keeps_gaps: bool = False

    @property
    def learns_metric(self) -> bool:
        return self.learns and isinstance(self.x.family, Scalable)

    def metric(self, control: Control, *, thorough: bool = True) -> Metric | None:
        """For the rows as they are, whatever their importance. None if the kernel is fixed."""
        if not self.learns_metric:
            return None
        assert isinstance(self.x.family, Scalable)
        rng, n = np.random.default_rng(self.seed), len(self.x.rows)
        rows = tuning_rows(n, None, rng, _METRIC_ROWS)
        targets = embedding_targets(self.y.kernel, self.y.rows.take(rows), rng, _FEATURE_WEIGHT)
        penalty = None if self.ridge == "auto" else n * self.ridge
        x = self.x.rows.take(rows)
        return learn_metric(self.x.family, x, targets, penalty, rng, control, thorough=thorough)

    def targets(self) -> Floats:
        """Those that a metric is fitted to, at all the rows."""
        rng = np.random.default_rng(self.seed)
        return embedding_targets(self.y.kernel, self.y.rows, rng, _FEATURE_WEIGHT)

    def for_means(self, metric: Metric | None, control: Control) -> Fit:
        weighted = metric is not None and metric.chosen is not metric.plain

        def targets(rows: Integers, rng: np.random.Generator) -> Floats:
            weight = _FEATURE_WEIGHT if weighted else 1.0
            return embedding_targets(self.y.kernel, self.y.rows.take(rows), rng, weight)

        if metric is None:
            return self._solve(self.x.family, targets, control)
        if self._suits_exact_solve(metric):
            found = self._solve_exactly(metric, targets, control)
        elif weighted:
            found = self._solve(metric.chosen, targets, control)._replace(power=metric.plain.power)
        else:
            found = self._solve(self.x.family, targets, control)
        assert found.error is not None
        error = found.error * metric.optimism**2
        return found._replace(error=error if metric.informative else max(error, 1.0))

    def learnt_kernel(self, found: Fit, metric: Metric | None) -> Kernel:
        """The fit's kernel, marked with the rows if it was learnt from them."""
        kernel, x = found.smoother.kernel, self.x.rows
        if metric is None:
            return kernel
        plain = metric.plain.at() if metric.chosen is not metric.plain else kernel
        labels = ((j, x.label(j)) for j in gap_flags(x).values())
        flags = tuple(label if isinstance(label, str) else j for j, label in labels)
        return Learnt(kernel, Fingerprint.of(subsample([x], 20_000, 0)), plain, flags)

    def for_spreads(self, x: Sample, sizes: Floats, control: Control) -> Smoother | None:
        """For the sizes of some rows' residuals, unless x says nothing about them."""
        sides = replace(self.x, rows=x), Variable(Sample(sizes, "y"), Linear())
        problem = Problem(*sides, "auto", "auto", self.seed, learns=True)
        metric = problem.metric(control.part(0, 4, 5), thorough=False)
        if metric is not None and not metric.informative:
            return None
        found = problem.for_means(metric, control.part(4, 1, 5))
        return None if metric is None and says_nothing(found.error, len(x)) else found.smoother

    def for_quantiles(self, cell_of_row: Integers, control: Control) -> Smoother:
        """Tuned on indicators 1[y ≤ t], which change with x far faster than a mean may."""

        def targets(rows: Integers, _: np.random.Generator) -> Floats:
            weights = None if self.importance is None else self.importance[rows]
            bars = np.quantile(cell_of_row[rows], _LEVELS, weights=weights, method="inverted_cdf")
            return (cell_of_row[rows, None] <= bars) / np.sqrt(_LEVELS * (1 - _LEVELS))  # type: ignore[no-any-return]

        return self._solve(self.x.family, targets, control).smoother

    def for_priors(self, power: int) -> Smoother:
        """It must reproduce a prior on x, even where y hardly depends on x and means are smooth."""
        x, kernel, ridge = self.x.rows, self.x.kernel_at(min(power, 0)), self.ridge
        if ridge == "auto":
            ridge = _RATIO_RIDGE * float(GramMatrix(kernel, x).diagonal().mean())
        rank = _RATIO_RANK if self.rank == "auto" and self.ridge == "auto" else self.rank
        choices = Choices(kernel, ridge, rank)
        importance = np.ones(len(x)) if self.importance is None else self.importance
        rng = np.random.default_rng(self.seed)
        return fit(choices, x, None, rng, Control(), importance, squared=self.squared)

    def reversed(self, importance: Floats, ridge: Ridge | None, squared: bool) -> Problem:
        if self.rank is None:
            require_memory(
                32 * len(importance) ** 2,
                f"Bayes' rule on all {len(importance):,} rows",
                "pass a rank to conditional_embedding",
            )
        ridge = self.ridge if ridge is None else check_ridge(ridge)
        return replace(
            self,
            x=self.y,
            y=self.x,
            ridge=ridge,
            importance=importance,
            squared=squared,
            keeps_gaps=False,
        )

    def _suits_exact_solve(self, metric: Metric) -> bool:
        """Unless a few pivots leave out less than one degree of freedom."""
        if self.importance is not None or self.rank is None:
            return self.importance is None
        if self.rank != "auto" or len(self.x.rows) > EXACT_ROWS:
            return False
        few = factorise(metric.chosen.at(), self.x.rows, rank=_SMALL_RANK, tol=1e-9, rng=self.seed)
        left = GramMatrix(few.basis.kernel, self.x.rows).diagonal().sum() - np.sum(few.factor**2)
        return bool(left > metric.chosen.penalty)

    def _solve_exactly(self, metric: Metric, targets: _Targets, control: Control) -> Fit:
        x, rows = self.x.rows, np.arange(len(self.x.rows))
        ridge = metric.chosen.penalty / len(x) if self.ridge == "auto" else self.ridge
        smoother = Smoother.exact(metric.chosen.at(), x, ridge, control)
        values = targets(rows, np.random.default_rng(self.seed))
        residuals = values - Regression.of(smoother, values)(x, Control())
        errors = residuals / (1 - smoother.leverages(rows)[:, None])
        error = np.sum(errors**2) / (len(x) * values.var(axis=0).sum() or 1)
        return Fit(smoother, float(error), metric.plain.power)

    def _solve(self, family: Kernel | Family, targets: _Targets, control: Control) -> Fit:
        choices = Choices(family, self.ridge, self.rank)
        rng, trial, x = np.random.default_rng(self.seed), None, self.x.rows
        if choices.open:
            rows = tuning_rows(len(x), self.importance, rng)
            importance = None if self.importance is None else self.importance[rows]
            tuner = Tuner(choices, x.take(rows), targets(rows, rng), len(x), rng, importance)
            trial = tuner.best(self._most_rank(family), control.part(0, 1, 2))
            control = control.part(1, 1, 2)
        smoother = fit(choices, x, trial, rng, control, self.importance, squared=self.squared)
        return Fit(smoother, float(trial.error), trial.power) if trial else Fit(smoother, None, 0)

    def _most_rank(self, family: Kernel | Family) -> int:
        """A learnt kernel may be rough, and then gains a little from every doubling."""
        if family is self.x.family:
            return MOST_RANK
        if self.importance is not None:
            return _WEIGHTED_RANK
        return int(np.clip(math.sqrt(_LARGEST_FIT / len(self.x.rows)) / 1.5, 256, MOST_RANK))
