"""The witness, the variance and the critics' losses, against NumPy's side and stored matrices."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.autograd import grad, gradcheck

import meanmap as mm
from helpers.tensors import KERNELS, UNIT, assert_same, squared_distances, with_gradients


def gram(a, b):
    return torch.exp(-squared_distances(a, b) / 2)


def off_diagonal_mean(k):
    return (k.sum() - k.trace()) / (len(k) * (len(k) - 1))


class TestWitness:
    @pytest.mark.parametrize("kernel", [mm.Gaussian(), *(make(3) for make in KERNELS.values())])
    def test_values(self, kernel, draw):
        x, y, at = draw(9, 3).detach(), draw(6, 3).detach(), 2 * draw(4, 3).detach()
        of_x, of_y = (mm.gram(at, z, kernel=kernel.resolve(x, y)).mean(1) for z in (x, y))
        assert_allclose(mm.torch.witness(x, y, at, kernel=kernel).detach(), of_x - of_y, atol=1e-12)

    def test_any_samples(self):
        values = mm.torch.witness(list("aab"), list("bc"), list("cad"), kernel=mm.Delta())
        assert_allclose(values, [-1 / 2, 2 / 3, 0])

    def test_omits_rows_of_the_samples_alone(self, draw):
        x, y, at = draw(3, 4, 2)
        gappy = torch.cat([torch.full((1, 2), torch.nan), x])
        found = mm.torch.witness(gappy, y, at, nan_policy="omit")
        assert_same([found], [mm.torch.witness(x, y, at)])
        with pytest.raises(ValueError, match=r"at has a missing value \(NaN\) in row 0"):
            mm.torch.witness(x, y, gappy, nan_policy="omit")

    def test_an_array_may_be_refilled_before_the_backward_pass(self, draw):
        x, y, at = draw(4, 2), np.eye(2), np.ones((3, 2))
        values = mm.torch.witness(x, y, at).sum()
        expected = grad(values, x, retain_graph=True)
        at += 1
        assert_same(grad(values, x), expected, 0)

    def test_widths_must_agree(self, draw):
        with pytest.raises(ValueError, match="x has 2 columns, but at has 3"):
            mm.torch.witness(draw(4, 2), draw(4, 2), draw(4, 3))


class TestVariance:
    @pytest.mark.parametrize("name", KERNELS)
    @pytest.mark.parametrize("shift", [0, 2])  # at 0, the first-order terms are often clipped
    def test_every_kernel(self, name, shift, draw):
        x, y, kernel = draw(6, 3), draw(5, 3) + shift, KERNELS[name](3)
        variance = partial(mm.torch.mmd2_variance, kernel=kernel)
        expected = mm.mmd2_estimate(x.detach(), y.detach(), kernel=kernel).standard_error ** 2
        assert variance(x, y).item() == pytest.approx(expected)
        assert gradcheck(lambda a, b: variance(a, b) / expected, (x, y), rtol=1e-5, atol=1e-6)

    @pytest.mark.parametrize("d", [2, 40])
    def test_across_tiles_and_blocks(self, d, draw):
        x, y, step = draw(610, d), draw(333, d) + 0.3, 1e-5 * draw(610, d).detach()
        variance = partial(mm.torch.mmd2_variance, kernel=mm.Gaussian(d**0.5))
        _, by_x, by_y = expected = with_gradients(variance, x, y)
        change = (variance(x + step, y) - variance(x - step, y)) / 2
        assert (by_x * step).sum().item() == pytest.approx(change.item(), rel=1e-5, abs=0)
        assert_same(with_gradients(variance, x.float(), y.float()), expected, 1e-4)
        assert_same(with_gradients(variance, x.detach(), y)[1:], [by_y])

    def test_needs_four_rows(self, draw):
        with pytest.raises(ValueError, match="four rows, but y has 3"):
            mm.torch.mmd2_variance(draw(9), draw(3))


class TestLosses:
    @pytest.fixture
    def critic(self):
        torch.manual_seed(0)
        return nn.Sequential(nn.Flatten(), nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 2)).double()

    def compare(self, ours, theirs, *inputs):
        found, expected = (
            [value, *grad(value, inputs, retain_graph=True)] for value in (ours, theirs)
        )
        assert_same(found, expected, 1e-9)

    def test_gradient_penalty(self, critic, draw):
        x, y, scale = draw(7, 2, 3).detach(), draw(9, 2, 3).detach(), draw(2).exp()
        seeded = partial(torch.Generator().manual_seed, 1)
        options = {"critic": critic, "kernel": UNIT, "scale": scale, "generator": seeded()}
        ours = mm.torch.gradient_penalty(x, y, **options)
        at = x.lerp(y[:7], torch.rand(7, 1, 1, dtype=x.dtype, generator=seeded())).requires_grad_()
        a, b, t = (critic(z) / scale for z in (x, y, at))
        (slopes,) = grad((gram(t, a).mean(1) - gram(t, b).mean(1)).sum(), at, create_graph=True)
        theirs = ((slopes.square().sum((1, 2)).sqrt() - 1) ** 2).mean()
        self.compare(ours, theirs, critic[1].weight, critic[3].weight, scale)

    def test_scaled_mmd2(self, critic, draw):
        x, y, scale = draw(7, 2, 3), draw(9, 2, 3), draw(2).exp()
        ours = mm.torch.scaled_mmd2(x, y, critic=critic, kernel=UNIT, scale=scale, strength=3)
        jacobian = torch.autograd.functional.jacobian(lambda z: critic(z) / scale, x, True)
        a, b = critic(x) / scale, critic(y) / scale
        distance = off_diagonal_mean(gram(a, a)) + off_diagonal_mean(gram(b, b))
        theirs = (distance - 2 * gram(a, b).mean()) / (1 + 3 * jacobian.square().sum() / 7)
        self.compare(ours, theirs, critic[1].weight, scale, x, y)

    def test_repulsive_loss(self, draw):
        x, y = draw(7, 2), draw(9, 2)
        theirs = off_diagonal_mean(gram(x, x)) - off_diagonal_mean(gram(y, y))
        self.compare(mm.torch.repulsive_loss(x, y, kernel=UNIT), theirs, x, y)

    def test_witness_distance(self, draw):
        x, y, at = draw(7, 2), draw(9, 2), draw(3, 2)
        theirs = ((gram(at, x).mean(1) - gram(at, y).mean(1)) ** 2).mean()
        self.compare(mm.torch.witness_distance(x, y, at, kernel=UNIT), theirs, x, y, at)

    @pytest.mark.parametrize("loss", [mm.torch.gradient_penalty, mm.torch.scaled_mmd2])
    def test_modes_and_bad_input(self, loss, critic, draw):
        x, options = draw(5, 6), {"critic": critic, "kernel": UNIT}
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                assert not loss(x - 1, x + 1, **options).requires_grad
        with pytest.raises(ValueError, match="x must be on the CPU"):
            loss(x.to("meta"), x, **options)
        loss(x, x, **options).backward()  # the witness is flat
        assert critic[1].weight.grad.isfinite().all()
        with pytest.raises(TypeError, match="y must be a tensor of floats"):
            loss(x, np.ones((5, 6)), **options)
        with pytest.raises(ValueError, match=r"shape \(6,\), but those of y \(2, 3\)"):
            loss(x, draw(5, 2, 3), **options)
