"""Kernels that are a function of a distance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _checks
from .._native import core
from .._runtime import Control
from .._samples import Sample
from .base import Kernel
from .encoding import (
    MANHATTAN,
    MISMATCH,
    SQUARED_EUCLIDEAN,
    SUM,
    Encoder,
    Metric,
    Positions,
    Spec,
    encode,
    leaf,
)

Bandwidth: TypeAlias = "float | Sequence[float] | np.ndarray[Any, Any] | Literal['median']"

_WILD = 1e150  # bandwidths


class _Radial(Kernel):
    """A profile of the distance between rows whose columns are divided by a bandwidth."""

    bandwidth: Any

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, str):
            if self.bandwidth != "median":
                raise ValueError(
                    "bandwidth must be a number, one for each column, or 'median', not "
                    f"{self.bandwidth!r}"
                )
        elif isinstance(self.bandwidth, (float, int)) or np.ndim(self.bandwidth) == 0:
            self._set(bandwidth=_checks.positive(self.bandwidth, "bandwidth"))
        elif len(self.bandwidth) == 0:
            raise ValueError("bandwidth must not be empty")
        else:
            self._set(bandwidth=_checks.all_positive(self.bandwidth, "each bandwidth"))

    @property
    def characteristic(self) -> bool:
        return True

    @property
    def resolved(self) -> bool:
        return not isinstance(self.bandwidth, str)

    @property
    def _stationary(self) -> bool:
        return True

    def _metric(self, encoder: Encoder, columns: Positions) -> Metric:
        return encoder.numbers(SQUARED_EUCLIDEAN, columns, self)

    def _profile(self) -> tuple[str, Sequence[float]]:
        """All that a new radial kernel must define: a name in profiles.cpp, and its parameters.

        The profile is a function of the `_metric`, by default the squared distance in bandwidths.
        """
        raise NotImplementedError

    @property
    def _twice_differentiable(self) -> bool:
        return False

    def _derivative(self) -> tuple[float, _Radial]:
        """By r², as a multiple of another kernel. The bandwidth must be one number."""
        raise NotImplementedError

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        per_column = isinstance(self.bandwidth, tuple)
        if per_column and len(self.bandwidth) != encoder.width(columns):
            raise ValueError(
                f"bandwidth has {len(self.bandwidth)} values, but the kernel reads "
                f"{encoder.width(columns)} columns"
            )
        bandwidths = self.bandwidth if per_column else (self.bandwidth,)
        return leaf(self._metric(encoder, columns), *self._profile(), bandwidths)

    def _resolve(self, rows: Sample) -> Kernel:
        if self.resolved:
            return self
        metric = encode([self._with_bandwidth(1.0)], rows).specs[0].metric
        assert metric is not None
        # In this unit no typical square overflows or vanishes, and the change of unit is exact.
        scaled = not metric.period and metric.kind != MISMATCH
        unit = math.ldexp(0.5, math.frexp(_typical_gap(rows))[1]) if scaled else 1.0
        squared = metric.kind == SQUARED_EUCLIDEAN
        medians = distance_quantiles(self._with_bandwidth(unit), rows, [0.5], squared=squared)
        return self._with_bandwidth(unit * medians[0] if medians else 1.0)

    def _with_bandwidth(self, bandwidth: Bandwidth) -> _Radial:
        return replace(self, bandwidth=bandwidth)  # type: ignore[type-var]


def _width(kernel: _Radial) -> float:
    return float(kernel.bandwidth)


def _typical_gap(rows: Sample) -> float:
    """The median, over unequal neighbouring rows, of their largest difference in a column."""
    halves = rows.values.astype(np.float64) / 2
    gaps = abs(halves[1:] - halves[:-1]).max(axis=1)
    gaps = np.sort(gaps.data if rows.sparse else gaps)
    gaps = gaps[gaps > 0]
    return float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 1.0


def distance_quantiles(
    kernel: Kernel, rows: Sample, levels: Sequence[float], *, squared: bool
) -> list[float]:
    """Quantiles of the non-zero distances, in bandwidths, under one or more radial kernels.

    The parts' metrics add, and if `squared` the distance is the root of that. Empty if all rows are
    equal.
    """
    (spec,), (tables,), _ = encode([kernel], rows)
    parts = [part._replace(profile="identity") for part in spec.parts or [spec]]
    total = Spec(SUM, parts=parts)
    found = core.positive_quantiles(total, tables, squared, levels, Control())
    return [value if value < _WILD else _WILD for value in found]  # a square may have overflowed


@dataclass(frozen=True)
class Gaussian(_Radial):
    """The kernel exp(−r² / 2σ²) with r = ‖x − y‖, at O(d) a pair.

    Parameters
    ----------
    bandwidth : float, sequence of float or "median"
        σ: one for all columns, one for each, or the median distance (see `Kernel.resolve`).

    Examples
    --------
    >>> mm.gram([0], [0, 1], kernel=mm.Gaussian(1.0)).round(4)
    array([[1.    , 0.6065]])
    """

    bandwidth: Bandwidth = "median"

    def _profile(self) -> tuple[str, Sequence[float]]:
        return "gaussian", ()

    @property
    def _twice_differentiable(self) -> bool:
        return True

    def _derivative(self) -> tuple[float, _Radial]:
        return -0.5 / _width(self) ** 2, self


DEFAULT_KERNEL = Gaussian()


@dataclass(frozen=True)
class Laplace(_Radial):
    """The kernel exp(−r / σ), at O(d) a pair.

    Parameters
    ----------
    bandwidth : float, sequence of float or "median"
        σ, as for `Gaussian`. The median is that of the kernel's own metric.
    metric : {"euclidean", "manhattan"}
        Whether r is ‖x − y‖ or Σ|xⱼ − yⱼ|. scikit-learn's ``laplacian_kernel`` is the second.

    Examples
    --------
    >>> mm.gram([[0, 0]], [[3, 4]], kernel=mm.Laplace(5.0)).round(4)
    array([[0.3679]])
    """

    bandwidth: Bandwidth = "median"
    metric: Literal["euclidean", "manhattan"] = "euclidean"

    def __post_init__(self) -> None:
        _checks.one_of(self.metric, "metric", ("euclidean", "manhattan"))
        super().__post_init__()

    def _metric(self, encoder: Encoder, columns: Positions) -> Metric:
        kind = MANHATTAN if self.metric == "manhattan" else SQUARED_EUCLIDEAN
        return encoder.numbers(kind, columns, self)

    def _profile(self) -> tuple[str, Sequence[float]]:
        return ("decay", ()) if self.metric == "manhattan" else ("matern", (0.5,))


@dataclass(frozen=True)
class Matern(_Radial):
    """The kernel 2¹⁻ᵛ zᵛ Kᵥ(z) / Γ(ν) with z = √(2ν) ‖x − y‖ / σ, as in scikit-learn.

    A pair costs O(d). Orders other than 0.5, 1.5, 2.5 and infinity add some dozens of exponentials.

    Parameters
    ----------
    nu : float
        The smoothness ν, at least 0.01. 0.5 gives `Laplace`, and infinity `Gaussian`.
    bandwidth : float, sequence of float or "median"
        σ, as for `Gaussian`.

    Examples
    --------
    >>> mm.gram([0], [1], kernel=mm.Matern(1.5, 1.0)).round(4)
    array([[0.4834]])
    """

    nu: float
    bandwidth: Bandwidth = "median"

    def __post_init__(self) -> None:
        self._set(nu=math.inf if self.nu == math.inf else _checks.positive(self.nu, "nu"))
        if self.nu < 0.01:
            raise ValueError(f"nu must be at least 0.01, not {self.nu}")
        super().__post_init__()

    def _profile(self) -> tuple[str, Sequence[float]]:
        return ("gaussian", ()) if self.nu > 1e15 else ("matern", (self.nu,))

    @property
    def _twice_differentiable(self) -> bool:
        return self.nu > 2.02

    def _derivative(self) -> tuple[float, _Radial]:
        share, width = 1 - 1 / self.nu, _width(self)
        return -0.5 / share / width**2, Matern(self.nu - 1, width * math.sqrt(share))


@dataclass(frozen=True)
class InverseMultiquadric(_Radial):
    """The heavy-tailed kernel (1 + r² / σ²)^−½ with r = ‖x − y‖, at O(d) a pair.

    Parameters
    ----------
    bandwidth : float, sequence of float or "median"
        σ, as for `Gaussian`.

    Examples
    --------
    >>> mm.gram([0], [3], kernel=mm.InverseMultiquadric(4.0))
    array([[0.8]])
    """

    bandwidth: Bandwidth = "median"

    def _profile(self) -> tuple[str, Sequence[float]]:
        return "inverse_multiquadric", ()

    @property
    def _twice_differentiable(self) -> bool:
        return True

    def _derivative(self) -> tuple[float, _Radial]:
        return RationalQuadratic(0.5, self.bandwidth)._derivative()


@dataclass(frozen=True)
class RationalQuadratic(_Radial):
    """The kernel (1 + r² / 2ασ²)^−α with r = ‖x − y‖, as in scikit-learn, at O(d) a pair.

    It is a mixture of Gaussians of all widths, so its tails are heavy.

    Parameters
    ----------
    alpha : float
        α, which is positive. 0.5 gives `InverseMultiquadric`, and large values near `Gaussian`.
    bandwidth : float, sequence of float or "median"
        σ, as for `Gaussian`.

    Examples
    --------
    >>> mm.gram([0], [2], kernel=mm.RationalQuadratic(2, 1.0)).round(4)
    array([[0.25]])
    """

    alpha: float
    bandwidth: Bandwidth = "median"

    def __post_init__(self) -> None:
        self._set(alpha=_checks.positive(self.alpha, "alpha"))
        super().__post_init__()

    def _profile(self) -> tuple[str, Sequence[float]]:
        return ("gaussian", ()) if self.alpha > 1e15 else ("rational_quadratic", (self.alpha,))

    @property
    def _twice_differentiable(self) -> bool:
        return True

    def _derivative(self) -> tuple[float, _Radial]:
        alpha, width = self.alpha + 1, _width(self)
        return -0.5 / width**2, RationalQuadratic(alpha, width * math.sqrt(self.alpha / alpha))


@dataclass(frozen=True)
class Periodic(_Radial):
    """The kernel exp(−2 Σⱼ sin²(π (xⱼ − yⱼ) / period) / σ²), at O(d) a pair.

    It is a Gaussian between points on unit circles. It is not characteristic, since it cannot see
    a shift by whole periods. Sparse rows are made dense.

    Parameters
    ----------
    period : float
        The period of every column. For dates it is in seconds.
    bandwidth : float, sequence of float or "median"
        σ, as for `Gaussian`. The median is that of the distances between the points on the circles.

    Examples
    --------
    >>> mm.gram([0], [12, 24], kernel=mm.Periodic(24)).round(4)
    array([[0.1353, 1.    ]])
    """

    period: float
    bandwidth: Bandwidth = 1.0

    def __post_init__(self) -> None:
        self._set(period=_checks.positive(self.period, "period"))
        super().__post_init__()

    @property
    def characteristic(self) -> bool:
        return False

    def _metric(self, encoder: Encoder, columns: Positions) -> Metric:
        if self.resolved and np.min(self.bandwidth) < 0.1:
            encoder.single = False  # a float32 point on the circle is too coarse
        return encoder.dense(super()._metric(encoder, columns))._replace(period=self.period)

    def _profile(self) -> tuple[str, Sequence[float]]:
        return "gaussian", ()


@dataclass(frozen=True)
class Hamming(_Radial):
    """The kernel exp(−Σⱼ [xⱼ ≠ yⱼ] / σⱼ), at O(d) a pair. It suits several columns of categories.

    Unlike `Delta`, it gives credit to rows that agree in some columns.

    Parameters
    ----------
    bandwidth : float, sequence of float or "median"
        σ, as for `Gaussian`. The median is that of the number of columns that differ.

    Examples
    --------
    >>> mm.gram([["a", "u"]], [["a", "v"], ["b", "v"]], kernel=mm.Hamming(1.0)).round(4)
    array([[0.3679, 0.1353]])
    """

    bandwidth: Bandwidth = "median"

    @property
    def _differentiable(self) -> bool:
        return False

    def _metric(self, encoder: Encoder, columns: Positions) -> Metric:
        return encoder.labels(columns)

    def _profile(self) -> tuple[str, Sequence[float]]:
        return "decay", ()


@dataclass(frozen=True)
class Energy(Kernel):
    """The kernel −‖x − y‖ᵖ, at O(d) a pair. Its MMD² is the energy distance.

    It is only conditionally positive definite, so products and factorisations refuse it.

    Parameters
    ----------
    exponent : float
        p, with 0 < p ≤ 2. At 2 it sees only the means, and is not characteristic.

    Examples
    --------
    >>> mm.gram([[0, 0]], [[3, 4]], kernel=mm.Energy())
    array([[-5.]])
    """

    exponent: float = 1.0

    def __post_init__(self) -> None:
        self._set(exponent=_checks.positive(self.exponent, "exponent"))
        if self.exponent > 2:
            raise ValueError(f"exponent must be at most 2, not {self.exponent}")

    @property
    def characteristic(self) -> bool:
        return self.exponent < 2

    @property
    def positive_definite(self) -> bool:
        return False

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return leaf(encoder.numbers(SQUARED_EUCLIDEAN, columns, self), "energy", (self.exponent,))


@dataclass(frozen=True)
class Delta(Kernel):
    """The kernel that is 1 for equal rows and 0 otherwise, at O(d) a pair. It suits categories.

    Examples
    --------
    >>> mm.gram(["a"], ["a", "b"], kernel=mm.Delta())
    array([[1., 0.]])
    """

    @property
    def characteristic(self) -> bool:
        return True

    @property
    def _stationary(self) -> bool:
        return True

    @property
    def _discrete(self) -> bool:
        return True

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        return leaf(encoder.labels(columns), "delta")
