"""Weighted sums of kernel functions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import _checks
from ._types import Data, Floats
from .kernels import Kernel
from .matrices import GramMatrix
from .runtime import Control
from .samples import Sample, match, read_query


@dataclass(frozen=True, eq=False, repr=False)
class Embedding:
    """The function f(z) = Σ wᵢ k(xᵢ, z), such as the witness of a test.

    Attributes
    ----------
    weights : ndarray
        The wᵢ, of either sign.
    kernel : Kernel
        The resolved kernel.

    Examples
    --------
    >>> witness = mm.mmd_test([0, 1, 2, 3], [5, 6, 7, 8], kernel=mm.Gaussian(1.0)).witness
    >>> witness([1.5, 4, 6.5]).round(3) + 0
    array([ 0.603,  0.   , -0.603])
    """

    _sample: Sample
    weights: Floats
    kernel: Kernel

    def __post_init__(self) -> None:
        self.weights.flags.writeable = False

    @property
    def points(self) -> Any:
        """The rows xᵢ."""
        return self._sample.export()

    def __call__(self, z: Data, *, progress: bool | None = None) -> Floats:
        """Evaluate at each row of `z`, in O(len(z) · len(points) · d) time and linear memory."""
        return self._at(read_query(z, "z", self._sample), progress)

    def _at(self, z: Sample, progress: bool | None = None) -> Floats:
        matrix = GramMatrix(self.kernel, *match([self._sample, z]))
        with Control("embedding", progress) as control:
            values = matrix.multiply(self.weights[:, None], control, transpose=True)[:, 0]
        _checks.no_overflow(values, self.kernel)
        return values

    def __repr__(self) -> str:
        return f"Embedding({len(self._sample):,} points, kernel={self.kernel!r})"
