"""The rows that a law draws on, with the held-out predictions of its mean and spread."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._embedding.draws import Limits, number_columns, numbers_of
from .._kernels import Kernel
from .._linalg import deviations
from .._regression.prediction import Regression
from .._regression.smoother import Smoother
from .._runtime import Control
from .._samples import Sample
from .._types import Floats, Integers
from .learning import fit_sizes
from .placement import HeldOut, Placement, Places
from .problem import Problem

_POOL_ROWS, _SPREAD_ROWS = 10_000, 3000
#: With so many rows for each pivot, leverages are too small to count.
_ROWS_PER_PIVOT = 50
_MOST_PLAIN_COLUMNS = 8  # among more, no row is near
_RESOLUTION = 0.3  # of the residuals


@dataclass(frozen=True, eq=False)
class Pool:
    """Training rows in random order, with what the regressions say of each."""

    #: Under which rows of x are near.
    kernels: Sequence[Kernel]
    x: Sample
    y: Sample
    masses: Floats
    #: Of y's `number_columns`, among all the rows.
    limits: Limits
    #: By which new rows' residuals are larger than held-out ones, which the metric was fitted to.
    optimism: float
    #: None if y has no numbers.
    placement: Placement | None = None
    places: Places | None = None
    keys: Places | None = None

    def index(self, places: Places) -> Sample:
        """Means and logarithms of spreads, as points. One that hardly varies hardly counts."""
        centres, units = self._index_scales
        return Sample(((_coordinates(places) - centres) / units).clip(-50, 50), "")

    @cached_property
    def _index_scales(self) -> tuple[Floats, Floats]:
        assert self.places is not None
        values = _coordinates(self.places)
        noises = np.append(deviations(numbers_of(self.y) - self.places.means), 1)
        units = np.hypot(deviations(values), _RESOLUTION * noises)
        return values[0], np.where(units > 0, units, np.inf)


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
    pool = Pool(
        nearness_kernels(problem, smoother), x, y.take(rows), masses, Limits(values), optimism
    )
    if not numbers:
        return pool
    mean = means([columns[j] for j in numbers])
    leverages = leverages_of(problem, smoother, rows)
    held = HeldOut.of(
        values[rows], mean.held_out_errors(rows, values[rows], leverages), leverages, rng
    )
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


def nearness_kernels(problem: Problem, smoother: Smoother) -> list[Kernel]:
    """A metric that suits the mean may ignore what shapes the law, so the plain one competes."""
    if problem.learns_metric and 1 < problem.x.rows.width <= _MOST_PLAIN_COLUMNS:
        return [smoother.kernel, problem.x.kernel]
    return [smoother.kernel]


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
    smoother = fit_sizes(problem, x.take(rows), roots[rows], control)
    if smoother is None:
        return None
    regression, own = Regression.of(smoother, roots[rows]), np.arange(count)
    errors, leverages = roots - regression(x, Control()), np.zeros(len(x))
    leverages[rows] = smoother.leverages(own)
    errors[rows] = regression.held_out_errors(own, roots[rows], leverages[rows])
    return regression, HeldOut.of(roots, errors, leverages, rng)


def _coordinates(places: Places) -> Floats:
    return np.hstack([places.means, np.log(places.spreads)])
