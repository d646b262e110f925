"""Pictures of a test's verdict."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from .. import _checks
from .._hypothesis.result import UNRESAMPLED, TestResult
from .._hypothesis.screening import Screening, joined
from .._hypothesis.several.result import KSampleResult
from .._printing import printable_lines
from .canvas import GREY, RED, axes

_LABELLED = 40  # samples


def null_distribution(result: TestResult, *, ax: Axes | None = None) -> Axes:
    """Draw the statistic under resampling, with the observed value marked.

    Examples
    --------
    >>> ax = mm.plot.null_distribution(mm.mmd_test(range(20), range(5, 25), rng=0))
    """
    ax = axes(ax)
    values = result.null_distribution
    margin = 1e-9 * np.abs(values).max()  # values that tie up to rounding leave no room for bins
    span = values.min() - margin, values.max() + margin
    ax.hist(values, bins=40, range=span, color=GREY, label="by chance")
    ax.axvline(result.statistic, color=RED, linewidth=2, label="observed")
    drawn = "quantiles of the fitted law" if result.method in UNRESAMPLED else "resamples"
    ax.set(xlabel=result._statistic_name, ylabel=drawn, title=f"p = {result.pvalue:.3g}")
    ax.legend(loc="best")
    return ax


def screening(
    result: Screening,
    *,
    count: int = 20,
    level: float = 0.05,
    control: Literal["fwer", "fdr"] = "fwer",
    ax: Axes | None = None,
) -> Axes:
    """Draw the `count` strongest columns' scores, in red where they are `significant`.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 4))
    >>> ax = mm.plot.screening(mm.mmd_screen(x, y + [0, 0, 1, 0], rng=0))
    """
    ax = axes(ax)
    order = result._order()[: _checks.count(count, "count")]
    _checks.one_of(control, "control", ("fwer", "fdr"))
    pvalues = (result.adjusted_pvalues if control == "fwer" else result.qvalues)[order]
    letter, name = ("p", "adjusted p-values") if control == "fwer" else ("q", "q-values")
    colours = [RED if p <= level else GREY for p in pvalues]
    bars = ax.barh(range(len(order)), result.scores[order], color=colours)
    ax.bar_label(
        bars, [f"{letter} = {p:.2g}" if p <= 4 * level else "" for p in pvalues], padding=3
    )
    names = [printable_lines(joined(result.columns[i])) for i in order]
    ax.set_yticks(range(len(order)), names, parse_math=False)
    ax.invert_yaxis()
    left, right = ax.get_xlim()
    ax.set_xlim(left, right + 0.3 * (right - left))  # room for the labels
    ax.set(
        xlabel=f"{result.estimator}, in standard deviations of chance",
        title=f"Strongest {'pairs' if result.kinds[0] == 'samples' else 'columns'}, with {name}",
    )
    return ax


def distances(result: KSampleResult, *, level: float = 0.05, ax: Axes | None = None) -> Axes:
    """Draw the MMD of every two samples, alike ones together, with a dot where a pair differs.

    Examples
    --------
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    >>> ax = mm.plot.distances(mm.ksample_test({"a": a, "b": b + 1, "c": c}, rng=0))
    """
    from scipy.cluster.hierarchy import leaves_list, linkage

    ax, matrix, k = axes(ax), result.distances, len(result.labels)
    order = leaves_list(linkage(matrix[np.triu_indices(k, 1)], "average"))
    image = ax.imshow(matrix[np.ix_(order, order)], cmap="Blues", vmin=0, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="MMD")
    place = {result.labels[i]: at for at, i in enumerate(order)}
    found: Any = result.pairs.significant(level)
    i, j = [place[a] for a, _ in found], [place[b] for _, b in found]
    ax.scatter(
        i + j, j + i, s=np.clip(3e4 / k**2, 9, 40), color=RED, edgecolors="white", linewidths=0.4
    )
    ticks = range(0, k, (k - 1) // _LABELLED + 1)
    names = [printable_lines(result.labels[order[at]]) for at in ticks]
    size = "medium" if k <= 20 else "x-small"
    ax.set_xticks(ticks, names, parse_math=False, rotation=90, fontsize=size)
    ax.set_yticks(ticks, names, parse_math=False, fontsize=size)
    tested = "pairs that differ" if result.control is None else "differences from the control"
    ax.set_title(f"Dots: {tested} at the {100 * level:g}% level")
    return ax
