"""The rows that a law draws on, with the held-out predictions of its mean and spread."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._embedding.draws import Limits, number_columns, numbers_of
from .._regression.prediction import Regression
from .._regression.smoother import Smoother
from .._runtime import Control
from .._samples import Sample
from .._types import Floats, Integers
from .law import Pool
from .placement import HeldOut, Placement
from .problem import Problem

_POOL_ROWS, _SPREAD_ROWS = 10_000, 3000
#: With so many rows for each pivot, leverages are too small to count.
_ROWS_PER_PIVOT = 50


def pool_of(
    problem: Problem,
    smoother: Smoother,
    columns: Sequence[int],
    means: Callable[[Sequence[int]], Regression],
    optimism: float,
    rng: np.random.Generator,
    control: Control,
) -> Pool:
    """For some `columns` of y. `means` gives the regression of any that hold numbers."""
    y, (rows, masses) = problem.y.rows.select(columns), pooled_rows(problem, rng)
    x, numbers = problem.x.rows.take(rows), number_columns(y)
    values = numbers_of(y)
    pool = Pool(smoother.kernel, x, y.take(rows), masses, Limits(values), optimism)
    if not numbers:
        return pool
    mean = means([columns[j] for j in numbers])
    held = HeldOut.of(mean(x, Control()), values[rows], leverages_of(problem, smoother, rows))
    fit_spread = partial(_fit_spread, problem, x, masses, rng, control)
    placement, places, keys = Placement.of(mean, held, values[rows], fit_spread)
    return replace(pool, placement=placement, places=places, keys=keys)


def pooled_rows(problem: Problem, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """Some rows in random order, and their masses. Any that are left out have none, or are many."""
    masses = np.ones(len(problem.x.rows)) if problem.importance is None else problem.importance
    rows = np.flatnonzero(masses > 0)
    if len(rows) > _POOL_ROWS:
        # Priority sampling (Duffield et al., 2007) keeps the heavy rows, and stays unbiased.
        priorities = masses[rows] / (1 - rng.random(len(rows)))
        order = np.argsort(-priorities)
        rows, masses = rows[order[:_POOL_ROWS]], np.maximum(masses, priorities[order[_POOL_ROWS]])
    rows = rng.permutation(rows)
    return rows, masses[rows] / masses[rows].sum()


def leverages_of(problem: Problem, smoother: Smoother, rows: Integers) -> Floats:
    """A compressed model predicts from all rows, so those that it kept weigh that much less."""
    total = problem.kept_from or len(smoother.x)
    if total >= _ROWS_PER_PIVOT * len(smoother.centres):
        return np.zeros(len(rows))
    return smoother.leverages(rows) * len(smoother.x) / total


def _fit_spread(
    problem: Problem,
    x: Sample,
    masses: Floats,
    rng: np.random.Generator,
    control: Control,
    roots: Floats,
) -> tuple[Regression, HeldOut] | None:
    count = min(round(1 / np.sum(masses**2)), _SPREAD_ROWS)
    if count < 2:
        return None
    rows: Integers = np.sort(rng.choice(len(x), count, replace=False, p=masses))
    smoother = problem.for_spreads(x.take(rows), roots[rows], control)
    if smoother is None:
        return None
    regression, leverages = Regression.of(smoother, roots[rows]), np.zeros(len(x))
    leverages[rows] = smoother.leverages(np.arange(count))
    return regression, HeldOut.of(regression(x, Control()), roots, leverages)
