"""Pictures of what belief propagation infers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._embedding.distribution import one_column
from .._printing import printable_lines
from .canvas import BLUE, GREY, Scale, axes, legend

if TYPE_CHECKING:
    from ..bp import Beliefs


def belief(
    beliefs: Beliefs, index: int = 0, *, column: int | str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the belief of one query or node along one column, beside the training marginal.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> tree = mm.bp.learn_tree({"x": x, "y": x**2 + noise / 3}, [("x", "y")], rng=0)
    >>> ax = mm.plot.belief(tree.infer({"y": [2.0]})["x"])
    """
    rows, chosen = beliefs._rows, beliefs[index]
    scale = Scale.of(rows, one_column(rows, column, "a belief is drawn along one axis"), 50)
    ax, widths = axes(ax), np.diff(scale.edges)
    prior = np.histogram(scale.locate(rows), scale.edges)[0] / len(rows)
    masses = np.histogram(scale.locate(chosen._sample), scale.edges, weights=chosen.weights)[0]
    handles = [
        ax.stairs(masses / widths, scale.edges, fill=True, color=BLUE, alpha=0.7),
        ax.stairs(prior / widths, scale.edges, color=GREY, linewidth=2),
    ]
    legend(ax, handles, ["belief", "marginal"])
    scale.label(ax, "x")
    ax.set_ylabel("probability" if scale.discrete else "density")
    return ax


def field(
    beliefs: Beliefs,
    shape: tuple[int, int],
    *,
    column: int | str | None = None,
    ax: Sequence[Axes] | None = None,
) -> tuple[Axes, Axes]:
    """Draw a grid's means and standard deviations, on a pair of axes.

    For labels it draws the likeliest one, and the chance that it is wrong.

    Examples
    --------
    >>> clean = np.sin(np.add.outer(np.arange(20), np.arange(30)) / 5).ravel()
    >>> noisy, edges = np.random.default_rng(0).normal(clean, 0.5), mm.bp.grid_edges((20, 30))
    >>> beliefs = mm.bp.learn_field(clean, noisy, edges, rng=0).infer(noisy, edges)
    >>> left, right = mm.plot.field(beliefs, (20, 30))
    """
    if len(shape) != 2 or math.prod(shape) != len(beliefs):
        raise ValueError(f"shape must be the height and width of {len(beliefs):,} nodes: {shape}")
    rows = beliefs._rows
    j = one_column(rows, column, "a field is drawn for one column")
    panels = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")[1] if ax is None else ax
    left, right = panels
    if rows.column(j).levels is not None or beliefs.kernel._discrete:
        chances, classes = beliefs.probabilities(column=j), beliefs.classes(column=j)
        colours = plt.get_cmap("turbo", len(classes))
        likeliest = chances.argmax(axis=1).reshape(shape)
        image = left.imshow(likeliest, colours, vmin=-0.5, vmax=len(classes) - 0.5)
        ticks = range(0, len(classes), len(classes) // 20 + 1)
        names = [printable_lines(classes[i])[:20] for i in ticks]
        left.figure.colorbar(image, ax=left).set_ticks(ticks, labels=names, parse_math=False)
        doubt, titles = 1 - chances.max(axis=1), ("likeliest label", "chance of another")
    else:
        left.figure.colorbar(left.imshow(beliefs.mean(columns=[j]).reshape(shape)), ax=left)
        doubt, titles = beliefs.std(columns=[j]), ("mean", "standard deviation")
    right.figure.colorbar(right.imshow(doubt.reshape(shape), "magma"), ax=right)
    for panel, title in zip((left, right), titles, strict=True):
        panel.set(title=title, xticks=[], yticks=[])
    return left, right
