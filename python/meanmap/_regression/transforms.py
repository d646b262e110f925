"""Scales for a column of numbers. A regression may be simple on any of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._kernels.learnt import Curve
from .._samples import Sample
from .._types import Floats

_WARPED_FENCE = 8.0
_QUANTILES = np.linspace(0.01, 0.99, 50)
_KNEES = np.geomspace(3e-5, 3, 11)


def raw(values: Floats) -> Floats:
    """About the median, in units of a robust spread, with outliers clipped."""
    return linear_curve(values)(values)


def linear_curve(values: Floats) -> Curve:
    """The curve that gives `raw`."""
    centre = float(np.quantile(values, 0.5, method="lower"))
    gaps = np.abs(values / 2 - centre / 2)  # halves, lest it overflow
    gaps = gaps[gaps != 0]
    return Curve(centre, 1.5 * float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 1.0)


def warped(scaled: Floats) -> Floats:
    """A `raw` column under its `normalising_curve`, if it has one."""
    curve = normalising_curve(scaled)
    return _clipped(scaled if curve is None else curve(scaled))


def normalising_curve(scaled: Floats) -> Curve | None:
    """The curve that brings a `raw` column nearest to a normal law, if it is far off.

    An arcsinh about either end is a logarithm, for skew, and one about the centre compresses heavy
    tails. The sum of those about both ends is a logit, for values that saturate. Unlike ranks these
    are smooth, so a smooth function of the column stays smooth.
    """
    from scipy.special import ndtri

    quantiles, normal = np.quantile(scaled, _QUANTILES), ndtri(_QUANTILES)
    if len(np.unique(quantiles)) < 5:
        return None
    low, high = np.quantile(scaled, [0.002, 0.998], method="nearest")
    ends = np.array([[0, 0], [low, low], [high, high], [scaled.min(), scaled.max()]])
    bends, knees = np.repeat(ends, len(_KNEES), axis=0), np.tile(_KNEES, len(ends))
    tried = np.arcsinh((quantiles - bends[:, :, None]) / knees[:, None, None]).sum(axis=1)
    plain, *misfits = 1 - np.corrcoef(normal, np.vstack([quantiles, tried]))[0, 1:] ** 2
    best = int(np.argmin(misfits))
    if plain < 0.015 + 2 * misfits[best]:
        return None
    bent = 1 / float(tried[best].std())
    first, second = bends[best].tolist()
    offset = -bent * float(tried[best].mean())
    return Curve(0.0, 0.5, 0.0, bent, first, second, float(knees[best]), offset)


def _clipped(values: Floats) -> Floats:
    return np.clip(values, -_WARPED_FENCE, _WARPED_FENCE)


def mid_ranks(values: Floats) -> Floats:
    """In (0, 1). Ties share theirs."""
    _, of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[of_row] / (len(values) + 1))


def normal_scores(values: Floats) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri(mid_ranks(values)))


def standardised(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    spreads = centred.std(axis=0)
    return np.asarray(centred / np.where(spreads > 1e-12, spreads, np.inf))


def with_columns(sample: Sample, positions: Sequence[int], columns: Sequence[Floats]) -> Sample:
    """A copy of a dense sample, with other values in some of its columns."""
    values = np.array(sample.values, np.float64, order="C")
    for j, column in zip(positions, columns, strict=True):
        values[:, j] = column
    return replace(sample, values=values)
