"""Pictures of where two samples differ, or two variables depend on each other."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import _checks
from .._embedding import Embedding
from .._hypothesis.finding import RARE
from .._hypothesis.independence.result import IndependenceResult
from .._hypothesis.two_sample.result import TwoSampleResult
from .._kernels import Kernel
from .._samples import Sample, pool, subsample
from .._samples.gaps import gap_flags
from .._types import Columns
from .canvas import (
    BLUE,
    DRAWN_ROWS,
    RED,
    Scale,
    axes,
    draw_dots,
    draw_surface,
    legend,
    pick_columns,
    pick_scales,
    slice_through,
)
from .rows import draw_rows, found_columns

_HELD = ", with the other columns held fixed"


def witness(
    result: TwoSampleResult | IndependenceResult,
    *,
    columns: Columns = None,
    labels: tuple[str, str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw the witness function over the data, from its values on a grid of at most 14,400 points.

    For two samples it is red where `x` has more mass and blue where `y` has. For two variables it
    is red at pairs that are more common than independence would make them.

    Without `columns`, the picture follows the result's `finding`. Two samples of over two columns
    are drawn over the column that was found, or else as dots: along the pair, axis or direction
    that was found, or on their principal axes. Their ten most typical rows are ringed.

    Parameters
    ----------
    result : TwoSampleResult or IndependenceResult
    columns : int, str or a pair of them, optional
        For two samples, the one or two columns to draw. For two variables, a column of `x` and a
        column of `y`. The others are held at central values, so the picture is a slice. Over
        a column of labels, the witness is averaged over each label's own rows instead.
    labels : pair of str
        The names of two samples in the legend.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> ax = mm.plot.witness(mm.mmd_test(range(20), range(5, 25), rng=0))
    >>> ax = mm.plot.witness(mm.hsic_test(range(20), range(20), rng=0))
    """
    if isinstance(result, IndependenceResult):
        return _draw_dependence(result, columns, ax)
    if not isinstance(result, TwoSampleResult):
        raise TypeError(
            f"only mmd_test and hsic_test give a witness, not a {type(result).__name__}"
        )
    if columns is None:
        if _is_for_rows(result) and (drawn := draw_rows(result, labels, ax)):
            return drawn
        columns = (found_columns(result) or None) if _is_wide(result._rows) else None
    scales, sides = pick_scales(result._rows, columns), drawn_sides(result)
    ax = axes(ax)
    if len(scales) == 1 and scales[0].averaged:
        legend(ax, _draw_means(ax, scales[0], result.witness, sides), [*labels, "both"])
        ax.set_title("Witness, averaged over each label's rows")
        return ax
    values = result.witness._at(slice_through(*scales))
    if len(scales) == 1:
        legend(ax, _draw_curve(ax, scales[0], values, sides), [*labels, "witness"])
    else:
        across, up = scales
        draw_surface(ax, across, up, values, "witness")
        dots = [
            draw_dots(ax, across.locate(side), up.locate(side), s=8, c=colour, alpha=0.7)
            for side, colour in zip(sides, (RED, BLUE), strict=True)
        ]
        legend(ax, dots, labels)
    others = set(result._rows.among(result.witness.kernel._reads)) - {s.column for s in scales}
    ax.set_title("Witness" + _HELD * bool(others))
    return ax


def _is_wide(rows: Sample) -> bool:
    return rows.width - len(gap_flags(rows)) > 2


def _is_for_rows(result: TwoSampleResult) -> bool:
    """Whether the rows show what was found better than the witness does."""
    kind = result.finding.kind if result.finding else "kernel"
    return kind in RARE or (_is_wide(result._rows) and kind != "column")


def drawn_sides(result: TwoSampleResult) -> list[Sample]:
    """Some of the kept rows of x, and some of y."""
    sides = np.split(np.arange(len(result._rows)), [result._from_x])
    return [subsample([result._rows.take(side)], DRAWN_ROWS, 0) for side in sides]


def _draw_curve(ax: Axes, scale: Scale, values: Any, sides: list[Sample]) -> list[Any]:
    bins = scale.edges if scale.discrete else scale.edges[::10]
    behind: Any = ax.twinx()
    handles = []
    for side, colour in zip(sides, (RED, BLUE), strict=True):
        shares = np.full(len(side), 1 / len(side))
        *_, bars = behind.hist(scale.locate(side), bins, weights=shares, color=colour, alpha=0.3)
        handles.append(bars)
    behind.set_ylabel("share of rows")
    ax.set_zorder(behind.get_zorder() + 1)
    ax.patch.set_visible(False)
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.set_ylabel("witness")
    scale.label(ax, "x")
    if scale.rows.width == 1 and scale.rows.title(0) == 0:
        ax.set_xlabel("value")
    return [*handles, *ax.plot(scale.places, values, "ko" if scale.discrete else "k-")]


def _draw_means(ax: Axes, scale: Scale, witness: Embedding, sides: list[Sample]) -> list[Any]:
    """Draw the witness's mean over each label's rows: those of x, those of y, and both.

    The marks of x and y lie apart if the other columns differ given the label. They lie off zero
    together if the label's frequency differs.
    """
    values = [witness._at(side) for side in sides]
    centre = np.mean([own.mean() for own in values])
    means = scale.means_by_label(pool(sides), np.concatenate(values) - centre)
    both = _draw_curve(ax, scale, means, sides)[-1]
    of_x, of_y = map(scale.means_by_label, sides, (own - centre for own in values))
    ax.vlines(scale.places, of_x, of_y, color="black")
    marks = [
        ax.scatter(scale.places, own, s=60, c=colour, marker=marker, zorder=2)
        for own, colour, marker in ((of_x, RED, "^"), (of_y, BLUE, "v"))
    ]
    ax.set_ylabel("witness, less its mean")
    return [*marks, both]


def _found_column(kernel: Kernel, rows: Sample) -> int | None:
    read = rows.among(kernel._reads)
    return read[0] if len(read) == 1 else None


def _draw_dependence(result: IndependenceResult, columns: Columns, ax: Axes | None) -> Axes:
    (x, y), operator = result._rows, result.witness.operator
    found = _found_column(operator.kernel, x), _found_column(operator.kernel_y, y)
    pair = found if columns is None else _checks.columns(columns)
    if len(pair) != 2:
        raise ValueError("columns must be a pair: a column of x, and a column of y")
    across, up = (
        Scale.of(rows, pick_columns(rows, column, 1)[0], 120)
        for rows, column in zip((x, y), pair, strict=True)
    )
    a, b = (
        subsample([s.rows], DRAWN_ROWS, 0) if s.averaged else slice_through(s) for s in (across, up)
    )
    values = result.witness._grid(a, b)
    values = (across.means_by_label(a, values) if across.averaged else values).T
    values = up.means_by_label(b, values) if up.averaged else values
    ax = axes(ax)
    draw_surface(ax, across, up, np.nan_to_num(values), "joint less product of marginals")
    step = -(-len(x) // DRAWN_ROWS)
    draw_dots(ax, across.locate(x)[::step], up.locate(y)[::step], s=6, c="black")
    kernels = (across, operator.kernel), (up, operator.kernel_y)
    held = (not s.averaged and s.rows.among(k._reads) != [s.column] for s, k in kernels)
    ax.set_title("Witness" + _HELD * any(held))
    return ax
