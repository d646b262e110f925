"""Estimates of MMD²."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _checks
from .._native import core
from .._types import Data, Floats, NanPolicy
from ..kernels import Kernel, check_kernel
from ..kernels.encoding import Encoder
from ..kernels.radial import DEFAULT_KERNEL
from ..matrices import squared_norm, warn_of_distances
from ..runtime import Control
from ..samples import Sample, match, read_matched, read_weights, require_rows
from ..samples.matching import in_order
from ..samples.reading import check_policy, read_side_by_side, read_unchecked, screened

ESTIMATORS = ("unbiased", "biased", "paired", "linear", "block")  # in the core's order
ROW_FOR_ROW = ("paired", "linear")


def mmd2(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    estimator: Literal["unbiased", "biased", "paired", "linear", "block"] = "unbiased",
    weights: tuple[Data, Data] | None = None,
    block_size: int | None = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> float:
    """The squared maximum mean discrepancy, E k(X, X′) + E k(Y, Y′) − 2 E k(X, Y).

    It takes O((m + n)² d) time, or less with the last two estimators. No Gram matrix is stored,
    and memory maps are read block by block.

    Parameters
    ----------
    x, y : sample
        Rows of observations, with the same columns.
    kernel : Kernel
        A median bandwidth is resolved on the pooled rows.
    estimator : {"unbiased", "biased", "paired", "linear", "block"}
        - ``"unbiased"`` averages over pairs of different rows. It can be negative.
        - ``"biased"`` averages over all pairs: the squared distance between the embeddings,
          which is never negative.
        - ``"paired"``, for equal sizes, is the mean over i ≠ j of
          k(xᵢ, xⱼ) + k(yᵢ, yⱼ) − k(xᵢ, yⱼ) − k(yᵢ, xⱼ).
        - ``"linear"`` averages that over the rows (0, 1), (2, 3), ..., in O(n d) time.
        - ``"block"`` averages ``"unbiased"`` over runs of rows, in O(n · block_size · d) time.

        The last two take the rows as they come, so shuffle sorted ones first.
    weights : pair of array_like, optional
        A weight, zero or more, for each row of `x` and of `y`; either may be None. Only their
        ratios matter, and a row of weight 0 counts as absent. The unbiased mean within a sample is
        Σᵢ≠ⱼ wᵢwⱼk / Σᵢ≠ⱼ wᵢwⱼ.
    block_size : int, optional
        For ``"block"``: each sample is cut into ``n // block_size`` nearly equal runs, where n is
        the smaller size. The default is √n.
    nan_policy : {"raise", "omit"}
        Whether a row with a missing value is an error or is dropped. With ``"paired"`` and
        ``"linear"`` its partner goes too.
    progress : bool, optional
        Whether to show a bar. By default one appears after two seconds, if someone is watching.

    Returns
    -------
    float

    Examples
    --------
    >>> round(mm.mmd2([0, 1], [2, 3], kernel=mm.Gaussian(1.0)), 6)
    0.768906
    """
    plan = plan_mmd2(x, y, kernel, estimator, weights, block_size, nan_policy)
    with Control("mmd2", progress) as control:
        value = core.mmd2(*plan.encoded(), control)
    return plan.checked(value)


class Plan(NamedTuple):
    """The arguments of `mmd2`, checked and resolved."""

    samples: tuple[Sample, Sample]
    kernel: Kernel
    centred: Kernel
    weights: Sequence[Floats | None]
    #: The runs of the block estimator.
    runs: int
    estimator: str

    def encoded(self) -> tuple[Any, Any, Any, int, Any, Any, int, bool]:
        """What the core takes."""
        encoder = Encoder(*self.samples)
        spec = self.centred._describe(encoder)
        (x, y), (x_weights, y_weights) = encoder.tables, self.weights
        code = ESTIMATORS.index(self.estimator)
        return spec, x, y, code, x_weights, y_weights, self.runs, encoder.single

    def checked(self, value: float) -> float:
        _checks.no_overflow(value, self.kernel)
        if self.estimator != "biased":
            return value
        return squared_norm(value, [(self.kernel, self.samples[0])])


def plan_mmd2(
    x: Data,
    y: Data,
    kernel: Kernel,
    estimator: str,
    weights: tuple[Data, Data] | None,
    block_size: int | None,
    nan_policy: NanPolicy,
) -> Plan:
    _checks.one_of(estimator, "estimator", ESTIMATORS)
    reads = check_kernel(kernel)._reads
    if weights is not None and estimator in ("unbiased", "biased"):
        x, y = map(_with_weight, (x, y), "xy", _checks.pair(weights, "weights"))
    if estimator in ROW_FOR_ROW:
        check_policy(nan_policy)
        paired = in_order(read_side_by_side(f"estimator={estimator!r}", {"x": x, "y": y}))
        a, b = match(screened(paired, nan_policy, [reads] * 2), blanks=reads is not None)
    else:
        a, b = read_matched(nan_policy, reads, x=x, y=y)
    checked = (None, None) if weights is None else _read_weights(weights, (a, b), estimator)
    if estimator != "biased":
        require_rows((a, b), 2, f"the {estimator} estimator")
    runs = _count_blocks(min(len(a), len(b)), block_size, estimator)
    kernel = kernel._resolve_on((a, b))
    warn_of_distances(kernel, (a, b))
    return Plan((a, b), kernel, kernel._centred((a, b)), checked, runs, estimator)


def _with_weight(data: Data, name: str, weights: Data) -> Data:
    """The rows whose weight is not 0, so that the others can neither set a bandwidth nor overflow.

    `_read_weights` finds any fault of the weights.
    """
    if weights is None:
        return data
    sample, column = read_unchecked(data, name), read_unchecked(weights, f"the weights of {name}")
    if (
        column.values.shape != (len(sample) + sample.omitted, 1)
        or column.column(0).levels is not None
    ):
        return sample
    kept = np.flatnonzero(column.dense()[sample.row_numbers, 0])
    return sample.only(kept) if len(kept) else sample


def _read_weights(
    weights: tuple[Data, Data],
    samples: tuple[Sample, Sample],
    estimator: str,
) -> list[Floats | None]:
    if estimator not in ("unbiased", "biased"):
        raise ValueError(f"weights need the biased or unbiased estimator, not {estimator!r}")
    checked: list[Floats | None] = []
    for given, sample in zip(_checks.pair(weights, "weights"), samples, strict=True):
        name = f"the weights of {sample.name}"
        checked.append(values := None if given is None else read_weights(given, sample, name))
        if values is not None and estimator == "unbiased" and np.count_nonzero(values) < 2:
            raise ValueError(f"the unbiased estimator needs two of {name} to be positive")
    return checked


def _count_blocks(rows: int, block_size: int | None, estimator: str) -> int:
    if block_size is None:
        return max(rows // max(math.isqrt(rows), 2), 1)
    if estimator != "block":
        raise ValueError(f"block_size needs estimator='block', not {estimator!r}")
    return max(rows // _checks.count(block_size, "block_size", least=2), 1)


@dataclass(frozen=True)
class Estimate:
    """An estimate with its uncertainty, as `mmd2_estimate` returns it.

    Attributes
    ----------
    value, standard_error : float
    kernel : Kernel
        The resolved kernel.
    sizes : tuple of int
        The rows used from each sample.
    estimator : str

    Examples
    --------
    >>> mm.mmd2_estimate(range(5), range(3, 9)).sizes
    (5, 6)
    """

    value: float
    standard_error: float
    kernel: Kernel
    sizes: tuple[int, int]
    estimator: str = "unbiased"


def mmd2_estimate(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> Estimate:
    """The unbiased MMD² with its standard error, in O((m + n)² d) time and O(m + n) memory.

    The variance is 4 Var f(X)/m + 4 Var f(Y)/n, with f the witness, plus the second-order terms
    that remain when the distributions agree. The kernel counts as fixed. Near zero the estimate
    is skewed, so take p-values from `mmd_test` and not from this ratio.

    Parameters
    ----------
    x, y : sample
        At least four rows each.
    kernel, nan_policy, progress
        As for `mmd2`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> estimate = mm.mmd2_estimate(rng.normal(0, 1, 500), rng.normal(1, 1, 500))
    >>> print(f"{estimate.value:.2f} ± {estimate.standard_error:.2f}")
    0.17 ± 0.02
    """
    a, b = read_matched(nan_policy, check_kernel(kernel)._reads, x=x, y=y)
    require_rows((a, b), 4, "a standard error")
    kernel = kernel._resolve_on((a, b))
    warn_of_distances(kernel, (a, b))
    encoder = Encoder(a, b)
    spec = kernel._describe(encoder)
    first, second = encoder.tables
    with Control("mmd2_estimate", progress) as control:
        value, standard_error = core.mmd2_estimate(spec, first, second, encoder.single, control)
    _checks.no_overflow(value + standard_error, kernel)
    return Estimate(value, standard_error, kernel, (len(a), len(b)))
