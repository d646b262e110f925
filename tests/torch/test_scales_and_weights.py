"""Scales and weights, which may be learnt."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import meanmap as mm
from helpers.tensors import KERNELS, UNIT, assert_same, with_gradients

FUNCTIONS = [mm.torch.mmd2, mm.torch.mmd2_variance, mm.torch.kernel_means]
FUNCTIONS += [lambda x, y, **options: mm.torch.witness(x, y, y[:2] + 1, **options)]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "scale", [2, 0.3, [0.5, 3.0], np.array([0.5, 3.0]), np.array(2.0), torch.tensor([2.0])]
)
def test_a_scale_multiplies_the_bandwidth_of_the_undivided_rows(function, scale, draw):
    x, y = draw(9, 2), draw(7, 2)
    widths = (
        mm.Gaussian().resolve(x.detach(), y.detach()).bandwidth
        * np.asarray(scale).astype(float)
        * np.ones(2)
    )
    assert_same([function(x, y, scale=scale)], [function(x, y, kernel=mm.Gaussian(widths))])


@pytest.mark.parametrize("function", [*FUNCTIONS, mm.torch.hsic])
@pytest.mark.parametrize("shape", [(), (2,)])
def test_gradcheck_by_the_scale_under_a_median(function, shape, draw):
    x, y = draw(2, 6, 2).detach()
    assert gradcheck(lambda s: function(x, y, scale=s), 0.5 + draw(*shape).abs())


def test_hsic_has_a_scale_for_each_variable(draw):
    x, y, scales = draw(8, 3), draw(8), (1 + draw(3).abs(), 1 + draw().abs())

    def scaled(a, b, s, t):
        return mm.torch.hsic(a, b, kernel=UNIT + mm.Linear(), scale=s, scale_y=t)

    assert gradcheck(scaled, (x, y, *scales))
    divided = mm.hsic((x / scales[0]).detach(), (y / scales[1]).detach(), kernel=UNIT + mm.Linear())
    assert scaled(x, y, *scales).item() == pytest.approx(divided)
    labels = ["a", "b"] * 4
    assert gradcheck(lambda s: mm.torch.hsic(x, labels, kernel_y=mm.Delta(), scale=s), scales[0])


def test_other_samples_are_divided_too(draw):
    x, y, scale = draw(6, 2).detach(), draw(5, 2).detach(), 1 + draw(2).abs()
    frames = [pd.DataFrame(z.numpy(), columns=["u", "v"]) for z in (x, y)]
    expected = with_gradients(lambda s: mm.torch.mmd2(x, y, scale=s), scale)
    for a, b in ((x, y.numpy()), (x.tolist(), y), (frames[0], frames[1][["v", "u"]])):
        assert_same(
            with_gradients(lambda s, a=a, b=b: mm.torch.mmd2(a, b, scale=s), scale), expected
        )


def test_missing_values_do_not_reach_the_scale(draw):
    x, y, scale = draw(6, 2).detach(), draw(5, 2).detach(), 1 + draw(2).abs()
    gappy = torch.cat([torch.tensor([[torch.nan, 1.0]]), x])
    found = with_gradients(lambda s: mm.torch.mmd2(gappy, y, scale=s, nan_policy="omit"), scale)
    assert_same(found, with_gradients(lambda s: mm.torch.mmd2(x, y, scale=s), scale))
    unread = partial(mm.torch.mmd2, gappy, y, kernel=UNIT.on(1))
    assert gradcheck(lambda s: unread(scale=s), scale)


def test_the_rows_set_the_type(draw):
    x, y = draw(2, 5, 2, dtype=torch.float32)
    scale = 1 + draw(2).abs()
    parts = with_gradients(lambda a, s: mm.torch.mmd2(a, y, scale=s), x, scale)
    assert [part.dtype for part in parts] == [torch.float32, torch.float32, torch.float64]
    counts = torch.tensor([1, 2, 7])
    assert mm.torch.mmd2(counts, counts + 1, scale=3).dtype == torch.float64


@pytest.mark.parametrize("function", [*FUNCTIONS, mm.torch.hsic])
@pytest.mark.parametrize("wrap", [lambda scale: scale, torch.tensor])
@pytest.mark.parametrize(
    ("scale", "message"),
    [
        (0.0, "scale must be positive, not 0"),
        ([1.0, -2.0], "scale must be positive, not -2"),
        (float("inf"), "scale must be finite"),
        ([1.0, float("nan")], "scale must be finite"),
        ([1.0, 2.0, 3.0], r"shape \(3,\) and x has 2 columns"),
        ([], r"shape \(0,\)"),
        ([[1.0, 2.0]], "scale must be one number"),
        (True, "scale must hold real numbers"),
    ],
)
def test_a_bad_scale(function, wrap, scale, message, draw):
    with pytest.raises((ValueError, TypeError), match=message):
        function(draw(5, 2), draw(5, 2), scale=wrap(scale))


@pytest.mark.parametrize("wrap", [torch.tensor, np.array, lambda z: z.astype(float)])
def test_a_scale_rounds_no_argument(wrap):
    z, times = torch.arange(30.0), wrap(1_700_000_000 + np.arange(30))
    assert mm.torch.hsic(z, times, scale_y=1).item() == pytest.approx(
        mm.torch.hsic(z, times).item()
    )


def test_more_bad_scales(draw):
    x = draw(4, 2)
    for scale in (1e-50, 1e50):
        with pytest.raises(ValueError, match=r"outside the range of torch\.float32"):
            mm.torch.mmd2(x.float(), x.float(), scale=scale)
    with pytest.raises(TypeError, match="real numbers, not 'median'"):
        mm.torch.mmd2(x, x, scale="median")
    with pytest.raises(ValueError, match="would keep its first value"):
        mm.torch.MMDLoss(scale=x[0].exp())
    with pytest.raises(ValueError, match="scale_y must be positive"):
        mm.torch.HSICLoss(scale_y=-1)
    with pytest.raises(ValueError, match="scale must be on the CPU"):
        mm.torch.mmd2(x, x, scale=torch.ones(2, device="meta"))
    with pytest.raises(TypeError, match="scale_y divides dense numbers, but y holds text"):
        mm.torch.hsic(x, list("abab"), kernel_y=mm.Delta(), scale_y=2.0)
    with pytest.raises(TypeError, match=r"torch\.stack"):
        mm.torch.mmd2(x, x, scale=list(x[0].exp()))


@pytest.mark.parametrize("module", [mm.torch.MMDLoss, mm.torch.HSICLoss])
def test_modules_hold_their_scale(module, draw):
    x, y = draw(2, 6, 2).detach()
    learnt = module(scale=torch.nn.Parameter(torch.full((2,), 2.0)))
    learnt(x, y).backward()
    (scale,) = learnt.parameters()
    assert scale.grad.abs().min() > 0
    fixed = module(scale=torch.ones(2))
    fixed.load_state_dict(learnt.state_dict())
    assert not list(fixed.parameters())
    assert pickle.loads(pickle.dumps(fixed))(x, y) == module(scale=2)(x, y) != module()(x, y)


@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
class TestWeights:
    def test_every_derivative(self, estimator, draw):
        def loss(x, y, u, v):
            options = {"kernel": KERNELS["nested"](2), "estimator": estimator}
            return mm.torch.mmd2(x, y, weights=(u, v), **options)

        inputs = draw(4, 2), draw(3, 2), draw(4).exp(), 30 * draw(3, 1).exp()
        assert gradcheck(loss, inputs)
        assert gradgradcheck(loss, inputs)
        assert gradgradcheck(lambda u: loss(*(z.detach() for z in inputs[:2]), u, None), inputs[2])
        constants = [w.detach() for w in inputs[2:]]
        assert gradgradcheck(lambda x, y: loss(x, y, *constants), inputs[:2])

    def test_agree_with_constant_ones(self, estimator, draw):
        x, y, u = draw(700, 20), draw(310, 20), draw(700).exp()
        loss = partial(mm.torch.mmd2, estimator=estimator)
        constant = with_gradients(loss, x, y, weights=(u.detach(), None))
        assert_same(with_gradients(loss, x, y, weights=(u, None)), constant)

    def test_a_weight_of_zero_has_a_gradient(self, estimator, draw):
        x, y = draw(2, 5, 2).detach()
        u = torch.tensor([0.0, 1, 2, 1, 3], dtype=x.dtype, requires_grad=True)

        def loss(weights):
            return mm.torch.mmd2(x, y, kernel=UNIT, estimator=estimator, weights=(weights, None))

        value, gradient = with_gradients(loss, u)
        step = 1e-7 * torch.eye(5, dtype=x.dtype)[0]
        assert gradient[0].item() == pytest.approx((loss(u + step) - value).item() / 1e-7, rel=1e-5)

    def test_omitted_rows(self, estimator, draw):
        x, y = draw(2, 5, 2).detach()
        x[1, 0] = torch.nan
        loss = partial(mm.torch.mmd2, x, y, kernel=UNIT, estimator=estimator, nan_policy="omit")
        assert gradgradcheck(lambda u: loss(weights=(u, None)), draw(5).exp())


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-4)])
def test_constant_wide_rows_give_the_scale_the_same_derivatives(function, dtype, tolerance, draw):
    x, y = draw(330, 70, dtype=dtype) + 2, 1.2 * draw(300, 70, dtype=dtype) + 2.1
    y = y * (torch.arange(70) != 5)
    scale = 1 + draw(70, dtype=dtype).abs()
    kernel = mm.Gaussian(6.0) + mm.RationalQuadratic(1, [4.0, 9.0] * 35)

    def derivatives(a, b):
        value = function(a, b, kernel=kernel, scale=scale).square().sum()
        (first,) = torch.autograd.grad(value, scale, create_graph=True)
        if function is mm.torch.mmd2_variance:
            return [first]
        return first, *torch.autograd.grad(first.square().sum(), scale)

    expected = derivatives(x, y)
    for pair in ((x, y.detach()), (x.detach(), y), (x.detach(), y.detach())):
        assert_same(derivatives(*pair), expected, tolerance)
