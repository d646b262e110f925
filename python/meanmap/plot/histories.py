"""A picture of a reference's history."""

from __future__ import annotations

from datetime import datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from .._monitoring.history import History
from .._printing import printable_lines
from .canvas import BLUE, GREY, RED, axes, legend

_NAMED_PERIODS = 12


def history(result: History, *, level: float = 0.05, ax: Axes | None = None) -> Axes:
    """Draw each period's MMD² and 95% interval, in red where its p-value is within `level`.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000))
    >>> ax = mm.plot.history(mm.reference(x, period=100, rng=0).track(y))
    """
    ax, periods = axes(ax), [each.period for each in result]
    placed = isinstance(periods[0], (datetime, int, float))
    places = np.array(periods) if placed else np.arange(len(periods))
    values = np.array([each.mmd2 for each in result])
    flagged = np.array([each.pvalue <= level for each in result])
    low, high = np.transpose([each.interval() for each in result])
    shown = {
        "MMD²": ax.plot(places, values, ".-", color=BLUE, linewidth=1)[0],
        "95% interval": ax.vlines(places, low, high, color=GREY, zorder=1),
        f"p ≤ {level:g}": ax.scatter(places[flagged], values[flagged], color=RED, zorder=3),
    }
    if margin := result[0].margin:
        shown["margin"] = ax.axhline(margin, color="0.3", linestyle="--", linewidth=1)
    if isinstance(periods[0], datetime):
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
    elif not placed:
        named = places[:: len(places) // _NAMED_PERIODS + 1]
        names = [printable_lines(periods[i])[:20] for i in named]
        ax.set_xticks(named, names, parse_math=False, rotation=60)
    title = f"{flagged.sum():,} of {len(result):,} periods differ from the reference"
    ax.set(xlabel="start of the period", ylabel="MMD²", title=title)
    legend(ax, list(shown.values()), list(shown))
    return ax
