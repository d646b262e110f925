"""Where the table lies in a text file: its delimiter, its header and the lines that hold rows.

DuckDB's own sniffer passes over rows that do not fit its guess, so it is given none of this to do.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path

from .source import MISSING, Source, listed, tidy

LONGEST_RECORD = 2**24
_DELIMITERS = "\t;|,"  # the first wins a tie, since a comma may be a decimal mark
HEAD = 300  # lines
_VALUE = re.compile(r"[-+(]?[.,]?\d[\d\s.,:/+-]*([eET][\d:.+-]+Z?)?\)?")
_SPACED_NUMBERS = re.compile(r"\s*([-+\d.eEnaif]+\s+)+[-+\d.eEnaif]+\s*")
_SPACED_NAMES = re.compile(r'("[^"]*" +)+"[^"]*"\s*')

Record = tuple[int, int, list[str]]  # its first line, its last line and its fields


@dataclass
class Lines:
    """Which of a file's lines hold rows."""

    kept: int = 0
    empty: int = 0
    #: The other lines' numbers, in order.
    passed: list[int] = field(default_factory=list)

    def pass_over(self, number: int, *, empty: bool = False) -> None:
        self.passed.append(number)
        self.empty += empty

    def number(self, among_kept: int) -> int:
        for passed in self.passed:
            among_kept += passed <= among_kept
        return among_kept

    def notes(self, source: Source, noun: str = "line") -> list[str]:
        return [f"Empty {noun}s passed over in {source}: {self.empty:,}."] * (self.empty > 0)


@dataclass(frozen=True)
class Layout:
    source: Source
    delimiter: str
    #: One for each field, and empty where the header has none. None if there is no header.
    names: list[str] | None
    width: int
    #: A copy in UTF-8 of the lines that hold rows.
    body: Path
    lines: Lines
    notes: list[str]

    def records(self) -> Iterator[Record]:
        """The rows by their lines in the body. This is slow, and serves messages only."""
        with self.body.open(encoding="utf-8") as lines:
            yield from _records(lines, self.delimiter, self.source.quoted)

    def place(self, row: int) -> str:
        return f"line {self.lines.number(next(islice(self.records(), row, None))[0])}"

    def fault(self, complaint: str) -> str:
        """Why the lines are no table, in the user's terms if that can be found."""
        for first, last, fields in self.records():
            if len(fields) != self.width:
                line = self.lines.number(first)
                if last > first:
                    return f"line {line} opens a quote: pass --no-quotes if it is ordinary text"
                mends = [f"--skip-lines {line}"]
                mends += ["--header"] * (first == 1) + ["--delimiter"] * (not self.source.delimiter)
                return (
                    f"line {line} has {len(fields)} field{'s' * (len(fields) > 1)} where the table "
                    f"has {self.width}: mend it, or pass {' or '.join(mends)}"
                )
        row = re.search(r"Line: (\d+)", complaint)
        if row and "quote" in complaint.partition("Possible")[0]:
            return (
                f"{self.place(int(row[1]) - 1)} has a stray quote: pass --no-quotes if quotes "
                "are ordinary text" + ", or --delimiter" * (self.width == 1)
            )
        return complaint.partition("\n")[0]


def lay_out(source: Source, head: list[str], rest: Iterator[str], body: Path) -> Layout:
    """Find the table in the first lines, and copy its rows to `body`."""
    csv.field_size_limit(LONGEST_RECORD)
    skipped = set(source.skip_lines)
    seen = [
        "\n" if n in skipped or n < (source.header or 0) else line for n, line in enumerate(head, 1)
    ]
    delimiter = source.delimiter or _delimiter(seen, source.quoted)
    text: Iterator[str] = chain(head, rest)
    if delimiter == " ":
        seen, text = list(map(_single_spaced, seen)), map(_single_spaced, text)
    records = [
        (first, last, [field.strip() for field in fields])
        for first, last, fields in _filled(seen, delimiter, source.quoted)
    ]
    if not any(map(str.strip, head)):
        raise ValueError(f"{source} is empty")
    if (i := _above_row_names(records, seen, delimiter)) is not None and source.header != 0:
        records[i][2].insert(0, "")
    first, last, names = find_header(source, records)
    rows = [fields for start, _, fields in records if start > last]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if names is not None:
        if any(names[width:]) or any(rows[0][len(names) :]):
            width = len(names)  # the rows are then at fault
        names = (names + [""] * width)[:width]

    is_blank = re.compile(rf'(?:\s|{re.escape(delimiter)}|"")*\Z|```\w*$').match
    lines = Lines()
    with body.open("w", encoding="utf-8", newline="\n") as copy:
        for n, line in enumerate(text, 1):
            if n <= last or n in skipped:
                lines.pass_over(n)
            elif is_blank(line):
                lines.pass_over(n, empty=True)
            else:
                copy.write(line)
                lines.kept += 1
    notes = lines.notes(source)
    preamble = seen[: max(first - 1, 0)]
    if above := [tidy(line).strip(delimiter) for line in preamble if not is_blank(line)]:
        notes.append(f"The header of {source} is line {first}, below {tidy_titles(above)}.")
    return Layout(source, delimiter, names, width, body, lines, notes)


def find_header(
    source: Source, records: list[Record], noun: str = "line"
) -> tuple[int, int, list[str] | None]:
    """The record of the names, among the first that are not empty."""
    if not records:
        raise ValueError(
            f"{source} is empty" + " from the line of --header on" * bool(source.header)
        )
    header = (0, 0, None) if source.header == 0 else _header(source, records, noun)
    if header[1] == records[-1][1]:
        raise ValueError(f"{source} has a header, but no rows")
    return header


def tidy_titles(lines: list[str]) -> str:
    return listed(list(map(tidy, lines)), 3)


def _above_row_names(records: list[Record], lines: list[str], delimiter: str) -> int | None:
    """The header of a table from R, which has no field above the rows' own names."""
    width = len(records[-1][2]) if records else 0
    i = max((i for i, record in enumerate(records) if len(record[2]) != width), default=None)
    if i is None or len(records[i][2]) != width - 1 or not all(records[i][2]):
        return None
    rows = [fields for *_, fields in records[i + 1 :]]
    columns = list(zip(*rows, strict=True))
    if not (len(set(columns[0]) - {""}) == len(rows) > 1 and any(columns[-1])):
        return None
    # A title above the header may also lack one field, and a decimal comma makes one too many.
    if any(_mostly_values(own[1:]) and not _is_value_or_gap(own[0]) for own in columns):
        return None
    quoted = all(lines[records[k][0] - 1].startswith('"') for k in (i, i + 1))
    if width == 2:
        return i if quoted and columns[0][0].isdecimal() else None
    pointed = any("." in cell for row in rows for cell in row)
    return i if quoted or pointed or delimiter != "," else None


def _is_value_or_gap(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell)) or cell.lower() in MISSING


def _records(lines: Iterable[str], delimiter: str, quoted: bool) -> Iterator[Record]:
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=delimiter != " ",
    )
    last = 0
    for fields in reader:
        yield last + 1, (last := reader.line_num), fields


def _filled(lines: list[str], delimiter: str, quoted: bool) -> list[Record]:
    return [r for r in _records(lines, delimiter, quoted) if any(map(str.strip, r[2]))]


def _delimiter(lines: list[str], quoted: bool) -> str:
    fits = {delimiter: _fit(lines, delimiter, quoted) for delimiter in _DELIMITERS}
    filled = list(filter(str.strip, lines)) or [""]
    if not any(fits.values()) and _SPACED_NUMBERS.fullmatch(filled[-1]):
        return " "
    if _is_from_r(filled, parted=any(fits.values())):
        return " "
    return max(fits, key=fits.__getitem__)


def _is_from_r(lines: list[str], *, parted: bool) -> bool:
    """R's write.table parts fields by spaces, quotes text unless told not to, and numbers rows."""
    if _SPACED_NAMES.fullmatch(lines[0]) or lines[-1].startswith(f'"{len(lines) - 1}" '):
        return True
    header, *rows = map(str.split, lines)
    numbered = all(
        row[0] == str(n) and len(row) == len(header) + 1 for n, row in enumerate(rows, 1)
    )
    return numbered and len(header) > 1 and bool(rows) and not parted


def _single_spaced(line: str) -> str:
    """Spaces may align columns, and numpy.savetxt puts a hash before the names."""
    return " ".join(line.removeprefix("#").split()) + "\n"


def _fit(lines: list[str], delimiter: str, quoted: bool) -> int:
    """How many records the delimiter splits into the most common number of fields."""
    widths = Counter(len(fields) for *_, fields in _filled(lines, delimiter, quoted))
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
    return count if width > 1 else 0


def _header(source: Source, records: list[Record], noun: str) -> Record:
    """The first record that names the columns in use. An index before them needs no name."""
    if source.header:
        return records[0]
    columns = list(zip_longest(*(fields for *_, fields in records), fillvalue=""))
    used = [j for j, cells in enumerate(columns) if 2 * sum(map(bool, cells)) > len(cells)]
    index = used[:1] if used and all(map(str.isdecimal, filter(None, columns[used[0]]))) else []
    needed = [j for j in used if j not in (0, *index)] or used
    for i, record in enumerate(records):
        if all(columns[j][i] for j in needed):
            if _names_columns(record[2], [cells[i + 1 :] for cells in columns]):
                return record
            break
    raise ValueError(
        f"{source}: {noun} {record[0]} looks like data, and no {noun} above it names every column: "
        f"pass --header with the {noun} of the names, or --header 0 if there is none"
        + ", or --delimiter"
        * (noun == "line")
    )


def _names_columns(fields: list[str], below: list[tuple[str, ...]]) -> bool:
    """Whether a record differs from the cells below it, as a header does."""
    pairs = [pair for pair in zip(fields, below, strict=False) if pair[0].lower() not in MISSING]
    words = [(name, cells) for name, cells in pairs if not _VALUE.fullmatch(name)]
    return any(_mostly_values(cells) for _, cells in words) or (
        len(words) == len(pairs) and not any(name in cells for name, cells in words)
    )


def _mostly_values(cells: tuple[str, ...]) -> bool:
    return 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)
