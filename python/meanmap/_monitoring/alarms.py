"""What a monitor reports, and the recent rows that it is worked out from."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._printing import as_plain
from .._types import Floats, Integers
from .cells import count
from .charts import Charts
from .scoring import Scoring

#: How far back a change can be dated.
RECENT_ROWS = 600
_SUSPICION = 5  # nats


@dataclass(frozen=True)
class Alarm:
    """A `Monitor`'s signal that its stream has changed.

    Attributes
    ----------
    row : int
        The row that set it off, counted from 0 in the stream.
    start : int
        The likeliest first row of the change. It follows the last alarm, and is at most 600 back.
    columns : tuple
        Those that moved most between the two, the strongest first. There is at least one.

    Examples
    --------
    >>> monitor = mm.reference(np.random.default_rng(0).normal(size=(1000, 2)), rng=0).monitor()
    >>> monitor.update([[0, 9]] * 4)
    [Alarm(row=..., start=0, columns=(1,))...]
    """

    row: int
    start: int
    columns: tuple[Hashable, ...]

    def to_dict(self) -> dict[str, Any]:
        """The attributes, ready for ``json.dumps``."""
        return dict(as_plain(vars(self)))


@dataclass(frozen=True, eq=False)
class Run:
    """Consecutive rows of a stream."""

    numbers: Integers
    scores: Floats
    readings: Floats

    def part(self, rows: slice) -> Run:
        return Run(self.numbers[rows], self.scores[rows], self.readings[rows])


def last_rows(runs: Sequence[Run]) -> Run:
    recent = slice(-RECENT_ROWS, None)
    parts = zip(*(vars(run.part(recent)).values() for run in runs), strict=True)
    return Run(*map(np.concatenate, parts)).part(recent)


def explain(recent: Run, block: int, scoring: Scoring, charts: Charts, counts: Floats) -> Alarm:
    """`counts` are those of the reference's cells."""
    moved = recent.part(slice(-charts.run_of_change(recent.scores, block), None))
    cells = scoring.lens.cells
    evidence = cells.evidence(counts, count(cells.find(moved.readings))[0])
    # A residual shows a column that left its relation to the others, and kept its own values.
    places, named = scoring.places(moved.readings), scoring.about >= 0
    means, spreads = places.mean(axis=0), np.maximum(places.var(axis=0), 1)
    # The normal log-likelihood ratio, halved in its variance for heavier tails.
    strengths = (len(places) * (means**2 / 2 + (spreads - 1 - np.log(spreads)) / 4) - 1)[named]
    np.maximum.at(evidence, scoring.about[named], strengths)
    # Cells see only a text's length, so it is suspected of what no other column clearly explains.
    if block == 0:
        texts = list(cells.texts)
        evidence[texts] = np.maximum(evidence[texts], math.log(len(cells)) + _SUSPICION)
    order = np.argsort(-evidence, stable=True)
    strong = evidence[order] > max(0.6 * evidence.max(), math.log(len(order)) + 1)
    columns = scoring.lens.titles(order[: max(strong.sum(), 1)])
    return Alarm(int(moved.numbers[-1]), int(moved.numbers[0]), columns)
