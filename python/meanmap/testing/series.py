"""How long a block of a time series must be for blocks to be nearly independent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from .. import _checks
from .._notes import warn
from .._types import Floats
from ..samples import Sample

BlockLength: TypeAlias = int | Literal["auto"] | None

_STUDIED_VALUES = 2**20
_STUDIED_COLUMNS = 2001
_FEWEST_BLOCKS = 5


def choose_block_length(given: BlockLength, samples: Sequence[Sample]) -> int:
    """1.5 (1.5 G² n)^⅓, where G = Σ |k| ρₖ / Σ ρₖ is the reach of the most persistent column.

    Without the first factor this length estimates a mean's variance with the least squared error.
    Longer blocks trade a little power for a level nearer to the nominal one.
    """
    shortest = min(samples, key=len)
    if given != "auto":
        length = _checks.count(given, "block_length ('auto' or a number of rows)")
    else:
        wanted = max(math.ceil(1.5 * (1.5 * _reach(s) ** 2 * len(s)) ** (1 / 3)) for s in samples)
        length = max(min(wanted, len(shortest) // _FEWEST_BLOCKS), 1)
        if 2 * length < wanted:
            warn(
                f"the series need blocks of about {wanted} rows, but {shortest.name} is only long "
                f"enough for blocks of {length}: the p-value may be too small"
            )
    if 2 * length > len(shortest):
        raise ValueError(f"block_length={length} leaves fewer than two blocks of {shortest.name}")
    return length


def _reach(sample: Sample) -> float:
    columns = range(0, sample.width, sample.width // _STUDIED_COLUMNS + 1)
    start = sample.take(
        np.arange(min(len(sample), max(_STUDIED_VALUES // len(columns), 2000)))
    ).by_columns()
    reach = 0.0
    for j in columns:
        values = start.select([j]).dense()[:, 0]
        if start.column(j).levels is not None:
            values = 1.0 * (values == np.bincount(values.astype(np.intp)).argmax())
        # Ranks keep outliers from hiding persistence, and their squares show that of the spread.
        ordered = np.sort(values)
        ranks = (
            np.searchsorted(ordered, values)
            + np.searchsorted(ordered, values, "right")
            - len(values)
        )
        reach = max(reach, _reach_of(ranks.astype(float)), _reach_of(np.square(ranks, dtype=float)))
    return reach


def _reach_of(series: Floats) -> float:
    n = len(series)
    if np.ptp(series) == 0:
        return 0.0
    covariances = np.fft.irfft(np.abs(np.fft.rfft(series - series.mean(), 2 * n)) ** 2)[:n]
    correlations = np.abs(covariances[1 : n // 4 + 2] / covariances[0])
    # Up to the first three lags in a row that noise could explain.
    noise = (
        np.convolve(np.append(correlations, np.zeros(3)) < 2 / math.sqrt(n), np.ones(3), "valid")
        == 3
    )
    early = noise.argmax()
    # Later lags count where they stand well out of the noise, as seasons do (Bartlett's variance).
    bar = 5 * math.sqrt((1 + 2 * np.sum(correlations[:early] ** 2)) / n)
    correlations[early:] *= correlations[early:] > bar
    return float(
        2 * np.arange(1, len(correlations) + 1) @ correlations / (1 + 2 * correlations.sum())
    )
