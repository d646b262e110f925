"""Estimates of HSIC."""

from __future__ import annotations

from typing import Literal

from .. import _checks
from .._embedding.moments import moments
from .._kernels import Kernel, check_kernel
from .._kernels.radial import DEFAULT_KERNEL
from .._kernels.supplied import squared_norm, warn_of_distances
from .._runtime import Control
from .._samples import Sample, read_paired, require_rows
from .._types import Data, NanPolicy

ESTIMATORS = ("unbiased", "biased", "normalized", "debiased")  # in the core's order


def hsic(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    kernel_y: Kernel | None = None,
    estimator: Literal["unbiased", "biased", "normalized", "debiased"] = "unbiased",
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> float:
    """The Hilbert–Schmidt independence criterion: MMD² from the joint to the marginals' product.

    It takes O(n² d) time and O(n) memory beyond the input.

    Parameters
    ----------
    x, y : sample
        Paired rows. The two may differ in width and type.
    kernel, kernel_y : Kernel
        For `x` and for `y`, which by default takes the same. Each resolves its own bandwidth.
    estimator : {"unbiased", "biased", "normalized", "debiased"}
        ``"biased"`` is tr(KHLH) / n², with H the centring matrix. ``"unbiased"`` is the
        U-statistic of Song et al. (2012); it needs four rows, and can be negative.
        ``"normalized"`` (or ``"normalised"``) is the biased value over √(HSIC(x, x) HSIC(y, y)),
        also known as centred kernel alignment. It lies in [0, 1], and is 0 for a constant.
        ``"debiased"`` is that ratio of unbiased terms. It lies in [−1, 1], and stays near 0 for
        independent variables with many columns, where ``"normalized"`` nears 1.
    nan_policy : {"raise", "omit"}
        Whether a pair of rows with a missing value is an error or is dropped.
    progress : bool, optional

    Returns
    -------
    float

    Examples
    --------
    >>> round(mm.hsic([1, 2, 3, 4], [2, 4, 6, 8], kernel=mm.Linear(), estimator="biased"), 9)
    6.25
    """
    with Control("hsic", progress) as control:
        kernel_x, a, kernel_y, b, name = plan_hsic(x, y, kernel, kernel_y, estimator, nan_policy)
        kernel_x, kernel_y = kernel_x._centred([a]), kernel_y._centred([b])
        value: float = getattr(moments(kernel_x, a, kernel_y, b, control), name)
    return within_range(value, name, (kernel_x, a), (kernel_y, b))


def within_range(value: float, estimator: str, *spaces: tuple[Kernel, Sample]) -> float:
    if estimator == "normalized":
        return 0.0 if -1e-4 < value < 0 else value
    return squared_norm(value, spaces) if estimator == "biased" else value


def plan_hsic(
    x: Data, y: Data, kernel: Kernel, kernel_y: Kernel | None, estimator: str, nan_policy: NanPolicy
) -> tuple[Kernel, Sample, Kernel, Sample, str]:
    """Check the arguments of `hsic`: each resolved kernel with its sample, and the estimator."""
    estimator = "normalized" if estimator == "normalised" else estimator
    _checks.one_of(estimator, "estimator", ESTIMATORS)
    check_kernel(kernel)
    kernel_y = kernel if kernel_y is None else check_kernel(kernel_y, "kernel_y")
    a, b = read_paired(nan_policy, "HSIC", (kernel._reads, kernel_y._reads), x=x, y=y)
    least = 4 if estimator in ("unbiased", "debiased") else 2
    require_rows([a], least, f"the {estimator} estimator")
    kernel_x, kernel_y = kernel._resolve_on([a]), kernel_y._resolve_on([b])
    warn_of_distances(kernel_x, [a])
    warn_of_distances(kernel_y, [b])
    return kernel_x, a, kernel_y, b, estimator
