"""A conditional distribution to be learnt, and the smoothers that its different uses need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from .._kernels import GramMatrix, Kernel
from .._kernels.defaults import Scalable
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
from .._types import Floats, Integers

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
    #: Whether it learns a metric and calibrates its quantiles. Release 0.1.0 did neither.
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

    def for_means(self, control: Control) -> Fit:
        def targets(rows: Integers, rng: np.random.Generator) -> Floats:
            return embedding_targets(self.y.kernel, self.y.rows.take(rows), rng)

        return self.solve(self.x.family, targets, control)

    def for_quantiles(self, cell_of_row: Integers, control: Control) -> Smoother:
        """Tuned on indicators 1[y ≤ t], which change with x far faster than a mean may."""

        def targets(rows: Integers, _: np.random.Generator) -> Floats:
            weights = None if self.importance is None else self.importance[rows]
            bars = np.quantile(cell_of_row[rows], _LEVELS, weights=weights, method="inverted_cdf")
            return (cell_of_row[rows, None] <= bars) / np.sqrt(_LEVELS * (1 - _LEVELS))  # type: ignore[no-any-return]

        return self.solve(self.x.family, targets, control).smoother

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

    def solve(
        self,
        family: Kernel | Family,
        targets: _Targets,
        control: Control,
        most_rank: int = MOST_RANK,
    ) -> Fit:
        """With whatever is open tuned on the `targets` of some rows."""
        choices = Choices(family, self.ridge, self.rank)
        rng, trial, x = np.random.default_rng(self.seed), None, self.x.rows
        if choices.open:
            rows = tuning_rows(len(x), self.importance, rng)
            importance = None if self.importance is None else self.importance[rows]
            tuner = Tuner(choices, x.take(rows), targets(rows, rng), len(x), rng, importance)
            trial = tuner.best(most_rank, control.part(0, 1, 2))
            control = control.part(1, 1, 2)
        smoother = fit(choices, x, trial, rng, control, self.importance, squared=self.squared)
        return Fit(smoother, float(trial.error), trial.power) if trial else Fit(smoother, None, 0)
