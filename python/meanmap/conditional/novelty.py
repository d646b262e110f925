"""Which queries lie far outside the training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..embedding import Embedding
from ..kernels import Kernel
from ..samples import Sample, match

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
            # A few rows vouch for most queries. Only the rest need them all.
            doubtful = np.arange(len(queries))
            for rows in (
                self.x.take(np.arange(0, len(self.x), len(self.x) // _FIRST_LOOK + 1)),
                self.x,
            ):
                if doubtful.size:
                    support = Embedding(rows, np.ones(len(rows)), self.kernel)._at(
                        queries.take(doubtful)
                    )
                    doubtful = doubtful[support < _LEAST_SUPPORT * self.kernel._bound]
            far[doubtful] = True
        for j in self.categories:
            far |= ~np.isin(queries.values[:, j], self.x.values[:, j])
        return far
