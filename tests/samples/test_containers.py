"""Containers and column types beyond plain arrays and frames."""

import array
import collections
import datetime as dt
import enum

import anndata
import dask.array as da
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import meanmap as mm
from helpers.containers import ArrayLike, ArrowStream, LabelledArray
from meanmap._samples import read

UNIT = mm.Gaussian(1.0)
ROWS = np.array([[0.0, 1.0], [2.0, 0.5], [3.0, 0.0]])
TABLE = pa.table({"a": ROWS[:, 0], "b": ROWS[:, 1]})


def named(value):
    return type(value).__name__


def kinds(data):
    return [column.kind for column in read(data, "x", "omit").columns]


@pytest.mark.parametrize(
    "same",
    [
        ArrayLike(ROWS),
        LabelledArray(ROWS),
        pd.MultiIndex.from_arrays(ROWS.T),
        collections.deque(ROWS.tolist()),
        memoryview(ROWS),
        [array.array("d", row) for row in ROWS],
        [pd.Series(row) for row in ROWS],
        torch.tensor(ROWS, requires_grad=True),
        torch.tensor(ROWS, dtype=torch.bfloat16),
        torch.tensor(ROWS, dtype=torch.float16),
        torch.tensor(ROWS).to_sparse(),
        torch.tensor(ROWS).to_sparse(1),
        list(torch.tensor(ROWS, requires_grad=True).bfloat16()),
        da.from_array(ROWS, chunks=2),
    ],
    ids=named,
)
def test_arrays_by_other_names(same):
    assert_array_equal(read(same, "x").dense(), ROWS)


def test_a_bandwidth_may_be_a_tensor_that_needs_a_gradient():
    assert mm.Gaussian(torch.tensor(2.0, requires_grad=True)) == mm.Gaussian(2.0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TABLE.to_batches()[0],
        TABLE.to_reader,
        lambda: TABLE.to_batches()[0].to_struct_array(),
        lambda: ArrowStream(TABLE),
        lambda: duckdb.from_arrow(TABLE),
        lambda: anndata.AnnData(ROWS, var=pd.DataFrame(index=["a", "b"])),
        lambda: anndata.AnnData(sparse.csc_matrix(ROWS), var=pd.DataFrame(index=["a", "b"]))[:3],
    ],
)
def test_tables_keep_their_names(make):
    swapped = pd.DataFrame({"b": ROWS[:, 1], "a": ROWS[:, 0]})
    assert_allclose(mm.gram(swapped, make(), kernel=UNIT), mm.gram(ROWS, kernel=UNIT))
    assert_allclose(mm.gram(make(), kernel=UNIT.on("b")), mm.gram(ROWS[:, 1], kernel=UNIT))


def test_a_stream_that_is_used_up_says_so():
    stream = TABLE.to_reader()
    with pytest.raises(ValueError, match=r"y is empty.*only once"):
        mm.mmd2(stream, stream)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_a_screen_of_cells_names_the_gene(storage, rng):
    genes = pd.DataFrame(index=[f"gene {j}" for j in range(200)])
    counts = rng.poisson(1, (2, 100, 200)).astype(np.float32)
    counts[1, :, 7] *= 3
    x, y = (anndata.AnnData(storage(own), var=genes) for own in counts)
    screening = mm.mmd_screen(x, y[:, ::-1], rng=0)
    assert screening.significant() == ["gene 7"]
    plain = mm.mmd_test(*map(storage, counts), rng=0)
    assert mm.mmd_test(x, y, rng=0).statistic == pytest.approx(plain.statistic)


def test_cells_that_cannot_be_read():
    with pytest.warns(UserWarning, match="not unique"):
        twins = anndata.AnnData(ROWS, var=pd.DataFrame(index=["a", "a"]))
    with pytest.raises(ValueError, match=r"'a'.*var_names_make_unique"):
        mm.mmd2(twins, ROWS)
    with pytest.raises(ValueError, match="without X"):
        mm.mmd2(anndata.AnnData(obs=pd.DataFrame(index=["c"])), ROWS)


class Bottomless:
    """Its items are its like, as those of an AnnData are."""

    def __len__(self):
        return 100

    def __getitem__(self, index):
        pytest.fail("an unknown object was walked")


@pytest.mark.parametrize("unknown", [Bottomless(), [Bottomless()], {1, 2}, iter([1, 2])], ids=named)
def test_unknown_objects_are_refused_unread(unknown):
    with pytest.raises(TypeError, match=r"x (must hold rows|holds a Bottomless)"):
        mm.mmd2(unknown, ROWS)


@pytest.mark.parametrize(
    "wrap",
    [
        pd.Categorical,
        pd.CategoricalIndex,
        lambda codes: pa.array(codes).dictionary_encode(),
        lambda codes: dd.from_pandas(pd.Series(codes, dtype="category"), 2),
    ],
)
def test_categoricals_of_integers_are_categories(wrap):
    assert kinds(wrap([10, 20, 9000] * 20)) == ["category"]


def test_members_of_an_enum_are_labels():
    assert kinds(list(enum.Flag("Side", "left right"))) == ["category"]


def test_bags_keep_categories_whose_levels_differ():
    levels = [10, 20], [20, 9000], [10, 9000, 9000]
    digits = [pd.DataFrame({"c": pd.Categorical(own)}) for own in levels]
    words = [pd.DataFrame({"c": pd.Categorical(map(str, own))}) for own in levels]
    assert_array_equal(*(mm.bag_gram(bags, kernel=mm.Delta()) for bags in (digits, words)))
    with pytest.raises(TypeError, match="Gaussian needs numbers"):
        mm.bag_gram(digits, kernel=UNIT)


class TestMasks:
    hidden = np.ma.array([[0, 1], [2, 99], [3, 0]], mask=[[0, 0], [0, 1], [0, 0]])

    @pytest.mark.parametrize(
        "masked",
        [
            hidden,
            list(hidden),
            hidden[:, 1],
            list(hidden[:, 1]),
            hidden > 0,
            hidden.astype(str),
            hidden.astype(np.float16),
            hidden.astype("M8[ns]"),
            hidden.astype("m8[D]"),
            ArrayLike(hidden),
            da.ma.masked_equal(da.from_array(hidden.data, chunks=2), 99),
            pd.Series(list(hidden)),
            np.ma.array([(0, "a"), (2, "b"), (3, "c")], "i8,U1", mask=[(0, 0), (0, 1), (0, 0)]),
        ],
        ids=named,
    )
    def test_are_missing_values(self, masked):
        assert_array_equal(read(masked, "x", "omit").row_numbers, [0, 2])

    def test_keep_the_kinds_of_their_columns(self):
        assert kinds(self.hidden.astype("M8[ns]")) == ["date", "date"]
        rows = np.ma.array(
            [(0, 1, True), (1, 2, False)], "M8[ns],f4,?", mask=[(1, 0, 0), (0, 0, 0)]
        )
        assert kinds(rows) == kinds(list(rows)) == ["date", "number", "boolean"]

    def test_stay_with_their_bags(self):
        with pytest.raises(ValueError, match="bag 1 of x has a missing value"):
            mm.bag_gram(mm.make_bags(self.hidden, by=0)[0], kernel=UNIT)
        with pytest.raises(ValueError, match="column 1 has a missing value in row 1"):
            mm.make_bags(self.hidden, by=1)


class TestTimes:
    noon = pd.Series(pd.to_datetime(["2024-06-01 12:00:00", "2024-06-01 12:00:02", None]))

    @pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array])
    @pytest.mark.parametrize(
        "texts",
        [
            ["2024-06-01T12:00:00Z", "2024-06-01T12:00:02Z"],
            ["2024-06-01 12:00:00+00:00", "2024-06-01 13:00:02.000000000+01:00"],
            ["2024-06-01T07:00-0500", "2024-06-01T14:00:02+02"],
        ],
    )
    def test_iso_text_may_have_a_zone(self, series, texts):
        rows = read(series([*texts, None]), "x", "omit")
        assert rows.column(0).kind == "date"
        assert_array_equal(rows.values, read(self.noon, "x", "omit").values)

    @pytest.mark.parametrize("odd", ["unknown", "2024-13-01", "2024-01-01T00:00Z"])
    def test_text_that_is_nearly_dates_gets_a_note(self, odd):
        days = pd.Series([odd, *[f"2024-01-{day:02}" for day in range(1, 21)] * 3])
        assert "not as dates" in " ".join(mm.mmd_test(days, days[::-1], rng=0).notes)

    def test_the_word_among_dates_is_named(self):
        with pytest.raises(TypeError, match="such as 'unknown'"):
            mm.mmd2(pd.Series(["2024-01-01", "unknown"]), pd.Series(["2024-01-01", "2024-01-02"]))

    def test_a_query_is_read_as_the_training_rows_were(self):
        days = ["2024-01-01", "2024-01-02", "2024-01-03"]
        fit = {"kernel": mm.Delta(), "ridge": 1e-9}
        as_text = mm.conditional_embedding(pd.Series([*days, "unknown"]), [1, 2, 3, 4], **fit)
        as_dates = mm.conditional_embedding(pd.Series(days), [1, 2, 3], **fit)
        assert_allclose(as_text.mean(pd.Series(days[:2])), [1, 2], atol=1e-6)
        assert_allclose(as_dates.mean(days[:2]), [1, 2], atol=1e-6)

    def test_periods_are_their_starts(self):
        months = pd.period_range("2024-01", periods=3, freq="M")
        for same in (months, pd.Series(months), list(months)):
            assert kinds(same) == ["date"]
            assert_array_equal(read(same, "x").values, read(months.to_timestamp(), "x").values)

    @pytest.mark.parametrize("series", [list, pd.Series, pl.Series, pa.array])
    def test_times_of_day_are_durations(self, series):
        rows = read(series([dt.time(0, 1), None, dt.time(23, 0, 0, 500_000)]), "x", "omit")
        assert rows.column(0).kind == "duration"
        assert_array_equal(rows.values[:, 0], [60, 82_800.5])

    @pytest.mark.parametrize("kind", "mM")
    def test_the_unit_changes_no_bit(self, kind, rng):
        times = rng.integers(0, 2 * 10**15, 1000).astype(f"{kind}8[us]")
        for same in (times.astype(f"{kind}8[ns]"), times.tolist(), list(pd.Series(times))):
            assert_array_equal(read(same, "x").values, read(times, "x").values)


class TestLongNumbers:
    close = 2**60 + np.arange(40)

    @pytest.mark.parametrize(
        "wrap",
        [
            np.asarray,
            lambda v: v.astype(np.uint64),
            lambda v: [int(each) + 2**70 for each in v],
            lambda v: pd.DataFrame({"id": v, "u": 0.5}),
            lambda v: pl.Series([*v, None]),
            lambda v: pa.table({"id": v}),
            lambda v: v.astype("M8[ns]"),
            lambda v: list(pd.to_datetime(v)),
        ],
    )
    def test_a_column_that_would_be_constant_is_named(self, wrap):
        with pytest.raises(ValueError, match=r"column (0|'id') of x has \w+ too close together"):
            mm.mmd2(wrap(self.close), wrap(self.close + 20), nan_policy="omit")

    def test_unless_the_kernel_does_not_read_it(self):
        x = pa.table({"id": self.close, "u": np.arange(40.0)})
        assert_allclose(mm.gram(x, kernel=UNIT.on("u")), mm.gram(np.arange(40.0), kernel=UNIT))

    def test_far_apart_they_are_numbers(self, rng):
        wide = np.append(self.close, rng.integers(2**60, 2**61, 40))
        kernel = mm.Gaussian(2.0**59)
        expected = mm.gram(wide.astype(float), kernel=kernel)
        assert_array_equal(mm.gram(pa.table({"t": wide}), kernel=kernel), expected)

    def test_strata_are_never_merged(self, rng):
        x, y = rng.normal(size=(2, 40))
        start, steps = np.datetime64("2024-01-01", "ns"), np.arange(40) % 2
        with pytest.raises(ValueError, match=r"strata has dates too long.*as strings"):
            mm.hsic_test(x, y, strata=start + steps)
        apart = mm.hsic_test(x, y, strata=start + 1001 * steps, rng=0)
        assert apart.pvalue == mm.hsic_test(x, y, strata=steps, rng=0).pvalue


class TestEmbeddings:
    @pytest.mark.parametrize(
        "column",
        [
            pd.Series(list(ROWS)),
            pd.Series(ROWS.tolist()),
            pd.Series(list(map(tuple, ROWS))),
            pd.Series(list(ROWS)).to_numpy(),
            pd.Series(np.fromiter(torch.tensor(ROWS, requires_grad=True), object)),
            pd.Series(ROWS.tolist(), dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
            pl.Series(ROWS),
            pl.Series(ROWS.tolist()),
            pa.array(ROWS.tolist()),
            pa.array(ROWS.tolist(), pa.list_(pa.float32(), 2)),
            pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS),
        ],
        ids=named,
    )
    def test_are_that_many_numbers(self, column):
        assert_array_equal(read(column, "x").values, ROWS)

    @pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
    def test_have_names_and_gaps(self, frame):
        x = frame({"c": list("uvuv"), "e": [[0, 1], None, [2, None], [3, 0]]})
        rows = read(x, "x", "omit")
        assert rows.names == ["c", "e[0]", "e[1]"]
        assert_array_equal(rows.values[:, 1:], ROWS[[0, 2]])

    def test_their_name_stands_for_all_their_numbers(self):
        x = pd.DataFrame({"c": list("uvu"), "e": list(ROWS)})
        kernel = UNIT.on("e")
        assert_allclose(mm.gram(x, kernel=kernel), mm.gram(ROWS, kernel=UNIT))
        model = mm.conditional_embedding(x, [1, 2, 3], kernel=kernel, ridge=1e-9)
        for query in ({"c": "v", "e": ROWS[1]}, x.iloc[1], x[1:2], [["v", ROWS[1]]]):
            assert_allclose(model.mean(query), 2, atol=1e-6)

    def test_single_precision_stays(self):
        single = ROWS.astype(np.float32)
        for column in (pd.Series(list(single)), pl.Series(single), pa.array(list(single))):
            assert read(column, "x").values.dtype == np.float32

    @pytest.mark.parametrize(
        ("cells", "message"),
        [
            ([[1, 2], [3]], "column 'e' of x is ragged: row 0 has 2 values and row 1 has 1"),
            ([["1"], ["2"]], "column 'e' of x holds a list in row 0"),
            ([[], []], "column 'e' of x holds a list in row 0"),
            ([[1], 2], "column 'e' of x mixes types"),
        ],
    )
    def test_other_lists_are_refused(self, cells, message):
        with pytest.raises((ValueError, TypeError), match=message):
            mm.gram(pd.DataFrame({"e": cells}), kernel=UNIT)


def test_a_frame_of_floats_is_read_in_place(rng):
    frame = pd.DataFrame(rng.normal(size=(20, 2000)))
    assert np.shares_memory(read(frame, "x").values, frame.to_numpy())


def test_labels_of_different_types_are_warned_of():
    codes = pd.Series([10, 20, 9000] * 40, dtype="category")
    days = pd.to_datetime(codes.astype(int), unit="D")
    for x, y in [
        (codes, codes.astype(str)),
        (["a", "b"] * 20, [b"a", b"b"] * 20),
        (days.astype("category"), days.dt.date.astype("category")),
    ]:
        with pytest.warns(UserWarning, match="never count as equal: give them one type"):
            mm.mmd_test(x, y, rng=0)
    assert mm.mmd_test(codes, codes.astype(float).astype("category"), rng=0).pvalue > 0.5
