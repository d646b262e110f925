"""Which queries lie far outside the training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._embedding import Embedding
from .._kernels import Kernel
from .._samples import Sample, match
from .._types import Array, Floats

#: The kernel summed over the training rows, as a share of k(x, x). For a Gaussian, less than this
#: means that no row lies within 2.4 bandwidths.
_LEAST_SUPPORT = 0.05
_FIRST_LOOK = 128


@dataclass(frozen=True, eq=False)
class Support:
    x: Sample
    #: A bounded kernel that measures nearness, or None if there is no such measure.
    kernel: Kernel | None
    #: The columns in which a label that was never seen counts as outside.
    categories: tuple[int, ...]

    def outside(self, queries: Sample) -> Array:
        queries = match([self.x, queries])[1]
        far = np.zeros(len(queries), bool)
        if self.kernel is not None:
            # Most queries are near some row of a small subsample. Only the rest need every row.
            doubtful = np.arange(len(queries))
            for rows in (self.x.thinned(_FIRST_LOOK), self.x):
                if doubtful.size:
                    total = Embedding(rows, np.ones(len(rows)), self.kernel)
                    support = total._at(queries.take(doubtful))
                    doubtful = doubtful[support < _LEAST_SUPPORT * self.kernel._bound]
            far[doubtful] = True
        for j in self.categories:
            far |= ~np.isin(queries.values[:, j], self.x.values[:, j])
        return far


@dataclass(frozen=True, eq=False)
class Ranges:
    """Among many columns, one that is far out hardly adds to a distance. So each is checked too."""

    columns: list[int]
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, x: Sample, kernel: Kernel) -> Ranges:
        """Of the numbers that the kernel reads and that vary, widened by their own lengths."""
        read = [] if x.sparse else [j for j in x.among(kernel._reads) if x.column(j).levels is None]
        ends = [x.values.min(axis=0)[read], x.values.max(axis=0)[read]] if read else [[], []]
        lows, highs = np.array(ends, np.float64)
        with np.errstate(over="ignore"):
            lengths = np.where(highs > lows, highs - lows, np.inf)
            return cls(read, lows - lengths, highs + lengths)

    def outside(self, queries: Sample) -> Array:
        if not self.columns:
            return np.zeros(len(queries), bool)
        values = queries.select(self.columns).dense()
        return np.asarray(np.any((values < self.lows) | (values > self.highs), axis=1))
