"""A picture of which columns a conditional embedding depends on."""

from __future__ import annotations

from matplotlib.axes import Axes

from .. import _checks
from .._conditional.model import ConditionalEmbedding
from .._printing import printable_lines
from .canvas import BLUE, axes


def relevance(model: ConditionalEmbedding, *, count: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the `count` largest weights of `ConditionalEmbedding.relevance`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 4))
    >>> ax = mm.plot.relevance(mm.conditional_embedding(x, x[:, 1] + x[:, 2] / 3, rng=0))
    """
    weights = model.relevance
    columns = sorted(weights, key=lambda column: -weights[column])[: _checks.count(count, "count")]
    ax = axes(ax)
    bars = ax.barh(range(len(columns)), [weights[column] for column in columns], color=BLUE)
    ax.bar_label(bars, fmt="%.2f", padding=3)
    ax.set_yticks(range(len(columns)), list(map(printable_lines, columns)), parse_math=False)
    ax.invert_yaxis()
    title = "Most relevant columns" if any(weights.values()) else "No column was found to matter"
    ax.set(xlim=(0, 1.12), xlabel="relevance", title=title)
    return ax
