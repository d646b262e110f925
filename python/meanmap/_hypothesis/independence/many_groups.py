"""HSIC on very many unequal groups, within which one variable is constant.

To permute them would cost a product of features for each group and resample. Each group's centred
product has mean zero under the null, whatever its variance, so the signs of random bins of them are
flipped instead: a wild bootstrap.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._linalg import clear_rounding, contiguous
from ..._native import core
from ..._notes import note
from ..._runtime import Control
from ..._types import Floats, Integers
from ..designs import Shuffles
from ..pvalues import Resampled
from .base import RandomShuffles

_BINS, _ROWS_AT_ONCE = 256, 8192
#: Centring ties together the groups of a stratum that has fewer, so they share a sign.
_FEWEST_APART = 32


@dataclass(frozen=True)
class GroupFlips:
    design: Shuffles
    count: int
    seed: int
    stratum_of_group: Integers
    bin_of_group: Integers
    #: As `Units` would weight groups whose rows are independent.
    weights: Floats

    @classmethod
    def of(cls, shuffles: RandomShuffles) -> GroupFlips:
        design, rng = shuffles.design, np.random.default_rng(shuffles.seed)
        in_strata, sizes = np.diff(design.class_starts), np.diff(design.unit_starts)
        strata = np.repeat(np.arange(len(in_strata)), in_strata)
        tied = np.where(in_strata[strata] < _FEWEST_APART, -1 - strata, np.arange(len(sizes)))
        distinct, units = np.unique(tied, return_inverse=True)
        bins = rng.permutation(len(distinct))[units] % _BINS
        note("Among so many groups, the signs of random bins of them were flipped.")
        return cls(design, shuffles.count, shuffles.seed, strata, bins, sizes**0.25)

    def means(self, features_of: Callable[[Integers], Floats], control: Control) -> Floats:
        """Each group's mean features, from those of its rows, centred and weighted."""
        from scipy.sparse import csr_array

        rows, sizes = self.design.rows, np.diff(self.design.unit_starts)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        means = np.zeros((len(sizes), features_of(rows[:1]).shape[1]))
        for first, _ in control.each(range(0, len(rows), _ROWS_AT_ONCE)):
            some = slice(first, first + _ROWS_AT_ONCE)
            own, starts = np.unique(groups[some], return_index=True)
            means[own] += np.add.reduceat(features_of(rows[some]), starts) / sizes[own, None]
        strata = self.stratum_of_group
        shares = self.weights / np.bincount(strata, self.weights)[strata]
        averaging = csr_array((shares, (strata, np.arange(len(sizes)))))
        centred = means - np.asarray(averaging @ means)[strata]
        clear_rounding(centred, means)
        centred *= np.sqrt(self.weights / self.weights.mean())[:, None]
        return contiguous(centred) if centred.size else np.zeros((len(sizes), 1))

    def resample(self, f: Floats, g: Floats, control: Control) -> Resampled:
        """One row of statistics, for the `means` of two kernels."""
        plain = np.ones((f.shape[1], g.shape[1]))
        statistics, _, _ = core.hsic_sign_flips(
            f, [f.shape[1]], g, self.bin_of_group, plain, self.count, self.seed, control
        )
        rounding = core.TIE_ROUNDING**2 * np.sum(f**2) * np.sum(g**2) / len(f) ** 2
        return Resampled.of(statistics, np.array([rounding]), False)
