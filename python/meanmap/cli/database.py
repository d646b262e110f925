"""Tables that DuckDB reads, and the kinds of their columns."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime import require_memory
from .._samples import Column, Sample
from .._samples.conversion import from_columns
from .._types import Array
from .fields import Database, Field, without_index
from .source import MISSING, tidy
from .spellings import OFFSET, OUTLINES, POINT, SHORT_YEAR, SPELLINGS, ZONE_LETTERS, Spelling
from .table import Guess, Table, as_labels

_KINDS = ("number", "boolean", "date", "duration", "text")
_TRIED_CELLS = 200
_COUNTED_COLUMNS = 500  # in one query
#: What was probably meant as a number or a date.
_QUANTITY = re.compile(
    r"""([^\w\x1b]{0,3} | [A-Z]{3}\s | [A-Z]{1,2}\$\s?)   # a sign such as <, or a currency
        \d[\d\s.,:/'’_±+-]* ([eE][-+]?\d+)?
        ((\s[^\d\s]{1,15} | [^\d\s]{1,5}) [23]?)?  # a unit
      | \S{1,12}\d\.\d+\)?                         # a fraction behind other text
      | (\w{3,9},\s)?                              # a weekday, and then a date
        (\d{1,4}[-/.\s]+\w{1,9}[-/.,\s]+ | \w{3,9}\.?\s\d\d?,\s) \d{2,4} ([T\s]\d.*)?""",
    re.VERBOSE,
)


class DatabaseTable(Table):
    """The fields of the relation `file`."""

    def __init__(self, database: Database, fields: Sequence[Field], *, named: bool = True) -> None:
        source, names = database.source, [without_index(field.name) for field in fields]
        super().__init__(source, names if named else None, len(fields))
        self._database, self._query, self._fields = database, database.query, fields
        [(self._length,)] = self._query("SELECT count(*) FROM file")
        if not self._length:
            raise ValueError(f"{source} has no rows")
        for j, field in enumerate(fields):
            for whole in field.within:
                self.parts.setdefault(tidy(whole), []).append(j)
        self._missing = MISSING | {tidy(text).lower() for text in source.na}
        self._query("SET VARIABLE missing = ?", sorted(self._missing))
        self._query("SET VARIABLE unit = ?", "|".join(map(re.escape, source.units)))
        #: For each option, the choices that columns of this file have shown to be in use.
        self._shown: dict[str, set[str]] = {"decimal": set(), "date_order": set()}

    def categories(self) -> dict[int, bool]:
        return {
            j: self._has(j, "list_contains(?, lower(trim({c})))", sorted(MISSING - {""}))
            for j, field in enumerate(self._fields)
            if field.declared
        }

    def read(self, positions: Sequence[int], labels: Mapping[int, bool]) -> Sample:
        size = 8.0 * self._length * len(positions)
        require_memory(size, f"reading {self.source}", "pick fewer columns or rows")
        kinds = {j: kind for j in positions if (kind := self._kind(j)) and j not in labels}
        texts = [j for j, kind in kinds.items() if kind == "text"]
        plain = self._plain_numbers(texts)
        direct = {j: self._cast(j) for j, kind in kinds.items() if kind != "text"}
        direct |= {j: f"TRY_CAST(c{j} AS DOUBLE)" for j in plain}
        arrays = self._arrays(list(direct.values()), self._cells(*direct))
        columns = {
            j: (values, Column("number" if j in plain else kinds[j], zone=self._fields[j].zone))
            for j, values in zip(direct, arrays, strict=True)
        }
        # All are tried before any is chosen, since one column may settle another's spelling.
        readings = {j: self._readings(j) for j in texts if j not in plain}
        for j, found in readings.items():
            columns[j] = self._choose(j, found) if found else self._words(j)
        for j, (values, column) in columns.items():
            if column.kind == "date" and j in readings:
                columns[j] = values, self._dated(j, column)
            elif column.kind == "number":
                self._require_digits(j, values)
        for j, literal in labels.items():
            missing = {"", *map(str.lower, self.source.na)} if literal else self._missing
            columns[j] = as_labels(self._strings(j), missing)
        return from_columns([columns[j] for j in positions], str(self.source))

    def _cells(self, *positions: int) -> str:
        """A relation with each field j as `cj`, and as `sj` whether it was stored as a number."""
        fields = ((j, self._fields[j]) for j in positions)
        selected = ", ".join(f"{own.sql} AS c{j}, {own.stored} AS s{j}" for j, own in fields)
        return f"(SELECT {selected} FROM file)"

    def _arrays(self, expressions: Sequence[str], rows: str) -> list[Array]:
        if not expressions:
            return []
        selected = ", ".join(f"{sql} AS e{i}" for i, sql in enumerate(expressions))
        sql = f"SELECT {selected} FROM {rows}"
        found = self._database.run(lambda connection: connection.execute(sql).fetchnumpy())
        return [np.ma.filled(array, np.nan) for array in found.values()]

    def _strings(self, j: int) -> Array:
        return self._arrays([f"coalesce(c{j}::VARCHAR, '')"], self._cells(j))[0]

    def _has(self, j: int, condition: str, value: object) -> bool:
        """Whether any cell `{c}` meets a condition."""
        where = condition.format(c=f"c{j}::VARCHAR")
        return bool(self._query(f"SELECT 1 FROM {self._cells(j)} WHERE {where} LIMIT 1", value))

    def _dated(self, j: int, column: Column) -> Column:
        if self._has(j, "regexp_matches({c}, ?)", SHORT_YEAR):
            self.remarks[j] = ", ".join(filter(None, (self.remarks[j], "years 1969 to 2068")))
        zoned = self._has(j, "regexp_matches({c}, ?)", OFFSET)
        return replace(column, zone="UTC" if zoned else None)

    def _require_digits(self, j: int, values: Array) -> None:
        """Refuse long integers that lie so close together that float64 blurs them."""
        top = np.fmax.reduce(values)
        long = values.dtype == np.float64 and 2**53 <= abs(top) < np.inf
        if long and top - np.fmin.reduce(values) < 2**16 * np.spacing(abs(top)):
            exact = f"SELECT count(DISTINCT TRY_CAST(c{j} AS HUGEINT)) FROM {self._cells(j)}"
            if self._query(exact)[0][0] > len(np.unique(values[~np.isnan(values)])):
                raise ValueError(
                    f"{self.source}: column {self.names[j]!r} has numbers too long to tell apart: "
                    "pass --category if they are labels, or --drop"
                )

    def _kind(self, j: int) -> Any:
        if (kind := self._fields[j].kind) not in _KINDS:
            raise ValueError(
                f"{self.source}: column {self.names[j]!r} holds {kind}, which cannot be tested: "
                "--drop it"
            )
        return kind

    def _cast(self, j: int) -> str:
        if self._fields[j].kind == "date":
            return f"epoch(c{j})"
        return f"c{j}" if self._fields[j].single else f"c{j}::DOUBLE"

    def _plain_numbers(self, texts: Sequence[int]) -> set[int]:
        """The columns that a cast reads, unless every point may be a thousands separator."""
        counts: list[list[int]] = []
        for first in range(0, len(texts), _COUNTED_COLUMNS):
            some = texts[first : first + _COUNTED_COLUMNS]
            tests = ", ".join(map(_counts, some))
            counts += self._query(f"SELECT {tests} FROM {self._cells(*some)}")[0]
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
        """A relation with the column as `v`: NULL if missing, and without a needless UTC."""
        narrow = f"translate(c{j}::VARCHAR, '０１２３４５６７８９．，－', '0123456789.,-')"
        text = rf"trim(regexp_replace({narrow}, '[\s\p{{Z}}\x00]+', ' ', 'g'))"
        text = rf"regexp_replace({text}, '(:\d\d(?:\.\d+)?(?: [AP]M)?) ?(?:UTC|GMT|Z)$', '\1')"
        bare = "trim(regexp_replace(t, getvariable('unit'), '', 'g'))" if self.source.units else "t"
        return f"""(SELECT CASE WHEN NOT list_contains(getvariable('missing'), lower(t))
            THEN {bare} END AS v, stored FROM (SELECT {text} AS t, s{j} AS stored
            FROM {self._cells(j)}))"""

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
        if len(found) == 1 and (only := next(iter(found))).option in self._shown:
            self._shown[only.option].add(only.choice)
        return found

    def _choose(self, j: int, found: dict[Spelling, Array]) -> tuple[Array, Column]:
        """Where rival spellings disagree, the rest of the file decides, or else the user."""
        (chosen, values), *rivals = found.items()
        if rivals and (differs := np.abs(rivals[0][1] - values) > 0).any():
            row = int(differs.argmax())
            cell = tidy(self._strings(j)[row])
            flag = f"--{chosen.option.replace('_', '-')}"
            choices = " or ".join(f"{flag} {spelling.choice}" for spelling in found)
            doubt = self.fault(row, j, f"has {cell!r}, which can be read two ways: pass {choices}")
            if not (shown := self._shown.get(chosen.option)):
                mixed = bool(np.any((rivals[0][1] == values) & (values != 0)))
                shown = self._customary(chosen.option, cell, mixed)
                self.guesses[j] = Guess(values, rivals[0][1], doubt)
            if len(shown) != 1:
                raise doubt
            chosen = next(spelling for spelling in found if spelling.choice in shown)
        self.remarks[j] = chosen.remark
        return found[chosen], Column(chosen.kind)

    def _customary(self, option: str, cell: str, mixed: bool) -> set[str]:
        """The default for an ambiguous cell, if no other column has settled the choice.

        There is none in a `mixed` column, as 850 makes 4.512 likelier to be thousands, and 1:02:15
        makes 59:30 likelier to be minutes.
        """
        if mixed:
            return set()
        return {"h:mm"} if option == "clock" else {"point"} if "." in cell else set()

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
        if zone := re.search(ZONE_LETTERS, cell):
            problem = (
                f"has {cell!r:.40}, but {zone[1]} may mean several time zones: write an offset "
                f"such as +01:00, or pass --unit {zone[1]} to ignore the zone"
            )
            return self.fault(row, j, problem)
        mends = {
            "--decimal for another decimal mark": re.fullmatch(r"[-+]?\d+[.,]\d+", cell),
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


def _counts(j: int) -> str:
    """SQL for how many cells a cast cannot read, have a point, and have three digits after it."""
    c, written = f"c{j}::VARCHAR", f"NOT s{j}"
    conditions = (
        # The cast would take the label 1_2 for 12.
        f"(TRY_CAST({c} AS DOUBLE) IS NULL OR contains({c}, '_')) "
        f"AND NOT list_contains(getvariable('missing'), lower({c}))",
        f"{written} AND {c} LIKE '%.%' AND {c} <> '.'",
        f"{written} AND rtrim({c}) LIKE '%.___' AND {c} NOT LIKE '0.%'",
    )
    # With FILTER, DuckDB's memory would grow as the square of the number of columns.
    return f"[{', '.join(f'count(CASE WHEN {own} THEN 1 END)' for own in conditions)}]"
