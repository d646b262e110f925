import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import meanmap as mm
from helpers.watched import at_most, orders
from meanmap._native import core
from meanmap._runtime import Control


def test_the_scan_is_the_largest_moving_sum_statistic(rng):
    rows = rng.normal(size=(37, 5))
    rows -= rows.mean(axis=0)
    largest, places = core.scan_changes(rows, len(rows), 2, 0, Control())
    for scale, found in enumerate(largest.reshape(len(places), -1)[:, 0]):
        sides = [(rows[max(t - 2**scale, 0) : t], rows[t : t + 2**scale]) for t in range(1, 37)]
        plain = [np.sum((a.mean(0) - b.mean(0)) ** 2) / (1 / len(a) + 1 / len(b)) for a, b in sides]
        assert (found, places[scale]) == (pytest.approx(max(plain), 1e-4), np.argmax(plain) + 1)


@pytest.mark.parametrize(
    "law",
    [
        lambda rng: rng.lognormal(0, 2, (150, 2)),
        lambda rng: rng.poisson(0.2, 300),
        lambda rng: orders(rng, 100),
    ],
)
@pytest.mark.filterwarnings("ignore:Neighbouring rows are alike")
def test_level(law, rng):
    found = [len(mm.change_points(law(rng), rng=rng).indices) > 0 for _ in range(100)]
    assert sum(found) <= at_most(0.05, 100)


def test_changes_of_several_kinds(rng):
    x = rng.normal(size=(3000, 2))
    x[500:1000] += 1.5
    x[1500:2200] *= 3
    x[2200:, 1] = x[2200:, 0]
    found = mm.change_points(x, rng=0)
    assert_allclose(found.indices, [500, 1000, 1500, 2200], atol=15)
    assert found.pvalues.max() <= 0.01
    assert np.array_equal(np.vstack([x[own] for own in found.stretches()]), x)


@pytest.mark.parametrize(("rows", "length"), [(3000, 50), (12_000, 100)])
def test_many_changes_do_not_pass_for_a_series(rng, rows, length):
    x = rng.normal(size=rows) + 4 * (np.arange(rows) // length % 2)
    assert_allclose(mm.change_points(x, rng=0).indices, np.arange(length, rows, length), atol=4)


def test_a_short_burst_in_many_rows_is_placed_to_the_row(rng):
    x = rng.normal(size=100_000)
    x[61_234:61_500] += 8
    assert mm.change_points(x, rng=0).indices.tolist() == [61_234, 61_500]


def test_labels_gaps_and_stamps(rng):
    rows = orders(rng, 900).assign(time=pd.date_range("2024-01-01", periods=900, freq="h"))
    rows.loc[300:, "paid"] = "card"
    rows.loc[600:, "goods"] = np.nan
    found = mm.change_points(rows, rng=0)
    assert_allclose(found.indices, [300, 600], atol=12)
    assert "'time' holds times in order" in found.notes[0]


def test_indices_count_omitted_rows(rng):
    x = rng.normal(size=200) + 9 * (np.arange(200) >= 120)
    x[:30] = np.nan
    assert mm.change_points(x, nan_policy="omit", rng=0).indices.tolist() == [120]


class TestSeries:
    @staticmethod
    def series(rng):
        return signal.lfilter([1], [1, -0.7], rng.normal(size=1500))

    @pytest.mark.parametrize("block_length", [30, "auto"])
    def test_blocks_keep_the_level_and_see_a_change(self, rng, block_length):
        def find(x):
            return mm.change_points(x, block_length=block_length, rng=rng).indices

        assert sum(len(find(self.series(rng))) > 0 for _ in range(60)) <= at_most(0.05, 60)
        assert_allclose(find(self.series(rng) + 3 * (np.arange(1500) >= 700)), [700], atol=15)

    def test_without_blocks_there_is_a_warning(self, rng):
        with pytest.warns(UserWarning, match="pass block_length='auto'"):
            found = [len(mm.change_points(self.series(rng), rng=0).indices) > 0 for _ in range(20)]
        assert sum(found) <= at_most(0.05, 20)


def test_constant_rows_have_no_change():
    assert str(mm.change_points(np.ones(50))).startswith("No changes in 50 rows")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (3, {}, "at least four"),
        (50, {"block_length": 20}, "fewer than four blocks"),
        (50, {"block_length": "long"}, "block_length"),
        (50, {"level": 0.001, "n_resamples": 99}, "needs n_resamples"),
    ],
)
def test_refusals(rng, rows, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mm.change_points(rng.normal(size=rows), **options)
