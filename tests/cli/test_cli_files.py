"""A file as people save it gives the values of a clean one, or a message that names the cause."""

import datetime
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from xopen import xopen

import meanmap as mm
from helpers.shell import column, rows_of, values_of, write
from meanmap.cli.fields import Database

CLEAN = """city,day,ok,weight
Zürich,2024-01-05,true,-1.5
"Paris, TX",2024-02-25,false,1234.25
Zürich,2024-03-01,true,3
New York,2024-12-31,true,0.125
"""
EXPECTED = [
    ["Zürich", 1704412800, 1, -1.5],
    ["Paris, TX", 1708819200, 0, 1234.25],
    ["Zürich", 1709251200, 1, 3],
    ["New York", 1735603200, 1, 0.125],
]
SEMICOLONS = re.sub(r",(?! TX)", ";", CLEAN)


def dated(layout):
    return re.sub(
        r"\d{4}-\d\d-\d\d", lambda day: f"{datetime.date.fromisoformat(day[0]):{layout}}", CLEAN
    )


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "title": "Weights of 2024\n\n" + CLEAN,
    "title from a spreadsheet": "Weights,,,\n,,,\nExported,2024-05-05,,\n" + CLEAN,
    "two-row header": "Where,,What,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\nZ", "\n\n  \n,,,\nZ") + '"","","",""\n,,\n\n',
    "padded header": CLEAN.replace("city,day,ok", " City ,DAY ,\u00a0ok"),
    "spaces after commas": re.sub(",(?! )", ", ", CLEAN),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas in the rows alone": CLEAN.replace("\n", ",\n").replace("weight,", "weight"),
    "an index from pandas": "".join(f"{i or ''},{s}" for i, s in enumerate(CLEAN.splitlines(True))),
    "an empty column": CLEAN.replace("\n", ",\n").replace("weight,", "weight,remarks"),
    "reordered": "\n".join(";".join(s.split(";")[::-1]) for s in SEMICOLONS.splitlines()),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1).replace("New ", "New\u00a0"),
    "a line break in a cell": CLEAN.replace("Paris, ", "Paris,\n"),
    "upper case truth": CLEAN.replace("true", "TRUE"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dotted dates": dated("%d.%m.%Y"),
    "year first": dated("%Y/%m/%d"),
    "month names": dated("%d-%b-%y"),
    "long month names": dated('"%B %d, %Y"'),
}


@pytest.mark.parametrize("name", SAME)
def test_saved_another_way(sh, name):
    assert values_of(write(SAME[name])) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "mend"),
    [
        (CLEAN.encode("cp1252"), "t.csv is not utf-8 text.*--encoding", "--encoding=cp1252"),
        (CLEAN.encode("utf-16"), "--encoding utf-16", "--encoding=utf-16"),
        (CLEAN + "Total,,,1235.875\n", "t.csv, line 6 is a row of totals", "--skip-lines=6"),
        (CLEAN + "\nSource: the lab\n", "line 7 has 1 field.*--skip-lines 7", "--skip-lines=7"),
        (
            CLEAN.replace("t\n", "t\n,,,kg\n"),
            "line 2: column 'weight' has 'kg'.*--skip",
            "--skip-lines=2",
        ),
        (re.sub(r"(\d)\n", r"\1 kg\n", CLEAN), "line 2: column 'weight'.*--unit", "--unit=kg"),
        (CLEAN.partition("\n")[2], "line 1 looks like data.*--header 0", "--header=0"),
        ("a,b,c,d\n" + CLEAN, "line 2: .*--header", "--header=2"),
        ("# by Ann, Bo, Cy, Di\n# draft\n" + CLEAN, "line 2 has 1 field.*--header", "--header=3"),
        (SEMICOLONS.replace(";", "~"), "--delimiter", "--delimiter=~"),
    ],
    ids=lambda value: value if str(value).startswith("--") else "",
)
def test_the_message_names_the_option_that_settles_it(sh, content, message, mend):
    assert re.search(message, sh.mistake("compare", write(content), "t.csv"))
    assert values_of("t.csv", mend) == EXPECTED


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "+.5", " 2 "], [1000, 0.5, 2]),
        (["−1.5", "(2.5)", "3.5-", "－４．５"], [-1.5, -2.5, -3.5, -4.5]),
        (["1\u202f234,5", "1,5E-1", "7"], [1234.5, 0.15, 7]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (
            ["1970-01-01T01:00Z", "1970-01-01 03:00:00 +0100", "1970-01-01 0:00:01.5"],
            [3600, 7200, 1.5],
        ),
        (["1/13/1970 1:00 PM", "1/1/1970 0:01"], [12 * 86400 + 13 * 3600, 60]),
        (["0:01:30", "25:00:00", "-0:00:01.5"], [90, 90000, -1.5]),
        (["9:30", "25:00"], [34200, 90000]),
        (["59:30.5", "1:02:15", "0:07"], [3570.5, 3735, 7]),
        (["-2 days +20:13:20", "-1 day, 23:59:00", "3 days"], [-100000, -60, 259200]),
        (["P-2DT20H13M20S", "-PT100000S", "PT1M30.5S", "P0D"], [-100000, -100000, 90.5, 0]),
        (["1:30 PM", "12:00:01 am"], [48600, 1]),
        (["1970-01-01 1:00 GMT", "1970-01-01 10:00:00 Asia/Tokyo"], [3600, 3600]),
        (["1 days 00:00:01", "2 days, 0:00:00"], [86401, 172800]),
        (["1970-01-01 10:00 PM", "1970-01-02 12:00:01 AM"], [22 * 3600, 86401]),
        (["1970-01", "1970-02"], [0, 31 * 86400]),
    ],
)
def test_spellings(sh, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    ("cells", "option", "readings"),
    [
        (["1.234", "5"], "--decimal", {"point": [1.234, 5], "comma": [1234, 5]}),
        (["1,234", "5"], "--decimal", {"point": [1234, 5], "comma": [1.234, 5]}),
        (["59:30", "1:02:15"], "--clock", {"h:mm": [214200, 3735], "m:ss": [3570, 3735]}),
        (["01/02/1970", "1/1/70"], "--date-order", {"dmy": [31 * 86400, 0], "mdy": [86400, 0]}),
    ],
)
def test_what_can_be_read_two_ways_is_not_guessed(sh, cells, option, readings):
    with pytest.raises(ValueError, match=f"t.csv, line 2: column 'v' has '{cells[0]}'.*{option}"):
        column(cells)
    assert {choice: column(cells, option, choice) for choice in readings} == readings


def test_other_columns_settle_a_doubt(sh):
    assert values_of(write("a\tb\n1.234\t2,5\n7\t3\n")) == [[1234, 2.5], [7, 3]]
    assert values_of(write("a;b\n1.234;2.5\n7;3\n")) == [[1.234, 2.5], [7, 3]]
    assert column(["1.234", "5"], delimiter=",") == [1.234, 5]


def test_each_file_may_have_its_own_options(sh):
    write(CLEAN.encode("cp1252"), "old.csv")
    rows = rows_of(write(CLEAN), "old.csv", "--encoding=utf-8", "--encoding=cp1252")
    assert [sample.export().tolist() for sample in rows.samples] == [EXPECTED] * 2


def test_spellings_of_missing_values(sh):
    gappy = "".join(
        f"Bern,2024-01-01,true,{gap}\nBern,{gap},true,1\n{gap},2024-01-01,false,1\n"
        for gap in ["", "NA", " n/a ", "NaN", "NULL", "None", "#DIV/0!", "-", "?"]
    )
    rows = rows_of(write(CLEAN + gappy), "--missing=drop")
    assert rows.samples[0].export().tolist() == EXPECTED
    assert rows.notes == ["Rows of t.csv dropped for missing values: 27 of 31."]


def test_missing_values_of_the_user_s_own(sh):
    cells = ["1.5", "-999.0", "lost", "inf", "2"]
    assert column(cells, "--na=-999", "--na=LOST", "--na=inf", "--missing=drop") == [1.5, 2]
    with pytest.raises(ValueError, match="line 3: column 'v' is infinite: --na=-inf"):
        column(["1", "-Infinity"])
    assert column(["NA", "EU"], "--category=v") == ["NA", "EU"]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.5", "about 3"],
        ["1,5", "2,5", "oops"],
        ["1", "2", "<0.5", "<0.5", "<0.5"],
        ["below limit"] * 300 + ["1.5", "2.5"],
        ["0", "1"] * 200 + ["O", "l", "I"],
        ["1.5", "2,5"],
        ["12%", "15%"],
        ["1_2", "12", "2024_01"],
        ["1.5 kilograms", "2 kilograms"],
        ["R$ 1,5", "R$ 2"],
        ["np.float64(1.5)", "USD2.5"],
        ["1.5 ± 0.1", "2.5 ± 0.2"],
        ["Mon, 01 Jan 2024", "Tue, 02 Jan 2024"],
        ["2024-01-01", "2024-02-30"],
        ["13/01/2024", "01/13/2024"],
    ],
    ids=lambda cells: cells[-1],
)
def test_numbers_never_silently_become_categories(sh, cells):
    with pytest.raises(ValueError, match=r"t.csv, line \d+: column 'v' has .*--category"):
        column(cells)
    assert column(cells, "--category=v") == cells


def test_labels_may_hold_digits(sh):
    for cells in (
        ["A1", "S12"],
        ["wave 1", "wave 2"],
        ["3fa9c07e", "b2"],
        ["1 Elm Road", "2 Ash Way"],
    ):
        assert column(cells) == cells


def test_a_fault_far_down_is_found_at_its_line(sh):
    lines = ["Title", "", "a,b", '1,"two\nlines"', "", *["1.5,x"] * 30_000]
    assert "line 30007: column 'a'" in sh.mistake(
        "depend --y=b", write("\n".join([*lines, "?!,x"]))
    )
    assert "line 30007 has 3 fields" in sh.mistake(
        "depend --y=b", write("\n".join([*lines, "1,2,3"]))
    )


def test_quotes_as_ordinary_text(sh):
    write('a\tb\n"Yes," he said\t1\nno\t2\n')
    assert "line 2 has a stray quote: pass --no-quotes" in sh.mistake("depend t.csv --y=b")
    assert values_of("t.csv", "--no-quotes") == [['"Yes," he said', 1], ["no", 2]]
    write('a\tb\nso\t0\n"Yes\t1\nand no"\t2\nmaybe\t3\n')
    assert "join 4 lines into 3 rows" in rows_of("t.csv").notes[0]


def test_a_wide_table(sh, rng):
    values = rng.normal(size=(3, 1200))
    pd.DataFrame(values).add_prefix("gene").to_csv("t.csv", index=False)
    assert values_of("t.csv") == values.tolist()


def test_one_column(sh):
    rows = rows_of(write("v\n1\n\n2\n"))
    assert rows.samples[0].values.tolist() == [[1], [2]]
    assert rows.notes == ["Empty lines passed over in t.csv: 1."]
    assert "--delimiter" in sh.mistake("compare t.csv", write("v\n1,5\n2,5\n3,5\n"))
    assert values_of("t.csv", "--delimiter=;") == [[1.5], [2.5], [3.5]]


def test_headers(sh):
    assert values_of(write("id,2019,2020\n1,2,3\n4,5,6\n")) == [[2, 3, 1], [5, 6, 4]]
    assert values_of(write("x10,X,x,x2\n1,2,3,4\n"), "--columns", "x", "x10", "x2") == [[3, 4, 1]]
    assert "2 columns named 'a'" in sh.mistake("depend --y=b", write("a,a,b\n1,2,3\n"))
    for headless in ("1,NA\n2,3\n4,5\n", "u,p\nv,q\nu,q\n"):
        assert "--header" in sh.mistake("depend --y=b", write(headless))


def test_the_output_says_how_each_column_was_read(sh):
    write("Title\n" + re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", SAME["decimal commas"]))
    out = sh.run("compare t.csv", write(CLEAN, "clean.csv")).out
    for line in ("weight .* number, decimal comma", "day .* date, day first", "city .* category"):
        assert re.search(line, out)
    assert "The header of t.csv is line 2, below 'Title'." in out


def test_kinds_must_agree(sh):
    write(re.sub(r"2024-\d\d-", "453", CLEAN), "serial.csv")
    message = sh.mistake("compare", write(CLEAN), "serial.csv")
    assert "column 'day' holds dates in t.csv, but numbers in serial.csv" in message


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed(sh, suffix):
    name = f"t.csv.{suffix}"
    with xopen(name, "wt", threads=0) as file:
        file.write(CLEAN)
    assert values_of(name) == EXPECTED
    write(Path(name).read_bytes()[:-12], name)
    assert f"{name} cannot be read" in sh.mistake("compare", name, name)


def test_parquet(sh):
    pl.read_csv(write(CLEAN), try_parse_dates=True).write_parquet("t.parquet", compression="zstd")
    assert values_of("t.parquet") == EXPECTED
    with xopen("t.parquet.gz", "wb", threads=0) as file:
        file.write(Path("t.parquet").read_bytes())
    assert values_of("t.parquet.gz") == EXPECTED
    pl.read_csv("t.csv", infer_schema=False).write_parquet("texts.parquet")
    assert values_of("texts.parquet") == EXPECTED
    write(Path("t.parquet").read_bytes()[:-20], "cut.parquet")
    message = sh.mistake("compare t.csv cut.parquet")
    assert message.startswith("meanmap: cut.parquet cannot be read")
    assert "meanmap-" not in message


def test_parquet_types(sh):
    noon = datetime.datetime(1970, 1, 1, 12, tzinfo=datetime.UTC)
    pl.DataFrame(
        {
            "a": [Decimal("1.5"), None],
            "b": pl.Series([noon, noon]).dt.convert_time_zone("Asia/Tokyo"),
            "c": pl.Series(["u", "v"], dtype=pl.Categorical),
            "d": pl.Series([7, 8], dtype=pl.UInt8),
            "e": [datetime.time(0, 1)] * 2,
            "f": [None, None],
            "nested": [["u"], ["v"]],
            "__index_level_0__": [0, 1],
        }
    ).write_parquet("t.parquet")
    assert "column 'nested' holds values of type" in sh.mistake("depend t.parquet --y=d")
    assert "row 2: column 'a' has a missing" in sh.mistake("depend t.parquet --y=d --drop=nested")
    assert values_of("t.parquet", "--drop=nested", "--missing=drop") == [[1.5, 43200, "u", 7, 60]]


def test_parquet_names_that_differ_in_case_alone(sh):
    nested = [{"a": [1], "b": {"c": 2}}] * 2
    pl.DataFrame({"a": [1, 2], "nested": nested, "A": [3, 4]}).write_parquet("t.parquet")
    assert values_of("t.parquet", "--columns=A") == [[3], [4]]


def test_npy_stays_a_memory_map(sh, rng):
    x, y = rng.normal(size=(2, 50, 12)).astype(np.float32)
    np.save("x.npy", x)
    np.save("y.npy", y)
    values = rows_of("x.npy").of("compared")[0].values
    while not isinstance(values, np.memmap):
        values = values.base
    expected = mm.mmd_test(x, y, rng=1, n_resamples=99)
    assert sh.json("compare x.npy y.npy")["statistic"] == expected.statistic
    pd.DataFrame(y.astype(float), columns=list("abcdefghijkl")).to_csv("y.csv", index=False)
    facts = sh.json("compare x.npy y.csv")
    assert facts["pvalue"] == expected.pvalue
    assert "paired by position" in facts["notes"][0]


def test_other_arrays(sh):
    np.save("labelled.npy", [[0.5, 1], [1.5, 2], [2.5, 1], [3.5, 2], [9, 2]])
    assert sh.json("compare labelled.npy --by 1")["samples"][1] == {"name": "1 = 2", "rows": 3}
    np.save("fields.npy", np.array([(1.5, "u"), (2.5, "v")], [("b", float), ("a", "U1")]))
    assert values_of("fields.npy") == [["u", 1.5], ["v", 2.5]]
    np.save("cube.npy", np.zeros((2, 2, 2)))
    assert "cube.npy must have one or two dimensions" in sh.mistake("depend cube.npy --y 0")
    np.save("objects.npy", np.array([{}, {}]))
    assert "objects.npy cannot be read" in sh.mistake("depend objects.npy --y 0")
    np.savez("archive.npz", np.zeros(3))
    assert "zip archive" in sh.mistake("depend archive.npz --y 0")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_names_stay_text(sh, suffix):
    names = ['a"); DROP TABLE cells; --', "b'*", "c, d", "d.*"]
    table = pl.DataFrame({name: [1.5 + j, 2.5] for j, name in enumerate(names)})
    Path("key=1").mkdir()
    awkward = f"key=1/it's [a]*?\\.{suffix}"
    for path, rows in ((awkward, table), (f"key=1/it's a1\\.{suffix}", table[:1])):
        with Path(path).open("wb") as file:
            getattr(rows, f"write_{suffix}")(file)
    assert rows_of(awkward).samples[0].names == names
    assert values_of(awkward, "--columns", names[0], names[2]) == [[1.5, 3.5], [2.5, 2.5]]
    assert "No such file" in sh.mistake("depend --y=a", f"key=1/*.{suffix}")


def test_duckdb_fetches_and_loads_no_extension(tmp_path):
    settings = ", ".join(
        f"current_setting('auto{v}_known_extensions')" for v in ("install", "load")
    )
    assert Database(None, tmp_path, 1).query(f"SELECT {settings}") == [(False, False)]


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "is empty"), ("\n \n", "is empty"), ("a,b\n", "no rows"), (bytes(range(128)), "no CSV")],
)
def test_no_table(sh, content, message):
    assert message in sh.mistake("depend --y=b", write(content))
