"""Matched pairs and other small strata, which the near-linear tests stack."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import meanmap as mm
from helpers.reference import assert_level, peak_growth
from meanmap._hypothesis import methods
from meanmap._hypothesis.designs import Splits
from meanmap._hypothesis.independence import base, column_screen, joint
from meanmap._hypothesis.two_sample.bins import Bins
from meanmap._native import core
from meanmap._runtime import Control

UNIT = mm.Gaussian(1.0)
OPTIONS = {"kernel": UNIT, "n_resamples": 99}
STACKED = {**OPTIONS, "method": "lowrank", "rank": 12}

pytestmark = pytest.mark.filterwarnings("ignore:Not tested")


def assert_as_powerful(stacked, full):
    """On the same draws, the stacked test is not the one that more often misses alone."""
    stacked, full = np.array(stacked) <= 0.05, np.array(full) <= 0.05
    assert 0.2 < full.mean() < 0.9
    missed, found = np.sum(full & ~stacked), np.sum(stacked & ~full)
    assert stats.binomtest(missed, max(missed + found, 1), alternative="greater").pvalue > 0.001


def two_sides(rng, ragged, shift=0.0, count=1200):
    """Strata differ in level and in spread, and their rows come sorted."""
    sizes = rng.integers(0, [3, 5], (count, 2)).T if ragged else np.ones((2, count), int)
    strata = [np.repeat(np.arange(count), own) for own in sizes]
    levels, spreads = rng.normal(size=count) + sizes[0], rng.lognormal(0, 0.5, count)
    x, y = (levels[own] + spreads[own] * rng.normal(size=len(own)) for own in strata)
    x, y = x[np.lexsort((x, strata[0]))], y[np.lexsort((y, strata[1]))]
    return {"x": x, "y": y + shift, "strata": tuple(strata)}


def two_variables(rng, sizes, link=0.0, rows=1200):
    """Both follow their stratum."""
    strata = np.repeat(np.arange(rows), rng.choice(sizes, rows))[:rows]
    levels, (e, f) = rng.normal(size=rows)[strata], rng.normal(size=(2, rows))
    return {"x": levels + e, "y": levels + f + link * e, "strata": strata}


class TestTwoSample:
    def test_the_bins_of_a_stack_hold_one_unit_of_each_of_its_strata(self, rng):
        cells = np.r_[rng.integers(0, 4, (9000, 2)), [[1, 40], [300, 7], [500, 500]]]
        design = Splits("", True, [(a + b, a) for a, b in cells.tolist()], None, 0)
        from_x = np.repeat(np.tile([True, False], len(cells)), cells.ravel())
        unit_of_row = np.argsort(~from_x, stable=True)
        bins = Bins.dealt(
            Splits("", True, design.strata, unit_of_row, from_x.sum()), rng, stack=True
        )
        of_rows, strata, first = bins.of_pooled_rows, design.stratum_of_row[unit_of_row], 0
        for width, marked in bins.strata:
            held = [np.sort(strata[of_rows == b]) for b in range(first, first + width)]
            assert_array_equal(held, [held[0]] * width)
            assert not bins.counts[1, first : first + marked].any()
            assert not bins.counts[0, first + marked : first + width].any()
            first += width
        assert np.mean(of_rows[(cells.min(axis=1) > 0)[strata]] >= 0) > 0.9

    @pytest.mark.parametrize("ragged", [False, True])
    def test_level(self, ragged, rng):
        tests = (mm.mmd_test(**two_sides(rng, ragged), **STACKED, rng=rng) for _ in range(200))
        assert_level([test.pvalue for test in tests])

    @pytest.mark.parametrize("ragged", [False, True])
    def test_power_is_that_of_permuting_rows(self, ragged, rng):
        draws = [two_sides(rng, ragged, 0.14) for _ in range(80)]
        assert_as_powerful(
            [mm.mmd_test(**own, **STACKED, rng=rng).pvalue for own in draws],
            [mm.mmd_screen(**own, **OPTIONS, rng=rng).pvalues[0] for own in draws],
        )

    def test_a_slow_test_stacks_at_once_only_with_the_default_kernels(self, rng, monkeypatch):
        draw = two_sides(rng, False, 0.5)
        quadratic = mm.mmd_test(**draw, **OPTIONS, rng=0)
        monkeypatch.setattr(methods.is_slow, "__defaults__", (0,))
        default = mm.mmd_test(**draw, n_resamples=99, rng=0)
        assert (default.method, default.pvalue, default.exact) == ("lowrank", 0.01, True)
        with pytest.warns(UserWarning, match="method='lowrank' stacks them"):
            kept = mm.mmd_test(**draw, **OPTIONS, rng=0)
        assert_array_equal(kept.null_distribution, quadratic.null_distribution)

    def test_strata_of_one_side_alone_are_refused(self, rng):
        strata = np.arange(5000), np.arange(4999, 9999)
        with pytest.raises(ValueError, match="too few strata have both sides"):
            mm.mmd_test(*rng.normal(size=(2, 5000)), **STACKED, strata=strata)


class TestIndependence:
    def test_permuted_deals_against_the_plain_sum(self, rng):
        deals = [(rng.normal(size=(piles, 3, piles, 5)), piles) for piles in (2, 7, 1, 3)]
        orders = [rng.permuted(np.tile(np.arange(n), (50, 1)), axis=1) for _, n in deals]
        found, _, _ = core.hsic_pile_permutations(deals, [3], [5], np.hstack(orders), Control())
        each = zip(deals, orders, strict=True)
        summed = sum(blocks[np.arange(n), :, own].sum(axis=1) for (blocks, n), own in each)
        assert_allclose(found, np.sum(summed**2, axis=(1, 2)), rtol=1e-11)

    def test_the_statistic_is_that_of_features_centred_within_strata(self, rng):
        draw = two_variables(rng, range(1, 9), 0.3, rows=400)
        result = mm.hsic_test(**draw, kernel=mm.Linear(), method="lowrank", rng=rng)
        strata, sizes = draw["strata"], np.bincount(draw["strata"])
        x, y = (draw[v] - (np.bincount(strata, draw[v]) / sizes)[strata] for v in "xy")
        assert result.statistic == pytest.approx((x @ y / sizes[sizes > 1].sum()) ** 2)

    @pytest.mark.parametrize("sizes", [[2], [1, 2, 3, 4, 5, 7, 11, 30]])
    def test_level(self, sizes, rng):
        tests = (mm.hsic_test(**two_variables(rng, sizes), **STACKED, rng=rng) for _ in range(200))
        assert_level([test.pvalue for test in tests])

    @pytest.mark.parametrize("sizes", [[2], [4], [1, 2, 3, 4, 5, 7, 11]])
    def test_power_is_that_of_permuting_rows(self, sizes, rng):
        draws = [two_variables(rng, sizes, 0.11) for _ in range(60)]
        assert_as_powerful(
            [mm.hsic_test(**own, **STACKED, rng=rng).pvalue for own in draws],
            [mm.hsic_screen(**own, **OPTIONS, rng=rng).pvalues[0] for own in draws],
        )

    def test_a_screen_on_stacked_strata_finds_only_the_linked_column(self, rng, monkeypatch):
        monkeypatch.setattr(column_screen, "_MOST_UNPILED", 0)
        x, y, strata = two_variables(rng, [2, 3], 0.5).values()
        levels = (np.bincount(strata, y) / np.bincount(strata))[strata]
        table = np.c_[x, levels[:, None] + rng.normal(size=(len(x), 100))]
        found = mm.hsic_screen(table, y, strata=strata, rng=rng)
        assert found.significant(0.01) == [0]
        assert any("piles" in note for note in found.notes)
        assert stats.kstest(found.pvalues[1:], "uniform").pvalue > 0.001

    @pytest.mark.parametrize("stratified", [False, True])
    def test_flipped_groups_keep_the_level_when_variance_follows_size(
        self, stratified, rng, monkeypatch
    ):
        monkeypatch.setattr(base, "_MOST_STUDENTISED", 100)

        def pvalue(link):
            large = rng.random(600) < 0.3
            groups, y = np.repeat(np.arange(600), 1 + 7 * large), large + rng.normal(0, 0.2, 600)
            strata = groups // 3 * stratified
            levels = rng.normal(size=600)[strata]
            x, y = rng.normal(size=len(groups)) + link * y[groups] + levels, y[groups] + levels / 2
            result = mm.hsic_test(x, y, groups=groups, strata=strata, **OPTIONS, rng=rng)
            assert any("flipped" in note for note in result.notes)
            return result.pvalue

        assert_level([pvalue(0) for _ in range(150)])
        assert pvalue(0.8) == 0.01


def test_the_joint_test_keeps_level_and_power_on_few_permutations_of_a_batch(rng, monkeypatch):
    monkeypatch.setattr(joint, "_PAIRS", 0)
    monkeypatch.setattr(joint, "_FEWEST_ROWS", 16)

    def pvalues(draws):
        return [
            mm.joint_independence_test([x, y], strata=strata, kernel=UNIT, rng=0).pvalue
            for x, y, strata in map(dict.values, draws)
        ]

    draws = [two_variables(rng, [4], 0.22, rows=320) for _ in range(40)]
    full = pvalues(draws)
    monkeypatch.setattr(joint, "_FULLY_PERMUTED", 1)
    assert_as_powerful(pvalues(draws), full)
    assert_level(pvalues(two_variables(rng, [4], rows=320) for _ in range(150)))


def test_the_thread_count_changes_no_bit(rng):
    sides, variables = two_sides(rng, True, count=9000), two_variables(rng, [2, 5], rows=9000)

    def nulls(threads):
        with mm.threads(threads):
            tests = (mm.mmd_test, sides), (mm.hsic_test, variables)
            return [test(**own, method="lowrank", rng=0).null_distribution for test, own in tests]

    assert_array_equal(nulls(1), nulls(3))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "call", ["mmd_test(x[:n], y[:n], strata=(range(n),) * 2", "hsic_test(x, y, strata=strata"]
)
def test_a_hundred_thousand_strata_take_little_memory(call):
    setup = "n = 10**5; x, y = np.random.default_rng(0).normal(size=(2, 4 * n, 2))"
    check = f"assert mm.{call}, kernel=mm.Gaussian()).method == 'lowrank'"
    assert peak_growth(f"{setup}; strata = np.arange(4 * n) // 4", check) < 300e6
