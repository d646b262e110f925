"""Pivots, and the orthonormal basis that they span in feature space."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .._kernels import GramMatrix, Kernel, encode
from .._linalg import clear_rounding, solve_rows
from .._native import core
from .._notes import warn
from .._runtime import Control, draw_seed
from .._samples import Sample, subsample
from .._types import Floats, Integers, Seed

Stop = Literal["rank", "tol", "exhausted", "memory"]

#: The features of one column, when many are screened.
COLUMN_RANK, COLUMN_TOL = 64, 1e-3

_STOPS: tuple[Stop, ...] = ("rank", "tol", "exhausted")  # in the core's order
_PROBED_ROWS = 256
#: Negative eigenvalues, as a share of the largest k(x, x): up to the first is float64 rounding,
#: and up to the second could be a float32 matrix.
_ROUNDING, _INDEFINITE = 1e-9, 1e-4


@dataclass(frozen=True, eq=False)
class Basis:
    kernel: Kernel
    points: Sample
    #: The Cholesky factor L of the points' Gram matrix. A row's features are L⁻¹ k(points, row).
    lower: Floats

    @property
    def rank(self) -> int:
        return len(self.lower)

    def write_features(
        self, z: Sample, out: Floats, control: Control, *, as_weights: bool = False
    ) -> None:
        if self.rank > 0:
            (spec,), (points, rows), _ = encode([self.kernel], self.points, z)
            core.pivot_features(spec, points, self.lower, rows, as_weights, out, control)

    def features(self, z: Sample) -> Floats:
        out = np.empty((len(z), self.rank))
        self.write_features(z, out, Control())
        return out

    def solve(self, rows: Floats, *, transposed: bool = False) -> Floats:
        """L⁻¹ v for each row v: kernel values become features. L⁻ᵀ turns features into weights."""
        return solve_rows(self.lower, rows, transposed=transposed)


class Factorisation(NamedTuple):
    basis: Basis
    factor: Floats
    pivots: Integers
    trace_error: float
    stopped_by: Stop


def factorise(
    kernel: Kernel,
    sample: Sample,
    *,
    rank: int,
    tol: float,
    rng: Seed,
    greedy: bool = False,
    control: Control | None = None,
) -> Factorisation:
    require_positive_definite(kernel)
    rng = np.random.default_rng(rng)
    (spec,), (rows,), _ = encode([kernel], sample)
    # Pages are committed lazily, so columns that are never written take no memory.
    columns = np.empty((min(rank, len(sample)), len(sample)))
    pivots, error, least, stop = core.incomplete_cholesky(
        spec, rows, len(columns), tol, greedy, draw_seed(rng), columns, control or Control()
    )
    factor = columns[: len(pivots)].T
    if kernel._supplied:
        least = min(least, _least_eigenvalue(kernel, sample, factor, rng))
    finding = (
        f"what is left of its Gram matrix at rank {len(pivots)} has an eigenvalue of {least:.2g} "
        "times its largest entry, or less"
    )
    if stop >= len(_STOPS) or least < -_INDEFINITE:
        raise ValueError(f"{kernel!r:.200} is not positive definite: {finding}")
    if kernel._supplied and least < -_ROUNDING:
        warn(f"{kernel!r:.200} is positive definite only up to noise: {finding}")
    basis = Basis(kernel, sample.take(pivots), np.ascontiguousarray(factor[pivots]))
    return Factorisation(basis, factor, pivots, error, _STOPS[stop])


def sampled_basis(
    kernel: Kernel,
    sample: Sample,
    rank: int,
    tol: float,
    rng: np.random.Generator,
    control: Control | None = None,
) -> Basis:
    """A basis from a subsample, for rows that will be streamed through it."""
    candidates = subsample([sample], 6 * rank + 2000, rng)
    return factorise(kernel, candidates, rank=rank, tol=tol, rng=rng, control=control).basis


def centred(factor: Floats) -> Floats:
    """Features less their means, with at least one column.

    What is left of a constant is rounding, which must not pass for a pattern: it becomes zero.
    """
    features = np.subtract(factor, factor.mean(axis=0), order="C")
    clear_rounding(features, factor)
    return features if features.size else np.zeros((len(factor), 1))


def require_positive_definite(kernel: Kernel) -> None:
    if not kernel.positive_definite:
        raise ValueError(
            "Energy is only conditionally positive definite, so its Gram matrix has no factor"
        )


def _least_eigenvalue(
    kernel: Kernel, sample: Sample, factor: Floats, rng: np.random.Generator
) -> float:
    """Of the residual on some rows, over the largest entry. A diagonal alone can hide it."""
    rows = rng.choice(len(sample), min(len(sample), _PROBED_ROWS), replace=False)
    gram = GramMatrix(kernel, sample.take(rows)).store(Control()).astype(np.float64)
    part = factor[rows]
    return float(np.linalg.eigvalsh(gram - part @ part.T)[0] / (np.abs(gram).max() or 1.0))
