"""meanmap.dask gives one machine's results, whatever the chunks and whoever runs the tasks."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import meanmap as mm
from helpers.partitions import GAUSSIAN, assert_same_test, chunked
from meanmap._native import core
from meanmap._runtime import Control
from meanmap.dask import partitioned

pytestmark = pytest.mark.usefixtures("small_blocks")


@pytest.fixture
def here():
    with dask.config.set(scheduler="synchronous"):
        yield


def table(rng, n, shift=0.0):
    words = np.array(["rain", "sun", "wind", "fog", "snow", "hail", "mist", "gale"])
    return pd.DataFrame(
        {
            "size": rng.normal(shift, 1, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D"),
            "kind": np.sort(rng.choice(list("abcd"), n)),  # so no partition has them all
            "text": [" ".join(rng.choice(words, 9)) for _ in range(n)],
        }
    )


@pytest.mark.parametrize("name", mm.dask.__all__)
def test_arguments_are_the_namesakes(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (mm.dask, mm))
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]
    with pytest.raises(TypeError, match=rf"{name}\(\) got an unexpected keyword argument 'foo'"):
        getattr(mm.dask, name)(*[[0, 1]] * (1 + ("y" in ours)), foo=1)


def test_a_missing_extra_gives_the_install_command():
    program = "import sys; sys.modules['dask'] = None; import meanmap; meanmap.dask"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'dask[" in run.stderr


def test_a_new_process_with_no_client():
    program = "import meanmap as mm; print(mm.dask.mmd2([1, 1], [3, 3], kernel=mm.Linear()))"
    assert float(subprocess.check_output([sys.executable, "-c", program])) == 4


@pytest.mark.parametrize("groups", [False, True])
@pytest.mark.parametrize("from_x", [3000, 7000])
def test_a_block_draws_the_labels_that_it_has_in_the_whole(from_x, groups):
    n = 10_000
    splits = (
        ([(n, from_x)], None) if not groups else ([(n // 10, from_x // 10)], np.arange(n) // 10)
    )

    def labels(first, rows):
        bits, marked, enumerated = core.draw_labels(splits, n, first, rows, 5, 7, Control())
        assert not enumerated
        flags = np.unpackbits(bits.view(np.uint8).reshape(6, -1), axis=1, bitorder="little")
        assert not flags[:, rows:].any()
        assert_array_equal(marked, 3000)
        return flags[:, :rows]

    whole = labels(0, n)
    assert_array_equal(whole.sum(axis=1), 3000)
    for first, rows in [(0, 1), (2499, 2), (2990, 4100), (9937, 63)]:
        assert_array_equal(labels(first, rows), whole[:, first : first + rows])


@pytest.mark.usefixtures("here")
class TestEstimates:
    @pytest.mark.parametrize("estimator", ["unbiased", "biased", "paired", "linear", "block"])
    def test_mmd2(self, estimator, rng, monkeypatch):
        monkeypatch.setattr(partitioned, "STREAMED_ROWS", 35)
        x = rng.normal(size=(201, 3))
        y = rng.normal(0.5, size=(201 if estimator in ("paired", "linear") else 150, 3))
        found = mm.dask.mmd2(chunked(x), chunked(y, [0.8]), estimator=estimator)
        assert type(found) is float
        assert_allclose(found, mm.mmd2(x, y, estimator=estimator), rtol=1e-12)

    @pytest.mark.parametrize("block_size", [2, 70, 1000])
    def test_runs_of_the_block_estimator_may_span_blocks(self, block_size, rng):
        x, y = rng.normal(size=333), rng.normal(1, size=151)
        options = {"estimator": "block", "block_size": block_size, "kernel": GAUSSIAN}
        assert_allclose(mm.dask.mmd2(x, y, **options), mm.mmd2(x, y, **options), rtol=1e-12)

    @pytest.mark.parametrize("estimator", ["unbiased", "biased"])
    def test_weights_follow_omitted_rows(self, estimator, rng):
        x, y, w = rng.normal(size=120), rng.normal(1, size=90), rng.uniform(size=120)
        x[[0, 50, 119]], w[:70] = np.nan, 0
        options = {"estimator": estimator, "nan_policy": "omit"}
        assert_allclose(
            mm.dask.mmd2(chunked(x), chunked(y), weights=(chunked(w, [0.5]), None), **options),
            mm.mmd2(x, y, weights=(w, None), **options),
            rtol=1e-12,
        )

    @pytest.mark.parametrize("estimator", ["unbiased", "biased", "normalised"])
    def test_hsic_pairs_rows_across_different_chunks(self, estimator, rng):
        x = rng.normal(size=(300, 2))
        y = x[:, 0] ** 2 + rng.normal(size=300)
        x[[5, 200], 1] = y[[89, 90, 299]] = np.nan
        options = {"estimator": estimator, "kernel_y": mm.Linear(), "nan_policy": "omit"}
        assert_allclose(
            mm.dask.hsic(chunked(x), chunked(y, [0.1, 0.9]), **options),
            mm.hsic(x, y, **options),
            rtol=1e-11,
        )

    @pytest.mark.parametrize("as_array", [False, True])
    def test_columns_stay_paired_if_their_order_changes_with_each_run(self, as_array, rng):
        values = rng.uniform(size=60)
        source = dd.from_pandas(pd.DataFrame({"a": values, "b": values**2}), 3)
        rows = source.map_partitions(lambda part: part.sample(frac=1, random_state=rng))
        a, b = rows.to_dask_array().T if as_array else (rows["a"], rows["b"])
        assert_allclose(mm.dask.hsic(a, b), mm.hsic(values, values**2), rtol=1e-10)
        found = mm.dask.mmd2(a, [0, 1], weights=(b, None))
        assert_allclose(found, mm.mmd2(values, [0, 1], weights=(values**2, None)), rtol=1e-10)

    def test_hsic_of_a_constant_is_zero(self, rng):
        x, y = chunked(rng.normal(size=100)), da.full(100, 0.3, chunks=30)
        assert mm.dask.hsic(x, y, kernel=mm.Linear(), estimator="normalized") == 0

    def test_any_chunking_gives_the_same_bits(self, rng):
        x, y = rng.normal(size=(450, 4)), rng.normal(size=(50, 4))
        padded = da.from_array(np.insert(x, [3, 400], 99, axis=0), (300, 4))
        unknown_sizes = padded[padded[:, 0] < 99]
        ways = [x, da.from_array(x, -1), da.from_array(x, (97, 3)), unknown_sizes, dask.delayed(x)]
        assert len({mm.dask.mmd2(way, y) for way in ways}) == 1

    @pytest.mark.parametrize(
        ("kernel", "convert", "rtol"),
        [
            (GAUSSIAN, np.float32, 1e-5),
            (mm.Laplace() + 0.5 * mm.Polynomial(2).on(0), np.int16, 1e-11),
            (mm.Gaussian(), sparse.csr_array, 1e-11),
            (mm.Energy(), lambda v: v + 1e6, 1e-11),
            (mm.Custom(lambda a, b: np.minimum(a[:, :1], b[:, :1].T)), np.abs, 1e-11),
        ],
    )
    def test_kernels_and_storage(self, kernel, convert, rtol, rng):
        x, y = (convert(3 * rng.normal(shift, size=(80, 2))) for shift in (0, 1))
        a, b = (da.from_array(v, (30, 2), asarray=False) for v in (x, y))
        for name in ("mmd2", "hsic"):
            found = getattr(mm.dask, name)(a, b, kernel=kernel, estimator="biased")
            assert_allclose(found, getattr(mm, name)(x, y, kernel=kernel, estimator="biased"), rtol)

    def test_frames_match_by_name_and_label(self, rng):
        x, y = table(rng, 90), table(rng, 90, 0.5)
        x.loc[:29, "kind"] = None  # a whole partition
        a, b = dd.from_pandas(x, 3), dd.from_pandas(y[y.columns[::-1]], 4)
        kernel = mm.Gaussian().on("size") * mm.Delta().on("kind") + mm.Spectrum(3).on("text")
        for name in ("mmd2", "hsic"):
            found = getattr(mm.dask, name)(a, b, kernel=kernel, nan_policy="omit")
            assert_allclose(found, getattr(mm, name)(x, y, kernel=kernel, nan_policy="omit"), 1e-10)


@pytest.mark.usefixtures("here")
class TestTwoSample:
    def both(self, x, y, wrap=chunked, **options):
        options = {"rng": 3, "n_resamples": 99, **options}
        found, expected = (
            mm.dask.mmd_test(wrap(x), wrap(y), **options),
            mm.mmd_test(x, y, **options),
        )
        assert_same_test(found, expected)
        return found, expected

    @pytest.mark.parametrize("kernel", [None, mm.Gaussian(), [GAUSSIAN, mm.Energy()]])
    def test_quadratic(self, kernel, rng):
        x, y = rng.normal(size=(170, 2)), rng.normal(0.2, size=(90, 2))
        found, expected = self.both(x, y, kernel=kernel)
        assert found.kernel == expected.kernel
        assert_allclose(found.witness(x), expected.witness(x), atol=1e-5)

    @pytest.mark.parametrize("kernel", [None, mm.Gaussian()])
    def test_near_linear(self, kernel, rng):
        x, y = rng.normal(size=(2601, 2)), rng.normal([0, 0.1], size=(1400, 2))
        found, expected = self.both(x, y, kernel=kernel, method="lowrank", rank=20)
        assert_allclose(found.witness(x), expected.witness(x), atol=1e-9)
        assert_array_equal(found.typical_rows(), expected.typical_rows())

    @pytest.mark.parametrize("method", ["permutation", "lowrank"])
    @pytest.mark.parametrize("design", ["groups", "strata", "block_length"])
    def test_designs(self, design, method, rng):
        x, y = rng.normal(size=(130, 2)), rng.normal(0.3, size=(100, 2))
        x[7, 0] = np.nan
        value = {
            "groups": (rng.integers(0, 20, 130), rng.integers(20, 30, 100)),
            "strata": (chunked(rng.integers(0, 3, 130)), rng.integers(0, 3, 100)),
            "block_length": "auto",
        }[design]
        kernel = None if (design, method) == ("strata", "permutation") else GAUSSIAN
        self.both(x, y, method=method, kernel=kernel, nan_policy="omit", **{design: value})

    def test_few_splits_are_enumerated_and_ties_count(self, monkeypatch):
        monkeypatch.setattr(partitioned, "PAIRED_EDGE", 0)
        found, _ = self.both(np.arange(4.0), np.arange(4.0, 8), kernel=GAUSSIAN)
        assert (found.enumerated, found.pvalue) == (True, 2 / 70)
        assert self.both(np.ones(9), np.ones(7), kernel=mm.Linear())[0].pvalue == 1

    @pytest.mark.parametrize("method", ["permutation", "lowrank"])
    def test_default_on_a_mixed_table(self, method, rng):
        x, y = table(rng, 50), table(rng, 40, 0.5)
        self.both(x, y, lambda frame: dd.from_pandas(frame, 3), method=method)

    def test_the_witness_is_of_all_rows_though_few_are_kept(self, rng, monkeypatch):
        monkeypatch.setattr(mm._hypothesis.methods, "KEPT_ROWS", 50)
        x, y = rng.uniform(size=400), rng.uniform(size=300) ** 2
        found, expected = self.both(x, y, kernel=mm.Gaussian(0.5))
        assert len(found.witness.points) < 15
        assert_allclose(found.witness(x), expected.witness(x), atol=1e-6)


@pytest.mark.usefixtures("here")
class TestConditional:
    @pytest.fixture(autouse=True)
    def _few_kept_rows(self, monkeypatch):
        monkeypatch.setattr(mm._regression.tuning, "_TUNED_ROWS", (400, 400))

    def both(self, x, y, **options):
        found = mm.dask.conditional_embedding(chunked(x), chunked(y, [0.5]), rng=1, **options)
        expected = mm.conditional_embedding(x, y, rng=1, **options)
        for name in ("kernel", "kernel_y", "ridge", "rank", "held_out_error"):
            assert getattr(found, name) == pytest.approx(getattr(expected, name))
        return pickle.loads(pickle.dumps(found)), expected

    @pytest.mark.parametrize("options", [{}, {"kernel": GAUSSIAN, "ridge": 1e-4, "rank": 12}])
    def test_is_one_machines_model_compressed(self, options, rng):
        x = rng.uniform(0, 6, 4000)
        y = np.sin(x) + rng.normal(0, 0.3, 4000)
        found, expected = self.both(x, y, **options)
        assert "compressed onto" in repr(found)
        assert "rows=4000" in repr(found)
        xs = np.linspace(0.5, 5.5, 7)
        assert_allclose(found.mean(xs), expected.mean(xs), atol=1e-9)
        assert_allclose(found(2.0).mean(), expected.mean(2.0), atol=1e-8)
        assert len(found(2.0).points) == 400
        # A model of the 400 kept rows alone errs by about 0.3 / √(400 / 6) = 0.04 in these.
        assert (found(2.0) - expected(2.0)).norm() < 2e-3
        assert_allclose(found.expect(np.cos, xs), expected.expect(np.cos, xs), atol=1e-3)
        assert_allclose(found.quantile(0.5, xs), expected.quantile(0.5, xs), atol=0.15)
        prior = mm.embed(rng.normal(2, 0.3, 200), kernel=found.kernel)
        assert_allclose(found.marginal(prior).mean(), expected.marginal(prior).mean(), atol=0.1)
        reverse = found.reverse(prior)
        # Bayes' rule rests on the kept rows, whose draw moves this mean by about 0.06.
        assert_allclose(reverse.mean(0.9), expected.reverse(prior).mean(0.9), atol=3 * 0.06)
        assert "400 of the 4,000 rows" in reverse.notes[0]

    def test_means_are_exact_where_the_kept_rows_show_nothing(self, rng):
        x, y = rng.normal(size=3000), np.zeros((3000, 2))
        y[:, 0], y[11, 1] = x + 1e9, 1
        found, expected = self.both(x, y, kernel=GAUSSIAN, ridge=1e-3, rank=10)
        assert not found(0.0).points[:, 1].any()
        assert_allclose(found.mean([0, 1], columns=[1]), expected.mean([0, 1], columns=[1]), 1e-8)

    def test_probabilities_of_labels_are_exact(self, rng):
        x = rng.normal(size=3000)
        y = np.array(["low", "mid", "high"])[np.digitize(x + rng.normal(size=3000), [-1, 1])]
        found, expected = self.both(x, y, rank=15)
        assert_array_equal(found.classes(), expected.classes())
        assert_allclose(found.probabilities([-1, 2]), expected.probabilities([-1, 2]), atol=1e-8)


@pytest.mark.usefixtures("here")
class TestMistakes:
    def test_a_missing_value_is_named_by_its_row_in_the_whole(self, rng):
        x = rng.normal(size=(100, 2))
        x[77, 1] = np.nan
        with pytest.raises(ValueError, match=r"y has a missing value \(NaN\) in row 77, column 1"):
            mm.dask.mmd2(x[:9], chunked(x))

    @pytest.mark.parametrize(
        ("call", "message"),
        [
            (lambda x: mm.dask.hsic(x, x[1:]), "x has 10 and y has 9"),
            (lambda x: mm.dask.mmd2(x, x[:, :1]), "x has 2 columns, but y has 1"),
            (lambda x: mm.dask.mmd2(x, x[:0]), "y is empty"),
            (lambda x: mm.dask.mmd2(x * np.nan, x, nan_policy="omit"), "x is empty once"),
            (lambda x: mm.dask.mmd2(x[None], x), "one or two dimensions"),
            (lambda x: mm.dask.mmd_test(x[:1], x), "at least two rows"),
            (lambda x: mm.dask.mmd2(x, x, kernel=mm.Gaussian([1, 2, 3])), "has 3 values"),
            (lambda x: mm.dask.conditional_embedding(x, x, rank=None), "on one machine"),
        ],
    )
    def test_are_named(self, call, message):
        with pytest.raises(ValueError, match=message):
            call(da.ones((10, 2), chunks=4))

    def test_partitions_that_disagree_are_named(self):
        parts = [pd.DataFrame({"a": values}) for values in ([1.5, 2.5], ["1.5", "n/a"])]
        x = dd.from_delayed(
            [dask.delayed(part) for part in parts], meta=parts[0], verify_meta=False
        )
        with pytest.raises(TypeError, match=r"numbers in partition 0 of x and labels .* 1 of x"):
            mm.dask.mmd2(x, x)


def test_the_manual_s_task_counts(monkeypatch):
    monkeypatch.undo()
    page = (Path(__file__).parents[2] / "docs" / "dask.md").read_text(encoding="utf-8")

    def blocks(edge, sides, rows, depth):
        return sides * len(partitioned.cut(rows, edge(sides * rows, depth)))

    for sides, depth in ((2, 10), (1, 20)):
        count = blocks(partitioned.paired_edge, sides, 10**7, depth)
        assert f"| {count} | {count * (count + 1) // 2:,} |" in page
    assert "| {0:,} | {0:,} |".format(blocks(partitioned.streamed_edge, 2, 10**9, 10)) in page
    assert "| {0:,} | 2 × {0:,} |".format(blocks(partitioned.streamed_edge, 1, 10**9, 11)) in page


def test_progress_on_a_local_scheduler(here, rng, monkeypatch):
    shown = []
    monkeypatch.setattr(
        mm._runtime._Bar, "show", lambda bar, done: shown.append((bar._label, done))
    )
    mm.dask.mmd2(rng.normal(size=200), rng.normal(size=200))
    done = [share for label, share in shown if label == "mmd2"]
    assert len(done) > 5
    assert done == sorted(done)
    assert done[-1] == 1
