"""Pictures of two samples' rows, where they have too many columns to draw a witness over."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from .._hypothesis.finding import RARE
from .._hypothesis.reference import read_reference
from .._hypothesis.two_sample.result import TwoSampleResult
from .._linalg import principal_axes, product
from .._printing import printable_lines
from .._samples import Sample
from .._samples.kinds import ColumnKinds
from .._types import Floats
from .canvas import BLUE, DRAWN_ROWS, RED, axes, draw_dots, legend, show_dates

_COLOURS, _RINGED = (RED, BLUE), 10
_VARIABLES = {
    "axis": "the axis that was found",
    "rare direction": "the direction that was found",
    "odd rows": "distance to neighbours, over theirs",
}


def draw_rows(result: TwoSampleResult, labels: tuple[str, str], ax: Axes | None) -> Axes | None:
    """Along what was found, or else on the principal axes. None if there are too few numbers."""
    places, names = _coordinates(result)
    if len(names) < 2:
        return None
    ax, sides = axes(ax), np.split(np.arange(len(places)), [result._from_x])
    dots = [
        draw_dots(ax, *places[side[:: len(side) // DRAWN_ROWS + 1], :2].T, s=12, c=colour)
        for side, colour in zip(sides, _COLOURS, strict=True)
    ]
    shown, typical = list(labels), result.typical_rows(_RINGED)
    for i in _sides_to_ring(result):
        across, up = places[sides[i][np.isin(result._rows.row_numbers[sides[i]], typical[i])], :2].T
        draw_dots(ax, across, up, s=12, c=_COLOURS[i], alpha=1)
        dots.append(ax.scatter(across, up, s=70, facecolors="none", edgecolors=_COLOURS[i]))
        shown.append(f"typical rows of {labels[i]}")
    legend(ax, dots, shown)
    ax.set_xlabel(printable_lines(names[0]), parse_math=False)
    ax.set_ylabel(printable_lines(names[1]), parse_math=False)
    for axis, j, own in zip((ax.xaxis, ax.yaxis), found_columns(result), places.T, strict=False):
        if result._rows.column(j).kind == "date":
            show_dates(axis, np.ptp(own))
    ax.set_title(f"Rows, p = {result.pvalue:.3g}")
    return ax


def _coordinates(result: TwoSampleResult) -> tuple[Floats, list[str]]:
    """The kept rows' places, with a name for each column of them."""
    rows, finding = result._rows, result.finding
    kind = finding.kind if finding else "kernel"
    named = found_columns(result)
    places, names = [rows.dense_column(j) for j in named], [_title(rows, j) for j in named]
    if kind in _VARIABLES and result._scores is not None:
        places, names = [result._scores[:, 0]], [_VARIABLES[kind]]
        if finding and kind == "axis":
            names[0] += f" ({', '.join(map(str, finding.columns))})"
    others = [
        rows.column(j).kind if j not in named or kind in _VARIABLES else ""
        for j in range(rows.width)
    ]
    rng = np.random.default_rng(0)
    if len(names) < 2 and (reference := read_reference(ColumnKinds(rows, others), True, rng)):
        leading = principal_axes(reference.points, rng).axes[:, :2]
        parts = (reference.reader.read(rows.take(some)).points for some in rows.chunks(1024))
        along = np.vstack([product(part, leading) for part in parts]).T
        for own, name in zip(along, ("first", "second"), strict=False):
            if not (places and kind in _VARIABLES and _are_alike(own, places[0])):
                places.append(own)
                names.append(f"{name} principal axis")
    return np.array(places).T, names


def _are_alike(a: Floats, b: Floats) -> bool:
    a, b = a - a.mean(), b - b.mean()
    return bool(np.sum(a * b) ** 2 > 0.5 * np.sum(a * a) * np.sum(b * b))


def _title(rows: Sample, j: int) -> str:
    return f"column {j}" if rows.title(j) == j else str(rows.title(j))


def found_columns(result: TwoSampleResult) -> list[int]:
    """The positions of the one or two columns that the finding is of, if it is."""
    finding, rows = result.finding, result._rows
    if finding is None or finding.kind not in ("column", "gross values", "relation"):
        return []
    titles = [rows.title(j) for j in range(rows.width)]
    return [titles.index(title) for title in finding.columns[:2]]


def _sides_to_ring(result: TwoSampleResult) -> list[int]:
    """Rare rows are on one side."""
    if result._scores is None or result.finding is None or result.finding.kind not in RARE:
        return [0, 1]
    return [0 if result._scores[:, 1].max() > 0 else 1]
