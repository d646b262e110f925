"""EWMA charts of scores, and the thresholds that give them a stated run length together.

Held-out rows of the reference are resampled into streams. Each stream also gets its own bootstrap
error in the scores' mean, since a real stream is centred on an estimate too.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._linalg import spans
from .._native import core
from .._runtime import Control, draw_seed
from .._types import Floats, Integers

_HALF_LIVES = 2.5, 8, 25, 80
#: For each of the scoring's blocks: the power of its norm, and its share of the false alarms.
_POWERS, _SHARES = (2, 8, 8, 8), (1.0, 1.0, 1.0, 0.3)
_ROWS_A_HALF_LIFE = 8  # of the held-out rows, lest their mean's error swamp a chart
_TICKS = 50
#: A bootstrap of few rows knows too little of the tails. Over their number, this is what it loses.
_OPTIMISM = 45
#: Longer run lengths are extrapolated, by the exponential tail of a squared norm.
_LONGEST_SIMULATED = 20_000
_FEWEST_STREAMS, _MOST_STREAMS, _SIMULATED_ROWS = 200, 800, 2_000_000


@dataclass(frozen=True, eq=False)
class Charts:
    """The first four fields are as in meanmap/monitoring.hpp."""

    widths: Integers
    powers: Integers
    decays: Floats
    centre: Floats
    #: By decay, and then by block.
    thresholds: Floats

    @classmethod
    def calibrate(
        cls,
        scores: Floats,
        widths: list[int],
        run_length: float,
        rng: np.random.Generator,
        control: Control,
    ) -> Charts:
        used = np.flatnonzero(widths)
        half_lives = np.array([h for h in _HALF_LIVES if h * _ROWS_A_HALF_LIFE <= len(scores)])
        powers, shares = np.take(_POWERS, used), np.take(_SHARES, used)
        parts = np.take(widths, used), powers, 0.5 ** (1 / half_lives), scores.mean(axis=0)

        run_length *= 1 + _OPTIMISM / len(scores)
        simulated = min(run_length, _LONGEST_SIMULATED)
        tick = math.ceil(1.25 * simulated / _TICKS)
        streams = int(np.clip(_SIMULATED_ROWS / simulated, _FEWEST_STREAMS, _MOST_STREAMS))
        maxima = core.simulate_charts(parts, scores, streams, _TICKS, tick, draw_seed(rng), control)
        powers, shares = np.tile(powers, len(half_lives)), np.tile(shares, len(half_lives))
        squares = maxima.reshape(streams, _TICKS, -1) ** (2 / powers)
        limits = _limits(squares, shares, simulated / tick)
        tail = np.sort(squares[:, -1], axis=0)[-streams // 3 :]
        limits += np.mean(tail - tail[0], axis=0) * math.log(run_length / simulated)
        # Rounding must not set off a chart whose scores were all constant.
        return cls(*parts, (limits * (1 + 1e-9) + 1e-12) ** (powers / 2))

    def watch(self, scores: Floats, means: Floats, control: Control) -> tuple[int, int]:
        """The first row that signals, or −1, and the block that it does in. It updates `means`."""
        parts = self.widths, self.powers, self.decays, self.centre
        row, chart = core.watch(parts, self.thresholds, scores, means, control)
        return row, chart % len(self.widths)

    def run_of_change(self, scores: Floats, block: int) -> int:
        """How many of the last rows moved: the maximum-likelihood length of a step in a block."""
        own = spans(self.widths)[block]
        squares = np.cumsum(scores[::-1, own] - self.centre[own], axis=0) ** 2
        norms = squares.sum(axis=1) if self.powers[block] == 2 else squares.max(axis=1)
        return int(np.argmax(norms / np.arange(1, len(scores) + 1))) + 1


def _limits(maxima: Floats, shares: Floats, ticks: float) -> Floats:
    """An upper quantile of each chart's maxima, so that the first passage takes `ticks` on average.

    That mean is the time at risk over the passages, as for censored exponential lifetimes.
    """
    ordered = np.sort(maxima[:, -1], axis=0)[::-1]
    places = np.arange(len(ordered))

    def at(tail: float) -> Floats:
        ranks = tail * shares * len(ordered)
        return np.array(
            [np.interp(r, places, own) for r, own in zip(ranks, ordered.T, strict=True)]
        )

    low, high = 0.0, 1.0
    for _ in range(12):
        passed = np.sum(maxima > at(tail := (low + high) / 2) * (1 + 1e-9), axis=2) > 0
        passages = passed[:, -1].sum()
        too_long = np.sum(~passed) + passages / 2 > ticks * passages
        low, high = (tail, high) if too_long else (low, tail)
    return at(low)
