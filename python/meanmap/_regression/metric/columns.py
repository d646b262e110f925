"""The columns that a metric may weigh, each with its unit or its distance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._kernels import Kernel
from ..._kernels.defaults import Scalable, spreads_of
from ..._kernels.learnt import Curve
from ..._kernels.text import BagOfWords, Spectrum
from ..._linalg import deviations, times
from ..._samples import Sample
from ..._types import Floats
from ..transforms import linear_curve, normalising_curve

_MOST_NUMBERS, _ROWS_PER_NUMBER, _FEWEST_NUMBERS = 256, 4, 12
_SKEWNESS, _KURTOSIS = 0.5, 1.0
_TEXT_KERNELS = Spectrum(5), BagOfWords()


class Number(NamedTuple):
    position: int
    #: Two ways to give it about unit variance: a line, and a curve that removes any skew.
    line: Curve
    curve: Curve

    @classmethod
    def of(cls, position: int, values: Floats) -> Number:
        line = linear_curve(values)
        scaled = line(values)
        line = replace(line, slope=1 / float(spreads_of(Sample(scaled[:, None], ""))[0]))
        if not _has_long_tail(scaled) or (curve := normalising_curve(scaled)) is None:
            return cls(position, line, line)
        return cls(position, line, replace(curve, centre=line.centre, half_spread=line.half_spread))

    def blend(self, weight: float, bending: float) -> Curve:
        """The line at a `bending` of 0 and the curve at 1, times the weight."""
        curve, share = self.curve, weight * bending
        slope = (weight - share) * self.line.slope + share * curve.slope
        return replace(curve, slope=slope, bent=share * curve.bent, offset=share * curve.offset)


class Text(NamedTuple):
    position: int
    kernel: Kernel


@dataclass(frozen=True)
class Columns:
    numbers: list[Number]
    labels: list[int]
    texts: list[Text]

    @classmethod
    def of(cls, family: Scalable, rows: Sample, targets: Floats) -> Columns:
        """Those that the default kernel reads, less the constant ones."""
        numbers, labels = (
            ([], []) if family.space is None else (family.space.numbers, family.space.categories)
        )
        most = int(np.clip(len(rows) // _ROWS_PER_NUMBER, _FEWEST_NUMBERS, _MOST_NUMBERS))
        if len(numbers) > most:
            scores = _associations(rows.select(numbers), targets)
            numbers = sorted(numbers[j] for j in np.argsort(-scores, stable=True)[:most])
        values = rows.select(numbers).dense().T if numbers else np.zeros((0, 0))
        return cls(
            [Number.of(j, v) for j, v in zip(numbers, values, strict=True) if v.min() < v.max()],
            [j for j in labels if np.ptp(rows.values[:, j])],
            [Text(rows.among(t._reads)[0], k) for t in family.texts for k in _TEXT_KERNELS],
        )

    def __len__(self) -> int:
        return len(self.numbers) + len(self.labels) + len(self.texts)

    def only(self, kept: np.ndarray) -> Columns:
        """By a mask over the numbers, the labels and the texts, in that order."""
        flags = iter(kept)
        return Columns(
            [number for number in self.numbers if next(flags)],
            [label for label in self.labels if next(flags)],
            [text for text in self.texts if next(flags)],
        )


def _has_long_tail(values: Floats) -> bool:
    """By its skewness and its excess kurtosis."""
    scores = (values - values.mean()) / values.std()
    return bool(abs(np.mean(scores**3)) > _SKEWNESS or np.mean(scores**4) - 3 > _KURTOSIS)


def _associations(rows: Sample, targets: Floats) -> Floats:
    """What each column explains alone, by a line and by a parabola. The targets are centred."""
    if rows.sparse:
        powers, spreads = [rows.values.astype(np.float64)], [spreads_of(rows)]
    else:
        values = rows.dense()
        values = (values - values.mean(axis=0)) / spreads_of(rows)
        powers = [values.clip(-4, 4), np.minimum(values**2, 8)]
        spreads = [np.maximum(deviations(power), 1e-9) for power in powers]
    pairs = zip(powers, spreads, strict=True)
    return np.asarray(sum(np.sum(times(p.T, targets) ** 2, axis=1) / s**2 for p, s in pairs))
