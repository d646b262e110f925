"""Groups of unequal size, whose mean features differ in variance even if their rows do not differ.

A unit is a group or a bin of groups. The mean of its n rows has the variance B c + W / n, where B
lies between groups, W within them, and c is the sum of its groups' squared shares of the rows.
Permutations are studentised by these variances, which come from the pooled rows alone.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._types import Floats, Integers
from ..linalg import contiguous, product

_MOST_PAIRS = 2000
_PROBES = 128
_SMALL_STRATUM = 10  # units, among which centring leaves a marked correlation


class Scaled(NamedTuple):
    """As `UnevenUnits` in meanmap/studentised.hpp."""

    features: Floats
    weights: Floats
    variances: Floats
    norms: Floats


@dataclass(frozen=True)
class Units:
    sizes: Integers
    concentrations: Floats
    stratum_of_unit: Integers
    #: Ascending rows, and two rows of positions among them: pairs from within a group.
    rows: Integers
    pairs: Integers
    unit_of_pair: Integers
    probes: Integers

    @classmethod
    def of(
        cls,
        group_of_row: Integers,
        unit_of_row: Integers,
        units_in_strata: Integers,
        rng: np.random.Generator,
    ) -> Units:
        """Units are numbered by stratum. A row that is left over has the unit −1."""
        used = rng.permutation(np.flatnonzero(unit_of_row >= 0))
        used = used[np.argsort(group_of_row[used], stable=True)]
        groups, units = group_of_row[used], unit_of_row[used]
        sizes = np.bincount(units)
        firsts = rng.permutation(np.flatnonzero(groups[1:] == groups[:-1]))[:_MOST_PAIRS]
        rows, pairs = np.unique(used[[firsts, firsts + 1]], return_inverse=True)
        return cls(
            sizes,
            np.bincount(units, np.bincount(groups)[groups]) / sizes**2,
            np.repeat(np.arange(len(units_in_strata)), units_in_strata),
            rows,
            pairs.reshape(2, -1),
            units[firsts],
            rng.permutation(len(sizes))[:_PROBES],
        )

    def scale(self, means: Floats, at_rows: Floats) -> Scaled:
        """From the units' mean features, and the features of `rows`."""
        centred = self._centred(means)
        variances = self._variances(centred, at_rows[self.pairs[0]] - at_rows[self.pairs[1]])
        return self.with_variances(centred, variances)

    def with_variances(self, features: Floats, variances: Floats) -> Scaled:
        centred = self._centred(features)
        # The mean of ⟨fᵤ − fᵥ, fᵤ − fₓ⟩ over two other units is unbiased whatever their variances.
        squares, k = np.sum(centred**2, axis=1), self._stratum_sizes
        norms = (k * squares - k * self._mean(squares) / np.maximum(k - 1, 1)) / np.maximum(
            k - 2, 1
        )
        # These weights give every unit's term the same variance, as permuting them presumes.
        return Scaled(
            centred,
            variances ** -float(os.environ.get("GA", 0.5)),
            variances,
            np.where(k > 2, norms, 2 * squares),
        )

    def _variances(self, centred: Floats, differences: Floats) -> Floats:
        """Along other units' features, since only pairs of different units enter the statistic."""
        units = np.arange(len(centred))
        between = self._along_probes(centred, units, centred)
        within = np.sum(self._along_probes(differences, self.unit_of_pair, centred)) / 2
        within /= max(len(differences), 1)
        if os.environ.get("TR"):
            between = np.sum(centred**2, axis=1)
            within = np.sum(differences**2) / 2 / len(differences)
        # Centring within a stratum mixes its units' variances.
        k = self._stratum_sizes
        c, inverse = (
            v * (1 - 2 / k) + self._mean(v) / k for v in (self.concentrations, 1 / self.sizes)
        )
        variances = np.ones(len(units))
        for _ in range(3):  # reweighted least squares for B
            weights = c / variances**2
            shared = max(float(weights @ (between - within * inverse) / (weights @ c or 1)), 0.0)
            if shared + within <= 0:
                break
            variances = (shared * self.concentrations + within / self.sizes) / (shared + within)
        return variances

    def _along_probes(self, vectors: Floats, units: Integers, centred: Floats) -> Floats:
        """Each vector's mean squared product with those probes that are independent of its unit."""
        small = self._stratum_sizes < min(_SMALL_STRATUM, len(centred) / 2)
        kin = np.where(small, -1 - self.stratum_of_unit, np.arange(len(centred)))
        apart = kin[units, None] != kin[self.probes]
        scale = np.abs(centred).max() or 1
        squares = product(vectors / scale, centred[self.probes].T / scale) ** 2
        return np.asarray(np.sum(squares * apart, axis=1) / np.maximum(apart.sum(axis=1), 1))

    @property
    def _stratum_sizes(self) -> Integers:
        return np.bincount(self.stratum_of_unit)[self.stratum_of_unit]

    def _mean(self, values: Floats) -> Floats:
        """For each unit, that of its stratum."""
        totals = np.zeros((self.stratum_of_unit[-1] + 1, *values.shape[1:]))
        np.add.at(totals, self.stratum_of_unit, values)
        return (totals[self.stratum_of_unit].T / self._stratum_sizes).T

    def _centred(self, features: Floats) -> Floats:
        return contiguous(features - self._mean(features))
