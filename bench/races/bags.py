"""The matrix of mean kernel values between bags."""

from itertools import combinations_with_replacement

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

import meanmap as mm

from ..suite.common import normal_bags
from ..timing import memory, race
from .peers import numpy_gram


def pair_by_pair(bags, gram):
    """Half of the symmetric matrix. A pair's block stays in cache."""
    means = np.empty((len(bags), len(bags)))
    for i, j in combinations_with_replacement(range(len(bags)), 2):
        means[i, j] = means[j, i] = gram(bags[i], bags[j]).mean()
    return means


def race_bag_gram(count=500, rows=200):
    bags, kernel = normal_bags(count, rows, 10)
    gamma = 0.5 / kernel.bandwidth**2
    yield from race(
        f"matrix of {count:,} bags of {rows} rows, d = 10",
        lambda: mm.bag_gram(bags, kernel=kernel),
        {
            "a loop over `rbf_kernel`": lambda: pair_by_pair(
                bags, lambda a, b: rbf_kernel(a, b, gamma=gamma)
            ),
            "a loop in NumPy": lambda: pair_by_pair(bags, lambda a, b: numpy_gram(a, b, gamma)),
        },
    )


def race_bag_memory(count=500, rows=200):
    yield memory(
        f"matrix of {count:,} bags of {rows} rows, d = 10",
        f"bags = list(np.random.default_rng(0).normal(size=({count}, {rows}, 10)))",
        "mm.bag_gram(bags, kernel=mm.Gaussian(20**0.5))",
    )
