"""Kernels that are a function of the dot product."""

from __future__ import annotations

from dataclasses import dataclass

from .. import _checks
from .base import Kernel
from .encoding import DOT, Encoder, Positions, Spec, leaf


@dataclass(frozen=True)
class Linear(Kernel):
    """The kernel x·y, at O(d) a pair. It sees only the means.

    Examples
    --------
    >>> mm.gram([[1, 2]], [[3, 4]], kernel=mm.Linear())
    array([[11.]])
    """

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return leaf(encoder.numbers(DOT, columns, self), "identity")


@dataclass(frozen=True)
class Polynomial(Kernel):
    """The kernel (scale · x·y + offset)^degree, at O(d) a pair. It sees moments up to its degree.

    Parameters
    ----------
    degree : int
        At least 1.
    scale : float
        Positive.
    offset : float
        Zero or positive.

    Examples
    --------
    >>> mm.gram([[1, 2]], [[3, 4]], kernel=mm.Polynomial(2))
    array([[144.]])
    """

    degree: int
    scale: float = 1.0
    offset: float = 1.0

    def __post_init__(self) -> None:
        self._set(
            degree=_checks.count(self.degree, "degree"),
            scale=_checks.positive(self.scale, "scale"),
            offset=_checks.number(self.offset, "offset"),
        )
        if self.offset < 0:
            raise ValueError(f"offset must not be negative, not {self.offset}")

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return leaf(
            encoder.numbers(DOT, columns, self),
            "polynomial",
            (self.degree, self.scale, self.offset),
        )


@dataclass(frozen=True)
class ExponentialDot(Kernel):
    """The kernel exp(scale · x·y), at O(d) a pair. Its mean is the moment-generating function.

    It is characteristic among distributions for which that function exists.

    Parameters
    ----------
    scale : float
        Positive.

    Examples
    --------
    >>> mm.gram([1], [0, 1], kernel=mm.ExponentialDot()).round(4)
    array([[1.    , 2.7183]])
    """

    scale: float = 1.0

    def __post_init__(self) -> None:
        self._set(scale=_checks.positive(self.scale, "scale"))

    @property
    def characteristic(self) -> bool:
        return True

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return leaf(encoder.numbers(DOT, columns, self), "exponential", (self.scale,))


@dataclass(frozen=True)
class Wave(Kernel):
    """cos 2π(x·y + phase): no true kernel, but the tile loop makes Fourier features of it."""

    phase: float = 0.0

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return leaf(encoder.numbers(DOT, columns, self), "cosine", (self.phase,))
