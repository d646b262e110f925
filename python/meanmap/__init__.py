"""Compare, condition and infer with probability distributions, from samples alone.

The public API is the names below and `meanmap.plot`. Other modules are its inner workings.
"""

from importlib import import_module
from typing import Any

from .embedding import Embedding
from .kernels import (
    Custom,
    Delta,
    Energy,
    ExponentialDot,
    Gaussian,
    InverseMultiquadric,
    Kernel,
    Laplace,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    Precomputed,
)
from .lowrank import IncompleteCholesky, IncompleteQR, incomplete_cholesky, incomplete_qr
from .matrices import gram, gram_operator
from .mmd import Estimate, TwoSampleResult, mmd2, mmd2_bounds, mmd2_estimate, mmd_test
from .runtime import show_config, threads

__all__ = [
    "Custom",
    "Delta",
    "Embedding",
    "Energy",
    "Estimate",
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
    "TwoSampleResult",
    "gram",
    "gram_operator",
    "mmd2", "mmd2_bounds", "incomplete_cholesky", "incomplete_qr", "IncompleteCholesky", "IncompleteQR",
    "mmd2_estimate",
    "mmd_test",
    "show_config",
    "threads",
]


def __getattr__(name: str) -> Any:
    # Both are slow to import.
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
