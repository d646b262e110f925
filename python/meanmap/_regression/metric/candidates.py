"""Kernels with parameters. These are logarithms, and start with the scale and the penalty nλ."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._kernels import Kernel
from ..._kernels.base import Product
from ..._kernels.defaults import Scalable, on_columns
from ..._kernels.learnt import Curve, Mapped, TextGaussian
from ..._kernels.radial import Gaussian, Hamming, Laplace, Matern
from ..._linalg import eigh, product, spans
from ..._samples import Sample
from ..._types import Floats
from .blocks import Blocks
from .columns import Columns

ROUGH, MEDIUM, SMOOTH = Laplace(1.0), Matern(1.5, 1.0), Gaussian(1.0)

_PENALTIES = math.log(1e-8), math.log(1e5)
_SCALES = -7 * math.log(2), 3 * math.log(2)
_WEIGHTS, _BENDS = (-14.0, 6.0), (-8.0, 8.0)
_NUDGE, _FIRST_REACH = 0.01, 0.5
#: A column is dropped if its weight leaves it fewer degrees of freedom than this.
_LEAST_FREEDOM = 0.05


@dataclass(frozen=True, eq=False)
class Candidate(ABC):
    logs: Floats

    @property
    def penalty(self) -> float:
        return math.exp(self.logs[1])

    @abstractmethod
    def at(self, scale: float = 1.0) -> Kernel:
        """The kernel, widened by `scale`."""

    @abstractmethod
    def slopes(self, blocks: Blocks) -> tuple[Floats, Floats | None]:
        """Of the loss by the `logs`, and by the logarithm of a matrix if it has one."""

    def moved(self, step: Floats, turn: Floats | None = None) -> Self:
        logs = self.logs + step
        logs[1] = np.clip(logs[1], *_PENALTIES) if step[1] else logs[1]
        return replace(self, logs=logs)


@dataclass(frozen=True, eq=False)
class Plain(Candidate):
    """The default kernel, whose one bandwidth serves all columns."""

    family: Scalable

    @classmethod
    def of(cls, family: Scalable, penalty: float) -> Plain:
        return cls(np.log([1, max(penalty, math.exp(_PENALTIES[0]))]), family)

    @property
    def power(self) -> int:
        """The scale, as the nearest power of two."""
        return round(float(self.logs[0]) / math.log(2))

    def at(self, scale: float = 1.0) -> Kernel:
        return self.family.at(scale * math.exp(self.logs[0]))

    def slopes(self, blocks: Blocks) -> tuple[Floats, None]:
        found = blocks.slopes(self.at(), self.penalty, by_table=False)
        by_scale = (blocks.errors(self.at(1 + _NUDGE), self.penalty).sum() - found.loss) / _NUDGE
        return np.array([by_scale, found.by_penalty * self.penalty]), None

    def moved(self, step: Floats, turn: Floats | None = None) -> Self:
        moved = super().moved(step)
        moved.logs[0] = np.clip(moved.logs[0], *_SCALES)
        return moved


@dataclass(frozen=True, eq=False)
class Weighted(Candidate):
    """A radial kernel on weighted numbers, times exp(−w d) for each column of labels or text.

    After the scale and the penalty come the weights, and then each number's log-odds of bending.
    """

    #: No rows, but their columns.
    layout: Sample
    columns: Columns
    radial: Kernel
    #: Mixes the weighted numbers.
    matrix: Floats | None = None

    @classmethod
    def of(cls, rows: Sample, columns: Columns, penalty: float) -> Weighted:
        count, numbers = len(columns), len(columns.numbers)
        weights = [0.35 / math.sqrt(count)] * numbers + [0.3 / count] * (count - numbers)
        return cls(np.log([1, penalty, *weights, *[1] * numbers]), rows.head(0), columns, ROUGH)

    def at(self, scale: float = 1.0) -> Kernel:
        return self._kernel(scale, mapped=self.matrix is not None)

    def slopes(self, blocks: Blocks) -> tuple[Floats, Floats | None]:
        numbers, (weights, others), bendings = self.columns.numbers, self._weights(), self._bendings
        distances = [Hamming(1.0).on(j) for j in self.columns.labels]
        distances += [TextGaussian(kernel, 1.0).on(j) for j, kernel in self.columns.texts]
        kernel = self._kernel(1.0, mapped=True)
        found = blocks.slopes(kernel, self.penalty, distances, by_table=bool(numbers))
        by_curves, by_matrix = found.by_table, None
        if self.matrix is not None:
            by_matrix = product(found.table.T, by_curves)
            by_curves = product(by_curves, self.matrix.T)
        by_line, by_curve = np.zeros((2, len(numbers)))
        values = blocks.rows.select([n.position for n in numbers]).dense().T if numbers else ()
        for k, (number, column) in enumerate(zip(numbers, values, strict=True)):
            by_line[k] = by_curve[k] = np.sum(by_curves[:, k] * number.line(column))
            if number.curve.bent:
                by_curve[k] = np.sum(by_curves[:, k] * number.curve(column))
        by_weights = weights * (by_line + bendings * (by_curve - by_line))
        by_others = others * found.by_distances
        by_scale = -by_weights.sum() - self._order * by_others.sum()
        by_bendings = weights * bendings * (1 - bendings) * (by_curve - by_line)
        slopes = np.r_[
            by_scale, found.by_penalty * self.penalty, by_weights, by_others, by_bendings
        ]
        return slopes, by_matrix

    def moved(self, step: Floats, turn: Floats | None = None) -> Self:
        moved = super().moved(step)
        _, weights, others, bendings = self._spans
        for span, limits in (weights, _WEIGHTS), (others, _WEIGHTS), (bendings, _BENDS):
            moved.logs[span] = moved.logs[span].clip(*limits)
        if turn is None or self.matrix is None:
            return moved
        logs, axes = eigh(turn)
        return replace(moved, matrix=product(self.matrix, product(axes * np.exp(logs), axes.T)))

    def with_radial(self, radial: Kernel, penalty: float) -> Weighted:
        """A wide Laplace kernel fits alike at any scale, so after one the scale starts afresh."""
        if self._order == 2:
            return replace(self, radial=radial)
        weights, others = self._weights()
        shift = _FIRST_REACH / (math.hypot(*weights) + others.sum())
        logs = np.r_[
            np.log([1, penalty, *shift * weights, *shift * others]), self.logs[self._spans[3]]
        ]
        return replace(self, logs=logs, radial=radial)

    def as_gaussian(self) -> Weighted:
        """With the same weights, whose overall scale is left to the caller."""
        if self._order == 2:
            return replace(self, radial=SMOOTH)
        logs, (_, _, others, _) = self.logs.copy(), self._spans
        logs[others] = 2 * logs[others]  # so that labels keep their proportion to numbers
        return replace(self, logs=logs, radial=SMOOTH)

    def with_matrix(self) -> Weighted:
        return replace(self, matrix=np.eye(len(self.columns.numbers)))

    def pruned(self, n: int) -> Weighted:
        """Without the columns that are too light to move a fit to `n` rows."""
        weights, others = self._weights()
        variances = np.r_[weights**2, others]
        kept = (n * variances > _LEAST_FREEDOM * self.penalty) | (variances == variances.max())
        logs = self.logs[np.r_[True, True, kept, kept[: len(weights)]]]
        return replace(self, logs=logs, columns=self.columns.only(kept))

    @property
    def _spans(self) -> list[slice]:
        numbers = len(self.columns.numbers)
        return spans([2, numbers, len(self.columns) - numbers, numbers])

    @property
    def _order(self) -> int:
        """Near zero, 1 − k grows as this power of the distance."""
        return 1 if isinstance(self.radial, Laplace) else 2

    @property
    def _bendings(self) -> Floats:
        return np.asarray(1 / (1 + np.exp(-self.logs[self._spans[3]])))

    def _weights(self, scale: float = 1.0) -> tuple[Floats, Floats]:
        """Of the numbers, and of the other columns."""
        shift, (_, numbers, others, _) = self.logs[0] + math.log(scale), self._spans
        return np.exp(self.logs[numbers] - shift), np.exp(self.logs[others] - self._order * shift)

    def _kernel(self, scale: float, *, mapped: bool) -> Kernel:
        (weights, others), columns = self._weights(scale), self.columns
        of_labels, of_texts = np.split(others, [len(columns.labels)])
        factors = []
        if columns.numbers:
            parts = zip(columns.numbers, weights.tolist(), self._bendings.tolist(), strict=True)
            radial = self._on_numbers([number.blend(w, b) for number, w, b in parts], mapped)
            factors.append((radial, [number.position for number in columns.numbers]))
        if columns.labels:
            factors.append((Hamming(1 / of_labels), columns.labels))
        for (j, kernel), weight in zip(columns.texts, of_texts, strict=True):
            factors.append((TextGaussian(kernel, 1 / math.sqrt(2 * weight)), [j]))
        return Product.of(*(on_columns(kernel, self.layout, own) for kernel, own in factors))

    def _on_numbers(self, curves: list[Curve], mapped: bool) -> Kernel:
        """Straight lines need no map: they are bandwidths."""
        bandwidths = [2 * curve.half_spread / curve.slope for curve in curves if not curve.bent]
        if not mapped and len(bandwidths) == len(curves) and max(bandwidths) < 1e150:
            widths = bandwidths if len(curves) > 1 else bandwidths[0]
            return replace(self.radial, bandwidth=widths)  # type: ignore[type-var]
        matrix = () if self.matrix is None else tuple(map(tuple, self.matrix.tolist()))
        return Mapped(self.radial, tuple(curves), matrix)
