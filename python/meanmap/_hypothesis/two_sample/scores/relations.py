"""Scores of relations between columns: along principal axes, and within pairs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...._linalg import Spectrum, principal_axes, product
from ...._native import core
from ...._runtime import Control
from ...._types import Floats, Integers
from ...curves import Curves, normal_score
from ...reference import Numbers
from .family import Curved, Directions, Family, leading_columns

_LEADING, _TRAILING = 16, 32  # axes
_MOST_PAIRS, _MOST_WIDE_PAIRS = 512, 128


@dataclass(frozen=True, eq=False, kw_only=True)
class Axes(Curved):
    """The normal scores along each principal axis, and their squares.

    An axis of little variance is a relation that the columns keep, so those count most. The axes of
    the columns' own normal scores see relations that are monotone but not linear.
    """

    kind = "axis"
    directions: Directions
    of_scores: bool

    @classmethod
    def learn(
        cls, reference: Numbers, spectrum: Spectrum, rng: np.random.Generator
    ) -> Iterator[Family]:
        if reference.width > 1 and len(spectrum.variances):
            yield cls._of(reference.points, spectrum, of_scores=False)
            if spectrum.whole:
                scores = reference.normal_scores
                yield cls._of(scores, principal_axes(scores, rng), of_scores=True)

    @classmethod
    def _of(cls, values: Floats, spectrum: Spectrum, *, of_scores: bool) -> Axes:
        from_first = np.arange(1, len(spectrum.variances) + 1)
        from_last = from_first[::-1] if spectrum.whole else np.full(len(from_first), np.inf)
        kept = (from_first <= _LEADING) | (from_last <= _TRAILING)
        directions = Directions.of(values, spectrum.whitening[:, kept])
        curves = Curves.of_ranks(
            directions.project(values), normal_score, lambda level: normal_score(level) ** 2
        )
        prior = (1 / from_last + 0.3 / from_first)[kept]
        penalties = np.add.outer(-np.log(prior), [0, 0.7]).ravel()
        return cls(directions=directions, of_scores=of_scores, curves=curves, penalties=penalties)

    def variables(self, rows: Numbers) -> Floats:
        return self.directions.project(rows.normal_scores if self.of_scores else rows.points)

    def root_of(self, score: int) -> int | None:
        return score - 1 if score % 2 else None

    def describe(self, score: int, side: str) -> tuple[Sequence[int], str]:
        axis, spread = divmod(score, 2)
        how = f"{side} is more spread" if spread else "they lie apart"
        columns = leading_columns(self.directions.loadings[:, axis])
        return columns, f"Along a principal axis, led by {{columns}}, {how}."


@dataclass(frozen=True, eq=False)
class Pairs(Family):
    """The products of two columns' normal scores, each less its regression on the other.

    A relation that only one side has still shows in the pooled rows, so the most correlated pairs
    count most.
    """

    kind = "relation"
    #: The columns that are in any pair, and the pairs as two rows of positions among them.
    columns: Integers
    pairs: Integers
    correlations: Floats
    penalties: Floats

    @classmethod
    def learn(cls, reference: Numbers, spectrum: Spectrum) -> Iterator[Family]:
        scores = reference.some.normal_scores
        matrix = product(scores.T, scores) / len(scores)
        sizes = np.abs(np.triu(matrix, 1)).ravel()
        sizes[sizes > 1 - 1e-9] = 0  # the columns rank alike, so their score is zero
        most = min(_MOST_PAIRS if spectrum.whole else _MOST_WIDE_PAIRS, len(sizes))
        best = np.flatnonzero((sizes >= np.sort(sizes)[-most]) & (sizes > 0))
        if len(best := best[np.argsort(-sizes[best], stable=True)[:most]]):
            columns, pairs = np.unique(np.divmod(best, reference.width), return_inverse=True)
            penalties = np.log1p(np.arange(len(best)))
            yield cls(columns, pairs.reshape(2, -1), matrix.flat[best], penalties)

    def add(self, rows: Numbers, bin_of_row: Integers, sums: Floats) -> None:
        if len(self.columns) == rows.width:
            scores = rows.normal_scores
        else:
            scores = rows.reader.normal.only(self.columns).at(
                rows.standardised.take(self.columns, 1)
            )
        pairs = len(self.columns), self.pairs[0], self.pairs[1], self.correlations
        core.add_pair_sums(*pairs, scores, bin_of_row, sums, Control())

    def follow(self, score: int, rows: Numbers) -> tuple[Floats, Floats]:
        products = self.at(rows)[:, score].copy()
        return products, products

    def describe(self, score: int, side: str) -> tuple[Sequence[int], str]:
        columns = self.columns[self.pairs[:, score]].tolist()
        return (
            columns,
            f"The relation of {{columns}} differs: their correlation is higher in {side}.",
        )
