"""Kernel ridge regression as a linear map, whatever is regressed.

A prediction at x is k(x, centres) M v, where v holds the targets' sums against the centres.
Exactly, the centres are the rows, v the targets and M = (K + nλI)⁻¹. At low rank the centres are
pivots with Cholesky factor L, and M = L⁻ᵀ (ΨᵀΨ + nλI)⁻¹ L⁻¹ for their features Ψ.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._kernels import GramMatrix, Kernel, encode
from .._linalg import eigh, product, solve_rows
from .._lowrank.basis import Basis
from .._native import core
from .._runtime import CHUNK_VALUES, Control, require_memory
from .._samples import Block, Sample, host_of
from .._types import Array, Floats, Integers

_NEWTON_STEPS = 12
_LEVERAGE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Smoother:
    kernel: Kernel
    x: Sample
    #: λ, raised if need be to where rounding cannot make the system singular.
    ridge: float
    #: None if it is exact.
    basis: Basis | None
    #: The Cholesky factor of the system, or with `inverted` the inverse itself.
    system: Floats
    #: Each row's importance, of mean one. None if they are equal.
    importance: Floats | None = None
    inverted: bool = False

    @classmethod
    def exact(cls, kernel: Kernel, x: Sample, ridge: float, control: Control) -> Smoother:
        n = len(x)
        require_exact_memory(n)
        ridge = max(ridge, _least_ridge(GramMatrix(kernel, x).diagonal().mean()))
        (spec,), (rows,), _ = encode([kernel], x)
        lower = np.zeros((n, n))
        _require_factor(core.factor_gram(spec, rows, n * ridge, lower, control), kernel)
        return cls(kernel, x, ridge, None, lower)

    @classmethod
    def low_rank(
        cls,
        basis: Basis,
        x: Sample,
        ridge: float,
        control: Control,
        importance: Floats | None = None,
        *,
        squared: bool = False,
    ) -> Smoother:
        """With `squared`, (C + λ)⁻¹ becomes (C² + λ²)⁻¹ C, which allows negative importances."""
        if basis.rank == 0:
            return cls(basis.kernel, x, ridge, basis, np.zeros((0, 0)), importance)
        add = partial(_add_covariance, basis, importance)
        (system,) = host_of([x]).accumulate(add, [x], [(basis.rank, basis.rank)], control)
        ridge = max(ridge, _least_ridge(np.abs(np.diag(system)).sum() / len(x)))
        if squared:
            values, vectors = eigh(system)
            system = product(vectors * (values / (values**2 + (len(x) * ridge) ** 2)), vectors.T)
        else:
            system[np.diag_indices(basis.rank)] += len(x) * ridge
            _require_factor(core.factor_symmetric(system, basis.rank, Control()), basis.kernel)
        return cls(basis.kernel, x, ridge, basis, system, importance, squared)

    @property
    def centres(self) -> Sample:
        return self.x if self.basis is None else self.basis.points

    @property
    def masses(self) -> Floats:
        """The rows' weights in the marginal distribution."""
        return (np.ones(len(self.x)) if self.importance is None else self.importance) / len(self.x)

    def coefficients(self, targets: Floats) -> Floats:
        """For each column of targets, one at each centre."""
        targets = targets if self.importance is None else self.importance[:, None] * targets
        if self.basis is not None:
            targets = self._gram(self.x).multiply(targets, Control())
        return self._solve(targets.T).T

    def cell_coefficients(self, cell_of_row: Integers, cells: int) -> Floats:
        """`coefficients` for the indicator of each cell, without a matrix of rows by cells."""
        from scipy.sparse import csr_array

        require_memory(
            24 * cells * len(self.centres),
            f"a model of {cells:,} distinct values",
            "lower the rank",
        )
        n = len(self.x)
        importance = np.ones(n) if self.importance is None else self.importance
        indicators = csr_array((importance, cell_of_row, np.arange(n + 1)), (n, cells))
        if self.basis is None:
            return self._solve(indicators.T.toarray()).T
        sums = np.zeros((cells, self.basis.rank))
        for rows in self.x.chunks(CHUNK_VALUES // max(self.basis.rank, 1)):
            block: Any = self._gram(self.x.take(rows)).store(Control())
            sums += indicators[rows].T @ block.T
        return self._solve(sums).T

    def predict(self, coefficients: Floats, queries: Sample, control: Control) -> Floats:
        return self._gram(queries).multiply(coefficients, control, transpose=True)

    def weights(self, queries: Sample, masses: Floats) -> Floats:
        """Each row's weight in the sum of the predictions at `queries` times `masses`."""
        weights = self._solve(self._gram(queries).multiply(masses[:, None], Control()).T).T
        if self.basis is not None:
            weights = self.predict(weights, self.x, Control())
        return weights[:, 0] if self.importance is None else self.importance * weights[:, 0]

    def positive_weights(self, queries: Sample, masses: Floats) -> Floats:
        """`weights`, solved for under the constraint that none is negative. It needs a basis.

        Cutting negative weights off afterwards would leave the ripples that they cancel. This is
        Newton's method on the dual: each step refits on the rows whose weight came out positive.
        """
        assert self.basis is not None
        sums = self._gram(queries).multiply(masses[:, None], Control()).T
        smoother, base = self, len(self.x) * self.masses
        for _ in range(_NEWTON_STEPS):
            weights = base * self.predict(smoother._solve(sums).T, self.x, Control())[:, 0]
            if -weights[weights < 0].sum() < 1e-3 and smoother is self:
                break
            active = base * (weights > 0)
            if smoother is not self and np.abs(weights[active != smoother.importance]).sum() < 0.02:
                break
            smoother = Smoother.low_rank(self.basis, self.x, self.ridge, Control(), active)
        return np.maximum(weights, 0)

    def leverages(self, rows: Integers) -> Floats:
        """The weight of each of some rows in its own prediction."""
        if self.basis is None:
            own = 1 - len(self.x) * self.ridge * self.inverse_diagonal[rows]
        else:
            own = np.zeros(len(rows))
            for some in np.array_split(np.arange(len(rows)), len(rows) // _LEVERAGE_ROWS + 1):
                features = self.basis.features(self.x.take(rows[some]))
                if self.inverted:
                    own[some] = np.sum(features * product(features, self.system), axis=1)
                else:
                    own[some] = np.sum(solve_rows(self.system, features) ** 2, axis=1)
            own *= 1 if self.importance is None else self.importance[rows]
        return np.clip(own, 0, 1 - 1e-9)

    @cached_property
    def inverse_diagonal(self) -> Floats:
        """Of an exact smoother's M."""
        return core.inverse_diagonal(self.system, len(self.system), Control())

    def _gram(self, rows: Sample) -> GramMatrix:
        return GramMatrix(self.kernel, self.centres, rows, double=True)

    def _solve(self, rows: Array) -> Floats:
        """M v for each row v."""
        rows = rows if self.basis is None else self.basis.solve(rows)
        if self.inverted:
            rows = product(rows, self.system)
        else:
            rows = solve_rows(self.system, solve_rows(self.system, rows), transposed=True)
        return rows if self.basis is None else self.basis.solve(rows, transposed=True)


def _add_covariance(
    basis: Basis, importance: Floats | None, block: Block, sums: list[Floats], control: Control
) -> None:
    (spec,), (pivots, rows), _ = encode([basis.kernel], basis.points, block.rows)
    weights = None if importance is None else importance[block.first :][: len(block.rows)]
    own = np.empty_like(sums[0])
    core.feature_covariance(spec, pivots, basis.lower, rows, weights, own, control)
    sums[0] += own


def require_exact_memory(n: int) -> None:
    require_memory(8 * n * n, f"an exact solve on {n:,} rows", "pass rank='auto' or a number")


def _least_ridge(scale: float) -> float:
    return 16 * sys.float_info.epsilon * float(scale) or 1.0


def _require_factor(found: bool, kernel: Kernel) -> None:
    if not found:
        raise ValueError(
            f"{kernel!r:.200} is not positive definite on these rows, or overflows: a larger "
            "ridge may do"
        )
