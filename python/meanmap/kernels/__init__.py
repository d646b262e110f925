"""Kernels: immutable values, closed under sums, products, scaling and choice of columns."""

from .base import Kernel, check_kernel
from .dot import ExponentialDot, Linear, Polynomial
from .given import Custom, Precomputed
from .radial import Delta, Energy, Gaussian, InverseMultiquadric, Laplace, Matern, Periodic

__all__ = [
    "Custom",
    "Delta",
    "Energy",
    "ExponentialDot",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Precomputed",
    "check_kernel",
]
