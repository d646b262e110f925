"""How rows are cut into periods. Dates go by the wall clock of the reference's time zone."""

from __future__ import annotations

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .. import _checks
from .._samples import Column, Sample
from .._samples.columns import from_objects
from .._samples.gaps import GAP
from .._types import Floats, Integers

Period: TypeAlias = "str | timedelta | np.timedelta64 | float | None"
Unit: TypeAlias = Literal["seconds", "months", "numbers", "rows", "values"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400
_MONDAY = 4 * _DAY  # after the epoch
_QUARTER_HOUR = 900  # clocks are only ever changed on one
_UNITS: dict[str, tuple[Unit, int]] = {
    word: meaning  # type: ignore[misc]
    for words, meaning in {
        "s sec second": ("seconds", 1),
        "min minute": ("seconds", 60),
        "h hr hour hourly": ("seconds", 3600),
        "d day daily": ("seconds", _DAY),
        "w wk week weekly": ("seconds", 7 * _DAY),
        "M MS ME mo month monthly": ("months", 1),
        "q QS QE quarter quarterly": ("months", 3),
        "y YS YE year yearly": ("months", 12),
    }.items()
    for word in words.split()
}


@dataclass(frozen=True, eq=False)
class Calendar:
    #: The name or position of the column of times. None if they come apart from the rows.
    column: Hashable
    #: With "values", each distinct time is a period.
    unit: Unit
    length: float
    zone: str | None = None

    @classmethod
    def of(cls, rows: Sample, column: Hashable, times: Sample | None, period: Period) -> Calendar:
        if column is None and times is None:
            if not isinstance(period, Integral):
                raise ValueError(f"period={period!r} needs time=, or else must be a number of rows")
            return cls(None, "rows", _checks.count(period, "period", least=2))
        if period is None:
            calendar = cls(column, "values", 0)
        elif isinstance(period, Real) and not isinstance(period, np.timedelta64):
            calendar = cls(column, "numbers", _checks.positive(period, "period"))
        else:
            calendar = cls(column, *_parse(period))
        return replace(calendar, zone=calendar._times(rows, times)[1].zone)

    def __str__(self) -> str:
        if self.unit == "values":
            return "one value of the time"
        words = {7 * _DAY: "week", _DAY: "day", 3600: "hour", 60: "minute", 1: "second"}
        steps = {"seconds": words, "months": {1: "month"}, "rows": {1: "row"}}.get(self.unit, {})
        step = next((step for step in steps if self.length % step == 0), 1)
        number = self.length / step
        return f"{number:,g} {steps.get(step, 'unit')}{'s' * (number != 1)}"

    def is_in(self, rows: Sample) -> bool:
        return self.column is not None and self.column in map(rows.label, range(rows.width))

    def cut(self, rows: Sample, times: Sample | None) -> tuple[list[Any], Integers]:
        """The start of each period that has rows, and each row's place among those."""
        if self.unit == "rows":
            starts, codes = np.unique(rows.row_numbers // int(self.length), return_inverse=True)
            return (starts * int(self.length)).tolist(), codes
        values, column = self._times(rows, times)
        if (column.zone is None) != (self.zone is None):
            has, lacks = ("the reference", rows.name)[:: 1 if self.zone else -1]
            raise ValueError(
                f"the times of {has} have a time zone, but those of {lacks} have none: give both "
                "one, or neither"
            )
        if self.zone is not None:
            values = _wall_clock(values, _zone(self.zone))
        starts, codes = np.unique(self._starts(values), return_inverse=True)
        if column.levels is not None:
            return column.levels[starts.astype(np.intp)].tolist(), codes
        if column.kind == "date":
            return np.rint(1e6 * starts).astype("M8[us]").tolist(), codes
        return [int(start) if start % 1 == 0 else start for start in starts.tolist()], codes

    def count_empty(self, starts: list[Any]) -> int:
        """The periods between the first and the last of some that are not among them."""
        first, last = starts[0], starts[-1]
        if self.unit == "values":
            return 0
        if self.unit == "months":
            span = 12 * (last.year - first.year) + last.month - first.month
        else:
            span = (last - first).total_seconds() if isinstance(first, datetime) else last - first
        return int(round(span / self.length) + 1 - len(starts))

    def _starts(self, values: Floats) -> Floats:
        if self.unit == "values":
            return values
        if self.unit == "months":
            months = np.floor(values).astype("M8[s]").astype("M8[M]").astype(np.int64)
            firsts = months - months % int(self.length)
            return firsts.astype("M8[M]").astype("M8[s]").astype(np.float64)
        origin = _MONDAY * (self.unit == "seconds" and self.length % (7 * _DAY) == 0)
        return np.floor((values - origin) / self.length + 1e-12) * self.length + origin

    def _times(self, rows: Sample, times: Sample | None) -> tuple[Floats, Column]:
        if times is not None:
            alone, where = times.take(rows.row_numbers), "time"
        elif self.is_in(rows):
            j = next(j for j in range(rows.width) if rows.label(j) == self.column)
            alone, where = rows.select([j]), f"column {self.column!r} of {rows.name}"
        else:
            lack = "needs its times" if self.column is None else f"has no column {self.column!r}"
            raise ValueError(f"{rows.name} {lack}: pass time=")
        values, column = alone.dense()[:, 0], alone.column(0)
        dated = self.unit in ("seconds", "months")
        if column.levels is not None:
            codes = values.astype(np.intp)
            values = np.where(column.levels[codes] == GAP, np.nan, values)
            with suppress(TypeError, ValueError):
                stamps = [None if s == GAP else datetime.fromisoformat(s) for s in column.levels]
                if dated and len({s.tzinfo is None for s in stamps if s}) == 1:
                    seconds, column = from_objects(stamps, None, where)
                    values = seconds[codes]
        if not np.isfinite(values).all():
            row = rows.row_numbers[np.isfinite(values).argmin()]
            raise ValueError(f"{where} has no time in row {row}: drop such rows, or fill them in")
        allowed = ("date", "duration") if dated else ("number",)
        if self.unit != "values" and column.kind not in allowed:
            raise TypeError(
                f"{where} holds {column.contents()}, but a period of {self} needs {allowed[0]}s: "
                + ("convert it to dates" if dated else "pass a period such as '1 day'")
            )
        return values, column


def _parse(period: Any) -> tuple[Unit, float]:
    if isinstance(period, np.timedelta64):
        period = str(period)
    if isinstance(period, timedelta):
        return "seconds", _checks.positive(period.total_seconds(), "period")
    parts = re.fullmatch(r"\s*(\d*)\s*([A-Za-z]+)\s*", getattr(period, "freqstr", str(period)))
    number, word = parts.groups() if parts else ("", "")
    if word == "m":
        raise ValueError(f"period={period!r} is ambiguous: write 'min' or 'month'")
    singular = word.lower().removesuffix("s") if len(word) > 2 else word.lower()
    if (meaning := _UNITS.get(word) or _UNITS.get(singular)) is None or int(number or 1) == 0:
        raise ValueError(
            "period must be a length of time such as '1 day', '6h', 'week' or 'month', a timedelta "
            f"or a number, not {period!r}"
        )
    return meaning[0], meaning[1] * int(number or 1)


def _zone(name: str) -> tzinfo | None:
    if re.fullmatch(r"(UTC)?[+-]\d\d:\d\d", name):
        return datetime.strptime(name[-6:], "%z").tzinfo
    name = re.sub(r"^dateutil/|^tzfile\('(.*zoneinfo/)?|'\)$", "", name)
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        raise ValueError(
            f"the time zone {name!r} is unknown: convert the times to one such as 'Europe/Paris'"
        ) from None


def _wall_clock(seconds: Floats, zone: tzinfo | None) -> Floats:
    slots, codes = np.unique(seconds // _QUARTER_HOUR, return_inverse=True)
    # On Windows, datetime.fromtimestamp refuses the times before 1970.
    starts = (_EPOCH + timedelta(seconds=_QUARTER_HOUR * slot) for slot in slots.tolist())
    offsets = [start.astimezone(zone).utcoffset() for start in starts]
    return np.asarray(seconds + np.array(offsets, "m8[s]").astype(float)[codes])


def spelled(start: Hashable) -> str:
    """The start of a period, without a time of midnight."""
    return str(start).removesuffix(" 00:00:00")
