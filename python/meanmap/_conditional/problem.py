"""A conditional distribution to be learnt, and the smoothers that its different uses need."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from .._kernels import GramMatrix, Kernel
from .._kernels.base import Sum
from .._kernels.defaults import Scalable
from .._kernels.dot import Linear
from .._kernels.learnt import Learnt
from .._lowrank.basis import factorise, sampled_basis
from .._regression.evidence import says_nothing
from .._regression.metric import Metric, learn_metric
from .._regression.prediction import Regression
from .._regression.smoother import Smoother
from .._regression.tuning import (
    MOST_RANK,
    Choices,
    Ridge,
    Tuner,
    check_ridge,
    embedding_targets,
    fit,
    tuning_rows,
)
from .._regression.variable import Family, Variable
from .._runtime import Control, require_memory
from .._samples import Sample, subsample
from .._samples.fingerprint import Fingerprint
from .._samples.gaps import gap_flags
from .._types import Floats, Integers

#: Up to here an exact solve is no slower than one at the largest rank.
EXACT_ROWS = 5000
_METRIC_ROWS = 8000
#: Of y's features, beside y itself. They bend more than its mean does, and would roughen that. But
#: where the mean leaves nearly all unexplained, y itself is mostly noise and the features lead.
_LIGHT, _HEAVY, _UNEXPLAINED = 0.1, 3.0, 0.9
_SMALL_RANK, _MIDDLE_RANK = 128, 512
_AFFORDABLE = 1e11  # rows times rank squared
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

    @property
    def calibrates(self) -> bool:
        """A model whose kernel and ridge were both given is used as it is."""
        return self.learns and (self.learns_metric or self.ridge == "auto")

    def metric(self, control: Control, *, thorough: bool = True) -> Metric | None:
        """For the rows as they are, whatever their importance. None if the kernel is fixed."""
        if not self.learns_metric:
            return None
        metric = self._learn(_LIGHT, control.part(0, 3, 4), thorough)
        if thorough and metric.error > _UNEXPLAINED and not self.y.rows.has_labels:
            other = self._learn(_HEAVY, control.part(3, 1, 4), thorough)
            return replace(other, error=metric.error) if other.informative else metric
        return metric

    def _learn(self, weight: float, control: Control, thorough: bool) -> Metric:
        assert isinstance(self.x.family, Scalable)
        rng, n = np.random.default_rng(self.seed), len(self.x.rows)
        rows = tuning_rows(n, None, rng, _METRIC_ROWS)
        targets = embedding_targets(self.y.kernel, self.y.rows.take(rows), rng, weight)
        penalty = None if self.ridge == "auto" else n * self.ridge
        x = self.x.rows.take(rows)
        return learn_metric(self.x.family, x, targets, penalty, rng, control, thorough=thorough)

    def targets(self, error: float | None, rows: Integers, rng: np.random.Generator) -> Floats:
        """Those that suit a learnt metric with this held-out error."""
        weight = _HEAVY if error is not None and error > _UNEXPLAINED else _LIGHT
        return embedding_targets(self.y.kernel, self.y.rows.take(rows), rng, weight)

    def for_means(self, metric: Metric | None, control: Control) -> Fit:
        weighted = metric is not None and metric.chosen is not metric.plain

        def targets(rows: Integers, rng: np.random.Generator) -> Floats:
            if metric is not None and weighted:
                return self.targets(metric.error, rows, rng)
            return embedding_targets(self.y.kernel, self.y.rows.take(rows), rng)

        if metric is None:
            return self._solve(self.x.family, targets, control)
        if self.importance is None and (self.rank is None or self._needs_many_pivots(metric)):
            found = self._solve_as_learnt(metric, targets, control)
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
            flagged = self.keeps_gaps and gap_flags(x) and isinstance(kernel, Sum)
            return Sum.of(*kernel._parts[:-1]) if flagged else kernel  # the user's, as it was given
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

    def _needs_many_pivots(self, metric: Metric) -> bool:
        """Whether a few would leave out more than one degree of freedom."""
        if self.rank != "auto":
            return False
        rows, kernel = subsample([self.x.rows], EXACT_ROWS, self.seed), metric.chosen.at()
        few = factorise(kernel, rows, rank=_SMALL_RANK, tol=1e-9, rng=self.seed)
        left = GramMatrix(kernel, rows).diagonal().sum() - np.sum(few.factor**2)
        return bool(left > metric.chosen.penalty)

    def _solve_as_learnt(self, metric: Metric, targets: _Targets, control: Control) -> Fit:
        """At the metric's own scale and penalty: exactly, or at the largest affordable rank."""
        x, kernel, rng = self.x.rows, metric.chosen.at(), np.random.default_rng(self.seed)
        ridge = metric.chosen.penalty / len(x) if self.ridge == "auto" else self.ridge
        if self.rank == "auto" and len(x) > EXACT_ROWS:
            rank = int(np.clip(math.sqrt(_AFFORDABLE / len(x)), _MIDDLE_RANK, MOST_RANK))
            basis = sampled_basis(kernel, x, rank, 1e-12, rng, control.part(0, 1, 3))
            smoother = Smoother.low_rank(basis, x, ridge, control.part(1, 2, 3))
            return Fit(smoother, metric.error / metric.optimism**2, metric.plain.power)
        rows = np.arange(len(x))
        smoother = Smoother.exact(kernel, x, ridge, control)
        values = targets(rows, rng)
        errors = Regression.of(smoother, values).held_out_errors(
            rows, values, smoother.leverages(rows)
        )
        error = np.sum(errors**2) / (len(x) * values.var(axis=0).sum() or 1)
        return Fit(smoother, float(error), metric.plain.power)

    def _solve(self, family: Kernel | Family, targets: _Targets, control: Control) -> Fit:
        choices = Choices(family, self.ridge, self.rank)
        rng, trial, x = np.random.default_rng(self.seed), None, self.x.rows
        if choices.open:
            rows = tuning_rows(len(x), self.importance, rng)
            importance = None if self.importance is None else self.importance[rows]
            tuner = Tuner(choices, x.take(rows), targets(rows, rng), len(x), rng, importance)
            # A learnt kernel may be rough, and then gains a little from every doubling.
            trial = tuner.best(
                MOST_RANK if family is self.x.family else _MIDDLE_RANK, control.part(0, 1, 2)
            )
            control = control.part(1, 1, 2)
        smoother = fit(choices, x, trial, rng, control, self.importance, squared=self.squared)
        return Fit(smoother, float(trial.error), trial.power) if trial else Fit(smoother, None, 0)
