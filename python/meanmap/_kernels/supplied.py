"""Kernels whose values the user supplies, which may be indefinite or mistaken."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._notes import warn
from .._runtime import Control
from .._samples import Sample, magnitude, read, subsample
from .._types import Array, Data, Floats, Integers
from .base import Kernel
from .encoding import SUPPLIED, Encoder, Metric, Positions, Spec, leaf
from .gram import GramMatrix

_PROBED_ROWS = 32


class _Supplied(Kernel):
    @property
    def _supplied(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, repr=False)
class Precomputed(_Supplied):
    """The kernel k(i, j) = matrix[i, j], at O(1) a pair. Samples are then row indices.

    Parameters
    ----------
    matrix : array_like
        Square and symmetric. An array is not copied, so leave it unchanged.

    Examples
    --------
    >>> mm.gram([1], [0, 1], kernel=mm.Precomputed([[2, 1], [1, 3]]))
    array([[1., 3.]])
    """

    matrix: Data

    def __post_init__(self) -> None:
        sample = read(self.matrix, "matrix")
        if sample.sparse or sample.has_labels:
            raise TypeError("matrix must be a dense array of numbers")
        if len(sample) != sample.width:
            raise ValueError(f"matrix must be square, not of shape {sample.values.shape}")
        matrix = sample.values.view()
        matrix.flags.writeable = False
        _check_symmetry(matrix)
        self._set(matrix=matrix)

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        metric = encoder.numbers(SUPPLIED, columns, self)
        for sample in encoder.samples:
            if sample.sparse or encoder.width(columns) != 1:
                raise ValueError(
                    f"with Precomputed, {sample.name} must be one column of row indices"
                )
            indices = sample.values[:, columns[0] if columns else 0]
            wrong = (indices < 0) | (indices >= len(self.matrix)) | (indices != np.floor(indices))
            if wrong.any():
                raise ValueError(
                    f"with Precomputed, {sample.name} must hold indices from 0 to "
                    f"{len(self.matrix) - 1}, "
                    f"but row {sample.row_numbers[wrong.argmax()]} is {indices[wrong.argmax()]}"
                )
        return leaf(metric._replace(supplied=self.matrix), "identity")

    @property
    def _bound(self) -> float:
        return float(self.matrix.diagonal().max())

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Precomputed) and np.array_equal(self.matrix, other.matrix)
        )

    def __hash__(self) -> int:
        return hash(self.matrix.shape)

    def __repr__(self) -> str:
        return f"Precomputed(<{len(self.matrix)} × {len(self.matrix)} matrix>)"


def _check_symmetry(matrix: Array) -> None:
    step = 512
    tolerance = 1e-5 * magnitude(matrix)  # allows for float32
    for first in range(0, len(matrix), step):
        rows = matrix[first : first + step, : first + step].astype(np.float64)
        gap = np.abs(rows - matrix[: first + step, first : first + step].T)
        if gap.max() > tolerance:
            i, j = np.unravel_index(gap.argmax(), gap.shape)
            raise ValueError(
                f"matrix must be symmetric, but [{first + i}, {j}] differs from [{j}, {first + i}]"
            )


@dataclass(frozen=True)
class Custom(_Supplied):
    """A kernel from a Python function, which sets its cost.

    The function runs on the calling thread, on blocks of up to 1,152 rows a side.

    Parameters
    ----------
    function : callable
        ``function(a, b)`` returns the ``len(a) × len(b)`` matrix of a symmetric kernel. Numbers
        arrive as 2-D arrays (sparse if the sample is), one column of text as a 1-D array of
        strings, and mixed tables as 2-D arrays of objects.

    Examples
    --------
    >>> brownian = mm.Custom(lambda a, b: np.minimum(a, b.T))
    >>> mm.gram([1, 2], kernel=brownian)
    array([[1., 1.],
           [1., 2.]])
    """

    function: Callable[[Any, Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"function must be callable, not {self.function!r:.60}")

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        # The core names rows by their place among all the samples' rows.
        starts = np.cumsum([0, *map(len, encoder.samples)])
        places = np.split(np.arange(starts[-1])[:, None], starts[1:-1])
        table = encoder.table("places", lambda: places)
        block = partial(self._block, encoder.samples, starts, columns)
        return leaf(Metric(SUPPLIED, table, supplied=block), "identity")

    def _block(
        self,
        samples: Sequence[Sample],
        starts: Integers,
        columns: Positions,
        a: Integers,
        b: Integers,
    ) -> Floats:
        def rows(places: Integers) -> Any:
            which = int(np.searchsorted(starts, places[0], side="right")) - 1
            taken = samples[which].take(places - starts[which])
            return (taken.select(columns) if columns else taken).export()

        block = self.function(rows(a), rows(b))
        block = block.toarray() if hasattr(block, "toarray") else block
        block = np.asarray(block, np.float64, order="C")
        if block.shape != (len(a), len(b)):
            raise ValueError(
                f"a Custom kernel returned shape {block.shape} for {len(a)} rows against {len(b)}"
            )
        if not np.isfinite(block).all():
            raise ValueError("a Custom kernel returned NaN or infinity")
        return block


def warn_of_distances(kernel: Kernel, samples: Sequence[Sample]) -> None:
    """Of a user's own kernel values that are zero on the diagonal and positive elsewhere."""
    if kernel._supplied:
        values = GramMatrix(kernel, subsample(samples, _PROBED_ROWS, 0)).store(Control())
        slack = 1e-3 * values.max()  # the root of float32's rounding
        if slack > 0 and magnitude(values.diagonal()) <= slack and values.min() >= -slack:
            warn(
                f"{kernel!r:.80} is zero on its diagonal and positive elsewhere, as distances are. "
                "A kernel is a similarity, so a test finds nothing and estimates change sign: "
                "negate the distances d, or take exp(-d / scale)."
            )


def squared_norm(value: float, spaces: Sequence[tuple[Kernel, Sample]]) -> float:
    """Clip at zero a squared norm, in a product of kernels' spaces, that rounding left below it.

    A user's own kernel values may be indefinite, and then the value stays as it is.
    """
    if value >= 0:
        return value
    if not any(kernel._supplied for kernel, _ in spaces):
        return 0.0
    grams = (
        GramMatrix(k, subsample([rows], _PROBED_ROWS, 0)).store(Control()) for k, rows in spaces
    )
    return value if value < -1e-6 * math.prod(map(magnitude, grams)) else 0.0
