"""One generated table, in every container and file format, gives one statistic."""

import datetime as dt

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import feather, parquet

import meanmap as mm
from helpers.containers import ArrowStream
from helpers.shell import Shell

OPTIONS = {"nan_policy": "keep", "rng": 1, "n_resamples": 99}
# In alphabetical order, as the command reads them: the draws that fill gaps go column by column.
TYPES = {
    "colour": "U5",
    "count": "i8",
    "day": "M8[D]",
    "flag": "?",
    "seen": "M8[us]",
    "size": "f8",
    "wait": "m8[us]",
}


def generate(rng):
    """Lists of plain values. Each column has its own share of gaps, which may be none."""
    n, start = int(rng.integers(30, 60)), dt.datetime(2024, 1, 1)
    columns = {
        "size": rng.lognormal(0, 3, n).round(6).tolist(),
        "count": rng.poisson(4, n).tolist(),
        "flag": (rng.random(n) < 0.4).tolist(),
        "colour": rng.choice(["red", "green", "blue"], n).tolist(),
        "day": [start.date() + dt.timedelta(d) for d in rng.integers(0, 400, n).tolist()],
        "seen": [start + dt.timedelta(seconds=s) for s in rng.integers(0, 10**7, n).tolist()],
        "wait": [dt.timedelta(seconds=s) for s in rng.integers(0, 200_000, n).tolist()],
    }
    shares = rng.choice([0, 0.05, 0.15], len(columns))
    return {
        name: [None if rng.random() < share else value for value in values]
        for (name, values), share in zip(sorted(columns.items()), shares, strict=True)
    }


def rows(table):
    return list(zip(*table.values(), strict=True))


def typed_frame(table):
    frame = pd.DataFrame(table).astype({"count": "Int64", "flag": "boolean", "colour": "category"})
    return frame.astype({"day": "M8[s]", "seen": "M8[ns]", "wait": "m8[ms]"})


def masked_records(table):
    records = np.ma.masked_all(len(rows(table)), list(TYPES.items()))
    for name, values in table.items():
        known = [i for i, value in enumerate(values) if value is not None]
        records[name][known] = np.array([values[i] for i in known], TYPES[name])
    return records


def with_iso_dates(table):
    spelt = {n: [v and v.isoformat() for v in table[n]] for n in ("day", "seen")}
    return pd.DataFrame(table | spelt).assign(seen=lambda frame: frame.seen + "Z")


CONTAINERS = {
    "rows": rows,
    "objects": lambda table: np.array(rows(table), object),
    "masked records": masked_records,
    "pandas": pd.DataFrame,
    "pandas, typed": typed_frame,
    "pandas, of objects": lambda table: pd.DataFrame(table, dtype=object),
    "pandas, on Arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas, with ISO text": with_iso_dates,
    "polars": pl.DataFrame,
    "polars, typed": lambda table: pl.from_pandas(typed_frame(table)),
    "Arrow": pa.table,
    "Arrow, typed": lambda table: pa.table(typed_frame(table)),
    "Arrow batch": pa.record_batch,
    "Arrow reader": lambda table: pa.table(table).to_reader(7),
    "Arrow stream": lambda table: ArrowStream(pa.table(table)),
    "DuckDB": lambda table: duckdb.from_arrow(pa.table(table)),
}


def write_workbook(table, path):
    styles = {"day": "yyyy-mm-dd", "seen": "yyyy-mm-dd hh:mm:ss", "wait": "[h]:mm:ss"}
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for j, (name, values) in enumerate(table.items()):
            sheet.write(0, j, name)
            sheet.write_column(1, j, values, book.add_format({"num_format": styles.get(name, "")}))


def write_records(table, path):
    frame = typed_frame(table).astype({"wait": "m8[ns]"})  # pandas 2.2 takes any unit for that
    frame.to_json(path, orient="records", lines=True, date_format="iso")


FILES = {
    "CSV": lambda table, path: typed_frame(table).to_csv(path, index=False),
    "TSV": lambda table, path: pd.DataFrame(table).to_csv(path, sep="\t", index=False),
    "gzip": lambda table, path: typed_frame(table).to_csv(path, index=False, compression="gzip"),
    "Parquet": lambda table, path: parquet.write_table(pa.table(table), path),
    "Parquet by pandas": lambda table, path: typed_frame(table).to_parquet(path),
    "Feather": lambda table, path: feather.write_feather(typed_frame(table), path),
    "Feather by polars": lambda table, path: pl.DataFrame(table).write_ipc(path),
    "JSON Lines": write_records,
    "JSON Lines by polars": lambda table, path: pl.DataFrame(table).write_ndjson(path),
    "xlsx": write_workbook,
}


@pytest.fixture(scope="module", params=range(3))
def case(request):
    rng = np.random.default_rng(request.param)
    x, y = generate(rng), generate(rng)
    return x, y, mm.mmd_test(pd.DataFrame(x), pd.DataFrame(y), **OPTIONS)


def assert_same(statistic, pvalue, expected):
    assert (statistic, pvalue) == pytest.approx(tuple(expected), rel=1e-9)


@pytest.mark.parametrize("container", CONTAINERS)
def test_in_every_container(case, container):
    x, y, expected = case
    wrap = CONTAINERS[container]
    for other in (wrap, pl.DataFrame):
        result = mm.mmd_test(wrap(x), other(y), **OPTIONS)
        assert list(result.columns.values()) == list(expected.columns.values())
        assert_same(*result, expected)


def test_in_partitions(case):
    x, y, expected = case
    spread = (dd.from_pandas(typed_frame(table), 9) for table in (x, y))
    assert_same(*mm.dask.mmd_test(*spread, **OPTIONS), expected)


@pytest.mark.parametrize("file", FILES)
def test_in_every_file(case, file, capsys, tmp_path):
    x, y, expected = case
    paths = [str(tmp_path / name) for name in "xy"]
    FILES[file](x, paths[0])
    for other in (file, "Parquet"):
        FILES[other](y, paths[1])
        facts = Shell(capsys).json("compare --missing=keep", *paths)
        assert_same(facts["statistic"], facts["pvalue"], expected)


def test_and_another_table_does_not(case):
    x, y, expected = case
    for name in TYPES:
        changed = y | {name: y[name][1:] + y[name][:1]}
        result = mm.mmd_test(pd.DataFrame(x), pd.DataFrame(changed), **OPTIONS)
        assert not np.array_equal(result.null_distribution, expected.null_distribution)
