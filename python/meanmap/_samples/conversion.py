"""From a container to a `Sample`, which may still have missing values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .._types import Array, Data
from .columns import from_array, from_series
from .containers import filled, is_sparse, matrix_names, unwrap
from .sample import EXACT_INTEGERS, Column, Sample, component
from .times import with_times


def convert(data: Data, name: str, model: Sample | None = None) -> Sample:
    """`model` says which of its columns are dates, and which are labels that only look so."""
    if isinstance(data, Sample):  # from the command line or Dask, which have their own readers
        return data
    names, held = matrix_names(data, name), unwrap(data, name)
    if isinstance(held, np.ndarray):
        sample = with_times(_from_array(held, name), model, text=False)
    elif is_sparse(held):
        sample = _from_sparse(held, name)
    else:
        sample = with_times(_from_table(held, name), model, text=True)
    return replace(sample, columns=_numbers(*names)) if names else sample


def _where(column: Hashable, name: str) -> str:
    return f"column {column!r} of {name}"


@lru_cache(maxsize=2)
def _numbers(*names: Hashable) -> tuple[Column, ...]:
    """Wide tables that share this tuple need no matching, column by column."""
    return tuple(Column("number", name) for name in names)


def _from_array(array: Array, name: str) -> Sample:
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have one or two dimensions (rows, columns), but has shape {array.shape}"
        )
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex: pass the real and imaginary parts as columns")
    if fields := array.dtype.names:
        rows = array.reshape(len(array))
        return from_columns([_from_field(rows[f], f, _where(f, name)) for f in fields], name)
    if array.ndim == 1:
        sample = _from_array(array[:, None], name)
        return replace(sample, flat=sample.width == 1)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # such as bfloat16
        array = array.astype(np.float64)
    if type(array) is not np.ndarray and (array.dtype.kind == "f" or not np.ma.is_masked(array)):
        array = filled(array)
    if type(array) is np.ndarray and array.dtype.char in "dfbBhHiIlLqQ?" and array.dtype.isnative:
        return Sample(array, name)
    if array.dtype.kind in "fiu":
        single = array.dtype.char == "f"
        return Sample(np.asarray(filled(array), np.float32 if single else np.float64), name)
    return from_columns([from_array(c, None, _where(j, name)) for j, c in enumerate(array.T)], name)


def _from_field(values: Array, field: str, where: str) -> tuple[Array, Column]:
    if values.ndim > 1 and values.dtype.kind in "fiub":
        return filled(values).reshape(len(values), -1), Column("number", field)
    return from_array(values, field, where)


def _from_table(table: Any, name: str) -> Sample:
    """Read a narwhals frame or series."""
    if not hasattr(table, "columns"):
        values, column = from_series(table, None, name)
        titled = replace(column, title=table.name or None)
        return replace(from_columns([(values, titled)], name), flat=values.ndim == 1)
    names, (plain, numbers) = table.columns, _plain_numbers(table)
    if numbers is not None and len(plain) == len(names):
        return Sample(numbers, name, _numbers(*names))
    read = dict(zip(plain, numbers.T, strict=True)) if numbers is not None else {}
    columns = [
        (read[j], Column("number", own))
        if j in read
        else from_series(table.get_column(own), own, _where(own, name))
        for j, own in enumerate(names)
    ]
    return from_columns(columns, name)


def _plain_numbers(frame: Any) -> tuple[list[int], Array | None]:
    """The columns of numbers, and their values, by one call: a call for each would be the cost."""
    import narwhals.stable.v2 as nw

    if pandas := frame.implementation.is_pandas():  # whose schema is slow to translate
        types = frame.to_native().dtypes.tolist()
        sizes = {
            t: getattr(t, "itemsize", 8) * (t.kind == "f") for t in set(types) if t.kind in "fiu"
        }
    else:
        types = frame.schema.dtypes()
        integers = (nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32)
        sizes = {nw.Float32(): 4, nw.Float64(): 8} | {integer(): 0 for integer in integers}
    if not (plain := [j for j, own in enumerate(types) if own in sizes]) or len(frame) == 0:
        return [], None
    floats = np.array([sizes[types[j]] for j in plain])
    dtype = np.float32 if np.all(floats == 4) else np.float64
    block = frame if len(plain) == len(types) else frame[:, plain]
    if pandas:
        values = block.to_native().to_numpy(dtype, na_value=np.nan)
    else:
        values = np.asarray(block.to_numpy(), dtype)
    if np.any(np.abs(values[:, floats == 0]) >= EXACT_INTEGERS):
        return [], None
    return plain, values


def from_columns(columns: list[tuple[Array, Column]], name: str) -> Sample:
    """A column of vectors becomes as many columns as they have numbers."""
    if not columns:
        raise ValueError(f"{name} is empty: it has no columns")
    if any(values.ndim == 2 for values, _ in columns):
        columns = [own for values, column in columns for own in _components(values, column)]
        names = Counter(column.name for _, column in columns if column.name is not None)
        if repeated := [own for own, count in names.items() if count > 1]:
            raise ValueError(
                f"{name} has a column {repeated[0]!r}, and a vector that gives another"
            )
    single = all(values.dtype == np.float32 for values, _ in columns)
    matrix = np.array([values for values, _ in columns], np.float32 if single else np.float64).T
    return Sample(matrix, name, tuple(column for _, column in columns))


def _components(values: Array, column: Column) -> list[tuple[Array, Column]]:
    if values.ndim == 1:
        return [(values, column)]
    name, title = column.name, column.title
    return [
        (own, Column("number", component(name, i), title=component(title, i)))
        for i, own in enumerate(values.T)
    ]


def _from_sparse(data: Any, name: str) -> Sample:
    from scipy.sparse import csr_array

    if data.dtype.kind == "c" or data.ndim > 2:
        raise TypeError(f"{name} must be a real matrix, not {data.dtype} of shape {data.shape}")
    matrix = csr_array(data.reshape(-1, 1) if data.ndim == 1 else data)
    matrix.check_format(full_check=True)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Sample(matrix, name)
