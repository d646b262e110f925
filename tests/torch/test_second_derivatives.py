"""Second derivatives, against finite differences and PyTorch's autograd on stored matrices."""

import sys
from functools import partial

import pytest
import torch
from torch.autograd import grad, gradcheck, gradgradcheck

import meanmap as mm
from helpers import reference
from helpers.tensors import KERNELS, UNIT, assert_same, squared_distances

CLOSE = {"rtol": 1e-5, "atol": 1e-7}
CUSPS = [mm.Laplace(1.0), mm.Laplace(1.0, "manhattan"), mm.Matern(0.8, 1.0), mm.Energy(1.5)]
SMOOTH = [UNIT, *(mm.Matern(nu, 1.0) for nu in (1.5, 1.7, 2.5)), mm.Energy(2), mm.Periodic(3.0)]


def curvature(function, inputs, directions):
    """The Hessian of a sum of squares of the values, times the directions that are not None."""
    gradients = grad(function(*inputs).square().sum(), inputs, create_graph=True)
    pairs = zip(gradients, directions, strict=True)
    return grad(sum((g * d.to(g.dtype)).sum() for g, d in pairs if d is not None), inputs)


@pytest.mark.parametrize("kernel", [*(make(2) for make in KERNELS.values()), *CUSPS, *SMOOTH])
def test_every_kernel(kernel, draw):
    def witness(x, y, at, scale):
        return mm.torch.witness(x, y, at, kernel=kernel, scale=scale)

    def mmd2(x, y, scale):
        return mm.torch.mmd2(x, y, kernel=kernel, scale=scale, estimator="biased")

    x, y, at, scale = draw(3, 2), draw(2, 2), draw(2, 2), 1 + draw(2).abs()
    for function, inputs in ((witness, (x, y, at, scale)), (mmd2, (x, y, scale))):
        assert gradcheck(function, inputs, **CLOSE)
        assert gradgradcheck(function, inputs, **CLOSE)


@pytest.mark.parametrize("estimator", ["unbiased", "paired", "linear", "block"])
def test_every_estimator(estimator, draw):
    loss = mm.torch.MMDLoss(kernel=KERNELS["nested"](2), estimator=estimator)
    assert gradgradcheck(loss, (draw(5, 2), draw(5, 2)), **CLOSE)
    assert gradgradcheck(partial(loss, draw(5, 2).detach()), draw(5, 2), **CLOSE)


def test_kernel_means(draw):
    means = partial(mm.torch.kernel_means, kernel=KERNELS["nested"](2))
    x, y = draw(4, 2), draw(3, 2)
    assert gradcheck(means, (x, y), **CLOSE)
    assert gradgradcheck(means, (x, y), **CLOSE)
    assert gradgradcheck(partial(means, x.detach()), y, **CLOSE)


def test_a_label_in_a_product(draw):
    def within_classes(z):
        rows = torch.column_stack([z, torch.arange(8) % 2])
        return mm.torch.mmd2(rows[:4], rows[4:], kernel=UNIT.on([0, 1]) * mm.Delta().on(2))

    assert gradgradcheck(within_classes, draw(8, 2), **CLOSE)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 5e-5)])
@pytest.mark.parametrize(
    ("m", "n", "d"), [(401, 310, 2), (290, 331, 21), (205, 310, 64), (30, 75, 300)]
)
@pytest.mark.parametrize("moving", [(0, 0, 1), (1, 0, 0), (1, 1, 1)])
def test_across_tiles_and_blocks(m, n, d, dtype, tolerance, moving, draw):
    inputs = [draw(m, d, dtype=dtype), draw(n, d, dtype=dtype) + 0.3, draw(n - 9, d, dtype=dtype)]
    directions = [
        draw(*z.shape) if moves else None for z, moves in zip(inputs, moving, strict=True)
    ]
    widths = torch.linspace(0.7, 1.5, d, dtype=torch.float64) * d**0.5
    kernel = mm.Gaussian(widths.tolist()) * mm.Polynomial(2, 1 / d) + mm.Periodic(9.0, d**0.5)

    def gram(a, b):
        on_circles = (
            torch.cat([z.cos(), z.sin()], 1) for z in (a * torch.pi / 4.5, b * torch.pi / 4.5)
        )
        gaussian = torch.exp(-squared_distances(a / widths, b / widths) / 2)
        return gaussian * (a @ b.T / d + 1) ** 2 + torch.exp(
            -squared_distances(*on_circles) / 2 / d
        )

    def stored(x, y, at):
        distance = gram(x, x).mean() + gram(at, at).mean() - 2 * gram(x, at).mean()
        return gram(at, x).mean(1) - gram(at, y).mean(1) + distance

    def ours(x, y, at):
        distance = mm.torch.mmd2(x, at, kernel=kernel, estimator="biased")
        return mm.torch.witness(x, y, at, kernel=kernel) + distance

    expected = curvature(stored, [z.double() for z in inputs], directions)
    assert_same(curvature(ours, inputs, directions), expected, tolerance)


@pytest.mark.parametrize("d", [3, 64])
@pytest.mark.parametrize("kernel", [mm.Matern(1.5, 1.0), mm.Laplace(1.0)])
def test_float32_keeps_its_digits_for_near_and_distant_rows(kernel, d, draw):
    x = draw(60, d, dtype=torch.float32) + 100 * (torch.arange(60) % 2)[:, None]
    inputs = [x, draw(9, d, dtype=torch.float32), x.detach() + 1e-3 * draw(60, d, dtype=x.dtype)]
    witness, directions = partial(mm.torch.witness, kernel=kernel), [None, None, draw(60, d)]
    expected = curvature(witness, [z.double() for z in inputs], directions)
    assert_same(curvature(witness, inputs, directions)[::2], expected[::2], 1e-4)


class TestCoincidentRows:
    @pytest.mark.parametrize("kernel", SMOOTH)
    def test_give_the_limit_of_near_ones(self, kernel, draw):
        x, y, directions = draw(4, 3), draw(3, 3), [draw(4, 3), None, draw(4, 3)]
        witness = partial(mm.torch.witness, kernel=kernel)
        near = curvature(witness, [x, y, (x + 1e-9).detach().requires_grad_()], directions)
        same = curvature(witness, [x, y, x.detach().requires_grad_()], directions)
        assert_same(same, near, 1e-6)

    @pytest.mark.parametrize("kernel", [*CUSPS, UNIT + UNIT * CUSPS[0]])
    @pytest.mark.parametrize("shape", [(4, 3), (300, 40)])
    def test_are_refused_at_a_cusp(self, kernel, shape, draw):
        x, y = draw(*shape), draw(*shape)
        at = torch.cat([draw(*shape), x[-1:]]).detach().requires_grad_()
        with pytest.raises(ValueError, match=r"coincide.*no second derivative"):
            curvature(partial(mm.torch.witness, kernel=kernel), [x, y, at], [None, None, at])

    def test_are_no_fault_among_constants(self, draw):
        repeats = draw(2, 2).detach().repeat(2, 1)
        loss = partial(mm.torch.mmd2, repeats, kernel=CUSPS[0], estimator="biased")
        assert gradgradcheck(loss, draw(3, 2), **CLOSE)


@pytest.mark.parametrize(
    "function",
    [partial(mm.torch.mmd2, kernel=UNIT), lambda x, y: mm.torch.witness(x, y, 2 * x, kernel=UNIT)],
)
def test_a_third_derivative_is_refused(function, draw):
    x, y = draw(5, 2), draw(5, 2)
    value = function(x, y) + (x**4).sum()
    for _ in range(2):
        (value,) = grad(value.sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no third"):
        value.sum().backward()


@pytest.mark.parametrize("function", [mm.torch.hsic, mm.torch.mmd2_variance])
def test_some_have_first_derivatives_only(function, draw):
    x, y = draw(5, 2), draw(5, 2)
    (gradient,) = grad(function(x, y) + (x**3).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        gradient.sum().backward()


@pytest.mark.parametrize("function", [mm.torch.mmd2, mm.torch.repulsive_loss])
def test_hessian_vector_products_by_the_double_backward_trick(function, draw):
    x, v = draw(4, 2), draw(4, 2)
    loss = partial(function, draw(5, 2).detach(), kernel=UNIT)
    expected = torch.einsum("ijkl,kl->ij", torch.autograd.functional.hessian(loss, x), v)
    assert_same([torch.autograd.functional.hvp(loss, x, v)[1]], [expected])


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # PyTorch's own use
def test_forward_mode_is_refused(draw):
    x = draw(5, 2).detach()
    with pytest.raises(NotImplementedError, match="no forward mode"):
        torch.func.jvp(partial(mm.torch.mmd2, x + 1), (x,), (x,))


def test_same_bits_at_any_thread_count(draw):
    inputs, results = list(draw(3, 700, 40, dtype=torch.float32)), []
    for threads in (1, 3):
        with mm.threads(threads):
            results.append(curvature(mm.torch.witness, inputs, inputs))
    assert_same(*results, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_linear():
    setup = """import torch
def step(n):
    x, y = torch.randn(2, n, 4, requires_grad=True)
    penalty = mm.torch.gradient_penalty(x, y, critic=torch.tanh, kernel=mm.Gaussian(1.0))
    (penalty + mm.torch.mmd2_variance(x, y)).backward()
step(9)"""
    assert reference.peak_growth(setup, "step(6000)") < 40e6  # one matrix would take 144 MB
