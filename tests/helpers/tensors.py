"""Kernels that have derivatives, and comparisons of tensors."""

import torch
from numpy.testing import assert_allclose

import meanmap as mm
from helpers import reference

UNIT = mm.Gaussian(1.0)
WITHOUT_DERIVATIVE = ("delta", "hamming", "custom", "product of columns")
KERNELS = {k: case.make for k, case in reference.KERNELS.items() if k not in WITHOUT_DERIVATIVE} | {
    "nested": lambda d: (
        2 * (mm.Gaussian(2.0) * (mm.Linear().on([0, 0]) + 3 * UNIT.on(-1) * mm.Periodic(5.0)))
        + mm.Matern(1.5, 2.0) * mm.Gaussian(3.0)
    ),
    "periodic per column": lambda d: mm.Periodic(3.0, reference.widths(d)),
}


def with_gradients(loss, *inputs, **options):
    value = loss(*inputs, **options)
    return value.detach(), *torch.autograd.grad(value, [i for i in inputs if i.requires_grad])


def assert_same(ours, theirs, tolerance=1e-10):
    for got, expected in zip(ours, theirs, strict=True):
        got, expected = got.detach(), expected.detach()
        assert_allclose(got, expected, rtol=0, atol=tolerance * float(expected.abs().max()))


def distances(a, b):
    return torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist")


def squared_distances(a, b):
    """Unlike `distances`, they have second derivatives."""
    return (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
