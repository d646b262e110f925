"""A stream watched row by row."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._kernels.small import SERIAL
from .._printing import Shown, View, brief_columns
from .._runtime import Control
from .._samples import Sample
from .._samples.lazy import is_dask
from .._samples.reading import surely_finite
from .._types import Array, Data, Floats
from .alarms import RECENT_ROWS, Alarm, Run, explain, last_rows
from .cells import count
from .charts import Charts
from .lens import Lens
from .scoring import Scoring

_FEWEST_ROWS, _ROWS_A_ROOT = 200, 4  # of a reference; and over the root of the run length
_SHORTEST = 20
_CHUNK_ROWS, _PLAIN_CHUNK_ROWS = 4096, 1024
_MOST_RUNS = 64  # before the recent ones are joined


@dataclass(eq=False, repr=False)
class Monitor(Shown):
    """A watch on a stream, from `Reference.monitor`. `save` writes it at any point.

    Each row gets bounded scores: whitened kernel features, each number, its residual on the other
    numbers, their squares, and flags of gaps and unknown labels. Exponentially weighted means of
    those are kept at four half-lives, from 2.5 to 80 rows. When the norm of one passes its
    threshold there is an `Alarm`, and all start afresh. A change that lasts keeps raising alarms.

    Attributes
    ----------
    run_length : float
    rows : int
        How many it has been given.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 1000, 3))
    >>> monitor = mm.reference(x, rng=0).monitor(run_length=5000)
    >>> monitor.update(y[:100]), monitor.update(y[100]), monitor.rows
    ([], [], 101)
    """

    run_length: float
    rows: int
    _scoring: Scoring
    _charts: Charts
    #: Of the reference's cells.
    _counts: Floats
    #: By decay and score.
    _means: Floats
    #: The last rows since the last alarm.
    _recent: tuple[Run, ...]

    @classmethod
    def _start(
        cls, lens: Lens, rows: Sample, run_length: float, rng: np.random.Generator, control: Control
    ) -> Monitor:
        _check_run_length(run_length := _checks.positive(run_length, "run_length"), len(rows))
        # Scores fit the rows that they were learnt from too well, so others set the thresholds.
        fitted, held = map(rows.take, np.split(rng.permutation(len(rows)), [len(rows) // 3]))
        scoring = Scoring.fit(lens, fitted, held, rng)
        known = scoring.known_without_each(rows)
        scores = scoring.scores(held, scoring.readings(held, known))
        scores[0, -scoring.widths[-1]] = 1  # what never happened is taken to have happened once
        scoring = scoring.standardised(scores)
        charts = Charts.calibrate(scores * scoring.gains, scoring.widths, run_length, rng, control)
        (counts,) = count(lens.cells.find(scoring.readings(rows, known)))
        means = np.zeros((len(charts.decays), len(charts.centre)))
        return cls(run_length, 0, scoring, charts, counts, means, ())

    def update(self, rows: Data, *, progress: bool | None = None) -> list[Alarm]:
        """Take the next rows, or one row, and return the alarms that they raise.

        However the stream is cut into calls, the alarms are the same. A row costs O(r (r + d)) for
        r = 64 to 192 pivots. If the call fails or is interrupted, the monitor stays as it was.

        Parameters
        ----------
        rows : sample
            One row may be a 1-D array, a list, a dict or a pandas row. There may be none.
        progress : bool, optional

        Returns
        -------
        list of Alarm
        """
        given, runs = self._read(rows)
        if given == 1:  # one row is too quick to be worth a bar
            return self._watch(given, runs, SERIAL)
        with Control("monitor", progress) as control:
            return self._watch(given, runs, control)

    def _watch(self, given: int, runs: Iterable[Run], control: Control) -> list[Alarm]:
        means, recent, alarms = self._means.copy(), self._recent, []
        for run in runs:
            if given > 1 and len(run.numbers):
                control.poll((run.numbers[0] - self.rows) / given)
            while True:
                row, block = self._charts.watch(run.scores, means, SERIAL)
                if row < 0:
                    break
                before = last_rows([*recent, run.part(slice(row + 1))])
                alarms.append(explain(before, block, self._scoring, self._charts, self._counts))
                recent, run = (), run.part(slice(row + 1, None))
            if len(run.numbers):
                recent = (run,) if len(run.numbers) >= RECENT_ROWS else (*recent, run)
            if len(recent) > _MOST_RUNS:
                recent = (last_rows(recent),)
        if recent and len(recent[-1].numbers) > RECENT_ROWS:
            recent = (last_rows(recent),)
        self.rows, self._means, self._recent = self.rows + given, means, recent
        return alarms

    def _read(self, rows: Data) -> tuple[int, Iterable[Run]]:
        """How many rows there are, and those that are not omitted."""
        scoring, lens = self._scoring, self._scoring.lens
        if scoring.takes_plain and (values := _plain(rows, len(lens.cells))) is not None:
            firsts = range(0, len(values), _PLAIN_CHUNK_ROWS)
            return len(values), (self._plain_run(values, first) for first in firsts)
        if is_dask(rows):
            raise TypeError("a monitor takes rows in order: give it each partition, computed")
        if isinstance(rows, Mapping):
            rows = lens.layout.as_rows(rows, "the stream")
        if getattr(rows, "shape", ())[:1] == (0,) or (isinstance(rows, (list, tuple)) and not rows):
            return 0, []
        given, sample = lens.read_stream(rows)
        return given, map(self._run, map(sample.take, sample.chunks(_CHUNK_ROWS)))

    def _plain_run(self, values: Array, first: int) -> Run:
        own = np.array(values[first : first + _PLAIN_CHUNK_ROWS], np.float64, order="C")
        numbers = np.arange(self.rows + first, self.rows + first + len(own))
        return Run(numbers, self._scoring.scores_of_plain(own, Control()), own)

    def _run(self, rows: Sample) -> Run:
        own = self._scoring.lens.keep(rows)
        readings = self._scoring.readings(own)
        return Run(self.rows + rows.row_numbers, self._scoring.scores(own, readings), readings)

    def _view(self) -> View:
        facts = [
            ("alarms", f"a false one every {self.run_length:,.0f} rows, on average"),
            ("columns", brief_columns(self._scoring.lens.kinds)),
        ]
        return View(f"A monitor that has seen {self.rows:,} rows", facts)


def _plain(rows: Data, width: int) -> Array | None:
    """One row or more, if they are an array of finite floats."""
    if type(rows) is not np.ndarray or rows.shape[-1:] != (width,) or rows.ndim > 2:
        return None
    return rows.reshape(-1, width) if surely_finite(rows) else None


def _check_run_length(run_length: float, rows: int) -> None:
    if run_length < _SHORTEST:
        raise ValueError(f"run_length must be at least {_SHORTEST} rows, not {run_length:g}")
    if rows < _FEWEST_ROWS:
        raise ValueError(
            f"the reference is too small for any run_length: a monitor needs {_FEWEST_ROWS} rows, "
            f"and it has {rows}"
        )
    if rows < (needed := math.ceil(_ROWS_A_ROOT * math.sqrt(run_length))):
        raise ValueError(
            f"the reference is too small for run_length={run_length:,.0f}, which needs {needed:,} "
            f"rows: the {rows:,} that it keeps allow up to {(rows / _ROWS_A_ROOT) ** 2:,.0f}"
        )
