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
from .._embedding.draws import jittered, numbers_of, with_numbers
from .._kernels import Kernel
from .._kernels.radial import Gaussian
from .._regression.evidence import gain
from .._runtime import Control
from .._samples import Sample
from .._types import Array, Floats
from .neighbourhoods import SMALLEST_IN_X, Mixture, Nearest, Space
from .placement import Places
from .pooling import Pool
from .scores import SCORED_LEVELS, energy_scores, law_features, pinball_losses

QUANTILE_CELLS = 2048
_PROBES, _SCORED_DRAWS = 3000, 32
_SMALLEST_IN_PLACES = 32
#: A column's draws are not shifted if a single value has this share of its rows.
_LUMP = 0.25
#: From this share on, a lone column's are shifted only for a clear gain.
_ATOM, _CLEAR_GAIN = 0.1, 0.85
_MOST_COVERED, _TOLERATED_LOSS = 0.915, 1.1


@dataclass(frozen=True, eq=False)
class Law:
    pool: Pool
    #: For each of y's `number_columns`, whether its `errors` are residuals or its own values.
    shifted: Array
    errors: Floats
    mixture: Mixture
    #: For one column: where held-out rows fell in their laws, ascending, and the shares below them.
    calibration: tuple[Floats, Floats] | None = None
    #: A shifted law that predicts nearly as well, if bands here end on atoms and so hold too much.
    for_bands: Law | None = None

    @classmethod
    def of(cls, pool: Pool, kernel_y: Kernel, rng: np.random.Generator, control: Control) -> Law:
        probes = np.arange(min(len(pool.x), _PROBES))
        spaces = [Space.of(kernel, pool.x, SMALLEST_IN_X) for kernel in pool.kernels]
        read = [pool.x] * len(spaces)
        if pool.keys is not None and pool.places is not None:
            spaces.append(Space.of(Gaussian(100.0), pool.index(pool.keys), _SMALLEST_IN_PLACES))
            read.append(pool.index(pool.places))
        found = [s.nearest(rows.take(probes), probes) for s, rows in zip(spaces, read, strict=True)]
        values = numbers_of(pool.y)
        shiftable = np.array(
            [values.shape[1] == 1 or _largest_atom(v)[1] <= _LUMP for v in values.T], bool
        )
        choices = [shiftable, np.zeros_like(shiftable)] if shiftable.any() else [shiftable]
        laws = [
            cls._stacked(pool, shifted, spaces, found, kernel_y, rng)
            for shifted, _ in control.each(choices)
        ]
        weights = [law.mixture.local_weights(found, len(probes)) for law in laws]
        if values.shape[1] == pool.y.width == 1:
            laws = [law._calibrated(own, rng) for law, own in zip(laws, weights, strict=True)]
        if len(laws) == 1:
            return laws[0]
        shifted, unshifted = (law._scores(own, rng) for law, own in zip(laws, weights, strict=True))
        atom, share = _largest_atom(values[:, 0]) if values.shape[1] == 1 else (0.0, 0.0)
        # A shift smears an atom, which these scores hardly notice.
        spared = share > _LUMP or (share > _ATOM and shifted.sum() > _CLEAR_GAIN * unshifted.sum())
        if gain(shifted, unshifted) < 1 and not spared:
            return laws[0]
        inner = values.min() < atom < values.max()  # a band may well end on a bound
        close = shifted.sum() < _TOLERATED_LOSS * unshifted.sum()
        wide = inner and close and laws[1]._overcovers(weights[1])
        return replace(laws[1], for_bands=laws[0] if wide else None)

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
        law = self.for_bands or self
        values = law._quantiles(levels.ravel(), *law._locate(queries))
        return values.reshape(len(queries), *levels.shape)

    def _quantiles(self, levels: Floats, places: Places | None, local: Any) -> Floats:
        assert self.calibration is not None
        seen, shares = self.calibration
        looked_up = np.interp(levels, shares, seen)
        errors = distribution.quantiles(self._cumulative(local), self._cells.values, looked_up)
        return self.pool.limits.clip(self._placed(errors[:, :, None], places))[:, :, 0]

    def draw(self, count: int, queries: Sample, rng: np.random.Generator) -> Sample:
        """`count` rows for the first query, then for the second, and so on."""
        places, local = self._locate(queries)
        picks = self.mixture.draw(local, count, rng).ravel()
        errors = jittered(self.errors, picks, rng).reshape(len(queries), count, -1)
        numbers = self.pool.limits.impose(self._placed(errors, places))
        return with_numbers(self.pool.y.take(picks), numbers.reshape(len(picks), -1))

    def _locate(self, queries: Sample) -> tuple[Places | None, Any]:
        places, read = None, [queries] * len(self.pool.kernels)
        if self.pool.placement is not None:
            places = self.pool.placement(queries)
            read.append(self.pool.index(places))
        return places, self.mixture.local_weights(self.mixture.nearest(read), len(queries))

    def _placed(self, errors: Floats, places: Places | None) -> Floats:
        """From errors by query, draw and column to values."""
        if places is None:
            return errors
        spreads = self.pool.optimism * places.spreads
        return np.where(self.shifted, places.means[:, None] + spreads[:, None] * errors, errors)

    def _scores(self, local: Any, rng: np.random.Generator) -> Floats:
        """Each probe's pinball loss for one column, and otherwise its energy score."""
        assert self.pool.places is not None
        count = local.shape[0]
        values, masses = numbers_of(self.pool.y)[:count], self.pool.masses[:count]
        places = Places(*(part[:count] for part in self.pool.places))
        if self.calibration is not None:
            return masses * pinball_losses(self._quantiles(SCORED_LEVELS, places, local), values)
        errors = self.errors[self.mixture.draw(local, _SCORED_DRAWS, rng)]
        return masses * energy_scores(self.pool.limits.clip(self._placed(errors, places)), values)

    def _overcovers(self, local: Any) -> bool:
        """Whether the central 90% of a law that is not shifted holds too many of the probes."""
        if self.calibration is None:
            return False
        low, high = self._quantiles(np.array([0.05, 0.95]), None, local).T
        values, masses = self.errors[: len(low), 0], self.pool.masses[: len(low)]
        return bool(np.average((low <= values) & (values <= high), weights=masses) > _MOST_COVERED)

    def _calibrated(self, local: Any, rng: np.random.Generator) -> Law:
        """By the probes' probability integral transforms, which are randomised within an atom."""
        probes = np.arange(local.shape[0])
        cumulative, own = self._cumulative(local), self._cells.of_row[probes]
        above, below = cumulative[probes, own], np.where(own > 0, cumulative[probes, own - 1], 0)
        seen = below + rng.random(len(probes)) * (above - below)
        order = np.argsort(seen)
        masses = self.pool.masses[order]
        shares = (np.cumsum(masses) - masses / 2) / masses.sum()
        # Of n values, the k-th has k / (n + 1) of new ones below it: so bands reach a row further.
        shares = 0.5 + (shares - 0.5) / (1 + 2 * np.sum(masses**2) / masses.sum() ** 2)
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


def _largest_atom(values: Floats) -> tuple[float, float]:
    """The commonest value, and its share of the rows unless it is in one or two."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]), float(counts.max() * (counts.max() > 2) / len(values))
