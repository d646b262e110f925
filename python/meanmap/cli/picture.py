"""The picture of `--plot`: the verdict, the strongest columns, and where they differ or depend."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from .. import plot
from ..independence import hsic_test
from ..mmd import mmd_test
from ..plot.canvas import DRAWN_ROWS
from ..samples import subsample
from ..testing.screening import Screening
from .report import Report
from .rows import Rows


def check_path(path: str) -> None:
    """Refuse before the test what would fail after it."""
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot: {path} must end in a format, such as .png, .pdf or .svg")
    if not Path(path).parent.is_dir():
        raise ValueError(f"--plot: there is no folder {Path(path).parent}")


def draw(report: Report, path: str) -> None:
    panels = 3 if report.screening else 2
    figure = Figure(figsize=(5.5 * panels, 4.4), layout="constrained")
    axes = figure.subplots(1, panels)
    plot.null_distribution(report.result, ax=axes[0])
    if report.screening:
        plot.screening(report.screening, level=report.level, ax=axes[1])
        _draw_strongest(report.rows, report.screening, axes[2])
    else:
        plot.witness(report.result, columns=(0, 0), ax=axes[1])
    figure.savefig(path, dpi=120)


def _draw_strongest(rows: Rows, screening: Screening, ax: Axes) -> None:
    """The witness of one column alone, which shows more than a slice through all of them."""
    j = screening._order()[0]
    name, kernel = str(screening.columns[j]), screening.kernels[j]
    # The same seed draws the same rows from x and from y.
    sides = rows.of("compared") or rows.of("x") + rows.of("y")
    x, y = (replace(subsample([side], DRAWN_ROWS, 0), origin=None) for side in sides)
    x = x.select(x.positions([name]))
    if isinstance(kernel, tuple):
        paired = hsic_test(x, y, kernel=kernel[0], kernel_y=kernel[1], n_resamples=1, rng=0)
        plot.witness(paired, columns=(0, 0), ax=ax)
    else:
        alone = mmd_test(x, y.select(y.positions([name])), kernel=kernel, n_resamples=1, rng=0)
        plot.witness(alone, labels=(x.name, y.name), ax=ax)
