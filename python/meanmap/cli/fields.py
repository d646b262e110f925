"""The columns of a file, as SQL finds them. Lists and structures are taken apart."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from .._samples.sample import component
from .signals import in_background
from .source import Source

T = TypeVar("T")


@dataclass(frozen=True)
class Field:
    name: str
    #: Its value in a row of the relation `file`. That of a duration is in seconds.
    sql: str
    #: One of a column's kinds, or "text", which is yet to be read. Else why it cannot be tested.
    kind: str = "text"
    #: For text: whether the file stored a cell as a number, which then has but one reading.
    stored: str = "false"
    #: Whether its type is categorical, and whether it is float32.
    declared: bool = False
    single: bool = False
    zone: str | None = None
    #: The names of the lists and structures that it is part of.
    within: tuple[str, ...] = ()

    def part(self, name: object, sql: str) -> Field:
        return Field(str(name), sql, within=(*self.within, self.name))


class Database:
    """One file's own, which fetches and loads no extension.

    No text of the user's is ever part of a query. Files go by names in a scratch folder, columns
    by their positions, and values are bound as parameters.
    """

    def __init__(self, source: Source, scratch: Path, threads: int) -> None:
        self.source = source
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(scratch / "spilled"),
                "threads": threads,
            }
        )
        self.query("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.run(lambda connection: connection.execute(sql, parameters).fetchall())

    def run(self, call: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
        """DuckDB finds that a file is damaged only when a query reaches the damage."""
        try:
            return in_background(lambda: call(self._connection), self._connection.interrupt)
        except (duckdb.Error, RuntimeError) as error:
            raise self.source.unreadable(error) from error

    def elements(self, field: Field, *, single: bool = False) -> list[Field]:
        """A list of numbers, as that many columns. An empty list is missing."""
        [(least, most)] = self.query(
            f"SELECT min(n), max(n) FROM (SELECT len({field.sql}) AS n FROM file) WHERE n > 0"
        )
        if least is None:
            return [replace(field, sql="NULL::DOUBLE", kind="number")]
        if least < most:
            return [replace(field, kind=f"lists of {least:,} to {most:,} numbers")]
        parts = (field.part(component(field.name, k), f"{field.sql}[{k + 1}]") for k in range(most))
        return [replace(part, kind="number", single=single) for part in parts]


def without_index(name: str) -> str:
    """The names under which pandas and R's jsonlite store row labels that have none."""
    return re.sub(r"^(__index_level_\d+__|_row)$", "", name)
