"""Which columns depend on a target, or on each other."""

from __future__ import annotations

from typing import Literal

from ..._kernels import Kernel
from ..._types import Data, GapPolicy, Seed
from ..driver import run
from ..options import Options
from ..screening import Screening
from ..series import BlockLength
from .column_screen import HsicScreen
from .conditional.screen import ConditionalScreen


def hsic_screen(
    x: Data,
    y: Data = None,
    *,
    given: Data = None,
    kernel: Kernel | None = None,
    kernel_y: Kernel | None = None,
    kernel_given: Kernel | None = None,
    method: Literal["auto", "permutation", "moments"] = "auto",
    groups: Data = None,
    strata: Data = None,
    block_length: BlockLength = None,
    n_resamples: int = 999,
    rng: Seed = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> Screening:
    """Test each column of `x` for dependence on `y` or on each other, with adjusted p-values.

    The statistic is the biased HSIC on each kernel's leading features (to 0.1% of its trace, and at
    most 64), which are made once. The cost is O(n · d · B) with a target and O(n · d² · B) without.
    Under a design, the default kernels permute piles of over 50,000 rows, which drops the factor B.

    Parameters
    ----------
    x : sample
    y : sample, optional
        The target, of any width. Without it, all pairs of columns of `x` are tested.
    given : sample, optional
        Paired rows to condition on. Each column then gets the conditional test of `hsic_test`,
        with one statistic, on models of `given` that are made once.
    kernel : Kernel, optional
        For each column alone, which resolves its own bandwidth. By default a numeric column gets a
        Gaussian of half its interquartile range, a category `Delta` and a text `Spectrum`.
    kernel_y : Kernel, optional
        For the target. The default is `kernel`, or else one that suits its columns.
    method : {"auto", "permutation", "moments"}
        As for `mmd_screen`. ``"moments"`` takes `strata`, but no `given`, `groups` or
        `block_length`.
    kernel_given, groups, strata, block_length, n_resamples, rng, nan_policy, progress
        As for `hsic_test`.

    Returns
    -------
    Screening

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 5))
    >>> mm.hsic_screen(x, x[:, 3] ** 2, rng=0).significant()
    [3]
    >>> mm.hsic_screen(np.c_[x, np.abs(x[:, 1])], rng=0).significant()
    [(1, 5)]
    >>> proxy, target = x[:, 0] + x[:, 3] / 2, x[:, 0] + x[:, 4] / 2
    >>> mm.hsic_screen(np.c_[proxy, x[:, 4]], target, given=x[:, 0], rng=0).significant()
    [1]
    """
    if given is not None and method == "moments":
        raise ValueError("given cannot be combined with method='moments': its test flips signs")
    options = Options(
        method=method,
        given=given,
        kernel=kernel,
        kernel_y=kernel_y,
        kernel_given=kernel_given,
        groups=groups,
        strata=strata,
        block_length=block_length,
        n_resamples=n_resamples,
        rng=rng,
        nan_policy=nan_policy,
        progress=progress,
    )
    return run(HsicScreen() if given is None else ConditionalScreen(), options, x, y)
