"""Tables that are singular or full of ties, where rounding errors could pass for a difference.

Each family gives a function that draws n rows.
"""

import numpy as np

from .laws import NOISES, pick


def collinear(rng):
    """With a constant, a copy, a sum and a change of unit."""
    noise, d = pick(rng, NOISES), rng.integers(2, 7)

    def draw(n):
        z = noise(rng, (n, d))
        return np.c_[z, np.full(n, 0.1), z[:, 0], z.sum(axis=1), 1.8 * z[:, 1] + 32]

    return draw


def few_distinct_rows(rng):
    """In float32, as when a few prompts go through a network."""
    rows = rng.normal(rng.normal(), size=(rng.integers(2, 30), pick(rng, [3, 20, 100, 300])))
    shares = rng.dirichlet(np.ones(len(rows)))
    return lambda n: rows[rng.choice(len(rows), n, p=shares)].astype(np.float32)


def one_hot(rng):
    count = rng.integers(2, 40)
    shares = rng.dirichlet(np.full(count, 0.5))
    return lambda n: np.c_[np.eye(count)[rng.choice(count, n, p=shares)], rng.integers(0, 3, n)]


def wide_of_low_rank(rng):
    loadings = rng.normal(size=(rng.integers(2, 12), rng.integers(100, 400)))
    return lambda n: (rng.standard_t(3, (n, len(loadings))) @ loadings).astype(np.float32)


def gross_values(rng):
    d, share = rng.integers(1, 9), rng.uniform(0.002, 0.05)
    return lambda n: rng.poisson(3, (n, d)) * np.where(rng.random((n, d)) < share, 1e6, 1)
