"""Parquet and Feather, whose columns have Arrow's types."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import feather, parquet, types

from .database import DatabaseTable
from .fields import Database, Field
from .signals import in_background
from .source import PER_SECOND, Source

#: By DuckDB's names for its types.
_KINDS = {
    "number": "tinyint smallint integer bigint hugeint utinyint usmallint uinteger ubigint "
    "uhugeint float double decimal",
    "boolean": "boolean",
    "date": "date timestamp timestamp_s timestamp_ms timestamp_ns timestamptz_ns",
    "duration": "interval time time_ns",
    "text": 'varchar uuid blob enum "null" null',
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
#: pandas counts periods from the one in which 1970 begins.
_PERIODS = {
    f"period[{code}]": length
    for code, length in {
        **dict.fromkeys(("Y-DEC", "A-DEC"), "1 year"),
        "Q-DEC": "3 months",
        "M": "1 month",
        "D": "1 day",
        "h": "1 hour",
        "min": "1 minute",
        "s": "1 second",
    }.items()
}


def open_parquet(source: Source, path: Path, threads: int) -> DatabaseTable:
    """DuckDB reads just the columns in use. What their numbers mean is in Arrow's schema."""
    schema = parquet.read_schema(path)
    if any(map(types.is_decimal256, schema.types)):  # which DuckDB misreads before version 2
        table = in_background(lambda: parquet.ParquetFile(path).read(use_threads=False))
        return _from_arrow(Database(source, path.parent, threads), table)
    database = Database(source, path.parent, threads)
    pattern = glob.escape(str(path))
    rows = database.run(lambda own: own.read_parquet(pattern, hive_partitioning=False))
    return _table(database, rows, schema)


def open_arrow(source: Source, path: Path, threads: int, *, streamed: bool) -> DatabaseTable:
    def load() -> Any:
        if streamed:
            return pa.ipc.open_stream(pa.memory_map(str(path))).read_all()
        return feather.read_table(path, memory_map=True, use_threads=False)

    table = in_background(load)
    in_background(lambda: table.validate(full=True))  # the reader trusts the offsets in a file
    return _from_arrow(Database(source, path.parent, threads), table)


def _from_arrow(database: Database, table: Any) -> DatabaseTable:
    columns = {f"f{j}": _as_in_parquet(column) for j, column in enumerate(table.columns)}
    rows = database.run(lambda own: own.from_arrow(pa.table(columns)))
    return _table(database, rows, table.schema)


def _as_in_parquet(column: Any) -> Any:
    if isinstance(column.type, pa.BaseExtensionType) and column.type.extension_name != "arrow.uuid":
        column = pa.chunked_array([c.storage for c in column.chunks], column.type.storage_type)
    return column.cast(_plain(column.type))


def _plain(own: Any) -> Any:
    """A type that DuckDB reads without loss."""
    if types.is_duration(own):
        return pa.int64()
    if types.is_float16(own):
        return pa.float32()
    if types.is_decimal256(own):
        return pa.float64()
    if types.is_timestamp(own):
        return pa.timestamp(own.unit)
    if types.is_dictionary(own) and not types.is_string_view(own.value_type):
        return pa.dictionary(own.index_type, _plain(own.value_type))
    if types.is_struct(own):
        return pa.struct([part.with_type(_plain(part.type)) for part in own])
    if hasattr(own, "value_field") and _plain(own.value_type) != own.value_type:
        return pa.large_list(_plain(own.value_type))
    return own


def _table(database: Database, rows: Any, schema: Any) -> DatabaseTable:
    database.run(lambda _: rows.create_view("stored"))
    aliases = ", ".join(f"f{j}" for j in range(len(schema)))
    database.query(f"CREATE VIEW file ({aliases}) AS FROM stored")
    # Parquet keeps a categorical of numbers as plain numbers, and pandas notes what they were.
    noted = {c.get("field_name"): c for c in (schema.pandas_metadata or {}).get("columns", ())}
    fields: list[Field] = []
    for j, (own, read_as) in enumerate(zip(schema, rows.types, strict=True)):
        facts = noted.get(own.name, {})
        field = Field(own.name, f"f{j}", declared=facts.get("pandas_type") == "categorical")
        if length := _PERIODS.get(facts.get("numpy_type", "")):
            start = f"TIMESTAMP '1970-01-01' + f{j} * INTERVAL '{length}'"
            fields.append(replace(field, sql=start, kind="date"))
        else:
            fields += _parts(database, field, own.type, read_as)
    return DatabaseTable(database, fields)


def _parts(database: Database, field: Field, own: Any, read_as: Any) -> Sequence[Field]:
    own = getattr(own, "storage_type", own)
    if types.is_dictionary(own):
        field, own = replace(field, declared=True), own.value_type
    if types.is_duration(own):
        return [replace(field, sql=f"{field.sql} / {PER_SECOND[own.unit]}", kind="duration")]
    if read_as.id == "struct" and types.is_struct(own):
        found: list[Field] = []
        for k, (member, (_, its_type)) in enumerate(zip(own, read_as.children, strict=True), 1):
            part = field.part(f"{field.name}.{member.name}", f"struct_extract_at({field.sql}, {k})")
            found += _parts(database, part, member.type, its_type)
        return found
    if read_as.id in ("list", "array"):
        element = read_as.children[0][1].id
        if _KIND_OF.get(element) in ("number", "boolean") and not types.is_duration(own.value_type):
            return database.elements(field, single=element == "float")
    kind = _KIND_OF.get(read_as.id.removesuffix(" with time zone"), f"values of type {own!s:.60}")
    return [
        replace(
            field,
            sql=f"epoch({field.sql})" if kind == "duration" else field.sql,
            kind=kind,
            single=read_as.id == "float",
            zone=getattr(own, "tz", None),
        )
    ]
