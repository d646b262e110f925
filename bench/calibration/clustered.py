"""Families of groups in which every row has the same law.

Each takes a generator, and gives the rows, their groups, and the side of each group.
"""

import numpy as np

from .laws import between, labels, pick


def grouped(rng, of_x, of_y, share, d=1):
    """Normal rows that have the correlation `share` within groups of the given sizes."""
    groups = np.repeat(np.arange(len(of_x) + len(of_y)), np.r_[of_x, of_y])
    common, own = rng.normal(size=(groups[-1] + 1, d)), rng.normal(size=(len(groups), d))
    return np.sqrt(share) * common[groups] + np.sqrt(1 - share) * own, groups, groups >= len(of_x)


def _any_columns(rng, of_x, of_y):
    return grouped(rng, of_x, of_y, rng.uniform(0, 0.8), pick(rng, (1, 1, 2, 3, 5, 10)))


def tens_against_ones(rng):
    return _any_columns(rng, [10] * 20, [1] * 20)


def few_tens_against_many_ones(rng):
    return _any_columns(rng, [10] * 8, [1] * 80)


def few_ones_against_many_tens(rng):
    return _any_columns(rng, [1] * 8, [10] * 30)


def _random_sizes(rng):
    """From 6 to 60 groups a side, with a mean size from 1 to 15 that differs between the sides."""
    return [rng.geometric(1 / between(rng, 1, 15), round(between(rng, 6, 60))) for _ in range(2)]


def random_sizes(rng):
    return _any_columns(rng, *_random_sizes(rng))


def skewed_rows(rng):
    rows, *design = random_sizes(rng)
    return np.exp(rows), *design


def tied_rows(rng):
    rows, *design = random_sizes(rng)
    tied = labels(rows[:, 0], 4).codes if rng.random() < 0.3 else np.floor(np.exp(rows))
    return tied.reshape(len(rows), -1), *design
