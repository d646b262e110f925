"""Pictures of an embedding and of a conditional distribution."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from .._types import Columns
from ..conditional import ConditionalEmbedding
from ..embedding import Embedding
from ..embedding.distribution import check_levels, one_column
from .canvas import (
    BLUE,
    DRAWN_ROWS,
    RED,
    Scale,
    axes,
    draw_surface,
    legend,
    pick_columns,
    slice_through,
)


def embedding(function: Embedding, *, columns: Columns = None, ax: Axes | None = None) -> Axes:
    """Draw an embedding over one or two columns, with its heaviest points sized by their weights.

    Positive weights are red and negative ones blue. Other columns are held at central values.

    Examples
    --------
    >>> ax = mm.plot.embedding(mm.embed([0, 1, 5], kernel=mm.Gaussian(1.0)))
    """
    shown = pick_columns(function._sample, columns, 2)
    scales = [Scale.of(function._sample, j, 400 if len(shown) == 1 else 120) for j in shown]
    values = function._at(slice_through(*scales))
    heaviest = np.argsort(np.abs(function.weights))[-DRAWN_ROWS:]
    weights = function.weights[heaviest]
    places = [scale.locate(function._sample.take(heaviest)) for scale in scales]
    ax = axes(ax)
    if len(scales) == 1:
        ax.plot(scales[0].places, values, "ko" if scales[0].discrete else "k-")
        scales[0].label(ax, "x")
        ax.set_ylabel("embedding")
        places.append(np.zeros(len(weights)))
    else:
        draw_surface(ax, scales[0], scales[1], values.reshape(-1, len(scales[0].grid)), "embedding")
    sizes = 25 * np.abs(weights) / (np.abs(weights).max() or 1)
    ax.scatter(
        places[0],
        places[1],
        s=sizes,
        c=np.where(weights > 0, RED, BLUE).tolist(),
        linewidths=0,
        alpha=0.5,
    )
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
    across = Scale.of(
        x, one_column(x, x_column, "X is drawn along one axis", "x_column"), 200, margin=0
    )
    j = one_column(y, y_column, "Y is drawn along one axis", "y_column")
    queries, widths = slice_through(across), np.sort(check_levels(coverage).ravel())[::-1]
    bands = model._quantiles(
        0.5 + np.outer([-0.5, 0.5], widths), queries, None if y.width == 1 else j, None
    )
    ax = axes(ax)
    drawn, up = np.arange(0, len(x), len(x) // DRAWN_ROWS + 1), Scale.of(y, j, 200)
    ax.scatter(
        across.locate(x.take(drawn)),
        up.locate(y.take(drawn)),
        s=5,
        c="0.4",
        linewidths=0,
        alpha=0.5,
    )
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
    means = model._means([j])(queries, None)
    legend(
        ax,
        [*handles, *ax.plot(across.places, means, "o" if across.discrete else "-", color=RED)],
        [*(f"central {w:.0%}" for w in widths), "mean"],
    )
    across.label(ax, "x")
    up.label(ax, "y")
    return ax
