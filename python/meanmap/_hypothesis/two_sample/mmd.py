"""The two-sample test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ... import _checks
from ..._kernels import Kernel
from ..._types import Data, GapPolicy, Seed
from ..driver import run
from ..options import Options
from ..series import BlockLength
from .context import given_context
from .default import DefaultTest
from .kernel_test import MmdTest
from .result import TwoSampleResult


def mmd_test(
    x: Data,
    y: Data,
    *,
    given: tuple[Data, Data] | None = None,
    kernel: Kernel | Sequence[Kernel] | None = None,
    method: Literal["auto", "permutation", "lowrank", "fourier", "moments"] = "auto",
    n_resamples: int = 999,
    rng: Seed = None,
    groups: tuple[Data, Data] | None = None,
    strata: tuple[Data, Data] | None = None,
    block_length: BlockLength = None,
    standardize: bool = True,
    rank: int | None = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> TwoSampleResult:
    """Test whether two samples come from one distribution.

    The statistic is the unbiased MMD² (see `mmd2`), and the p-value is its rank among random
    splits of the pooled rows. The level is exact for every kernel, size and method, except with
    ``"moments"``, `given`, `block_length` or unequal `groups`.

    Parameters
    ----------
    x, y : sample
        Rows of observations, at least two each. Data frames are matched by column name.
    given : pair of sample, optional
        A context z for each row of `x` and of `y`. The null is then that they agree at equal z,
        however z itself is spread. It is `hsic_test` of the pooled rows and their sides, given z.
        Rows whose context the other side lacks are left out, and counted in ``unmatched``.
    kernel : Kernel or sequence of Kernel, optional
        Several are tested jointly, by their least p-value, recalibrated. The default takes
        Gaussian and Laplace kernels over the numbers and categories, and kernels on any text. It
        also looks at single columns, gross values, pairs of columns, principal axes and rows that
        stand apart, and the result's `finding` says which of them it saw.
    method : {"auto", "permutation", "lowrank", "fourier", "moments"}
        ``"permutation"`` sums all pairs for B splits in one pass, in O((m + n)² (d + B)) time and
        O((m + n) (d + B)) memory. ``"lowrank"`` uses features on `rank` pivots and permutes
        random bins of rows, in O((m + n) · rank · d) time; it streams memory maps. ``"auto"``
        takes it where the other would need about ten seconds on two cores, or two with the default
        kernels, judging by shapes alone. It stacks small `strata`, such as matched pairs; with a
        kernel of yours, ``"auto"`` does so only from 100,000 rows or two minutes.
        ``"fourier"`` is like ``"lowrank"`` with `rank` random Fourier features. It needs `Gaussian`
        kernels, and is quicker on many columns.
        ``"moments"`` resamples nothing. It approximates the p-value from the cumulants of the
        splits' law, on `rank` features, and so can give very small ones. It takes `strata`, but no
        unequal `groups`.
    n_resamples : int
        B. If there are no more distinct splits than this, each is tried once.
    rng : int or numpy.random.Generator, optional
    groups : pair of array_like, optional
        A label for each row of `x` and of `y`. A group, such as a subject, changes sides whole.
        If groups differ in size, their means are compared, by a studentised statistic.
    strata : pair of array_like, optional
        Labels as for `groups`. Rows or groups change sides only within a stratum, such as a batch.
    block_length : int or "auto", optional
        For time series in order: blocks of this many rows change sides whole. ``"auto"`` chooses
        it from the autocorrelations, and warns if the series is too short for its memory.
    standardize : bool
        Whether the default kernels divide each column by its pooled spread. Turn it off where the
        columns share a unit, as pixels do. A kernel that you pass is always used as given.
    rank : int, optional
        The most pivots of ``"lowrank"`` and ``"moments"``, or the features of ``"fourier"``. The
        default is 1,024 for one kernel and 512 for several. With no kernel, ``"auto"`` takes from
        1,400 down to 640.
    nan_policy : {"raise", "omit", "keep"}
        Whether a missing value is an error, drops its row, or is a value to be tested. A kept gap
        among labels is a label. Among numbers it is flagged in a new column, ``<name> (missing)``.
    progress : bool, optional
        Whether to show a bar. By default one appears after a second, if someone is watching.

    Returns
    -------
    TwoSampleResult

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> mm.mmd_test(rng.normal(0, 1, 200), rng.normal(0, 2, 200), rng=rng).pvalue
    0.001
    """
    _checks.one_of(method, "method", ("auto", "permutation", "lowrank", "fourier", "moments"))
    options = Options(
        given=given,
        kernel=kernel,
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
        return given_context(x, y, options)
    return run(DefaultTest() if kernel is None else MmdTest(), options, x, y)
