"""Some targets' regression by a smoother."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._embedding.distribution import Cells
from .._runtime import CHUNK_VALUES, Control
from .._samples import Sample
from .._types import Floats, Integers
from .smoother import Smoother


@dataclass(frozen=True, eq=False)
class Regression:
    """Targets predicted around their means."""

    smoother: Smoother
    coefficients: Floats
    means: Floats

    @classmethod
    def of(cls, smoother: Smoother, targets: Floats) -> Regression:
        means = np.einsum("i,ij->j", smoother.masses, targets)
        return cls(smoother, smoother.coefficients(targets - means), means)

    @classmethod
    def of_cells(cls, smoother: Smoother, cells: Cells, *, cumulative: bool) -> Regression:
        means = cells.totals(smoother.masses)
        coefficients = smoother.cell_coefficients(cells.of_row, len(means))
        coefficients -= np.outer(coefficients.sum(axis=1), means)
        if cumulative:
            return cls(smoother, np.cumsum(coefficients, axis=1), np.cumsum(means))
        return cls(smoother, coefficients, means)

    def held_out_errors(self, rows: Integers, targets: Floats, leverages: Floats) -> Floats:
        """Leave-one-out, at some of the smoother's rows, from their targets and leverages."""
        smoother = self.smoother
        if smoother.basis is None:  # free of cancellation, however small the ridge
            return self.coefficients[rows] / smoother.inverse_diagonal[rows, None]
        return (targets - self(smoother.x.take(rows), Control())) / (1 - leverages[:, None])

    def __call__(
        self, queries: Sample, control: Control, finish: Callable[[Floats], Floats] = np.asarray
    ) -> Floats:
        parts = []
        for rows in queries.chunks(CHUNK_VALUES // (len(self.means) + queries.width)):
            step = control.part(rows[0], len(rows), len(queries))
            centred = self.smoother.predict(self.coefficients, queries.take(rows), step)
            parts.append(finish(centred + self.means))
        values = np.concatenate(parts)
        _checks.no_overflow(values, self.smoother.kernel)
        return values
