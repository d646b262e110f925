"""What the pictures share: colours, axes, and slices through a function of many columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._printing import printable_lines
from .._samples import Sample, subsample
from .._samples.gaps import gap_flags
from .._types import Columns, Floats

RED, BLUE, GREY = "#b2182b", "#2166ac", "0.7"
DRAWN_ROWS = 2000
_DRAWN_LEVELS = 20


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[object]) -> None:
    # Unless it is asked for by name, the search for the best place warns on a busy machine.
    texts = ax.legend(handles, [" "] * len(labels), loc="best").get_texts()
    for text, label in zip(
        texts, labels, strict=False
    ):  # else one that starts with _ may be dropped
        text.set(text=printable_lines(label), parse_math=False)


def pick_columns(rows: Sample, columns: Columns, most: int) -> tuple[int, ...]:
    flags = gap_flags(rows).values() if columns is None else ()
    wanted = tuple(j for j in rows.find(columns) if j not in flags)
    if not 1 <= len(wanted) <= most:
        allowed = "one column" if most == 1 else "one or two columns"
        raise ValueError(
            f"{rows.name} can be drawn over {allowed}, not {len(wanted)}: pass columns="
        )
    return wanted


@dataclass(frozen=True)
class Scale:
    """One column along one axis: a range of numbers, or its most common labels side by side."""

    rows: Sample
    column: int
    #: Where a function is evaluated, as values of the column.
    grid: Floats

    @classmethod
    def of(cls, rows: Sample, column: int, size: int, margin: float = 0.08) -> Scale:
        values = rows.dense_column(column)
        if rows.column(column).levels is not None:
            codes, counts = np.unique(values, return_counts=True)
            return cls(rows, column, codes[np.argsort(-counts, stable=True)[:_DRAWN_LEVELS]])
        low, high = np.quantile(values[np.isfinite(values)].tolist() or [0.0], [0.002, 0.998])
        margin = margin * (high - low) if high > low else 1.0
        return cls(rows, column, np.linspace(low - margin, high + margin, size))

    @property
    def discrete(self) -> bool:
        return self.rows.column(self.column).levels is not None

    @property
    def places(self) -> Floats:
        """Where the grid lies on the axis."""
        return np.arange(len(self.grid), dtype=float) if self.discrete else self.grid

    @property
    def edges(self) -> Floats:
        half = 0.5 if self.discrete else (self.grid[1] - self.grid[0]) / 2
        return np.append(self.places - half, self.places[-1] + half)

    def locate(self, rows: Sample) -> Floats:
        """Where rows lie on the axis.

        Labels are spread over their cell, or far off if not shown.
        """
        values = rows.dense_column(self.column)
        if not self.discrete:
            return values
        equal = values[:, None] == self.grid
        cells = np.where(equal.any(1), equal.argmax(1), -9)
        rng = np.random.default_rng([self.column, *self.rows.name.encode()])
        return cells + rng.uniform(-0.3, 0.3, len(values))

    @property
    def averaged(self) -> bool:
        """Whether to average over each label's rows, which a central slice could misrepresent."""
        return self.discrete and self.rows.width > 1

    def means_by_label(self, rows: Sample, values: Floats) -> Floats:
        """Each label's mean of `values`, which has a row for each of `rows`, or NaN if absent."""
        members = self.grid[:, None] == rows.dense_column(self.column)
        counts = members.sum(axis=1, keepdims=True)
        return np.asarray(members / np.where(counts > 0, counts, np.nan) @ values)

    @property
    def title(self) -> str:
        if (title := self.rows.title(self.column)) != self.column:
            return str(title)
        name = self.rows.name
        return f"column {self.column} of {name}" if self.rows.width > 1 else name

    def label(self, ax: Axes, which: str) -> None:
        axis = getattr(ax, f"{which}axis")
        column = self.rows.column(self.column)
        axis.set_label_text(printable_lines(self.title), parse_math=False)
        ax.set(**{f"{which}lim": self.edges[[0, -1]]})
        if column.levels is not None:
            names = [printable_lines(level)[:20] for level in column.levels[self.grid.astype(int)]]
            axis.set_ticks(self.places, names, parse_math=False)
            if which == "x" and len(self.grid) > 4:
                axis.set_tick_params(labelrotation=60)
        elif column.kind == "date":
            show_dates(axis, np.ptp(self.grid))


def show_dates(axis: Any, seconds: float) -> None:
    """On an axis that spans so many seconds."""
    unit: Any = "D" if seconds > 1e6 else "s"
    axis.set_major_formatter(
        lambda value, _: np.datetime_as_string(np.datetime64(int(value), "s"), unit)
    )
    axis.set_major_locator(MaxNLocator(4))


def pick_scales(rows: Sample, columns: Columns) -> list[Scale]:
    """One scale for a curve, or two coarser ones for a surface."""
    shown = pick_columns(rows, columns, 2)
    return [Scale.of(rows, j, 400 if len(shown) == 1 else 120) for j in shown]


def slice_through(*scales: Scale) -> Sample:
    """The grid of the scales, the last slowest, with other columns at central values."""
    rows = scales[0].rows
    values = subsample([rows], DRAWN_ROWS, 0).dense()
    centre = np.quantile(values, 0.5, axis=0, method="lower")
    for j, column in enumerate(rows.columns):
        if column.levels is not None:
            centre[j] = np.bincount(values[:, j].astype(int)).argmax()
    mesh = np.meshgrid(*(scale.grid for scale in scales))
    points = np.tile(centre, (mesh[0].size, 1))
    points[:, [scale.column for scale in scales]] = np.column_stack([axis.ravel() for axis in mesh])
    return Sample(points, "the grid", rows.columns)


def draw_dots(ax: Axes, across: Floats, up: Floats, alpha: float = 0.5, **style: Any) -> Any:
    return ax.scatter(across, up, linewidths=0, alpha=alpha, **style)


def draw_surface(ax: Axes, across: Scale, up: Scale, values: Floats, name: str) -> None:
    values = values.reshape(len(up.grid), len(across.grid))
    reach = 1.4 * np.abs(values).max() or 1.0
    surface = ax.pcolormesh(
        across.edges, up.edges, values, vmin=-reach, vmax=reach, cmap="RdBu_r", rasterized=True
    )
    ax.figure.colorbar(surface, ax=ax, label=name, format="%.2g")
    across.label(ax, "x")
    up.label(ax, "y")
