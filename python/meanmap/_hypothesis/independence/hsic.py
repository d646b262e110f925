"""The independence test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ... import _checks
from ..._kernels import Kernel
from ..._types import Data, GapPolicy, Seed
from ..driver import run
from ..options import Options
from ..series import BlockLength
from .conditional.hsic import ConditionalTest
from .default import DefaultTest
from .gamma import GammaTest
from .kernel_test import HsicTest
from .result import IndependenceResult


def hsic_test(
    x: Data,
    y: Data,
    *,
    given: Data = None,
    kernel: Kernel | Sequence[Kernel] | None = None,
    kernel_y: Kernel | Sequence[Kernel] | None = None,
    kernel_given: Kernel | None = None,
    method: Literal["auto", "permutation", "lowrank", "moments", "gamma"] = "auto",
    n_resamples: int = 999,
    rng: Seed = None,
    groups: Data = None,
    strata: Data = None,
    block_length: BlockLength = None,
    standardize: bool = True,
    rank: int | None = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> IndependenceResult:
    """Test whether two variables are independent, or independent given a third.

    The statistic is the biased HSIC, tr(KHLH) / n², and the p-value is its rank as the rows of one
    variable are permuted. The level is exact, except with ``"moments"``, ``"gamma"``,
    `block_length`, `given`, or a variable that is constant within unequal `groups`.

    Parameters
    ----------
    x, y : sample
        Paired rows. The two may differ in width and type.
    given : sample, optional
        Paired rows to condition on. Each feature of `x` and of `y` is regressed on them, by a
        kernel ridge of its own, and the residuals' covariance is tested by flipping the signs of
        rows or of `groups`. It warns if that leaves the level in doubt. It takes O(n · rank²) time
        and O(n d + rank²) memory. For a few discrete values, `strata` is exact.
    kernel, kernel_y : Kernel or sequence of Kernel, optional
        For `x` and for `y`, which by default takes the same. Every kernel on `x` is tested with
        every kernel on `y`, by their least p-value, recalibrated. The default takes four Gaussian
        widths over the numbers and categories, kernels on any text, and each variable's best
        single column. With `given`, the default takes features of each column's residual, and a
        kernel of yours its 24 leading ones.
    kernel_given : Kernel, optional
        For `given`. By default each regression chooses among additive and joint kernels, from
        smooth to rough, on columns freed of skew.
    method : {"auto", "permutation", "lowrank", "moments", "gamma"}
        ``"permutation"`` takes O(n² (d + B)) time, and O(n (d + B)) memory plus up to 256 MB.
        ``"lowrank"`` uses features on `rank` pivots and permutes 16 random piles of rows, in
        O(n · rank · (rank + d)) time. ``"auto"`` takes it where the other would need about ten
        seconds on two cores, judging by shapes alone. It stacks small `strata`, as in `mmd_test`.
        ``"gamma"`` fits a gamma distribution to the
        exact mean and variance under permutation, in O(n² d) time, for one pair of kernels.
        ``"moments"`` approximates the p-value from the cumulants of the permutation law, in
        O(n · rank · (rank + d)) time. Unlike ``"gamma"`` it holds far into the tail, and takes the
        default kernels and `strata`, though no `groups` or `block_length`.
    n_resamples : int
        B. If there are no more distinct permutations than this, each is tried once.
    rng : int or numpy.random.Generator, optional
    groups : array_like, optional
        A label for each row. A group, such as a subject, swaps whole with one of its own size, row
        for row in the order given. If a variable is constant within groups, any two may swap,
        under a studentised statistic if their sizes differ.
    strata : array_like, optional
        A label for each row. Rows or groups swap only within a stratum, so the test is of
        independence given the stratum.
    block_length : int or "auto", optional
        For time series in order: blocks of this many rows swap whole. ``"auto"`` chooses it from
        the autocorrelations, and warns if the series is too short for its memory.
    standardize : bool
        Whether the default kernels divide each column by its spread.
    rank : int, optional
        The most pivots for each kernel of ``"lowrank"``. By default a variable's kernels share
        from 64 to 192, fewer as the rows grow. With `given` it is that of the regression, and
        with a variable that is constant within unequal groups that of each kernel, by default 64.
        With ``"moments"`` it is up to 1,024 for one pair of kernels, and 256 for several.
    nan_policy : {"raise", "omit", "keep"}
        Whether a missing value is an error, drops its pair of rows, or is a value to be tested, as
        in `mmd_test`.
    progress : bool, optional

    Returns
    -------
    IndependenceResult

    Examples
    --------
    >>> angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 100)
    >>> mm.hsic_test(np.cos(angle), np.sin(angle), rng=0).pvalue
    0.001
    """
    _checks.one_of(method, "method", ("auto", "permutation", "lowrank", "moments", "gamma"))
    if given is not None and method != "auto":
        raise ValueError("given cannot be combined with a method")
    options = Options(
        given=given,
        kernel=kernel,
        kernel_y=kernel_y,
        kernel_given=kernel_given,
        method=method,
        n_resamples=n_resamples,
        rng=rng,
        groups=groups,
        strata=strata,
        block_length=block_length,
        standardize=standardize,
        rank=rank,
        nan_policy=nan_policy,
        progress=progress,
    )
    if given is not None:
        return run(ConditionalTest(), options, x, y)
    if method == "gamma":
        return run(GammaTest(), options, x, y)
    return run(DefaultTest() if kernel is None and kernel_y is None else HsicTest(), options, x, y)
