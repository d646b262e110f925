"""Weights on the rows near a query: a mixture of neighbourhoods of several sizes and metrics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Kernel, encode
from .._linalg import eigh, product
from .._native import core
from .._regression.evidence import gain
from .._runtime import Control
from .._samples import Sample
from .._types import Floats, Integers

SMALLEST_IN_X, _LARGEST = 4, 512
#: Of all the rows in any mixture, so that no value is impossible.
_LEAST_SHARE = 1e-3
#: In those of independent probes. Neighbours score each other, so each pair counts twice.
_STANDARD_ERROR = 1.5


@dataclass(frozen=True, eq=False)
class Space:
    """Rows under a kernel, and the sizes of the neighbourhoods in it."""

    kernel: Kernel
    rows: Sample
    sizes: Integers

    @classmethod
    def of(cls, kernel: Kernel, rows: Sample, smallest: int) -> Space:
        sizes = smallest * 2 ** np.arange(10)
        return cls(kernel, rows, sizes[sizes <= min(_LARGEST, len(rows) // 2)])

    def nearest(self, queries: Sample, own: Integers | None = None) -> Nearest:
        """If the queries are among the rows, each leaves out its `own`."""
        count = min(_LARGEST + 1, len(self.rows))
        (spec,), (at, rows), _ = encode([self.kernel], queries, self.rows)
        numbers, distances = (
            np.empty((len(queries), count), np.int64),
            np.empty((len(queries), count)),
        )
        core.feature_neighbours(spec, at, rows, count, numbers, distances, Control())
        if own is not None:
            kept = numbers != own[:, None]
            kept[kept.all(axis=1), -1] = False
            numbers, distances = (a[kept].reshape(len(queries), -1) for a in (numbers, distances))
        return Nearest(numbers, distances)


@dataclass(frozen=True, eq=False)
class Nearest:
    #: For each query, from the nearest row on.
    numbers: Integers
    distances: Floats

    def weights(self, size: int, masses: Floats) -> Floats:
        """Of the `size` nearest and any that tie with the last, in proportion to their masses."""
        within = self.distances <= self.distances[:, size - 1, None]
        within = within[:, : np.count_nonzero(within.any(axis=0))]
        weights = within * masses[self.numbers[:, : within.shape[1]]]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def matrix(self, weights: Floats, rows: int) -> Any:
        """Sparse, with a row for each query."""
        from scipy.sparse import csr_array

        width = weights.shape[1]
        starts = width * np.arange(len(weights) + 1)
        parts = weights.ravel(), self.numbers[:, :width].ravel(), starts
        return csr_array(parts, (len(weights), rows))


@dataclass(frozen=True, eq=False)
class Mixture:
    spaces: Sequence[Space]
    #: For each size in each space. What is left of 1 goes to all the rows.
    shares: Sequence[Floats]
    #: Of the rows. They sum to one.
    masses: Floats

    @classmethod
    def stacked(
        cls,
        spaces: Sequence[Space],
        masses: Floats,
        found: Sequence[Nearest],
        features: Floats,
        weights: Floats,
    ) -> Mixture:
        """The one that best predicts the `features` of the first rows from those `found` for them.

        Their weighted squared error is a proper score, and a quadratic in the shares.
        """
        means = [
            np.broadcast_to(product(masses[None], features), (len(weights), features.shape[1]))
        ]
        for space, near in zip(spaces, found, strict=True):
            means += [
                near.matrix(near.weights(k, masses), len(masses)) @ features for k in space.sizes
            ]
        errors = (np.array(means) - features[: len(weights)]) * np.sqrt(weights)[:, None]
        sizes = np.concatenate([[np.inf], *(space.sizes for space in spaces)])
        shares = (1 - _LEAST_SHARE) * _stack(errors, sizes)[1:]
        return cls(spaces, np.split(shares, np.cumsum([len(s.sizes) for s in spaces])[:-1]), masses)

    @property
    def common_share(self) -> float:
        return 1 - float(sum(map(np.sum, self.shares)))

    def nearest(self, queries: Sequence[Sample]) -> list[Nearest | None]:
        """In each space that has a share, for the queries as it reads them."""
        parts = zip(self.spaces, self.shares, queries, strict=True)
        return [space.nearest(own) if shares.any() else None for space, shares, own in parts]

    def local_weights(self, found: Sequence[Nearest | None], count: int) -> Any:
        """Sparse, with a row for each of `count` queries. The `common_share` is left out."""
        from scipy.sparse import csr_array

        total = csr_array((count, len(self.masses)))
        for space, shares, near in zip(self.spaces, self.shares, found, strict=True):
            if near is not None and shares.any():
                parts = [
                    s * near.weights(k, self.masses)
                    for k, s in zip(space.sizes, shares, strict=True)
                    if s
                ]
                for part in parts[:-1]:
                    parts[-1][:, : part.shape[1]] += part
                total += near.matrix(parts[-1], len(self.masses))
        return total

    def draw(self, local: Any, count: int, rng: np.random.Generator) -> Integers:
        """For each query, `count` rows by its `local_weights` and the common share."""
        shape, share = (local.shape[0], count), 1 - self.common_share
        picks = rng.choice(len(self.masses), shape, p=self.masses)
        if local.nnz:
            chances = rng.random(shape)
            # Every row of `local` sums to the share, so one running sum serves all.
            places = np.searchsorted(
                np.cumsum(local.data), chances + share * np.arange(shape[0])[:, None]
            )
            places = np.clip(places, local.indptr[:-1, None], local.indptr[1:, None] - 1)
            picks = np.where(chances < share, local.indices[places], picks)
        return picks


def _stack(errors: Floats, sizes: Floats) -> Floats:
    """Shares of least squared error, from those of each size by probe and feature.

    A small neighbourhood makes quantiles ragged, so the one-standard-error rule must admit it.
    """
    from scipy.optimize import nnls

    flat = errors.reshape(len(errors), -1)
    squares, axes = eigh(product(flat, flat.T))
    root = (axes * np.sqrt(np.maximum(squares, 0) / (squares[-1] or 1))).T
    system, unit = np.vstack([root, np.ones(len(root))]), np.eye(len(root) + 1)[-1]

    def best(smallest: float) -> tuple[Floats, Floats]:
        shares = np.zeros(len(sizes))
        # Up to its length, this is the least ‖root p‖ on the simplex.
        shares[sizes >= smallest] = nnls(system[:, sizes >= smallest], unit)[0]
        shares /= shares.sum()
        return shares, np.sum(np.einsum("c,cpf->pf", shares, errors) ** 2, axis=1)

    _, least = best(0)
    fits = map(best, np.unique(sizes)[::-1])
    return next(shares for shares, losses in fits if gain(losses, least) < _STANDARD_ERROR)
