"""Functions of y whose squared error of prediction is a proper score for its law."""

from __future__ import annotations

import numpy as np

from .._embedding.draws import number_columns
from .._kernels import Kernel
from .._kernels.base import Product, Sum
from .._kernels.radial import Hamming, Laplace
from .._linalg import in_own_units
from .._lowrank.basis import factorise
from .._regression.transforms import with_columns
from .._samples import Sample
from .._types import Floats

_LEVELS = np.sin(np.linspace(0, np.pi / 2, 26)[1:-1]) ** 2
_FEATURE_RANK = 128
_WIDTH = 0.5  # standard deviations


def law_features(errors: Floats, y: Sample, kernel_y: Kernel, rng: np.random.Generator) -> Floats:
    """Of the rows of y, with `errors` in place of its numbers."""
    numbers = number_columns(y)
    if len(numbers) == y.width == 1:  # the levels crowd in the tails
        return (errors <= np.quantile(errors, _LEVELS, method="lower")).astype(np.float64)
    kernel, rows = kernel_y if kernel_y.positive_definite else Laplace()._resolve_on([y]), y
    if numbers:
        scaled = in_own_units(errors)[0]
        scaled /= np.where((spreads := scaled.std(axis=0)) > 0, spreads, 1)
        rows, labels = with_columns(y, numbers, list(scaled.T)), set(range(y.width)) - set(numbers)
        parts = [Laplace(_WIDTH * len(numbers) ** 0.5).on(numbers)]
        parts += [Hamming(1.0).on(sorted(labels))] if labels else []
        kernel = Sum.of(*parts, Product.of(*parts)) if labels else parts[0]
    factor = factorise(kernel, rows, rank=_FEATURE_RANK, tol=1e-4, rng=rng).factor
    return np.ascontiguousarray(factor) if factor.size else np.zeros((len(y), 1))
