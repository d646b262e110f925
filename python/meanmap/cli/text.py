"""Tables that people lay out themselves, above all as delimited text."""

from __future__ import annotations

import glob
import re
from collections.abc import Mapping, Sequence

import duckdb
import numpy as np

from .._samples import Sample
from .._types import Array
from .database import DatabaseTable
from .fields import Database, Field
from .layout import LONGEST_RECORD, Layout
from .source import tidy

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class HandMadeTable(DatabaseTable):
    """A table that may have further rows of names above its data, and totals below."""

    def read(self, positions: Sequence[int], labels: Mapping[int, bool]) -> Sample:
        sample = super().read(positions, labels)
        self._check_for_totals(sample)
        return sample

    def _check_for_totals(self, sample: Sample) -> None:
        """Refuse a last row that is labelled a total and sums a column. Note either alone."""
        if len(sample) < 4:
            return
        cells = ", ".join(field.sql for field in self._fields)
        before, last = self._query(f"SELECT {cells} FROM file OFFSET {len(sample) - 2}")
        says = any(_TOTAL.fullmatch(tidy(cell or "")) for cell in set(last) - set(before))
        numbers = [j for j, column in enumerate(sample.columns) if column.kind == "number"]
        holds = any(_ends_in_sum(sample.values[:, j]) for j in numbers)
        if says or holds:
            place = self.place(len(sample) - 1)
            mend = f"pass --skip-lines {place.split()[1]}"
            if says and holds:
                raise ValueError(f"{self.source}, {place} is a row of totals: {mend}")
            self.notes.append(f"In {self.source}, {place} may hold totals: if so, {mend}.")

    def _layout_mends(self, row: int, some_read: object) -> dict[str, object]:
        return {
            "--skip-lines if the line is no data": some_read,
            "--header if it holds the names": some_read and row < 10,
        }


class TextTable(HandMadeTable):
    def __init__(self, layout: Layout, threads: int) -> None:
        source, self._layout = layout.source, layout
        database = Database(source, layout.body.parent, threads)
        columns = {f"f{j}": "VARCHAR" for j in range(layout.width)}
        try:
            [(rows,)] = database.query(
                f"""CREATE TABLE file AS FROM read_csv($1, delim = $2, quote = $3, escape = $3,
                    columns = {columns}, auto_detect = false, header = false, strict_mode = true,
                    hive_partitioning = false, max_line_size = {LONGEST_RECORD})""",
                glob.escape(str(layout.body)),
                layout.delimiter,
                '"' * source.quoted,
            )
        except ValueError as error:
            if not isinstance(error.__cause__, duckdb.Error):
                raise
            raise ValueError(f"{source}: {layout.fault(str(error.__cause__))}") from None
        fields = list(map(Field, layout.names or [""] * layout.width, columns))
        super().__init__(database, fields, named=layout.names is not None)
        self.notes += layout.notes
        if rows != layout.lines.kept:
            self.notes.append(
                f"Quotes in {source} join {layout.lines.kept:,} lines into {rows:,} rows: pass "
                "--no-quotes if they are ordinary text."
            )

    def place(self, row: int) -> str:
        return self._layout.place(row)

    def _customary(self, option: str, cell: str, mixed: bool) -> set[str]:
        """Who parts fields by commas writes decimal points, and who takes semicolons may not."""
        if option != "decimal":
            return super()._customary(option, cell, mixed)
        delimiter = self._layout.delimiter
        doubtful = delimiter == ";" or (mixed and delimiter != ",")
        return super()._customary(option, cell, doubtful)

    def _layout_mends(self, row: int, some_read: object) -> dict[str, object]:
        lone = self._layout.width == 1
        return super()._layout_mends(row, some_read) | {"--delimiter if it is several fields": lone}


def _ends_in_sum(values: Array) -> bool:
    """Whether the last value is the sum of the others, and too large to be so by chance."""
    last = abs(values[-1])
    return bool(
        np.isfinite(last)
        and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0)
        and np.sum(np.abs(values) < last / 2) > 2
        and np.sum(np.abs(values) >= last) == 1
    )
