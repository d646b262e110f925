"""A kernel's weighted means within x, within y and between them, with their derivatives.

Each is a ratio f = pᵀKq / pᵀMq, where M is all ones. Within a sample, K and M may lack a diagonal.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels import Kernel, encode
from .._native import core
from .._runtime import Control
from .._samples import Sample
from .._samples.reading import read_companion
from .._types import Floats
from .operands import Operand, Variable

_REGIONS = (0, 0), (1, 1), (0, 1)


class _Region(NamedTuple):
    """The pairs between two variables. Without `b`, they are those of distinct rows of `a`."""

    kernel: tuple[object, bool]
    a: Variable
    b: Variable | None
    control: Control

    def mass(self, q: Floats) -> Floats | float:
        """Mq."""
        return q.sum() - q if self.b is None else float(q.sum())

    def pull(self, *forms: tuple[Floats, Floats]) -> list[tuple[Floats, Floats]]:
        """Kq and Kᵀp for each pair (p, q). The gradient of Σ pᵀKq is added to the variables'."""
        sums = [(np.zeros(len(p)), np.zeros(len(q))) for p, q in forms]
        parts = [(p, q, kq, kp) for (p, q), (kq, kp) in zip(forms, sums, strict=True)]
        if self.b is None:  # the core takes the upper triangle
            parts += [(q, p, kp, kq) for p, q, kq, kp in parts]
        spec, single = self.kernel
        core.bilinear_gradient(spec, self.a, self.b, parts, single, self.control)  # type: ignore[arg-type]
        return sums

    def mean(self, p: Floats, q: Floats, factor: float) -> tuple[float, Floats, Floats]:
        """f, and the gradients of factor × f by p and by q."""
        total = np.sum(p * self.mass(q))
        ((kq, kp),) = self.pull((factor / total * p, q))
        f = np.sum(p * kq) / total
        return f, factor / total * (kq - f * self.mass(q)), kp - factor / total * f * self.mass(p)

    def mean_along(
        self, p: Floats, q: Floats, factor: float, dp: Floats, dq: Floats
    ) -> tuple[float, Floats, Floats]:
        """The derivative of all that `mean` finds, as p and q move along dp and dq.

        With p over the total mass, f = pᵀKq, and so df = dpᵀKq + pᵀK dq.
        """
        total = np.sum(p * self.mass(q))
        growth = np.sum(dp * self.mass(q) + p * self.mass(dq)) / total
        p, dp = p / total, (dp - growth * p) / total
        (kq, kdp), (kdq, _) = self.pull((factor * dp, q), (factor * p, dq))
        f, df = np.sum(p * kq), np.sum(dp * kq + p * kdq)
        by_p = kdq - df * self.mass(q) - f * self.mass(dq) - growth * (kq - f * self.mass(q))
        return df, factor / total * by_p, kdp - factor * (df * self.mass(p) + f * self.mass(dp))


class Means:
    """Its methods find the three means, and give the operands the gradient of factors · means."""

    def __init__(
        self,
        operands: Sequence[Operand],
        samples: Sequence[Sample],
        kernel: Kernel,
        *,
        diagonal: bool = False,
    ) -> None:
        (spec,), tables, single = encode([kernel], *samples)
        self._encoded, self._kernel = (spec, single), kernel
        self._samples, self._diagonal = samples, diagonal
        self._variables = list(map(Operand.variable, operands, samples, 2 * [kernel], tables))

    def plain(self, factors: Floats, control: Control) -> Floats:
        ones = [np.ones(len(sample)) for sample in self._samples]
        return self._sum(ones, None, factors, [None, None], control)

    def weighted(self, operands: Sequence[Operand], factors: Floats, control: Control) -> Floats:
        weights, rates, gradients = [], [], []
        for operand, sample in zip(operands, self._samples, strict=True):
            given = np.ones(len(sample) + sample.omitted) if operand.rows is None else operand.rows
            values = read_companion(given, sample, "weights").dense()[:, 0]
            rate = operand.direction
            rate = 0 * values if rate is None else Operand.at_rows(rate, sample)[:, 0].astype(float)
            weights.append(values)
            rates.append(rate)
            gradients.append(operand.reserve(sample, self._kernel, 1))
        moving = any(operand.direction is not None for operand in operands)
        return self._sum(weights, rates if moving else None, factors, gradients, control)

    def _sum(
        self,
        weights: Sequence[Floats],
        rates: Sequence[Floats] | None,
        factors: Floats,
        gradients: Sequence[Floats | None],
        control: Control,
    ) -> Floats:
        means = np.zeros(3)
        moves = [bool(variable.direction) for variable in self._variables]
        is_plain = not any(moves) and rates is None
        # Along directions, the rows' movement and the weights' each add a term.
        for k, ((i, j), part) in enumerate(control.each(_REGIONS)):
            terms = []
            if is_plain or moves[i] or moves[j]:
                region = self._region(self._variables, i, j, part)
                terms.append(region.mean(weights[i], weights[j], factors[k]))
            if rates:
                region = self._region(
                    [v._replace(direction=()) for v in self._variables], i, j, part
                )
                terms.append(
                    region.mean_along(weights[i], weights[j], factors[k], rates[i], rates[j])
                )
            for mean, *by_weights in terms:
                means[k] += mean
                for gradient, slopes in zip((gradients[i], gradients[j]), by_weights, strict=True):
                    if gradient is not None:
                        gradient[:, 0] += slopes
        return means

    def _region(self, variables: Sequence[Variable], i: int, j: int, control: Control) -> _Region:
        other = None if i == j and not self._diagonal else variables[j]
        return _Region(self._encoded, variables[i], other, control)
