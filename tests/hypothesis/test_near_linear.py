import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import meanmap as mm
from helpers.reference import assert_level
from meanmap._native import core
from meanmap._runtime import Control

UNIT = mm.Gaussian(1.0)
FAST = {"kernel": UNIT, "method": "lowrank", "n_resamples": 99}


def assert_same_power(first, second):
    """Two runs of p-values reject equally often, and neither never or always."""
    table = [[np.sum(np.array(p) <= 0.05), np.sum(np.array(p) > 0.05)] for p in (first, second)]
    assert np.min(table) >= 10
    assert stats.fisher_exact(table).pvalue > 0.001


class TestTwoSample:
    def test_is_the_full_test_when_bins_are_rows_and_the_rank_suffices(self, rng):
        x, y = rng.normal(size=(150, 1)), rng.normal(0.3, 1, (90, 1))
        result, full = mm.mmd_test(x, y, **FAST, rng=0), mm.mmd_test(x, y, kernel=UNIT, rng=0)
        assert result.statistic == pytest.approx(full.statistic, abs=1e-7)
        assert_allclose(result.witness(x), full.witness(x), atol=1e-4)
        assert len(result.witness.points) < 40

    def test_statistic_estimates_mmd2(self, rng):
        x, y = rng.normal(size=(12_000, 2)), rng.normal(0.5, 1, (9000, 2))
        result = mm.mmd_test(x, y, **FAST, rng=0)
        estimate = mm.mmd2_estimate(x, y, kernel=UNIT)
        assert result.statistic == pytest.approx(estimate.value, abs=estimate.standard_error / 2)
        assert_allclose(result.sizes, (12_000, 9000), rtol=0.005)

    @pytest.mark.parametrize(("m", "n"), [(1500, 1500), (300, 6000), (20, 9000)])
    @pytest.mark.parametrize("order", [np.asarray, np.sort])
    def test_level_on_ties_unequal_sizes_and_sorted_rows(self, m, n, order, rng):
        draws = ((order(rng.poisson(1, m)), order(rng.poisson(1, n))) for _ in range(300))
        assert_level([mm.mmd_test(x, y, **FAST, rng=rng).pvalue for x, y in draws])

    def test_sorting_costs_no_power(self, rng):
        draws = [(rng.normal(size=3000), rng.normal(0.06, 1, 3000)) for _ in range(100)]
        assert_same_power(
            *(
                [mm.mmd_test(f(x), f(y), **FAST, rng=rng).pvalue for x, y in draws]
                for f in (np.asarray, np.sort)
            )
        )

    def test_auto_switches_by_shape_and_says_so(self, rng):
        x, y = rng.normal(size=(2, 40_000, 2))
        result = mm.mmd_test(x, 1.1 * y, rng=0)
        assert (result.method, result.pvalue) == ("lowrank", 0.001)
        assert "landmarks" in str(result)
        assert len(pickle.dumps(result)) < x.nbytes
        assert np.abs(x[result.typical_rows()[0]]).max() < 1
        assert mm.mmd_test(x[:500], y[:500]).method == "permutation"

    def test_a_column_can_be_the_strongest(self, rng):
        x, y = rng.normal(size=(2, 3000, 40))
        y[:, 7] += 0.2
        result = mm.mmd_test(x, y, method="lowrank", rank=64, rng=0)
        assert (result.kernel.columns, result.pvalue) == ((7,), 0.001)
        assert result.witness(np.eye(40)[7]) < 0

    @pytest.mark.parametrize("kernel", [None, mm.Linear()])
    def test_constant_rows(self, kernel):
        assert (
            mm.mmd_test(
                np.zeros((3000, 2)), np.zeros((2000, 2)), kernel=kernel, method="lowrank"
            ).pvalue
            == 1
        )

    def test_level_with_groups_and_strata(self, rng):
        def pvalue():
            groups = rng.integers(0, 3000, (2, 6000)) * 2 + [[0], [1]]
            strata = 1 * (groups // 2 % 3 > [[0], [1]])  # in other shares on each side
            x, y = rng.normal(size=6000)[groups] + strata
            return mm.mmd_test(
                x, y, **FAST, groups=tuple(groups), strata=tuple(strata), rng=rng
            ).pvalue

        assert_level([pvalue() for _ in range(200)])


class TestFourier:
    @pytest.mark.parametrize("bandwidth", [1.5, [0.7, 4.0]])
    def test_statistic_tends_to_the_exact_one(self, bandwidth, rng):
        x, y = 1e6 + rng.normal([0, 0.6], 1, (60, 2, 2)).T.swapaxes(1, 2)
        kernel = mm.Gaussian(bandwidth)
        options = {"kernel": kernel, "method": "fourier", "n_resamples": 19, "rng": rng}
        draws = [mm.mmd_test(x, y, **options).statistic for _ in range(30)]
        assert abs(np.mean(draws) - mm.mmd2(x, y, kernel=kernel)) < 4 * stats.sem(draws)
        assert stats.sem(draws) < 0.02 * np.mean(draws)

    def test_level_on_sorted_ties(self, rng):
        options = FAST | {"method": "fourier", "rank": 16, "rng": rng}
        draws = ((np.sort(rng.poisson(1, m)) for m in (300, 2000)) for _ in range(300))
        assert_level([mm.mmd_test(x, y, **options).pvalue for x, y in draws])

    def test_finds_small_moves_of_many_clusters(self, rng):
        centres, moves = 30 * rng.normal(size=(32, 40)), 0.4 * rng.normal(size=(32, 40))
        x, y = (rng.normal(rng.choice(means, 3200)) for means in (centres, centres + moves))
        kernels = [mm.Gaussian(9.0), mm.Gaussian(200.0)]
        result = mm.mmd_test(x, y, kernel=kernels, method="fourier", rank=255, rng=0)
        assert (result.method, result.pvalue, result.kernel) == ("fourier", 0.001, kernels[0])
        assert "256 random Fourier features" in " ".join(result.notes)
        assert result.witness(x).mean() > result.witness(y).mean()

    @pytest.mark.parametrize(
        ("kernel", "message"),
        [(None, "needs kernel=Gaussian"), (mm.Gaussian([1, 2]), "bandwidth has 2 values")],
    )
    def test_unfit_kernels_are_refused(self, kernel, message):
        with pytest.raises(ValueError, match=message):
            mm.mmd_test(range(50), range(50), kernel=kernel, method="fourier")


class TestIndependence:
    def test_statistic_and_witness_are_the_full_tests(self, rng):
        x = rng.normal(size=(800, 1))
        y = np.sin(x) + rng.normal(size=(800, 2))
        result, full = (
            mm.hsic_test(x, y, **FAST, rng=0),
            mm.hsic_test(x, y, kernel=UNIT, n_resamples=19),
        )
        assert result.statistic == pytest.approx(full.statistic, rel=1e-4)
        assert_allclose(result.witness(x, y), full.witness(x, y), atol=1e-4)

    @pytest.mark.parametrize("sort", [False, True])
    def test_level(self, sort, rng):
        def pvalue():
            x, y = rng.poisson(1, 203), rng.standard_cauchy(203)
            order = np.lexsort((y, x)) if sort else np.arange(203)
            return mm.hsic_test(x[order], y[order], **FAST, rank=8, rng=rng).pvalue

        assert_level([pvalue() for _ in range(400)])

    def test_is_as_powerful_on_sorted_rows_as_the_full_test(self, rng):
        draws = [
            (x := np.sort(rng.normal(size=400)), 0.12 * x + rng.normal(size=400))
            for _ in range(150)
        ]
        assert_same_power(
            *(
                [mm.hsic_test(x, y, **FAST | {"method": m}, rng=rng).pvalue for x, y in draws]
                for m in ("lowrank", "permutation")
            )
        )

    def test_level_with_groups_in_strata(self, rng):
        groups = np.repeat(np.arange(128), np.tile([2, 3], 64))
        strata = groups % 4 // 2

        def pvalue():
            x, y = (
                rng.normal(size=(2, 128))[:, groups] + 2 * strata + 0.1 * rng.normal(size=(2, 320))
            )
            return mm.hsic_test(x, y, **FAST, groups=groups, strata=strata, rank=8, rng=rng).pvalue

        assert_level([pvalue() for _ in range(300)])

    def test_auto_switches_by_shape(self, rng):
        x, y = rng.normal(size=(2, 30_000))
        result = mm.hsic_test(x, y * (1 + 0.1 * np.abs(x)), rng=0)
        assert (result.method, result.pvalue) == ("lowrank", 0.001)

    @pytest.mark.parametrize("kernel", [None, mm.Linear(), mm.Polynomial(2)], ids=repr)
    @pytest.mark.parametrize("value", [0, 0.3])
    def test_a_constant(self, kernel, value, rng):
        assert (
            mm.hsic_test(
                np.full(500, value), rng.normal(size=500), kernel=kernel, method="lowrank"
            ).pvalue
            == 1
        )


@pytest.mark.parametrize("test", [mm.mmd_test, mm.hsic_test])
def test_same_bits_at_any_thread_count(test, rng):
    x, y = rng.normal(size=(2, 5000, 3))
    nulls = []
    for threads in (1, 2, 5):
        with mm.threads(threads):
            nulls.append(test(x, y, method="lowrank", rank=40, rng=1).null_distribution)
    assert_array_equal(nulls[0], nulls[1])
    assert_array_equal(nulls[0], nulls[2])


def test_fine_differences_in_many_dimensions_survive_a_low_rank(rng):
    centres, moves = rng.normal(size=(2, 32, 100))
    first, second = rng.integers(0, 32, (2, 4000))
    x = 30 * centres[first] + rng.normal(size=(4000, 100))
    y = 30 * centres[second] + 0.25 * moves[second] + rng.normal(size=(4000, 100))
    result = mm.mmd_test(x, y, kernel=mm.Gaussian(200**0.5), method="lowrank", rank=512, rng=0)
    assert result.pvalue <= 0.01


@pytest.mark.parametrize("piles", [1, 9, 16])
def test_permuted_piles_against_the_plain_sum(piles, rng):
    of_x, of_y = [37, 0, 2], [1, 20]
    blocks = rng.normal(size=(piles, sum(of_x), piles, sum(of_y)))
    orders = rng.permuted(np.tile(np.arange(piles), (300, 1)), axis=1)
    found, _, _ = core.hsic_pile_permutations([(blocks, piles)], of_x, of_y, orders, Control())
    summed = blocks[np.arange(piles), :, orders].sum(axis=1)
    expected = [
        np.sum(part**2, axis=(1, 2))
        for rows in np.split(summed, np.cumsum(of_x)[:-1], axis=1)
        for part in np.split(rows, np.cumsum(of_y)[:-1], axis=2)
    ]
    assert_allclose(found.reshape(6, 300), expected, rtol=1e-11)
