"""A comparison or a history as one page of HTML."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from .._files import FileName, replacing
from .._html import render
from .._printing import View
from .calendar import spelled
from .comparison import Comparison, segment_in_words
from .history import History
from .pictures import Point, Timeline, column_picture, timeline

_MOST_COLUMNS, _MOST_EXPLAINED = 24, 5


def write(page: str, path: FileName | None) -> str:
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode("utf-8", "backslashreplace"))
    return page


def of_comparison(result: Comparison, level: float) -> str:
    view = result._view(level)
    facts = [("rows", view.title), *view.facts[1:]]
    return _page(
        View(result._sentence(level), facts),
        result,
        result.pvalue <= level,
        _timeline([result], level) if result.reference.periods else None,
        dict.fromkeys(result.columns, result),
    )


def of_history(history: History, level: float) -> str:
    flagged = sorted(history.flagged(level), key=lambda each: -each.mmd2)
    moved: dict[Hashable, Comparison] = {}
    for each in flagged:
        for column in each.columns:
            moved.setdefault(column, each)
    view = history._view(level, len(history))
    facts = [
        (spelled(each.period), segment_in_words(segment))
        for each in flagged[:_MOST_EXPLAINED]
        for segment in each._segments[:1]
    ]
    view = view._replace(facts=[*facts, *view.facts])
    return _page(view, history[0], bool(flagged), _timeline(history, level), moved)


def _timeline(comparisons: Sequence[Comparison], level: float) -> Timeline:
    """The reference's own periods come first."""
    points, first = [], comparisons[0]
    if baseline := first.reference._baseline:
        own = zip(baseline.starts, baseline.distances[:, 0].tolist(), strict=True)
        points += [Point(start, value, (value, value), "reference") for start, value in own]
    for each in comparisons:
        period = "the batch" if each.period is None else each.period
        kind = "flagged" if each.pvalue <= level else "calm"
        points.append(Point(period, each.mmd2, each.interval(), kind))
    return timeline(points, first.margin)


def _page(
    view: View,
    first: Comparison,
    changed: bool,
    history: Timeline | None,
    moved: dict[Hashable, Comparison],
) -> str:
    """`moved` has, for each column, the comparison to draw it from."""
    pictures = [
        column_picture(each._pooled, column, "" if each.period is None else spelled(each.period))
        for column, each in list(moved.items())[:_MOST_COLUMNS]
    ]
    return render(
        "report.html",
        view=view,
        changed=changed,
        history=history,
        columns=list(filter(None, pictures)),
        undrawn=[str(column) for column in moved][_MOST_COLUMNS:],
        reference=first.reference._view(),
    )
