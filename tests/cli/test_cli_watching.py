"""The commands that fit a reference and measure files against it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from helpers.watched import days_of_orders, orders


@pytest.fixture
def fitted(sh, rng):
    x, y = orders(rng, 400), orders(rng, 200)
    x.to_csv("x.csv", index=False)
    y.to_csv("calm.csv", index=False)
    y.assign(items=y["items"] + 2).to_csv("moved.csv", index=False)
    assert sh.run("reference x.csv -o ref --seed 1").status == 0
    return y


def test_check_gives_the_librarys_numbers(sh, fitted):
    calm, moved = sh.json("check ref calm.csv moved.csv")["files"]
    expected = mm.load("ref").compare(fitted, n_resamples=99, rng=1)
    assert (calm["mmd2"], calm["pvalue"]) == pytest.approx((expected.mmd2, expected.pvalue))
    assert (calm["rejected"], moved["rejected"], moved["columns"]) == (False, True, ["items"])


def test_it_fails_above_a_margin(sh, fitted):
    statuses = [
        sh.run(f"check ref {name}.csv --fail-on-reject --margin {margin}").status
        for name, margin in (("calm", 0.01), ("moved", 0.01), ("moved", 0.5))
    ]
    assert statuses == [0, 3, 0]


def test_a_file_saved_otherwise_gives_the_same(sh, fitted):
    resaved = fitted[fitted.columns[::-1]].rename(columns=str.upper).assign(note="a")
    resaved.to_csv("other.csv.gz", sep=";", decimal=",", index=False)
    plain, other = (sh.json("check ref", name)["files"][0] for name in ("calm.csv", "other.csv.gz"))
    assert other["mmd2"] == pytest.approx(plain["mmd2"])
    assert "note" in " ".join(other["notes"])


def test_labels_stay_labels_where_a_batch_has_only_digits(sh, rng):
    pd.DataFrame({"code": rng.choice(["01", "02", "AB"], 90)}).to_csv("x.csv", index=False)
    Path("y.csv").write_text("code\n" + "01\n02\n" * 30)
    assert sh.run("reference x.csv -o ref --category code").status == 0
    (result,) = sh.json("check ref y.csv")["files"]
    assert result["columns"] == ["code"]
    assert "new to the reference" not in " ".join(result["notes"])


def test_a_reference_from_python_knows_its_own_labels(sh, rng):
    rows = pd.DataFrame({"city": rng.choice(["New  York", "Rome "], 100)})
    mm.save(mm.reference(rows, rng=0), "ref")
    rows.to_csv("x.csv", index=False)
    assert sh.json("check ref x.csv")["files"][0]["pvalue"] > 0.5


@pytest.mark.parametrize("files", ["moved.csv", "calm.csv moved.csv"])
def test_reports(sh, fitted, files):
    assert sh.run(f"check ref {files} --report page.html").status == 0
    assert "Histogram of items" in Path("page.html").read_text("utf-8")


def test_track(sh, rng):
    after = days_of_orders(rng, 5, 24)
    after.loc[200:299, "items"] += 4
    days_of_orders(rng, 24).to_csv("x.csv", index=False)
    after.to_csv("y.csv", index=False)
    assert sh.run("reference x.csv -o ref --time time --period day --seed 1").status == 0
    done = sh.run("track ref y.csv --margin 0.02 --fail-on-reject --report page.html --json")
    facts = json.loads(done.out)
    assert (done.status, facts["flagged"]) == (3, ["2024-03-27T00:00:00"])
    assert facts["periods"]["mmd2"] == pytest.approx(mm.load("ref").track(after).to_dict()["mmd2"])
    assert "2024-03-27" in Path("page.html").read_text("utf-8")
    assert "fit it to more periods" in sh.mistake("track ref y.csv --level 0.01")


def test_time_zones(sh, rng):
    times = pd.date_range("2024-01-01", periods=480, freq="h", tz="Asia/Tokyo")
    pd.DataFrame({"t": times, "v": rng.normal(size=480)}).to_csv("x.csv", index=False)
    fit = "reference x.csv -o ref --time t --period day"
    assert "--time-zone" in sh.run(fit).out
    assert sh.run(fit, "--time-zone", "Asia/Tokyo").status == 0
    assert sh.json("track ref x.csv")["periods"]["size"] == [24] * 20
    assert "is unknown" in sh.mistake(fit, "--time-zone", "Mars")


def test_arrays(sh, rng):
    np.save("x.npy", rng.normal(size=(200, 3)))
    np.save("y.npy", rng.normal([0, 0, 2], size=(50, 3)))
    assert sh.run("reference x.npy -o ref").status == 0
    assert str(sh.json("check ref y.npy")["files"][0]["columns"][0]) == "2"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check ref narrow.csv", "has no column 'shop'"),
        ("check x.csv calm.csv", "x.csv"),
        ("check ref calm.csv --report calm.csv", "would be lost"),
        ("check ref calm.csv --report nowhere/page.html", "no folder"),
        ("reference x.csv -o x.csv", "would be lost"),
        ("track ref calm.csv", "--time and --period"),
    ],
)
def test_mistakes(sh, fitted, command, message):
    fitted.drop(columns="shop").to_csv("narrow.csv", index=False)
    assert message in sh.mistake(command)
