"""Files, opened as tables by what they hold."""

from __future__ import annotations

import glob
import io
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import duckdb
import numpy as np
from xopen import xopen

from .._samples import Sample
from .._types import Array
from .columns import Columns
from .database import DatabaseTable, connect, reading
from .layout import LONGEST_RECORD, Layout, lay_out
from .source import Source, tidy
from .table import ArrayTable, Table

_PARQUET, _NPY = b"PAR1", b"\x93NUM"
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip, as .xlsx and .npz are, and .xls
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


@contextmanager
def opened(sources: Sequence[Source], threads: int) -> Iterator[Columns]:
    with TemporaryDirectory(prefix="meanmap-", ignore_cleanup_errors=True) as scratch:
        yield Columns([open_table(own, Path(mkdtemp(dir=scratch)), threads) for own in sources])


def open_table(source: Source, scratch: Path, threads: int) -> Table:
    """Python opens the user's path, so that it can only be local. DuckDB sees `scratch` alone."""
    path = scratch / "table"
    try:
        with xopen(source.path, "rt", threads=0, encoding=source.encoding) as text:
            stream: Any = text.buffer
            magic = stream.peek(4)[:4]
            if magic in _ARCHIVES:
                raise ValueError(
                    f"{source} is a workbook or zip archive: save its table as CSV. If it is a "
                    "reference, it goes first after 'meanmap check' or 'meanmap track'"
                )
            if magic in (_PARQUET, _NPY):
                _stage(source, stream, magic, path)
            else:
                layout = lay_out(source, text, path)
        if magic == _NPY:
            return ArrayTable(source, np.load(path, mmap_mode="r"))
    except UnicodeError:
        raise ValueError(
            f"{source} is not {source.encoding} text: name its encoding, as in --encoding cp1252 "
            "or --encoding utf-16"
        ) from None
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, ValueError) and str(error).startswith(str(source)):
            raise
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"{source} cannot be read: {cause}") from None
    database = connect(scratch, threads)
    if magic == _PARQUET:
        return ParquetTable(source, database, path)
    return TextTable(layout, database)


def _stage(source: Source, stream: io.BufferedIOBase, magic: bytes, path: Path) -> None:
    """Link `path` to the file, or copy the stream there if it is a pipe or compressed."""
    original = Path(source.path)
    if source.path != "-" and original.is_file():
        with original.open("rb") as raw, suppress(OSError):  # Windows may refuse a link
            if raw.read(4) == magic:
                return path.symlink_to(original.resolve())
    with path.open("xb") as copy:
        return shutil.copyfileobj(stream, copy)


class ParquetTable(DatabaseTable):
    def __init__(self, source: Source, database: duckdb.DuckDBPyConnection, path: Path) -> None:
        with reading(source):
            pattern = glob.escape(str(path))
            relation = database.read_parquet(pattern, hive_partitioning=False)
            relation.create_view("file")
            aliases = ", ".join(f"c{j}" for j in range(len(relation.columns)))
            database.execute(f"CREATE VIEW cells ({aliases}) AS FROM file").fetchall()
            # The relation renames columns that differ in case alone.
            schema = database.execute("SELECT name, num_children FROM parquet_schema(?)", [pattern])
            stored = _outermost(schema.fetchall()[1:])
        # pandas stores an index that has no name as a column.
        names = [re.sub(r"^__index_level_\d+__$", "", name) for name in stored]
        super().__init__(source, database, names, list(map(str, relation.types)))
        if not self._query("SELECT 1 FROM cells LIMIT 1"):
            raise ValueError(f"{source} has no rows")


def _outermost(schema: Sequence[tuple[str, int | None]]) -> list[str]:
    """The columns of a Parquet schema, which lists the fields of a nested one after it."""
    names, nested = [], 0
    for name, children in schema:
        if nested == 0:
            names.append(name)
        nested = max(nested - 1, 0) + (children or 0)
    return names


class TextTable(DatabaseTable):
    def __init__(self, layout: Layout, database: duckdb.DuckDBPyConnection) -> None:
        source, self._layout = layout.source, layout
        super().__init__(source, database, layout.names, ["VARCHAR"] * layout.width)
        columns = {f"c{j}": "VARCHAR" for j in range(layout.width)}
        try:
            [(rows,)] = self._query(
                f"""CREATE TABLE cells AS FROM read_csv($1, delim = $2, quote = $3, escape = $3,
                    columns = {columns}, auto_detect = false, header = false, strict_mode = true,
                    hive_partitioning = false, max_line_size = {LONGEST_RECORD})""",
                glob.escape(str(layout.body)),
                layout.delimiter,
                '"' * source.quoted,
            )
        except ValueError as error:
            raise ValueError(f"{source}: {layout.fault(str(error.__cause__))}") from None
        self.notes += layout.notes
        if rows != layout.lines:
            self.notes.append(
                f"Quotes in {source} join {layout.lines:,} lines into {rows:,} rows: pass "
                "--no-quotes if they are ordinary text."
            )

    def place(self, row: int) -> str:
        return self._layout.place(row)

    def read(self, positions: Sequence[int], labels: Mapping[int, bool]) -> Sample:
        sample = super().read(positions, labels)
        self._check_for_totals(sample)
        return sample

    def _check_for_totals(self, sample: Sample) -> None:
        """Refuse a last row that is labelled a total and sums a column. Note either alone."""
        if len(sample) < 4:
            return
        last, before = self._query(f"FROM cells OFFSET {len(sample) - 2}")[::-1]
        says = any(_TOTAL.fullmatch(tidy(cell or "")) for cell in set(last) - set(before))
        numbers = [j for j, column in enumerate(sample.columns) if column.kind == "number"]
        holds = any(_ends_in_sum(sample.values[:, j]) for j in numbers)
        if says or holds:
            place = self.place(len(sample) - 1)
            mend = f"pass --skip-lines {place.split()[1]}"
            if says and holds:
                raise ValueError(f"{self.source}, {place} is a row of totals: {mend}")
            self.notes.append(f"In {self.source}, {place} may hold totals: if so, {mend}.")

    def _customary(self, cell: str) -> set[str]:
        return set() if self._layout.delimiter == ";" else super()._customary(cell)

    def _layout_mends(self, row: int, some_read: object) -> dict[str, object]:
        return {
            "--skip-lines if the line is no data": some_read,
            "--header if it holds the names": some_read and row < 10,
            "--delimiter if it is several fields": self._layout.width == 1,
        }


def _ends_in_sum(values: Array) -> bool:
    """Whether the last value is the sum of the others, and too large to be so by chance."""
    last = abs(values[-1])
    return bool(
        np.isfinite(last)
        and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0)
        and np.sum(np.abs(values) < last / 2) > 2
        and np.sum(np.abs(values) >= last) == 1
    )
