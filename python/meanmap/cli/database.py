"""Tables that DuckDB reads, and the types of their columns.

No text of the user's is ever part of a query. Files go by names in a scratch folder, columns by
their positions, and values are bound as parameters.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from .._samples import Column, Sample
from .._samples.reading import from_columns
from .._types import Array
from .source import MISSING, Source, tidy
from .spellings import OUTLINES, POINT, SPELLINGS, Spelling
from .table import Table, as_labels

_KINDS: dict[str, Any] = {
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+, ?\d+\)": "number",
    "BOOLEAN": "boolean",
    r"DATE|TIMESTAMP[\w ]*": "date",
    r"INTERVAL|TIME[\w ]*": "duration",
    r"VARCHAR|UUID|BLOB|JSON|ENUM\(.*\)|\"NULL\"": "text",
}
_TRIED_CELLS = 200
#: What was probably meant as a number or a date.
_QUANTITY = re.compile(
    r"""(\W{0,3} | [A-Z]{3}\s | [A-Z]{1,2}\$\s?)   # a sign such as <, or a currency
        \d[\d\s.,:/'’_±+-]* ([eE][-+]?\d+)?
        ((\s[^\d\s]{1,15} | [^\d\s]{1,5}) [23]?)?  # a unit
      | \S{1,12}\d\.\d+\)?                         # a fraction behind other text
      | (\w{3,9},\s)?                              # a weekday, and then a date
        (\d{1,4}[-/.\s]+\w{1,9}[-/.,\s]+ | \w{3,9}\.?\s\d\d?,\s) \d{2,4} ([T\s]\d.*)?""",
    re.VERBOSE,
)


def connect(scratch: Path, threads: int) -> duckdb.DuckDBPyConnection:
    """A database that fetches and loads no extension."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(scratch / "spilled"),
            "threads": threads,
        }
    )
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false").fetchall()
    return database


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """DuckDB finds that a file is damaged only when a query reaches the damage."""
    try:
        yield
    except (duckdb.Error, RuntimeError) as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        cause = re.sub(r""" ?["'][^"']*meanmap-[^"']*["']""", "", str(error).partition("\n")[0])
        raise ValueError(f"{source} cannot be read: {cause}") from error


class DatabaseTable(Table):
    """The relation `cells` of a database, whose columns are c0, c1, ..."""

    def __init__(
        self,
        source: Source,
        database: duckdb.DuckDBPyConnection,
        names: Sequence[str] | None,
        types: Sequence[str],
    ) -> None:
        super().__init__(source, names, len(types))
        self._database, self._types = database, types
        self._missing = MISSING | {tidy(text).lower() for text in source.na}
        self._query("SET VARIABLE missing = ?", sorted(self._missing))
        self._query("SET VARIABLE unit = ?", "|".join(map(re.escape, source.units)))
        #: For each option, the choices that columns of this file have shown to be in use.
        self._shown: dict[str, set[str]] = {"decimal": set(), "date_order": set()}

    def read(self, positions: Sequence[int], labels: Mapping[int, bool]) -> Sample:
        kinds = {j: self._kind(j) for j in positions if j not in labels}
        texts = [j for j, kind in kinds.items() if kind == "text"]
        plain = self._plain_numbers(texts)
        direct = {j: self._cast(j, kind) for j, kind in kinds.items() if kind != "text"}
        direct |= {j: f"TRY_CAST(c{j} AS DOUBLE)" for j in plain}
        columns = {
            j: (values, Column("number" if j in plain else kinds[j]))
            for j, values in zip(direct, self._arrays(list(direct.values())), strict=True)
        }
        # All are tried before any is chosen, since one column may settle another's spelling.
        readings = {j: self._readings(j) for j in texts if j not in plain}
        for j, found in readings.items():
            columns[j] = self._choose(j, found) if found else self._words(j)
        for j, (values, column) in columns.items():
            if column.kind == "date" and self._has_offsets(j):
                columns[j] = values, replace(column, zone="UTC")
        for j, literal in labels.items():
            missing = {"", *map(str.lower, self.source.na)} if literal else self._missing
            columns[j] = as_labels(self._strings(j), missing)
        return from_columns([columns[j] for j in positions], str(self.source))

    def _query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with reading(self.source):
            return self._database.execute(sql, parameters).fetchall()

    def _arrays(self, expressions: Sequence[str], rows: str = "cells") -> list[Array]:
        if not expressions:
            return []
        selected = ", ".join(f"{sql} AS e{i}" for i, sql in enumerate(expressions))
        with reading(self.source):
            arrays = self._database.execute(f"SELECT {selected} FROM {rows}").fetchnumpy()
        return [np.ma.filled(array, np.nan) for array in arrays.values()]

    def _strings(self, j: int) -> Array:
        return self._arrays([f"coalesce(c{j}::VARCHAR, '')"])[0]

    def _has_offsets(self, j: int) -> bool:
        """Whether times say where they are, as 12:00Z and 12:00+02:00 do."""
        sql = f"SELECT 1 FROM cells WHERE regexp_matches(c{j}::VARCHAR, ?) LIMIT 1"
        return bool(self._query(sql, r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d)"))

    def _kind(self, j: int) -> Any:
        for types, kind in _KINDS.items():
            if re.fullmatch(types, self._types[j]):
                return kind
        raise ValueError(
            f"{self.source}: column {self.names[j]!r} holds values of type {self._types[j]:.60}, "
            "which cannot be tested: --drop it"
        )

    def _cast(self, j: int, kind: str) -> str:
        if kind in ("date", "duration"):
            return f"epoch(c{j})"
        return f"c{j}" if self._types[j] == "FLOAT" else f"c{j}::DOUBLE"

    def _plain_numbers(self, texts: Sequence[int]) -> set[int]:
        """The columns that a cast reads, unless every point may be a thousands separator."""
        if not texts:
            return set()
        # The cast would take the label 1_2 for 12.
        tests = ", ".join(
            f"""[count(*) FILTER ((TRY_CAST({c} AS DOUBLE) IS NULL OR contains({c}, '_'))
                    AND NOT list_contains(getvariable('missing'), lower({c}))),
                count(*) FILTER ({c} LIKE '%.%' AND {c} <> '.'),
                count(*) FILTER (rtrim({c}) LIKE '%.___' AND {c} NOT LIKE '0.%')]"""
            for c in (f"c{j}::VARCHAR" for j in texts)
        )
        [counts] = self._query(f"SELECT {tests} FROM cells")
        plain = set()
        for j, (unread, pointed, doubtful) in zip(texts, counts, strict=True):
            if not unread and (not pointed or (doubtful < pointed and self._allows(POINT))):
                plain.add(j)
                if pointed:
                    self._shown["decimal"].add("point")
        return plain

    def _allows(self, spelling: Spelling) -> bool:
        asked = getattr(self.source, spelling.option) if spelling.option else None
        return asked in (None, spelling.choice)

    def _tidied(self, j: int) -> str:
        """A relation with the column as `v`, which is NULL where it is missing."""
        narrow = f"translate(c{j}::VARCHAR, '０１２３４５６７８９．，－', '0123456789.,-')"
        text = rf"trim(regexp_replace({narrow}, '[\s\p{{Z}}\x00]+', ' ', 'g'))"
        bare = "trim(regexp_replace(t, getvariable('unit'), '', 'g'))" if self.source.units else "t"
        return f"""(SELECT CASE WHEN NOT list_contains(getvariable('missing'), lower(t))
            THEN {bare} END AS v FROM (SELECT {text} AS t FROM cells))"""

    def _tried(self, j: int, spellings: Sequence[Spelling]) -> list[tuple[int, Spelling]]:
        """How many of the first filled cells each spelling fails to read."""
        if not (allowed := list(filter(self._allows, spellings))):
            return []
        counts = ", ".join(f"count(*) - count({spelling.sql})" for spelling in allowed)
        head = f"(FROM {self._tidied(j)} WHERE v IS NOT NULL LIMIT {_TRIED_CELLS})"
        return list(zip(self._query(f"SELECT {counts} FROM {head}")[0], allowed, strict=True))

    def _spelled(self, j: int, spelling: Spelling) -> tuple[Array, Array]:
        """The column's values, and where it has text that the spelling does not read."""
        expressions = [f"({spelling.sql})::DOUBLE", "v IS NOT NULL"]
        values, filled = self._arrays(expressions, self._tidied(j))
        return values, filled & np.isnan(values)

    def _readings(self, j: int) -> dict[Spelling, Array]:
        """The column's values under each spelling that reads all of it."""
        first = self._query(f"SELECT lower(v) FROM {self._tidied(j)} WHERE v IS NOT NULL LIMIT 1")
        likely = [s for s in SPELLINGS if all(re.fullmatch(OUTLINES[s.kind], v) for (v,) in first)]
        spelled = {s: self._spelled(j, s) for failures, s in self._tried(j, likely) if not failures}
        found = {s: values for s, (values, unread) in spelled.items() if not unread.any()}
        if len(found) == 1 and (only := next(iter(found))).option:
            self._shown[only.option].add(only.choice)
        return found

    def _choose(self, j: int, found: dict[Spelling, Array]) -> tuple[Array, Column]:
        """Where rival spellings disagree, the rest of the file decides, or else the user."""
        (chosen, values), *rivals = found.items()
        if rivals and (differs := np.abs(rivals[0][1] - values) > 0).any():
            row = int(differs.argmax())
            cell = tidy(self._strings(j)[row])
            shown = self._shown[chosen.option] or self._customary(cell)
            if len(shown) != 1:
                flag = f"--{chosen.option.replace('_', '-')}"
                choices = " or ".join(f"{flag} {spelling.choice}" for spelling in found)
                problem = f"has {cell!r}, which can be read two ways: pass {choices}"
                raise self.fault(row, j, problem)
            chosen = next(spelling for spelling in found if spelling.choice in shown)
        self.remarks[j] = chosen.remark
        return found[chosen], Column(chosen.kind)

    def _customary(self, cell: str) -> set[str]:
        """The default for an ambiguous cell, if no other column has settled the choice."""
        return {"point"} if "." in cell else set()

    def _words(self, j: int) -> tuple[Array, Column]:
        """A column that no spelling reads. Unless it is plainly words, that is an error."""
        codes, column = as_labels(self._strings(j), self._missing, declared=False)
        assert column.levels is not None
        some = slice(None, None, len(column.levels) // 10_000 + 1)
        rows = np.bincount(codes[~np.isnan(codes)].astype(np.intp))[some]
        numeric = np.array([bool(_QUANTITY.fullmatch(level)) for level in column.levels[some]])
        if len(rows) > 0 and max(numeric.mean(), rows[numeric].sum() / rows.sum()) >= 0.5:
            raise self._unread(j)
        return codes, column

    def _unread(self, j: int) -> ValueError:
        """The first cell that keeps a column from being read in its likeliest spelling."""
        spelling = min(self._tried(j, SPELLINGS), key=lambda tried: tried[0])[1]
        values, unread = self._spelled(j, spelling)
        row, some_read = int(unread.argmax()), np.isfinite(values).any()
        cell = tidy(self._strings(j)[row])
        mends = {
            "--na if it marks a missing value": some_read,
            "--unit for text beside a number": re.search(r"\d", cell),
            **self._layout_mends(row, some_read),
            "--category if the column holds labels": True,
        }
        problem = f"among its {spelling.kind}s" if some_read else "for a number or date"
        advice = ", or ".join(mend for mend, helps in mends.items() if helps)
        return self.fault(row, j, f"has {cell!r:.40} {problem}: pass {advice}")

    def _layout_mends(self, row: int, some_read: object) -> dict[str, object]:
        return {}
