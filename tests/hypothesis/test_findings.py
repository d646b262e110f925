"""The default tests see the faults of pipelines, and say what they saw."""

import pickle

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats

import meanmap as mm
from helpers.partitions import assert_same_test, chunked

PLANTED = 24  # the first rows of y


def orders(rng, n):
    price, count, *others = rng.lognormal(0, 0.4, (6, n))
    total = price + count + 0.02 * rng.normal(size=n)
    names = "price", "count", "total", "a", "b", "c", "d"
    return pd.DataFrame(dict(zip(names, (price, count, total, *others), strict=True)))


def wrong_join(rng, n):
    x, y = orders(rng, n), orders(rng, n)
    y.loc[: n // 3, "total"] = rng.permutation(y.total[: n // 3 + 1].to_numpy())
    return x, y


def new_unit(rng, n):
    x, y = orders(rng, n), orders(rng, n)
    y.loc[: PLANTED - 1, "b"] *= 1000
    return x, y


def one_column(rng, n):
    x, y = orders(rng, n), orders(rng, n)
    return x, y.assign(c=1.4 * y.c)


def new_correlation(rng, n):
    x, y = rng.normal(size=(2, n, 20))
    y[:, 11] = 0.6 * y[:, 4] + 0.8 * y[:, 11]
    return x, y


def foreign_rows(rng, n):
    mixing = rng.normal(size=(12, 300)) / np.arange(1, 13)[:, None]
    x, y = rng.normal(size=(2, n, 12)) @ mixing + 0.5 * rng.normal(size=(2, n, 300))
    y[:PLANTED] += 0.6 * rng.normal(size=300)
    return x.astype("f4"), y.astype("f4")


def rows_off_a_curve(rng, n):
    angles = rng.uniform(0, 2 * np.pi, (2, n, 1)) * [1, 2, 3]
    x, y = np.concatenate([np.sin(angles), np.cos(angles)], axis=2)
    y[: 2 * PLANTED] += 0.1 * rng.normal(size=(2 * PLANTED, 6))
    return x, y


FAULTS = {
    wrong_join: ("axis", {"price", "count", "total"}),
    new_unit: ("gross values", {"b"}),
    one_column: ("column", {"c"}),
    new_correlation: ("relation", {4, 11}),
    foreign_rows: ("rare direction", None),
    rows_off_a_curve: ("odd rows", set()),
}
EACH = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)


def assert_found(result, fault):
    kind, columns = FAULTS[fault]
    assert result.pvalue <= 0.01
    assert result.finding.kind == kind
    assert columns is None or set(result.finding.columns) == columns


class TestTwoSample:
    @EACH
    @pytest.mark.parametrize("method", ["permutation", "lowrank"])
    def test_it_names_the_fault(self, rng, fault, method):
        result = mm.mmd_test(*fault(rng, 400), method=method, rank=32, rng=0)
        assert_found(result, fault)
        assert " ".join(str(result).split()).count(str(result.finding)) == 1
        assert mm.plot.witness(result).has_data()

    @EACH
    @pytest.mark.parametrize("design", ["strata", "groups", "unequal groups"])
    def test_under_a_design(self, rng, fault, design):
        n = 600
        x, y = fault(rng, n)
        rows = np.arange(n)
        unequal = np.minimum(rows, 200 + rows // 2)
        codes = {"strata": rows % 3, "groups": rows % 200, "unequal groups": unequal}[design]
        labels = {design.split()[-1]: (codes, codes + n * (design != "strata"))}
        result = mm.mmd_test(x, y, **labels, n_resamples=499, rng=0)
        assert_found(result, fault)

    def test_wide_rows_in_unequal_groups_keep_the_level(self):
        """Learnt from all rows, the axes would be those of the large groups, which are all in x."""
        groups, rejected = np.r_[np.arange(200) // 10, 20 + np.arange(20)], 0
        for seed in range(40):
            rng = np.random.default_rng(seed)
            z = 2 * rng.normal(size=(40, 60))[groups] + rng.normal(size=(220, 60))
            labels = groups[:200], groups[200:]
            result = mm.mmd_test(z[:200], z[200:], groups=labels, n_resamples=99, rng=rng)
            rejected += result.pvalue <= 0.05
        assert rejected <= stats.binom(40, 0.05).ppf(0.999)

    @EACH
    @pytest.mark.parametrize("method", ["permutation", "lowrank"])
    @pytest.mark.usefixtures("small_blocks")
    def test_dask_finds_the_same(self, rng, fault, method):
        x, y = map(np.asarray, fault(rng, 400))
        options = {"method": method, "rank": 16, "n_resamples": 199, "rng": 0}
        with dask.config.set(scheduler="synchronous"):
            found = mm.dask.mmd_test(chunked(x, [0.3]), chunked(y, [0.6]), **options)
        expected = mm.mmd_test(x, y, **options)
        assert_same_test(found, expected)
        assert found.finding == expected.finding
        assert_array_equal(found.typical_rows(), expected.typical_rows())

    @EACH
    def test_threads_change_no_bit(self, rng, fault):
        samples, results = fault(rng, 700), []
        for count in (1, 3):
            with mm.threads(count):
                results.append(mm.mmd_test(*samples, n_resamples=199, rng=0))
        assert_array_equal(*(np.r_[r.statistic, r.null_distribution] for r in results))

    @pytest.mark.parametrize("fault", [new_unit, foreign_rows])
    @pytest.mark.parametrize("side", [0, 1])
    def test_typical_rows_are_the_planted_ones(self, rng, fault, side):
        result = mm.mmd_test(*fault(rng, 400)[:: 2 * side - 1], rng=0)
        typical = result.typical_rows(PLANTED)[side]
        assert set(typical) == set(range(PLANTED))
        assert f" {'xy'[side]}" in result.finding.text
        assert f"rows {typical[0]}, {typical[1]}," in str(result.finding)

    @pytest.mark.parametrize("where", [mm, mm.dask])
    def test_rare_rows_are_sought_among_all(self, rng, where):
        x, y = rng.normal(size=(2, 60_000, 3))
        y[5] = np.nan
        y[41_000:41_020, 1] = 999
        with dask.config.set(scheduler="synchronous"):
            result = where.mmd_test(x, y, rank=8, nan_policy="omit", rng=0)
        assert set(result.typical_rows(20)[1]) == set(range(41_000, 41_020))

    def test_columns_that_differ_together_are_all_named(self, rng):
        x, y = rng.normal(size=(2, 300, 400))
        y[:, [7, 350]] += 1
        assert set(mm.mmd_test(x, y, rng=0).finding.columns) == {7, 350}

    @pytest.mark.parametrize("spread", [0, 1])
    def test_a_small_batch_that_moved_is_not_called_spread(self, rng, spread):
        x, y = (
            pd.DataFrame(rng.normal(size=(n, 3)), columns=[2019, 2020, 2021]) for n in (400, 20)
        )
        y[2020] = 3 + spread * y[2020]
        assert str(mm.mmd_test(x, y, rng=0).finding) == "Column 2020 is higher in y."

    def test_the_side_is_that_within_strata(self, rng):
        groups = [np.repeat(np.arange(60), rng.integers(1, 5, 60)) for _ in range(2)]
        strata = groups[0] >= 45, groups[1] >= 15
        x, y = (rng.normal(size=(len(own), 3)) + np.outer(own, [10, 0, 0]) for own in strata)
        x[:, 0] += 2
        result = mm.mmd_test(x, y, groups=(groups[0], groups[1] + 60), strata=strata, rng=0)
        assert str(result.finding) == "Column 0 is higher in x."

    def test_seven_gross_values_are_enough(self, rng):
        x, y = rng.normal(size=(2, 300, 10))
        y[:7, 3] = 9999
        assert mm.mmd_test(x, y, rng=0).pvalue <= 0.05

    def test_a_column_of_labels(self, rng):
        x, y = orders(rng, 300), orders(rng, 300)
        x["{city}"], y["{city}"] = (
            rng.choice(list("abc"), 300, p=p) for p in (None, [0.7, 0.2, 0.1])
        )
        assert str(mm.mmd_test(x, y, rng=0).finding) == "Column '{city}' differs."

    def test_sparse_rows(self, rng):
        x, y = rng.poisson(0.02, (2, 300, 2500)).astype(float)
        y[:150, 2400] += 1
        result = mm.mmd_test(sparse.csr_array(x), sparse.csr_array(y), rng=0)
        assert (result.pvalue, result.finding.columns) == (0.001, (2400,))

    def test_strong_evidence_makes_up_for_a_small_weight(self, rng):
        x, y = rng.normal(size=(2, 300, 20))
        x[:, 1], y[:, 1] = (0.8 * s * z[:, 0] + 0.6 * z[:, 1] for z, s in ((x, 1), (y, -1)))
        assert mm.mmd_test(x, y, n_resamples=39, rng=0).pvalue == 0.025

    def test_nothing_is_said_to_be_found_by_chance_or_by_your_kernel(self, rng):
        x, y = rng.normal(size=(2, 100, 3))
        assert "  found " not in str(mm.mmd_test(x, y, rng=0))
        assert mm.mmd_test(x, y + 1, kernel=mm.Gaussian(), rng=0).finding is None

    def test_it_is_kept_when_saved(self, rng, tmp_path):
        result = mm.mmd_test(*new_unit(rng, 200), rng=0)
        mm.save(result, tmp_path / "result")
        for copy in (mm.load(tmp_path / "result"), pickle.loads(pickle.dumps(result))):
            assert copy.finding == result.finding
            assert_array_equal(copy.typical_rows(), result.typical_rows())

    @pytest.mark.parametrize("scale", [1e-200, 1e-30, 1e30, 1e200])
    def test_units_do_not_matter(self, rng, scale):
        x, y = new_correlation(rng, 350)
        units = np.r_[scale, np.ones(19)] if scale < 1e100 and scale > 1e-100 else scale
        assert_found(mm.mmd_test(x * units, y * units, rng=0), new_correlation)

    @pytest.mark.parametrize("rows", [2, 10, 400])
    def test_identical_rows_give_no_evidence(self, rows):
        x = np.tile(np.float32([0.1, 7, -3e5] * 30), (rows, 1))
        assert mm.mmd_test(x, x, rng=0).pvalue == 1


class TestIndependence:
    @pytest.mark.parametrize("method", ["permutation", "lowrank"])
    @pytest.mark.parametrize("swapped", [False, True])
    def test_one_column_among_many(self, rng, method, swapped):
        x = rng.normal(size=(320, 60))
        pair = x, x[:, 17] ** 2 + rng.normal(size=320)
        result = mm.hsic_test(*pair[:: 1 - 2 * swapped], method=method, rng=0)
        assert result.pvalue <= 0.005
        own, other = "yx" if swapped else "xy"
        assert str(result.finding) == f"Column 17 of {own} depends on {other}."
        ax = mm.plot.witness(result)
        assert "17" in (ax.get_ylabel() if swapped else ax.get_xlabel())

    @pytest.mark.parametrize("method", ["permutation", "lowrank"])
    def test_a_column_of_labels(self, rng, method):
        x = pd.DataFrame(rng.normal(size=(320, 60))).add_prefix("noise ")
        x["city"] = rng.choice(list("abcd"), 320)
        y = 1.5 * (x.city == "b") + rng.normal(size=320)
        assert mm.hsic_test(x, y, method=method, rng=0).finding.columns == ("city",)

    @pytest.mark.parametrize("sizes", [[4], [2, 3, 6]])
    def test_a_trait_of_groups(self, rng, sizes):
        groups = np.repeat(np.arange(150), np.resize(sizes, 150))
        trait, x = rng.normal(size=150)[groups], rng.normal(size=(len(groups), 40))
        x[:, 5] += trait
        for pair in ((x, trait), (trait, x)):
            result = mm.hsic_test(*pair, groups=groups, n_resamples=199, rng=0)
            assert (result.pvalue, result.finding.columns) == (0.005, (5,))

    def test_strata_are_not_taken_for_a_dependence(self, rng):
        strata = np.arange(300) % 2
        x, y = rng.normal(size=(300, 30)), rng.normal(size=300) + 5 * strata
        x[:, 3] += 5 * strata
        assert mm.hsic_test(x, y, rng=0).finding.columns == (3,)
        assert mm.hsic_test(x, y, strata=strata, rng=0).pvalue > 0.05
