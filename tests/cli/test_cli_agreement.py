"""Two spellings of the same values are equal, refused or noted. A true difference is none."""

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from helpers.shell import write

COMMANDS = ["compare x y", "check ref x"]


def two_files(sh, x, y, delimiter="\t"):
    for name, cells in (("x", x), ("y", y)):
        rows = [f"{cell}{delimiter}{i % 5}" for i, cell in enumerate(cells * 20)]
        write("\n".join([f"v{delimiter}w", *rows]), name)
    assert sh.run("reference y -o ref --seed 1").status == 0


def outcome(sh, command):
    facts = sh.json(command)
    return facts.get("files", [facts])[0]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("x", "y", "delimiter", "option"),
    [
        (["59:30", "1:02:15"], ["0:59:30", "1:02:15"], ",", "--clock m:ss"),
        (["19:30", "12:15"], ["0:19:30", "0:12:15"], ",", "--clock m:ss"),
        (["4.512", "850"], ["4512", "850"], "\t", "--decimal comma"),
        (["4.512", "12", "3"], ["4512", "12", "3"], ",", "--decimal comma"),
        (["4.512", "1.850"], ["4512", "1850"], "\t", "--decimal comma"),
        (["0", "86400000"], ["1970-01-01", "1970-01-02"], ",", "--epoch v=ms"),
    ],
)
def test_a_refusal_names_the_option_that_makes_them_equal(sh, command, x, y, delimiter, option):
    two_files(sh, x, y, delimiter)
    assert option in sh.mistake(command)
    assert outcome(sh, f"{command} {option}")["pvalue"] > 0.5


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (["Red", "Blue"], ["red", "Blue"], "--ignore-case"),
        (["yes", "no"], ["Y", "N"], "'no', 'yes' in x alone"),
        (["ZÃ¼rich", "Bern"], ["Zürich", "Bern"], "--encoding"),
        (["0.5", "0.25"], ["50", "25"], "about 100 times as large"),
        (["0:00:20", "0:00:30"], ["0:20:00", "0:30:00"], "about 60 times as large"),
        (["2024-06-01 12:00"], ["2024-06-01 11:00Z"], "none in x"),
    ],
)
def test_a_note_names_the_cause(sh, command, x, y, words):
    two_files(sh, x, y)
    assert words in " ".join(outcome(sh, command)["notes"])


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("x", "y", "option"),
    [
        (["Red", "BLUE", "red"], ["red", "blue", "red"], "--ignore-case"),
        (["9:30", "12:15"], ["09:30:00", "PT12H15M"], ""),
        (["0.3333333333", "0.5"], [1 / 3, 0.5], ""),
        ([float(np.float32(0.1)), 0.5], [0.1, 0.5], ""),
        (
            ["6/13/2024 1:00 PM UTC", "6/14/2024 0:00 GMT"],
            ["2024-06-13 14:00+01:00", "2024-06-14"],
            "",
        ),
    ],
)
def test_equal(sh, command, x, y, option):
    two_files(sh, x, y)
    assert outcome(sh, f"{command} {option}")["pvalue"] > 0.5


@pytest.mark.parametrize("cell", ["2024-06-01 12:00 BST", "2024-06-01T12:00:00 CET", "12:00 IST"])
def test_a_zone_s_abbreviation_is_refused(sh, cell):
    write(f"v,w\n{cell},1\n{cell},2\n")
    assert f"{cell[-3:]} may mean several time zones" in sh.mistake("depend t.csv --y=w")


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1.7e9, 1.7e9], [1.7e9 + 50, 1.7e9 + 50]),
        (["1.0000001", "1.0000003"], ["1.0000002", "1.0000004"]),
        (["2024-01-01 00:00:00.5"] * 2, ["2024-01-01 00:00:01.5"] * 2),
        (["4.125", "3", "5"], ["9", "7", "8"]),
    ],
)
def test_a_true_difference_stays(sh, x, y):
    two_files(sh, x, y, ",")
    assert sh.json("compare x y")["rejected"]


def test_files_that_are_alike_get_no_note(sh, rng):
    for name in "xy":
        columns = {"a": rng.zipf(1.5, 500), "b": rng.normal(size=500).round(1)}
        pd.DataFrame(columns).astype({"a": str}).astype({"a": "category"}).to_parquet(name)
    assert sh.json("compare x y")["notes"] == []


def test_case_in_the_column_that_splits(sh):
    write("arm,v\n" + "".join(f"{arm},{i % 7}\n" for i, arm in enumerate(["A", "a", "b"] * 9)))
    assert "--ignore-case" in " ".join(sh.json("compare t.csv --by arm")["notes"])
    facts = sh.json("compare t.csv --by arm --ignore-case --between B a")
    assert [side["rows"] for side in facts["samples"]] == [9, 18]


def test_a_reference_from_python_and_typed_files(sh, rng):
    rows = pd.DataFrame(
        {"code": pd.Categorical(rng.choice([10, 20], 80)), "e": list(rng.normal(size=(80, 3)))}
    )
    mm.save(mm.reference(rows.assign(later=np.nan), rng=0), "ref")
    rows.assign(later=np.nan).to_feather("x")
    rows.assign(later="u").to_json("y", orient="records", lines=True)
    same, filled = sh.json("check ref x y")["files"]
    assert (same["rejected"], filled["columns"]) == (False, ["later"])
