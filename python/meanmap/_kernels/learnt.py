"""The kernels that a regression learns: on transformed columns, and with a memory of its rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._linalg import product
from .._runtime import CHUNK_VALUES
from .._samples import Column, Reads, Sample, beside
from .._samples.fingerprint import Fingerprint
from .._samples.gaps import gap_flags
from .._types import Floats
from .base import Kernel, Pullback, _Wrapper
from .encoding import SQUARED_EUCLIDEAN, Encoder, Positions, Spec, leaf

_FENCE = 1e4  # spreads, beyond which a value is an outlier


@dataclass(frozen=True)
class Curve:
    """The rising function slope · u + bent · Σ arcsinh((u − bend) / knee) + offset, over two bends.

    Here u = (value − centre) / (2 half_spread), and stops at a fence.
    """

    centre: float
    half_spread: float
    slope: float = 1.0
    bent: float = 0.0
    first_bend: float = 0.0
    second_bend: float = 0.0
    knee: float = 1.0
    offset: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        u = self._scaled(values)
        if not self.bent:
            return self.slope * u
        bends: Floats = np.arcsinh(self._steps(u)).sum(axis=0)
        return self.slope * u + self.bent * bends + self.offset

    def derivative(self, values: Floats) -> Floats:
        u = self._scaled(values)
        by_u = self.slope + self.bent / self.knee * np.sum(1 / np.hypot(1, self._steps(u)), axis=0)
        return np.where(np.abs(u) < _FENCE, by_u / self.half_spread / 2, 0)

    def _scaled(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((values / 2 - self.centre / 2) / self.half_spread, -_FENCE, _FENCE)

    def _steps(self, u: Floats) -> Floats:
        return np.array([u - self.first_bend, u - self.second_bend]) / self.knee


@dataclass(frozen=True, repr=False)
class Mapped(_Wrapper):
    """A kernel on rows whose columns each pass through a curve, and then all through a matrix."""

    curves: tuple[Curve, ...]
    #: A row for each column. Empty for the identity.
    matrix: tuple[tuple[float, ...], ...] = ()

    @property
    def characteristic(self) -> bool:
        return False

    @property
    def _stationary(self) -> bool:
        return False

    @property
    def _bound(self) -> float:
        return self.kernel._bound

    @property
    def _maps(self) -> bool:
        return True

    def coordinates(self, rows: Sample) -> Floats:
        out = np.empty((len(rows), rows.width))
        for some in rows.chunks(CHUNK_VALUES // rows.width):
            columns = zip(self.curves, rows.take(some).dense().T, strict=True)
            curved = np.array([curve(column) for curve, column in columns]).T
            out[some] = product(curved, np.array(self.matrix)) if self.matrix else curved
        return out

    def _pullback(self, sample: Sample) -> Pullback:
        columns = zip(self.curves, sample.dense().T, strict=True)
        slopes = np.array([curve.derivative(column) for curve, column in columns]).T

        def to_rows(gradient: Floats) -> Floats:
            return slopes * (
                product(gradient, np.array(self.matrix).T) if self.matrix else gradient
            )

        return Pullback(len(self.curves), to_rows)

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        if encoder.width(columns) != len(self.curves):
            raise ValueError(
                f"the kernel was learnt on {len(self.curves)} columns, but reads "
                f"{encoder.width(columns)}"
            )
        encoder.require_numbers(columns, self)

        def make(sample: Sample) -> Sample:
            return Sample(self.coordinates(sample.select(columns) if columns else sample), "")

        return self.kernel._describe(encoder.derived((self, columns), make))

    def __repr__(self) -> str:
        curved = sum(curve.bent != 0 for curve in self.curves)
        mixed = ", mixed=True" if self.matrix else ""
        return f"Mapped({self.kernel!r}, columns={len(self.curves)}, curved={curved}{mixed})"


@dataclass(frozen=True, repr=False)
class TextGaussian(_Wrapper):
    """A Gaussian of the distance between two texts in the feature space of a kernel on text."""

    bandwidth: float

    @property
    def _bound(self) -> float:
        return 1.0

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        metric = self.kernel._describe(encoder, columns).metric
        assert metric is not None
        return leaf(metric._replace(kind=SQUARED_EUCLIDEAN), "gaussian", (), (self.bandwidth,))

    def __repr__(self) -> str:
        return f"TextGaussian({self.kernel!r}, bandwidth={self.bandwidth!r})"


@dataclass(frozen=True, repr=False)
class Learnt(_Wrapper):
    """A kernel that was fitted to some rows' targets, and so cannot test those rows fairly."""

    #: Of the whole rows, and then of the named columns that it reads, if those are fewer.
    fingerprints: tuple[Fingerprint, ...]
    #: The default Gaussian that suited the rows best.
    plain: Kernel
    #: The columns that had gaps, and the names that their flags had, after the other columns.
    flags: tuple[tuple[int | str, str | None], ...] = ()

    @property
    def bandwidth(self) -> Any:
        """That of the plain Gaussian, on columns that are all numbers."""
        return self.plain.bandwidth  # type: ignore[attr-defined]

    @property
    def _bound(self) -> float:
        return self.kernel._bound

    @property
    def _maps(self) -> bool:
        return bool(self.flags) or self.kernel._maps

    @property
    def _numbered(self) -> tuple[Hashable, ...]:
        """The columns' names if some are no strings, since the kernel then goes by position."""
        names = self.fingerprints[0].names
        return () if all(isinstance(name, str) for name in names) else names

    @property
    def _reads(self) -> Reads:
        if (reads := self.kernel._reads) is None or self._numbered:
            return None
        first = self.fingerprints[0].width
        sources = {name or first + k: column for k, (column, name) in enumerate(self.flags)}
        return frozenset(sources.get(column, column) for column in reads)

    def _pullback(self, sample: Sample) -> Pullback | None:
        return None if self.flags else self.kernel._pullback(sample)

    def _has_seen(self, sample: Sample) -> bool:
        return any(fingerprint.found_in(sample) for fingerprint in self.fingerprints)

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        first, (width, names) = encoder.samples[0], (self.fingerprints[0].width, self._numbered)
        flags = gap_flags(first)
        own = [j for j in columns or range(first.width) if j not in flags.values()]
        by_position = any(not isinstance(column, str) for column in self.kernel._reads or ())
        if len(own) != width and (by_position or (self.flags and not first.names)):
            raise ValueError(
                f"the kernel was learnt on {width} columns, but {first.name} has {len(own)}"
            )
        position_of = {first.label(j): j for j in own}
        if names and first.names and set(names) == set(position_of):
            own = [position_of[name] for name in names]
        if not self.flags:
            whole = own == list(range(first.width))
            return self.kernel._describe(encoder, () if whole else tuple(own))
        described = tuple(Column("boolean", name) for _, name in self.flags)
        sources = [position_of.get(c, -1) if isinstance(c, str) else own[c] for c, _ in self.flags]

        def as_learnt(sample: Sample) -> Sample:
            """A column without a flag has no gaps."""
            none = np.zeros(len(sample))
            values = [sample.dense_column(flags[j]) if j in flags else none for j in sources]
            added = Sample(np.column_stack(values), "", described)
            return replace(beside(sample.select(own), added), name=sample.name)

        return self.kernel._describe(encoder.derived((self, columns), as_learnt))

    def __repr__(self) -> str:
        return f"Learnt({self.kernel!r})"
