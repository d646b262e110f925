"""Stein kernels, whose mean is zero under a density that is known only by its score."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._runtime import require_memory
from .._samples import Sample
from .._samples.lazy import require_fixed_order
from .._samples.matching import in_order
from .._samples.reading import read_companion, read_unchecked
from .._types import Data, Floats, Seed
from .base import BANDWIDTH_ROWS, Kernel, Scaled, Sum, check_kernel
from .defaults import spreads_of
from .encoding import DOT, PRODUCT, SQUARED_EUCLIDEAN, SUM, Encoder, Metric, Positions, Spec, leaf
from .radial import InverseMultiquadric, _Radial


class Scored(NamedTuple):
    """Rows beside the gradients of log p at them."""

    rows: Sample

    @classmethod
    def read(cls, x: Sample, score: Data) -> Scored:
        for j, column in enumerate(x.columns):
            if column.levels is not None:
                raise TypeError(
                    f"a score is a gradient by numbers, but column {x.title(j)!r} of {x.name} "
                    f"holds {column.contents()}"
                )
        require_memory(96 * len(x) * x.width, "a Stein kernel on dense rows", "take fewer rows")
        values, owner = x.dense(), x
        if callable(score):
            score = score(values.ravel().copy() if x.flat else values.copy())
            owner = Sample(values, x.name)
        shape = (len(owner) + owner.omitted, x.width)
        if np.isscalar(score) or score is None:
            raise TypeError(f"score must give a gradient for each row of x, not {score!r:.60}")
        require_fixed_order(score, "score")
        scores = read_unchecked(score, "score")
        if scores.values.shape != shape:
            raise ValueError(
                f"score must have the shape of x, {shape}, with the gradient of log p at each row, "
                f"but it has shape {scores.values.shape}"
            )
        if scores.has_labels:
            raise TypeError("score must hold numbers")
        if set(scores.names) == set(x.names):
            scores = in_order([x, scores])[1]
        scores = read_companion(replace(scores, values=scores.dense()), owner, "score")
        return cls(Sample(np.hstack([values, scores.values]), x.name, origin=x.origin))

    def under(self, kernel: Kernel | None, standardize: bool, rng: Seed) -> tuple[Kernel, Stein]:
        """The resolved kernel, by default an inverse multiquadric, and its Stein kernel."""
        some = self.rows.thinned(4 * BANDWIDTH_ROWS)
        values, scores = np.hsplit(some.values, 2)
        x = Sample(values, some.name)
        units = spreads_of(x) if kernel is None and standardize else np.ones(x.width)
        centre = np.median(values, axis=0)
        scaled = Sample((values - centre) / units, x.name)
        base = InverseMultiquadric() if kernel is None else check_kernel(kernel)
        _terms(base)
        base = base._resolve_on([scaled], rng)
        base._check_fits(scaled)
        sizes = [np.median(np.abs(own).max(axis=1)) for own in (scaled.values, scores * units)]
        balance = float(np.sqrt(sizes[1]) / np.sqrt(sizes[0])) if min(sizes) > 0 else 1.0
        stein = Stein(base, centre, units, balance)
        if isinstance(base, InverseMultiquadric) and kernel is None:
            widths = units * np.asarray(base.bandwidth)
            base = InverseMultiquadric(widths if np.ptp(widths) else widths[0])
        return base, stein


@dataclass(frozen=True, eq=False, repr=False)
class Stein(Kernel):
    """The Langevin Stein kernel, on `Scored` rows.

    For k = f(q), with q = Δxᵀ Λ Δx and scores s and t, it is
    f s·t − 2 f′ (Δsᵀ Λ Δx + tr Λ) − 4 f″ ‖Λ Δx‖².
    """

    kernel: Kernel
    #: The kernel reads (x − centre) / units, whose score is s · units.
    centre: Floats
    units: Floats
    #: c, which gives the two terms of c x ± s / c one size.
    balance: float

    def __repr__(self) -> str:
        return "the Stein kernel"

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        terms = [self._of(radial, weight, encoder) for radial, weight in _terms(self.kernel)]
        return Spec(SUM, parts=[part for term in terms for part in term])

    def _of(self, radial: _Radial, weight: float, encoder: Encoder) -> list[Spec]:
        widths = np.broadcast_to(radial.bandwidth, self.units.shape)
        c, trace = self.balance, float(np.sum(widths**-2.0))

        def metric(
            key: str, make: Callable[[Floats, Floats], Floats], kind: int = SQUARED_EUCLIDEAN
        ) -> Metric:
            def tables() -> list[Floats]:
                halves = (np.hsplit(sample.values, 2) for sample in encoder.samples)
                return [make((x - self.centre) / self.units, s * self.units) for x, s in halves]

            return Metric(kind, encoder.table((key, radial.bandwidth), tables))

        def affine(of: Metric, factor: float, offset: float = 0.0) -> Spec:
            return leaf(of, "affine", (offset / factor,))._replace(weight=factor)

        q = metric("rows", lambda x, _: x / widths)
        # By polarisation, 4 Δsᵀ Λ Δx is the difference of two squared distances.
        plus = affine(metric("plus", lambda x, s: (c * x + s / c) / widths), 0.25, trace)
        minus = affine(metric("minus", lambda x, s: (c * x - s / c) / widths), -0.25)
        partners = [
            leaf(metric("scores", lambda _, s: s, DOT), "identity"),
            Spec(SUM, parts=[plus, minus]),
            affine(metric("steps", lambda x, _: x / widths**2), 1.0)
            if np.ptp(widths)
            else affine(q, float(widths[0] ** -2.0)),
        ]
        parts, profile = [], radial._with_bandwidth(1.0)
        for order, (partner, sign) in enumerate(zip(partners, (1, -2, -4), strict=True)):
            if order:
                factor, profile = profile._derivative()
                weight *= factor
            own = leaf(q, *profile._profile(), (profile.bandwidth,))
            parts.append(Spec(PRODUCT, sign * weight, [own, partner]))
        return parts


def _terms(kernel: Kernel, weight: float = 1.0) -> list[tuple[_Radial, float]]:
    if isinstance(kernel, Sum):
        return [term for part in kernel.parts for term in _terms(part, weight)]
    if isinstance(kernel, Scaled):
        return _terms(kernel.kernel, weight * kernel.factor)
    if not (isinstance(kernel, _Radial) and kernel._twice_differentiable):
        raise ValueError(
            "a Stein kernel needs a smooth radial kernel on all the columns: InverseMultiquadric, "
            f"RationalQuadratic, Gaussian, Matern with nu above 2, or a sum, not {kernel!r:.200}"
        )
    return [(kernel, weight)]
