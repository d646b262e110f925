"""Sums of 16-bit values, against the same sums in NumPy and against the test in floats."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import meanmap as mm
from helpers.partitions import assert_same_test, chunked
from meanmap._hypothesis.two_sample import rounding
from meanmap._kernels import encode
from meanmap._native import core
from meanmap._runtime import Control
from meanmap._samples import Sample

STEP = 1 / 1819.7


def flags_of(bits, count, rows):
    unpacked = np.unpackbits(bits.view(np.uint8), bitorder="little")
    return unpacked.reshape(count, -1)[:, :rows].astype(float)


def unbiased(k, flags):
    k, others = k - np.diag(k.diagonal()), 1 - flags
    m, n = flags.sum(1), others.sum(1)
    within = [np.sum(s @ k * s, axis=1) for s in (flags, others)]
    between = np.sum(flags @ k * others, axis=1)
    return within[0] / (m * (m - 1)) + within[1] / (n * (n - 1)) - 2 * between / (m * n)


def rounded_share(z, kernel, bits, marked, fineness=1):
    specs, (tables,), single = encode([kernel], Sample(z, "z"))
    grid, blocks = (0.5, STEP / fineness, core.ROUNDED_STEPS * fineness), [(tables, bits)]
    return core.mmd2_rounded_share(specs, [grid], blocks, marked, len(z), single, Control())


class TestCore:
    @pytest.mark.parametrize(("m", "n"), [(2, 3), (37, 33), (700, 95), (1200, 1301)])
    @pytest.mark.parametrize("fineness", [1, 2])
    def test_mmd_is_that_of_the_rounded_matrix(self, rng, m, n, fineness):
        z, step = rng.normal(size=(m + n, 5)), STEP / fineness
        bits, marked, _ = core.draw_labels(([(m + n, m)], None), m + n, 0, m + n, 9, 0, Control())
        statistics, squares, observed = rounded_share(z, mm.Gaussian(2.0), bits, marked, fineness)
        k, flags = np.exp(-cdist(z, z, "sqeuclidean") / 8), flags_of(bits, len(marked), m + n)
        rounded = np.rint(np.float32((k - 0.5) / step)).astype(float) * step + 0.5
        assert_allclose(statistics, unbiased(rounded, flags), atol=2 * step / (m * n))
        assert_allclose(observed, unbiased(k, flags[:1]), atol=1e-13)
        assert_allclose(squares, np.sum(np.triu(k - rounded, 1) ** 2), rtol=1e-3)

    @pytest.mark.parametrize("fineness", [1, 2])
    def test_the_largest_sums_do_not_overflow(self, fineness):
        bits, marked, _ = core.draw_labels(([(5000, 4998)], None), 5000, 0, 5000, 9, 0, Control())
        statistics, *_ = rounded_share(np.ones((5000, 2)), mm.Gaussian(1.0), bits, marked, fineness)
        assert_allclose(statistics, 0, atol=1e-6)

    @pytest.mark.parametrize("width", [3, 40, 300])
    @pytest.mark.parametrize("offset", [0, 5, 100])
    def test_float32_values_ignore_the_order_of_the_rows(self, rng, width, offset):
        z = rng.normal(offset, size=(500, width)).astype("f4")[rng.integers(0, 500, 730)]
        kernel = mm.Gaussian(np.sqrt(width) * rng.uniform(0.5, 2, width))
        results = []
        for order in (np.arange(730), rng.permutation(730)):
            bits, marked, _ = core.draw_labels(([(730, 300)], order), 730, 0, 730, 50, 0, Control())
            results.append(rounded_share(z[order], kernel, bits, marked)[0])
        assert_array_equal(*results)
        exact = unbiased(mm.gram(z[order].astype(float), kernel=kernel), flags_of(bits, 51, 730))
        assert_allclose(results[1], exact, atol=6 * STEP / 300)

    @pytest.mark.parametrize("n", [7, 203, 4300])
    def test_hsic_is_near_that_in_floats(self, rng, n):
        x = rng.normal(size=(n, 2))
        kernels = [mm.Gaussian(width) for width in (0.5, 1.0, 2.0, 3.0, 4.0)][: 5 if n < 999 else 2]
        y = Sample(x**2 + rng.normal(size=(n, 2)), "y")
        specs, (tables,), _ = encode(kernels[:3], y, after=encode(kernels, Sample(x, "x")))
        draws = (np.arange(n), np.arange(n + 1), np.array([0, n])), 19, 0
        exact, rounded = (
            core.hsic_permutations(
                specs[: len(kernels)], specs[len(kernels) :], tables, *draws, flag, Control()
            )[0].reshape(-1, 20)
            for flag in (False, True)
        )
        errors = (rounded - exact)[:, 1:].std(axis=1) / exact[:, 1:].std(axis=1)
        assert 0 < errors.max() < 0.03
        assert_allclose(rounded[:, 0], exact[:, 0], rtol=0.02)

    @pytest.mark.parametrize("strata", [[(90, 30)], [(50, 40), (7, 0), (33, 20)]])
    def test_contrasts_are_standard_scores(self, rng, strata):
        features = [rng.normal(size=(90, 35)), np.c_[rng.poisson(0.1, 90), np.full(90, 0.1)]]
        penalties, draws = rng.random(37), ((strata, None), 3000, 0, Control())
        largest, observed, _ = core.largest_contrasts(features, penalties, *draws)
        bits, marked, _ = core.draw_labels(draws[0], 90, 0, 90, *draws[1:])
        flags = flags_of(bits, len(marked), 90)
        flags = flags if flags[0, 0] else 1 - flags
        values, mean, variance = np.hstack(features)[:, :36], 0, 0
        for own, (n, m) in zip(np.split(values, np.cumsum(strata, 0)[:-1, 0]), strata, strict=True):
            mean, variance = mean + m * own.mean(0), variance + m * (n - m) / (n - 1) * own.var(0)
        z = (flags @ values - mean) / np.sqrt(variance)
        assert_allclose(z[1:].std(axis=0), 1, atol=0.08)
        assert_allclose(observed, [*z[0], 0], atol=0.01)
        each = z**2 / 2 - penalties[:36]
        assert_allclose(largest, np.r_[each[:, :35].max(axis=1), each[:, 35]], atol=0.03)

    @pytest.mark.parametrize("width", [2, 100])
    def test_nearest_rows_pass_over_equal_ones(self, rng, width):
        reference = rng.normal(size=(300, width)).astype("f4")
        rows = np.vstack([reference[:50], rng.normal(size=(200, width)).astype("f4")])
        spec = encode([mm.Gaussian(1.0)], Sample(rows, "")).specs[0]._replace(profile="identity")
        numbers, squares = core.nearest_rows(spec, (rows,), (reference,), 5, Control())
        all_squares = cdist(rows, reference, "sqeuclidean")
        all_squares[all_squares == 0] = np.inf
        assert_allclose(squares.reshape(-1, 5), np.sort(all_squares)[:, :5], rtol=1e-5)
        named = np.take_along_axis(all_squares, numbers.reshape(-1, 5), 1)
        assert_allclose(named.ravel(), squares, rtol=1e-5)

    def test_curves_interpolate(self, rng):
        knots, heights = np.sort(rng.normal(size=(3, 7))), rng.normal(size=(3, 7, 2))
        values, bins, sums = (
            2 * rng.normal(size=(500, 3)),
            rng.integers(-1, 4, 500),
            np.zeros((4, 6)),
        )
        core.add_curve_sums(3, knots, heights, values, bins, sums, Control())
        each = [np.interp(values[:, j], knots[j], own) for j in range(3) for own in heights[j].T]
        assert_allclose(sums, (bins == np.arange(4)[:, None]) @ np.transpose(each))


def with_huge_value(rng):
    x, y = rng.normal(size=(2, 400, 3))
    x[77] *= 1e6
    return x, y


PROBLEMS = {
    "ten columns": (lambda rng: rng.normal(size=(2, 400, 10)), mm.Gaussian()),
    "one column": (lambda rng: rng.normal(size=(2, 400)), mm.Gaussian()),
    "skew, unequal": (lambda rng: np.split(rng.lognormal(size=(900, 3)), [25]), mm.Laplace()),
    "ties": (lambda rng: rng.poisson(2, (2, 400, 3)), mm.Gaussian()),
    "narrow": (lambda rng: rng.normal(size=(2, 400, 10)), mm.Gaussian(0.3)),
    "wide": (lambda rng: rng.normal(size=(2, 400, 3)), mm.Gaussian(300.0)),
    "energy": (lambda rng: rng.standard_t(3, (2, 400, 4)), mm.Energy()),
    "huge value": (with_huge_value, mm.Polynomial(2)),
    "strong": (lambda rng: rng.normal([[[0]], [[2]]], size=(2, 400, 5)), mm.Gaussian()),
}


class TestYourKernel:
    @pytest.mark.parametrize("name", PROBLEMS)
    def test_it_stays_near_the_test_in_floats(self, name, monkeypatch):
        draw, kernel = PROBLEMS[name]

        def run():
            samples = (draw(np.random.default_rng(seed)) for seed in range(12))
            return [mm.mmd_test(*own, kernel=kernel, rng=0) for own in samples]

        results = run()
        monkeypatch.setattr(rounding, "_FEWEST_ROWS", np.inf)
        for found, exact in zip(results, run(), strict=True):
            spread = exact.null_distribution.std()
            assert found.statistic == pytest.approx(exact.statistic, 1e-11, 1e-9 * spread)
            assert abs(found.pvalue - exact.pvalue) <= 0.005
            assert_allclose(found.null_distribution, exact.null_distribution, atol=0.2 * spread)
            if name == "ten columns":
                assert not np.allclose(found.null_distribution, exact.null_distribution, 1e-9, 0)
                assert (
                    found.pvalue == (1 + np.sum(found.null_distribution >= found.statistic)) / 1000
                )

    def test_a_crowd_takes_in_its_chain_of_neighbours(self, rng):
        values = np.r_[np.linspace(0, 0.9, 6), -0.8, -1.6, 1.7, np.linspace(3, 3.9, 5), 10:1982:2]
        order = rng.permutation(1000)
        assert_array_equal(rounding._in_a_crowd(values[order], 1), order < 9)

    @pytest.mark.parametrize("options", [{"n_resamples": 99}, {"kernel": [mm.Gaussian()] * 2}])
    def test_floats_are_kept_where_rounding_could_show(self, rng, options, monkeypatch):
        monkeypatch.delattr(core, "mmd2_rounded_share")
        x, y = rng.normal(size=(2, 400, 10))
        assert mm.mmd_test(x, y, **{"kernel": mm.Gaussian(), **options}, rng=0).pvalue > 0.05

    @pytest.mark.parametrize("seed", range(4))
    @pytest.mark.usefixtures("small_blocks")
    def test_dask_rounds_alike(self, seed):
        x, y = np.random.default_rng(seed).normal(size=(2, 350, 6))
        with dask.config.set(scheduler="synchronous"):
            found = mm.dask.mmd_test(chunked(x, [0.3]), y, kernel=mm.Gaussian(), rng=0)
        assert_same_test(found, mm.mmd_test(x, y, kernel=mm.Gaussian(), rng=0))
