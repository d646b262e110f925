"""The picture of `--plot`: the verdict, the strongest columns, and where they differ or depend."""

from __future__ import annotations

import io
from dataclasses import replace
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from .. import plot
from .._embedding import CovarianceOperator
from .._hypothesis.independence.result import IndependenceResult
from .._hypothesis.independence.witness import JointWitness
from .._hypothesis.screening import Screening
from .._hypothesis.several.result import KSampleResult
from .._hypothesis.two_sample.base import KeptRows
from .._hypothesis.two_sample.result import TwoSampleResult
from .._samples import Sample, pool, subsample
from ..plot.canvas import DRAWN_ROWS
from ..plot.witnesses import drawn_sides
from .report import Report


def format_of(path: str) -> str:
    if (form := Path(path).suffix[1:].lower()) not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot: {path} must end in a format, such as .png, .pdf or .svg")
    return form


def draw(report: Report, form: str) -> bytes:
    panels = 3 if report.screening else 2
    figure = Figure(figsize=(5.5 * panels, 4.4), layout="constrained")
    axes = figure.subplots(1, panels)
    plot.null_distribution(report.result, ax=axes[0])
    result, names = report.result, [sample.name for sample in report.rows.samples]
    if report.screening:
        plot.screening(report.screening, level=report.level, ax=axes[1])
    if isinstance(result, KSampleResult):
        plot.distances(result, level=report.level, ax=axes[-1])
    elif report.screening:
        if report.rejected and result.finding and result.finding.kind not in ("column", "kernel"):
            plot.witness(result, labels=(names[0], names[1]), ax=axes[2])
        else:
            _draw_strongest(report, report.screening, axes[2])
    else:
        plot.witness(result, columns=(0, 0), ax=axes[1])
    content = io.BytesIO()
    try:
        figure.savefig(content, format=form, dpi=120)
    except RuntimeError as error:  # as when .pgf finds no TeX
        raise ValueError(f"--plot: {error}") from None
    return content.getvalue()


def _draw_strongest(report: Report, screening: Screening, ax: Axes) -> None:
    """The witness of one column alone, which shows more than a slice through all of them."""
    j, result = screening._order()[0], report.result
    name, kernel = str(screening.columns[j]), screening.kernels[j]
    if isinstance(result, TwoSampleResult):
        x, y = (_column_named(side, name) for side in drawn_sides(result))
        kept = KeptRows(pool([x, y]), len(x))
        alone = replace(
            result,
            witness=kept.witness(kernel),
            _rows=kept.rows,
            _from_x=len(x),
            finding=None,
            _scores=None,
        )
        first, second = (sample.name for sample in report.rows.samples)
        plot.witness(alone, labels=(first, second), ax=ax)
    else:
        assert isinstance(result, IndependenceResult)
        # The same seed draws the same rows from x and from y. Their gaps have been filled.
        x, y = (subsample([side], DRAWN_ROWS, 0) for side in result._rows)
        x, y = _column_named(x, name), replace(y, origin=None)
        witness = JointWitness(CovarianceOperator(kernel[0], kernel[1], True, x, y))
        plot.witness(replace(result, witness=witness, _rows=(x, y)), columns=(0, 0), ax=ax)


def _column_named(rows: Sample, name: str) -> Sample:
    return replace(rows.select(rows.positions([name])), origin=None)
