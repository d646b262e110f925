"""A conditional law with no negative weights, for quantiles and draws.

Y at x is m(x) + s(x) ε, where ε is the held-out standardised residual of a row like x. Where that
predicts held-out rows worse, as with several peaks or with atoms, Y is such a row's own value.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._embedding import distribution
from .._embedding.distribution import Cells
from .._embedding.draws import Limits, jittered, numbers_of, with_numbers
from .._kernels import Kernel
from .._kernels.radial import Gaussian
from .._linalg import deviations
from .._regression.evidence import gain
from .._runtime import Control
from .._samples import Sample
from .._types import Array, Floats
from .features import law_features
from .neighbourhoods import SMALLEST_IN_X, Mixture, Nearest, Space
from .placement import Placement, Places

QUANTILE_CELLS = 2048
_PROBES, _SCORED_DRAWS = 3000, 32
_SMALLEST_IN_PLACES = 32
#: Among several columns, one is not shifted if a single value has this share of its rows.
_LUMP = 0.25


@dataclass(frozen=True, eq=False)
class Pool:
    """Training rows in random order, with what the regressions say of each."""

    kernel: Kernel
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


@dataclass(frozen=True, eq=False)
class Law:
    pool: Pool
    #: For each of y's `number_columns`, whether its `errors` are residuals or its own values.
    shifted: Array
    errors: Floats
    mixture: Mixture
    #: For one column: where held-out rows fell in their laws, ascending, and the shares below them.
    calibration: tuple[Floats, Floats] | None = None

    @classmethod
    def of(cls, pool: Pool, kernel_y: Kernel, rng: np.random.Generator, control: Control) -> Law:
        probes = np.arange(min(len(pool.x), _PROBES))
        spaces = [Space.of(pool.kernel, pool.x, SMALLEST_IN_X)]
        if pool.keys is not None:
            index = _index(pool.keys, pool.keys)
            spaces.append(Space.of(Gaussian(100.0), index, _SMALLEST_IN_PLACES))
        found = [space.nearest(space.rows.take(probes), probes) for space in spaces]
        values = numbers_of(pool.y)
        shiftable = np.array([values.shape[1] == 1 or not _has_lump(v) for v in values.T], bool)
        choices = [shiftable, np.zeros_like(shiftable)] if shiftable.any() else [shiftable]
        laws = [
            cls._stacked(pool, shifted, spaces, found, kernel_y, rng)
            for shifted, _ in control.each(choices)
        ]
        weights = [law.mixture.local_weights(found, len(probes)) for law in laws]
        best = 0
        if len(laws) > 1:
            scores = (law._scores(own, rng) for law, own in zip(laws, weights, strict=True))
            best = int(gain(*scores) > 1)
        if values.shape[1] == pool.y.width == 1:
            return laws[best]._calibrated(weights[best], rng)
        return laws[best]

    @classmethod
    def _stacked(
        cls,
        pool: Pool,
        shifted: Array,
        spaces: Sequence[Space],
        found: Sequence[Nearest],
        kernel_y: Kernel,
        rng: np.random.Generator,
    ) -> Law:
        errors, weights = numbers_of(pool.y), pool.masses
        if pool.places is not None and shifted.any():
            errors = np.where(shifted, (errors - pool.places.means) / pool.places.spreads, errors)
            weights = weights * pool.places.spreads[:, 0]
        features = law_features(errors, pool.y, kernel_y, rng)
        mixture = Mixture.stacked(spaces, pool.masses, found, features, weights[:_PROBES])
        return cls(pool, shifted, errors, mixture)

    def quantiles(self, levels: Floats, queries: Sample) -> Floats:
        """A row for each query. The level that is looked up rises with the one that is asked."""
        assert self.calibration is not None
        places, local = self._locate(queries)
        seen, shares = self.calibration
        looked_up = np.interp(levels.ravel(), shares, seen)
        errors = distribution.quantiles(self._cumulative(local), self._cells.values, looked_up)
        values = self.pool.limits.clip(self._placed(errors[:, :, None], places))
        return values.reshape(len(queries), *levels.shape)

    def draw(self, count: int, queries: Sample, rng: np.random.Generator) -> Sample:
        """`count` rows for the first query, then for the second, and so on."""
        places, local = self._locate(queries)
        picks = self.mixture.draw(local, count, rng).ravel()
        errors = jittered(self.errors, picks, rng).reshape(len(queries), count, -1)
        numbers = self.pool.limits.impose(self._placed(errors, places))
        return with_numbers(self.pool.y.take(picks), numbers.reshape(len(picks), -1))

    def _locate(self, queries: Sample) -> tuple[Places | None, Any]:
        places, read = None, [queries]
        if self.pool.placement is not None and self.pool.keys is not None:
            places = self.pool.placement(queries)
            read.append(_index(places, self.pool.keys))
        return places, self.mixture.local_weights(self.mixture.nearest(read), len(queries))

    def _placed(self, errors: Floats, places: Places | None) -> Floats:
        """From errors by query, draw and column to values."""
        if places is None:
            return errors
        spreads = self.pool.optimism * places.spreads
        return np.where(self.shifted, places.means[:, None] + spreads[:, None] * errors, errors)

    def _scores(self, local: Any, rng: np.random.Generator) -> Floats:
        """Each probe's energy score. Its exponent of ½ rewards narrow peaks more than 1 would."""
        assert self.pool.places is not None
        count, values = local.shape[0], numbers_of(self.pool.y)
        places = Places(*(part[:count] for part in self.pool.places))
        draws = self.errors[self.mixture.draw(local, _SCORED_DRAWS, rng)]
        draws = self.pool.limits.clip(self._placed(draws, places))
        units = np.where((spreads := deviations(values)) > 0, spreads, 1)

        def mean_distance(gaps: Floats) -> Floats:
            return np.asarray(np.mean(np.sum((gaps / units) ** 2, axis=2) ** 0.25, axis=1))

        apart = mean_distance(draws - np.roll(draws, 1, axis=1))
        return self.pool.masses[:count] * (mean_distance(draws - values[:count, None]) - apart / 2)

    def _calibrated(self, local: Any, rng: np.random.Generator) -> Law:
        """By the probes' probability integral transforms, which are randomised within an atom."""
        probes = np.arange(local.shape[0])
        cumulative, own = self._cumulative(local), self._cells.of_row[probes]
        above, below = cumulative[probes, own], np.where(own > 0, cumulative[probes, own - 1], 0)
        seen = below + rng.random(len(probes)) * (above - below)
        order = np.argsort(seen)
        masses = self.pool.masses[order]
        shares = (np.cumsum(masses) - masses / 2) / masses.sum()
        return replace(self, calibration=(np.r_[0, seen[order], 1], np.r_[0, shares, 1]))

    @cached_property
    def _cells(self) -> Cells:
        return Cells.ordered(Sample(self.errors, ""), None, QUANTILE_CELLS)

    def _cumulative(self, local: Any) -> Floats:
        cells = self._cells
        parts = local.data, cells.of_row[local.indices], local.indptr
        masses = type(local)(parts, (local.shape[0], len(cells.values))).toarray()
        masses += self.mixture.common_share * cells.totals(self.mixture.masses)
        cumulative: Floats = np.cumsum(masses, axis=1, out=masses)
        cumulative[:, -1] = 1
        return cumulative


def _has_lump(values: Floats) -> bool:
    return bool(np.unique(values, return_counts=True)[1].max() > _LUMP * len(values))


def _index(places: Places, like: Places) -> Sample:
    """Means and logarithms of spreads, standardised as those of the rows are."""
    values, rows = (np.hstack([p.means, np.log(p.spreads)]) for p in (places, like))
    spreads = deviations(rows)
    return Sample(((values - rows[0]) / np.where(spreads > 0, spreads, np.inf)).clip(-50, 50), "")
