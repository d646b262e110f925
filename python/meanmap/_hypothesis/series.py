"""How long a block of a time series must be for blocks to be nearly independent.

The measure of memory is the reach, or mean lag, G = Σ |k| ρₖ / Σ ρₖ. Permuting blocks of L rows
misses about the share G / L of a mean's variance.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .. import _checks
from .._kernels import Kernel
from .._notes import warn
from .._samples import Sample
from .._types import Floats
from .order import lag_one_scores, leading_ranks, significant

BlockLength: TypeAlias = int | Literal["auto"] | None

_STUDIED_VALUES = 2**20
_STUDIED_COLUMNS = 2001
_FEWEST_BLOCKS = 5
_FEWEST_ROWS = 20
_PIECE_ROWS, _MOST_PIECE_ROWS, _MOST_PIECES = 200, 20_000, 15
_FEWEST_SCANNED_BLOCKS = 20
_WANTED, _NEEDED = 8, 4.5  # reaches in a block
_LONG_MEMORY_COLUMNS = 4
_LONG_MEMORY_RATIO = 8  # twice the log-likelihood ratio


def choose_block_length(
    requested: BlockLength,
    samples: Sequence[Sample],
    kernels: Sequence[Sequence[Kernel] | None],
    *,
    paired: bool,
    fewest: int = _FEWEST_BLOCKS,
) -> int:
    """The user's length, or one from the samples' memory. `kernels` has an entry for each."""
    shortest = min(samples, key=len)
    if requested != "auto":
        length = _checks.count(requested, "block_length ('auto' or a number of rows)")
    else:
        series = list(map(_series, samples, kernels))
        memories = [_Memory.of([own]) for own in series]
        if not paired:  # two samples of one process also show its memory together
            memories.append(_Memory.of(series))
        wanted = max(memory.wanted(len(shortest)) for memory in memories)
        length = max(min(math.ceil(wanted), len(shortest) // fewest), 1)
        # A product of independent series decorrelates as fast as the faster one.
        _warn_of_memory(memories, length, shortest, min if paired else max)
    if 2 * length > len(shortest):
        raise ValueError(f"block_length={length} leaves fewer than two blocks of {shortest.name}")
    return length


def block_length_amid_changes(
    read: Callable[[int, int], Sample], rows: int, kernels: Sequence[Kernel] | None
) -> tuple[int, float]:
    """And the reach. Both are typical of the series' pieces, since a change passes for memory."""
    pieces = int(np.clip(rows // _PIECE_ROWS, 1, _MOST_PIECES))
    firsts, size = (
        [i * (rows // pieces) for i in range(pieces)],
        min(rows // pieces, _MOST_PIECE_ROWS),
    )
    memories = [_Memory.of([_series(read(first, first + size), kernels)]) for first in firsts]
    wanted = np.quantile([own.wanted(size) for own in memories], 0.4)
    length = max(min(math.ceil(wanted), rows // _FEWEST_SCANNED_BLOCKS), 1)
    if (needed := math.ceil(np.quantile([own.needed for own in memories], 0.4))) > length:
        warn(
            f"The series is too short for its memory: it needs blocks of about {needed:,} rows, "
            f"but has room only for blocks of {length:,}. Some changes may be false."
        )
    return length, float(np.quantile([own.most_reach.max() for own in memories], 0.4))


def _warn_of_memory(
    memories: Sequence[_Memory], length: int, shortest: Sample, joint: Callable[..., float]
) -> None:
    if len(shortest) < _FEWEST_ROWS:
        warn(
            f"The series is too short for its memory to be judged: {shortest.name} has "
            f"{len(shortest)} rows, and that takes {_FEWEST_ROWS}. The p-value may be too small."
        )
    elif (needed := math.ceil(joint(memory.needed for memory in memories))) > length:
        warn(
            f"The series is too short for its memory: it needs blocks of about {needed:,} rows, "
            f"but {shortest.name} has room only for blocks of {length:,}. The p-value may be too "
            "small. Use a longer series, or test its differences."
        )
    elif joint(memory.is_long(length) for memory in memories):
        warn(
            "The series is too short for its memory, which decays slowly, as under a trend or "
            f"long-range dependence: even blocks of {length:,} rows are alike. The p-value may be "
            "too small. Remove the trend, or test the differences."
        )


def _series(sample: Sample, kernels: Sequence[Kernel] | None) -> Floats:
    """Ranks, which are robust to outliers, and their squares, for volatility clustering."""
    rows = max(_STUDIED_VALUES // min(sample.width, _STUDIED_COLUMNS), 2000)
    ranks = leading_ranks(sample, kernels, rows, _STUDIED_COLUMNS)
    squares = ranks**2 - np.mean(ranks**2, axis=0)
    spreads = squares.std(axis=0)
    return np.hstack([ranks, squares / np.where(spreads > 1e-9, spreads, np.inf)])


class _Memory(NamedTuple):
    """Of the columns of one or more standardised series."""

    series: Sequence[Floats]
    #: For each column: an estimate, and a cautious one.
    reach: Floats
    most_reach: Floats
    #: The columns whose memory noise cannot explain, the longest first.
    evident: list[int]

    @classmethod
    def of(cls, series: Sequence[Floats]) -> _Memory:
        n, total = min(map(len, series)), sum(map(len, series))
        lags = n // 4 + 2
        spectra = [np.abs(np.fft.rfft(own, 2 * len(own), axis=0)) ** 2 for own in series]
        covariances = np.sum([np.fft.irfft(own, axis=0)[:lags] for own in spectra], axis=0)
        correlations = covariances[1:] / np.maximum(covariances[0], 1e-9)
        summed, seasonal = _summed_reach(np.abs(correlations), total)
        # The reach of an AR(1) fit, with Kendall's correction of its small-sample bias.
        rows = max(total / len(series), 5)
        phi = np.clip((rows * correlations[0] + 1) / (rows - 4), 0, 0.999) * (covariances[0] > 0)
        high = np.minimum(phi + np.sqrt((1 - phi**2) / total), 0.999)
        fitted, cautious = 2 * phi / (1 - phi**2), 2 * high / (1 - high**2)
        reach = np.maximum(summed, fitted)
        evident = np.flatnonzero(significant(lag_one_scores(series)) | seasonal)
        order = evident[np.argsort(-reach[evident], stable=True)].tolist()
        return cls(series, reach, np.maximum(summed, cautious), order)

    def wanted(self, rows: int) -> float:
        """At least 1.5 (1.5 G² n)^⅓, which is 1.5 times the best length for a mean's variance."""
        balanced = 1.5 * (1.5 * self.reach.max() ** 2 * rows) ** (1 / 3)
        return float(max(balanced, _WANTED * self._width * self.most_reach.max()))

    @property
    def needed(self) -> float:
        return _NEEDED * self._width * float(self.reach[self.evident].max(initial=0))

    @property
    def _width(self) -> float:
        """The bias of k persistent columns adds up, while their noise grows only as √k."""
        reach = self.reach[[j for j in self.evident if 2 * j < len(self.reach)]]
        return math.sqrt(max(np.sum(reach / reach.max(initial=1e-9)) / 2, 1))

    def is_long(self, length: int) -> bool:
        """Whether Whittle's likelihood wants d > 0 in ARFIMA(1, d, 0), at the low frequencies."""
        if not (columns := self.evident[:_LONG_MEMORY_COLUMNS]):
            return False
        angles, powers = [], []
        for own in self.series:
            steps = np.arange(1, min((len(own) - 1) // 2, 20 * len(own) // length, 2000) + 1)
            angles.append(2 * np.pi * steps / len(own))
            powers.append(np.abs(np.fft.rfft(own[:, columns], axis=0)[steps]) ** 2 / len(own))
        angle, power = np.concatenate(angles), np.concatenate(powers)
        phi = np.tanh(np.linspace(-1, 4, 126))[:, None]
        losses = []
        for d in (0, 0.2, 0.3, 0.4, 0.5):
            inverse = (1 + phi**2 - 2 * phi * np.cos(angle)) * np.sin(angle / 2) ** (2 * d)
            scales = np.einsum("pf,fj->pj", inverse, power) + 1e-300
            fits = len(angle) * np.log(scales) - np.log(inverse).sum(axis=1, keepdims=True)
            losses.append(fits.min(axis=0))
        ratios = 2 * (losses[0] - np.min(losses[1:], axis=0))
        return bool(ratios.max() > _LONG_MEMORY_RATIO + 2 * math.log(len(columns)))


def _summed_reach(correlations: Floats, n: int) -> tuple[Floats, Floats]:
    """G from the absolute autocorrelations at lags 1, 2, ..., and whether any stands far out."""
    # Up to the first three lags in a row that noise could explain.
    small = np.pad(correlations, ((0, 3), (0, 0))) < 2 / math.sqrt(n)
    lags = np.arange(1, len(correlations) + 1)[:, None]
    early = lags <= (small[:-2] & small[1:-1] & small[2:]).argmax(axis=0)
    # Later lags count where they stand well out of the noise, as seasons do.
    counted = correlations * (early | (correlations > 5 * _bartlett(correlations * early, n)))
    counted *= early | (correlations > 3.5 * _bartlett(counted, n))
    reach = 2 * np.sum(lags * counted, axis=0) / (1 + 2 * counted.sum(axis=0))
    return reach, correlations.max(axis=0) > 5 / math.sqrt(n)


def _bartlett(correlations: Floats, n: int) -> Floats:
    """The standard error of an autocorrelation that is zero, beside these."""
    return np.asarray(np.sqrt((1 + 2 * np.sum(correlations**2, axis=0)) / n))
