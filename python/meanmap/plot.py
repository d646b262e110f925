"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ._types import Floats
from .embedding import Embedding
from .mmd import TwoSampleResult
from .samples import Sample, subsample
from .testing.result import TestResult

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError(
        "meanmap.plot needs matplotlib, the 'plot' extra: pip install matplotlib"
    ) from error

__all__ = ["null_distribution", "witness"]

_RED, _BLUE = "#b2182b", "#2166ac"
_DRAWN_ROWS = 2000


def null_distribution(result: TestResult, *, ax: Axes | None = None) -> Axes:
    """Draw the statistic under resampling, with the observed value marked.

    Examples
    --------
    >>> ax = mm.plot.null_distribution(mm.mmd_test(range(20), range(5, 25), rng=0))
    """
    ax = _axes(ax)
    values = result.null_distribution
    # Statistics that tie up to rounding leave no room for bins.
    margin = 1e-9 * np.abs(values).max()
    ax.hist(
        values,
        bins=40,
        range=(values.min() - margin, values.max() + margin),
        color="0.7",
        label="by chance",
    )
    ax.axvline(result.statistic, color=_RED, linewidth=2, label="observed")
    ax.set(xlabel=result.estimator, ylabel="resamples", title=f"p = {result.pvalue:.3g}")
    ax.legend()
    return ax


def witness(
    result: TwoSampleResult,
    *,
    columns: int | str | Sequence[int | str] | None = None,
    labels: tuple[str, str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw the witness function over the two samples, in one or two dimensions.

    It evaluates the witness on a grid of at most 6,400 points.

    Parameters
    ----------
    result : TwoSampleResult
    columns : int, str or a pair of them, optional
        The numeric columns to draw, needed if there are more than two. The others are held at a
        central row's values, so the picture is a slice of the witness.
    labels : pair of str
        The names of the samples in the legend.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> ax = mm.plot.witness(mm.mmd_test(range(20), range(5, 25), rng=0))
    """
    rows = result._rows
    shown = _positions(rows, columns)
    sides = np.split(np.arange(len(rows)), [result._from_x])
    points = [_dense(subsample([rows.take(side)], _DRAWN_ROWS, 0))[:, shown] for side in sides]
    grids = [_grid(values, 400 if len(shown) == 1 else 80) for values in np.concatenate(points).T]
    values = _slice(result.witness, rows, shown, grids)

    ax = _axes(ax)
    if len(shown) == 1:
        handles = _draw_curve(ax, grids[0], values, points)
        labels = (*labels, "witness")  # type: ignore[assignment]
    else:
        _draw_surface(ax, grids, values)
        handles = [
            ax.scatter(*p.T, s=8, c=c, linewidths=0, alpha=0.7)
            for p, c in zip(points, (_RED, _BLUE), strict=True)
        ]
        ax.set_ylabel(_name(rows, shown[1]), parse_math=False)
    ax.set_xlabel(_name(rows, shown[0]), parse_math=False)
    ax.set_title(
        "Witness" + (", with the other columns held fixed" if rows.width > len(shown) else "")
    )
    for text in ax.legend(handles, list(map(str, labels))).get_texts():
        text.set_parse_math(False)
    return ax


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _name(rows: Sample, j: int) -> str:
    name: Hashable = rows.column(j).name
    return str(name) if name is not None else f"column {j}" if rows.width > 1 else "value"


def _dense(rows: Sample) -> Floats:
    return np.asarray(rows.values.toarray() if rows.sparse else rows.values, np.float64)


def _positions(rows: Sample, columns: int | str | Sequence[int | str] | None) -> list[int]:
    if columns is None:
        shown = list(range(rows.width))
    else:
        shown = list(rows.positions([columns] if isinstance(columns, (int, str)) else columns))
    if len(shown) not in (1, 2):
        raise ValueError(
            f"a witness is drawn over one or two columns, not {len(shown)}: pass columns="
        )
    for j in shown:
        if rows.column(j).levels is not None:
            raise TypeError(
                f"column {rows.label(j)!r} holds labels, but a witness is drawn over numbers"
            )
    return shown


def _grid(values: Floats, size: int) -> Floats:
    low, high = np.quantile(values, [0.002, 0.998])
    margin = 0.08 * (high - low) or 1.0
    return np.linspace(low - margin, high + margin, size)


def _slice(function: Embedding, rows: Sample, shown: list[int], grids: list[Floats]) -> Floats:
    """The function on a grid over the shown columns, with every other at one of its middle values."""
    centre = np.quantile(_dense(subsample([rows], _DRAWN_ROWS, 0)), 0.5, axis=0, method="lower")
    mesh = np.meshgrid(*grids)
    z = np.tile(centre, (mesh[0].size, 1))
    z[:, shown] = np.column_stack([axis.ravel() for axis in mesh])
    return function._at(Sample(z, "the grid", rows.columns)).reshape(mesh[0].shape)


def _draw_curve(ax: Axes, grid: Floats, values: Floats, points: list[Floats]) -> list[Any]:
    bins = np.linspace(grid[0], grid[-1], 41).tolist()
    behind: Any = ax.twinx()
    handles: list[Any] = [
        behind.hist(p[:, 0], bins, weights=np.full(len(p), 1 / len(p)), color=c, alpha=0.3)[2]
        for p, c in zip(points, (_RED, _BLUE), strict=True)
    ]
    behind.set_ylabel("share of rows")
    ax.set_zorder(behind.get_zorder() + 1)
    ax.patch.set_visible(False)
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.set_ylabel("witness")
    return [*handles, *ax.plot(grid, values, color="black")]


def _draw_surface(ax: Axes, grids: list[Floats], values: Floats) -> None:
    reach = np.abs(values).max() or 1.0
    surface = ax.contourf(
        *grids, values, levels=np.linspace(-1.4 * reach, 1.4 * reach, 22), cmap="RdBu_r"
    )
    ax.figure.colorbar(surface, ax=ax, label="witness", format="%.2g")
    ax.set(xlim=grids[0][[0, -1]], ylim=grids[1][[0, -1]])
