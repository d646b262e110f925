"""Sorted columns and small arrays take ways of their own, to the same results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import meanmap as mm

SORTED = [mm.Energy(), mm.Laplace(0.7), mm.Laplace(0.7, "manhattan"), 3 * mm.Matern(0.5, 40.0)]
COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.poisson(1, n),
    "far off": lambda rng, n: 1e9 + rng.standard_cauchy(n),
}


def on_tiles(kernel):
    """A sum is not sorted."""
    return 0.5 * kernel + 0.5 * kernel


@pytest.mark.parametrize("kernel", SORTED, ids=repr)
@pytest.mark.parametrize("name", COLUMNS)
class TestSorting:
    @pytest.mark.parametrize("estimator", ["unbiased", "biased"])
    def test_estimates(self, rng, kernel, name, estimator):
        x, y = COLUMNS[name](rng, 500), 1 + COLUMNS[name](rng, 333)
        for weights in (None, (rng.random(500), None), (rng.random(500), rng.random(333))):
            options = {"estimator": estimator, "weights": weights}
            expected = mm.mmd2(x, y, kernel=on_tiles(kernel), **options)
            assert mm.mmd2(x, y, kernel=kernel, **options) == pytest.approx(expected, 1e-9)

    @pytest.mark.parametrize("design", [None, "strata", "groups"])
    def test_permutations(self, rng, kernel, name, design):
        x, y = COLUMNS[name](rng, 300), COLUMNS[name](rng, 210)
        labels = {design: (np.arange(300) // 3, np.arange(210) // 3 + 100)} if design else {}
        if design == "strata":
            labels = {design: (np.arange(300) % 2, np.arange(210) % 2)}
        found, expected = (
            mm.mmd_test(x, y, kernel=k, n_resamples=101, rng=0, **labels)
            for k in (kernel, on_tiles(kernel))
        )
        assert found.pvalue == expected.pvalue
        assert_allclose(found.null_distribution, expected.null_distribution, atol=1e-11)


def test_a_long_column_needs_no_warning(rng):
    x, y = rng.normal(size=(2, 200_000, 2))
    result = mm.mmd_test(x, y + 0.05, kernel=mm.Energy().on(1), n_resamples=99, rng=0)
    assert (result.method, result.pvalue) == ("permutation", 0.01)


class TestSmallArrays:
    KERNELS = (mm.Gaussian(2.0), mm.Periodic(3.0, 1.0), mm.Polynomial(2), mm.Laplace(1.0).on(1))

    @pytest.mark.parametrize("kernel", KERNELS, ids=repr)
    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    @pytest.mark.parametrize("width", [3, 768])
    def test_the_same_bits_as_other_layouts(self, rng, kernel, dtype, width):
        x, y = rng.normal(size=(2, 20, width)).astype(dtype)
        a, b = np.asfortranarray(x), np.asfortranarray(y)
        assert mm.mmd2(x, y, kernel=kernel) == mm.mmd2(a, b, kernel=kernel)
        assert mm.mmd2(x, y) == mm.mmd2(a, b)
        assert_array_equal(mm.gram(x, y, kernel=kernel), mm.gram(a, b, kernel=kernel), strict=True)
        assert_array_equal(mm.gram(x, kernel=kernel), mm.gram(a, kernel=kernel), strict=True)

    @pytest.mark.parametrize("function", [mm.mmd2, mm.gram])
    def test_faults_are_still_named(self, rng, function):
        x, y = rng.normal(size=(2, 20, 3))
        with pytest.raises(ValueError, match="x has 3 columns, but y has 2"):
            function(x, y[:, :2].copy(), kernel=mm.Gaussian(1.0))
        y[4, 1] = np.nan
        with pytest.raises(ValueError, match="row 4, column 1"):
            function(x, y, kernel=mm.Gaussian(1.0))
