"""Losses and gradients, against PyTorch's autograd on stored matrices and finite differences."""

import pickle
import sys

import numpy as np
import pytest
import torch

import meanmap as mm
from helpers import reference
from helpers.tensors import KERNELS, UNIT, assert_same, distances, with_gradients


def stored_mmd2(x, y, profile, u=None, v=None):
    u, v = (torch.ones(len(z), dtype=z.dtype) if w is None else w for z, w in ((x, u), (y, v)))

    def mean(a, b, weights):
        return (profile(distances(a, b)) * weights).sum() / weights.sum()

    within = mean(x, x, u.outer(u).triu(1)) + mean(y, y, v.outer(v).triu(1))
    return within - 2 * mean(x, y, u.outer(v))


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
def test_gradcheck_for_every_kernel(name, estimator, draw):
    options = {"kernel": KERNELS[name](3), "estimator": estimator}
    for ours, plain, y in (
        (mm.torch.mmd2, mm.mmd2, draw(3, 3)),
        (mm.torch.hsic, mm.hsic, draw(5, 3)),
    ):
        x = draw(5, 3)
        assert torch.autograd.gradcheck(
            lambda a, b, f=ours: f(a, b, **options), (x, y), rtol=1e-6, atol=1e-7
        )
        expected = plain(x.detach(), y.detach(), **options)
        assert ours(x, y, **options).item() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("estimator", ["paired", "linear", "block"])
def test_gradcheck_for_the_other_estimators(estimator, draw):
    loss = mm.torch.MMDLoss(kernel=KERNELS["nested"](2), estimator=estimator)
    assert torch.autograd.gradcheck(loss, (draw(9, 2), draw(9, 2)), rtol=1e-6, atol=1e-7)


def test_debiased_alignment(draw):
    x, y = draw(12, 40), draw(12, 30)
    loss = mm.torch.HSICLoss(kernel=mm.Linear(), kernel_y=mm.Gaussian(6.0), estimator="debiased")
    assert torch.autograd.gradcheck(loss, (x, y))
    options = {"kernel": mm.Linear(), "kernel_y": mm.Gaussian(6.0), "estimator": "debiased"}
    assert loss(x, y).item() == pytest.approx(mm.hsic(x.detach(), y.detach(), **options))
    value, gradient = with_gradients(loss, torch.eye(12, 1, dtype=x.dtype), y)
    assert (value, gradient.abs().max()) == (0, 0)


def test_gradcheck_with_weights_and_normalisation(draw):
    x, y = draw(8), draw(8)
    weights = (torch.arange(8), None)
    loss = mm.torch.MMDLoss(kernel=UNIT + mm.Linear(), estimator="biased")
    assert torch.autograd.gradcheck(lambda a, b: loss(a, b, weights=weights), (x, y))
    alignment = mm.torch.HSICLoss(kernel=UNIT, kernel_y=mm.Polynomial(2), estimator="normalized")
    assert torch.autograd.gradcheck(alignment, (x, y), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 2e-5)])
@pytest.mark.parametrize(
    ("m", "n", "d"), [(601, 310, 1), (290, 431, 17), (410, 333, 64), (40, 75, 300)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_mmd2_across_tiles_and_blocks(m, n, d, dtype, tolerance, weighted, draw, rng):
    x, y = draw(m, d, dtype=dtype), draw(n, d, dtype=dtype) + 1
    u, v = (torch.tensor(rng.random(size)) if weighted else None for size in (m, n))
    width = d**0.5
    options = {"kernel": mm.Gaussian(width) + 2 * mm.Laplace(width), "weights": (u, v)}

    def profile(r):
        return torch.exp(-((r / width) ** 2) / 2) + 2 * torch.exp(-r / width)

    value, by_x, by_y = with_gradients(
        stored_mmd2, x.double(), y.double(), profile=profile, u=u, v=v
    )
    ours = with_gradients(mm.torch.mmd2, x, y, **options)
    assert {part.dtype for part in ours} == {dtype}
    assert_same(ours, (value, by_x, by_y), tolerance)
    assert_same(with_gradients(mm.torch.mmd2, x, y.detach(), **options), (value, by_x), tolerance)
    assert_same(with_gradients(mm.torch.mmd2, x.detach(), y, **options), (value, by_y), tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 5e-5)])
@pytest.mark.parametrize("estimator", ["biased", "normalized"])
def test_hsic_across_tiles_and_blocks(dtype, tolerance, estimator, draw):
    x = draw(613, 5, dtype=dtype)
    y = (x[:, :2].detach() ** 2).requires_grad_()

    def stored(a, b):
        k, m = reference.centred(torch.exp(-distances(a, a) / 2)), reference.centred(b @ b.T)
        return (k * m).mean() if estimator == "biased" else (k * m).sum() / k.norm() / m.norm()

    options = {"kernel": mm.Laplace(2.0), "kernel_y": mm.Linear(), "estimator": estimator}
    expected = with_gradients(stored, x.double(), y.double())
    assert_same(with_gradients(mm.torch.hsic, x, y, **options), expected, tolerance)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_finite_at_coincident_rows(name, dtype, draw):
    x = draw(4, 6, dtype=dtype).repeat(5, 1)
    for loss in (mm.torch.mmd2, mm.torch.hsic):
        parts = with_gradients(loss, x, x + 0, kernel=KERNELS[name](6), estimator="biased")
        assert all(part.isfinite().all() for part in parts)


@pytest.mark.parametrize("d", [8, 64])
def test_float32_keeps_its_digits_for_near_and_distant_rows(d, draw):
    x = draw(60, d, dtype=torch.float32) + 1000 * (torch.arange(60) % 2)[:, None]
    y = x.detach() + 1e-4 * draw(60, d, dtype=torch.float32)
    _, *expected = with_gradients(stored_mmd2, x.double(), y.double(), profile=lambda r: (-r).exp())
    assert_same(with_gradients(mm.torch.mmd2, x, y, kernel=mm.Laplace(1.0))[1:], expected, 1e-5)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_extreme_units(unit, draw):
    x, y = draw(2, 9, 4, dtype=torch.float32)
    expected = with_gradients(mm.torch.mmd2, x, y)
    value = mm.torch.mmd2(x * unit, y * unit)
    assert_same((value.detach(), *torch.autograd.grad(value, (x, y))), expected, 1e-4)


def test_a_median_bandwidth_is_a_constant(draw):
    x, y = draw(20, 2), draw(30, 2)
    fixed = mm.Gaussian().resolve(x.detach(), y.detach())
    assert_same(
        with_gradients(mm.torch.mmd2, x, y), with_gradients(mm.torch.mmd2, x, y, kernel=fixed), 0
    )


def test_labels_and_text_are_constants(draw):
    x = draw(8, 2)
    words = ["ab", "abc", "b", "cab", "ab", "c", "bb", "ca"]
    for kernel in (mm.Delta(), mm.Spectrum(2) + mm.Delta()):
        after = mm.torch.HSICLoss(kernel=UNIT, kernel_y=kernel)
        before = mm.torch.HSICLoss(kernel=kernel, kernel_y=UNIT)
        assert torch.autograd.gradcheck(lambda z, f=after, g=before: f(z, words) + g(words, z), x)

    def within_classes(z):
        rows = torch.column_stack([z, torch.arange(8) % 2])
        return mm.torch.mmd2(rows[:4], rows[4:], kernel=UNIT.on([0, 1]) * mm.Delta().on(2))

    assert torch.autograd.gradcheck(within_classes, x)


def test_alignment_with_a_constant_is_zero(draw):
    parts = with_gradients(mm.torch.hsic, draw(9, 2), 0 * draw(9), estimator="normalized")
    assert not any(part.any() for part in parts)


def test_omitted_rows_get_no_gradient(draw):
    x, y = draw(6, 2), draw(5, 2)
    gappy = torch.cat([x[:2], torch.full((1, 2), torch.nan), x[2:]])
    value, gradient = with_gradients(mm.torch.mmd2, gappy, y.detach(), nan_policy="omit")
    expected = with_gradients(mm.torch.mmd2, x, y.detach())
    assert_same((value, gradient[[0, 1, 3, 4, 5, 6]]), expected, 0)
    assert not gradient[2].any()


def test_views_shared_arguments_and_repeated_backward(draw):
    assert torch.autograd.gradcheck(
        lambda z: 3 * mm.torch.mmd2(z.T[::2], z.T, kernel=UNIT) + mm.torch.hsic(z, z, kernel=UNIT),
        draw(4, 7),
    )
    x = draw(5, 2)
    value = mm.torch.mmd2(x, np.eye(2))
    value.backward(retain_graph=True)
    once = x.grad.clone()
    value.backward()
    assert torch.equal(x.grad, 2 * once)


def test_types_and_modes(draw):
    x, y = draw(6, 2, dtype=torch.bfloat16), draw(6, 2)
    parts = with_gradients(mm.torch.mmd2, x, y.half())
    assert [part.dtype for part in parts] == [torch.float32, torch.bfloat16, torch.float16]
    parts = with_gradients(mm.torch.mmd2, x.float(), y)
    assert [part.dtype for part in parts] == [torch.float64, torch.float32, torch.float64]
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            value = mm.torch.mmd2(y, y, kernel=mm.Delta())
        assert value.shape == ()
        assert not value.requires_grad


def test_same_bits_at_any_thread_count(draw):
    x, y = draw(2, 700, 5, dtype=torch.float32)
    for loss in (mm.torch.mmd2, mm.torch.hsic):
        results = []
        for threads in (1, 3):
            with mm.threads(threads):
                results.append(with_gradients(loss, x, y, kernel=UNIT, estimator="biased"))
        assert_same(*results, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mm.torch.mmd2(x, x.to("meta")), "y must be on the CPU, not on meta"),
        (lambda x: mm.torch.hsic(x.to_sparse(), x), "x must be dense"),
        (lambda x: mm.torch.mmd2(x, x[:, :1]), "x has 2 columns, but y has 1"),
        (lambda x: mm.torch.mmd2(x[None], x), r"has shape \(1, 5, 2\)"),
        (lambda x: mm.torch.mmd2(x, x * torch.nan), r"y has a missing value \(NaN\) in row 0"),
        (lambda x: mm.torch.mmd2(x, x, weights=(None, -(x[:, 0] ** 2))), "y must not be negative"),
        (lambda x: mm.torch.mmd2(x, x, kernel=mm.Delta()), "x requires a gradient, but Delta"),
        (lambda x: mm.torch.hsic(x, x, kernel_y=mm.Hamming()), "y requires a gradient"),
        (lambda x: mm.torch.mmd2(x, x, kernel=UNIT + mm.Custom(reference.custom)), "no derivative"),
        (lambda x: mm.torch.mmd2(99 * x, x, kernel=mm.ExponentialDot()), "overflows"),
        (lambda x: mm.torch.MMDLoss(kernel=1.0), "kernel must be a kernel"),
    ],
)
def test_bad_input(call, message, draw):
    with pytest.raises((ValueError, TypeError, OverflowError), match=message):
        call(draw(5, 2))


def test_modules_print_and_pickle():
    for module in (mm.torch.MMDLoss(kernel=UNIT), mm.torch.HSICLoss(kernel_y=UNIT)):
        assert "Gaussian(bandwidth=1.0)" in repr(pickle.loads(pickle.dumps(module)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_linear():
    setup = """import torch
x, y = torch.randn(2, 6000, 4, requires_grad=True)
mm.torch.mmd2(x[:9], y[:9]).backward()"""
    call = "(mm.torch.mmd2(x, y) + mm.torch.hsic(x, y)).backward()"
    assert reference.peak_growth(setup, call) < 40e6  # one matrix would take 144 MB


def test_a_missing_extra_is_named():
    done = reference.run_python("import sys; sys.modules['torch'] = None; mm.torch")
    assert "pip install torch" in done.stderr


def test_a_bandwidth_can_be_a_tensor(draw):
    median = torch.pdist(draw(9, 2).detach()).median()
    assert mm.Gaussian(median) == mm.Gaussian(median.item())
