"""Single columns of any type, turned into numbers. A missing value becomes NaN."""

from __future__ import annotations

import datetime
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .._types import Array
from .sample import Column

_KINDS: list[tuple[Any, str]] = [
    ((bool, np.bool_), "boolean"),
    ((str, bytes), "category"),
    ((datetime.date, np.datetime64), "date"),
    ((datetime.timedelta, np.timedelta64), "duration"),
    ((Real, Decimal), "number"),
    ((complex, tuple), "other"),
    (Hashable, "category"),
]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")


def from_array(values: Array, name: Hashable, where: str) -> tuple[Array, Column]:
    if values.dtype.kind in "fiu":
        return values, Column("number", name)
    if values.dtype.kind == "b":
        return values, Column("boolean", name)
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s"), Column("date", name)
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s"), Column("duration", name)
    return from_objects(values.tolist(), name, where)


def from_series(series: Any, name: Hashable, where: str) -> tuple[Array, Column]:
    """Read a narwhals series."""
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype == nw.Float32:
        return np.asarray(series.to_numpy(), np.float32), Column("number", name)
    if dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean:
        kind: Any = "boolean" if dtype == nw.Boolean else "number"
        return series.cast(nw.Float64).to_numpy(), Column(kind, name)
    if dtype == nw.Datetime and dtype.time_zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values, column = from_array(series.to_numpy(), name, where)
        return values, replace(column, zone=dtype.time_zone)
    if dtype in (nw.Datetime, nw.Duration):
        return from_array(series.to_numpy(), name, where)
    items = series.to_list()
    for row in np.flatnonzero(series.is_null().to_numpy()):
        items[row] = None
    if dtype in (nw.Categorical, nw.Enum):
        return from_labels(items, name, declared=True)
    values, column = from_objects(items, name, where)
    levels = column.levels
    if levels is not None and all(isinstance(s, str) and _ISO_DATE.fullmatch(s) for s in levels):
        with suppress(ValueError):  # as from a CSV file
            return from_array(np.array(items, "M8[us]"), name, where)
    return values, column


def from_labels(
    items: Sequence[Any], name: Hashable, *, declared: bool = False
) -> tuple[Array, Column]:
    levels = [level for level in dict.fromkeys(items) if level is not None]
    codes: dict[Any, float] = {level: code for code, level in enumerate(levels)}
    codes[None] = np.nan
    values = np.fromiter(map(codes.__getitem__, items), np.float64, len(items))
    return values, Column("category", name, np.fromiter(levels, object, len(levels)), declared)


def from_objects(items: Sequence[Any], name: Hashable, where: str) -> tuple[Array, Column]:
    kind_of = {cls: _kind(cls) for cls in set(map(type, items))}
    if not all(issubclass(cls, str) for cls in kind_of):
        items = [None if _is_missing(item) else item for item in items]
    first_rows: dict[str, int] = {}
    for cls in set(map(type, items)) - {type(None)}:
        first_rows[kind_of[cls]] = next(i for i, item in enumerate(items) if type(item) is cls)

    if "other" in first_rows:
        row = first_rows["other"]
        raise TypeError(
            f"{where} holds a {type(items[row]).__name__} in row {row}, which is no number, date "
            "or text"
        )
    if len(first_rows) > 1 and set(first_rows) != {"number", "boolean"}:
        rows = sorted(first_rows.values())
        found = " and ".join(f"{items[row]!r:.40} in row {row}" for row in rows)
        stray_text = set(first_rows) == {"number", "category"}
        problem = "has text among numbers" if stray_text else "mixes types"
        raise TypeError(f"{where} {problem}: {found}")
    if "category" in first_rows:
        return from_labels(items, name)
    kind: Any = next(iter(first_rows)) if len(first_rows) == 1 else "number"
    convert = _seconds if kind in ("date", "duration") else float
    values = [np.nan if item is None else convert(item) for item in items]
    zone = getattr(items[first_rows["date"]], "tzinfo", None) if kind == "date" else None
    return np.array(values), Column(kind, name, zone=zone and str(zone))


def _kind(cls: type) -> str:
    return next((kind for classes, kind in _KINDS if issubclass(cls, classes)), "other")


def _is_missing(item: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA answers with itself.
    differs = item != item
    undecided = differs is item and not isinstance(item, (bool, np.bool_))  # pandas' NA
    return item is None or differs is True or differs is np.True_ or undecided


def _seconds(item: Any) -> float:
    if getattr(item, "tzinfo", None) is not None:
        return float(item.timestamp())
    if not isinstance(item, (datetime.timedelta, np.timedelta64)):
        item = np.datetime64(item) - np.datetime64(0, "s")
    return float(np.timedelta64(item) / np.timedelta64(1, "s"))
