"""Three scales for a column of numbers. A regression may be simple on any of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._types import Floats
from ...samples import Sample

_FENCE = 1e4  # interquartile ranges, beyond which a value is wild
_WARPED_FENCE = 8.0
_QUANTILES = np.linspace(0.01, 0.99, 50)
_KNEES = np.geomspace(0.003, 3, 7)


def raw(values: Floats) -> Floats:
    """About the median, in units of a robust spread, with wild values clipped."""
    centred = values / 2 - np.quantile(values, 0.5, method="lower") / 2  # lest it overflow
    gaps = np.abs(centred[centred != 0])
    if not len(gaps):
        return centred
    spread = 1.5 * np.quantile(gaps, 0.5, method="lower")
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(centred / spread, -_FENCE, _FENCE))


def warped(scaled: Floats) -> Floats:
    """A `raw` column under the arcsinh that brings it nearest to a normal law, if it is far off.

    The family spans logarithms, for skew, and symmetric compression, for heavy tails. Unlike ranks
    it is smooth, so a smooth function of the column stays smooth.
    """
    from scipy.special import ndtri

    quantiles, normal = np.quantile(scaled, _QUANTILES), ndtri(_QUANTILES)
    if len(np.unique(quantiles)) < 5:
        return _clipped(scaled)
    low, high = np.quantile(scaled, [0.002, 0.998], method="nearest")
    centres, knees = (grid.ravel() for grid in np.meshgrid([0, low, high], _KNEES))
    tried = np.arcsinh((quantiles - centres[:, None]) / knees[:, None])
    plain, *misfits = 1 - np.corrcoef(normal, np.vstack([quantiles, tried]))[0, 1:] ** 2
    best = np.argmin(misfits)
    if plain < 0.03 + 2 * misfits[best]:
        return _clipped(scaled)
    curve = np.arcsinh((scaled - centres[best]) / knees[best])
    return _clipped((curve - tried[best].mean()) / tried[best].std())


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
