"""Compare, condition and infer with probability distributions, from samples alone.

The public API is the names below and the modules `bp`, `dask`, `learn`, `plot` and `torch`. Other
modules are its inner workings.
"""

from importlib import import_module
from typing import Any

from .bags import bag_features, bag_gram, bag_mmd2, make_bags
from .conditional import ConditionalEmbedding, conditional_embedding
from .embedding import CovarianceOperator, Embedding, covariance_operator, embed
from .independence import IndependenceResult, JointWitness, hsic, hsic_screen, hsic_test
from .kernels import (
    BagOfWords,
    Custom,
    Delta,
    Energy,
    ExponentialDot,
    Gaussian,
    Hamming,
    InverseMultiquadric,
    Kernel,
    Laplace,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    Precomputed,
    RationalQuadratic,
    Spectrum,
)
from .lowrank import IncompleteCholesky, IncompleteQR, incomplete_cholesky, incomplete_qr
from .matrices import gram, gram_operator
from .mmd import Estimate, TwoSampleResult, mmd2, mmd2_bounds, mmd2_estimate, mmd_screen, mmd_test
from .runtime import show_config, threads
from .saving import load, save
from .testing.result import TestResult
from .testing.screening import Screening

__all__ = [
    "BagOfWords",
    "ConditionalEmbedding",
    "CovarianceOperator",
    "Custom",
    "Delta",
    "Embedding",
    "Energy",
    "Estimate",
    "ExponentialDot",
    "Gaussian",
    "Hamming",
    "IncompleteCholesky",
    "IncompleteQR",
    "IndependenceResult",
    "InverseMultiquadric",
    "JointWitness",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "Screening",
    "Spectrum",
    "TestResult",
    "TwoSampleResult",
    "bag_features",
    "bag_gram",
    "bag_mmd2",
    "conditional_embedding",
    "covariance_operator",
    "embed",
    "gram",
    "gram_operator",
    "hsic",
    "hsic_screen",
    "hsic_test",
    "incomplete_cholesky",
    "incomplete_qr",
    "load",
    "make_bags",
    "mmd2",
    "mmd2_bounds",
    "mmd2_estimate",
    "mmd_screen",
    "mmd_test",
    "save",
    "show_config",
    "threads",
]


def __getattr__(name: str) -> Any:
    # All are slow to import.
    if name in ("bp", "dask", "learn", "plot", "torch"):
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
