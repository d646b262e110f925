"""The command's options, output and exit statuses. Its reading of files has its own tests."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.cli import parser

QUICK = {"rng": 1, "n_resamples": 99}


@pytest.fixture
def tables(sh, rng):
    """Two tables that differ in the spread of b, as a.csv and b.csv, and stacked as both.csv."""
    x, y = (
        pd.DataFrame(
            {"a": rng.normal(size=60), "b": rng.normal(0, s, 60), "c": rng.choice(["u", "v"], 60)}
        )
        for s in (1, 5)
    )
    x.to_csv("a.csv", index=False)
    y.to_csv("b.csv", index=False)
    pd.concat([x.assign(side="left"), y.assign(side="right")]).to_csv("both.csv", index=False)
    return x, y


def process(*arguments, program=(sys.executable, "-m", "meanmap"), **settings):
    return subprocess.run([*program, *arguments], capture_output=True, check=False, **settings)


def assert_agrees(facts, result):
    assert (facts["statistic"], facts["pvalue"]) == tuple(result)


def test_the_installed_command_gives_the_library_s_numbers(tables):
    script = shutil.which("meanmap", path=Path(sys.executable).parent) or shutil.which("meanmap")
    done = process(
        *["compare", "a.csv", "-", "--json", "--seed=1", "--resamples=99", "--progress"],
        "--fail-on-reject",
        program=[script],
        input=Path("b.csv").read_bytes(),
    )
    assert done.returncode == 3
    facts = json.loads(done.stdout)
    assert_agrees(facts, mm.mmd_test(*tables, **QUICK))
    screened = mm.mmd_screen(*tables, **QUICK).to_dict()
    for key in ("statistic", "pvalue", "adjusted_pvalue"):
        assert [column[key] for column in facts["columns"]] == screened[key]
    assert [column["name"] for column in facts["columns"] if column["significant"]] == ["b"]
    assert b"mmd_test" in done.stderr  # the bar


def test_a_mistake_in_a_real_process(tables):
    mistaken = process("compare", "absent.csv", "a.csv")
    assert (mistaken.returncode, mistaken.stdout) == (2, b"")
    assert mistaken.stderr.decode().splitlines() == [
        "meanmap: absent.csv cannot be read: No such file or directory"
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="sets a POSIX locale")
def test_an_ascii_locale(tables):
    tables[0].rename(columns={"a": "größe"}).to_csv("é.csv", index=False)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = process("compare", "é.csv", "--by=c", env=os.environ | ascii_only)
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"gr\xf6\xdfe" in done.stdout


def test_a_missing_extra_gives_the_install_command():
    hidden = "import sys; sys.modules['duckdb'] = None; from meanmap.cli import main; exit(main())"
    done = process("compare", "a", "b", program=[sys.executable, "-c", hidden])
    assert done.returncode == 2
    assert b"pip install duckdb" in done.stderr


def test_only_the_flag_makes_a_rejection_fail(sh, tables):
    assert sh.run("compare a.csv b.csv").status == 0
    assert sh.run("compare a.csv a.csv --fail-on-reject").status == 0
    assert sh.run("compare a.csv b.csv --fail-on-reject").status == 3


def test_the_level_decides_the_verdict(sh, tables):
    command = "compare a.csv b.csv --columns a --seed 1 --fail-on-reject --level"
    pvalue = mm.mmd_test(*(table[["a"]] for table in tables), rng=1).pvalue
    assert sh.run(command, pvalue).status == 3
    below = sh.run(command, pvalue - 0.0005)
    assert below.status == 0
    assert "No difference was found" in below.out
    assert "at the 1% level" in sh.run(command, "1%").out


def test_the_printed_seed_repeats_a_run_at_any_thread_count(sh, tables):
    first = json.loads(sh.run("compare a.csv b.csv --json --threads 1").out)
    assert (
        json.loads(sh.run("compare a.csv b.csv --json --threads 3 --seed", first["seed"]).out)
        == first
    )


def test_one_file_by_a_column(sh, tables):
    facts = sh.json("compare both.csv --by SIDE")
    assert_agrees(facts, mm.mmd_test(*tables, **QUICK))
    assert facts["samples"] == [{"name": f"side = {s}", "rows": 60} for s in ("left", "right")]


def test_between_picks_two_values_and_counts_the_rest(sh, tables):
    x, y = tables
    other = x.assign(side="NA", a=np.nan)[:7]
    pd.concat([other, x.assign(side="left"), y.assign(side="right")]).to_csv(
        "three.csv", index=False
    )
    assert len(sh.json("compare three.csv --by side --drop a")["pairs"]) == 3
    facts = sh.json("compare three.csv --by side --between right left")
    assert_agrees(facts, mm.mmd_test(y, x, **QUICK))
    assert "Rows left out by --between: 7 of 127." in facts["notes"]


@pytest.mark.parametrize(
    "choice", ["--columns c a", "--columns a,c", "--columns A --columns c", "--drop b"]
)
def test_columns_are_picked_or_dropped(sh, tables, choice):
    expected = mm.mmd_test(*(table[["a", "c"]] for table in tables), **QUICK)
    assert_agrees(sh.json(f"compare a.csv b.csv {choice}"), expected)


@pytest.mark.parametrize("option", ["groups", "strata"])
def test_groups_and_strata(sh, tables, option):
    labels = np.arange(60) // 5, np.arange(60) // 5 + 100 * (option == "groups")
    tables[0].assign(unit=labels[0]).to_csv("a.csv", index=False)
    tables[1].assign(unit=labels[1].astype(float)).to_csv("b.csv", index=False)
    facts = sh.json(f"compare a.csv b.csv --{option} unit")
    assert_agrees(facts, mm.mmd_test(*tables, **{option: labels}, **QUICK))
    assert option in facts["design"]
    x = tables[0]
    expected = mm.hsic_test(x[["a"]], x[["b"]], **{option: labels[0]}, **QUICK)
    assert_agrees(sh.json(f"depend a.csv --x a --y b --{option} unit"), expected)
    if option == "groups":
        assert "pass the labels as --strata" in sh.mistake("compare a.csv a.csv --groups unit")
    else:
        assert "no value in both" in sh.mistake("compare a.csv b.csv --strata a")


def test_method_and_blocks(sh, tables):
    expected = mm.mmd_test(*tables, method="lowrank", **QUICK)
    assert_agrees(sh.json("compare a.csv b.csv --method lowrank"), expected)
    expected = mm.mmd_test(*tables, block_length=5, **QUICK)
    assert_agrees(sh.json("compare a.csv b.csv --block-length 5"), expected)


def test_depend(sh, rng):
    table = pd.DataFrame(rng.normal(size=(150, 3)), columns=["noise", "x", "y"])
    table["z"] = rng.uniform(-2, 2, 150)
    table[["x", "y"]] = 0.2 * table[["x", "y"]].add(5 * table.z**2, axis=0)
    table.to_csv("t.csv", index=False)
    x, y, z = (table[[name]] for name in "xyz")
    facts = sh.json("depend t.csv --x x --y y")
    assert_agrees(facts, mm.hsic_test(x, y, **QUICK))
    assert facts["rejected"]
    facts = sh.json("depend t.csv --x x --y y --given z")
    assert_agrees(facts, mm.hsic_test(x, y, given=z, **QUICK))
    assert not facts["exact"]
    *screened, target = sh.json("depend t.csv --y y")["columns"]
    expected = mm.hsic_screen(table[["noise", "x", "z"]], y, **QUICK).to_dict()
    assert [c["adjusted_pvalue"] for c in screened] == expected["adjusted_pvalue"]
    assert (screened[-1]["name"], target["role"]) == ("noise", "y")


def test_missing_values(sh, tables):
    x, y = tables
    x.loc[[3, 9], "a"], x.loc[4, "c"] = np.nan, None
    x.to_csv("a.csv", index=False)
    message = sh.mistake("compare a.csv b.csv")
    assert "a.csv, line 5: column 'a' has a missing value: pass --missing drop" in message
    facts = sh.json("compare a.csv b.csv --missing drop")
    assert_agrees(facts, mm.mmd_test(x.dropna(), y, **QUICK))
    assert "Rows of a.csv dropped for missing values: 3 of 60." in facts["notes"]
    assert {c["name"]: c["missing"] for c in facts["columns"]} == {
        "a": [2, 0],
        "b": [0, 0],
        "c": [1, 0],
    }

    kept = sh.json("compare a.csv b.csv --missing keep")
    assert_agrees(kept, mm.mmd_test(x, y, nan_policy="keep", **QUICK))
    (flag,) = (c for c in kept["columns"] if c["name"] == "a (missing)")
    assert (flag["kind"], flag["role"], flag["missing"]) == ("boolean", "compared", [0, 0])


def test_gaps_on_one_side_are_not_blamed_on_the_values(sh, rng):
    table = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"]).assign(arm=list("uv") * 300)
    table.loc[(table.arm == "v") & (rng.random(600) < 0.5), "a"] = np.nan
    table.to_csv("t.csv", index=False)
    for command in ("compare t.csv --by arm", "depend t.csv --y arm"):
        facts = sh.json(f"{command} --missing keep --plot t.png")
        assert [c["name"] for c in facts["columns"] if c.get("significant")] == ["a (missing)"]
        notes = sh.json(f"{command} --missing drop")["notes"]
        assert any("unequal" in note and str(table.a.isna().sum()) in note for note in notes)
        assert any("--missing keep tests it" in note for note in notes)


def test_json_names_the_statistic(sh, tables):
    facts = sh.json("compare a.csv b.csv")
    assert facts["estimator"] == "unbiased MMD²"
    assert facts["statistic_name"] == f"-log of the least p-value of {facts['n_kernels']} kernels"


def test_a_finding_counts_rows_as_the_file_does(sh, rng):
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
    table["side"] = np.tile(["old", "new"], 300)
    table.loc[:9, "a"] = np.nan
    table.loc[101:131:2, "b"] = 9999
    table.to_csv("t.csv", index=False)
    finding = sh.json("compare t.csv --by side --missing drop --plot t.png")["finding"]
    assert (finding["kind"], finding["columns"]) == ("gross values", ["b"])
    assert table.b[finding["rows"][0]].tolist() == [9999] * 5


def test_depend_screens_columns_given_others_in_groups(sh, rng):
    z, a, b, e = rng.normal(size=(4, 300))
    table = pd.DataFrame({"a": z + a / 3, "b": z + b, "y": z + b + e, "z": z})
    table.assign(subject=np.arange(300) // 3).to_csv("t.csv", index=False)
    facts = sh.json("depend t.csv --y y --given z --groups subject")
    assert facts["design"] == "100 groups"
    assert [c["name"] for c in facts["columns"] if c.get("significant")] == ["b"]


def test_keep_finds_a_change_in_what_is_missing(sh, tables):
    tables[0].assign(a=tables[0].a.mask(np.arange(60) % 2 == 0), c=None).to_csv(
        "b.csv", index=False
    )
    found = {
        c["name"]
        for c in sh.json("compare a.csv b.csv --missing keep")["columns"]
        if c["significant"]
    }
    assert {"a (missing)", "c"} <= found
    assert "column 'c' has most" in sh.mistake("compare a.csv b.csv --missing drop")


@pytest.mark.parametrize(
    "command",
    ["compare a.csv b.csv", "depend a.csv --y c", "depend a.csv --x a --y c --given b"],
)
def test_plot(sh, tables, command):
    for name, table in zip("ab", tables, strict=True):
        table.assign(**{r"$\oops{$ 簇": table.b}).to_csv(f"{name}.csv", index=False)
    done = sh.run(f"{command} --resamples 99 --plot out.SVG")
    assert (done.status, done.err) == (0, "")
    assert "Witness" in Path("out.SVG").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required"),
        ("compare a.csv", "two files, or one file and --by"),
        ("compare a.csv b.csv --by c", "two files, or one file and --by"),
        ("compare a.csv b.csv --between u v", "--between needs --by"),
        ("compare a.csv --by c --between u w", "no usable row with 'w'"),
        ("compare a.csv --by a,c", "--by takes one column"),
        ("compare a.csv b.csv --level 5", "'5' is not between 0 and 1"),
        ("compare a.csv b.csv --level 0.0001", "--resamples 99999"),
        ("compare a.csv b.csv --threads 0", "at least 1"),
        ("compare a.csv b.csv --threads 99999", "at most 4096"),
        ("compare a.csv b.csv --resamples 99999999999999", "resamples"),
        ("compare a.csv b.csv --see 1", "unrecognized"),
        ("compare a.csv b.csv --encoding klingon", "no known text encoding"),
        ("compare a.csv b.csv --header 1 --header 1 --header 1", "more often than"),
        ("compare a.csv b.csv --columns d", "no column 'd' in a.csv or b.csv, only 'a', 'b', 'c'"),
        ("compare a.csv b.csv --drop a b c", "no column is left"),
        ("compare a.csv both.csv", "a.csv has no column 'side'"),
        ("compare a.csv b.csv --plot p.csv", "must end in a format"),
        ("compare a.csv b.csv --plot a.csv", "would be lost"),
        ("compare - -", "only once"),
        ("compare a.csv b.csv --epoch a", "COLUMN=UNIT"),
        ("compare a.csv b.csv --plot no/p.png", "there is no folder no"),
        ("compare a.csv .", "cannot be read"),
        ("depend a.csv --x a", "--y"),
        ("depend --y a a.csv", "FILE, before any option"),
        ("depend a.csv --x a --y A", "in both --x and --y"),
        ("depend a.csv --y a --drop a", "in both --y and --drop"),
        ("depend a.csv --x a --y b --given c --method lowrank", "--given cannot be combined"),
    ],
)
def test_a_mistake_prints_one_line(sh, tables, command, message):
    assert message in sh.mistake(command)


def test_the_manual_names_every_flag_and_json_field(sh, tables):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    commands = parser()._subparsers._group_actions[0].choices.values()
    flags = {flag for c in commands for flag in c._option_string_actions} - {"-h"}
    facts = sh.json("compare a.csv b.csv")
    assert [
        name for name in [*flags, *facts, *facts["columns"][0]] if f"`{name}" not in manual
    ] == []


def test_real_data(sh, data):
    facts = sh.json(
        "depend --y=quality --x alcohol pH --method=lowrank",
        data / "wine_quality" / "wine_quality.csv",
    )
    assert facts["samples"][0]["rows"] == 6497
    assert facts["columns"][0]["name"] == "alcohol"
    assert facts["rejected"]


def test_by_several_values(sh, rng):
    arm = rng.permutation(np.repeat(["low", "high", "none", "$x^2$"], 50))
    table = pd.DataFrame(
        {"arm": arm, "a": rng.normal(size=200), "b": rng.normal(3.0 * (arm == "high"))}
    )
    table.assign(site=np.arange(200) % 2).to_csv("arms.csv", index=False)
    found = sh.json("compare arms.csv --by arm --drop site --plot arms.png")
    samples = {name: rows[["a", "b"]] for name, rows in table.groupby("arm")}
    expected = mm.ksample_test(samples, **QUICK)
    assert found["statistic"] == pytest.approx(expected.statistic)
    assert [
        tuple(p["values"]) for p in found["pairs"] if p["significant"]
    ] == expected.pairs.significant()
    assert [c["name"] for c in found["columns"] if c.get("significant")] == ["b"]
    assert found["notes"] == []
    assert Path("arms.png").stat().st_size > 10_000
    done = sh.run(
        "compare arms.csv --by arm --control none --strata site --method moments --level 1e-6"
    )
    assert [line.split()[:3] for line in done.out.splitlines() if line.endswith("differ")] == [
        ["high", "and", "none"]
    ]
    assert "no usable row with 'nil'" in sh.mistake("compare arms.csv --by arm --control nil")
    assert "one row only" in sh.mistake("compare arms.csv --by a --drop arm")
    assert "--control needs --by" in sh.mistake("compare arms.csv arms.csv --control none")
