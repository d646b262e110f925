"""How far the reference's own periods lie from the rest of it. A new period is ranked among them.

Each period has a distance on the kernel's features, and one for each column: an unbiased χ² of its
cells, and of its share of new labels. They are scaled by their root mean squares over all the other
periods, the new one included, so that the ranks of exchangeable periods are uniform.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._linalg import product
from .._types import Array, Floats, Integers
from .summary import Summary, draw_rows

_MOST_PERIODS = 999
_LEAST_SHARE = 0.005  # in the weight of a cell
#: A period's own sampling error counts so many times, lest a short one stand out by chance.
_NOISE_WEIGHT = 3.0
#: Of the best column, against the kernel.
_COLUMN_WEIGHT = 0.8


class Ranking(NamedTuple):
    pvalue: float
    #: For each column: its scaled distance, and its p-value against every period's largest.
    scores: Floats
    pvalues: Floats


@dataclass(frozen=True, eq=False)
class Baseline:
    #: The start and the rows of each period.
    starts: tuple[Hashable, ...]
    sizes: Floats
    #: By period: on the features, and then in each column.
    distances: Floats
    #: Their standard deviations among exchangeable rows, times the rows.
    noise: Floats
    #: The total variance of a row's features.
    trace: float
    #: For each column: the share of a period's labels that the other periods lack.
    novelty: Floats

    @classmethod
    def of(
        cls,
        starts: list[Hashable],
        sums: Floats,
        counts: Floats,
        features: Floats,
        strange: tuple[Integers, Array],
        seed: int,
    ) -> Baseline:
        """From each period's tally, and some rows: their features, periods and new labels."""
        sizes, totals = counts[:, 0].sum(axis=1), counts.sum(axis=0)
        used: Integers = np.flatnonzero(sizes >= 2)
        used = used[draw_rows(len(used), _MOST_PERIODS, seed)]
        centred = features - features.mean(axis=0)
        covariance = product(centred.T, centred) / (len(features) - 1)
        trace, all_sums = float(np.trace(covariance)), sums.sum(axis=0)
        (period_of_row, flags), novelty = strange, strange[1].mean(axis=0)
        distances = [
            _distances(
                (all_sums - sums[i]) / (sizes.sum() - sizes[i]) - sums[i] / sizes[i],
                totals - counts[i],
                counts[i],
                trace,
            )
            + _of_novelty(flags[period_of_row == i], novelty)
            for i in used
        ]
        shares = totals / sizes.sum()
        squares = [np.sum(covariance**2), *np.sum((shares / (shares + _LEAST_SHARE)) ** 2, axis=1)]
        noise = np.sqrt(2 * np.array(squares))
        return cls(
            tuple(starts[i] for i in used), sizes[used], np.array(distances), noise, trace, novelty
        )

    @property
    def least_pvalue(self) -> float:
        return 1 / (len(self.sizes) + 1)

    def rank(self, reference: Summary, period: Summary, strange: Array) -> Ranking:
        own = _distances(reference.mean - period.mean, reference.counts, period.counts, self.trace)
        distances = np.vstack([own + _of_novelty(strange, self.novelty), self.distances])
        sizes = np.append(period.size, self.sizes)[:, None]
        noise = self.noise / np.sqrt(sizes * (sizes - 1))
        # Periods count by their precision, so that a stub of one cannot set the scale.
        weights = np.minimum(sizes / np.median(sizes), 1) ** 2
        terms = weights * distances**2
        squares = (terms.sum(axis=0) - terms).clip(0) / (weights.sum() - weights)
        scores = distances / np.sqrt(squares + (_NOISE_WEIGHT * noise) ** 2 + 1e-24)
        joint = np.maximum(scores[:, 0], _COLUMN_WEIGHT * scores[:, 1:].max(axis=1))
        largest = scores[:, 1:].max(axis=1, keepdims=True)
        pvalues = np.mean(largest >= scores[0, 1:] - 1e-9, axis=0)
        return Ranking(float(np.mean(joint >= joint[0] - 1e-9)), scores[0, 1:], pvalues)


def _distances(between: Floats, others: Floats, counts: Floats, trace: float) -> Floats:
    m, n = others[0].sum(), counts[0].sum()
    shares = others / m
    own = counts * (counts - 1) / (n * (n - 1)) - 2 * shares * counts / n
    theirs = others * (others - 1) / (m * max(m - 1, 1))
    columns = np.sum((own + theirs) / (shares + _LEAST_SHARE), axis=1)
    return np.append(math.fsum(between**2) - trace * (1 / m + 1 / n), columns)


def _of_novelty(flags: Array, usual: Floats) -> Floats:
    """The term of one more cell, for each column."""
    n, counts = max(len(flags), 2), flags.sum(axis=0)
    squares = counts * (counts - 1) / (n * (n - 1)) - 2 * usual * counts / n + usual**2
    return np.append(0, squares * (len(flags) > 1) / (usual + _LEAST_SHARE))
