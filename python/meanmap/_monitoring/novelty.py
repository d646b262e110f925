"""What a reference never had: labels, gaps and later dates."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._hypothesis.finding import listed
from .._samples import Column, Sample, match
from .._samples.gaps import GAP
from .._types import Array, Integers
from .cells import MISSING, OTHER
from .lens import Lens
from .summary import Summary


def strangers(lens: Lens, known: Sample, rows: Sample) -> Array:
    """By row and by the cells' column: whether the `known` rows lack its label."""
    flags = np.zeros((len(rows), len(lens.cells)), bool)
    if lens.cells.labels:
        a, b = match([known, rows])
        for i in lens.cells.labels:
            j = lens.cells.positions[i]
            flags[:, i] = np.isin(b.values[:, j], a.values[:, j], invert=True)
    return flags


def own_strangers(lens: Lens, rows: Sample, groups: Integers) -> Array:
    """The same against the other groups' rows: Good and Turing's estimate for a new one."""
    flags = np.zeros((len(rows), len(lens.cells)), bool)
    for i in lens.cells.labels:
        codes, count = rows.values[:, lens.cells.positions[i]].astype(np.int64), groups.max() + 1
        flags[:, i] = np.bincount(np.unique(codes * count + groups) // count)[codes] == 1
    return flags


def beside_flags(points: Sample, flags: Array) -> Sample:
    more = (Column("boolean", ("new", j) if points.names else None) for j in range(flags.shape[1]))
    return replace(
        points, values=np.hstack([points.values, flags]), columns=(*points.columns, *more)
    )


def novelties(lens: Lens, x: Summary, y: Summary) -> list[str]:
    """As notes."""
    notes = []
    for i, (j, title) in enumerate(zip(lens.cells.positions, lens.kinds, strict=False)):
        if (gaps := int(y.counts[i, MISSING])) and not x.counts[i, MISSING]:
            counted = f"{gaps:,} gap{'s' * (gaps > 1)}"
            notes.append(f"Column {title!r} has {counted}, and had none in the reference.")
        known, levels = x.rows.column(j).levels, y.rows.column(j).levels
        if i in lens.cells.labels and known is not None and levels is not None:
            if not x.whole and x.counts[i, OTHER]:  # it may have had labels that were not kept
                continue
            if new := sorted({*levels} - {*known, GAP}, key=str):
                names = listed([f"{label!r:.40}" for label in new], 4)
                notes.append(f"Column {title!r} has labels new to the reference: {names}.")
    return notes if len(notes) <= 6 else [*notes[:5], f"So do {len(notes) - 5:,} more columns."]


def later_dates(x: Sample, y: Sample) -> list[str]:
    return [
        f"Every date of column {x.title(j)!r} is later than the reference's, so every period "
        "differs in it: leave it out, unless that is the question."
        for j in range(x.width)
        if x.column(j).kind == "date"
        and np.fmin.reduce(y.values[:, j]) > np.fmax.reduce(x.values[:, j])
    ]
