"""JSON Lines: one object a line, whose keys name the columns."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

from .._runtime import require_memory
from .database import DatabaseTable
from .fields import Database, Field
from .layout import LONGEST_RECORD, Lines, tidy_titles
from .source import Source

_NUMBERS = ("UBIGINT", "BIGINT", "HUGEINT", "DOUBLE")
_DOCUMENT = re.compile(r'\s*(\[\s*[\[{]\s*["\d\[-]|\{\s*"[^"\n]*"\s*:)')
_ONE_A_LINE = (
    "write one object a line, as pandas does with to_json(orient='records', lines=True), polars "
    "with write_ndjson and R with jsonlite::stream_out"
)


def holds_records(source: Source, head: Sequence[str]) -> bool:
    """Whether most lines are objects, below any title. Other JSON is refused."""
    filled = [line.strip() for line in head if line.strip()]
    lines = list(dropwhile(lambda line: not line.startswith("{"), filled))
    whole = 2 * sum(line.startswith("{") for line in lines) >= len(lines)
    if whole and any(isinstance(_parsed(line), dict) for line in lines[:3]):
        return True
    arrays = bool(filled) and isinstance(_parsed(filled[0]), list)
    if arrays or _DOCUMENT.match("\n".join(line[:200] for line in filled[:3])):
        raise ValueError(f"{source} is JSON, but not JSON Lines: {_ONE_A_LINE}")
    return False


def _parsed(line: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None


class RecordTable(DatabaseTable):
    """Strings are read as the cells of a CSV file are. An absent key is a missing value."""

    def __init__(self, source: Source, text: Iterator[str], body: Path, threads: int) -> None:
        self._lines, titles = _copy_objects(source, text, body)
        database = Database(source, body.parent, threads)
        [(rows,)] = database.query(
            f"""CREATE TABLE objects AS FROM read_ndjson_objects(?, ignore_errors = true,
                hive_partitioning = false, maximum_object_size = {LONGEST_RECORD})""",
            glob.escape(str(body)),
        )
        [(broken,)] = database.query(
            "SELECT min(rowid) FROM objects WHERE json IS NULL OR NOT starts_with(json, '{')"
        )
        if broken is not None:
            line = self._lines.number(broken + 1)
            raise ValueError(
                f"{source}: line {line} is no JSON object: mend it, or pass --skip-lines {line}"
            )
        [(structure,)] = database.query("SELECT json_group_structure(json) FROM objects")
        leaves = [
            leaf
            for key, shape in json.loads(structure).items()
            for leaf in _leaves(Field(key, _pointer(key)), shape)
        ]
        if rows == 1 and all(field.within or isinstance(shape, list) for field, shape in leaves):
            raise ValueError(f"{source} holds a single JSON object: {_ONE_A_LINE}")
        super().__init__(database, _extract(database, leaves, rows))
        self.notes += self._lines.notes(source)
        if titles:
            first = self._lines.number(1)
            self.notes.append(f"The rows of {source} begin at line {first}, below {titles}.")

    def place(self, row: int) -> str:
        return f"line {self._lines.number(row + 1)}"

    def _layout_mends(self, row: int, some_read: object) -> dict[str, object]:
        return {"--skip-lines if the line is no data": some_read}


def _copy_objects(source: Source, text: Iterator[str], body: Path) -> tuple[Lines, str]:
    lines, titles, skipped = Lines(), [], set(source.skip_lines)
    with body.open("w", encoding="utf-8", newline="\n") as copy:
        for n, line in enumerate(text, 1):
            line = line.lstrip("\ufeff").strip()  # files that were joined each bring their mark
            if n in skipped:
                lines.pass_over(n)
            elif line in ("", "{}", "```"):
                lines.pass_over(n, empty=True)
            elif lines.kept == 0 and not line.startswith("{"):
                lines.pass_over(n)
                titles.append(line)
            else:
                copy.write(line + "\n")
                lines.kept += 1
    if lines.kept == 0:
        raise ValueError(f"{source} has no rows")
    return lines, tidy_titles(titles)


def _pointer(key: str) -> str:
    """One step of a JSON Pointer (RFC 6901)."""
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _leaves(field: Field, shape: Any) -> Iterator[tuple[Field, Any]]:
    """What is no object, with its pointer in the place of its SQL."""
    if not isinstance(shape, dict):
        yield field, shape
        return
    for key, own in shape.items():
        yield from _leaves(field.part(f"{field.name}.{key}", field.sql + _pointer(key)), own)


def _extract(database: Database, leaves: Sequence[tuple[Field, Any]], rows: int) -> list[Field]:
    require_memory(
        48.0 * rows * len(leaves),
        f"{database.source}, with {len(leaves):,} different keys,",
        "write only the keys that rows share",
    )
    # Only where a key has values of several types is it needed which each one has.
    mixed = [i for i, (_, shape) in enumerate(leaves) if shape == "JSON"]
    vectors = {
        i for i, (_, shape) in enumerate(leaves) if shape in ([n] for n in (*_NUMBERS, "NULL"))
    }
    columns = [
        f"texts[{i + 1}]{'::JSON::DOUBLE[]' * (i in vectors)} AS f{i}" for i in range(len(leaves))
    ]
    columns += [f"types[{k}] AS t{i}" for k, i in enumerate(mixed, 1)]
    pointers = [field.sql for field, _ in leaves]
    database.query(
        f"""CREATE TABLE file AS SELECT {", ".join(columns)} FROM (SELECT
            json_extract_string(json, $1) AS texts, json_type(json, $2) AS types FROM objects)""",
        pointers,
        [pointers[i] for i in mixed] or [""],
    )
    database.query("DROP TABLE objects")
    fields = []
    for i, (field, shape) in enumerate(leaves):
        field, nested = replace(field, sql=f"f{i}"), f"t{i} IN ('OBJECT', 'ARRAY')"
        if i in vectors:
            fields += database.elements(field)
        elif shape in _NUMBERS:
            fields.append(replace(field, kind="number"))
        elif isinstance(shape, list) or (
            shape == "JSON" and database.query(f"FROM file WHERE {nested} LIMIT 1")
        ):
            fields.append(replace(field, kind="lists or objects of other things than numbers"))
        elif shape == "JSON":
            fields.append(replace(field, stored=f"(t{i} IN {_NUMBERS}) IS TRUE"))
        else:
            fields.append(field)
    return fields
