"""Dense linear algebra on the core's threads, which NumPy's BLAS threads would spin against."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ._native import core
from ._runtime import Control
from ._types import Array, Floats

_LARGEST_OWN_EIGENPROBLEM = 500
_MOST_WHOLE_AXES, _LEADING_AXES, _SUBSPACE_ROUNDS = 256, 64, 3


def contiguous(values: Array) -> Floats:
    return np.ascontiguousarray(values, np.float64)


def product(a: Array, b: Array) -> Floats:
    """The matrix a b."""
    out = np.zeros((len(a), b.shape[1]))
    if a.size and b.size:
        if a.T.flags.c_contiguous:
            core.add_cross_product(contiguous(a.T), contiguous(b), len(b), out, Control())
        else:
            core.add_matrix_product(contiguous(a), contiguous(b), len(b), out, Control())
    return out


def times(a: Any, b: Any) -> Any:
    """The matrix a b, where either may be sparse."""
    return product(a, b) if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) else a @ b


def cholesky(matrix: Floats) -> Floats | None:
    """The factor, in the lower triangle, or None if the matrix is not positive definite."""
    lower = np.array(matrix, order="C")
    return None if lower.size and not core.factor_symmetric(lower, len(lower), Control()) else lower


def solve_rows(lower: Floats, rows: Array, *, transposed: bool = False) -> Floats:
    """L⁻¹ v, or L⁻ᵀ v, for each row v. Only the lower triangle of `lower` is read."""
    solved = np.array(rows, np.float64, order="C")
    if solved.size:
        core.solve_rows(lower, len(lower), transposed, solved, Control())
    return solved


def conjugate_gradients(
    operator: Callable[[Floats], Floats], right: Floats, tolerance: float, most: int
) -> Floats:
    """Solves for each column at once, until every residual has shrunk by `tolerance`.

    The operator acts on each column alone, and is positive definite.
    """
    solution, residual, direction = np.zeros_like(right), right.copy(), right
    squares = np.einsum("ij,ij->j", residual, residual)
    enough = tolerance**2 * squares
    for _ in range(most):
        if not (open_ := squares > enough).any():
            break
        image = operator(direction)
        steps = open_ * squares / np.where(open_, np.einsum("ij,ij->j", direction, image), 1)
        solution += steps * direction
        residual -= steps * image
        before, squares = squares, np.einsum("ij,ij->j", residual, residual)
        direction = residual + squares / np.where(open_, before, np.inf) * direction
    return solution


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """Ascending eigenvalues, and eigenvectors as columns. Large problems go to LAPACK."""
    if not 0 < len(matrix) <= _LARGEST_OWN_EIGENPROBLEM:
        return np.linalg.eigh(matrix)
    vectors = np.array(matrix, order="C")
    return core.diagonalise(vectors, len(vectors)), vectors.T


def covariance(values: Floats) -> Floats:
    """Of the columns, over n and not n − 1."""
    centred = values - values.mean(axis=0)
    return product(centred.T, centred) / len(values)


def orthonormalised(columns: Floats) -> Floats:
    """The nearest orthonormal columns, A (AᵀA)^−½. Directions that they do not span stay short."""
    values, vectors = eigh(product(columns.T, columns))
    roots = np.sqrt(np.maximum(values, 1e-14 * values[-1] + 1e-300))
    return product(columns, product(vectors / roots, vectors.T))


class Spectrum(NamedTuple):
    """Principal axes, from the largest variance down. Those of none but rounding are left out."""

    variances: Floats
    #: A unit column for each.
    axes: Floats
    #: Whether they are all there are, and not only the leading ones.
    whole: bool

    @property
    def whitening(self) -> Floats:
        return self.axes / np.sqrt(self.variances)


def principal_axes(values: Floats, rng: np.random.Generator) -> Spectrum:
    """Of wide rows, only the leading ones, by subspace iteration."""
    centred, basis = values - values.mean(axis=0), None
    if values.shape[1] > _MOST_WHOLE_AXES:
        basis = rng.normal(size=(values.shape[1], _LEADING_AXES))
        for _ in range(_SUBSPACE_ROUNDS):
            basis = orthonormalised(product(centred.T, orthonormalised(product(centred, basis))))
        centred = product(centred, basis)
    variances, axes = eigh(product(centred.T, centred) / len(values))
    kept = np.flatnonzero(variances > max(1e-11 * variances[-1], 1e-20))[::-1]
    axes = axes[:, kept] if basis is None else product(basis, axes[:, kept])
    return Spectrum(variances[kept], axes, basis is None)


def clear_rounding(centred: Floats, original: Floats) -> None:
    """Zero the columns of which centring has left nothing but rounding."""
    centred[:, np.abs(centred).max(axis=0) <= 1e-11 * np.abs(original).max(axis=0)] = 0


def in_own_units(values: Floats) -> tuple[Floats, Floats]:
    """Columns less their medians, over units in which no square overflows; and those units."""
    centred = values / 2 - np.quantile(values, 0.5, axis=0, method="lower") / 2
    halves = np.abs(centred).max(axis=0)
    return centred / np.where(halves > 0, halves, 1), 2 * halves


def deviations(values: Floats) -> Floats:
    """Each column's standard deviation, at any scale. That of a constant is exactly zero."""
    low = values.min(axis=0) / 2
    half = values.max(axis=0) / 2 - low
    return np.asarray(2 * half * np.std((values / 2 - low) / np.where(half > 0, half, 1), axis=0))


def midranks(values: Array) -> Floats:
    """Along each row, from ½. Equal values share their mean rank."""
    order = np.argsort(values, axis=1)
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, ordered_midranks(np.take_along_axis(values, order, 1)), 1)
    return ranks


def ordered_midranks(ordered: Array) -> Floats:
    """`midranks` of rows that ascend."""
    starts = np.ones(ordered.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(starts)
    lengths = np.diff(firsts, append=starts.size)
    return np.repeat(firsts % ordered.shape[1] + lengths / 2, lengths).reshape(ordered.shape)


def spans(widths: Iterable[int]) -> list[slice]:
    """Where blocks of these widths lie, side by side."""
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


def side_by_side(blocks: Sequence[Floats]) -> tuple[Floats, list[int]]:
    """Blocks of columns as one C array, and their widths. An empty one gives a column of zeros."""
    blocks = [block if block.shape[1] else np.zeros((len(block), 1)) for block in blocks]
    widths = [block.shape[1] for block in blocks]
    return np.concatenate(blocks, axis=1, out=np.empty((len(blocks[0]), sum(widths)))), widths
