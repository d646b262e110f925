"""Rows that are not independent: groups, strata and time series."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import meanmap as mm
import reference
from reference import assert_level, gaussian

UNIT = mm.Gaussian(1.0)


def assert_null_is(result, expected):
    assert result.enumerated
    assert_allclose(np.sort(result.null_distribution), np.sort(expected), atol=1e-13)


def split_statistic(z, chosen):
    return reference.mmd2(gaussian, z[chosen], z[~chosen])


def permuted_statistic(x, y, rows):
    return reference.hsic(gaussian(x, x), gaussian(y[rows], y[rows]))


class TestTwoSample:
    def test_whole_groups_change_sides_each_with_its_own_sizes(self, rng):
        groups = np.array(list("abacccb" + "deefgggggh"))
        z = rng.normal(size=(17, 2))
        result = mm.mmd_test(z[:7], z[7:], kernel=UNIT, groups=(groups[:7], groups[7:]))
        assert_null_is(
            result, [split_statistic(z, np.isin(groups, c)) for c in combinations("abcdefgh", 3)]
        )
        assert result.statistic == pytest.approx(reference.mmd2(gaussian, z[:7], z[7:]))

    def test_rows_move_within_strata(self, rng):
        strata = np.array([1, 0, 1, 0, 2, 0, 1, 1, 0, 0, 3])
        z = rng.normal(size=(11, 2))
        ways = product(*(combinations(np.flatnonzero(strata == s), 2) for s in (0, 1)))
        result = mm.mmd_test(z[:5], z[5:], kernel=UNIT, strata=(strata[:5], strata[5:]))
        assert_null_is(
            result, [split_statistic(z, np.isin(range(11), [*a, *b, 4])) for a, b in ways]
        )

    def test_level_with_subjects_under_the_default(self, rng):
        def pvalue(grouped):
            groups = rng.integers(0, 8, (2, 40)) + np.c_[[0, 8]]
            x, y = rng.normal(size=(16, 2))[groups] + 0.3 * rng.normal(size=(2, 40, 2))
            return mm.mmd_test(
                x, y, groups=tuple(groups) if grouped else None, n_resamples=99, rng=rng
            ).pvalue

        assert_level([pvalue(True) for _ in range(400)])
        assert np.median([pvalue(False) for _ in range(20)]) <= 0.05

    def test_labels_leave_with_omitted_rows(self, rng):
        x, y = rng.normal(size=(2, 12))
        groups = np.arange(24).reshape(2, 12) // 2
        expected = mm.mmd_test(x[1:], y, kernel=UNIT, groups=(groups[0, 1:], groups[1]))
        x[0] = np.nan
        assert (
            mm.mmd_test(x, y, kernel=UNIT, groups=tuple(groups), nan_policy="omit").pvalue
            == expected.pvalue
        )


class TestIndependence:
    def test_groups_swap_with_groups_of_their_size(self, rng):
        groups = np.array([0, 1, 2, 3, 0, 1, 2, 3, 4, 4, 4, 5, 5, 5])
        x, y = rng.normal(size=(2, 14, 1))
        ways = product(permutations(range(4)), permutations([[8, 9, 10], [11, 12, 13]]))
        expected = [permuted_statistic(x, y, np.r_[p, np.add(p, 4), a, b]) for p, (a, b) in ways]
        assert_null_is(mm.hsic_test(x, y, kernel=UNIT, groups=groups), expected)

    @pytest.mark.parametrize("constant_first", [False, True])
    def test_any_groups_swap_if_a_variable_is_constant_within_them(self, constant_first, rng):
        groups = np.repeat(range(5), range(1, 6))
        x, values = rng.normal(size=(15, 1)), rng.normal(size=(5, 1))
        expected = [
            permuted_statistic(x, values, np.array(p)[groups]) for p in permutations(range(5))
        ]
        pair = (values[groups], x) if constant_first else (x, values[groups])
        assert_null_is(mm.hsic_test(*pair, kernel=UNIT, groups=groups), expected)

    def test_rows_swap_within_strata(self, rng):
        x, y = rng.normal(size=(2, 7, 1))
        expected = [
            permuted_statistic(x, y, np.r_[a, b])
            for a, b in product(permutations(range(3)), permutations(range(3, 7)))
        ]
        assert_null_is(mm.hsic_test(x, y, kernel=UNIT, strata=list("aaabbbb")), expected)


@pytest.mark.parametrize("test", [mm.mmd_test, mm.hsic_test])
class TestTimeSeries:
    def test_level_is_near_the_nominal_one(self, test, rng):
        series = signal.lfilter([1], [1, -0.8], rng.normal(size=(200, 2, 550)))[..., 50:]
        results = [
            test(x, y, kernel=mm.Gaussian(), block_length="auto", n_resamples=59, rng=rng)
            for x, y in series
        ]
        assert sum(result.pvalue <= 0.05 for result in results) <= stats.binom(200, 0.08).ppf(0.999)
        assert not results[0].exact
        assert "approximate" in str(results[0])

    def test_block_length_follows_the_data(self, test, rng):
        def length(rho):
            x, y = signal.lfilter([1], [1, -rho], rng.normal(size=(2, 500)))
            words = test(
                x, y, kernel=UNIT, block_length="auto", n_resamples=19, rng=0
            ).design.split()
            return int(words[-2])

        assert (
            np.median([length(0) for _ in range(9)])
            < 8
            < 20
            < np.median([length(0.8) for _ in range(9)])
            < 60
        )


def test_too_few_swaps_are_reported(rng):
    x, y = rng.normal(size=(2, 30))
    with pytest.warns(UserWarning, match="Distinct arrangements: 20"):
        mm.mmd_test(x, y, groups=(np.arange(30) % 3, np.arange(30) % 3 + 3))
    with pytest.warns(UserWarning, match="too few swaps"):
        assert mm.hsic_test(x[:10], y[:10], groups=np.repeat(range(4), range(1, 5))).pvalue == 1


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (
            mm.mmd_test,
            {"groups": (list("aabb"), list("bbcc"))},
            "group 'b' is in both x and y.*strata=",
        ),
        (mm.mmd_test, {"groups": (list("aaaa"), list("bbcc"))}, "x has one group only"),
        (mm.mmd_test, {"groups": list("aabb")}, "must be a pair"),
        (
            mm.mmd_test,
            {"strata": ([1, 2, 3], [1, 2, 3, 4])},
            "strata of x has 3 values, but x has 4 rows",
        ),
        (mm.mmd_test, {"block_length": 3}, "fewer than two blocks"),
        (mm.hsic_test, {"groups": [7, 7, 7, 7]}, "one group only"),
        (mm.hsic_test, {"groups": [1, None, 2, 2]}, "missing or infinite value in row 1"),
        (
            mm.hsic_test,
            {"groups": [1, 1, 2, 2], "strata": [1, 2, 2, 2]},
            "group 1 lies in more than one stratum",
        ),
        (mm.hsic_test, {"groups": [1, 1, 2, 2], "block_length": 2}, "cannot be combined"),
        (mm.hsic_test, {"block_length": "long"}, "'auto' or a number"),
    ],
)
def test_bad_designs(test, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        test([0, 1, 2, 3], [1, 5, 2, 7], **options)


@pytest.mark.parametrize("method", ["permutation", "lowrank"])
def test_an_effect_that_opposes_the_batch_effect_is_found(method, rng):
    first, second = np.repeat([0, 1], [160, 40]), np.repeat([0, 1], [40, 160])
    x, y = 3 * first + rng.normal(size=200), 3 * second + rng.normal(-0.9, 1, 200)
    assert mm.mmd_test(x, y, strata=(first, second), method=method, rng=0).pvalue <= 0.01
    assert mm.mmd_screen(x, y, strata=(first, second), rng=0).pvalues <= 0.01
    strata, noise = np.repeat(range(4), 64), rng.normal(size=256)
    x, y = 2 * strata + noise, 2 * strata - 0.7 * noise + rng.normal(size=256)
    assert mm.hsic_test(x, y, strata=strata, method=method, rng=0).pvalue <= 0.01
    assert mm.hsic_screen(x, y, strata=strata, rng=0).pvalues <= 0.01


def test_rows_that_cannot_move_are_reported(rng):
    groups = np.r_[np.repeat(range(20), range(10, 30)), 20:27]
    with pytest.warns(UserWarning, match="98% of the rows have nothing to swap with"):
        mm.hsic_test(*rng.normal(size=(2, 397)), groups=groups)


def test_screening_a_column_that_is_constant_within_groups(rng):
    groups = np.repeat(range(20), range(5, 25))
    x = rng.normal(size=20)[groups]
    assert mm.hsic_screen(x, x + rng.normal(0, 0.2, len(x)), groups=groups, rng=0).pvalues == 0.001


def test_seasons_lengthen_the_blocks(rng):
    x, y = signal.lfilter([1], np.r_[1, np.zeros(11), -0.9], rng.normal(size=(2, 3000)))
    assert (
        int(mm.mmd_test(x, y, kernel=UNIT, block_length="auto", n_resamples=19).design.split()[-2])
        > 100
    )


def test_labels_may_be_any_objects_or_several_columns(rng):
    x, y = rng.normal(size=(2, 60))
    months = pd.period_range("2024-01", periods=6, freq="M").repeat(10)
    both = pd.DataFrame({"half": np.arange(60) // 30, "third": np.arange(60) // 10 % 3})
    pvalues = {
        mm.hsic_test(x, y, strata=s, rng=0).pvalue
        for s in (np.arange(60) // 10, pd.Series(months), both)
    }
    assert len(pvalues) == 1
