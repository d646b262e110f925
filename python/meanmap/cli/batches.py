"""A file's rows, with their columns read as those of a reference were."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from .._monitoring.reference import Reference
from .._notes import note
from .._samples import Column, Sample
from . import agreement
from .columns import Columns
from .formats import opened
from .source import MISSING, Source, listed
from .table import as_label


def read_batch(frozen: Reference, source: Source, threads: int, time: Hashable = None) -> Sample:
    """The reference's columns under its names, and then that of the time."""
    layout = frozen._lens.layout
    with opened([source], threads) as columns:
        if not layout.example.names:
            return read_noted(columns, columns.tables[0].names, {})
        model = frozen._summary.rows.select(range(layout.example.width))
        wanted = [*model.names, *([] if time is None or time in model.names else [time])]
        if absent := [name for name in wanted if not columns.has(str(name))]:
            raise ValueError(f"{source} has no column {listed(absent)}, which the reference needs")
        names = [columns.find([str(name)], "the reference")[0] for name in wanted]
        known = {str(name) for name in layout.left_out.values()}
        if extra := [name for name in columns.others(names) if name not in known]:
            note(f"Columns that the reference lacks were left out: {listed(extra)}.")
        labels = {
            name: any(str(label).lower() in MISSING for label in column.levels)
            for name, column in zip(names, model.columns, strict=False)
            if column.levels is not None and not isinstance(column.levels[0], Real)
        }
        rows = read_noted(columns, names, labels)
    own_name = dict(zip(names, wanted, strict=True))
    agreement.check_guesses({own_name[n]: g for n, g in columns.guesses(0).items()}, model)
    renamed = [replace(column, name=own_name[str(column.name)]) for column in rows.columns]
    renamed[: model.width] = map(_spelled_as, renamed, model.columns)
    rows, model = replace(rows, columns=tuple(renamed)), replace(model, name="the reference")
    if source.ignore_case:
        rows = agreement.in_one_case([model, rows])[1]
    return _reconciled(rows, model, layout.blank)


def read_noted(columns: Columns, names: Sequence[str], labels: Mapping[str, bool]) -> Sample:
    if not names:
        raise ValueError("no column is left to watch")
    (rows,), (table,) = columns.read(names, labels), columns.tables
    spelled = [f"{table.names[j]!r} with {remark}" for j, remark in table.remarks.items() if remark]
    if spelled:
        rest = f", and {len(spelled) - 6:,} more" * (len(spelled) > 6)
        note(f"How {table.source} was read: {'; '.join(spelled[:6])}{rest}.")
    for text in columns.notes + agreement.case_twins([rows]):
        note(text)
    return rows


def _reconciled(rows: Sample, model: Sample, blank: Sequence[int]) -> Sample:
    """A column with no values, in either, has no kind yet."""
    kindless = {*blank, *np.flatnonzero(np.isnan(rows.values).all(axis=0))}
    if plain := [j for j, c in enumerate(model.columns) if c.levels is None and j not in kindless]:
        agreement.require_same_kinds(model.select(plain), rows.select(plain))
    rows, notes = agreement.rounded_alike(model, rows)
    twins = [] if agreement.case_twins([rows]) else agreement.case_twins([model, rows])
    for text in (*notes, *twins, *agreement.doubts(model, rows)):
        note(text)
    return rows


def _spelled_as(column: Column, model: Column) -> Column:
    """A file's labels are tidied text, but those of a reference from Python need not be."""
    if column.levels is None or model.levels is None:
        return column
    spellings = {as_label(str(label)): label for label in model.levels}
    levels = [spellings.get(label, label) for label in column.levels]
    return replace(column, levels=np.fromiter(levels, object, len(levels)))
