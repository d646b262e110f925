"""A comparison for each period."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from os import PathLike
from typing import Any, TypeVar, overload

from .. import _checks
from .._printing import Shown, View, as_plain, with_notes
from .._runtime import Control
from .calendar import spelled
from .comparison import Comparison, in_columns
from .verdicts import LEVEL

T = TypeVar("T")

_PRINTED = 31


@dataclass(frozen=True, eq=False, repr=False)
class History(Shown, Sequence[Comparison]):
    """A sequence with a `Comparison` for each period, in order of time. It prints as a table.

    `meanmap.plot.history` draws it.

    Attributes
    ----------
    comparisons : tuple of Comparison
    notes : tuple of str

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 3000))
    >>> y[1200:1300] += 1
    >>> history = mm.reference(x, period=100, rng=0).track(y)
    >>> len(history), max(history, key=lambda each: each.mmd2).period
    (30, 1200)
    """

    comparisons: tuple[Comparison, ...]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.comparisons)

    @overload
    def __getitem__(self, index: int) -> Comparison: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Comparison]: ...
    def __getitem__(self, index: int | slice) -> Comparison | Sequence[Comparison]:
        return self.comparisons[index]

    @property
    def least_pvalue(self) -> float:
        """The smallest p-value that a period can get."""
        return self[0].least_pvalue

    def flagged(self, level: float = LEVEL) -> list[Comparison]:
        """The periods whose own p-value is at most `level`. Chance alone flags about that share."""
        level = _checks.level(level)
        return list(compress(self, self._of_each(lambda each: each.pvalue <= level)))

    def to_dict(self) -> dict[str, list[Any]]:
        """The table, ready for ``json.dumps``, ``pandas.DataFrame`` or ``polars.DataFrame``.

        Its columns are period, size, mmd2, low and high (the 95% interval), pvalue and columns.
        """
        rows = self._of_each(
            lambda c: (c.period, c.size, c.mmd2, *c.interval(), c.pvalue, c.columns)
        )
        names = "period", "size", "mmd2", "low", "high", "pvalue", "columns"
        return dict(zip(names, as_plain(list(zip(*rows, strict=True))), strict=True))

    def report(self, path: str | PathLike[str] | None = None, *, level: float = LEVEL) -> str:
        """One page of HTML that needs no other file. It is also written to `path`, if given.

        It has the verdict at this `level`, a chart and a table of the periods, and each moved
        column in the reference and in the period where it stood out most.
        """
        from .report import of_history, write

        return write(of_history(self, _checks.level(level)), path)

    def _of_each(self, ask: Callable[[Comparison], T]) -> list[T]:
        """A period's test runs when it is first asked for, which may take long for them all."""
        with Control("track", None) as control:
            return [ask(each) for each, _ in control.each(self.comparisons)]

    def _sentence(self, level: float) -> str:
        periods = f"{len(self):,} period{'s' * (len(self) > 1)}"
        by = f" by more than {self[0].margin:g}" * bool(self[0].margin)
        if self.least_pvalue > level:
            return f"The reference has too few periods to flag any at the {100 * level:g}% level."
        if not (flagged := self.flagged(level)):
            return f"None of {periods} was found to differ from the reference{by}."
        most = max(flagged, key=lambda each: each.mmd2)
        verb = "differ" + "s" * (len(flagged) == 1)
        return (
            f"{len(flagged):,} of {periods} {verb} from the reference{by}, and most of all "
            f"{spelled(most.period)}{in_columns(most.columns)}."
        )

    def _facts(self, level: float) -> list[tuple[str, str]]:
        chance = f"Chance may flag about {level * len(self):.2g}, at the {100 * level:g}% level."
        least = f"No p-value can be below {self.least_pvalue:.2g}."
        return [("p-values", f"{chance} {least}"), *with_notes(self.notes)]

    def _table(self, shown: Sequence[Comparison], level: float) -> list[Sequence[str]]:
        rows = [
            (
                spelled(each.period),
                f"{each.size:,}",
                f"{each.mmd2:.3g}",
                f"{each.pvalue:.3g}",
                "flagged" * (each.pvalue <= level),
                ", ".join(map(str, each.columns[:4])) + ", ..." * (len(each.columns) > 4),
            )
            for each in shown
        ]
        return [("period", "rows", "MMD²", "p", "", "columns that moved"), *rows]

    def _view(self, level: float = LEVEL, most: int = _PRINTED) -> View:
        """If the periods are many, those with the least p-values."""
        calmness = self._of_each(lambda each: (each.pvalue, -each.mmd2))
        ranked = sorted(range(len(self)), key=calmness.__getitem__)
        shown = [self[i] for i in sorted(ranked[:most])]
        rest = f"and {len(self) - most:,} calmer ones: to_dict() has them all" * (len(self) > most)
        return View(self._sentence(level), self._facts(level), self._table(shown, level), rest)
