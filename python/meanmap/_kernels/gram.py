"""Gram matrices, stored or applied."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._native import core
from .._runtime import Control, require_memory
from .._samples import Sample, read_matched
from .._types import Array, Data, Floats, NanPolicy
from .base import Kernel, check_kernel, reads_of
from .encoding import encode
from .small import SERIAL, encode_small

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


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
        Whether to show a bar. By default one appears after a second, if someone is watching.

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
    if nan_policy == "raise" and (small := encode_small(kernel, x, x if y is None else y)):
        spec, a, b, _ = small
        out = np.empty((len(a[0]), len(b[0])), x.dtype)
        core.gram(spec, a, None if y is None else b, out, SERIAL)
        return out
    with Control("gram", progress) as control:
        matrix = GramMatrix(*_read(x, y, kernel, nan_policy))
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
    from .operator import GramOperator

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


class GramMatrix:
    """The Gram matrix of a resolved kernel on one sample, or on two."""

    def __init__(self, kernel: Kernel, *samples: Sample, double: bool = False) -> None:
        (self._spec,), self._tables, single = encode([kernel], *samples)
        self.shape = len(samples[0]), len(samples[-1])
        self._single = single and not double
        # A kernel may ask for float64 tiles, and still give float32 results.
        narrow = not double and all(sample.values.dtype.char == "f" for sample in samples)
        self._dtype = np.dtype(np.float32 if narrow else np.float64)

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
