"""Signs that the regressions on z cannot be trusted, each with its warning."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...._linalg import eigh, product
from ...._notes import note, warn
from ...._regression.residuals import Residuals
from ...._runtime import Control
from ...._samples import Sample
from ...._types import Floats, Integers
from ...order import neighbours_are_alike
from .confounders import Conditioning, Confounders, rows_needed
from .features import Trend, has_few_values

_NEIGHBOURS = 6
_MOST_AXES = 8  # beyond which a k-d tree is slow, and neighbours are hardly near
_PREDICTABLE = 3.3  # standard errors
_LEAST_LEFT = 0.4  # of the noise
_LEAST_NOISE = 3e-3
_RARELY = 0.05  # as often as by chance
_FEWEST_GROUPS = 12
_QUERIED_AT_ONCE = 2**14


class Diagnostics:
    def __init__(self, given: Conditioning, confounders: Confounders) -> None:
        self._z, self._groups, self._confounders = given.z, given.groups, confounders
        self._units = np.arange(len(given.z)) if given.groups is None else given.groups
        self._given, self._determined = given, False

    def of_confounders(self) -> None:
        z, width = self._z, len(self._confounders.read)
        note(
            "The p-value is approximate: it trusts regressions to remove all that the given rows "
            "explain."
        )
        read = z.select(self._confounders.read).values
        if not (read[1:] != read[:-1]).sum():
            warn(
                f"{z.name} is constant, so there is nothing to condition on: leave it out for the "
                "exact test of plain independence."
            )
        if len(z) < (wanted := rows_needed(width)):
            warn(
                f"The level is in doubt: {z.name} is too wide for the rows. Its {width:,} columns "
                f"need about {wanted:,} rows, not {len(z):,}. Condition on fewer columns."
            )
        for j in self._confounders.crowded:
            warn(
                f"The level is in doubt: column {z.title(j)!r} of {z.name} has more labels than "
                "the regression's rank. Raise rank=, or pass the labels as strata=, which is exact."
            )
        if self._groups is not None and (count := self._groups.max() + 1) < _FEWEST_GROUPS:
            warn(
                f"The level is in doubt: {count} groups are too few for the conditional test, "
                f"which needs {_FEWEST_GROUPS} or more."
            )

    def of_columns(
        self, sample: Sample, positions: Iterable[int], trends: dict[int, Trend]
    ) -> None:
        """Warn of those columns that z determines."""
        fixed = [
            repr(sample.title(j))
            for j in positions
            if (trends[j].noise < _LEAST_NOISE if j in trends else self._follows(sample, j))
        ]
        if fixed:
            self._determined = True
            what = f"column {', '.join(fixed[:5])} of " * (sample.width > 1)
            warn(
                f"The level is in doubt: {self._z.name} determines {what}{sample.name}, or nearly "
                "so, and leaves nothing of it to test. Take what it was computed from out of "
                f"{self._z.name}."
            )

    def of_residuals(self, x: Residuals, y: Residuals, fits: Sequence[Floats]) -> None:
        """Look for bias in the covariance of two blocks, given some fitted functions of z."""
        if self._determined:  # that has been reported, and would set off the checks below too
            return
        name = self._z.name
        if x.shares[:, 0].mean() * y.shares[:, 0].mean() < _LEAST_LEFT**2:
            warn(
                f"The level is in doubt: fitting {name} used up most of the rows, so it is too "
                "wide or its effect too intricate for them. Condition on less, or add rows."
            )
        turned = product(x.values, product(x.values.T, y.values))
        # Among several columns, rows with a like fit are nearer where it matters.
        views = [_nearest(fit[:, None]) for fit in fits if len(self._confounders.read) > 1]
        scores = (self._bias(turned, y.values, v) for v in (self._neighbours, *views))
        if any(score > _PREDICTABLE for score in scores) or self._default_explains(x, y, turned):
            warn(
                f"The level is in doubt: the residuals can still be predicted from {name}, so "
                "part of what it explains may pass for dependence. Add rows, try another "
                "kernel_given or none, or cut it into strata=."
            )
        elif self._groups is None and all(neighbours_are_alike(r.values[:, :4]) for r in (x, y)):
            note(
                "Neighbouring rows have like residuals, as in a time series. If they are not "
                "independent, the p-value is too small: pass long stretches of rows as groups=."
            )

    def _default_explains(self, x: Residuals, y: Residuals, turned: Floats) -> bool:
        """Whether the default models remove much of a covariance that the user's kernel left."""
        if self._default is None:
            return False
        terms = np.bincount(self._units, np.sum(turned * y.values, axis=1))
        f, g = self._default.residuals([x.values, y.values], Control())
        left = np.sum(product(x.values.T, y.values) * product(f.values.T, g.values))
        return bool(terms.sum() - left > max(np.sqrt(np.sum(terms**2)), terms.sum() / 4))

    @cached_property
    def _default(self) -> Confounders | None:
        if self._given.kernel is None or self._given.kernel._supplied:
            return None
        z = self._z.select(self._confounders.read)
        return replace(self._given, z=z, kernel=None).confounders([], Control())

    def _bias(self, x: Floats, y: Floats, neighbours: Integers) -> float:
        """The standard score of Σ xᵢ·yⱼ over neighbours, which share bias but not noise."""
        i, j = np.repeat(np.arange(len(x)), neighbours.shape[1]), neighbours.ravel()
        by_rank = [np.sum(x * y[rows] + x[rows] * y, axis=1) for rows in neighbours.T]
        products = np.column_stack(by_rank).ravel()
        low, high = np.sort([self._units[i], self._units[j]], axis=0)
        pairs = np.unique((low * len(x) + high)[low < high], return_inverse=True)[1]
        terms = np.bincount(pairs, products[low < high])
        return float(terms.sum() / (np.sqrt(np.sum(terms**2)) or 1))

    def _follows(self, sample: Sample, j: int) -> bool:
        """Whether a column of few values hardly ever differs between nearest neighbours."""
        column = sample.dense_column(j)
        if sample.column(j).levels is None and not has_few_values(column):
            return False
        shares = np.unique(column, return_counts=True)[1] / len(column)
        nearest = self._neighbours[:, 0]
        apart = self._units != self._units[nearest]
        expected = apart.sum() * (1 - shares @ shares)
        return bool(np.sum(apart & (column != column[nearest])) + 1 < _RARELY * expected)

    @cached_property
    def _neighbours(self) -> Integers:
        return _nearest(self._confounders.coordinates(np.random.default_rng(0)))


def _nearest(points: Floats) -> Integers:
    """For each row, some other rows near it. Jitter spreads them among tied rows."""
    from scipy.spatial import KDTree

    points = np.c_[points - points.mean(axis=0), np.zeros(len(points))]  # never empty
    if points.shape[1] > _MOST_AXES:
        points = product(points, eigh(product(points.T, points))[1][:, -_MOST_AXES:])
    points += np.random.default_rng(0).normal(0, 1e-7 * max(points.std(), 1), points.shape)
    count = min(_NEIGHBOURS, len(points) - 1)
    # A query is deaf to Ctrl-C, so each is short.
    tree, chunks = KDTree(points), np.array_split(points, len(points) // _QUERIED_AT_ONCE + 1)
    return np.vstack([tree.query(own, count + 1, eps=1)[1] for own, _ in Control().each(chunks)])[
        :, 1:
    ]
