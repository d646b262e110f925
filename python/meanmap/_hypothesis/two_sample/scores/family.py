"""Scores of one kind, whose largest difference in means is one statistic."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...._linalg import product
from ...._types import Floats, Integers
from ...curves import Curves
from ...finding import Kind
from ...reference import Numbers

_MOST_NAMED = 3  # columns of a direction
_GRAIN = 2.0**-20


class Family(ABC):
    kind: ClassVar[Kind]
    #: For each score: −log of its prior weight, from the pooled rows.
    penalties: Floats

    @abstractmethod
    def add(self, rows: Numbers, bin_of_row: Integers, sums: Floats) -> None:
        """Add each row's scores to those of its bin."""

    @abstractmethod
    def follow(self, score: int, rows: Numbers) -> tuple[Floats, Floats]:
        """One score of each row, and the variable that it is a function of."""

    @abstractmethod
    def describe(self, score: int, side: str) -> tuple[Sequence[int], str]:
        """Its columns among the numbers, and what it means that `side` has the larger mean."""

    def root_of(self, score: int) -> int | None:
        """The score of which this is the square, if any."""
        return None

    def by_column(self, strengths: Floats) -> dict[int, float]:
        """The strongest of each column's scores, if they are of single columns."""
        return {}

    def at(self, rows: Numbers) -> Floats:
        scores = np.zeros((len(rows), len(self.penalties)))
        self.add(rows, np.arange(len(rows)), scores)
        return scores


@dataclass(frozen=True, eq=False, kw_only=True)
class Curved(Family):
    """Each score is a curve of one variable."""

    curves: Curves
    penalties: Floats

    @abstractmethod
    def variables(self, rows: Numbers) -> Floats: ...

    def add(self, rows: Numbers, bin_of_row: Integers, sums: Floats) -> None:
        self.curves.add(self.variables(rows), bin_of_row, sums)

    def follow(self, score: int, rows: Numbers) -> tuple[Floats, Floats]:
        j, curve = divmod(score, self.curves.each)
        variable = self.variables(rows)[:, [j]]
        return self.curves.only(slice(j, j + 1)).at(variable)[:, curve], variable[:, 0]


@dataclass(frozen=True, eq=False)
class Directions:
    """Linear combinations of columns, of mean 0 and variance 1."""

    #: A column for each.
    loadings: Floats
    means: Floats

    @classmethod
    def of(cls, values: Floats, loadings: Floats) -> Directions:
        return cls(loadings, product(values.mean(axis=0, keepdims=True), loadings)[0])

    def __len__(self) -> int:
        return len(self.means)

    def project(self, values: Floats) -> Floats:
        """The last bits of a product depend on a row's place, so they go: equal rows must tie."""
        return np.rint((product(values, self.loadings) - self.means) / _GRAIN) * _GRAIN


def leading_columns(loadings: Floats) -> list[int]:
    sizes = np.abs(loadings)
    order = np.argsort(-sizes, stable=True)[:_MOST_NAMED]
    return [int(j) for j in order if sizes[j] >= 0.3 * sizes.max()]


def rank_penalties(interest: Floats) -> Floats:
    """A prior weight of 1 / rank, the most interesting first."""
    return np.log1p(np.argsort(np.argsort(-interest, stable=True)))
