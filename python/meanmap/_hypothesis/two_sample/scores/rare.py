"""Scores of the few rows that stand apart: together in one direction, or each by itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...._kernels.encoding import SQUARED_EUCLIDEAN, Metric, leaf
from ...._linalg import Spectrum, orthonormalised, product
from ...._native import core
from ...._runtime import Control
from ...._types import Array, Floats, Integers
from ...curves import Curves
from ...reference import Numbers
from .family import Curved, Directions, Family, leading_columns, rank_penalties

#: How many leading axes to search. A small cluster shows among just enough of them.
_DEPTHS = 8, 16, 24, 32, 48
_ROUNDS = 15
_RAMP = 1.5, 3.5  # standard deviations
_NEIGHBOURS, _REFERENCE_ROWS = 8, 1000
_SQUARED_DISTANCE = leaf(Metric(SQUARED_EUCLIDEAN, 0), "identity")


@dataclass(frozen=True, eq=False, kw_only=True)
class RareDirections(Curved):
    """A ramp in the upper tail of each independent component. The most skewed count most."""

    kind = "rare direction"
    directions: Directions

    @classmethod
    def learn(
        cls, reference: Numbers, spectrum: Spectrum, rng: np.random.Generator
    ) -> Iterator[Family]:
        if (rank := len(spectrum.variances)) < 2:
            return
        whitening = spectrum.whitening[:, : _DEPTHS[-1]]
        white = Directions.of(reference.points, whitening).project(reference.points)
        loadings, penalties = [], []
        for depth in sorted({min(depth, rank) for depth in _DEPTHS}):
            rotation, skews = _skewed_components(np.ascontiguousarray(white[:, :depth]), rng)
            loadings.append(product(whitening[:, :depth], rotation))
            penalties.append(rank_penalties(skews))
        directions = Directions.of(reference.points, np.hstack(loadings))
        count = len(directions)
        curves = Curves(np.tile(_RAMP, (count, 1)), np.tile([[0.0], [1]], (count, 1, 1)))
        yield cls(directions=directions, curves=curves, penalties=np.concatenate(penalties))

    def variables(self, rows: Numbers) -> Floats:
        return self.directions.project(rows.points)

    def describe(self, score: int, side: str) -> tuple[Sequence[int], str]:
        columns = leading_columns(self.directions.loadings[:, score])
        return columns, f"More rows of {side} stand apart in one direction, led by {{columns}}."


def _skewed_components(white: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """FastICA on the third moment: a rotation, and the skewness along each of its columns."""
    rotation = orthonormalised(rng.normal(size=(white.shape[1],) * 2))
    for _ in range(_ROUNDS):
        moments = product(white.T, product(white, rotation) ** 2) / len(white)
        # The last rotation breaks the tie where the rows are symmetric.
        rotation = orthonormalised(moments + 0.01 * rotation)
    components = product(white, rotation)
    skews = np.mean(components**2 * components, axis=0)
    return rotation * np.where(skews < 0, -1, 1), np.abs(skews)


@dataclass(frozen=True, eq=False)
class _Neighbourhoods:
    """Reference rows, each with its mean distance to its neighbours among them."""

    points: Array
    reaches: Floats

    @classmethod
    def of(cls, values: Floats) -> tuple[_Neighbourhoods, Floats]:
        """With the rows' own outlier factors."""
        points = values.astype(np.float32)
        numbers, reaches = _nearest(points, points)
        return (own := cls(points, reaches)), own._factors(numbers, reaches)

    def outlier_factors(self, values: Floats) -> Floats:
        return self._factors(*_nearest(values.astype(np.float32), self.points))

    def _factors(self, numbers: Integers, reaches: Floats) -> Floats:
        theirs = np.mean(self.reaches[numbers], axis=1, keepdims=True)
        return np.asarray(reaches[:, None] / np.maximum(theirs, 1e-100))


def _nearest(points: Array, reference: Array) -> tuple[Integers, Floats]:
    """Each row's neighbours, and its mean distance to them. Equal rows are not neighbours."""
    numbers, squares = core.nearest_rows(
        _SQUARED_DISTANCE, (points,), (reference,), _NEIGHBOURS, Control()
    )
    return numbers.reshape(-1, _NEIGHBOURS), np.sqrt(squares).reshape(-1, _NEIGHBOURS).mean(axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class OddRows(Curved):
    """Two ramps in the upper ranks of the local outlier factor."""

    kind = "odd rows"
    neighbourhoods: _Neighbourhoods

    @classmethod
    def learn(cls, reference: Numbers) -> Iterator[Family]:
        if reference.width > 1 and len(reference) > 3 * _NEIGHBOURS:
            neighbourhoods, factors = _Neighbourhoods.of(reference.points[:_REFERENCE_ROWS])
            curves = Curves.of_ranks(
                factors,
                lambda level: np.maximum(np.log(0.4 / (1 - level)), 0),
                lambda level: np.clip(np.log(0.12 / (1 - level)), 0, 1.5),
            )
            yield cls(neighbourhoods=neighbourhoods, curves=curves, penalties=np.zeros(2))

    def variables(self, rows: Numbers) -> Floats:
        return self.neighbourhoods.outlier_factors(rows.points)

    def describe(self, score: int, side: str) -> tuple[Sequence[int], str]:
        return [], f"More rows of {side} lie far from their neighbours."
