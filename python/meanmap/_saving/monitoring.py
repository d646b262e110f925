"""The records of references, their results and their monitors, which `schema` lists."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Literal

from .._kernels import Kernel
from .._lowrank.basis import Basis
from .._monitoring.alarms import Alarm, Run
from .._monitoring.baseline import Baseline
from .._monitoring.calendar import Calendar, Unit
from .._monitoring.cells import CELLS, CUTS, Cells
from .._monitoring.change_points import ChangePoints
from .._monitoring.charts import Charts
from .._monitoring.comparison import Comparison
from .._monitoring.distance import Distance
from .._monitoring.history import History
from .._monitoring.kernel import FrozenKernel
from .._monitoring.layout import Layout
from .._monitoring.lens import Lens
from .._monitoring.monitor import Monitor
from .._monitoring.reference import Reference
from .._monitoring.scoring import Scoring
from .._monitoring.segments import Relation, Segment
from .._monitoring.summary import Summary
from .._samples import Sample
from .records import INDICES, MATRIX, VECTOR, Record
from .shapes import are_finite, are_indices, is_count


def _lens(lens: Lens) -> bool:
    width, cells = lens.layout.example.width, lens.cells
    return (
        len(lens.kernel.fills) == width
        and lens.kernel.plain.resolved
        and are_indices([*lens.kernel.gappy, *cells.positions], width)
        and all(
            (lens.layout.example.column(j).levels is None)
            != (i in cells.labels or i in cells.texts)
            for i, j in enumerate(cells.positions)
        )
    )


def _calendar(c: Calendar) -> bool:
    if c.unit in ("rows", "months"):
        return 1 <= c.length < 2**62
    return c.unit == "values" or 0 < c.length < math.inf


def _seen_through(reference: Reference, summary: Summary) -> bool:
    lens = reference._lens
    return (
        summary.rows.width == lens.layout.example.width
        and summary.mean.shape == (reference._basis.rank,)
        and summary.counts.shape == (len(lens.cells), CELLS)
    )


def _reference(r: Reference) -> bool:
    ranks = r._baseline is None or len(r._baseline.noise) - 1 == len(r._baseline.novelty) == len(
        r._lens.cells
    )
    return ranks and r._seed >= 0 and _seen_through(r, r._summary)


def _distance(d: Distance) -> bool:
    return (
        d.traces.shape == (2, 2)
        and len(d.sizes) == len(d.variances) == 2
        and are_finite(d.value, d.variances)
        and are_finite(d.sizes, least=2)
        and are_finite(d.traces, d.leading, d.slope, d.excess, least=0)
    )


def _comparison(c: Comparison) -> bool:
    settings = are_finite(c.margin, least=0) and c._seed >= 0 and is_count(c._n_resamples - 1)
    return settings and _seen_through(c.reference, c._batch)


def _scoring(s: Scoring) -> bool:
    columns = len(s.lens.cells)
    return (
        len(s.whitening) == s.basis.rank + 1
        and len(s.centres) == len(s.scales) == len(s.flags) == columns
        and s.directions.shape == (columns + 1, len(s.about))
        and are_indices(s.about + 1, columns + 1)
        and len(s.gains) == sum(s.widths)
        and s.known.keys() <= s.lens.cells.labels.keys()
    )


def _charts(c: Charts) -> bool:
    charts = len(c.widths) * len(c.decays)
    fits = len(c.powers) == len(c.widths) and c.widths.sum() == len(c.centre)
    return bool(fits and len(c.thresholds) == charts and set(c.powers) <= {2, 8})


def _monitor(m: Monitor) -> bool:
    scores, columns = len(m._scoring.gains), len(m._scoring.centres)
    return (
        is_count(m.rows)
        and m._means.shape == (len(m._charts.decays), scores)
        and len(m._charts.centre) == scores
        and m._counts.shape == (columns, CELLS)
        and all((r.scores.shape[1], r.readings.shape[1]) == (scores, columns) for r in m._recent)
        and all(are_indices(r.numbers, m.rows) for r in m._recent)
    )


_NOTES = tuple[str, ...]
RECORDS = (
    Record(
        "layout",
        Layout,
        lambda own: len(own.example) == 1 and are_indices(own.blank, own.example.width),
        example=Sample,
        left_out=dict[int, Hashable],
        nan_policy=Literal["raise", "omit", "keep"],
        blank=tuple[int, ...],
    ),
    Record("frozen_kernel", FrozenKernel, plain=Kernel, fills=VECTOR, gappy=tuple[int, ...]),
    Record(
        "cells",
        Cells,
        lambda c: c.cuts.shape == (len(c), CUTS) and are_indices([*c.labels, *c.texts], len(c)),
        positions=tuple[int, ...],
        cuts=MATRIX,
        labels=dict[int, tuple[Hashable, ...]],
        texts=frozenset[int],
    ),
    Record("lens", Lens, _lens, layout=Layout, kernel=FrozenKernel, cells=Cells, default=bool),
    Record(
        "calendar",
        Calendar,
        _calendar,
        column=Hashable,
        unit=Unit,
        length=float,
        zone=str | None,
    ),
    Record(
        "rows_summary",
        Summary,
        lambda s: 2 <= len(s.rows) <= s.size and is_count(s.size) and are_finite(s.counts, least=0),
        size=int,
        rows=Sample,
        mean=VECTOR,
        counts=MATRIX,
    ),
    Record(
        "baseline",
        Baseline,
        lambda b: (
            b.distances.shape == (len(b.starts), len(b.noise)) == (len(b.sizes), len(b.noise))
        ),
        starts=tuple[Hashable, ...],
        sizes=VECTOR,
        distances=MATRIX,
        noise=VECTOR,
        trace=float,
        novelty=VECTOR,
    ),
    Record(
        "reference",
        Reference,
        _reference,
        _lens=Lens,
        _basis=Basis,
        _summary=Summary,
        _calendar=Calendar | None,
        _baseline=Baseline | None,
        _alike=bool,
        _seed=int,
        notes=_NOTES,
    ),
    Record(
        "distance",
        Distance,
        _distance,
        value=float,
        sizes=VECTOR,
        traces=MATRIX,
        variances=VECTOR,
        leading=float,
        slope=float,
        excess=float,
    ),
    Record(
        "comparison",
        Comparison,
        _comparison,
        reference=Reference,
        margin=float,
        period=Hashable,
        _batch=Summary,
        _distance=Distance,
        _n_resamples=int,
        _seed=int,
        _notes=_NOTES,
    ),
    Record("history", History, len, comparisons=tuple[Comparison, ...], notes=_NOTES),
    Record(
        "segment",
        Segment,
        text=str,
        conditions=tuple[tuple[Hashable, Relation, Hashable], ...],
        column=Hashable,
        shares=tuple[float, float],
        score=float,
    ),
    Record(
        "scoring",
        Scoring,
        _scoring,
        lens=Lens,
        basis=Basis,
        known=dict[int, frozenset[Hashable]],
        whitening=MATRIX,
        cap=float,
        centres=VECTOR,
        scales=VECTOR,
        directions=MATRIX,
        flags=INDICES,
        gains=VECTOR,
        about=INDICES,
    ),
    Record(
        "charts",
        Charts,
        _charts,
        widths=INDICES,
        powers=INDICES,
        decays=VECTOR,
        centre=VECTOR,
        thresholds=VECTOR,
    ),
    Record(
        "run",
        Run,
        lambda r: len(r.numbers) == len(r.scores) == len(r.readings),
        numbers=INDICES,
        scores=MATRIX,
        readings=MATRIX,
    ),
    Record(
        "monitor",
        Monitor,
        _monitor,
        run_length=float,
        rows=int,
        _scoring=Scoring,
        _charts=Charts,
        _counts=MATRIX,
        _means=MATRIX,
        _recent=tuple[Run, ...],
    ),
    Record("alarm", Alarm, row=int, start=int, columns=tuple[Hashable, ...]),
    Record(
        "change_points",
        ChangePoints,
        lambda c: len(c.indices) == len(c.pvalues) and are_indices(c.indices, c.size),
        indices=INDICES,
        pvalues=VECTOR,
        level=float,
        size=int,
        kernel=Kernel,
        block_length=int,
        notes=_NOTES,
    ),
)
