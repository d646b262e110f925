"""JSON Lines, Feather, Parquet and workbooks, as the usual programs write them."""

import datetime as dt
import gzip
import re
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import feather, parquet

import meanmap as mm
from helpers.shell import rows_of, values_of, write

FORMATS = {
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.date: "dd/mm/yy",
    dt.time: "hh:mm",
    dt.timedelta: "[h]:mm:ss",
}


def workbook(sheets, name="t.xlsx", corner=(0, 0), finish=lambda book: None):
    with xlsxwriter.Workbook(name) as book:
        styles = {kind: book.add_format({"num_format": own}) for kind, own in FORMATS.items()}
        for title, rows in (sheets if isinstance(sheets, dict) else {"data": sheets}).items():
            sheet = book.add_worksheet(title)
            for i, row in enumerate(rows, corner[0]):
                for j, cell in enumerate(row, corner[1]):
                    sheet.write(i, j, cell, styles.get(type(cell)))
        finish(book)
    return name


def cells_of(frame):
    return [list(frame.columns), *map(list, pl.from_pandas(frame).iter_rows())]


WRITERS = {
    "csv": lambda frame, name: frame.to_csv(name, index=False),
    "tsv with an index": lambda frame, name: frame.to_csv(name, sep="\t"),
    "parquet with an index": lambda frame, name: frame.to_parquet(name, index=True),
    "feather": lambda frame, name: frame.to_feather(name),
    "json lines": lambda frame, name: frame.to_json(
        name, orient="records", lines=True, date_format="iso", double_precision=15
    ),
    "polars' parquet": lambda frame, name: pl.from_pandas(frame).write_parquet(name),
    "polars' ipc": lambda frame, name: pl.from_pandas(frame).write_ipc(name),
    "polars' stream": lambda frame, name: pl.from_pandas(frame).write_ipc_stream(name),
    "polars' ndjson": lambda frame, name: pl.from_pandas(frame).write_ndjson(name),
    "xlsx": lambda frame, name: workbook(cells_of(frame), name),
}


def generated(rng, n=40):
    frame = pd.DataFrame(
        {
            "at": pd.to_datetime(rng.integers(10**9, 2 * 10**9, n), unit="s"),
            "city": pd.Categorical(rng.choice(["Bern", "Zürich", "New York"], n)),
            "count": rng.integers(5, size=n),
            "ok": pd.array(rng.random(n) < 0.5),
            "took": pd.to_timedelta(rng.integers(-(10**8), 10**9, n), unit="ms"),
            "weight": rng.normal(size=n) * 1e-3,
        }
    )
    return frame.mask((rng.random(frame.shape) < 0.1) & (frame.columns != "count"))


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_library_s_statistic(sh, rng, form):
    x, y = generated(rng), generated(rng)
    WRITERS[form](x, "x")
    WRITERS[form](y, "y")
    write(gzip.compress(Path("y").read_bytes()), "y.csv")
    Path("x").rename("x.gz")
    facts = sh.json("compare x.gz y.csv --missing keep")
    expected = mm.mmd_test(x, y, nan_policy="keep", rng=1, n_resamples=99)
    assert (facts["statistic"], facts["pvalue"]) == pytest.approx(tuple(expected))
    kinds = {own["name"]: own["kind"] for own in facts["columns"]}
    assert [kinds[name] for name in ("at", "ok", "took")] == ["date", "boolean", "duration"]


@pytest.mark.parametrize("form", ["parquet with an index", "feather", "polars' stream", "xlsx"])
def test_a_file_that_was_cut_short(sh, rng, form):
    WRITERS[form](generated(rng), "x")
    message = sh.mistake("depend --y=ok", write(Path("x").read_bytes()[:-400], "cut"))
    assert re.match("meanmap: cut (cannot be read|is a damaged workbook)", message)
    assert "meanmap-" not in message


@pytest.mark.parametrize("name", ["PAR1", "ARROW1", "FEA1", "{a}", "[kg]"])
def test_a_header_may_begin_as_another_format_does(sh, name):
    assert values_of(write(f"{name},~\n1,2\n3,4\n")) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "content",
    [
        '"a" "b c"\n"1" 1.5 "u, v"\n"2" 3 "w"\n',
        '"a","b c"\n"Mazda RX4",1.5,"u, v"\n"Fiat",3,"w"\n',
        '"","a","b c"\n"1",1.5,"u, v"\n"2",3,"w"\n',
        "a\tb c\ngene1\t1.5\tu, v\ngene2\t3\tw\n",
        'A title\n"a";"b c"\n"7";1,5;"u, v"\n"9";3;"w"\n',
        '{"a":1.5,"b c":"u, v","_row":"Mazda"}\n{"a":3,"b c":"w","_row":"Fiat"}\n',
    ],
)
def test_row_names_from_r_are_left_out(sh, content):
    assert values_of(write(content)) == [[1.5, "u, v"], [3, "w"]]
    assert "left out for having no name" in " ".join(rows_of("t.csv").notes)


def test_what_only_resembles_row_names(sh):
    assert values_of(write("a b\n1 0.5 u\n2 1.5 v\n")) == [[0.5, "u"], [1.5, "v"]]
    assert values_of(write('"a"\n"1" 0.5\n"2" 1.5\n')) == [[0.5], [1.5]]
    assert values_of(write('"Title"\n"a","b"\n"u",1\n"v",2\n')) == [["u", 1], ["v", 2]]
    assert values_of(write('"Title"\n"a","b"\n"u","p"\n"v","q"\n')) == [["u", "p"], ["v", "q"]]
    assert values_of(write("full name\n1 Elm Road\n3 Ash Way\n")) == ["1 Elm Road", "3 Ash Way"]
    assert "--" in sh.mistake("depend --y=w", write("id,w\n1,70,5\n2,80,3\n"))


@pytest.fixture(params=[parquet.write_table, feather.write_feather], ids=["parquet", "feather"])
def stored(request, sh):
    def store(table, name="t"):
        request.param(table if isinstance(table, pa.Table) else pa.table(table), name)
        return name

    return store


def test_types_keep_their_meaning(stored):
    columns = {
        "a": pa.array([1500, 2500], pa.duration("ms")),
        "b": pa.array([1500, 2500], pa.duration("ns")),
        "c": pa.array([dt.time(0, 1), dt.time(2)], pa.time64("ns")),
        "d": pa.array([60, 7200], pa.time32("s")),
        "e": pa.array([5, 7], pa.timestamp("s", "Asia/Tokyo")),
        "f": pa.array([Decimal("0.1"), Decimal("2.5")], pa.decimal128(30, 2)),
        "g": pa.array(np.float16([0.5, 2])),
        "h": pa.array(["10", "NA"]).dictionary_encode(),
        "i": pa.array([2**63 + 1, 5], pa.uint64()),
        "j": pa.array([0, 86_400_000], pa.date64()),
        "k": [{"u": 1, "v": {"w": dt.timedelta(seconds=3)}}] * 2,
    }
    assert values_of(stored(columns)) == [
        [1.5, 1.5e-6, 60, 60, 5, 0.1, 0.5, "10", 2.0**63, 0, 1, 3],
        [2.5, 2.5e-6, 7200, 7200, 7, 2.5, 2, "NA", 5, 86400, 1, 3],
    ]
    assert rows_of("t", "--columns=e").samples[0].columns[0].zone == "Asia/Tokyo"
    assert rows_of("t", "--columns=k").samples[0].names == ["k.u", "k.v.w"]


def test_the_widest_decimals(stored):
    values = pa.array([Decimal("0.1"), Decimal("-2.5")], pa.decimal256(50, 2))
    assert values_of(stored({"a": values})) == [[0.1], [-2.5]]


def test_types_of_pandas(stored):
    frame = pd.DataFrame(
        {
            "code": pd.Categorical([10, 9000]),
            "month": pd.period_range("1970-02", "1970-03", freq="M"),
        }
    )
    stored(pa.Table.from_pandas(frame.set_axis([7, 3]), preserve_index=True))
    assert values_of("t") == [["10", 31 * 86400], ["9000", 59 * 86400]]
    beside = rows_of("t", write("code,month\n10,1970-02\n9000,1970-03\n")).samples[1]
    assert beside.export().tolist() == values_of("t")


def test_intervals_that_duckdb_wrote(sh):
    duckdb.sql("SELECT to_seconds(range + 90) AS a FROM range(2)").write_parquet("t")
    assert values_of("t") == [[90], [91]]


def test_long_integers(sh, stored):
    ids = 2**60 + np.arange(8) % 2
    stored({"id": ids, "v": np.arange(8)})
    pl.DataFrame({"id": ids, "v": np.arange(8)}).write_ndjson("t.jsonl")
    for name in ("t", "t.jsonl"):
        assert "'id' has numbers too long to tell apart" in sh.mistake("depend --y=v", name)
        assert sh.json("compare --by=id", name)["samples"][1]["name"] == f"id = {2**60 + 1}"


@pytest.mark.parametrize("form", ["write_parquet", "write_ipc", "write_ndjson"])
@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float64, 12)], ids=str)
def test_a_list_of_numbers_is_that_many_columns(sh, rng, form, dtype):
    x, y = rng.normal(size=(2, 30, 12))
    for name, rows in (("x", x), ("y", y)):
        table = pl.DataFrame({"e": pl.Series([*rows.tolist(), None], dtype=dtype), "other": 1})
        getattr(table, form)(name)
    facts = sh.json("compare x y --columns e --missing drop")
    assert facts["statistic"] == pytest.approx(mm.mmd_test(x, y, rng=1, n_resamples=99).statistic)
    assert values_of("x", "--columns=e[10]", "--missing=drop") == x[:, [10]].tolist()


def test_lists_of_unequal_lengths(sh, stored):
    stored({"e": [[1, 2], [3]], "v": [1, 2]})
    assert "column 'e' holds lists of 1 to 2 numbers" in sh.mistake("depend t --y=v")
    assert values_of("t", "--drop=e") == [[1], [2]]


RECORDS = '{"a": 1.234, "b": "u"}\n{"a": 5, "b": "v"}\n'


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + RECORDS.replace("\n", "\r\n"),
        "Exported today\n\n" + RECORDS.replace("\n", "\n\n{}\n"),
        RECORDS.replace('"a": 5, "b": "v"', '"b": "v", "a": "5", "c": null'),
        RECORDS.replace("5", '"5,0"'),
        RECORDS.replace('"b": "u"', '"b": {"x/~y": "u"}').replace('"v"', '{"x/~y": "v"}'),
    ],
)
def test_json_lines_saved_another_way(sh, content):
    assert values_of(write(content)) == [[1.234, "u"], [5, "v"]]
    assert values_of("t.csv", "--decimal=comma") == [[1.234, "u"], [5, "v"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RECORDS + '\n{"b": "u"}\n', "line 4: column 'a' has a missing value"),
        (RECORDS + '{"a": NaN, "b": "u"}\n', "line 3: column 'a' has a missing value"),
        (RECORDS + '{"a": "many", "b": "u"}\n', "line 3: column 'a' has 'many' among its numbers"),
        (RECORDS + '{"a": [1], "b": "u"}\n', "column 'a' holds lists or objects"),
        (RECORDS + '\n{"a": 1, "b\n' + RECORDS, "line 4 is no JSON object.*--skip-lines 4"),
        (RECORDS + "[1, 2]\n", "line 3 is no JSON object"),
        ('["a", "b"]\n[1, 2]\n', "not JSON Lines"),
        ('[{"a": 1, "b": 2}, {"a": 1, "b": 2}]', "not JSON Lines.*lines=True"),
        ('{\n  "a": [1, 2],\n  "b": [3, 4]\n}', "not JSON Lines"),
        ('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', "a single JSON object.*lines=True"),
    ],
)
def test_faults_in_json_lines(sh, content, message):
    assert re.search(message, sh.mistake("depend --y=b", write(content)))


def test_numbers_that_count_time(sh):
    write("at,took\n1970-01-02 06:00,0:01:30\n1970-01-03,36:00:00\n")
    write('{"at": 108000000, "took": 90000}\n{"at": 172800000, "took": 129600000}\n', "t.jsonl")
    workbook([["at", "took"], [25570.25, 90 / 86400], [25571, 1.5]])
    assert "--epoch at=ms" in sh.mistake("compare t.csv t.jsonl")
    assert "--duration took=ms" in sh.mistake("compare t.csv t.jsonl --epoch at=ms")
    assert values_of("t.jsonl", "--epoch=at=ms", "--duration=took=ms") == values_of("t.csv")
    assert values_of("t.xlsx", "--epoch=at=excel", "--duration=took=d") == values_of("t.csv")


def test_cells_of_a_workbook(sh):
    rows = [
        ["amount", "day", "label", "mixed", "time"],
        [1e-20, dt.date(1970, 1, 2), 7, 1.234, dt.time(1, 30)],
        [0.1234567890123456, dt.datetime(1970, 1, 1, 6), "u", "2,5", dt.timedelta(days=2)],
        ["3", "1970-01-03", "v", 7, "0:00:05"],
    ]
    assert values_of(workbook(rows)) == [
        [1e-20, 86400, "7", 1.234, 5400],
        [0.1234567890123456, 21600, "u", 2.5, 172800],
        [3, 172800, "v", 7, 5],
    ]


def test_times_of_day_that_pass_midnight(sh):
    def finish(book):
        book.worksheets()[0].write_column(
            1, 0, [0.5, 1, 2.25], book.add_format({"num_format": "h:mm"})
        )

    assert values_of(workbook([["t"]], finish=finish)) == [[43200], [86400], [194400]]


def test_the_layout_of_a_sheet(sh):
    def finish(book):
        (sheet,) = book.worksheets()
        sheet.merge_range("B3:C3", "Weights")
        sheet.merge_range("B6:B7", "u")
        sheet.write_formula("C9", "=1/0", None, "#DIV/0!")

    rows = [[], [], ["a", "b"], [None, 1], [None, 2], [], ["v"], ["v", 40], ["Total", 43]]
    workbook(rows, corner=(2, 1), finish=finish)
    assert "t.xlsx, row 9: column 'b' has a missing" in sh.mistake(
        "depend t.xlsx --y=b --skip-lines=11"
    )
    read = rows_of("t.xlsx", "--skip-lines=11", "--missing=drop")
    assert read.samples[0].export().tolist() == [["u", 1], ["u", 2], ["v", 40]]
    assert read.notes[:2] == [
        "Empty rows passed over in t.xlsx: 1.",
        "The header of t.xlsx is row 5, below 'Weights'.",
    ]
    assert "row 11 may hold totals" in " ".join(rows_of("t.xlsx", "--missing=drop").notes)


def test_an_index_in_a_table_that_is_set_off_from_its_title(sh):
    workbook([["Title"], [None, None, "a", "b"], [None, 0, 5, "u"], [None, 1, 6, "v"]])
    assert values_of("t.xlsx") == [[5, "u"], [6, "v"]]


def test_sheets(sh):
    workbook(
        {"Cover": [["Our trial"], ["May 2024"]], "Old": [["v"], [1], [2]], "New": [["v"], [3], [4]]}
    )
    assert "sheets 'Old', 'New': name one with --sheet" in sh.mistake("compare t.xlsx t.xlsx")
    both = rows_of("t.xlsx", "t.xlsx", "--sheet=old", "--sheet=3").samples
    assert [own.values.tolist() for own in both] == [[[1], [2]], [[3], [4]]]
    assert both[0].name != both[1].name
    assert "no sheet 'Older', only 'Cover'" in sh.mistake("depend t.xlsx --y=v --sheet=Older")
    sheets = {"Old": [["v"], [1], [2]], "Lists": [["v"], [3], [4]], "Sheet3": []}
    workbook(sheets, finish=lambda book: book.worksheets()[1].hide())
    assert rows_of("t.xlsx").notes == ["Of t.xlsx, the sheet 'Old' was read."]
