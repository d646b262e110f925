"""New values near some rows, which keep to what those rows show."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels import encode
from .._kernels.radial import Gaussian
from .._linalg import deviations
from .._native import core
from .._runtime import Control
from .._samples import Sample
from .._types import Array, Floats, Integers

_PARTNERS, _MOST_REFERENCE_ROWS = 6, 20_000
#: A step t towards a partner, uniform between these, has E t = E t²: so it keeps the variance.
_STEPS = -0.3, 0.39
#: A value is an atom of the law if it has this share of the rows, and at least so many.
_ATOM_SHARE, _ATOM_ROWS = 0.02, 3
_DAY = 86_400.0


def number_columns(sample: Sample) -> list[int]:
    """Those in which a value can be new."""
    if sample.sparse:
        return []
    return [j for j in range(sample.width) if sample.column(j).levels is None]


def numbers_of(sample: Sample) -> Floats:
    columns = number_columns(sample)
    return sample.select(columns).dense() if columns else np.zeros((len(sample), 0))


def jittered(values: Floats, picks: Integers, rng: np.random.Generator) -> Floats:
    """The picked rows, each moved along the line to a near one. Atoms stay where they are.

    Unlike Gaussian noise, that follows a thin or curved law, and keeps any linear constraint.
    """
    if not values.size:
        return values[picks]
    distinct, of_pick = np.unique(picks, return_inverse=True)
    spreads = deviations(values)
    rows = Sample((values - values[0]) / np.where(spreads > 0, spreads, 1), "")
    reference = rows.thinned(_MOST_REFERENCE_ROWS)
    (spec,), tables, _ = encode([Gaussian(1.0)], rows.take(distinct), reference)
    distance = spec._replace(profile="identity")
    found = core.nearest_rows(distance, tables[0], tables[1], _PARTNERS, Control())[0]
    partners = found.reshape(-1, _PARTNERS)[of_pick, rng.integers(_PARTNERS, size=len(picks))]
    partners = np.where(partners < 0, picks, reference.row_numbers[partners])
    own, atoms = values[picks], _atoms(values)
    steps = rng.uniform(*_STEPS, (len(picks), 1))
    return np.where(atoms[picks], own, own + steps * (values[partners] - own))


def _atoms(values: Floats) -> Array:
    least = max(_ATOM_SHARE * len(values), _ATOM_ROWS)
    repeats = (np.unique(column, return_inverse=True, return_counts=True) for column in values.T)
    return np.column_stack([counts[of_row] >= least for _, of_row, counts in repeats])


@dataclass(frozen=True, eq=False)
class Limits:
    """The range of each column of some values, and whether they are whole numbers."""

    values: Floats

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        return self.values.min(axis=0), self.values.max(axis=0)

    @cached_property
    def _whole(self) -> Array:
        return np.asarray(np.all(self.values == np.round(self.values), axis=0))

    @cached_property
    def _units(self) -> Floats:
        """Dates and durations are seconds, and may be whole days."""
        return np.where(np.all(self.values % _DAY == 0, axis=0), _DAY, 1.0)

    def clip(self, draws: Floats) -> Floats:
        return np.clip(draws, *self._ends)

    def impose(self, draws: Floats) -> Floats:
        """A draw beyond an end is reflected, lest draws pile up there, unless the rows do."""
        for end, beyond in zip(self._ends, (np.less, np.greater), strict=True):
            piled = self._whole | (np.sum(self.values == end, axis=0) >= _ATOM_ROWS)
            draws = np.where(beyond(draws, end) & ~piled, end + (end - draws), draws)
        return self.clip(np.where(self._whole, self._units * np.round(draws / self._units), draws))


def with_numbers(rows: Sample, numbers: Floats) -> Sample:
    """The rows with other values in their `number_columns`. Integers and booleans stay so."""
    if not numbers.size:
        return rows
    values = rows.values.copy()
    values[:, number_columns(rows)] = numbers
    return Sample(values, rows.name, rows.columns, flat=rows.flat)
