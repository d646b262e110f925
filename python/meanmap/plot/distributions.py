"""Pictures of an embedding and of a conditional distribution."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from .._conditional.model import ConditionalEmbedding
from .._embedding import Embedding
from .._embedding.distribution import check_levels, one_column
from .._runtime import Control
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
    pick_scales,
    slice_through,
)


def embedding(function: Embedding, *, columns: Columns = None, ax: Axes | None = None) -> Axes:
    """Draw an embedding over one or two columns, with its heaviest points sized by their weights.

    Positive weights are red and negative ones blue. Other columns are held at central values.

    Examples
    --------
    >>> ax = mm.plot.embedding(mm.embed([0, 1, 5], kernel=mm.Gaussian(1.0)))
    """
    scales = pick_scales(function._sample, columns)
    values = function._at(slice_through(*scales))
    ties = np.random.default_rng(0).random(len(function.weights))  # the rows may be sorted
    heaviest = np.lexsort((ties, np.abs(function.weights)))[-DRAWN_ROWS:]
    weights = function.weights[heaviest]
    places = [scale.locate(function._sample.take(heaviest)) for scale in scales]
    ax = axes(ax)
    if len(scales) == 1:
        ax.plot(scales[0].places, values, "ko" if scales[0].discrete else "k-")
        scales[0].label(ax, "x")
        ax.set_ylabel("embedding")
        places.append(np.zeros(len(weights)))
    else:
        draw_surface(ax, scales[0], scales[1], values, "embedding")
    sizes = 25 * np.abs(weights) / (np.abs(weights).max() or 1)
    draw_dots(ax, places[0], places[1], s=sizes, c=np.where(weights > 0, RED, BLUE).tolist())
    return ax


def conditional(
    model: ConditionalEmbedding,
    *,
    x_column: int | str | None = None,
    y_column: int | str | None = None,
    coverage: Sequence[float] = (0.5, 0.9),
    ax: Axes | None = None,
) -> Axes:
    """Draw the conditional mean and central quantile bands of one column of Y along one of X.

    Other columns of X are held at central values.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> ax = mm.plot.conditional(mm.conditional_embedding(x, x + noise, rng=0))
    """
    x, y = model._x, model._y
    j_x = one_column(x, x_column, "X is drawn along one axis", "x_column")
    j_y = one_column(y, y_column, "Y is drawn along one axis", "y_column")
    across, up = Scale.of(x, j_x, 200, margin=0), Scale.of(y, j_y, 200)
    queries, widths = slice_through(across), np.sort(check_levels(coverage).ravel())[::-1]
    levels = 0.5 + np.outer([-0.5, 0.5], widths)
    bands = model._quantiles(levels, queries, None if y.width == 1 else j_y, None)
    ax = axes(ax)
    dots = across.locate(x.thinned(DRAWN_ROWS)), up.locate(y.thinned(DRAWN_ROWS))
    draw_dots(ax, *dots, s=5, c="0.4")
    handles = [
        ax.fill_between(
            across.places,
            bands[:, 0, i],
            bands[:, 1, i],
            step="mid" if across.discrete else None,
            color=BLUE,
            alpha=0.2 + 0.15 * i,
            linewidth=0,
        )
        for i in range(len(widths))
    ]
    means = model._means([j_y])(queries, Control())
    curve = ax.plot(across.places, means, "o" if across.discrete else "-", color=RED)
    legend(ax, [*handles, *curve], [*(f"central {w:.0%}" for w in widths), "mean"])
    across.label(ax, "x")
    up.label(ax, "y")
    return ax
