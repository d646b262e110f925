"""Families of x, y and z in which x and y are independent given z.

Each takes a generator and the rows, and gives x, y and the keywords of the test. In half of the
draws x and y follow z in the same way, which is the hardest case for a regression.
"""

import numpy as np
import pandas as pd
from scipy import special

from .laws import (
    BENT,
    NOISES,
    SATURATING,
    SMOOTH,
    between,
    labels,
    mixed_table,
    normals,
    pick,
    standardised,
)


def signals(rng, make):
    first = standardised(make())
    return first, first if rng.random() < 0.5 else standardised(make())


def noisy(rng, make, noise="normal", most=30):
    """Two signals with noise, at one signal-to-noise ratio from 0.3 to `most`."""
    ratio = between(rng, 0.3, most)
    return [ratio * s + NOISES[noise](rng, len(s)) for s in signals(rng, make)]


def few(rng, n):
    return normals(rng, n, rng.integers(1, 4))


def additive(rng, z, links):
    return lambda: sum(rng.uniform(0.5, 1) * pick(rng, links)(column) for column in z.T)


def single_index(rng, z, links):
    return lambda: pick(rng, links)(standardised(z @ (1 + 0.5 * rng.normal(size=z.shape[1]))))


# One confounder, in fixed problems.


def noisy_copies(rng, n):
    z = rng.normal(size=n)
    return *z + pick(rng, (0.5, 0.3, 0.1)) * rng.normal(size=(2, n)), {"given": z}


def faint_copies(rng, n):
    """Up to 16 columns, each of which is z with little noise."""
    z, shape = rng.normal(size=(n, 1)), (2, n, round(between(rng, 1, 16)))
    return *z + between(rng, 1 / 30, 0.1) * rng.normal(size=shape), {"given": z}


def exponentiated(rng, n):
    z = rng.normal(size=n)
    return *z + 0.5 * rng.normal(size=(2, n)), {"given": np.exp(2 * z)}


def distorted_confounder(rng, n):
    """What is given is a monotone function of what x and y follow."""
    z, link = rng.normal(size=n), pick(rng, (*SATURATING[:4], BENT[0], np.cbrt))
    return *z + between(rng, 1 / 30, 1) * rng.normal(size=(2, n)), {"given": link(z)}


def heavy_confounder(rng, n):
    z = rng.standard_t(2, n)
    return *z + rng.normal(size=(2, n)), {"given": z}


def sequencing_depth(rng, n):
    depth = np.exp(rng.normal(size=n))
    return *rng.poisson(3 * depth, (2, n)), {"given": depth}


def saturating_chain(rng, n):
    """X → z → y. The noise goes inside the link or after it."""
    noise, chain = between(rng, 1 / 30, 1), [rng.normal(size=n)]
    for _ in range(2):
        link, e, cause = pick(rng, SATURATING), noise * rng.normal(size=n), standardised(chain[-1])
        chain.append(link(cause + e) if rng.random() < 0.3 else standardised(link(cause)) + e)
    x, z, y = chain
    return x, y, {"given": z}


# One to three confounders.


def smooth_sums(rng, n):
    z = few(rng, n)
    return *noisy(rng, additive(rng, z, SMOOTH)), {"given": z}


def bent_sums(rng, n):
    z = few(rng, n)
    return *noisy(rng, additive(rng, z, BENT)), {"given": z}


def smooth_index(rng, n):
    z = few(rng, n)
    return *noisy(rng, single_index(rng, z, SMOOTH)), {"given": z}


def products(rng, n):
    z = normals(rng, n, rng.integers(2, 4))
    shape = z.shape[1:] * 2

    def quadratic():
        return z.sum(axis=1) + np.einsum("ni,ij,nj->n", z, rng.normal(size=shape), z)

    return *noisy(rng, quadratic), {"given": z}


def growing_noise(rng, n):
    z = few(rng, n)
    spread, ratio = np.exp(rng.uniform(0.3, 0.8) * z[:, 0]), between(rng, 0.3, 30)
    pair = signals(rng, additive(rng, z, SMOOTH))
    return *(ratio * s + spread * rng.normal(size=n) for s in pair), {"given": z}


def multiplied_noise(rng, n):
    z = few(rng, n)
    x, y = (np.exp(standardised(v)) for v in noisy(rng, additive(rng, z, SATURATING)))
    return x, y, {"given": z}


def skewed(rng, n):
    z = few(rng, n)
    return *noisy(rng, additive(rng, z, SMOOTH), "lognormal"), {"given": np.exp(z)}


def heavy_tails(rng, n):
    z = rng.standard_t(3, (n, rng.integers(1, 4)))
    return *noisy(rng, additive(rng, z, (*SATURATING, SMOOTH[0])), "t3"), {"given": z}


def coin_flips(rng, n):
    z = few(rng, n)
    ratio = between(rng, 0.3, 5)
    pair = signals(rng, additive(rng, z, SMOOTH))
    return *(rng.random(n) < special.expit(ratio * s) for s in pair), {"given": z}


def counts(rng, n):
    z = few(rng, n)
    rate, pair = between(rng, 0.3, 100), signals(rng, additive(rng, z, SATURATING))
    return *(rng.poisson(rate * np.exp(s) * rng.gamma(5, 0.2, n)) for s in pair), {"given": z}


def ratings(rng, n):
    """Everything is rounded to a few values."""
    z = np.clip(np.round(few(rng, n)), -2, 2)
    pair = noisy(rng, additive(rng, z, BENT), most=5)
    return *(np.round(1.5 * standardised(v)) for v in pair), {"given": z}


def mixed_confounders(rng, n):
    z = normals(rng, n, 3)
    city, flag = labels(z[:, 1], rng.integers(3, 9)), z[:, 2] > 0.5

    def signal():
        level, slope = rng.normal(size=(2, 9))[:, city.codes]
        return pick(rng, SMOOTH)(z[:, 0]) * (1 + 0.3 * slope) + level + flag

    return *noisy(rng, signal), {"given": pd.DataFrame({"age": z[:, 0], "city": city, "ill": flag})}


def tables_given_tables(rng, n):
    z = normals(rng, n, 3)
    table = mixed_table(z)
    seen = standardised(np.c_[z[:, 0], table.city.cat.codes % 2, np.log1p(table.visits)])
    x, y = noisy(rng, additive(rng, seen, SATURATING), most=10)
    return labels(standardised(x), 3), np.c_[y, y + rng.normal(size=n)], {"given": table}


def mixed_tables(rng, n):
    """X and y are tables of two to five kinds of column."""
    z = few(rng, n)
    pairs = [noisy(rng, additive(rng, z, SATURATING), most=10) for _ in range(rng.integers(2, 6))]
    x, y = (mixed_table(standardised(np.column_stack(side))) for side in zip(*pairs, strict=True))
    return x, y, {"given": z}


def vectors(rng, n):
    z = few(rng, n)
    pairs = [noisy(rng, additive(rng, z, SMOOTH)) for _ in range(rng.integers(2, 6))]
    return *(np.column_stack(side) for side in zip(*pairs, strict=True)), {"given": z}


def linked_confounders(rng, n):
    """The columns of z have two modes and skew, and follow each other."""
    first = NOISES["two modes"](rng, n)
    second = np.tanh(first) + 0.7 * NOISES["exponential"](rng, n)
    z = standardised(np.c_[first, second, first * second + rng.normal(size=n)])
    z = z[:, : rng.integers(1, 4)]
    return *noisy(rng, additive(rng, z, SATURATING), "uniform"), {"given": z}


def _in_groups(rng, n, of_confounder):
    groups = np.sort(rng.integers(0, max(n // rng.integers(2, 11), 30), n))

    def clustered(share, *shape):
        own, common = rng.normal(size=(2, max(n, 30), *shape))
        return np.sqrt(share) * common[groups] + np.sqrt(1 - share) * own[:n]

    z = clustered(of_confounder, rng.integers(1, 3))
    ratio, share = between(rng, 0.3, 30), rng.uniform(0, 0.9)
    pair = signals(rng, additive(rng, z, SMOOTH))
    return *(ratio * s + clustered(share) for s in pair), {"given": z, "groups": groups}


def repeated_measures(rng, n):
    return _in_groups(rng, n, rng.uniform(0, 0.8))


def traits_of_subjects(rng, n):
    """The confounders are constant within groups."""
    return _in_groups(rng, n, 1)


def skewed_visits(rng, n):
    x, y, options = _in_groups(rng, n, rng.uniform(0, 1))
    return np.exp(standardised(x)), y > np.median(y), options


# Harder: the rows may be too few to learn how x and y follow z.


def wide_sums(rng, n):
    z = normals(rng, n, rng.integers(5, 21))
    return *noisy(rng, additive(rng, z, SMOOTH)), {"given": z}


def wide_and_skewed(rng, n):
    z = normals(rng, n, rng.integers(4, 13))
    return *noisy(rng, additive(rng, z, SATURATING), "exponential"), {"given": np.exp(z)}


def ten_waves(rng, n):
    z = rng.normal(size=(n, 10))
    return *np.sin(2 * z).sum(axis=1) + rng.normal(size=(2, n)), {"given": z}


def wide_index(rng, n):
    z = normals(rng, n, rng.integers(4, 11))
    return *noisy(rng, single_index(rng, z, SMOOTH)), {"given": z}


def wide_products(rng, n):
    z = normals(rng, n, rng.integers(4, 11))
    return *noisy(rng, lambda: np.sum(z * rng.permutation(z.T).T, axis=1)), {"given": z}


def steps(rng, n):
    z = few(rng, n)
    return *noisy(rng, lambda: np.floor(z @ rng.uniform(0.5, 1.5, z.shape[1]))), {"given": z}


def ripples(rng, n):
    z = few(rng, n)
    waves = [lambda t, w=w: np.sin(w * t) for w in (3, 6, 12)]
    return *noisy(rng, single_index(rng, z, waves)), {"given": z}


def many_labels(rng, n):
    codes = rng.integers(0, n // rng.integers(2, 11), n)
    return *noisy(rng, lambda: rng.normal(size=n)[codes]), {
        "given": [f"site {code}" for code in codes]
    }


def wide_and_linear(rng, n):
    z = rng.normal(size=(n, rng.integers(20, 201)))
    return *noisy(rng, lambda: z @ rng.normal(size=z.shape[1])), {"given": z}


def few_smooth_rows(rng, _):
    return smooth_sums(rng, round(between(rng, 20, 200)))


def few_bent_rows(rng, _):
    return bent_sums(rng, round(between(rng, 20, 200)))
