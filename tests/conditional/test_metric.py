import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor

import meanmap as mm
from bench.tables import friedman
from meanmap._regression.metric.blocks import Blocks
from meanmap._regression.metric.candidates import MEDIUM, ROUGH, SMOOTH, Weighted
from meanmap._regression.metric.columns import Columns
from meanmap._regression.variable import Variable
from meanmap._samples import read

WORDS = ["good", "bad", "the", "a", "film", "was", "very", "plot", "acting", "and", "long", "short"]


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def leading(c, count):
    return set(sorted(c.relevance, key=c.relevance.get)[-count:])


def mixed_table(n, rng):
    """Half of its columns matter: a skewed number, a label and a text."""
    x = pd.DataFrame(
        {
            "size": np.exp(2 * rng.normal(size=n)),
            "noise": rng.normal(size=n),
            "city": rng.choice(list("uvw"), n),
            "shift": rng.choice(list("ab"), n),
            "review": [" ".join(rng.choice(WORDS, 8)) for _ in range(n)],
            "motto": [" ".join(rng.choice(WORDS, 8)) for _ in range(n)],
        }
    )
    mean = np.sin(np.log(x["size"])) + (x.city == "u") + x.review.str.count("good")
    return x, mean + rng.normal(0, 0.1, n), mean


class TestBlocks:
    @pytest.fixture
    def parts(self, rng):
        x, y, _ = mixed_table(150, rng)
        variable, targets = Variable.of(read(x, "x"), None, "", rng), np.c_[y, np.cos(y)]
        rows = variable.rows
        candidate = Weighted.of(rows, Columns.of(variable.family, rows, targets), 0.05)
        candidate = candidate.moved(rng.normal(0, 0.5, len(candidate.logs)))
        return x, targets, candidate, Blocks.of(candidate.at(), rows, targets, 100, rng)

    def test_errors_are_those_of_refitting_a_block_without_each_row(self, parts):
        x, targets, candidate, blocks = parts
        gram, expected = mm.gram(x, kernel=candidate.at()), np.empty(len(x))
        for block in np.split(blocks.order, blocks.ends[:-1]):
            for i in block:
                rest = block[block != i]
                system = gram[np.ix_(rest, rest)] + 0.1 * np.eye(len(rest))
                fit = gram[i, rest] @ np.linalg.solve(system, targets[rest])
                expected[i] = np.sum((targets[i] - fit) ** 2)
        assert len(blocks.ends) == 2
        assert_allclose(blocks.errors(candidate.at(), 0.1), expected, rtol=1e-7)

    @pytest.mark.parametrize("radial", [ROUGH, MEDIUM, SMOOTH])
    def test_slopes_are_central_differences(self, parts, radial, rng):
        *_, candidate, blocks = parts
        turn, still = np.array([[0.3, 0.5], [0.5, -0.2]]), np.zeros(len(candidate.logs))
        candidate = Weighted(candidate.logs, candidate.layout, candidate.columns, radial)
        candidate = candidate.with_matrix().moved(still, turn)

        def difference(step, turn):
            ends = (candidate.moved(h * step, h * turn) for h in (1e-5, -1e-5))
            above, below = (blocks.errors(end.at(), end.penalty).sum() for end in ends)
            return (above - below) / 2e-5

        slopes, by_matrix = candidate.slopes(blocks)
        expected = [difference(step, 0 * turn) for step in np.eye(len(still))]
        assert_allclose(slopes, expected, rtol=1e-5, atol=1e-5)
        assert np.sum(by_matrix * turn) == pytest.approx(difference(still, turn), rel=1e-5)


class TestWhatIsLearnt:
    def test_friedman_beats_trees_and_names_its_columns(self, rng):
        (x, y, _), (at, _, truth) = friedman(1000, 30, rng), friedman(2000, 30, rng)
        c = mm.conditional_embedding(x, y, rng=rng)
        trees = HistGradientBoostingRegressor().fit(x, y)
        assert rmse(c.mean(at), truth) < 0.6 * rmse(trees.predict(at), truth)
        assert leading(c, 5) == set(range(5))
        assert max(c.relevance.values()) == 1

    def test_skewed_numbers_labels_and_text(self, rng):
        x, y, mean = mixed_table(900, rng)
        c = mm.conditional_embedding(x[:400], y[:400], rng=rng)
        assert leading(c, 3) == {"size", "city", "review"}
        with warnings.catch_warnings(action="ignore"):  # a new size may be far above the rest
            assert rmse(c.mean(x[400:]), mean[400:]) < 0.25 * mean.std()

    def test_a_matrix_finds_a_direction(self, rng):
        x = rng.normal(size=(1600, 6))
        mean = np.sin(x.sum(axis=1))
        c = mm.conditional_embedding(x[:600], mean[:600] + rng.normal(0, 0.1, 600), rng=rng)
        assert "mixed=True" in repr(c.kernel)
        assert rmse(c.mean(x[600:]), mean[600:]) < 0.4 * mean.std()

    def test_a_column_that_moves_only_the_spread(self, rng):
        x = rng.normal(size=(1000, 5))
        c = mm.conditional_embedding(x, np.exp(0.7 * x[:, 3]) * rng.normal(size=1000), rng=rng)
        assert leading(c, 1) == {3}

    def test_a_fine_wave(self, rng):
        x = rng.uniform(-3, 3, 2000)
        c = mm.conditional_embedding(x, np.sin(25 * x) + rng.normal(0, 0.2, 2000), rng=rng)
        assert rmse(c.mean(x), np.sin(25 * x)) < 0.1
        assert c.relevance == {0: 1}

    def test_same_bits_at_any_thread_count(self, rng):
        x, y, _ = friedman(600, 6, rng)
        answers = []
        for threads in (1, 3):
            with mm.threads(threads):
                c = mm.conditional_embedding(x, y, rng=0)
                answers.append(np.c_[c.mean(x), c.quantile([0.1, 0.9], x), c.sample(2, x, 0)])
        assert_array_equal(*answers)

    def test_many_rows_on_dask_as_on_one_machine(self, rng, monkeypatch):
        monkeypatch.setattr(mm._conditional.learning, "_AFFORDABLE", 1)
        (x, y, _), (at, fresh, truth) = friedman(5500, 7, rng), friedman(2000, 7, rng)
        x[::50, 6] = np.nan
        options = {"nan_policy": "keep", "rng": 0}
        c = mm.dask.conditional_embedding(da.from_array(x, 2000), da.from_array(y, 3000), **options)
        assert c.rank == 512
        assert_allclose(c.mean(at), mm.conditional_embedding(x, y, **options).mean(at), atol=1e-3)
        assert rmse(c.mean(at), truth) < 0.35
        assert leading(c, 5) == set(range(5))
        low, high = c.quantile([0.05, 0.95], at).T
        covered = np.mean((low <= fresh) & (fresh <= high))
        assert abs(covered - 0.9) < 3.3 * np.sqrt(0.09 / 3000 + 0.09 / 2000)

    def test_few_rows_on_dask_are_solved_exactly(self, rng):
        x, y, _ = friedman(300, 6, rng)
        c = mm.dask.conditional_embedding(da.from_array(x, 100), da.from_array(y, 70), rng=0)
        assert c.rank is None
        assert_allclose(c.mean(x), mm.conditional_embedding(x, y, rng=0).mean(x))

    def test_progress_only_rises(self, rng, monkeypatch):
        shown = []
        monkeypatch.setattr(
            mm._runtime._Bar, "show", lambda bar, done: shown.append((bar._label, done))
        )
        mm.conditional_embedding(*friedman(300, 6, rng)[:2], progress=True, rng=0)
        own = [done for label, done in shown if label == "conditional_embedding"]
        assert len(set(own)) > 50
        assert np.diff(own).min() > -1e-9

    @pytest.mark.parametrize("name", ["sum_rule", "tree", "field", "transfer"])
    def test_other_methods_ignore_noise_columns(self, name, rng):
        from bench.experiments import lending

        errors = getattr(lending, name)(12, rng)
        # Noise alone leaves 0.2 in a prediction, and √(0.16 / 1.16) = 0.37 in the tree's belief.
        bound = {"sum_rule": 0.05, "tree": 0.41, "field": 0.138, "transfer": 0.25}[name]
        assert rmse(errors, 0) < bound


def test_the_conditional_test_finds_two_confounders_among_twenty(rng):
    """Without a metric it rejects three in five. Two of three here has a chance of 0.007."""
    pvalues = []
    for _ in range(3):
        z, noises = rng.normal(size=(400, 20)), rng.normal(0, 0.5, (2, 400))
        with pytest.warns(UserWarning, match="level is in doubt"):
            pvalues.append(mm.hsic_test(*(z[:, 0] * z[:, 1] + noises), given=z, rng=0).pvalue)
    assert np.median(pvalues) > 0.05


class TestAwkwardTables:
    def test_constant_repeated_and_identifying_columns(self, rng):
        x = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
        x = x.assign(again=x.a, one=1.0, same="s", id=[f"u{i}" for i in range(300)])
        with pytest.warns(UserWarning, match="'id' holds unique identifiers"):
            c = mm.conditional_embedding(x, np.sin(2 * x.a) + rng.normal(0, 0.1, 300), rng=rng)
        assert leading(c, 2) == {"a", "again"}
        assert c.relevance["one"] == c.relevance["same"] == c.relevance["id"] == 0
        assert rmse(c.mean(x), np.sin(2 * x.a)) < 0.06

    @pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
    def test_more_columns_than_rows(self, form, rng):
        x = np.maximum(rng.normal(size=(600, 300)), 0)
        y = 2 * x[:, 7] + rng.normal(0, 0.2, 600)
        c = mm.conditional_embedding(form(x[:100]), y[:100], rng=rng)
        assert leading(c, 1) == {7}
        assert rmse(c.mean(form(x[100:])), y[100:]) < 0.4 * y.std()

    def test_ten_rows(self, rng):
        x = np.linspace(0, 1, 10)
        c = mm.conditional_embedding(x, 3 * x + rng.normal(0, 0.05, 10), rng=rng)
        assert c.mean([0.5]) == pytest.approx(1.5, abs=0.1)
        assert np.abs(c.sample(50, [0.5], rng) - 1.5).max() < 0.5

    @pytest.mark.parametrize("shape", [(300, 4), (80, 200), (500, 30)])
    @pytest.mark.parametrize("law", ["normal", "lognormal"])
    def test_nothing_is_found_in_noise(self, shape, law, rng):
        x, y = rng.normal(size=shape), getattr(rng, law)(size=shape[0])
        c = mm.conditional_embedding(x, y, rng=rng)
        assert not any(c.relevance.values())
        assert np.std(c.mean(rng.normal(size=shape))) < 0.3 * y.std()

    @pytest.mark.parametrize("kernel", [None, mm.Gaussian(1.0)])
    def test_gaps_are_values(self, kernel, rng):
        x = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
        x.loc[:99, "b"] = np.nan
        y = x.a + 3 * x.b.isna() + rng.normal(0, 0.1, 500)
        c = mm.conditional_embedding(x, y, kernel=kernel, nan_policy="keep", rng=rng)
        assert_allclose(c.mean({"a": [1, 1], "b": [0.5, np.nan]}), [1, 4], atol=0.2)
        with pytest.warns(UserWarning, match="gaps in column 'a', which had none in training"):
            assert c.mean([np.nan, 0.5]) == pytest.approx(x.a.median(), abs=0.2)
        assert list(c.relevance) == ["a", "b"]
        prior = mm.embed(x[100:], kernel=c.kernel)
        assert c.marginal(prior).mean() == pytest.approx(y[100:].mean(), abs=0.1)
        with pytest.raises(ValueError, match="keeps only the gaps in x"):
            mm.conditional_embedding(x, x.b, nan_policy="keep")

    def test_one_far_column_among_many_warns(self, rng):
        x, y, _ = friedman(300, 30, rng)
        c = mm.conditional_embedding(x, y, rng=rng)
        with pytest.warns(UserWarning, match="far outside"):
            c.mean([3, *x[0, 1:]])
        assert not c.outside(rng.random((500, 30))).any()


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4))
    x[:, 0] = np.exp(x[:, 0])
    y = np.sin(np.log(x[:, 0]) + x[:, 1]) + rng.normal(0, 0.1, 600)
    kernel = mm.conditional_embedding(x[:300], y[:300], rng=0).kernel
    assert "Mapped" in repr(kernel)
    return x, y, kernel


class TestTheKernelElsewhere:
    def test_calls_agree_with_its_gram_matrix(self, fitted):
        x, _, kernel = fitted
        gram = mm.gram(x, kernel=kernel)
        assert_allclose(mm.gram(x[:9], x[9:20], kernel=kernel), gram[:9, 9:20], atol=1e-7)
        signs = np.repeat([1, -1], 300) / 300
        options = {"kernel": kernel, "estimator": "biased"}
        for mmd2 in (mm.mmd2, mm.dask.mmd2):
            assert mmd2(x[:300], x[300:], **options) == pytest.approx(signs @ gram @ signs)
        bags = mm.bag_gram([x[:300], x[300:]], kernel=kernel)
        assert bags[0, 1] == pytest.approx(gram[:300, 300:].mean())
        with pytest.raises(ValueError, match=r"learnt on 4 columns, but .* 3"):
            mm.gram(x[:, :3], kernel=kernel)

    def test_gradients(self, fitted):
        x, _, kernel = fitted
        a, b = (torch.tensor(rows, requires_grad=True) for rows in (x[:5], x[5:11]))
        assert torch.autograd.gradcheck(lambda a, b: mm.torch.mmd2(a, b, kernel=kernel), (a, b))
        with pytest.raises(ValueError, match="no derivative"):
            mm.torch.mmd2(a, b, kernel=kernel + mm.Gaussian(1.0))

    @pytest.mark.parametrize("rows", [slice(300), slice(280, 400), slice(None, None, -3)])
    def test_a_test_on_its_own_rows_is_not_exact(self, fitted, rows):
        x, y, kernel = fitted
        x, y, few = x[rows], y[rows], {"n_resamples": 19, "rng": 0}
        tests = [
            lambda: mm.hsic_test(x, y, kernel=kernel, kernel_y=mm.Gaussian(), **few),
            lambda: mm.hsic_test(y, x, kernel=mm.Gaussian(), kernel_y=2 * kernel, **few),
            lambda: mm.mmd_test(x[y > 0], x[y <= 0], kernel=[mm.Gaussian(), kernel], **few),
            lambda: mm.dask.mmd_test(da.from_array(x[y > 0], 30), x[y <= 0], kernel=kernel, **few),
        ]
        for test in tests:
            with pytest.warns(UserWarning, match="learnt from some of these rows"):
                assert not test().exact

    def test_a_test_on_other_rows_is_exact(self, fitted):
        x, y, kernel = fitted
        assert mm.hsic_test(x[300:], y[300:], kernel=kernel, kernel_y=mm.Gaussian(), rng=0).exact

    def test_rows_that_recur_by_chance_are_not_its_own(self, rng):
        x = pd.DataFrame(rng.integers(0, 6, (800, 3)), columns=list("abc")).astype({"c": str})
        y, options = rng.normal(size=800), {"kernel_y": mm.Gaussian(), "rng": 0}
        kernel = mm.conditional_embedding(x[:400], y[:400], rng=0).kernel
        assert mm.hsic_test(x[400:], y[400:], kernel=kernel, **options).exact
        with pytest.warns(UserWarning, match="learnt from"):
            assert not mm.hsic_test(x[list("cab")][:400], y[:400], kernel=kernel, **options).exact

    @pytest.mark.parametrize("names", [None, ["a", "b", "c"], [30, 10, 20]])
    def test_with_gaps_under_any_names(self, names, rng):
        values = rng.normal(size=(300, 3))
        values[::5, 0] = np.nan
        y = np.sin(2 * values[:, 1]) + 3 * np.isnan(values[:, 0]) + rng.normal(0, 0.1, 300)
        x = values if names is None else pd.DataFrame(values, columns=names)
        c = mm.conditional_embedding(x, y, nan_policy="keep", rng=0)
        moved = x if names is None else x[names[::-1]]
        again = mm.conditional_embedding(moved, y, kernel=c.kernel, nan_policy="keep", rng=0)
        assert rmse(again.mean(x), c.mean(x)) < 0.05
        assert_allclose(*(mm.gram(rows[1:5], kernel=c.kernel) for rows in (x, moved)))
        with pytest.warns(UserWarning, match="learnt from"):
            mm.hsic_test(moved[1:5], y[1:5], kernel=c.kernel, kernel_y=mm.Gaussian())

    def test_its_rows_are_known_without_the_columns_that_it_dropped(self, rng):
        x = pd.DataFrame(rng.normal(size=(300, 8)), columns=list("abcdefgh"))
        y = np.sin(2 * x.a) + rng.normal(0, 0.1, 300)
        c = mm.conditional_embedding(x, y, rng=0)
        kept = [column for column, weight in c.relevance.items() if weight]
        assert len(kept) < 8
        with pytest.warns(UserWarning, match="learnt from"):
            mm.hsic_test(x[kept], y, kernel=c.kernel, kernel_y=mm.Gaussian())

    def test_a_bandwidth_is_still_there(self, fitted):
        assert mm.Gaussian(fitted[2].bandwidth).resolved
