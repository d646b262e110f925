"""Periods are cut by the calendar, and ranked among the reference's own."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from helpers.watched import START, at_most, days_of_orders, orders

DAILY = {"time": "time", "period": "day", "rng": 0}


@pytest.fixture(scope="module")
def before():
    return days_of_orders(np.random.default_rng(1), 24)


@pytest.fixture(scope="module")
def ref(before):
    return mm.reference(before, **DAILY)


def test_usual_days_are_flagged_at_the_level(rng):
    """One day of each reference, so that the draws are independent."""
    ranked = plain = 0
    for _ in range(60):
        x, y = days_of_orders(rng, 19, rows=50), days_of_orders(rng, 1, 19, rows=50)
        ranked += mm.reference(x, **DAILY).compare(y).pvalue <= 0.05
        plain += mm.mmd_test(x.iloc[:300, :2], y.iloc[:, :2], n_resamples=99, rng=0).pvalue <= 0.05
    assert ranked <= at_most(0.05, 60) < plain


def test_a_bad_day_stands_out(ref, rng):
    rows = days_of_orders(rng, 10, 24)
    rows.loc[600:699, "items"] += 3
    history = ref.track(rows)
    worst = max(history, key=lambda day: day.mmd2)
    assert (worst.period, worst.columns) == (START + timedelta(30), ("items",))
    assert worst.pvalue == history.least_pvalue == 1 / 25
    assert worst in history.flagged()
    assert worst.mmd2 == pytest.approx(ref.compare(rows[600:700]).mmd2)
    assert "24 periods cannot show less than 0.04" in " ".join(str(worst).split())
    assert pd.DataFrame(history.to_dict())["size"].tolist() == [100] * 10
    assert not ref.track(rows, margin=1).flagged()


@pytest.mark.parametrize("fault", [{"shop": "web"}, {"items": 2}, {"buyer": "unknown"}])
def test_a_gross_fault_outranks_the_references_worst_day(before, rng, fault):
    def with_buyers(rows):
        return rows.assign(buyer=[f"b{i}" for i in rng.integers(900, size=len(rows))])

    rows = with_buyers(before)
    rows.loc[:99, ["goods", "total"]] *= 2
    ref, later = mm.reference(rows, **DAILY), with_buyers(days_of_orders(rng, 6, 24))
    assert len(ref.track(later).flagged()) <= 1
    assert [day.columns[:1] for day in ref.track(later.assign(**fault))] == [(*fault,)] * 6


def test_the_first_new_label_is_told(ref, rng):
    rows = days_of_orders(rng, 4, 24)
    rows.loc[[150, 350], "shop"] = "North"
    (note,) = ref.track(rows).notes
    assert "2024-03-26" in note
    assert "'North'" in note


def test_the_plot_has_each_period(ref, rng):
    history = ref.track(days_of_orders(rng, 5, 24))
    drawn = {y for line in mm.plot.history(history).lines for y in line.get_ydata()}
    assert {day.mmd2 for day in history} <= drawn


def test_unsorted_times(ref, rng):
    rows = days_of_orders(rng, 4, 24)
    found, expected = (ref.track(t).to_dict() for t in (rows.sample(frac=1, random_state=0), rows))
    assert (found["period"], found["pvalue"]) == (expected["period"], expected["pvalue"])
    assert found["mmd2"] == pytest.approx(expected["mmd2"])


def test_empty_and_lone_periods_are_told(ref, rng):
    history = ref.track(days_of_orders(rng, 5, 24).drop(range(101, 300)))
    assert [day.period.day for day in history] == [25, 28, 29]
    assert "left out: 2024-03-26" in history.notes[0]
    assert history.notes[1].endswith(": 1.")


@pytest.mark.parametrize(
    ("period", "rule"),
    [("6h", "6h"), ("1D", "D"), (timedelta(hours=12), "12h"), ("week", "W"), ("month", "M")],
)
def test_periods_are_those_of_pandas(rng, period, rule):
    rows = days_of_orders(rng, 3 if rule.endswith("h") else 40, rows=40)
    ref = mm.reference(orders(rng, 20), kernel=mm.Gaussian(1.0).on("goods"))
    history = ref.track(rows, time="time", period=period)
    times = rows.time.dt
    starts = times.floor(rule) if rule.endswith("h") else times.to_period(rule).dt.start_time
    assert {own.period: own.size for own in history} == starts.value_counts().to_dict()


def test_days_go_by_the_references_clock(rng):
    """New York's clocks went forward on 10 March."""
    times = pd.date_range("2024-02-18", "2024-03-12", freq="h", tz="America/New_York")[:-1]
    rows = pd.DataFrame({"time": times, "value": rng.normal(size=len(times))})
    ref, later = mm.reference(rows[:480], **DAILY), rows[480:]
    for own in (later, later.assign(time=later.time.dt.tz_convert("Asia/Tokyo"))):
        days = [(day.period, day.size) for day in ref.track(own)]
        assert days == [(datetime(2024, 3, d), n) for d, n in ((9, 24), (10, 23), (11, 24))]
    with pytest.raises(ValueError, match="have a time zone, but those of the history have none"):
        ref.track(later.assign(time=later.time.dt.tz_localize(None)))


def test_times_as_text_or_apart(ref, rng):
    rows = days_of_orders(rng, 3, 24)
    expected = ref.track(rows).to_dict()
    assert ref.track(rows.astype({"time": str})).to_dict() == expected
    assert ref.track(rows.drop(columns="time"), time=rows.time).to_dict() == expected


def test_another_column_of_later_dates_is_told(before, rng):
    x, y = (
        rows.assign(sent=rows.time + pd.to_timedelta(rng.integers(48, size=len(rows)), "h"))
        for rows in (before, days_of_orders(rng, 2, 30))
    )
    ref = mm.reference(x.sample(frac=1, random_state=0), **DAILY)
    for result in (ref.track(y), ref.compare(y[:100])):
        assert "Every date of column 'sent' is later" in " ".join(result.notes)
    with pytest.raises(ValueError, match="watches column 'sent'"):
        ref.track(y, time="sent")


def test_few_periods_are_warned_of(before):
    with pytest.warns(UserWarning, match="5 periods, so no p-value can be below 0.17"):
        ref = mm.reference(before[:500], **DAILY)
    assert "too few periods" in str(ref.track(before[500:800]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "year"}, "only one period"),
        ({"period": "5m"}, "ambiguous"),
        ({"period": "fortnight"}, "period must be a length of time"),
        ({"period": "1s"}, "pass a longer period"),
        ({"period": 7}, "pass a period such as"),
        ({"time": None}, "needs time="),
        ({"time": "when"}, "'when'"),
        ({"time": "goods"}, "convert it to dates"),
    ],
)
def test_refusals(before, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mm.reference(before, **DAILY | options)


def test_a_missing_time(ref, before):
    with pytest.raises(ValueError, match="has no time in row 7"):
        ref.track(before.assign(time=before.time.mask(before.index == 7)))
    with pytest.raises(ValueError, match="has no column 'time'"):
        ref.track(before.drop(columns="time"))
