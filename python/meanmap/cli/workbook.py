"""A sheet of a workbook, whose cells each have a type of their own."""

from __future__ import annotations

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
    PasswordError,
    SheetVisibleEnum,
)

from .fields import Database, Field
from .layout import HEAD, Lines, find_header, tidy_titles
from .signals import in_background
from .source import Source, listed, tidy
from .text import HandMadeTable

#: Excel shows a time of day that has passed 24 hours as a date in its first weeks.
_DAY_ZERO, _FIRST_TRUE_DATE = datetime(1899, 12, 31), datetime(1900, 3, 1)
_PROSE_ROWS = 30


class SheetTable(HandMadeTable):
    """Text is read as the cells of a CSV file are. A cell with an error is missing."""

    def __init__(self, source: Source, path: Path, threads: int) -> None:
        sheet, notes = in_background(lambda: _load(source, path))
        grid, skipped = _grid(sheet), set(source.skip_lines)
        filled = {
            n: row
            for n, row in enumerate(grid, 1)
            if n not in skipped and any(not isinstance(c, str) or c.strip() for c in row)
        }
        seen = islice((n for n in filled if n >= (source.header or 0)), HEAD)
        records = [(n, n, [_spelled(cell).strip() for cell in filled[n]]) for n in seen]
        first, last, names = find_header(source, records, "row")
        self._lines = Lines()
        for n in range(1, len(grid) + 1):
            if n <= last or n not in filled:
                self._lines.pass_over(n, empty=n > last and n not in skipped)

        columns = {}
        for j, cells in enumerate(zip(*(r for n, r in filled.items() if n > last), strict=True)):
            columns[f"f{j}"] = pa.array(_texts(cells), pa.large_string())
            columns[f"s{j}"] = pa.array([type(cell) in (int, float) for cell in cells])
        database = Database(source, path.parent, threads)
        database.run(lambda own: own.from_arrow(pa.table(columns)).create("file"))
        fields = [
            Field(names[j] if names else "", f"f{j}", stored=f"s{j}") for j in range(sheet.width)
        ]
        super().__init__(database, fields, named=names is not None)
        self.notes += notes + self._lines.notes(source, "row")
        above = [" ".join(fields) for n, _, fields in records if n < first]
        if above:
            self.notes.append(f"The header of {source} is row {first}, below {tidy_titles(above)}.")

    def place(self, row: int) -> str:
        return f"row {self._lines.number(row + 1)}"


def _load(source: Source, path: Path) -> tuple[CalamineSheet, list[str]]:
    with path.open("rb") as file:
        # OpenDocument names itself at the start, and its merged cells cannot be asked for.
        merges = b"opendocument" not in file.read(100)
        file.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise ValueError(f"{source} has a password: save it without one") from None
        except CalamineError:
            raise ValueError(
                f"{source} is a damaged workbook, or another kind of zip archive: unpack its "
                "table. A reference goes first after 'meanmap check' or 'meanmap track'"
            ) from None
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    names = visible if source.sheet is None else [_find(source, book.sheet_names, visible)]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
    tables = [sheet for sheet in sheets if sheet.height > 1]
    if not tables:
        raise ValueError(f"{source} has no rows" + f" in sheet {names[0]!r}" * (len(names) == 1))
    tables = [sheet for sheet in tables if not _is_prose(sheet)] or tables
    if len(tables) > 1:
        found = listed([sheet.name for sheet in tables])
        raise ValueError(f"{source} has the sheets {found}: name one with --sheet")
    chosen = source.sheet is None and len(book.sheet_names) > 1
    return tables[0], [f"Of {source}, the sheet {tables[0].name!r} was read."] * chosen


def _is_prose(sheet: CalamineSheet) -> bool:
    """A few lines of text, as on a cover or a page of notes."""
    short = sheet.width == 1 and sheet.height <= _PROSE_ROWS
    return short and all(isinstance(cell, str) for (cell,) in sheet.to_python())


def _find(source: Source, names: list[str], visible: list[str]) -> str:
    """By its name, or else by its place among the tabs."""
    known = {str(n): name for n, name in enumerate(visible, 1)}
    known |= {tidy(name).casefold(): name for name in names}
    if (name := known.get(tidy(str(source.sheet)).casefold())) is None:
        raise ValueError(f"{source} has no sheet {source.sheet!r}, only {listed(names)}")
    return name


def _grid(sheet: CalamineSheet) -> list[list[Any]]:
    """The rows from the sheet's first on. A label that spans rows stands in each of them."""
    top, left = sheet.start or (0, 0)
    grid: list[list[Any]] = [[""] * sheet.width for _ in range(top)]
    grid += (row[-sheet.width :] for row in islice(sheet.iter_rows(), top, None))
    with suppress(MergedCellsNotSupported, MergedCellsNotLoaded):
        for (first, j), (last, right) in sheet.merged_cell_ranges:
            if j == right and 0 <= j - left < sheet.width:
                for row in grid[first + 1 : last + 1]:
                    row[j - left] = grid[first][j - left]
    return grid


def _texts(cells: tuple[Any, ...]) -> list[str]:
    kinds = set(map(type, cells))
    if kinds & {time, timedelta} and kinds & {date, datetime}:
        cells = tuple(map(_as_elapsed, cells))
    return list(map(_spelled, cells))


def _as_elapsed(cell: Any) -> Any:
    moment = datetime.combine(cell, time()) if type(cell) is date else cell
    early = isinstance(moment, datetime) and moment < _FIRST_TRUE_DATE
    return moment - _DAY_ZERO if early else cell


def _spelled(cell: Any) -> str:
    """Python's own spellings are all among those that text may have."""
    return repr(cell).removesuffix(".0") if type(cell) is float else str(cell)
