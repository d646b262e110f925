"""Dates and durations as seconds, whether they are typed or come as labels."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Any

import numpy as np

from .._types import Array, Floats
from .containers import is_a
from .sample import ISO_DATE, Column, Sample, spells_date

_EPOCH, _SECOND = np.datetime64(0, "s"), np.timedelta64(1, "s")


def to_seconds(values: Array) -> Floats:
    """The same time gives the same bits in any unit."""
    values = values - _EPOCH if values.dtype.kind == "M" else values
    if np.datetime_data(values.dtype)[0] != "ns":
        return np.asarray(values / _SECOND)
    whole = values.astype("m8[us]")
    return np.asarray(whole / _SECOND + (values - whole) / _SECOND)


def seconds_of(item: Any) -> float:
    """Of a date or a duration."""
    if hasattr(item, "asm8"):  # pandas' own have nanoseconds
        return float(to_seconds(np.asarray(item.asm8)))
    if getattr(item, "tzinfo", None) is not None:
        return float(item.timestamp())
    if isinstance(item, tuple):  # an Arrow interval, with months of 30 days as in SQL
        months, days, nanoseconds = item
        item = timedelta(30 * months + days, microseconds=nanoseconds // 1000)
    if isinstance(item, timedelta):
        return item.total_seconds()
    return float(
        to_seconds(np.asarray(item if isinstance(item, np.generic) else np.datetime64(item)))
    )


def with_times(sample: Sample, model: Sample | None, *, text: bool) -> Sample:
    """Read labels as times where all of a column's are: times of day, periods, and ISO `text`.

    A column that `model` has too follows it, so that a few rows are read as the whole was.
    """
    if not sample.has_labels:
        return sample
    values, columns = sample.values, list(sample.columns)
    for j, (column, kind) in enumerate(zip(columns, _kinds_in(model, sample), strict=True)):
        if column.levels is None or column.declared or kind == "category":
            continue
        if read := _as_times(column.levels.tolist(), text or kind == "date"):
            seconds, timed = read
            codes = np.nan_to_num(values[:, j], nan=-1).astype(np.intp)
            values[:, j] = np.append(seconds, np.nan)[codes]
            columns[j] = replace(timed, name=column.name, title=column.title)
    return replace(sample, columns=tuple(columns))


def _kinds_in(model: Sample | None, sample: Sample) -> Sequence[str | None]:
    if model is not None and model.names and sample.names:
        kinds = {column.name: column.kind for column in model.columns}
        return [kinds.get(name) for name in sample.names]
    if model is not None and model.width == sample.width:
        return [model.column(j).kind for j in range(sample.width)]
    return [None] * sample.width


def _as_times(labels: list[Any], text: bool) -> tuple[Any, Column] | None:
    if all(isinstance(label, time) for label in labels):
        return list(map(_since_midnight, labels)), Column("duration")
    if all(is_a(label, "pandas", "Period") for label in labels):
        return [seconds_of(label.start_time) for label in labels], Column("date")
    if text and all(map(spells_date, labels)):
        with suppress(ValueError):  # such as a 13th month
            return _parse(labels)
    return None


def _since_midnight(clock: time) -> float:
    local = datetime.combine(datetime.min, clock, None) - datetime.min
    return (local - (clock.utcoffset() or timedelta())).total_seconds()


def _parse(texts: list[str]) -> tuple[Any, Column] | None:
    """Times with a zone cannot be placed among times without one."""
    zoned = {found["zone"] is not None for found in map(ISO_DATE.fullmatch, texts) if found}
    if zoned == {False}:
        return to_seconds(np.array(texts, "M8[us]")), Column("date")
    if zoned == {True}:
        times = list(map(datetime.fromisoformat, texts))
        return list(map(datetime.timestamp, times)), Column("date", zone=str(times[0].tzinfo))
    return None
