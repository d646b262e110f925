"""Gram matrices, stored or applied."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._native import core
from ._notes import warn
from ._types import Array, Data, Floats, NanPolicy
from .kernels import Kernel, check_kernel
from .kernels.base import reads_of
from .kernels.encoding import Encoder
from .runtime import Control, require_memory
from .samples import Sample, magnitude, read_matched, subsample

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

_PROBED_ROWS = 32


def gram(
    x: Data,
    y: Data = None,
    *,
    kernel: Kernel,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> Array:
    """The matrix of k(xᵢ, yⱼ), in O(m n d) time and O(m n) memory.

    Parameters
    ----------
    x, y : sample
        Rows of observations. Without `y` the matrix is that of `x`, and exactly symmetric.
    kernel : Kernel
        With two samples it must be resolved, so that training and test matrices agree.
    nan_policy : {"raise", "omit"}
        Whether a row with a missing value is an error or is dropped.
    progress : bool, optional
        Whether to show a bar. By default one appears after two seconds, if someone is watching.

    Returns
    -------
    ndarray of shape (m, n)
        float32 if all the input is, and float64 otherwise.

    Examples
    --------
    >>> mm.gram([0, 1], kernel=mm.Gaussian(1.0)).round(4)
    array([[1.    , 0.6065],
           [0.6065, 1.    ]])
    """
    matrix = GramMatrix(*_read(x, y, kernel, nan_policy))
    with Control("gram", progress) as control:
        return matrix.store(control)


def gram_operator(
    x: Data,
    y: Data = None,
    *,
    kernel: Kernel,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> LinearOperator[Any]:
    """The matrix of k(xᵢ, yⱼ) as a SciPy operator that is never stored.

    A product with p vectors takes O(m n (d + p)) time and O((m + n) p) memory, and is float64.
    The operator reads the samples anew at each product, so leave them unchanged.

    Parameters
    ----------
    x, y, kernel, nan_policy, progress
        As for `gram`.

    Returns
    -------
    scipy.sparse.linalg.LinearOperator

    Examples
    --------
    >>> (mm.gram_operator([0, 1], kernel=mm.Gaussian(1.0)) @ [1, 1]).round(4)
    array([1.6065, 1.6065])
    """
    from ._operator import GramOperator

    return GramOperator(GramMatrix(*_read(x, y, kernel, nan_policy)), progress)


def _read(x: Data, y: Data, kernel: Kernel, nan_policy: NanPolicy) -> tuple[Any, ...]:
    if y is None:
        samples = read_matched(nan_policy, reads_of(kernel), x=x)
        return check_kernel(kernel)._resolve_on(samples), *samples
    if not check_kernel(kernel).resolved:
        raise ValueError(
            "with two samples the kernel needs a fixed bandwidth, so that training and test "
            "matrices agree: give a number, or pass kernel.resolve(training_rows)"
        )
    return kernel, *read_matched(nan_policy, kernel._reads, x=x, y=y)


def warn_of_distances(kernel: Kernel, samples: Sequence[Sample]) -> None:
    """Of a user's own kernel values that are zero on the diagonal and positive elsewhere."""
    if kernel._given:
        values = GramMatrix(kernel, subsample(samples, _PROBED_ROWS, 0)).store(Control())
        slack = 1e-3 * values.max()  # the root of float32's rounding
        if slack > 0 and magnitude(values.diagonal()) <= slack and values.min() >= -slack:
            warn(
                f"{kernel!r:.80} is zero on its diagonal and positive elsewhere, as distances are. "
                "A kernel is a similarity, so a test finds nothing and estimates change sign: "
                "negate the distances d, or take exp(−d / σ)."
            )


def squared_norm(value: float, spaces: Sequence[tuple[Kernel, Sample]]) -> float:
    """Clip at zero a squared norm, in a product of kernels' spaces, that rounding left below it.

    A user's own kernel values may be indefinite, and then the value stays as it is.
    """
    if value >= 0:
        return value
    if not any(kernel._given for kernel, _ in spaces):
        return 0.0
    grams = (
        GramMatrix(k, subsample([rows], _PROBED_ROWS, 0)).store(Control()) for k, rows in spaces
    )
    return value if value < -1e-6 * math.prod(map(magnitude, grams)) else 0.0


class GramMatrix:
    """The Gram matrix of a resolved kernel on one sample, or on two matched ones."""

    def __init__(self, kernel: Kernel, *samples: Sample, double: bool = False) -> None:
        encoder = Encoder(*samples)
        self._dtype = np.dtype(np.float32 if encoder.single and not double else np.float64)
        self.shape = len(samples[0]), len(samples[-1])
        self._spec = kernel._describe(encoder)
        self._tables = encoder.tables
        self._single = encoder.single and not double  # a kernel may have asked for float64 tiles

    def store(self, control: Control) -> Array:
        dtype = np.dtype(np.float32 if self._single else np.float64)
        m, n = self.shape
        require_memory(
            m * n * dtype.itemsize,
            f"a {m:,} × {n:,} Gram matrix",
            "gram_operator multiplies by it without storing it",
        )
        out = np.empty(self.shape, dtype)
        x, *y = self._tables
        core.gram(self._spec, x, y[0] if y else None, out, control)
        return out.astype(self._dtype, copy=False)

    def diagonal(self) -> Floats:
        return core.gram_diagonal(self._spec, self._tables[0], Control())

    def multiply(self, v: Array, control: Control, *, transpose: bool = False) -> Floats:
        """The product with the columns of `v`."""
        x, *y = self._tables[::-1] if transpose else self._tables
        out = np.zeros((self.shape[transpose], v.shape[1]))
        if out.size > 0 and v.size > 0:
            v = np.ascontiguousarray(v, np.float64)
            core.gram_product(
                self._spec, x, y[0] if y else None, v, v.shape[1], out, self._single, control
            )
        return out
