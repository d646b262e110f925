"""Families of independent rows. Each gives a function from a count to so many rows."""

import numpy as np

from .laws import BENT, NOISES, SMOOTH, between, mixed_table, pick


def _shaped(rng, change):
    d, share = rng.integers(1, 6), rng.uniform(0, 0.6)
    return lambda n: change(
        np.sqrt(share) * rng.normal(size=(n, 1)) + np.sqrt(1 - share) * rng.normal(size=(n, d))
    )


def normal(rng):
    return _shaped(rng, lambda rows: rows)


def skewed(rng):
    power = between(rng, 0.5, 3)
    return _shaped(rng, lambda rows: np.exp(power * rows))


def heavy_tails(rng):
    df = between(rng, 1, 5)
    return _shaped(rng, lambda rows: rows / np.sqrt(rng.chisquare(df, (len(rows), 1)) / df))


def ties(rng):
    step = between(rng, 0.5, 3)
    return _shaped(rng, lambda rows: np.round(rows / step))


def counts(rng):
    rate = between(rng, 0.1, 30)
    return _shaped(rng, lambda rows: rng.poisson(rate * np.exp(rows / 2)))


def curves(rng):
    """The second column follows the first, at a signal-to-noise ratio from 0.3 to 30."""
    link, noise, ratio = pick(rng, SMOOTH + BENT), pick(rng, NOISES), between(rng, 0.3, 30)
    return _shaped(rng, lambda rows: np.c_[rows, ratio * link(rows[:, 0]) + noise(rng, len(rows))])


def mixed_columns(rng):
    d = rng.integers(2, 6)
    return lambda n: mixed_table(rng.normal(size=(n, d)) + rng.normal(size=(n, 1)))


def gaps(rng):
    share = rng.uniform(0.02, 0.5)
    return _shaped(rng, lambda rows: np.where(rng.random(rows.shape) < share, np.nan, rows))
