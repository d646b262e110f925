"""An argument's rows, wherever they are kept."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from numbers import Integral
from typing import cast

from .._samples import Reads, Sample
from .._samples.lazy import is_dask, require_fixed_order
from .._samples.reading import read_unchecked, require_equal_rows, screened
from .._types import Data, GapPolicy

REMEDY = "; a reference with nan_policy='keep' takes gaps for values"


def read_rows(
    data: Data,
    name: str,
    nan_policy: GapPolicy,
    reads_in: Callable[[Sample], Reads],
    model: Sample | None = None,
) -> Sample:
    """`reads_in` sees the columns, and says which of them the policy on gaps is about."""
    if is_dask(data):  # a method has no namesake in `meanmap.dask`
        streamed = import_module("meanmap.dask.reading").read_streamed
        return cast("Sample", streamed(data, name, nan_policy, reads_in, model))
    rows = read_unchecked(data, name, model)
    return screened([rows], nan_policy, [reads_in(rows)], REMEDY)[0]


def time_column(time: Data, rows: Sample) -> int | None:
    """The position of the column that `time` names, if it names one."""
    return rows.find(cast("int | str", time))[0] if isinstance(time, (str, Integral)) else None


def read_times(time: Data, rows: Sample) -> Sample | None:
    """A time for each row that was given, if `time` holds those."""
    if time is None or isinstance(time, (str, Integral)):
        return None
    require_fixed_order(time, "time")
    (times,) = screened([read_unchecked(time, "time")], "keep")
    require_equal_rows([(rows.name, len(rows) + rows.omitted), ("time", len(times))], "time=")
    if times.width != 1:
        raise ValueError(f"time must be one column, not {times.width}")
    return times
