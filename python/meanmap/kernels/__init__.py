"""Kernels: immutable values, closed under sums, products, scaling and choice of columns."""

from .base import Kernel, check_kernel
from .dot import ExponentialDot, Linear, Polynomial
from .given import Custom, Precomputed
from .radial import (
    Delta,
    Energy,
    Gaussian,
    Hamming,
    InverseMultiquadric,
    Laplace,
    Matern,
    Periodic,
    RationalQuadratic,
)
from .text import BagOfWords, Spectrum

__all__ = [
    "BagOfWords",
    "Custom",
    "Delta",
    "Energy",
    "ExponentialDot",
    "Gaussian",
    "Hamming",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "Spectrum",
    "check_kernel",
]
