"""Estimates of MMD²."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from .. import _checks
from .._kernels import Kernel, check_kernel, encode
from .._kernels.radial import DEFAULT_KERNEL
from .._kernels.small import SERIAL, encode_small
from .._kernels.supplied import warn_of_distances
from .._native import core
from .._printing import as_plain
from .._runtime import Control
from .._samples import Cluster, host_of, read_matched, require_rows
from .._types import Data, NanPolicy
from .mmd_plan import plan_mmd2
from .mmd_shares import sum_shares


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
        Whether to show a bar. By default one appears after a second, if someone is watching.

    Returns
    -------
    float

    Examples
    --------
    >>> round(mm.mmd2([0, 1], [2, 3], kernel=mm.Gaussian(1.0)), 6)
    0.768906
    """
    plain = weights is None and block_size is None and nan_policy == "raise"
    if plain and estimator == "unbiased" and (small := encode_small(kernel, x, y, resolve=True)):
        spec, a, b, single = small
        if math.isfinite(value := core.mmd2(spec, a, b, 0, None, None, 1, single, SERIAL)):
            return value
    with Control("mmd2", progress) as control:
        plan = plan_mmd2(x, y, kernel, estimator, weights, block_size, nan_policy)
        host = host_of(plan.samples)
        if isinstance(host, Cluster):
            return plan.checked(sum_shares(host, plan, control))
        return plan.checked(core.mmd2(*plan.encoded(), control))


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

    def to_dict(self) -> dict[str, Any]:
        """The attributes, ready for ``json.dumps``. The kernel is text."""
        return dict(as_plain(vars(self)))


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
    with Control("mmd2_estimate", progress) as control:
        (spec,), (first, second), single = encode([kernel], a, b)
        value, standard_error = core.mmd2_estimate(spec, first, second, single, control)
    _checks.no_overflow(value + standard_error, kernel)
    return Estimate(value, standard_error, kernel, (len(a), len(b)))
