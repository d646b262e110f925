"""The unbiased Gaussian MMD², as a careful user of each other library would write it."""

import contextlib
import functools
import io
import math

import numpy as np
from scipy import special
from sklearn.metrics.pairwise import pairwise_distances, rbf_kernel

TILE = 512


def from_sums(total, x, y):
    """`total(a, b)` sums the kernel over all pairs; the diagonals are ones."""
    m, n = len(x), len(y)
    return float(
        (total(x, x) - m) / (m * (m - 1))
        + (total(y, y) - n) / (n * (n - 1))
        - 2 * total(x, y) / (m * n)
    )


def python_mmd2(x, y, gamma):
    def total(a, b):
        return sum(math.exp(-gamma * math.dist(u, v) ** 2) for u in a for v in b)

    return from_sums(total, x.tolist(), y.tolist())


def numpy_gram(a, b, gamma):
    k = (2 * gamma * a) @ b.T
    k -= gamma * (a * a).sum(1)[:, None]
    k -= gamma * (b * b).sum(1)
    return np.exp(k, out=k)


def numpy_mmd2(x, y, gamma):
    return from_sums(lambda a, b: numpy_gram(a, b, gamma).sum(), x, y)


def sklearn_mmd2(x, y, gamma):
    return from_sums(lambda a, b: rbf_kernel(a, b, gamma=gamma).sum(), x, y)


def _tiled(x, y, gamma, convert, exp_in_place):
    """Tiles that stay in cache, half of each symmetric matrix, and the norms inside the product."""

    def total(a, b):
        left = convert(np.c_[2 * gamma * a, -gamma * (a * a).sum(1), np.ones(len(a))])
        right = convert(np.c_[b, np.ones(len(b)), -gamma * (b * b).sum(1)])
        return sum(
            (2 if a is b and j > i else 1)
            * exp_in_place(left[i : i + TILE] @ right[j : j + TILE].T).sum()
            for i in range(0, len(a), TILE)
            for j in range(i if a is b else 0, len(b), TILE)
        )

    return from_sums(total, x, y)


def tiled_numpy_mmd2(x, y, gamma):
    return _tiled(x, y, gamma, np.asarray, lambda k: np.exp(k, out=k))


def tiled_torch_mmd2(x, y, gamma):
    import torch

    return _tiled(x, y, gamma, torch.from_numpy, torch.exp_)


@functools.cache
def _jax_total():
    import jax

    jax.config.update("jax_enable_x64", True)

    @jax.jit
    def total(a, b, gamma):
        return jax.numpy.exp(
            -gamma * ((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T)
        ).sum()

    return total


def jax_mmd2(x, y, gamma):
    return from_sums(lambda a, b: _jax_total()(a, b, gamma), x, y)


def keops_mmd2(x, y, gamma):
    with contextlib.redirect_stdout(io.StringIO()):  # it reports each compilation
        from pykeops.numpy import LazyTensor

        def total(a, b):
            return (-LazyTensor(a[:, None]).sqdist(LazyTensor(b[None]))).exp().sum(1).sum()

        return from_sums(total, x * gamma**0.5, y * gamma**0.5)


def numpy_permutations(x, y, gamma, count):
    """The statistic under the observed and `count` random labellings, from one matrix product."""
    m, n = len(x), len(y)
    z = np.vstack([x, y])
    k = numpy_gram(z, z, gamma)
    np.fill_diagonal(k, 0)
    labels = np.tile(1.0 * (np.arange(m + n) < m), (count + 1, 1))
    np.random.default_rng(0).permuted(labels[1:], axis=1, out=labels[1:])
    rows = k.sum(1)
    within, touching = np.einsum("bi,bi->b", labels @ k, labels), labels @ rows
    return (
        within / (m * (m - 1))
        + (rows.sum() - 2 * touching + within) / (n * (n - 1))
        - 2 * (touching - within) / (m * n)
    )


def numpy_fuse(x, y, count=2000):
    """MMD-FUSE's p-value, with its published defaults, in float32 as its JAX code runs.

    That code is not a package. Here one matrix product serves all the permutations of a kernel.
    """
    n, z = len(x), np.vstack([x, y]).astype(np.float32)
    signs = np.tile(np.repeat(np.float32([1, -1]), n), (count + 1, 1))
    np.random.default_rng(0).permuted(signs[1:], axis=1, out=signs[1:])
    scaled = []
    for metric, power in (("euclidean", 2), ("manhattan", 1)):
        distances = pairwise_distances(z, metric=metric, n_jobs=2).astype(np.float32)
        low, high = np.quantile(distances[np.triu_indices(2 * n, 1)], [0.05, 0.95])
        distances **= power
        for width in np.linspace(low / 2, 2 * high, 10):
            k = np.exp(
                distances * np.float32(-1 / (2 * width**2) if power == 2 else -(2**0.5) / width)
            )
            np.fill_diagonal(k, 0)
            # With equal sizes, the unbiased MMD² rises with this form alone.
            scaled.append(np.einsum("bi,bi->b", signs @ k, signs) / np.sqrt(np.vdot(k, k)))
            scaled[-1] -= scaled[-1].mean()
    fused = special.logsumexp(np.sqrt(n * (n - 1)) * np.array(scaled), axis=0)
    return np.mean(fused >= fused[0])
