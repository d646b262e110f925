"""Scores of single numbers: their place in the column, and whether they are gross."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...._types import Floats, Integers
from ...curves import Curves, normal_score
from ...reference import Numbers
from .family import Curved, Family

#: Columns in one part of a family, so that a pass over the rows holds few sums.
_PART = 256
_GROSS = 5  # 10%-to-90% ranges from the median
#: Functions of a value's level, with their penalties.
_SHAPES: tuple[tuple[Callable[[Floats], Floats], float], ...] = (
    (normal_score, 0.0),
    (lambda level: normal_score(level) ** 2, 0.7),
    (lambda level: np.cos(3 * np.pi * level), 2.5),
    (lambda level: np.cos(4 * np.pi * level), 2.5),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class _OfColumns(Curved):
    columns: slice

    def variables(self, rows: Numbers) -> Floats:
        return rows.standardised[:, self.columns]


class Columns(_OfColumns):
    """A column's normal scores, their squares, and in narrow rows two waves in its ranks."""

    kind = "column"

    @classmethod
    def learn(cls, reference: Numbers) -> Iterator[Family]:
        count = len(_SHAPES) if reference.width <= _PART else 2
        functions, penalties = zip(*_SHAPES[:count], strict=True)
        for columns in _parts(reference):
            curves = Curves.of_ranks(reference.some.standardised[:, columns], *functions)
            yield cls(
                columns=columns, curves=curves, penalties=np.tile(penalties, len(curves.knots))
            )

    def root_of(self, score: int) -> int | None:
        return score - 1 if score % self.curves.each == 1 else None

    def by_column(self, strengths: Floats) -> dict[int, float]:
        best = strengths.reshape(-1, self.curves.each).max(axis=1)
        return dict(enumerate(best.tolist(), self.columns.start))

    def describe(self, score: int, side: str) -> tuple[Sequence[int], str]:
        j, curve = divmod(score, self.curves.each)
        how = [f"is higher in {side}", f"is more spread in {side}", "differs in shape"]
        return [self.columns.start + j], f"{{columns}} {how[min(curve, 2)]}."


class GrossValues(_OfColumns):
    """A ramp from 0 at five ranges from the median to 1 at ten."""

    kind = "gross values"

    @classmethod
    def learn(cls, reference: Numbers) -> Iterator[Family]:
        for columns in _parts(reference):
            normal = reference.reader.normal.only(columns)
            low, middle, high = normal.quantiles(0.1, 0.5, 0.9)
            reach = _GROSS * np.where(high > low, high - low, 1.0)
            knots = middle[:, None] + np.outer(reach, [-2, -1, 1, 2])
            curves = Curves(knots, np.tile([[1.0], [0], [0], [1]], (len(knots), 1, 1)))
            yield cls(columns=columns, curves=curves, penalties=np.zeros(len(knots)))

    def add(self, rows: Numbers, bin_of_row: Integers, sums: Floats) -> None:
        values, (_, low, high, _) = self.variables(rows), self.curves.knots.T
        gross = np.flatnonzero(((values < low) | (values > high)).any(axis=1))
        self.curves.add(values[gross], bin_of_row[gross], sums)

    def describe(self, score: int, side: str) -> tuple[Sequence[int], str]:
        return [self.columns.start + score], f"{{columns}} has more gross values in {side}."


def _parts(reference: Numbers) -> list[slice]:
    return [slice(first, first + _PART) for first in range(0, reference.width, _PART)]
