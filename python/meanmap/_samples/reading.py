"""One argument, read and checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._native import core
from .._runtime import Control
from .._types import Array, Data, Floats, GapPolicy, NanPolicy
from .columns import merges
from .conversion import convert
from .gaps import label_gaps
from .lazy import computed_together, require_fixed_order
from .sample import EXACT_INTEGERS, Reads, Sample

_SCAN_VALUES = 2**20  # at a time, so that a memory map is never held whole
_FEWEST_STEPS = 2**12  # of float64, across a column in which it merges values
_OMIT = "; nan_policy='omit' drops such rows"


def read(data: Data, name: str, nan_policy: NanPolicy = "raise", reads: Reads = None) -> Sample:
    """Read a sample. Arrays of numbers are not copied. Unread columns may hold anything."""
    check_policy(nan_policy)
    return screened([read_unchecked(data, name)], nan_policy, [reads])[0]


def read_whole(data: Data, name: str, reads: Reads = None) -> Sample:
    """Read a sample for a call that has no way to omit rows."""
    return screened([read_unchecked(data, name)], "raise", [reads], "")[0]


def read_paired(
    nan_policy: NanPolicy, purpose: str, reads: Sequence[Reads] = (), /, **arguments: Data
) -> list[Sample]:
    check_policy(nan_policy)
    return screened(read_side_by_side(purpose, arguments), nan_policy, reads)


def read_side_by_side(purpose: str, arguments: dict[str, Data]) -> list[Sample]:
    """Samples whose rows belong together. They may still have missing values."""
    samples = [read_unchecked(data, name) for name, data in computed_together(arguments).items()]
    require_equal_rows([(sample.name, len(sample)) for sample in samples], purpose)
    return samples


def check_policy(nan_policy: str, *more: str) -> None:
    _checks.one_of(nan_policy, "nan_policy", ("raise", "omit", *more))


def screened(
    paired: Sequence[Sample],
    nan_policy: GapPolicy,
    reads: Sequence[Reads] = (),
    remedy: str = _OMIT,
) -> list[Sample]:
    """Apply the policy to the columns that are read. A row that one sample omits leaves them all.

    Gaps that stay are NaN among numbers, and a label among labels.
    """
    reads = reads or [None] * len(paired)
    for sample, own in zip(paired, reads, strict=True):
        require_resolution(sample, own)
    missing = [
        rows
        for sample, own in zip(paired, reads, strict=True)
        for rows in _missing_rows(sample, nan_policy, remedy, own)
    ]
    kept = [_without_rows(sample, missing) for sample in paired] if missing else list(paired)
    whole = nan_policy != "keep" and not any(reads)
    return kept if whole else list(map(label_gaps, kept))


def read_some(data: Data, name: str, wanted: Array, keyword: str) -> Sample:
    """The rows that a mask picks. The others may hold anything of the same type, or nothing."""
    sample = read_unchecked(data, name)
    if len(sample) != len(wanted):
        raise ValueError(f"{name} has {len(sample)} rows, but there are {len(wanted)} nodes")
    sample = sample if wanted.all() else sample.take(np.flatnonzero(wanted))
    if len(sample) > 0:
        _missing_rows(sample, "raise", f"; {keyword}= marks such nodes")
    return sample


def read_partition(data: Data, name: str, model: Sample | None) -> Sample | None:
    """Some of an argument's rows, if there are any. They may still have missing values."""
    return None if getattr(data, "shape", ())[:1] == (0,) else read_unchecked(data, name, model)


def rows_to_omit(sample: Sample, nan_policy: GapPolicy, reads: Reads = None) -> Array:
    """By the caller's numbers."""
    missing = _missing_rows(sample, nan_policy, reads=reads)
    return sample.row_numbers.take(np.concatenate([np.arange(0), *missing]))


def require_equal_rows(counts: Sequence[tuple[str, int]], purpose: str) -> None:
    if len({count for _, count in counts}) > 1:
        sizes = " and ".join(f"{name} has {count}" for name, count in counts)
        raise ValueError(f"{purpose} needs equal numbers of rows, but {sizes}")


def count_rows(data: Data, name: str) -> int:
    return int(data.shape[0]) if getattr(data, "shape", ()) else len(read_unchecked(data, name))


def require_rows(samples: Sequence[Sample], least: int, purpose: str) -> None:
    for sample in samples:
        if len(sample) < least:
            words = {2: "two", 3: "three", 4: "four"}
            raise ValueError(
                f"{purpose} needs at least {words.get(least, least)} rows, but {sample.name} has "
                f"{len(sample)}"
            )


def read_unchecked(data: Data, name: str, model: Sample | None = None) -> Sample:
    """Read a sample that may still have missing values. Its dates are where `model` has them."""
    sample = convert(data, name, model)
    if len(sample) == 0 or sample.width == 0:
        lack = "columns" if len(sample) else "rows"
        spent = ". A stream can be read only once" * hasattr(data, "read_next_batch")
        raise ValueError(f"{name} is empty: it has no {lack}{spent}")
    return sample


def require_resolution(sample: Sample, reads: Reads) -> None:
    """Refuse a column whose values differ only in the last digits that float64 has, or beyond."""
    if sample.sparse or len(sample.values) == 0:  # the rows may be on a cluster
        return
    coarse = [j for j, column in enumerate(sample.columns) if column.merged]
    if sample.values.dtype.kind in "iu":
        long = np.flatnonzero(np.abs(sample.values[0].astype(float)) > EXACT_INTEGERS).tolist()
        coarse = [j for j in long if merges(sample.values[:, j])]
    for j in sorted(set(coarse).intersection(sample.among(reads))) if coarse else ():
        low, high = float(np.nanmin(sample.values[:, j])), float(np.nanmax(sample.values[:, j]))
        if high - low < _FEWEST_STEPS * np.spacing(abs(high)):
            raise ValueError(
                f"column {sample.title(j)!r} of {sample.name} has {sample.column(j).kind}s too "
                "close together for their size: subtract an offset, or pass them as strings if "
                "they are labels"
            )


def _missing_rows(
    sample: Sample, nan_policy: GapPolicy, remedy: str = _OMIT, reads: Reads = None
) -> list[Array]:
    """The rows to omit, in pieces. Infinity is an error in any column that is read."""
    if sample.values.dtype.kind != "f" or surely_finite(sample.values):
        return []
    missing = []
    step = len(sample) if sample.sparse else max(_SCAN_VALUES // sample.width, 1)
    for first in range(0, len(sample), step):
        block = sample.values if sample.sparse else sample.values[first : first + step]
        if np.isfinite(block.data if sample.sparse else block).all():
            continue
        rows, columns, values = _non_finite(block)
        if reads is not None:
            wanted = np.isin(columns, sample.among(reads))
            rows, columns, values = rows[wanted], columns[wanted], values[wanted]
        refused = np.isinf(values) | (nan_policy == "raise")
        if refused.any():
            at = refused.argmax()
            row = sample.row_numbers[first + rows[at]]
            place = f"in row {row}, column {sample.title(int(columns[at]))!r}"
            if np.isinf(values[at]):
                raise ValueError(f"{sample.name} has an infinite value {place}")
            raise ValueError(f"{sample.name} has a missing value (NaN) {place}{remedy}")
        if nan_policy == "omit" and len(rows):
            missing.append(first + rows)
    return missing


def surely_finite(values: Any) -> bool:
    """A fast check of contiguous values, on all threads."""
    array = values if isinstance(values, np.ndarray) else values.data
    whole = array.flags.forc and array.flags.aligned and array.dtype.char in "fd"
    return whole and core.all_finite(array.ravel("K"), Control())


def _without_rows(sample: Sample, missing: list[Array]) -> Sample:
    kept = np.delete(np.arange(len(sample)), np.concatenate(missing))
    if kept.size == 0:
        raise ValueError(f"{sample.name} is empty once rows with missing values are omitted")
    return sample.only(kept)


def read_companion(data: Data, sample: Sample, name: str) -> Sample:
    """A row for each row that `sample` was given with, less the rows that it omitted."""
    require_fixed_order(data, name)
    column = read_unchecked(data, name)
    rows = len(sample) + sample.omitted
    if column.sparse:
        raise ValueError(f"{name} must not be sparse")
    if len(column) != rows:
        raise ValueError(f"{name} has {len(column)} values, but {sample.name} has {rows} rows")
    column = column if sample.origin is None else column.take(sample.origin)
    if (missing := ~np.isfinite(column.values).all(axis=1)).any():
        raise ValueError(
            f"{name} has a missing or infinite value in row {column.row_numbers[missing.argmax()]}"
        )
    return replace(column, columns=tuple(replace(c, name=None) for c in column.columns))


def read_weights(weights: Data, sample: Sample, name: str, *, signed: bool = False) -> Floats:
    """Weights for the rows of `sample`. Unless signed, they are scaled to at most 1."""
    column = read_companion(weights, sample, name)
    if column.width != 1 or column.column(0).levels is not None:
        raise TypeError(f"{name} must be one column of numbers")
    values = column.dense()[:, 0]
    if values.min() < 0 and not signed:
        raise ValueError(
            f"{name} must not be negative, but row {column.row_numbers[values.argmin()]} is "
            f"{values.min()}"
        )
    if not values.any():
        raise ValueError(f"{name} are all zero")
    return values.copy() if signed else values / float(values.max())


def _non_finite(block: Any) -> tuple[Array, Array, Array]:
    if isinstance(block, np.ndarray):
        rows, columns = np.nonzero(~np.isfinite(block))
        return rows, columns, block[rows, columns]
    entries = block.tocoo()
    bad = ~np.isfinite(entries.data)
    return entries.row[bad], entries.col[bad], entries.data[bad]
