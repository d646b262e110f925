"""The columns of one or two tables, found by name and read alike."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._samples import Sample
from .agreement import in_one_case
from .source import PER_SECOND, listed, tidy
from .status import doing
from .table import Guess, Table

_SECONDS = {"d": 86400, "excel": 86400, "h": 3600, "min": 60}
_EXCEL_DAYS = 25569  # its number for the first day of 1970


class Columns:
    """A column goes by its name in the first table that has it."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables
        self.notes = [note for table in tables for note in table.notes]
        first, last = tables[0], tables[-1]
        if first.named != last.named and len(first.names) == len(last.names):
            first.names = last.names = first.names if first.named else last.names
            self.notes.append("One file has no column names, so columns were paired by position.")
        # Case counts only where a table needs it to tell two columns apart.
        self._cased: set[str] = set()
        for table in tables:
            spellings = {name.casefold(): name for name in table.names}
            self._cased |= {n.casefold() for n in table.names if spellings[n.casefold()] != n}
            if unnamed := [j + 1 for j, name in enumerate(table.names) if not name]:
                self.notes.append(
                    f"Columns of {table.source} left out for having no name: {listed(unnamed)}."
                )
        self._names: dict[str, str] = {}
        self._positions: list[dict[str, list[int]]] = [{} for _ in tables]
        for table, positions in zip(tables, self._positions, strict=True):
            for j, name in enumerate(table.names):
                if name:
                    known_as = self._names.setdefault(self._key(name), name)
                    positions.setdefault(known_as, []).append(j)
        self._parts: dict[str, list[str]] = {}
        for table in tables:
            for whole, parts in table.parts.items():
                known = self._parts.setdefault(self._key(whole), [])
                known += (self._names[self._key(table.names[j])] for j in parts)

    def find(self, typed: Iterable[str], flag: str) -> list[str]:
        """The columns that an option names. Commas separate names, unless a name has them.

        The name of a list or a structure stands for all of its parts.
        """
        found = []
        for text in typed:
            for part in [text] if self._meant(text) else text.split(","):
                if meant := self._meant(part):
                    found += meant
                elif part or not text.strip(","):
                    files = " or ".join(str(table.source) for table in self.tables)
                    raise ValueError(
                        f"{flag}: there is no column {part!r} in {files}, only "
                        f"{listed(list(self._names.values()), 20)}"
                    )
        return _ordered(found)

    def has(self, name: str) -> bool:
        return self._key(name) in self._names

    def others(self, taken: Collection[str]) -> list[str]:
        return _ordered(set(self._names.values()) - set(taken))

    def categories(self) -> dict[str, bool]:
        """The `labels` of `read`, for the columns that any table gives a categorical type."""
        found: dict[str, bool] = {}
        for table in self.tables:
            for j, literal in table.categories().items():
                if name := self._names.get(self._key(table.names[j])):
                    found[name] = literal or found.get(name, False)
        return found

    def read(self, names: Sequence[str], labels: Mapping[str, bool]) -> list[Sample]:
        """A sample from each table, with NaN for what is missing."""
        samples = []
        for i, table in enumerate(self.tables):
            doing(f"reading {table.source}")
            positions = [self.position(i, name) for name in names]
            labelled = {self.position(i, name): labels[name] for name in names if name in labels}
            sample = table.read(positions, labelled)
            columns = [replace(c, name=n) for c, n in zip(sample.columns, names, strict=True)]
            sample = _mark_missing(replace(sample, columns=tuple(columns)), table.source.na)
            for typed, kind, unit in table.source.counts:
                counted = self.find([typed], "--epoch" if kind == "date" else "--duration")
                sample = _as_times(sample, counted, kind, unit)
            samples.append(sample)
        # Reading may have added notes, as of a row of totals.
        self.notes[:] = dict.fromkeys(self.notes + [n for own in self.tables for n in own.notes])
        return in_one_case(samples) if self.tables[0].source.ignore_case else samples

    def guesses(self, i: int) -> dict[str, Guess]:
        table = self.tables[i]
        return {self._names[self._key(table.names[j])]: own for j, own in table.guesses.items()}

    def position(self, i: int, name: str) -> int:
        found, source = self._positions[i].get(name, []), self.tables[i].source
        if len(found) > 1:
            raise ValueError(f"{source} has {len(found)} columns named {name!r}: rename or --drop")
        if not found:
            lacking = [other for other in self._names.values() if other not in self._positions[i]]
            raise ValueError(
                f"{source} has no column {listed(lacking)}, which the other file has: leave that "
                "out with --drop, or pick --columns"
            )
        return found[0]

    def _meant(self, text: str) -> list[str]:
        key = self._key(text)
        parts = self._parts.get(key, [])
        return [self._names[key], *parts] if key in self._names else parts

    def _key(self, name: str) -> str:
        name = tidy(name)
        return name if name.casefold() in self._cased else name.casefold()


def _ordered(names: Iterable[str]) -> list[str]:
    """By name, with x2 before x10, so that the order in a file cannot change a result."""

    def key(name: str) -> tuple[list[object], str]:
        parts = re.split(r"(\d+)", name.casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(set(names), key=key)


def _mark_missing(sample: Sample, spellings: Iterable[str]) -> Sample:
    """A number such as −999 may stand for a missing one, however a file stores it."""
    numbers = np.array([column.kind == "number" for column in sample.columns])
    for text in spellings:
        with suppress(ValueError):
            if (marked := (sample.values == float(text)) & numbers).any():
                sample = replace(sample, values=np.where(marked, np.nan, sample.values))
    return sample


def _as_times(sample: Sample, names: Collection[str], kind: Any, unit: str) -> Sample:
    """Numbers that count time, as seconds. A file that has true times there is left alone."""
    values, columns = sample.values.astype(float), list(sample.columns)
    for j, column in enumerate(columns):
        if column.name in names and column.kind == "number":
            counts = values[:, j] - _EXCEL_DAYS * (unit == "excel")
            if unit in PER_SECOND:
                values[:, j] = counts / PER_SECOND[unit]
            else:  # a fraction of a day is good to the millisecond, as in a spreadsheet
                values[:, j] = np.round(counts * _SECONDS[unit], 3)
            columns[j] = replace(column, kind=kind)
    return replace(sample, values=values, columns=tuple(columns))
