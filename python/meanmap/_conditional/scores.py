"""Proper scores, by which conditional laws are compared on held-out rows."""

from __future__ import annotations

import numpy as np

from .._embedding.draws import number_columns
from .._kernels import Kernel
from .._kernels.base import Product, Sum
from .._kernels.radial import Hamming, Laplace
from .._linalg import deviations, in_own_units
from .._lowrank.basis import factorise
from .._regression.transforms import with_columns
from .._samples import Sample
from .._types import Floats

_LEVELS = np.sin(np.linspace(0, np.pi / 2, 26)[1:-1]) ** 2
SCORED_LEVELS = np.array([0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975])
_FEATURE_RANK = 128
_WIDTH = 0.5  # standard deviations


def law_features(errors: Floats, y: Sample, kernel_y: Kernel, rng: np.random.Generator) -> Floats:
    """Functions of y, with `errors` in place of its numbers, to be scored by squared error."""
    numbers = number_columns(y)
    if len(numbers) == y.width == 1:  # the levels crowd in the tails
        return np.asarray(errors <= np.quantile(errors, _LEVELS, method="lower"), np.float64)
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


def pinball_losses(quantiles: Floats, values: Floats) -> Floats:
    """For each row, summed over the `SCORED_LEVELS` in the units of their sampling errors."""
    levels, gaps = SCORED_LEVELS, (values - quantiles) / (deviations(values) or 1)
    losses = np.maximum(levels * gaps, (levels - 1) * gaps) / np.sqrt(levels * (1 - levels))
    return np.asarray(losses.sum(axis=1))


def energy_scores(draws: Floats, values: Floats) -> Floats:
    """For each row, from its own draws. An exponent of ½ rewards narrow peaks more than 1 would."""
    units = np.where((spreads := deviations(values)) > 0, spreads, 1)

    def mean_distance(gaps: Floats) -> Floats:
        return np.asarray(np.mean(np.sum((gaps / units) ** 2, axis=2) ** 0.25, axis=1))

    apart = mean_distance(draws - np.roll(draws, 1, axis=1))
    return mean_distance(draws - values[:, None]) - apart / 2
