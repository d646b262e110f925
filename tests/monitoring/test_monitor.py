"""A stream's alarms."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import meanmap as mm
from helpers.watched import orders
from meanmap._monitoring.charts import Charts
from meanmap._runtime import Control

LAWS = {
    "normal": lambda rng, n: rng.normal(size=(n, 4)),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, (n, 3)),
    "table": orders,
}


@pytest.fixture(scope="module")
def fresh():
    monitor = mm.reference(orders(np.random.default_rng(1), 1500), rng=0).monitor(run_length=3000)
    return lambda: copy.deepcopy(monitor)


@pytest.fixture
def stream(rng):
    rows = orders(rng, 300)
    rows.loc[200:, "items"] += 3
    return rows


def test_the_charts_are_norms_of_exponential_means(rng):
    scores, decays = rng.normal(size=(300, 13)), np.array([0.8, 0.97])
    means = np.array([signal.lfilter([1 - a], [1, -a], scores - 0.1, axis=0) for a in decays])
    norms = np.stack([np.sum(means[..., :9] ** 2, -1), np.sum(means[..., 9:] ** 8, -1)], -1)
    charts = Charts(
        np.array([9, 4]), np.array([2, 8]), decays, np.full(13, 0.1), np.full(4, np.inf)
    )
    found = np.zeros((2, 13))
    assert charts.watch(scores, found, Control())[0] == -1
    assert_allclose(found, means[:, -1])
    for decay, block in np.ndindex(2, 2):
        thresholds = np.full((2, 2), np.inf)
        thresholds[decay, block] = 0.9999 * norms[decay, :, block].max()
        own = replace(charts, thresholds=thresholds.ravel())
        assert own.watch(scores, 0 * found, Control()) == (norms[decay, :, block].argmax(), block)


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_run_length(law, rng):
    """A reference's own rate varies by a quarter, and 60 alarms count it to an eighth."""
    monitors = [mm.reference(law(rng, 1500), rng=rng).monitor(run_length=300) for _ in range(8)]
    ratios = [60 / len(monitor.update(law(rng, 60 * 300))) for monitor in monitors]
    assert np.mean(ratios) == pytest.approx(1, abs=3 * np.hypot(1 / 4, 1 / 8) / 8**0.5)


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("items", lambda values: values + 3),
        ("shop", lambda values: "web"),
        ("paid", lambda values: "voucher"),
        ("goods", lambda values: np.nan),
        ("total", lambda values: values.to_numpy()[::-1]),
    ],
)
def test_an_alarm_has_the_row_the_start_and_the_column(fresh, rng, column, change):
    rows = orders(rng, 300)
    rows.loc[200:, column] = change(rows.loc[200:, column])
    first, second, *_ = (alarm for alarm in fresh().update(rows) if alarm.row >= 200)
    assert first.row < 225
    assert abs(first.start - 200) <= 8
    assert column in first.columns[:2]
    assert first.row < second.start <= second.row


@pytest.mark.parametrize(
    ("usual", "new"),
    [
        (lambda rng, n: 0.001, lambda rng, n: 0.002),
        (lambda rng, n: rng.choice([None, "a"], n, p=[0.98, 0.02]), lambda rng, n: "b"),
        (
            lambda rng, n: [" ".join(rng.choice(["rain", "snow", "hail"], 9)) for _ in range(n)],
            lambda rng, n: [" ".join(rng.choice(["mist", "gale", "wind"], 9)) for _ in range(n)],
        ),
    ],
    ids=["constant", "mostly missing", "text"],
)
def test_odd_columns_are_seen_and_named(rng, usual, new):
    monitor = mm.reference(orders(rng, 900).assign(z=usual(rng, 900)), rng=0).monitor()
    alarms = monitor.update(orders(rng, 300).assign(z=new(rng, 300)))
    assert sum("z" in alarm.columns for alarm in alarms) >= max(0.8 * len(alarms), 10)


def test_any_cut_of_a_table_gives_the_same_alarms(fresh, stream):
    def alarms(parts):
        monitor = fresh()
        return [alarm for part in parts for alarm in monitor.update(part)]

    expected = alarms([stream])
    assert len(expected) > 3
    assert alarms([stream[:7], stream[:0], [], stream[7:203], stream[203:]]) == expected
    assert alarms(stream.to_dict("records")) == expected
    assert alarms(row for _, row in stream.iterrows()) == expected
    assert alarms([stream[stream.columns[::-1]].assign(note=0)]) == expected


def test_any_cut_of_an_array_gives_the_same_alarms(rng):
    monitor = mm.reference(rng.normal(size=(800, 3)), rng=0).monitor(run_length=200)
    rows = rng.normal(size=(3000, 3))
    rows[2500:2510, 1] = np.nan
    expected = copy.deepcopy(monitor).update(rows)
    assert len(expected) > 5
    assert copy.deepcopy(monitor).update(rows.tolist()) == expected
    assert [alarm for row in rows for alarm in monitor.update(row)] == expected


def test_it_is_saved_in_mid_stream(fresh, stream, tmp_path):
    monitor = fresh()
    monitor.update(stream[:202])
    mm.save(monitor, tmp_path / "monitor")
    copies = mm.load(tmp_path / "monitor"), pickle.loads(pickle.dumps(monitor))
    expected = monitor.update(stream[202:])
    assert expected
    assert all(own.update(stream[202:]) == expected for own in copies)


def test_a_refused_batch_leaves_it_as_it_was(fresh, stream):
    monitor = fresh()
    monitor.update(stream[:201])
    late = pd.concat([stream] * 20 + [stream[:1].assign(goods=np.inf)])
    for bad in (stream.drop(columns="shop"), stream.astype({"items": str}), late):
        with pytest.raises((ValueError, TypeError), match=r"shop|items|goods"):
            monitor.update(bad)
    assert monitor.update(stream[201:]) == [a for a in fresh().update(stream) if a.row >= 201]


def test_omitted_rows_still_count(rng):
    monitor = mm.reference(rng.normal(size=(500, 2)), nan_policy="omit", rng=0).monitor()
    assert monitor.update([np.nan, 0]) == []
    assert monitor.update([[np.nan, 0]] * 9 + [[9, 9]] * 9)[0].start == 10


@pytest.mark.parametrize(
    ("rows", "run_length", "message"),
    [(100, 100, "needs 200 rows"), (300, 10**5, "allow up to 5,625"), (300, 3, "at least 20")],
)
def test_a_reference_too_small_for_the_run_length(rng, rows, run_length, message):
    with pytest.raises(ValueError, match=message):
        mm.reference(rng.normal(size=rows), rng=0).monitor(run_length=run_length)


def test_a_series_is_warned_of(rng):
    ref = mm.reference(signal.lfilter([1], [1, -0.8], rng.normal(size=600)), rng=0)
    with pytest.warns(UserWarning, match="false alarms will come sooner"):
        ref.monitor(run_length=100)
