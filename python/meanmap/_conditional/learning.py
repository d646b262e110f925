"""A problem's metric, and the smoothers that are fitted under it."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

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
from .._regression.tuning import MOST_RANK, embedding_targets, tuning_rows
from .._regression.variable import Variable
from .._runtime import Control
from .._samples import Sample, subsample
from .._samples.fingerprint import Fingerprint
from .._samples.gaps import gap_flags
from .._types import Floats, Integers
from .problem import Fit, Problem

#: Up to here an exact solve is no slower than one at the largest rank.
_EXACT_ROWS = 5000
_METRIC_ROWS, _FINGERPRINTED_ROWS = 8000, 20_000
#: Of y's features, beside y itself. They bend more than its mean does, and would roughen that. But
#: where the mean leaves nearly all unexplained, y itself is mostly noise and the features lead.
_LIGHT, _HEAVY, _UNEXPLAINED = 0.1, 3.0, 0.9
_SMALL_RANK, _MIDDLE_RANK = 128, 512
_AFFORDABLE = 1e11  # rows times rank squared


def metric_of(problem: Problem, control: Control) -> Metric | None:
    """For the rows as they are, whatever their importance. None if the kernel is fixed."""
    if not problem.learns_metric:
        return None
    metric = _learn(problem, _LIGHT, control.part(0, 3, 4))
    if metric.error <= _UNEXPLAINED or problem.y.rows.has_labels:
        return metric
    other = _learn(problem, _HEAVY, control.part(3, 1, 4))
    return other if other.informative else metric


def _learn(problem: Problem, weight: float, control: Control, *, thorough: bool = True) -> Metric:
    x, y, rng = problem.x, problem.y, np.random.default_rng(problem.seed)
    assert isinstance(x.family, Scalable)
    rows = tuning_rows(len(x.rows), None, rng, _METRIC_ROWS)
    targets = embedding_targets(y.kernel, y.rows.take(rows), rng, weight)
    penalty = None if problem.ridge == "auto" else len(x.rows) * problem.ridge
    sample = x.rows.take(rows)
    return learn_metric(x.family, sample, targets, penalty, rng, control, thorough=thorough)


def targets_of(
    problem: Problem, error: float | None, rows: Integers, rng: np.random.Generator
) -> Floats:
    """Those that suit a learnt metric with this held-out error."""
    weight = _HEAVY if error is not None and error > _UNEXPLAINED else _LIGHT
    return embedding_targets(problem.y.kernel, problem.y.rows.take(rows), rng, weight)


def fit_under(problem: Problem, metric: Metric | None, control: Control) -> Fit:
    """The smoother for means, at a rank that suits the metric."""
    if metric is None:
        return problem.for_means(control)
    if problem.importance is None and (problem.rank is None or _needs_many_pivots(problem, metric)):
        return _fit_as_learnt(problem, metric, control)
    if metric.chosen is metric.plain:
        return problem.for_means(control)
    # A learnt kernel may be rough, and then gains a little from every doubling of the rank.
    targets = partial(targets_of, problem, metric.error)
    smoother, error, _ = problem.solve(metric.chosen, targets, control, _MIDDLE_RANK)
    assert error is not None
    return Fit(smoother, error * metric.optimism**2, metric.plain.power)


def solves_exactly(problem: Problem, metric: Metric | None) -> bool:
    """Whether ``rank="auto"`` comes to that."""
    few = len(problem.x.rows) <= _EXACT_ROWS
    return metric is not None and few and _needs_many_pivots(problem, metric)


def _needs_many_pivots(problem: Problem, metric: Metric) -> bool:
    """Whether a few would leave out more than one degree of freedom."""
    if problem.rank != "auto":
        return False
    rows, kernel = subsample([problem.x.rows], _EXACT_ROWS, problem.seed), metric.chosen.at()
    few = factorise(kernel, rows, rank=_SMALL_RANK, tol=1e-9, rng=problem.seed)
    left = GramMatrix(kernel, rows).diagonal().sum() - np.sum(few.factor**2)
    return bool(left > metric.chosen.penalty)


def _fit_as_learnt(problem: Problem, metric: Metric, control: Control) -> Fit:
    """At the metric's own scale and penalty: exactly, or at the largest affordable rank."""
    x, kernel, rng = problem.x.rows, metric.chosen.at(), np.random.default_rng(problem.seed)
    ridge = metric.chosen.penalty / len(x) if problem.ridge == "auto" else problem.ridge
    if problem.rank == "auto" and len(x) > _EXACT_ROWS:
        rank = int(np.clip(math.sqrt(_AFFORDABLE / len(x)), _MIDDLE_RANK, MOST_RANK))
        basis = sampled_basis(kernel, x, rank, 1e-12, rng, control.part(0, 1, 3))
        smoother = Smoother.low_rank(basis, x, ridge, control.part(1, 2, 3))
        return Fit(smoother, metric.error, metric.plain.power)
    smoother, rows = Smoother.exact(kernel, x, ridge, control), np.arange(len(x))
    targets = targets_of(problem, metric.error, rows, rng)
    errors = Regression.of(smoother, targets).held_out_errors(
        rows, targets, smoother.leverages(rows)
    )
    error = np.sum(errors**2) / (len(x) * targets.var(axis=0).sum() or 1)
    return Fit(smoother, float(error) * metric.optimism**2, metric.plain.power)


def public_kernel(problem: Problem, kernel: Kernel, metric: Metric | None) -> Kernel:
    """A smoother's kernel for rows without flags of gaps, marked if it was learnt from them."""
    x, flags = problem.x.rows, gap_flags(problem.x.rows)
    if metric is None:
        flagged = problem.keeps_gaps and flags and isinstance(kernel, Sum)
        return Sum.of(*kernel._parts[:-1]) if flagged else kernel
    rows = subsample([x], _FINGERPRINTED_ROWS, 0)
    read = [j for j in x.among(kernel._reads) if j not in flags.values()]
    views = (
        [rows, rows.select(read)] if x.names and 0 < len(read) < x.width - len(flags) else [rows]
    )
    plain = kernel if metric.chosen is metric.plain else metric.plain.at()
    named = tuple(
        (
            label if isinstance(label := x.label(j), str) else j,
            str(x.label(flag)) if x.names else None,
        )
        for j, flag in flags.items()
    )
    return Learnt(kernel, tuple(map(Fingerprint.of, views)), plain, named)


def fit_sizes(problem: Problem, x: Sample, sizes: Floats, control: Control) -> Smoother | None:
    """For the sizes of some rows' residuals, unless x says nothing about them."""
    sides = replace(problem.x, rows=x), Variable(Sample(sizes, "y"), Linear())
    own, metric = Problem(*sides, "auto", "auto", problem.seed, learns=True), None
    if own.learns_metric:
        metric = _learn(own, _LIGHT, control.part(0, 4, 5), thorough=False)
        if not metric.informative:
            return None
    found = fit_under(own, metric, control.part(4, 1, 5))
    return None if says_nothing(found.error, len(x)) else found.smoother
