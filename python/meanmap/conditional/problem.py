"""A conditional distribution to be learnt, and the smoothers that its different uses need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .. import _checks
from .._types import Floats, Integers
from ..matrices import GramMatrix
from ..runtime import Control, require_memory
from .smoother import Smoother
from .tuning import Choices, Trial, Tuner, embedding_targets, fit, tuning_rows
from .variable import Variable

Ridge = float | Literal["auto"]

_RATIO_RIDGE = 1e-5
_RATIO_RANK = 512
_LEVELS = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975])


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

    def for_means(self, control: Control) -> tuple[Smoother, Trial | None]:
        return self._solve(
            lambda rows, rng: embedding_targets(self.y.kernel, self.y.rows.take(rows), rng), control
        )

    def for_quantiles(self, cell_of_row: Integers, control: Control) -> Smoother:
        """Tuned on indicators 1[y ≤ t], which change with x far faster than a mean may."""

        def targets(rows: Integers, _: np.random.Generator) -> Floats:
            weights = None if self.importance is None else self.importance[rows]
            bars = np.quantile(cell_of_row[rows], _LEVELS, weights=weights, method="inverted_cdf")
            return (cell_of_row[rows, None] <= bars) / np.sqrt(_LEVELS * (1 - _LEVELS))  # type: ignore[no-any-return]

        return self._solve(targets, control)[0]

    def for_priors(self, power: int) -> Smoother:
        """It must reproduce a prior on x, even where y hardly depends on x and means are smooth."""
        choices = Choices(self.x.family, self.ridge, self.rank)
        kernel = choices.kernel_at(min(power, 0))
        ridge = (
            _RATIO_RIDGE * float(GramMatrix(kernel, self.x.rows).diagonal().mean())
            if self.ridge == "auto"
            else self.ridge
        )
        rank = _RATIO_RANK if self.rank == "auto" and self.ridge == "auto" else self.rank
        importance = np.ones(len(self.x.rows)) if self.importance is None else self.importance
        rng = np.random.default_rng(self.seed)
        return fit(
            Choices(kernel, ridge, rank),
            self.x.rows,
            None,
            rng,
            Control(),
            importance,
            squared=self.squared,
        )

    def reversed(self, importance: Floats, ridge: Ridge | None, squared: bool) -> Problem:
        if self.rank is None:
            require_memory(
                32 * len(importance) ** 2,
                f"Bayes' rule on all {len(importance):,} rows",
                "pass a rank to conditional_embedding",
            )
        return Problem(
            self.y,
            self.x,
            self.ridge if ridge is None else check_ridge(ridge),
            self.rank,
            self.seed,
            importance,
            squared,
            self.kept_from,
        )

    def _solve(
        self, targets: Callable[[Integers, np.random.Generator], Floats], control: Control
    ) -> tuple[Smoother, Trial | None]:
        choices = Choices(self.x.family, self.ridge, self.rank)
        rng, trial, x = np.random.default_rng(self.seed), None, self.x.rows
        if choices.open:
            rows = tuning_rows(len(x), self.importance, rng)
            importance = None if self.importance is None else self.importance[rows]
            trial = Tuner(choices, x.take(rows), targets(rows, rng), len(x), rng, importance).best()
        return fit(choices, x, trial, rng, control, self.importance, squared=self.squared), trial


def check_ridge(ridge: Ridge) -> Ridge:
    if ridge != "auto" and _checks.number(ridge, "ridge (a number or 'auto')") < 0:
        raise ValueError(f"ridge must not be negative, not {ridge}")
    return ridge
