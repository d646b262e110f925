"""The differentiable functions of samples, each a call of its operator."""

from __future__ import annotations

from typing import Literal

import torch

from .. import _checks
from .._kernels import Kernel, check_kernel
from .._kernels.radial import DEFAULT_KERNEL
from .._samples import count_rows
from .._types import Data, NanPolicy
from . import evaluations
from .arguments import Argument
from .operators import Operator
from .scales import Scale

_MMD2 = Operator(evaluations.mmd2, ("x", "y", "x_weights", "y_weights"))
_HSIC = Operator(evaluations.hsic, ("x", "y"), twice=False)
_VARIANCE = Operator(evaluations.mmd2_variance, ("x", "y"), twice=False)
_MEANS = Operator(evaluations.kernel_means, ("x", "y"), length=lambda x, y: 3)
_WITNESS = Operator(
    evaluations.witness,
    ("x", "y", "at"),
    length=lambda x, y, at: at.shape[0] if torch.is_tensor(at) else count_rows(at, "at"),
    fused=("at",),
)


def _samples(
    kernel: Kernel, scale: Scale, nan_policy: NanPolicy, scale_name: str = "scale", **data: Data
) -> list[Argument]:
    check_kernel(kernel)
    gaps = scale is not None and (nan_policy != "raise" or kernel._reads is not None)
    return [Argument(rows, name, scale, gaps, scale_name) for name, rows in data.items()]


def mmd2(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    scale: Scale = None,
    estimator: Literal["unbiased", "biased", "paired", "linear", "block"] = "unbiased",
    weights: tuple[Data, Data] | None = None,
    block_size: int | None = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> torch.Tensor:
    """MMD² = E k(X, X′) + E k(Y, Y′) − 2 E k(X, Y), twice differentiable by all its tensors.

    The value and the gradients take one pass, in O((m + n)² d) time and O((m + n) d) memory. A
    second derivative takes one more.

    Parameters
    ----------
    x, y : Tensor
        Rows on the CPU, with the same columns. One that needs no gradient may be any sample.
    kernel : Kernel
        A sum gives several bandwidths. Bandwidths are constants under autograd, median ones too.
    scale : Tensor, float or sequence of float, optional
        The rows are divided by it: one positive number, or one for each column. It may be a
        parameter. A median bandwidth is that of the undivided rows.
    estimator, weights, block_size, nan_policy, progress
        As for `meanmap.mmd2`. Omitted rows get a gradient of zero.

    Returns
    -------
    Tensor
        With no dimensions. It is float64 if `x` or `y` is a float64 tensor.

    Examples
    --------
    >>> import torch
    >>> x = torch.tensor([0.0, 1.0], requires_grad=True)
    >>> mm.torch.mmd2(x, torch.tensor([2.0, 3.0]), kernel=mm.Gaussian(1.0)).backward()
    >>> x.grad
    tensor([ 0.4545, -1.0451])
    """
    u, v = (None, None) if weights is None else _checks.pair(weights, "weights")
    samples = _samples(kernel, scale, nan_policy, x=x, y=y)
    return _MMD2(
        *samples,
        Argument(u, "the weights of x", rows=False),
        Argument(v, "the weights of y", rows=False),
        kernel=kernel,
        estimator=estimator,
        weighted=weights is not None,
        block_size=block_size,
        nan_policy=nan_policy,
        progress=progress,
    )


def hsic(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    kernel_y: Kernel | None = None,
    scale: Scale = None,
    scale_y: Scale = None,
    estimator: Literal["unbiased", "biased", "normalized", "debiased"] = "unbiased",
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> torch.Tensor:
    """HSIC, of which tr(KHLH) / n² is the biased form, once differentiable by rows and scales.

    The value and the gradients take two passes, in O(n² d) time and O(n d) memory.

    Parameters
    ----------
    x, y : Tensor
        Paired rows on the CPU. One that needs no gradient may be any sample, such as labels or
        text, under any kernel.
    kernel, kernel_y, estimator, nan_policy, progress
        As for `meanmap.hsic`. Bandwidths are constants under autograd, median ones too.
    scale, scale_y : Tensor, float or sequence of float, optional
        As for `mmd2`. The first divides `x` alone, and the second `y`.

    Returns
    -------
    Tensor
        With no dimensions. It is float64 if `x` or `y` is a float64 tensor.

    Examples
    --------
    >>> import torch
    >>> x = torch.tensor([0.0, 1.0, 2.0, 3.0], requires_grad=True)
    >>> kernels = {"kernel": mm.Linear(), "kernel_y": mm.Delta()}
    >>> mm.torch.hsic(x, ["a", "a", "b", "b"], **kernels, estimator="biased").backward()
    >>> x.grad
    tensor([-0.2500, -0.2500,  0.2500,  0.2500])
    """
    of_y = kernel if kernel_y is None else check_kernel(kernel_y, "kernel_y")
    (first,) = _samples(kernel, scale, nan_policy, x=x)
    (second,) = _samples(of_y, scale_y, nan_policy, "scale_y", y=y)
    return _HSIC(
        first,
        second,
        kernel=kernel,
        kernel_y=kernel_y,
        estimator=estimator,
        nan_policy=nan_policy,
        progress=progress,
    )


def witness(
    x: Data,
    y: Data,
    at: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    scale: Scale = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> torch.Tensor:
    """f(t) = mean k(t, x) − mean k(t, y) at each row t of `at`, twice differentiable by all rows.

    The value and each derivative take one pass over the pairs, in O(l (m + n) d) time and
    O((l + m + n) d) memory, for l rows of `at`.

    Parameters
    ----------
    x, y, at : Tensor
        Rows on the CPU, with the same columns. One that needs no gradient may be any sample.
    kernel, scale, nan_policy, progress
        As for `mmd2`. The scale divides `at` too. A median bandwidth is that of `x` and `y` alone,
        and only their rows can be omitted.

    Returns
    -------
    Tensor
        One value for each row of `at`: positive where `x` has more mass.

    Examples
    --------
    >>> import torch
    >>> at = torch.tensor([0.0, 1.0, 2.0], requires_grad=True)
    >>> values = mm.torch.witness([0.0], [2.0], at, kernel=mm.Gaussian(1.0))
    >>> values.detach()
    tensor([ 0.8647,  0.0000, -0.8647])
    >>> torch.autograd.grad(values.sum(), at)
    (tensor([-0.2707, -1.2131, -0.2707]),)
    """
    samples = _samples(kernel, scale, nan_policy, x=x, y=y, at=at)
    return _WITNESS(*samples, kernel=kernel, nan_policy=nan_policy, progress=progress)


def kernel_means(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    scale: Scale = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> torch.Tensor:
    """The three terms of the unbiased MMD²: the means of k(x, x′), of k(y, y′) and of k(x, y).

    They are twice differentiable. The value and each derivative take one pass, in O((m + n)² d)
    time and O((m + n) d) memory.

    Parameters
    ----------
    x, y, kernel, scale, nan_policy, progress
        As for `mmd2`.

    Returns
    -------
    Tensor
        Of length three. The first two leave out the pairs of a row with itself.

    Examples
    --------
    >>> import torch
    >>> x, y = torch.tensor([1.0, 2.0]), torch.tensor([3.0, 5.0])
    >>> mm.torch.kernel_means(x, y, kernel=mm.Linear())
    tensor([ 2., 15.,  6.])
    """
    samples = _samples(kernel, scale, nan_policy, x=x, y=y)
    return _MEANS(*samples, kernel=kernel, nan_policy=nan_policy, progress=progress)


def mmd2_variance(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    scale: Scale = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> torch.Tensor:
    """The variance of the unbiased MMD², once differentiable by rows and scale.

    It is the square of the standard error of `meanmap.mmd2_estimate`: 4 Var f(X)/m + 4 Var f(Y)/n
    for the witness f, plus the second-order terms that remain when the distributions agree. A
    test's power grows with MMD² over its root (Sutherland et al., 2017). The value and the
    gradients take two passes, in O((m + n)² d) time and O((m + n) d) memory.

    Parameters
    ----------
    x, y : Tensor
        At least four rows each.
    kernel, scale, nan_policy, progress
        As for `mmd2`.

    Returns
    -------
    Tensor
        With no dimensions, and never negative.

    Examples
    --------
    >>> import torch
    >>> x, y = torch.arange(5.0), torch.arange(3.0, 9.0)
    >>> ratio = mm.torch.mmd2(x, y) / mm.torch.mmd2_variance(x, y).sqrt()
    >>> round(ratio.item(), 2)
    1.52
    """
    samples = _samples(kernel, scale, nan_policy, x=x, y=y)
    return _VARIANCE(*samples, kernel=kernel, nan_policy=nan_policy, progress=progress)
