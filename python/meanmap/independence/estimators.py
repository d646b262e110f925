"""Estimates of HSIC."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .. import _checks
from .._native import core
from .._types import Data, NanPolicy
from ..kernels import Kernel, check_kernel
from ..kernels.encoding import Encoder, Spec, Tables
from ..kernels.radial import DEFAULT_KERNEL
from ..runtime import Control
from ..samples import Sample, read_paired, require_rows


def hsic(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    kernel_y: Kernel | None = None,
    estimator: Literal["unbiased", "biased", "normalized"] = "unbiased",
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
    estimator : {"unbiased", "biased", "normalized"}
        ``"biased"`` is tr(KHLH) / n², with H the centring matrix. ``"unbiased"`` is the
        U-statistic of Song et al. (2012); it needs four rows, and can be negative.
        ``"normalized"`` (or ``"normalised"``) is the biased value over √(HSIC(x, x) HSIC(y, y)),
        also known as centred kernel alignment. It lies in [0, 1], and is 0 for a constant.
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
    estimator = "normalized" if estimator == "normalised" else estimator  # type: ignore[comparison-overlap]
    _checks.one_of(estimator, "estimator", ("unbiased", "biased", "normalized"))
    a, b = read_paired(nan_policy, "HSIC", x=x, y=y)
    require_rows([a], 4 if estimator == "unbiased" else 2, f"the {estimator} estimator")
    kernel_x = check_kernel(kernel)._resolve_on([a])
    kernel_y = check_kernel(kernel if kernel_y is None else kernel_y, "kernel_y")._resolve_on([b])
    with Control("hsic", progress) as control:
        value: float = getattr(moments(kernel_x, a, kernel_y, b, control), estimator)
    return value


class Moments(NamedTuple):
    biased: float
    unbiased: float
    normalized: float
    #: Of the biased estimator, over all permutations.
    null_mean: float
    null_variance: float


def moments(
    kernel_x: Kernel,
    x: Sample,
    kernel_y: Kernel,
    y: Sample,
    control: Control,
    *,
    single: bool = True,
) -> Moments:
    (spec_x,), (spec_y,), tables, all_single = encode_pair([kernel_x], x, [kernel_y], y)
    result = Moments(*core.hsic(spec_x, spec_y, tables, single and all_single, control))
    _checks.no_overflow(result.biased, "the kernel")
    return result


def encode_pair(
    kernels_x: Sequence[Kernel], x: Sample, kernels_y: Sequence[Kernel], y: Sample
) -> tuple[list[Spec], list[Spec], Tables, bool]:
    """Both variables' kernels, on one list of tables, and whether float32 tiles will do."""
    first = Encoder(x)
    specs_x = [kernel._describe(first) for kernel in kernels_x]
    second = Encoder(y, first_table=len(first.tables[0]))
    specs_y = [kernel._describe(second) for kernel in kernels_y]
    return specs_x, specs_y, first.tables[0] + second.tables[0], first.single and second.single
