"""A batch against a reference: its MMD², interval, p-value, columns and segments."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import meanmap as mm
from helpers.watched import at_most, orders

UNIT = mm.Gaussian(1.0)


def between_normals(shift, d):
    """MMD² of unit normals that lie `shift` apart, under a unit bandwidth."""
    return 2 / 3 ** (d / 2) * (1 - np.exp(-(shift**2) / 6))


@pytest.fixture(scope="module")
def shops():
    return mm.reference(orders(np.random.default_rng(1), 1500), rng=0)


class TestDistance:
    def test_it_is_the_u_statistic(self, rng):
        x, y = rng.normal(size=(80, 3)), rng.normal(0.5, 1, (30, 3))
        xx, yy, xy = (np.exp(-cdist(*z, "sqeuclidean") / 2) for z in ((x, x), (y, y), (x, y)))
        expected = (xx.sum() - 80) / (80 * 79) + (yy.sum() - 30) / (30 * 29) - 2 * xy.mean()
        assert mm.reference(x, kernel=UNIT).compare(y).mmd2 == pytest.approx(expected)

    def test_large_samples_use_all_their_rows(self, rng):
        """The kept rows alone would be off by about 1e-3."""
        x, y = rng.normal(size=(12_000, 2)), rng.normal([0.5, 0], 1, (9000, 2))
        found = mm.reference(x, kernel=UNIT, rng=0).compare(y).mmd2
        assert found == pytest.approx(mm.mmd2(x, y, kernel=UNIT), abs=5e-5)

    def test_it_does_not_move_with_the_batch_size(self, rng):
        ref, y = mm.reference(rng.normal(size=(300, 2)), rng=0), rng.normal(0.3, 1, (1500, 2))
        small = np.array([ref.compare(batch).mmd2 for batch in np.split(y, 150)])
        assert small.min() < 0
        assert small.mean() == pytest.approx(ref.compare(y).mmd2, abs=3 * small.std() / 150**0.5)

    @pytest.mark.parametrize("shift", [0, 0.4, 1.5])
    @pytest.mark.parametrize("sizes", [(200, 10), (150, 150), (30, 300)])
    def test_coverage_width_and_the_level_at_the_margin(self, rng, sizes, shift):
        truth, draws, found = between_normals(shift, 2), 150, []
        for _ in range(draws):
            x, y = rng.normal(size=(sizes[0], 2)), rng.normal([shift, 0], 1, (sizes[1], 2))
            result = mm.reference(x, kernel=UNIT, rng=0).compare(y, margin=truth or 1e-12)
            found.append([result.mmd2, result.pvalue, *result.interval()])
        values, pvalues, lows, highs = np.transpose(found)
        assert np.sum((truth < lows) | (highs < truth)) <= at_most(0.05, draws)
        assert np.sum(pvalues <= 0.05) <= at_most(0.05, draws)
        assert np.mean(highs - lows) <= 1.5 * 2 * 1.96 * values.std()

    @pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
    def test_coverage_with_ten_tied_rows(self, rng, share):
        truth, missed = 2 * (1 - np.exp(-0.5)) * (share - 0.1) ** 2, 0
        ref = mm.reference(rng.permutation(1000) < 100, kernel=UNIT)
        for _ in range(200):
            low, high = ref.compare(rng.random(10) < share).interval()
            missed += not low <= truth <= high
        assert missed <= at_most(0.05, 200)

    def test_a_margin_passes_a_small_change_and_not_a_large_one(self, rng):
        ref, y = mm.reference(rng.normal(size=1500), kernel=UNIT), rng.normal(size=1500)
        margin = between_normals(0.5, 1)
        assert ref.compare(y + 0.3).pvalue < 0.01
        assert ref.compare(y + 0.3, margin=margin).pvalue > 0.5
        assert ref.compare(y + 0.8, margin=margin).pvalue < 0.01

    def test_size_does_not_grow_with_the_rows(self, rng):
        few, many = (mm.reference(rng.normal(size=(n, 3)), rng=0) for n in (5000, 200_000))
        assert len(pickle.dumps(many)) < 1.1 * len(pickle.dumps(few))


class TestVerdict:
    def test_level(self, rng):
        results = [
            mm.reference(orders(rng, 100), rng=rng).compare(orders(rng, n), n_resamples=99)
            for n in [10, 300] * 30
        ]
        assert sum(result.pvalue <= 0.05 for result in results) <= at_most(0.05, 60)

    def test_it_sees_a_broken_relation_that_the_frozen_kernel_does_not(self, shops, rng):
        batch = orders(rng, 400)
        batch.loc[:39, "total"] = rng.permutation(batch.total[:40].to_numpy())
        result = shops.compare(batch)
        assert result.interval()[0] == 0
        assert result.pvalue <= 0.01
        assert {"goods", "total"} & set(result.columns)

    @pytest.mark.parametrize(
        ("column", "value", "told"), [("shop", "web", "'web'"), ("items", np.nan, "had none")]
    )
    def test_what_the_reference_never_had(self, shops, rng, column, value, told):
        batch = orders(rng, 300)
        batch[column] = batch[column].mask(batch.index < 90, value)
        result = shops.compare(batch)
        assert result.interval()[0] > 0
        assert result.pvalue <= 0.01
        assert result.columns[0] == column
        assert told in " ".join(result.notes)

    def test_new_labels_count_among_many_rare_ones(self, rng):
        def table(prefix, n):
            return pd.DataFrame(
                {"code": [f"{prefix}{i}" for i in rng.integers(500, size=n)], "x": 0}
            )

        ref = mm.reference(table("a", 1500), rng=0)
        usual = [ref.compare(table("a", 200)).mmd2 for _ in range(20)]
        assert np.abs(usual).max() < 0.005
        assert ref.compare(table("b", 200)).mmd2 == pytest.approx(0.95**2 / 2, abs=0.03)

    def test_sentinels_do_not_flatten_a_column(self, rng):
        x, y = np.where(rng.random((2, 1000)) < 0.05, -999, rng.normal([[0], [3]], 1, (2, 1000)))
        assert mm.reference(x, rng=0).compare(y).interval()[0] > 0.3

    def test_zeros_do_not_hide_the_other_values(self, rng):
        x, y = (rng.permutation(2000) < 510) * rng.gamma(4, [[1], [2]], (2, 2000))
        assert mm.reference(x, rng=0).compare(y).interval()[0] > 0.01

    def test_an_empty_column_may_fill_with_anything(self, rng):
        ref = mm.reference(orders(rng, 300).assign(code=None), rng=0)
        for value in ("web", 5, pd.Timestamp("2024-01-01")):
            assert ref.compare(orders(rng, 50).assign(code=value)).columns[0] == "code"

    def test_gaps_add_their_squared_share(self, rng):
        x = np.c_[rng.normal(size=100), np.zeros(100)]
        y = x.copy()
        y[:40, 1] = np.nan
        ref = mm.reference(x, kernel=UNIT)
        added = ref.compare(y).mmd2 - ref.compare(x).mmd2
        assert added == pytest.approx(40 * 39 / (100 * 99) / 2)

    def test_text(self, rng):
        def texts(words, n):
            return [" ".join(rng.choice(words.split(), 8)) for _ in range(n)]

        usual = "rain sun wind fog snow hail mist gale"
        ref = mm.reference(texts(usual, 200), rng=0)
        assert ref.compare(texts(usual, 60)).pvalue > 0.05
        assert ref.compare(texts(usual + " frost sleet thaw", 60)).pvalue <= 0.01

    def test_sparse_rows_are_like_dense_ones(self, rng):
        x, y = rng.poisson(0.2, (200, 30)) * 1.0, rng.poisson(0.3, (80, 30)) * 1.0
        ref = mm.reference(sparse.csr_array(x), kernel=mm.Gaussian(2.0))
        expected = mm.mmd2(x, y, kernel=mm.Gaussian(2.0))
        assert ref.compare(sparse.csr_array(y)).mmd2 == pytest.approx(expected)
        assert ref.compare(y).to_dict()["mmd2"] == pytest.approx(expected)

    def test_constant_rows(self):
        ref = mm.reference(np.ones((50, 2)), rng=0)
        assert ref.compare(np.ones((20, 2))).pvalue == 1
        assert ref.compare([[1, 2]] * 20).columns == (1,)


class TestSegments:
    def test_two_labels(self, shops, rng):
        named = 0
        for _ in range(10):
            batch = orders(rng, 1000)
            batch.loc[(batch.shop == "east") & (batch.paid == "cash"), "total"] += 3
            first = shops.compare(batch).segments()[0]
            named += (first.text, first.column) == ("shop = east and paid = cash", "total")
        assert named >= 9

    def test_a_range_of_a_number(self, shops, rng):
        batch = orders(rng, 1000)
        batch.loc[batch["items"] > 3, "goods"] *= 3
        first = shops.compare(batch).segments()[0]
        assert first.conditions == (("items", ">", 3),)
        assert first.shares[1] == np.mean(batch["items"] > 3)

    def test_none_without_a_change(self, shops, rng):
        found = [bool(shops.compare(orders(rng, 300)).segments()) for _ in range(40)]
        assert sum(found) <= at_most(0.05, 40)

    def test_a_change_everywhere_is_not_put_on_other_columns(self, shops, rng):
        batch = orders(rng, 1000).assign(items=rng.poisson(4, 1000))
        assert {c[0] for s in shops.compare(batch).segments() for c in s.conditions} == {"items"}


class TestInput:
    @pytest.mark.parametrize(
        "resaved",
        [
            lambda t: t[t.columns[::-1]],
            lambda t: t.assign(note=[[1, 2]] * len(t), id=range(len(t))),
            lambda t: t.to_dict("records"),
            lambda t: t.astype({"shop": "category", "items": float, "paid": "string"}),
            lambda t: t.astype({"items": "Int16", "goods": object}),
            lambda t: pl.DataFrame(t.to_dict("list")),
        ],
    )
    def test_columns_are_matched_by_name(self, shops, rng, resaved):
        batch = orders(rng, 60)
        found, expected = (shops.compare(own, n_resamples=99) for own in (resaved(batch), batch))
        assert (found.mmd2, found.pvalue) == pytest.approx((expected.mmd2, expected.pvalue))

    def test_extra_columns_are_named(self, shops, rng):
        assert "'note'" in shops.compare(orders(rng, 20).assign(note=1)).notes[0]

    @pytest.mark.parametrize(
        ("spoil", "message"),
        [
            (lambda t: t.rename(columns={"shop": "Shop"}), r"lacks .*'shop'.*others .*'Shop'"),
            (lambda t: t.astype({"items": str}), "'items'"),
            (lambda t: t.assign(shop=1), "'shop'"),
            (lambda t: t[:0], "the batch .*(empty|no rows)"),
            (lambda t: t[:1], "at least two"),
            (lambda t: np.zeros((9, 4)), "has 5 columns, but the batch has 4"),
            (lambda t: t.assign(goods=np.inf), "goods"),
        ],
    )
    def test_refusals(self, shops, rng, spoil, message):
        with pytest.raises((ValueError, TypeError), match=message):
            shops.compare(spoil(orders(rng, 20)))

    def test_identifiers_and_stamps_are_left_out(self, rng):
        def table(first):
            numbers = np.arange(first, first + 200)
            stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(numbers, "min")
            return orders(rng, 200).assign(id=[f"A{i:05}" for i in numbers], at=stamps)

        with pytest.warns(UserWarning, match="'(id|at)'"):
            ref = mm.reference(table(0), rng=0)
        assert list(ref.columns) == list(orders(rng, 1))
        assert ref.compare(table(200)).pvalue > 0.05

    def test_a_negative_margin(self, shops, rng):
        with pytest.raises(ValueError, match="margin must not be negative"):
            shops.compare(orders(rng, 20), margin=-1)


def test_every_result_is_ready_for_json_and_a_notebook(shops, rng):
    x, y = orders(rng, 200), orders(rng, 200).assign(paid="<b>cash")
    few = {"n_resamples": 99, "rng": 0}
    test, compared = mm.mmd_test(x, y, **few), shops.compare(y)
    shown = [
        test,
        compared,
        shops,
        shops.track(y, period=100),
        mm.hsic_test(x.goods, x.total, **few),
        mm.mmd_screen(x, y, **few),
        mm.change_points(pd.concat([x, y]), rng=0),
    ]
    estimate = mm.mmd2_estimate(x.goods, y.goods)
    alarm = shops.monitor(run_length=100).update(y)[0]
    for result in [*shown, test.finding, compared.segments()[0], estimate, alarm]:
        facts = result.to_dict()
        assert json.loads(json.dumps(facts, allow_nan=False)) == facts
    for result in shown:
        assert "<table>" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    assert "&lt;b&gt;cash" in compared._repr_html_()
    assert (test.to_dict()["pvalue"], compared.to_dict()["mmd2"]) == (test.pvalue, compared.mmd2)
