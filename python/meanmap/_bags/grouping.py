"""From one table with a group column to a list of bags."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _checks
from .._linalg import spans
from .._samples.columns import from_labels, is_missing
from .._samples.containers import unwrap
from .._types import Array, Columns, Data


def make_bags(
    table: Data, *, by: Columns, target: str | int | None = None
) -> tuple[list[Any], Array | None, list[Any]]:
    """Split a table into one sample for each group, in O(n log n + n d) time.

    Parameters
    ----------
    table : data frame or 2-D array
    by : column or list of columns
        What names each row's bag. Strings are names, and integers positions.
    target : column, optional
        The bags' label or value, which must be the same in all the rows of a bag.

    Returns
    -------
    bags : list
        Tables of the same type, without the columns of `by` and `target`, in the order in which
        they first appear. An Arrow stream gives Arrow tables.
    y : ndarray or None
        Each bag's target.
    keys : list
        Each bag's value of `by`: a tuple if that is several columns.

    Examples
    --------
    >>> table = np.array([[7, 0.1, 1], [9, 0.2, 0], [7, 0.3, 1]])
    >>> bags, y, keys = mm.make_bags(table, by=0, target=2)
    >>> bags[0].tolist(), y.tolist(), keys
    ([[0.1], [0.3]], [1.0, 0.0], [7.0, 9.0])
    """
    frame: Any = unwrap(np.asarray(table) if type(table) is np.matrix else table, "table")
    framed = hasattr(frame, "columns")
    if not framed and not (issubclass(type(frame), np.ndarray) and frame.ndim == 2):
        raise TypeError("table must be a data frame or a 2-D array")

    names = frame.columns if framed else []
    grouping = [_position(c, names, frame.shape[1]) for c in _checks.columns(by, "by")]
    labelling = [] if target is None else [_position(target, names, frame.shape[1])]
    kept = [j for j in range(frame.shape[1]) if j not in grouping + labelling]
    if not kept:
        raise ValueError("by and target must leave at least one column of table")
    if len(frame) == 0:
        raise ValueError("table is empty: it has no rows")

    def column(j: int) -> list[Any]:
        series = frame[:, j]
        values = series.to_list() if framed else series.tolist()
        missing = series.is_null().to_numpy() if framed else False
        if (gaps := np.flatnonzero(np.logical_or(missing, [*map(is_missing, values)]))).size:
            name = names[j] if framed else j
            raise ValueError(f"column {name!r} has a missing value in row {gaps[0]}")
        return list(values)

    columns = [column(j) for j in grouping]
    labels = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    keys = list(dict.fromkeys(labels))
    codes = from_labels(labels, None)[0].astype(np.int64)
    y = None
    if labelling:
        values, firsts = np.array(column(labelling[0])), np.unique(codes, return_index=True)[1]
        y = values[firsts]
        if (odd := np.flatnonzero(values != y[codes])).size:
            bag = codes[odd[0]]
            raise ValueError(
                f"target {target!r} varies within bag {keys[bag]!r}: it is {y.item(bag)!r} in row "
                f"{firsts[bag]} and {values.item(odd[0])!r} in row {odd[0]}"
            )

    rows = frame[:, kept][np.argsort(codes, kind="stable")]
    rows = rows.to_native() if framed else rows
    sliced = getattr(rows, "iloc", rows)
    return [sliced[span] for span in spans(np.bincount(codes).tolist())], y, keys


def _position(column: Any, names: list[Any], width: int) -> int:
    if isinstance(column, (int, np.integer)) and -width <= column < width:
        return int(column) % width
    if isinstance(column, str) and column in names:
        return names.index(column)
    has = f"only {names!r:.200}" if names else f"{width} columns without names"
    raise ValueError(f"there is no column {column!r:.60}: table has {has}")
