"""A linear map of numeric rows that stretches the directions in which a regression changes.

A kernel of one width in every direction needs many rows even for a function of few directions.
The map is the root of the fitted function's mean outer product of gradients, found in a few rounds.
"""

from __future__ import annotations

import numpy as np

from .._kernels import GramMatrix
from .._kernels.defaults import Scalable
from .._linalg import eigh, product
from .._runtime import Control
from .._samples import Sample
from .._samples.kinds import infer_kinds
from .._types import Floats, Integers
from .smoother import Smoother
from .tuning import Choices, Tuner
from .variable import Variable

_ROUNDS = 3
_RANK = 96
_MOST_COLUMNS = 50
#: No direction shrinks below this share of the longest, so a weak effect can still be fitted.
_LEAST_STRETCH = 0.02


def stretched(z: Variable, rows: Integers, targets: Floats, rng: np.random.Generator) -> Variable:
    """The variable under the map that best predicts `targets` at `rows`, if one applies."""
    space = z.family.space if isinstance(z.family, Scalable) else None
    if space is None or not 1 < len(space.numbers) == z.rows.width <= _MOST_COLUMNS:
        return z
    values = z.rows.dense()
    values = (values - values[rows].mean(axis=0)) / space.spreads
    tried = []
    for _ in range(_ROUNDS + 1):
        sample = Sample(values, z.rows.name)
        table = infer_kinds([sample.take(rows[:: len(rows) // 300 + 1])], rng)
        variable, tuning = Variable(sample, Scalable.of(table, False, rng)), sample.take(rows)
        tuner = Tuner(Choices(variable.family, "auto", _RANK), tuning, targets, len(rows), rng)
        trial = tuner.attempt(0, _RANK)
        tried.append((trial.error, variable))
        if len(tried) <= _ROUNDS:
            smoother = Smoother.low_rank(trial.basis, tuning, trial.penalty / len(rows), Control())
            values = product(values, _stretch(smoother, targets - targets.mean(axis=0)))
    return min(tried, key=lambda pair: pair[0])[1]


def _stretch(smoother: Smoother, targets: Floats) -> Floats:
    """For a Gaussian kernel, ∇f(z) is a multiple of Σⱼ cⱼ k(z, pⱼ) (pⱼ − z)."""
    coefficients = smoother.coefficients(targets)
    centres, z = smoother.centres.values, smoother.x.values
    gram = GramMatrix(smoother.kernel, smoother.x, smoother.centres).store(Control())
    moments = product(gram, (coefficients[:, :, None] * centres[:, None]).reshape(len(centres), -1))
    fits = product(gram, coefficients)
    gradients = moments.reshape(len(z), -1, z.shape[1]) - fits[:, :, None] * z[:, None]
    gradients = gradients.reshape(-1, z.shape[1])
    squares, directions = eigh(product(gradients.T, gradients))
    own = np.std(product(z, directions), axis=0)
    spreads = own * np.sqrt(np.maximum(squares, 0))
    lengths = np.maximum(spreads, _LEAST_STRETCH * (spreads.max() or 1))
    return np.asarray(directions * lengths / np.where(own > 1e-9 * own.max(), own, np.inf))
