"""One batch beside a reference."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from .. import _checks
from .._hypothesis.finding import Finding, listed, quoted
from .._printing import Shown, View, as_plain, with_notes
from .calendar import spelled
from .distance import Distance
from .novelty import later_dates, novelties
from .segments import Segment, find_segments
from .summary import Summary
from .verdicts import LEVEL, Pooled, Verdict, among_periods, among_rows

if TYPE_CHECKING:
    from .reference import Reference

_MOST_NAMED = 4  # columns in a sentence


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Shown):
    """How far a batch lies from a `Reference`, and where. It prints as a summary.

    `mmd2` and `interval` are ready at once. The rest is computed when it is first asked for.

    Attributes
    ----------
    reference : Reference
    margin : float
    period : datetime or number or None
        In a `History`, the start of its period.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> mm.reference(x, rng=0).compare(y + [0, 1, 0])
    500 rows against a reference of 500
      verdict    The batch differs from the reference, in column 1.
      MMD²       0.073, with a 95% interval of 0.05... to 0.09...
    ...
    """

    reference: Reference
    margin: float
    period: Hashable = None
    _batch: Summary
    _distance: Distance
    _n_resamples: int
    _seed: int
    _notes: tuple[str, ...] = ()

    @property
    def mmd2(self) -> float:
        """The unbiased MMD² on the frozen kernel. With no change, it may well be negative."""
        return self._distance.value

    @property
    def size(self) -> int:
        """The batch's rows."""
        return self._batch.size

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval for the MMD² between the two populations. It starts at 0 or above.

        It holds each θ under which `mmd2` is not extreme, by a Pearson type III distribution with
        the three moments that θ implies. It takes the rows of each side for independent.

        Examples
        --------
        >>> x, y = np.random.default_rng(0).normal(size=(2, 2000))
        >>> low, high = mm.reference(x, kernel=mm.Gaussian(1.0)).compare(y + 1).interval()
        >>> low < 2 / 3**0.5 * (1 - 2.71828 ** (-1 / 6)) < high
        True
        """
        return self._distance.interval(_checks.level(level))

    @property
    def pvalue(self) -> float:
        """Of the null that nothing changed, or with a `margin`, that the MMD² is at most that.

        With periods it is at least the batch's rank among the reference's own periods.
        """
        pvalue = self._distance.pvalue(self.margin) if self.margin else 0
        if not self.margin or self.reference._baseline:
            pvalue = max(pvalue, self._verdict.pvalue)
        return max(pvalue, self.least_pvalue)

    @property
    def least_pvalue(self) -> float:
        """1 / (1 + the reference's periods), or without periods 1 / (1 + `n_resamples`)."""
        baseline = self.reference._baseline
        return baseline.least_pvalue if baseline else 1 / (self._n_resamples + 1)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that moved, by any amount, at the 5% level. The strongest is first."""
        return self._verdict.columns

    @property
    def finding(self) -> Finding | None:
        """What the default test saw, if it ran and rejected."""
        return self._verdict.finding

    @property
    def notes(self) -> tuple[str, ...]:
        """Doubts, and labels or gaps that the reference never had."""
        new = novelties(self.reference._lens, self.reference._summary, self._batch)
        if self.reference._baseline:  # or else the test tells of them
            new += later_dates(self.reference._summary.rows, self._batch.rows)
        return tuple(dict.fromkeys([*self._notes, *new, *self._verdict.notes]))

    def segments(self, count: int = 3) -> list[Segment]:
        """Up to `count` sets of rows where the change lies, the most telling first.

        Each has up to three conditions. Within it another column moved, or else its own share did.
        It is sought among the rows that the earlier ones leave, of at most 4,000 a side, in O(rows)
        time. If nothing beats chance, there are none.

        Examples
        --------
        >>> x, y = np.random.default_rng(0).integers(5, size=(2, 1000, 2))
        >>> y[:200, 1] = 9
        >>> print(mm.reference(x, rng=0).compare(y).segments()[0])
        column 1 > 4
        """
        return find_segments(*self._pooled, _checks.count(count, "count"))

    def to_dict(self) -> dict[str, Any]:
        """The verdict and all its figures, ready for ``json.dumps``.

        Examples
        --------
        >>> mm.reference(range(50), rng=0).compare(range(40, 90)).to_dict()["columns"]
        [0]
        """
        names = [
            "period",
            "size",
            "mmd2",
            "margin",
            "pvalue",
            "least_pvalue",
            "columns",
            "finding",
            "notes",
        ]
        facts = {"verdict": self._sentence(LEVEL)} | {name: getattr(self, name) for name in names}
        facts |= {"interval": self.interval(), "reference_size": self.reference.size}
        return dict(as_plain(facts | {"segments": self._segments}))

    def report(self, path: str | PathLike[str] | None = None, *, level: float = LEVEL) -> str:
        """One page of HTML that needs no other file. It is also written to `path`, if given.

        It has the verdict at this `level`, the segments, and each moved column before and after.

        Examples
        --------
        >>> page = mm.reference(range(50), rng=0).compare(range(40, 90)).report()
        >>> "The batch differs from the reference" in page
        True
        """
        from .report import of_comparison, write

        return write(of_comparison(self, _checks.level(level)), path)

    @cached_property
    def _pooled(self) -> Pooled:
        return Pooled.of(self.reference._lens, self.reference._summary, self._batch)

    @cached_property
    def _verdict(self) -> Verdict:
        own = self.reference
        if own._baseline:
            return among_periods(own._lens, own._baseline, own._summary, self._batch)
        sides = own._summary, self._batch, self._pooled, self._distance
        return among_rows(own._lens, *sides, self._n_resamples, self._seed)

    @cached_property
    def _segments(self) -> list[Segment]:
        return self.segments() if self.columns or self.pvalue <= LEVEL else []

    def _sentence(self, level: float) -> str:
        batch = "The batch" if self.period is None else f"The period {spelled(self.period)}"
        others = "the reference" + "'s own periods" * bool(self.reference._baseline)
        by = f" by more than {self.margin:g}" * bool(self.margin)
        if self.pvalue > level:
            if self.least_pvalue > level:
                return f"Nothing can be shown at the {100 * level:g}% level: see the p-value."
            return f"{batch} was not found to differ from {others}{by}."
        return f"{batch} differs from {others}{by}{in_columns(self.columns)}."

    def _view(self, level: float = LEVEL) -> View:
        baseline, (low, high) = self.reference._baseline, self.interval()
        limit = (
            f"{len(baseline.sizes):,} periods" if baseline else f"{self._n_resamples:,} resamples"
        )
        floor = f" ({limit} cannot show less than {self.least_pvalue:.2g})"
        facts = [
            ("verdict", self._sentence(level)),
            ("MMD²", f"{self.mmd2:.3g}, with a 95% interval of {low:.3g} to {high:.3g}"),
            ("p-value", f"{self.pvalue:.3g}" + floor * bool(baseline or self._is_at_floor)),
            ("found", str(self.finding or "")),
            *(("where", segment_in_words(segment)) for segment in self._segments),
            *with_notes(self.notes),
        ]
        return View(f"{self.size:,} rows against a reference of {self.reference.size:,}", facts)

    @property
    def _is_at_floor(self) -> bool:
        return self.pvalue < 1.5 * self.least_pvalue


def in_columns(columns: tuple[Hashable, ...]) -> str:
    names = listed(list(map(quoted, columns)), _MOST_NAMED)
    return f", in column{'s' * (len(columns) > 1)} {names}" * bool(columns)


def segment_in_words(segment: Segment) -> str:
    before, after = (f"{100 * share:.3g}%" for share in segment.shares)
    if segment.column is None:
        return f"{segment}: from {before} of the rows to {after}"
    return f"{segment}: column {quoted(segment.column)} moved in these {after} of the rows"
