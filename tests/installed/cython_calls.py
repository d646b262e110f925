"""The compiled Cython modules beside the Python API, in an environment that has them."""

import signal
import threading

import numpy as np
import pytest
import windows
import wrappers
from numpy.testing import assert_allclose, assert_array_equal

import meanmap as mm

KERNELS = [
    mm.Gaussian([1.0, 2.0, 3.0]),
    mm.Energy(),
    0.5 * mm.Matern(1.5, 2.0).on([0, -1]) * mm.Polynomial(2) + mm.Delta().on(1),
]
X, Y = np.random.default_rng(0).normal(size=(2, 300, 3))
GAUSSIAN = wrappers.prepare(mm.Gaussian(1.0), X)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_gram_and_mmd2_have_the_same_bits(kernel, dtype):
    x, y = np.asfortranarray(X, dtype), Y.astype(dtype)[::-2]
    prepared, out = wrappers.prepare(kernel, x), np.empty((len(x), len(y)), dtype)
    wrappers.gram(prepared, x, y, out)
    assert_array_equal(out, mm.gram(x, y, kernel=kernel))
    assert wrappers.mmd2(prepared, x, y, True, 3) == mm.mmd2(x, y, kernel=kernel)
    assert wrappers.mmd2(prepared, x, y, False) == mm.mmd2(x, y, kernel=kernel, estimator="biased")


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
def test_hsic_has_the_same_bits(kernel, estimator):
    x = X[:, :2]
    k, m = wrappers.prepare(mm.Laplace(), x), wrappers.prepare(kernel, Y)
    assert wrappers.hsic(k, m, x, Y, estimator == "unbiased") == mm.hsic(
        x, Y, kernel=mm.Laplace(), kernel_y=kernel, estimator=estimator
    )


def test_minus_one_can_be_a_result():
    x, y = np.array([[1.0], [-1.0]]), np.zeros((2, 1))
    assert wrappers.mmd2(wrappers.prepare(mm.Linear(), x), x, y, True) == -1


def test_windows_find_a_change():
    series = np.vstack([X, Y + 2])
    scores = windows.change_scores(series, 20, mm.Gaussian())
    kernel = mm.Gaussian().resolve(series)
    obvious = [mm.mmd2(*np.split(series[t : t + 40], 2), kernel=kernel) for t in range(561)]
    assert_allclose(scores, obvious, rtol=0)
    assert abs(scores.argmax() + 20 - len(X)) <= 2


def test_an_error_leaves_prange():
    with pytest.raises(ValueError, match="two rows"):
        windows.change_scores(X, 1, mm.Gaussian())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: wrappers.mmd2(mm.Gaussian(), X, Y, True), TypeError, "meanmap.prepare"),
        (lambda: wrappers.mmd2(None, X, Y, True), TypeError, "meanmap.prepare"),
        (lambda: wrappers.mmd2(GAUSSIAN, X, Y[:, :2], True), ValueError, "3 columns, but .* 2"),
        (lambda: wrappers.mmd2(GAUSSIAN, X[:0], Y, False), ValueError, "empty"),
        (lambda: wrappers.mmd2(GAUSSIAN, X, Y * np.nan, True), ValueError, "NaN"),
        (lambda: wrappers.mmd2(GAUSSIAN, X, Y, True, -1), ValueError, "threads"),
        (lambda: wrappers.gram(GAUSSIAN, X, Y[:9], np.empty((9, 300))), ValueError, "out needs"),
        (lambda: wrappers.hsic(GAUSSIAN, GAUSSIAN, X, Y[1:], True), ValueError, "equal numbers"),
        (lambda: wrappers.hsic(GAUSSIAN, GAUSSIAN, X[:3], Y[:3], True), ValueError, "four rows"),
        (lambda: wrappers.prepare(mm.Custom(np.inner), X), TypeError, "rows of numbers"),
        (lambda: wrappers.prepare(mm.Spectrum(2), X), TypeError, "rows of numbers"),
        (
            lambda: wrappers.mmd2(wrappers.prepare(mm.ExponentialDot(1e3), X), X, Y, True),
            OverflowError,
            "rescale",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_ctrl_c():
    x = np.tile(X, (10**4, 1))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        wrappers.mmd2(GAUSSIAN, x, x, True)
