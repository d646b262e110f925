"""Single columns of any type, turned into numbers. A missing value becomes NaN.

A column of vectors, such as embeddings, gives a matrix.
"""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .._types import Array
from .containers import filled, unwrap
from .sample import EXACT_INTEGERS, Column
from .times import seconds_of, to_seconds

_KINDS: list[tuple[Any, str]] = [
    ((bool, np.bool_), "boolean"),
    ((str, bytes), "category"),
    ((datetime.date, np.datetime64), "date"),
    ((datetime.timedelta, np.timedelta64), "duration"),
    ((Real, Decimal), "number"),
    ((list, tuple, np.ndarray), "vector"),
    (complex, "other"),
    (Hashable, "category"),
]


def from_array(values: Array, name: Hashable, where: str) -> tuple[Array, Column]:
    kind, plain = values.dtype.kind, filled(values)
    if kind in "fb":
        return plain, Column("number" if kind == "f" else "boolean", name)
    if kind in "iu":
        return plain, Column("number", name, merged=merges(np.ma.compressed(values)))
    if kind in "mM":
        seconds, fine = to_seconds(plain), np.datetime_data(plain.dtype)[0] == "ns"
        merged = fine and bool(np.any(plain != plain.astype(f"{kind}8[us]"), where=plain == plain))
        merged = merged and len(np.unique(seconds)) < len(np.unique(plain))
        return seconds, Column("date" if kind == "M" else "duration", name, merged=merged)
    return from_objects(plain.tolist(), name, where)


def merges(integers: Array) -> bool:
    """Whether float64 takes some of them that differ for one."""
    if len(integers) == 0 or max(int(integers.max()), -int(integers.min())) <= EXACT_INTEGERS:
        return False
    distinct = np.unique(integers)
    return len(np.unique(distinct.astype(np.float64))) < len(distinct)


def from_series(series: Any, name: Hashable, where: str) -> tuple[Array, Column]:
    """Read a narwhals series."""
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype == nw.Float32:
        return np.asarray(series.to_numpy(), np.float32), Column("number", name)
    if dtype.is_float() or dtype == nw.Boolean:
        kind: Any = "boolean" if dtype == nw.Boolean else "number"
        return series.cast(nw.Float64).to_numpy(), Column(kind, name)
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        if not series.null_count():
            return from_array(series.to_numpy(), name, where)
        gaps = series.is_null().to_numpy()
        return from_array(np.ma.array(series.fill_null(0).to_numpy(), mask=gaps), name, where)
    if dtype == nw.Datetime and dtype.time_zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values, column = from_array(series.to_numpy(), name, where)
        return values, replace(column, zone=dtype.time_zone)
    if dtype in (nw.Datetime, nw.Duration):
        return from_array(series.to_numpy(), name, where)
    if dtype in (nw.Array, nw.List) and dtype.inner.is_float():  # a list would box each number
        if (vectors := series.to_numpy()).ndim == 2 and vectors.dtype.kind == "f":
            return vectors, Column("number", name)
        items = list(vectors)
    else:
        items = series.to_list()
    for row in np.flatnonzero(series.is_null().to_numpy()):
        items[row] = None
    if dtype in (nw.Categorical, nw.Enum):
        return from_labels(items, name, declared=True)
    return from_objects(items, name, where)


def from_labels(
    items: Sequence[Any], name: Hashable, *, declared: bool = False
) -> tuple[Array, Column]:
    levels = [level for level in dict.fromkeys(items) if level is not None]
    codes: dict[Any, float] = {level: code for code, level in enumerate(levels)}
    codes[None] = np.nan
    values = np.fromiter(map(codes.__getitem__, items), np.float64, len(items))
    return values, Column("category", name, np.fromiter(levels, object, len(levels)), declared)


def from_objects(items: Sequence[Any], name: Hashable, where: str) -> tuple[Array, Column]:
    if arrays := tuple(cls for cls in set(map(type, items)) if _is_array(cls)):
        items = [_as_cell(item, where) if isinstance(item, arrays) else item for item in items]
    kind_of = {cls: _kind(cls) for cls in set(map(type, items))}
    if not all(issubclass(cls, str) for cls in kind_of):
        items = [None if is_missing(item) else item for item in items]
    first_rows: dict[str, int] = {}
    for cls in set(map(type, items)) - {type(None)}:
        first_rows[kind_of[cls]] = next(i for i, item in enumerate(items) if type(item) is cls)

    if "other" in first_rows:
        raise _unreadable(items, first_rows["other"], where)
    if len(first_rows) > 1 and set(first_rows) != {"number", "boolean"}:
        rows = sorted(first_rows.values())
        found = " and ".join(f"{items[row]!r:.40} in row {row}" for row in rows)
        stray_text = set(first_rows) == {"number", "category"}
        problem = "has text among numbers" if stray_text else "mixes types"
        raise TypeError(f"{where} {problem}: {found}")
    if "category" in first_rows:
        return from_labels(items, name)
    if "vector" in first_rows:
        return _from_vectors(items, first_rows["vector"], where), Column("number", name)
    kind: Any = next(iter(first_rows)) if len(first_rows) == 1 else "number"
    convert = seconds_of if kind in ("date", "duration") else float
    values = np.array([np.nan if item is None else convert(item) for item in items])
    zone = getattr(items[first_rows["date"]], "tzinfo", None) if kind == "date" else None
    inexact = kind == "date" or bool(np.any(np.abs(values) > EXACT_INTEGERS))
    merged = inexact and len(set(values[values == values].tolist())) < _distinct(items)
    return values, Column(kind, name, zone=zone and str(zone), merged=merged)


def _distinct(items: Sequence[Any]) -> int:
    """The most that any one type has, since a date never equals a datetime."""
    typed = {(type(item), item) for item in items if item is not None}
    return max(Counter(cls for cls, _ in typed).values())


def _from_vectors(items: Sequence[Any], first: int, where: str) -> Array:
    rows = [row for row, item in enumerate(items) if item is not None]
    width = len(items[first])
    if (odd := next((row for row in rows if len(items[row]) != width), None)) is not None:
        raise ValueError(
            f"{where} is ragged: row {first} has {width} values and row {odd} has {len(items[odd])}"
        )
    vectors = filled(unwrap([items[row] for row in rows], where))
    if vectors.dtype == object and not any(isinstance(v, (str, bytes)) for v in vectors.flat):
        with suppress(TypeError, ValueError):
            vectors = vectors.astype(np.float64)  # None becomes NaN
    if vectors.dtype.kind not in "fiub" or width == 0:
        raise _unreadable(items, first, where)
    single = vectors.dtype == np.float32
    values = np.full((len(items), vectors[0].size), np.nan, np.float32 if single else np.float64)
    values[rows] = vectors.reshape(len(rows), -1)
    return values


def _unreadable(items: Sequence[Any], row: int, where: str) -> TypeError:
    return TypeError(
        f"{where} holds a {type(items[row]).__name__} in row {row}, which is no number, date, text "
        "or vector of numbers"
    )


def _is_array(cls: type) -> bool:
    return hasattr(cls, "__array__") and not issubclass(cls, np.generic)


def _as_cell(item: Any, where: str) -> Any:
    if item is np.ma.masked:
        return None
    array = filled(item.to_numpy() if hasattr(item, "to_numpy") else unwrap(item, where))
    return array if array.ndim else array[()]


def _kind(cls: type) -> str:
    if issubclass(cls, tuple) and hasattr(cls, "months"):  # Arrow's intervals are tuples
        return "duration"
    return next((kind for classes, kind in _KINDS if issubclass(cls, classes)), "other")


def is_missing(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item is np.ma.masked
    # NaN and NaT differ from themselves, and pandas' NA answers with itself.
    differs = item != item
    undecided = differs is item and not isinstance(item, (bool, np.bool_))  # pandas' NA
    return item is None or differs is True or differs is np.True_ or undecided
