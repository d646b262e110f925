"""Whatever holds rows, as an array, a sparse matrix, or a narwhals frame or series."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping, Sequence, Sized
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._types import Array, Data
from .lazy import computed, is_dask

_ARRAY_INTERFACES = ("__array__", "__array_interface__", "__array_struct__")
_ARROW_INTERFACES = ("__arrow_c_stream__", "__arrow_c_array__")


def is_a(data: Data, module: str, kind: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], kind, ()))


def is_sparse(data: Data) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def unwrap(data: Data, name: str) -> Any:
    """An array may be masked, and of any type and shape."""
    if isinstance(data, np.ndarray) or is_sparse(data):
        return data
    if isinstance(data, (list, tuple, range)):
        return _stack_rows(data, name)
    if is_a(data, "torch", "Tensor"):
        return _from_tensor(data)
    if is_a(data, "anndata", "AnnData"):
        return unwrap(_matrix_of(data, name), name)
    if is_dask(data):
        return unwrap(computed(data, name), name)
    if (table := as_table(data, name)) is not None:
        return table
    if not _has_rows(data) or (array := np.asanyarray(data)).ndim == 0:
        raise TypeError(
            f"{name} must hold rows (a list, an array or a data frame), not one "
            f"{type(data).__name__}"
        )
    return array


def matrix_names(data: Data, name: str) -> list[Hashable]:
    """The names that a container keeps beside its matrix."""
    if not is_a(data, "anndata", "AnnData"):
        return []
    if len(repeated := data.var_names[data.var_names.duplicated()]):
        raise ValueError(
            f"{name} has columns of the same name, such as {repeated[0]!r}: call its "
            "var_names_make_unique()"
        )
    return list(data.var_names)


def as_frame(data: Data, name: str) -> Any:
    """A narwhals frame, if `data` is a table with names."""
    if isinstance(data, (np.ndarray, list, tuple, Mapping)):
        return None
    import narwhals.stable.v2 as nw

    return table if isinstance(table := as_table(data, name), nw.DataFrame) else None


def columns_of(data: Data, name: str) -> dict[Hashable, Data] | None:
    """Each column by its name, if `data` is a table with names."""
    if is_a(data, "anndata", "AnnData"):
        data = data.to_df()
    frame = as_frame(data, name)
    return None if frame is None else {own.name: own.to_native() for own in frame.iter_columns()}


def as_table(data: Data, name: str) -> Any:
    """A narwhals frame or series, or else None. This uses up a stream that runs only once."""
    import narwhals.stable.v2 as nw

    if is_dask(data):
        return as_table(computed(data, name), name) if hasattr(type(data), "expr") else None
    if is_a(data, "pandas", "MultiIndex"):
        data = data.to_frame(index=False)
    elif is_a(data, "pandas", "Index") or is_a(data, "pandas.api.extensions", "ExtensionArray"):
        data = sys.modules["pandas"].Series(data, copy=False)
    try:
        table = nw.from_native(data, pass_through=True, allow_series=True)
        if isinstance(table, (nw.DataFrame, nw.Series)):
            return table
        if _is_arrow(data):
            return nw.from_native(_from_arrow(data, name), allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} has columns of the same name. {error}") from None
    if isinstance(table, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame: collect it first")
    return None


def _is_arrow(data: Data) -> bool:
    """An array may offer Arrow too, as a long table of its entries: xarray's does."""
    typed = isinstance(getattr(data, "dtype", None), np.dtype)
    by_numpy = _offers(data, _ARRAY_INTERFACES) and (typed or not find_spec("pyarrow"))
    return _offers(data, _ARROW_INTERFACES) and not by_numpy


def _offers(data: Data, interfaces: Sequence[str]) -> bool:
    return any(hasattr(data, interface) for interface in interfaces)


def _has_rows(data: Data) -> bool:
    """NumPy would walk anything with a length, without end if its items have one too."""
    if isinstance(data, Sequence) or _offers(data, _ARRAY_INTERFACES):
        return True
    with suppress(TypeError), memoryview(data):
        return True
    return False


def _from_arrow(data: Data, name: str) -> Any:
    try:
        import pyarrow as pa
    except ModuleNotFoundError:
        raise ImportError(f"{name} is Arrow data, which needs: pip install pyarrow") from None
    streamed = hasattr(data, "__arrow_c_stream__")
    rows = pa.chunked_array(data if streamed else [pa.array(data)])
    if not pa.types.is_struct(rows.type):
        return rows
    return pa.table(rows.flatten(), names=[field.name for field in rows.type])


def _from_tensor(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.dtype != sys.modules["torch"].float16:
        tensor = tensor.float() if tensor.element_size() < 4 else tensor  # NumPy lacks bfloat16
    if tensor.layout == sys.modules["torch"].strided:
        return tensor.numpy(force=True)
    from scipy.sparse import coo_array

    entries = tensor.to_sparse_coo().coalesce()
    if entries.dense_dim():
        return _from_tensor(entries.to_dense())
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), tensor.shape)


def _matrix_of(cells: Any, name: str) -> Data:
    if (matrix := cells.X) is None:
        raise ValueError(f"{name} is an AnnData without X: pass one of its layers or obsm")
    return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix  # if backed by a file


def _stack_rows(rows: Sequence[Any], name: str) -> Array:
    # NumPy would pad strings to one length, and turn the numbers among them into strings.
    if len(rows) > 0 and isinstance(rows[0], (str, bytes)):
        return np.fromiter(rows, object, len(rows))
    if foreign := tuple(filter(_needs_unwrapping, set(map(type, rows)))):
        rows = [_as_row(row, name) if isinstance(row, foreign) else row for row in rows]
    try:
        array = np.asarray(rows)
    except ValueError:
        shapes = [np.shape(np.fromiter(r, object) if _is_listed(r) else r) for r in rows]
        if odd := next((i for i, shape in enumerate(shapes) if shape != shapes[0]), None):
            raise ValueError(
                f"{name} is ragged: row 0 has shape {shapes[0]} and row {odd} has {shapes[odd]}"
            ) from None
        return np.array([np.fromiter(row, object) for row in rows])  # some cells are vectors
    return np.array(rows, object) if array.dtype.kind in "US" else array


def _is_listed(row: Any) -> bool:
    return isinstance(row, (list, tuple))


def _needs_unwrapping(kind: type) -> bool:
    """Whether NumPy would drop a mask, refuse a tensor, or walk an unknown container."""
    if issubclass(kind, np.ma.MaskedArray):
        return True
    known = (np.ndarray, np.generic, Sequence, Mapping)
    indexed = any("__getitem__" in vars(base) for base in kind.__mro__)  # hasattr sees metaclasses
    return indexed and issubclass(kind, Sized) and not issubclass(kind, known)


def _as_row(row: Any, name: str) -> Any:
    if isinstance(row, np.ma.MaskedArray):
        return _with_gaps(row)
    if is_a(row, "torch", "Tensor"):
        return _from_tensor(row)
    if not _has_rows(row):
        raise TypeError(f"{name} holds a {type(row).__name__}, which is no row of values")
    return row


def _with_gaps(row: Any) -> Any:
    if row.dtype.names:
        return [None if np.ma.is_masked(row[field]) else row[field] for field in row.dtype.names]
    return None if row is np.ma.masked else filled(row)


def filled(array: Array) -> Array:
    """A plain array with NaN, NaT or None for what is masked."""
    if not np.ma.is_masked(array):
        return np.asarray(array)
    gap: Any = np.nan if array.dtype.kind in "fiub" else None
    gap = np.array("NaT", array.dtype) if array.dtype.kind in "mM" else gap
    return np.where(np.ma.getmask(array), gap, np.asarray(array))
