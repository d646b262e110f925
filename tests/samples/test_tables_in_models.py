"""References, monitors, trees, fields and the joint test take the tables that the tests take."""

import datetime as dt

import anndata
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose

import meanmap as mm
from helpers.containers import ArrowStream

TABLES = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "stream": lambda frame: ArrowStream(pa.Table.from_pandas(frame)),
    "once": lambda frame: pa.Table.from_pandas(frame).to_reader(),
}
tables = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


def linked(rng, rows=200):
    a = rng.normal(size=rows)
    return pd.DataFrame({"a": a, "b": a + rng.normal(size=rows), "c": rng.normal(size=rows)})


def with_vectors(rng, rows):
    return pd.DataFrame({"e": list(rng.normal(size=(rows, 3))), "u": rng.normal(size=rows)})


@tables
def test_a_batch_may_have_extra_columns_of_any_type(rng, table):
    reference, batch = mm.reference(with_vectors(rng, 400), rng=0), with_vectors(rng, 60)
    longer = batch.assign(tags=[list("abc"[: i % 3]) for i in range(60)])
    result = reference.compare(table(longer))
    assert result.mmd2 == pytest.approx(reference.compare(batch).mmd2)
    assert "left out: ['tags']" in " ".join(result.notes)
    monitor = reference.monitor(run_length=200, rng=0)
    monitor.update(table(longer))
    monitor.update(batch.iloc[0])
    monitor.update(batch.to_dict("records"))
    assert monitor.rows == 121


def test_a_few_rows_are_read_as_the_reference_was(rng):
    days = [f"2024-01-0{day}" for day in rng.integers(1, 4, 400)]
    frame = pd.DataFrame({"day": days, "u": rng.normal(size=400)})
    for rows in (frame, frame.assign(day=["unknown", *days[1:]])):
        reference = mm.reference(rows, rng=0)
        assert reference.compare(frame[100:200]).pvalue > 0.05
        monitor = reference.monitor(run_length=200, rng=0)
        assert monitor.update({"day": days[5], "u": 0.0}) == []


def test_periods_before_1970_in_a_time_zone(rng):
    times = pd.date_range("1965-03-01", periods=24 * 30, freq="h", tz="America/New_York")
    frame = pd.DataFrame({"t": times, "u": rng.normal(size=len(times))})
    history = mm.reference(frame, time="t", period="day", rng=0).track(frame[:48])
    assert [each.period for each in history] == [dt.datetime(1965, 3, day) for day in (1, 2)]


@pytest.mark.parametrize(
    "table",
    [*TABLES.values(), lambda frame: anndata.AnnData(frame.rename(index=str))],
    ids=[*TABLES, "anndata"],
)
def test_each_column_is_a_variable(rng, table):
    frame, edges = linked(rng), [("a", "b"), ("b", "c")]
    tests = [mm.joint_independence_test(own, rng=0) for own in (frame, table(frame))]
    assert tests[1].labels == ("a", "b", "c")
    assert tests[1].statistic == pytest.approx(tests[0].statistic)
    evidence = frame[["a"]][:5]
    means = [
        mm.bp.learn_tree(rows, edges, rng=0).infer(given)["b"].mean()
        for rows, given in [(frame, evidence), (table(frame), table(evidence))]
    ]
    assert_allclose(*means)


def test_shuffled_variables_stay_paired(rng):
    frame = linked(rng, 400).assign(b=lambda own: own.a, k=rng.integers(0, 50, 400))
    shuffled = dd.from_pandas(frame, 8).shuffle("k")
    tree = mm.bp.learn_tree({"a": shuffled.a, "b": shuffled.b}, [("a", "b")], rng=0)
    assert_allclose(tree.infer({"a": [-1.0, 1.0]})["b"].mean().ravel(), [-1, 1], atol=0.2)
    with pytest.raises(ValueError, match="persist"):
        mm.reference(shuffled[["a"]], time=shuffled.k, period=5)
    with pytest.raises(ValueError, match="persist"):
        mm.ksd_test(shuffled.a, score=-shuffled.a)


def test_a_field_reads_streams_tensors_and_masks(rng):
    hidden, chain = np.repeat([0.0, 3.0, 0.0, 3.0], 25), mm.bp.grid_edges((100,))
    observed = pd.DataFrame({"o": hidden + rng.normal(size=100)})
    field = mm.bp.learn_field(hidden, observed, chain, message_exponent=1, rng=0)
    same = field.infer(TABLES["once"](observed), torch.tensor(chain))
    assert_allclose(same.mean(), field.infer(observed, chain).mean())
    with pytest.raises(TypeError, match="whole numbers"):
        field.infer(observed, np.ma.masked_equal(chain, 7))
    with pytest.raises(ValueError, match="must be a mask"):
        field.infer(observed, chain, missing=np.ma.array(np.zeros(100, bool), mask=hidden > 0))


def test_results_print_in_the_code_page_of_windows(rng):
    x, y = linked(rng, 600), linked(rng, 600)
    y.loc[y.a < -0.5, "c"] += 3
    drift = mm.reference(x, rng=0).compare(y)
    assert "a <= " in str(drift.segments()[0])
    for result in (mm.mmd_test(x, y, rng=0), mm.ksample_test([x, y, x], rng=0), drift):
        assert str(result).encode("cp1252")


def test_named_tuples_are_matched_by_name(rng):
    x, batch = (linked(rng, rows) + np.array([0, 50, 100]) for rows in (600, 40))
    rows = list(batch[["c", "a", "b"]].itertuples())
    reference, model = mm.reference(x, rng=0), mm.conditional_embedding(x[["a", "b"]], x.c, rng=0)
    assert reference.compare(rows).mmd2 == pytest.approx(reference.compare(batch).mmd2)
    monitor = reference.monitor(rng=0)
    assert not any(map(monitor.update, rows))
    assert_allclose(model.mean(rows[0]), model.mean(batch[["a", "b"]][:1]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_one_row_as_a_tensor_or_masked(rng, dtype):
    x = linked(rng, 600).to_numpy()
    row = torch.tensor([0.5, 1.0, 0.25], dtype=dtype, requires_grad=True)
    monitor, model = mm.reference(x, rng=0).monitor(), mm.conditional_embedding(x, x[:, 0], rng=0)
    monitor.update(row)
    monitor.update(np.ma.array([0.5, 1.0, 0.25], mask=[0, 1, 0]))
    assert monitor.rows == 2
    assert_allclose(model.mean(row), model.mean([0.5, 1.0, 0.25]), rtol=1e-5)
    assert mm.Gaussian(row) == mm.Gaussian([0.5, 1.0, 0.25])


def test_trees_and_graphs_take_dask_frames(rng):
    frame, chain = linked(rng), pd.DataFrame(mm.bp.grid_edges((200,)), columns=["from", "to"])
    means = [
        mm.bp.learn_tree(rows, [("a", "b")], rng=0).infer({"a": [0.5]})["b"].mean()
        for rows in (frame[["a", "b"]], dd.from_pandas(frame[["a", "b"]], 2))
    ]
    assert_allclose(*means)
    field = mm.bp.learn_field(frame.a, frame.b, chain, message_exponent=1, rng=0)
    same = field.infer(frame.b, dd.from_pandas(chain, 2))
    assert_allclose(same.mean(), field.infer(frame.b, chain).mean())
