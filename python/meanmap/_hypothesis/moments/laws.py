"""The permutation laws of features against a target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import _checks
from ..._linalg import contiguous
from ..._native import core
from ..._notes import note
from ..._runtime import Control
from ..._types import Array, Floats, Integers
from ..pvalues import Fit, Resampled
from .tails import Laws

_MOST_VALUES = 2**24  # of one kernel's features
_FEWEST_FEATURES = 16


class Target(NamedTuple):
    """As in meanmap/cumulants.hpp."""

    features: Floats
    discounts: Floats | None
    stratum_of_row: Integers
    #: The tables that share every statistic.
    ties: int = 1

    @classmethod
    def of_sides(cls, from_x: Array, stratum_of_row: Integers) -> Target:
        """The one that makes the statistic the unbiased MMD²."""
        m, n = float(from_x.sum()), float((~from_x).sum())
        discounts = np.where(from_x, 1 / (m * (m - 1)), 1 / (n * (n - 1)))
        weight = 1 / (m * (m - 1)) + 1 / (n * (n - 1)) + 2 / (m * n)
        sizes, marked = np.bincount(stratum_of_row), np.bincount(stratum_of_row, from_x)
        mirrored = np.all((2 * marked == sizes) | (marked == 0) | (marked == sizes))
        return cls(np.sqrt(weight) * from_x, discounts, stratum_of_row, 2 if mirrored else 1)

    @classmethod
    def of_units(cls, strata: Sequence[tuple[int, int]]) -> Target:
        """The same for units or bins, as `Splits` numbers them."""
        sizes, from_x = np.array(strata).T
        sides = np.repeat(np.tile([True, False], len(sizes)), np.c_[from_x, sizes - from_x].ravel())
        return cls.of_sides(sides, np.repeat(np.arange(len(sizes)), sizes))

    @classmethod
    def of_features(cls, features: Floats, stratum_of_row: Integers | None) -> Target:
        """The one that makes it the biased HSIC."""
        strata = np.zeros(len(features), np.int64) if stratum_of_row is None else stratum_of_row
        return cls(contiguous(features / len(features)), None, strata)

    @property
    def arrays(self) -> tuple[Floats, Floats | None, Integers]:
        return self.features, self.discounts, self.stratum_of_row

    def laws(self, features: Floats, widths: Sequence[int], control: Control) -> Laws:
        """One for each block of features."""
        _checks.no_overflow(features, "the kernel")
        return Laws.of(core.feature_laws(contiguous(features), widths, self.arrays, control))

    def fit(self, features: Floats, widths: Sequence[int], control: Control) -> Resampled:
        return self.fitted(
            self.laws(features, widths, control.part(0, 3, 4)), control.part(3, 1, 4)
        )

    def fitted(self, laws: Laws, control: Control) -> Resampled:
        note(
            "The p-values are approximate: they come from the moments of the permutation law. "
            "Small ones are usually within a factor of 3."
        )
        fit = Fit(laws.pvalues(self.ties, control), laws.mean, laws.deviation, laws.skewness)
        return Resampled.fitted(laws.observed, fit)


def affordable_rank(wanted: int, rows: int) -> int:
    """Every row's features are held at once."""
    return min(wanted, rows, max(_MOST_VALUES // rows, _FEWEST_FEATURES))


def refusal(obstacle: str) -> ValueError:
    return ValueError(f"method='moments' cannot serve {obstacle}: use method='permutation'")
