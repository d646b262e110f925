"""Westfall and Young's step-down, from a few of the resampled scores.

It sets each statistic against the largest score among those no stronger, arrangement by
arrangement. So a score counts only if it beats those of all weaker statistics. Of d scores about
log d do, and a screen need keep no others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Floats, Integers


class Tally(NamedTuple):
    """All that the verdicts need of some statistics' resamples."""

    arrangements: int
    #: Of each statistic, as observed.
    scores: Floats
    pvalues: Floats
    #: The record scores, by arrangement and then from the weakest statistic up.
    records: Floats
    arrangement_of_record: Integers
    statistic_of_record: Integers

    @classmethod
    def of(cls, counts: Integers, scores: Floats) -> Tally:
        """From `Resampled.ranks_and_scores`."""
        order, total = np.argsort(scores[:, 0], stable=True), scores.shape[1]
        best = np.maximum.accumulate(scores[order], axis=0)
        columns, places = np.nonzero(np.diff(best, axis=0, prepend=-np.inf).T)
        observed = scores[:, 0].copy(), counts[:, 0] / total
        return cls(total, *observed, best[places, columns], columns, order[places])

    @classmethod
    def stack(cls, parts: Sequence[Tally]) -> Tally:
        if len(parts) == 1:
            return parts[0]
        fields = list(zip(*parts, strict=True))[1:]
        scores, pvalues, records, columns, rows = map(np.concatenate, fields)
        firsts = np.cumsum([0, *(len(part.scores) for part in parts[:-1])])
        rows += np.repeat(firsts, [len(part.records) for part in parts])
        order = np.argsort(columns * len(scores) + _places(scores)[rows], stable=True)
        # Complex numbers compare by their real parts first, so each arrangement starts anew.
        best = np.maximum.accumulate(columns[order] + 1j * records[order])
        kept = order[np.r_[True, best[1:] != best[:-1]]]
        return cls(parts[0].arrangements, scores, pvalues, records[kept], columns[kept], rows[kept])

    def adjusted_pvalues(self) -> Floats:
        places, count = _places(self.scores), len(self.scores)
        # A record reaches the statistics from its own on, until they pass it or another is set.
        starts = places[self.statistic_of_record]
        last = np.diff(self.arrangement_of_record, append=-1) != 0
        passed = np.sort(self.scores).searchsorted(self.records + 1e-9, "right")
        stops = np.clip(passed, starts, np.where(last, count, np.roll(starts, -1)))
        steps = np.bincount(starts, minlength=count + 1) - np.bincount(stops, minlength=count + 1)
        reached = np.cumsum(steps[:count]) / self.arrangements
        return np.asarray(
            np.maximum(np.maximum.accumulate(reached[::-1])[::-1][places], self.pvalues)
        )


def _places(scores: Floats) -> Integers:
    return np.argsort(np.argsort(scores, stable=True))
