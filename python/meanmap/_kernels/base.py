"""What every kernel can do, and the kernels that are made of others."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import _checks
from .._samples import Reads, Sample, read_matched, subsample
from .._types import Data, Floats, NanPolicy, Seed
from .encoding import PRODUCT, SUM, Encoder, Positions, Spec, encode

#: The most rows that a bandwidth is chosen from.
BANDWIDTH_ROWS = 1000
_ORIGIN_ROWS = 15


class Pullback(NamedTuple):
    #: Of the table.
    width: int
    to_rows: Callable[[Floats], Floats]


class Kernel(ABC):
    """A similarity k(x, y) between two rows.

    Kernels are immutable. ``k1 + k2``, ``k1 * k2``, ``0.5 * k`` and ``k.on(columns)`` are kernels
    too, and parts that measure the same distance compute it once.

    Examples
    --------
    >>> kernel = mm.Gaussian(2.0).on([0, 1]) * mm.Delta().on(2)
    >>> mm.gram([[0, 0, 7], [0, 2, 7], [0, 0, 8]], kernel=kernel).round(3)
    array([[1.   , 0.607, 0.   ],
           [0.607, 1.   , 0.   ],
           [0.   , 0.   , 1.   ]])
    """

    __array_ufunc__: ClassVar[None] = None  # so that a NumPy scalar times a kernel is a kernel

    @property
    def characteristic(self) -> bool:
        """Whether it is known to tell any two distributions apart, on the columns that it reads."""
        return False

    @property
    def positive_definite(self) -> bool:
        """Whether every Gram matrix is positive semidefinite. Only `Energy` makes it false."""
        return all(part.positive_definite for part in self._parts)

    @property
    def resolved(self) -> bool:
        """Whether all its bandwidths are numbers."""
        return all(part.resolved for part in self._parts)

    def resolve(self, *samples: Data, nan_policy: NanPolicy = "raise") -> Kernel:
        """Replace each ``"median"`` bandwidth by its value on the pooled samples.

        That is the median of the non-zero distances among at most 1,000 rows, drawn from a fixed
        seed, or 1 if there are none. It costs O(1000² d) at most.

        Examples
        --------
        >>> mm.Gaussian().resolve([0, 1], [3])
        Gaussian(bandwidth=2.0)
        """
        if not samples:
            raise TypeError("resolve needs at least one sample")
        named = {f"sample {i}": sample for i, sample in enumerate(samples)}
        return self._resolve_on(read_matched(nan_policy, self._reads, **named))

    def on(self, columns: int | str | Iterable[int | str]) -> Kernel:
        """The same kernel on some columns only: integers are positions, and strings are names.

        Examples
        --------
        >>> mm.gram([[1, 5], [2, 6]], kernel=mm.Linear().on(0))
        array([[1., 2.],
               [2., 4.]])
        """
        return On(self, _checks.columns(columns))

    def __add__(self, other: Kernel) -> Kernel:
        return Sum.of(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> Kernel:
        return self if other == 0 else NotImplemented  # for sum(kernels)

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Real):
            return Scaled(self, _checks.positive(other, "a kernel's factor"))
        return Product.of(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def _set(self, **fields: Any) -> None:
        """Store checked arguments during construction."""
        self.__dict__.update(fields)

    @property
    def _parts(self) -> Sequence[Kernel]:
        return ()

    @property
    def _stationary(self) -> bool:
        """Whether it depends on x − y alone."""
        return bool(self._parts) and all(part._stationary for part in self._parts)

    @property
    def _discrete(self) -> bool:
        """Whether it asks only if values are equal."""
        return bool(self._parts) and all(part._discrete for part in self._parts)

    @property
    def _bound(self) -> float:
        """An upper bound on k(x, x), which is infinite where none is known."""
        return 1.0 if self._stationary else math.inf

    def _check_fits(self, sample: Sample) -> None:
        """Refuse at once a sample that the kernel cannot read."""
        encode([self], sample.head(1))

    @property
    def _supplied(self) -> bool:
        """Whether a user supplies some of its values, which may then be indefinite."""
        return any(part._supplied for part in self._parts)

    @property
    def _differentiable(self) -> bool:
        """Whether it has a derivative by the rows that is known, and not zero everywhere."""
        varies = any(part._differentiable for part in self._parts) or not self._parts
        return varies and not (self._supplied or self._maps or self._discrete)

    @property
    def _maps(self) -> bool:
        """Whether some of it reads a table that is made from the rows, and not their own values."""
        return self._counts or any(part._maps for part in self._parts)

    def _pullback(self, sample: Sample) -> Pullback | None:
        """How a gradient by the table that it reads becomes one by the rows, if that is known."""
        return Pullback(sample.width, np.asarray) if self._differentiable else None

    def _has_seen(self, sample: Sample) -> bool:
        """Whether some of it was learnt from some of these rows."""
        return any(part._has_seen(sample) for part in self._parts)

    @property
    def _counts(self) -> bool:
        """Whether some of it reads text."""
        return any(part._counts for part in self._parts)

    @property
    def _reads(self) -> Reads:
        """The columns that it looks at, or None for all."""
        return _union(self._parts) if self._parts else None

    @property
    def _linear(self) -> bool:
        """Whether it is a sum with a linear term."""
        return any(part._linear for part in self._parts)

    def _centred(self, samples: Sequence[Sample]) -> Kernel:
        """A kernel with the same MMD and HSIC, whose linear terms are centred against rounding."""
        if not self._linear or samples[0].sparse:
            return self
        return self._about(subsample(samples, _ORIGIN_ROWS, 0))

    def _about(self, rows: Sample) -> Kernel:
        return self

    def _resolve_on(self, samples: Sequence[Sample], rng: Seed = 0) -> Kernel:
        return self if self.resolved else resolve_together([self], samples, rng)[0]

    def _resolve(self, rows: Sample) -> Kernel:
        return self

    @abstractmethod
    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        """The kernel as the core reads it, with the tables that it needs added to `encoder`."""


def check_kernel(kernel: object, name: str = "kernel") -> Kernel:
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"{name} must be a kernel such as meanmap.Gaussian(), not {kernel!r:.60}; "
            "Custom wraps a function and Precomputed a matrix"
        )
    return kernel


def resolve_together(
    kernels: Sequence[Kernel], samples: Sequence[Sample], rng: Seed
) -> list[Kernel]:
    """Resolve each kernel on one draw of the pooled rows."""
    if all(kernel.resolved for kernel in kernels):
        return list(kernels)
    rows = subsample(samples, BANDWIDTH_ROWS, rng)
    return [kernel._resolve(rows) for kernel in kernels]


def reads_of(kernels: Sequence[Kernel] | Kernel | None) -> Reads:
    """What a user's kernels read. With none, the defaults read every column."""
    if isinstance(kernels, Kernel):
        return kernels._reads
    listed = kernels if isinstance(kernels, Sequence) else ()
    return _union(listed) if listed and all(isinstance(k, Kernel) for k in listed) else None


def columns_read(kernels: Sequence[Kernel] | None, sample: Sample) -> list[int]:
    return sample.among(reads_of(kernels))


def _union(kernels: Iterable[Kernel]) -> Reads:
    columns: frozenset[int | str] = frozenset()
    for kernel in kernels:
        if (reads := kernel._reads) is None:
            return None
        columns |= reads
    return columns


def _operand(kernel: Kernel, *bracketed: type) -> str:
    return f"({kernel!r})" if isinstance(kernel, bracketed) else repr(kernel)


@dataclass(frozen=True, repr=False)
class _Combination(Kernel):
    parts: tuple[Kernel, ...]

    _form: ClassVar[int]

    @classmethod
    def of(cls, *kernels: Kernel) -> Kernel:
        parts = tuple(p for k in kernels for p in (k.parts if isinstance(k, cls) else [k]))
        return cls(parts) if len(parts) > 1 else parts[0]

    @property
    def _parts(self) -> Sequence[Kernel]:
        return self.parts

    def _resolve(self, rows: Sample) -> Kernel:
        return replace(self, parts=tuple(part._resolve(rows) for part in self.parts))

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return Spec(self._form, parts=[part._describe(encoder, columns) for part in self.parts])


class Sum(_Combination):
    _form = SUM

    def _about(self, rows: Sample) -> Kernel:
        return replace(self, parts=tuple(part._about(rows) for part in self.parts))

    @property
    def _bound(self) -> float:
        return sum(part._bound for part in self.parts)

    @property
    def characteristic(self) -> bool:
        return any(part.characteristic and part._reads == self._reads for part in self.parts)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


@dataclass(frozen=True, repr=False)
class Product(_Combination):
    _form = PRODUCT

    def __post_init__(self) -> None:
        if not self.positive_definite:
            raise ValueError(
                "Energy is only conditionally positive definite, so it cannot be part of a product"
            )

    @property
    def characteristic(self) -> bool:
        # A stationary factor only widens the spectrum of the others.
        strong = [part for part in self.parts if part.characteristic]
        harmless = all(p.characteristic or p._stationary for p in self.parts)
        return _union(strong) == self._reads and harmless

    @property
    def _linear(self) -> bool:
        return False

    @property
    def _bound(self) -> float:
        return math.prod(part._bound for part in self.parts)

    def __repr__(self) -> str:
        return " * ".join(_operand(part, Sum) for part in self.parts)


@dataclass(frozen=True, repr=False)
class _Wrapper(Kernel):
    kernel: Kernel

    @property
    def characteristic(self) -> bool:
        return self.kernel.characteristic

    @property
    def _parts(self) -> Sequence[Kernel]:
        return (self.kernel,)


@dataclass(frozen=True, repr=False)
class Scaled(_Wrapper):
    factor: float

    @property
    def _bound(self) -> float:
        return self.factor * self.kernel._bound

    def _resolve(self, rows: Sample) -> Kernel:
        return replace(self, kernel=self.kernel._resolve(rows))

    def _about(self, rows: Sample) -> Kernel:
        return replace(self, kernel=self.kernel._about(rows))

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        spec = self.kernel._describe(encoder, columns)
        return spec._replace(weight=spec.weight * self.factor)

    def __repr__(self) -> str:
        return f"{self.factor!r} * {_operand(self.kernel, Sum)}"


@dataclass(frozen=True, repr=False)
class On(_Wrapper):
    columns: tuple[int | str, ...]

    @property
    def _bound(self) -> float:
        return self.kernel._bound

    @property
    def _reads(self) -> Reads:
        inner = self.kernel._reads
        if inner is None:
            return frozenset(self.columns)
        width = len(self.columns)
        if any(not isinstance(c, str) and not -width <= c < width for c in inner):
            return frozenset(self.columns)  # `_describe` says what is wrong
        return frozenset(c if isinstance(c, str) else self.columns[c] for c in inner)

    def _resolve(self, rows: Sample) -> Kernel:
        return replace(self, kernel=self.kernel._resolve(rows.select(rows.positions(self.columns))))

    def _about(self, rows: Sample) -> Kernel:
        return replace(self, kernel=self.kernel._about(rows.select(rows.positions(self.columns))))

    def _pullback(self, sample: Sample) -> Pullback | None:
        if not self._maps:
            return super()._pullback(sample)
        positions = list(sample.positions(self.columns))
        if (inner := self.kernel._pullback(sample.select(positions))) is None:
            return None

        def to_rows(gradient: Floats) -> Floats:
            whole = np.zeros(sample.values.shape)
            np.add.at(whole.T, positions, inner.to_rows(gradient).T)
            return whole

        return Pullback(inner.width, to_rows)

    def _has_seen(self, sample: Sample) -> bool:
        return self.kernel._has_seen(sample.select(sample.positions(self.columns)))

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return self.kernel._describe(encoder, encoder.samples[0].positions(self.columns, columns))

    def __repr__(self) -> str:
        return f"{_operand(self.kernel, _Combination, Scaled)}.on({list(self.columns)!r})"
