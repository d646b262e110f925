"""The default kernels on real tables, and the screening of columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import meanmap as mm
from helpers.reference import assert_level

WORDS = ["late", "parcel", "fine", "broken", "quick", "thanks", "box", "again"]
KINDS = {
    "price": "number",
    "member": "boolean",
    "city": "category",
    "day": "date",
    "review": "text",
    "fee": "number",
}


def table(n, rng, changed=None):
    on = {name: name == changed for name in KINDS}
    return pd.DataFrame(
        {
            "price": rng.lognormal(on["price"], 1, n),
            "member": rng.random(n) < 0.3 + 0.4 * on["member"],
            "city": rng.choice(["Oslo", "Lima", "", "Pune"][: 3 + on["city"]][on["city"] :], n),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 90, n) + 30 * on["day"], "D"),
            "review": [" ".join(rng.choice(WORDS[2 * on["review"] :], 5)) for _ in range(n)],
            "fee": 0.1,
        }
    )


class TestMixedTables:
    @pytest.mark.parametrize("changed", list(KINDS)[:-1])
    def test_a_change_in_any_column_is_found_and_named(self, changed, rng):
        x, y = table(100, rng), table(120, rng, changed)
        result = mm.mmd_test(x, y, rng=0)
        assert result.pvalue <= 0.005
        assert result.columns == KINDS
        assert result.witness(x).mean() > result.witness(y[y.columns[::-1]]).mean()
        assert mm.mmd_screen(x, y, rng=0).significant(0.01) == [changed]
        side = np.repeat(["x", "y"], [100, 120])
        assert mm.hsic_screen(pd.concat([x, y]), side, rng=0).significant(0.01) == [changed]
        assert mm.hsic_test(pd.concat([x, y]), side, rng=0).pvalue <= 0.02

    def test_level(self, rng):
        rows = table(3000, rng)
        draws = (rows.iloc[rng.choice(3000, 45, replace=False)] for _ in range(300))
        assert_level([mm.mmd_test(d[:20], d[20:], n_resamples=59, rng=rng).pvalue for d in draws])

    def test_polars_and_renamed_levels_give_the_same_result(self, rng):
        x, y = table(40, rng), table(40, rng)
        renamed = (
            pl.DataFrame(t.assign(city=t.city.str[::-1] + "!").to_dict("list")) for t in (x, y)
        )
        assert_allclose(
            mm.mmd_test(*renamed, rng=0).null_distribution,
            mm.mmd_test(x, y, rng=0).null_distribution,
        )

    def test_identifiers_are_flagged(self, rng):
        rows = table(80, rng).assign(id=[f"u{i:04}" for i in range(80)])
        with pytest.warns(UserWarning, match="'id' holds unique identifiers"):
            result = mm.mmd_test(rows[:40], rows[40:], rng=0)
        assert result.columns["id"] == "identifier"
        assert (
            result.pvalue
            == mm.mmd_test(rows[:40].drop(columns="id"), rows[40:].drop(columns="id"), rng=0).pvalue
        )
        with pytest.warns(UserWarning, match="'id' looks like a row number"):
            mm.mmd_test(rows[:40].assign(id=range(40)), rows[40:].assign(id=range(40, 80)))

    def test_a_numeric_column_spoilt_by_text_is_refused(self, rng):
        values = [*map(str, rng.normal(size=30)), "n/a"]
        with pytest.raises(TypeError, match="'a' has text among numbers, such as 'n/a'"):
            mm.mmd_test(pd.DataFrame({"a": values}), pd.DataFrame({"a": values}))


class TestAdaptiveDefault:
    def test_sparse_rows_give_the_same_result(self, rng):
        x, y = rng.poisson(0.3, (2, 50, 6))
        assert (
            mm.mmd_test(sparse.csr_array(x), sparse.csr_array(y), rng=0).pvalue
            == mm.mmd_test(x, y, rng=0).pvalue
        )

    def test_standardising_can_be_turned_off(self, rng):
        x, y = rng.normal(size=(2, 300, 3)) * [1e4, 1, 1]
        y[:, 2] = np.abs(y[:, 2]) * np.sign(np.sin(4 * y[:, 1]))  # the marginals are unchanged
        assert mm.mmd_test(x, y, rng=0).pvalue <= 0.01
        assert mm.mmd_test(x, y, standardize=False, rng=0).pvalue > 0.01

    def test_finds_fine_structure_that_the_median_misses(self, rng):
        x, y = rng.normal(size=(2, 500, 2))
        y[:, 1] = 0.9 * y[:, 0] + 0.19**0.5 * y[:, 1]
        x, y = (z + 10 * rng.integers(0, 4, z.shape) for z in (x, y))
        assert mm.mmd_test(x, y, rng=0).pvalue <= 0.005
        assert mm.mmd_test(x, y, kernel=mm.Gaussian(), rng=0).pvalue > 0.01

    def test_the_least_p_value_is_within_reach_of_few_resamples(self):
        assert mm.mmd_test(range(20), range(100, 120), n_resamples=99, rng=0).pvalue == 0.01


class TestScreening:
    def test_one_column_of_a_thousand(self, rng):
        x, y = rng.normal(size=(2, 60, 1000))
        y[:, 617] += 1.5
        assert mm.mmd_screen(x, y, rng=0).significant(0.005) == [617]
        assert mm.mmd_test(x, y, rng=0).pvalue <= 0.005
        assert mm.hsic_screen(y, y[:, 617] + 0.3 * x[:, 0], rng=0).significant(0.005) == [617]

    def test_statistics_are_each_columns_own(self, rng):
        x, y = rng.normal(size=(2, 200, 3))
        y[:, 0] += x[:, 0] ** 2
        screened = mm.mmd_screen(x, y, rng=0)
        exact = [mm.mmd2(x[:, j], y[:, j], kernel=k) for j, k in enumerate(screened.kernels)]
        assert_allclose(screened.statistics, exact, atol=5e-4)
        screened = mm.hsic_screen(x, y[:, 0], kernel=mm.Gaussian(), rng=0)
        assert_allclose(
            screened.statistics, [mm.hsic(c, y[:, 0], estimator="biased") for c in x.T], rtol=0.03
        )
        pairs = mm.hsic_screen(x, kernel=mm.Linear(), rng=0)
        assert_allclose(
            pairs.statistics, [np.cov(x.T, bias=True)[pair] ** 2 for pair in pairs.columns]
        )
        assert list(pd.DataFrame(pairs.to_dict())["pvalue"]) == sorted(pairs.pvalues)

    @pytest.mark.parametrize(
        "screen",
        [
            mm.mmd_screen,
            lambda x, y, **o: mm.hsic_screen(x, y[:, 0], **o),
            lambda x, y, **o: mm.hsic_screen(np.c_[x[:, 2:], y[:, 2:]], **o),
        ],
        ids=["two samples", "target", "pairs"],
    )
    def test_family_wise_level(self, screen, rng):
        def least():
            x, y = rng.normal(size=(2, 30, 5))
            x[:, 1], y[:, 1] = x[:, 0] > 0, y[:, 0] > 0
            return screen(x, y, n_resamples=99, rng=rng).adjusted_pvalues.min()

        assert_level([least() for _ in range(400)])

    def test_large_samples_are_binned(self, rng):
        x, y = rng.normal(size=(2, 30_000, 3))
        result = mm.mmd_screen(x, y * [1, 1.06, 1], rng=0)
        assert result.significant(0.01) == [1]
        assert "bins" in str(result)


def test_one_wild_value_does_not_hide_a_column(rng):
    x = rng.normal(size=(300, 2))
    y = x[:, 0] + rng.normal(0, 0.5, 300)
    x[0, 0] = -9999
    assert mm.hsic_test(x, y, rng=0).pvalue == 0.001


def test_columns_as_a_csv_file_gives_them(rng):
    rows = table(80, rng)[["price", "day"]]
    written = rows.assign(day=rows.day.astype(str))
    result = mm.mmd_test(written[:40], written[40:], rng=0)
    assert (result.columns["day"], result.pvalue) == (
        "date",
        mm.mmd_test(rows[:40], rows[40:], rng=0).pvalue,
    )
    with pytest.raises(TypeError, match="'price' holds numbers written as text"):
        mm.mmd_test(rows.astype(str)[:40], rows.astype(str)[40:])


@pytest.mark.parametrize(
    "ids",
    [[f"Patient {i}" for i in range(80)], [f"P{i or 1}" for i in range(80)], range(0, 800, 10)],
)
def test_identifiers_of_other_forms(ids, rng):
    rows = pd.DataFrame({"id": ids, "value": rng.normal(size=80)})
    with pytest.warns(UserWarning, match="identifier"):
        mm.mmd_test(rows[:40], rows[40:])


def test_the_summary_names_a_series_and_counts_omitted_rows():
    age = pd.Series([1, 2, np.nan, 4, 5, 6, 7, 9], name="age")
    summary = " ".join(str(mm.hsic_test(age, range(8), nan_policy="omit")).split())
    assert "number: age" in summary
    assert "missing values: 1 of x" in summary
