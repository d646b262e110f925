"""The pooled rows that scores are learnt from, and any rows as they see them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.defaults import spreads_of
from .._samples import Sample
from .._samples.kinds import NUMERIC, ColumnKinds
from .._types import Floats, Integers
from .curves import Curves, normal_score

_MOST_ROWS, _MOST_COLUMNS = 4000, 2048
_FARTHEST = 1e3  # spreads


@dataclass(frozen=True, eq=False)
class Units:
    """How a table's numbers are standardised."""

    positions: Integers
    centres: Floats
    spreads: Floats
    #: What gives the columns back their shared unit, under ``standardize=False``.
    scales: Floats | None

    def only(self, some: slice) -> Units:
        return Units(self.positions[some], self.centres[some], self.spreads[some], None)

    def standardise(self, rows: Sample) -> Floats:
        numbers = rows.select(self.positions.tolist())
        values = numbers.values.toarray() if rows.sparse else numbers.values
        with np.errstate(over="ignore"):
            values = np.subtract(values, self.centres, dtype=np.float64, order="C")
            values /= self.spreads
        return np.asarray(values.clip(-_FARTHEST, _FARTHEST, out=values))


@dataclass(frozen=True, eq=False)
class Reader:
    units: Units
    #: Each column's normal scores, with mean 0 and variance 1.
    normal: Curves

    def read(self, rows: Sample) -> Numbers:
        return Numbers(self.units.standardise(rows), self)


@dataclass(frozen=True, eq=False)
class Numbers:
    """Rows, each of whose values depends on that row alone."""

    standardised: Floats
    reader: Reader

    def __len__(self) -> int:
        return len(self.standardised)

    @property
    def width(self) -> int:
        return int(self.standardised.shape[1])

    @cached_property
    def some(self) -> Numbers:
        """The first rows: enough for quantiles and correlations."""
        count = _enough_rows(self.width)
        return self if len(self) <= count else Numbers(self.standardised[:count], self.reader)

    @cached_property
    def normal_scores(self) -> Floats:
        return self.reader.normal.at(self.standardised)

    @cached_property
    def points(self) -> Floats:
        """As distances and axes see them."""
        scales = self.reader.units.scales
        return self.standardised if scales is None else self.standardised * scales


def _enough_rows(width: int) -> int:
    return max(2**19 // width, 700)


def read_reference(
    table: ColumnKinds, standardize: bool, rng: np.random.Generator
) -> Numbers | None:
    """Some pooled rows, shuffled so that no tie or sign can depend on their sides."""
    if not len(positions := np.array(table.positions(*NUMERIC), int)):
        return None
    rows = table.rows.take(rng.permutation(len(table.rows))[:_MOST_ROWS])
    if len(positions) > _MOST_COLUMNS:  # those with the fewest zeros
        filled = np.asarray((rows.values != 0).sum(axis=0))[positions]
        positions = np.sort(positions[np.argsort(-filled, stable=True)[:_MOST_COLUMNS]])
    numbers = rows.head(_enough_rows(len(positions))).select(positions.tolist())
    spreads, centres = spreads_of(numbers), numbers.head(101).dense()
    centres = np.quantile(centres, 0.5, axis=0, method="lower")
    units = Units(positions, centres, spreads, None if standardize else spreads / spreads.max())
    values = units.standardise(rows)
    normal = Curves.of_ranks(values[: len(numbers)], normal_score)
    scores = normal.at(values[: len(numbers)])
    means, deviations = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-3)
    heights = (normal.heights - means[:, None, None]) / deviations[:, None, None]
    return Numbers(values, Reader(units, normal._replace(heights=heights)))
