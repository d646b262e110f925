"""A reference: fitting one, and all that can be asked of it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import _checks
from .._hypothesis.finding import listed
from .._hypothesis.gaps import note_omissions, warn_of_unequal_losses
from .._hypothesis.order import rows_are_alike
from .._kernels import Kernel, check_kernel, reads_of
from .._lowrank.basis import Basis
from .._notes import collect_notes, note, warn
from .._printing import Shown, View, as_plain, brief, brief_columns, with_notes
from .._runtime import Control, draw_seed
from .._samples import Reads, Sample, require_rows, subsample
from .._samples.reading import check_policy
from .._types import Data, GapPolicy, Seed
from .baseline import Baseline
from .calendar import Calendar, Period, spelled
from .comparison import Comparison
from .history import History
from .lens import Lens
from .measuring import FEWEST_PAIRED, Side, measure
from .monitor import Monitor
from .novelty import later_dates, novelties, own_strangers, strangers
from .reading import read_rows, read_times, time_column
from .summary import KEPT_ROWS, Periods, Summary, summarise, summarise_periods, tally
from .verdicts import LEVEL

_RANK, _CANDIDATES = 200, 2000


def reference(
    x: Data,
    *,
    time: Data = None,
    period: Period = None,
    kernel: Kernel | None = None,
    nan_policy: GapPolicy = "keep",
    rng: Seed = None,
    progress: bool | None = None,
) -> Reference:
    """Freeze a sample, so that later rows can be measured against it on one scale.

    It keeps how the columns are read, a kernel, the mean of 200 low-rank features, counts of each
    column's values, and at most 4,000 random rows. That takes O(200 n d) time and streams memory
    maps. Its size does not grow with n.

    Parameters
    ----------
    x : sample
        At least four rows.
    time : str, int or array_like, optional
        The name or position of a column of times, which is then not compared; or a time for each
        row. They may come in any order.
    period : str, timedelta or number, optional
        Such as ``"1 day"``, ``"6h"``, ``"week"`` or ``"month"``; or a number, if the times are
        numbers. Without it, each distinct time is a period. Without `time`, it is a number of
        rows. A batch is then ranked among the reference's own periods, of which it takes 19 to
        reach a p-value of 0.05.
    kernel : Kernel, optional
        The default is a Gaussian on the standardised numbers and the categories, which is 1 / e at
        their median distance, plus a kernel on each text. Labels that the reference lacks also
        count as gaps do, below. Identifiers are left out.
    nan_policy : {"keep", "omit", "raise"}
        Whether a missing value is a value, drops its row, or is an error, here and in later rows.
        On d columns, kept gaps add Σⱼ (the change in column j's share of gaps)² / d to the MMD².
    rng : int or numpy.random.Generator, optional
    progress : bool, optional
        Whether to show a bar. By default one appears after a second, if someone is watching.

    Returns
    -------
    Reference

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> ref = mm.reference(rng.normal(size=(2000, 4)), rng=rng)
    >>> result = ref.compare(rng.normal([0, 0, 0.5, 0], size=(300, 4)))
    >>> result.pvalue, result.columns
    (0.001, (2,))
    """
    check_policy(nan_policy, "keep")
    kernel, rng = kernel if kernel is None else check_kernel(kernel), np.random.default_rng(rng)
    with collect_notes() as notes, Control("reference", progress) as control:
        rows = read_rows(x, "x", nan_policy, partial(_reads_in, time, kernel))
        position, times = time_column(time, rows), read_times(time, rows)
        require_rows([rows], 4, "a reference")
        note_omissions(rows)

        kept = subsample([rows], KEPT_ROWS, rng)
        calendar = periods = None
        if time is not None or period is not None:
            column = None if position is None else rows.label(position)
            calendar = Calendar.of(kept, column, times, period)
            periods = Periods.of(rows, calendar, times)
            period_of_row = periods.of_rows(kept)
        lens = Lens.fit(kept, position, kernel, nan_policy, rng, control.part(0, 1, 5))
        basis = lens.kernel.basis(lens.keep(subsample([rows], _CANDIDATES, rng)), _RANK, rng)
        sums, counts = tally(lens, basis, rows, periods, control.part(1, 4, 5))
        kept = replace(lens.keep(kept), name="the reference", omitted=rows.omitted)
        summary = Summary(len(rows), kept, sums.sum(axis=0) / len(rows), counts.sum(axis=0))

        baseline, seed = None, draw_seed(rng)
        if periods is not None:
            _check_periods(periods)
            features = basis.features(lens.kernel.points(kept))
            strange = period_of_row, own_strangers(lens, kept, period_of_row)
            baseline = Baseline.of(periods.starts, sums, counts, features, strange, seed)
        alike = rows_are_alike(lens.points(rows.head(1000)), None)
    return Reference(lens, basis, summary, calendar, baseline, alike, seed, tuple(notes))


def _reads_in(time: Data, kernel: Kernel | None, rows: Sample) -> Reads:
    """A kernel's positions do not count the column of times."""
    if (position := time_column(time, rows)) is None:
        return reads_of(kernel)
    others, reads = [j for j in range(rows.width) if j != position], reads_of(kernel)
    return frozenset(rows.positions(list(reads), others) if reads else others)


def _check_periods(periods: Periods) -> None:
    count = int(np.sum(periods.sizes >= 2))
    if count < 2:
        raise ValueError(
            f"the reference has only one period of {periods.calendar}, and none to rank a new one "
            "among: pass a shorter period=, or more rows"
        )
    if 1 / (count + 1) > LEVEL:
        warn(
            f"The reference has {count} periods, so no p-value can be below {1 / (count + 1):.2g}. "
            "It takes 19 to reach 0.05."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Reference(Shown):
    """A frozen sample, from `reference`. It never changes, and `save` writes it.

    Attributes
    ----------
    notes : tuple of str
        Every warning of the fit is among them.

    Examples
    --------
    >>> mm.reference(np.arange(100.0), rng=0)
    A reference of 100 rows
      columns    number: 0
      kernel     Gaussian(bandwidth=21.2)
    """

    _lens: Lens
    _basis: Basis
    _summary: Summary
    _calendar: Calendar | None
    _baseline: Baseline | None
    #: Whether its rows are serially correlated.
    _alike: bool
    _seed: int
    notes: tuple[str, ...]

    @property
    def size(self) -> int:
        """The rows that it was fitted to."""
        return self._summary.size

    @property
    def kernel(self) -> Kernel:
        """The frozen kernel, on the columns in use and on rows without gaps."""
        return self._lens.kernel.plain

    @property
    def columns(self) -> dict[Hashable, str]:
        """How each column in use is read."""
        return self._lens.kinds

    @property
    def periods(self) -> tuple[Hashable, ...]:
        """The starts of the periods that a batch is ranked among: at most 999."""
        return self._baseline.starts if self._baseline else ()

    def compare(
        self,
        batch: Data,
        *,
        margin: float = 0.0,
        n_resamples: int = 999,
        rng: Seed = None,
        progress: bool | None = None,
    ) -> Comparison:
        """Measure a batch against the reference, in O(200 n d) time and that of 4,000² pairs.

        Parameters
        ----------
        batch : sample
            At least two rows. A frame's columns are matched by name, and any others are ignored.
        margin : float
            The MMD² that matters: the p-value tests whether the populations' exceeds it. At 0 it is
            that of `mmd_test` on the kept rows, or with periods the batch's rank among those.
        n_resamples : int
            Of that test.
        rng : int or numpy.random.Generator, optional
            By default the reference's own seed, so that one batch always gets one result.
        progress : bool, optional

        Returns
        -------
        Comparison

        Examples
        --------
        >>> x, y = np.random.default_rng(0).normal(size=(2, 3000))
        >>> ref = mm.reference(x, rng=0)
        >>> ref.compare(y + 0.2).pvalue < 0.05 < ref.compare(y + 0.2, margin=0.05).pvalue
        True
        """
        settings = self._settings(margin, n_resamples, rng)
        with collect_notes() as notes, Control("compare", progress) as control:
            rows = self._read(batch, "the batch")
            summary = summarise(self._lens, self._basis, rows, settings[2], control)
            if self._baseline and len(rows) > 3 * self._baseline.sizes.max():
                note(
                    "The batch is far longer than the reference's periods, but was ranked as one "
                    "of them: track() takes its periods in turn."
                )
        return self._comparison(summary, None, settings, tuple(notes))

    def track(
        self,
        rows: Data,
        *,
        time: Data = None,
        period: Period = None,
        margin: float = 0.0,
        n_resamples: int = 999,
        rng: Seed = None,
        progress: bool | None = None,
    ) -> History:
        """`compare` each period of some rows, which may come in any order.

        Periods of under two rows are left out, and the notes say so.

        Parameters
        ----------
        rows : sample
        time : str, int or array_like, optional
            By default the reference's column of times.
        period : str, timedelta or number, optional
            Only if the reference has no periods. Each is then tested as a plain batch.
        margin, n_resamples, rng, progress
            As for `compare`.

        Returns
        -------
        History

        Examples
        --------
        >>> x, y = np.random.default_rng(0).normal(size=(2, 2000))
        >>> days = np.datetime64("2024-01-01") + np.arange(2000) // 100
        >>> history = mm.reference(x, time=days, period="day", rng=0).track(y, time=days + 20)
        >>> len(history), str(history[0].period)
        (20, '2024-01-21 00:00:00')
        """
        settings = self._settings(margin, n_resamples, rng)
        with collect_notes() as notes, Control("track", progress) as control:
            sample = self._read(rows, "the history", time)
            periods = Periods.of(sample, *self._calendar_for(sample, time, period))
            summaries = summarise_periods(
                self._lens, self._basis, sample, periods, settings[2], control.part(0, 1, 2)
            )
            _note_absences(periods)
            pairs = [own for own in zip(summaries, periods.starts, strict=True) if own[0].size > 1]
            steps = control.part(1, 1, 2).each(pairs)
            comparisons = tuple(self._comparison(*own, settings, ()) for own, _ in steps)
            for summary, start in pairs:
                if new := novelties(self._lens, self._summary, summary):
                    notes.append(" ".join([f"First in the period {spelled(start)}:", *new]))
                    break
            if self._baseline:
                notes += later_dates(self._summary.rows, summaries[-1].rows)
        return History(comparisons, tuple(notes))

    def monitor(
        self, *, run_length: float = 10_000, rng: Seed = None, progress: bool | None = None
    ) -> Monitor:
        """Start to watch a stream of rows, one by one.

        Its thresholds come from a bootstrap of the kept rows, in about a second.

        Parameters
        ----------
        run_length : float
            The mean number of rows between false alarms, if rows are independent and like the
            reference's. It takes 4 √run_length rows of reference, and at least 200.
        rng : int or numpy.random.Generator, optional
            By default the reference's own seed.
        progress : bool, optional

        Returns
        -------
        Monitor

        Examples
        --------
        >>> x, y = np.random.default_rng(0).normal(size=(2, 1000, 3))
        >>> y[600:, 1] += 2
        >>> alarm = mm.reference(x, rng=0).monitor().update(y)[0]
        >>> alarm.start // 10, alarm.columns
        (60, (1,))
        """
        if self._alike:
            warn(
                "Neighbouring rows of the reference are alike, as in a time series or a sorted "
                "table. If those of the stream are too, false alarms will come sooner than "
                "run_length says: track() ranks whole periods."
            )
        rng = np.random.default_rng(self._seed if rng is None else rng)
        with Control("monitor", progress) as control:
            return Monitor._start(self._lens, self._summary.rows, run_length, rng, control)

    def to_dict(self) -> dict[str, Any]:
        """What it says of itself, ready for ``json.dumps``. Only `save` writes it whole."""
        names = "size", "columns", "periods", "kernel", "notes"
        return dict(as_plain({name: getattr(self, name) for name in names}))

    def _settings(self, margin: float, n_resamples: int, rng: Seed) -> tuple[float, int, int]:
        if (margin := _checks.number(margin, "margin")) < 0:
            raise ValueError(f"margin must not be negative, but is {margin}")
        seed = self._seed if rng is None else draw_seed(rng)
        return margin, _checks.count(n_resamples, "n_resamples"), seed

    def _read(self, data: Data, name: str, time: Data = None) -> Sample:
        rows = self._lens.read(data, name, time if isinstance(time, str) else None)
        require_rows([rows], 2, "a comparison")
        note_omissions(rows)
        losses = [(self._summary.rows.name, self.size, self._summary.rows.omitted)]
        warn_of_unequal_losses([*losses, (name, len(rows), rows.omitted)], 1)
        return rows

    def _calendar_for(
        self, rows: Sample, time: Data, period: Period
    ) -> tuple[Calendar, Sample | None]:
        position, times = time_column(time, rows), read_times(time, rows)
        column, own = None if position is None else rows.label(position), self._calendar
        if column is not None and column in self.columns and rows.names:
            raise ValueError(
                f"the reference watches column {column!r}, in which all periods would differ: fit "
                "it with time=, or without that column"
            )
        if own is None:
            if time is None and period is None:
                raise ValueError("the reference has no periods: pass time= and period=")
            return Calendar.of(rows.head(1), column, times, period), times
        if period is not None:
            raise ValueError(f"the reference has its own periods, of {own}: leave out period=")
        return own if column is None else replace(own, column=column), times

    def _comparison(
        self,
        batch: Summary,
        period: Hashable,
        settings: tuple[float, int, int],
        notes: tuple[str, ...],
    ) -> Comparison:
        margin, n_resamples, seed = settings
        batch = replace(batch, rows=replace(batch.rows, name="the batch"))
        paired = len(batch.rows)
        own = self._usual_side if paired <= FEWEST_PAIRED else self._side(self._summary, paired)
        return Comparison(
            reference=self,
            margin=margin,
            period=period,
            _batch=batch,
            _distance=measure(own, self._side(batch, paired), seed),
            _n_resamples=n_resamples,
            _seed=seed,
            _notes=notes,
        )

    def _side(self, summary: Summary, most: int) -> Side:
        lens, own = self._lens, self._summary.rows
        if summary is self._summary:
            strange = own_strangers(lens, own, np.arange(len(own)))
        else:
            strange = strangers(lens, own, summary.rows)
        return Side.of(lens.kernel, self._basis, summary, strange & lens.default, most, self._seed)

    @cached_property
    def _usual_side(self) -> Side:
        return self._side(self._summary, FEWEST_PAIRED)

    def _view(self) -> View:
        periods = ""
        if starts := self.periods:
            periods = f"{len(starts):,} of {self._calendar}, starting from {spelled(starts[0])} "
            periods += f"to {spelled(starts[-1])}"
            periods += f", in {zone}" if (zone := self._calendar and self._calendar.zone) else ""
        facts = [
            ("columns", brief_columns(self.columns)),
            ("periods", periods),
            ("kernel", brief(self.kernel)),
            *with_notes(self.notes),
        ]
        return View(f"A reference of {self.size:,} rows", facts)


def _note_absences(periods: Periods) -> None:
    if lone := [spelled(s) for s, n in zip(periods.starts, periods.sizes, strict=True) if n < 2]:
        note(f"Periods of one row were left out: {listed(lone, 5)}.")
    if empty := periods.calendar.count_empty(periods.starts):
        note(f"Periods that have no rows, between the first and the last: {empty:,}.")
