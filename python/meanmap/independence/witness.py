"""Where two variables depend on each other."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._types import Data, Floats
from ..kernels import Kernel
from ..matrices import GramMatrix
from ..runtime import Control, require_memory
from ..samples import Sample, match, read_query

_CHUNK_VALUES = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class JointWitness:
    """The function w(a, b) = Cov(k(X, a), l(Y, b)): the joint's embedding less the marginals' product.

    It is positive at pairs that are more common than independence would make them, and negative at
    those that are rarer. Nothing is computed until it is called.

    Attributes
    ----------
    kernel, kernel_y : Kernel
        k and l.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 50)
    >>> witness = mm.hsic_test(x, x, kernel=mm.Gaussian(0.5), rng=0).witness
    >>> np.sign(witness([1, 1], [1, -1]))
    array([ 1., -1.])
    """

    kernel: Kernel
    kernel_y: Kernel
    _x: Sample
    _y: Sample
    #: W in w(a, b) = k(a, x) W l(y, b). None stands for H / n, on paired rows.
    _weights: Floats | None = None

    def __call__(self, x: Data, y: Data) -> Floats:
        """The value at each pair of rows, in O(len(x) · n · d) time."""
        a, b = read_query(x, "x", self._x), read_query(y, "y", self._y)
        if len(a) != len(b):
            raise ValueError(f"x has {len(a)} rows and y has {len(b)}; grid(x, y) takes all pairs")
        return np.concatenate(
            [
                np.einsum("ij,ij->i", self._left(a.take(rows)), self._right(b.take(rows)))
                for rows in self._chunks(len(a))
            ]
        )

    def grid(self, x: Data, y: Data) -> Floats:
        """The value at every row of `x` with every row of `y`, as a matrix.

        Examples
        --------
        >>> witness = mm.hsic_test(list("aabb"), list("uuvv"), kernel=mm.Delta()).witness
        >>> witness.grid(["a", "b"], ["u", "v"])
        array([[ 0.25, -0.25],
               [-0.25,  0.25]])
        """
        return self._grid(read_query(x, "x", self._x), read_query(y, "y", self._y))

    def _grid(self, a: Sample, b: Sample) -> Floats:
        require_memory(16 * len(a) * len(b), f"a {len(a):,} × {len(b):,} grid", "take fewer points")
        right = GramMatrix(self.kernel_y, *match([self._y, b]))
        return np.concatenate(
            [
                right.multiply(self._left(a.take(rows)).T, Control(), transpose=True).T
                for rows in self._chunks(len(a))
            ]
        )

    def _chunks(self, count: int) -> Iterator[np.ndarray[tuple[int], np.dtype[np.int64]]]:
        step = max(_CHUNK_VALUES // max(len(self._x), len(self._y), 1), 1)
        return (np.arange(first, min(first + step, count)) for first in range(0, count, step))

    def _left(self, a: Sample) -> Floats:
        k = (
            GramMatrix(self.kernel, *match([self._x, a]))
            .store(Control())
            .T.astype(np.float64, copy=False)
        )
        weighted: Floats = (
            (k - k.mean(axis=1, keepdims=True)) / len(self._x)
            if self._weights is None
            else k @ self._weights
        )
        return weighted

    def _right(self, b: Sample) -> Floats:
        return GramMatrix(self.kernel_y, *match([self._y, b])).store(Control()).T

    def __repr__(self) -> str:
        return f"JointWitness(kernel={self.kernel!r}, kernel_y={self.kernel_y!r})"
