"""The independence test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .. import _checks
from .._notes import keeps_notes
from .._types import Data, GapPolicy, Seed
from ..kernels import Kernel
from ..kernels.base import Sum
from ..lowrank.basis import COLUMN_RANK
from ..runtime import Control
from ..samples import Sample, require_rows
from ..testing.defaults import independence_kernels, users_kernels
from ..testing.designs import Structure
from ..testing.pvalues import check_resamples
from ..testing.reading import Argument, given_argument, read_variables
from ..testing.result import fields_of, listed_kernels, note_pooled_strata
from ..testing.series import BlockLength
from ..testing.survey import Survey, as_declared, survey
from .conditional import Conditioning, Tested, conditional_test
from .methods import (
    SCALES,
    Pair,
    by_all_pairs,
    by_gamma,
    by_groups,
    by_piles,
    choose_piles,
    estimator_of,
)
from .result import IndependenceResult
from .witness import JointWitness

_KEPT_ROWS = 5000  # for plots


@keeps_notes
def hsic_test(
    x: Data,
    y: Data,
    *,
    given: Data = None,
    kernel: Kernel | Sequence[Kernel] | None = None,
    kernel_y: Kernel | Sequence[Kernel] | None = None,
    kernel_given: Kernel | None = None,
    method: Literal["auto", "permutation", "lowrank", "gamma"] = "auto",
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
    variable are permuted. The level is exact, except with ``method="gamma"``, `block_length`,
    `given`, or a variable that is constant within unequal `groups`.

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
        widths over the numbers and categories, and kernels on any text. With `given`, the default
        takes features of each column's residual, and a kernel of yours its 24 leading ones.
    kernel_given : Kernel, optional
        For `given`. By default each regression chooses among additive and joint kernels, from
        smooth to rough, on columns freed of skew.
    method : {"auto", "permutation", "lowrank", "gamma"}
        ``"permutation"`` takes O(n² (d + B)) time, and O(n (d + B)) memory plus up to 256 MB.
        ``"lowrank"`` uses features on `rank` landmarks and permutes 16 random piles of rows, in
        O(n · rank · (rank + d)) time. ``"auto"`` takes it where the other would need about ten
        seconds on two cores, judging by shapes alone. ``"gamma"`` fits a gamma distribution to the
        exact mean and variance under permutation, in O(n² d) time, for one pair of kernels.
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
        The most landmarks for each kernel of ``"lowrank"``. By default a variable's kernels share
        from 64 to 192, fewer as the rows grow. With `given` it is that of the regression, and
        with a variable that is constant within unequal groups that of each kernel, by default 64.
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
    _checks.one_of(method, "method", ("auto", "permutation", "lowrank", "gamma"))
    if given is not None and method != "auto":
        raise ValueError("given cannot be combined with a method")
    chosen = [
        listed_kernels(kernel, "kernel"),
        listed_kernels(kernel if kernel_y is None else kernel_y, "kernel_y"),
    ]
    arguments = {"x": Argument(x, chosen[0]), "y": Argument(y, chosen[1])}
    arguments |= given_argument(given, kernel_given)
    rng, structure = np.random.default_rng(rng), Structure(groups, strata, block_length)
    (a, b, *z), design = read_variables(arguments, "the test", structure, nan_policy, rng)
    require_rows([a], 4 if method == "gamma" else 2, "the test")
    n_resamples = check_resamples(n_resamples, 4096)
    rank = None if rank is None else _checks.count(rank, "rank")
    plain = not (z or design.uneven)
    piles = choose_piles(method, chosen, a, b, design, n_resamples, rng) if plain else None
    automatic = "conditional" if z else "permutation" if piles is None else "lowrank"
    used = automatic if method == "auto" else method
    table_x, kernels_x = _kernels_for(a, chosen[0], used, standardize, rng)
    table_y, kernels_y = _kernels_for(b, chosen[1], used, standardize, rng)
    pooled_strata = design.stratum_of_row is not None and used == "permutation" and plain
    within = pooled_strata and kernel is None and kernel_y is None
    pair = Pair(kernels_x, a, kernels_y, b)
    n_kernels = len(kernels_x) * len(kernels_y) * (1 + within)

    with Control("hsic_test", progress) as control:
        if z:
            # The default takes each column in its own unit, unless the user has turned that off.
            own = [
                not k and (standardize or s.width == 1) for k, s in zip(chosen, (a, b), strict=True)
            ]
            verdict, operator, n_kernels = conditional_test(
                Tested(a, kernels_x, table_x if own[0] else None),
                Tested(b, kernels_y, table_y if own[1] else None),
                Conditioning.of(z[0], kernel_given, design, rank, rng),
                n_resamples,
                control,
            )
        elif method == "gamma":
            verdict, operator = by_gamma(pair, design, n_resamples, control)
        elif design.uneven:
            verdict, operator = by_groups(
                pair, design, rank or COLUMN_RANK, n_resamples, rng, control
            )
        elif piles is not None:
            verdict, operator = by_piles(pair, piles, design, rank, n_resamples, rng, control)
        else:
            verdict, operator = by_all_pairs(pair, design, within, n_resamples, rng, control)
    if pooled_strata and not within:
        note_pooled_strata()
    design.report(len(verdict.null_distribution), verdict.enumerated)
    kept = np.sort(rng.choice(len(a), min(len(a), _KEPT_ROWS), replace=False))
    return IndependenceResult(
        **fields_of(verdict),
        kernel=operator.kernel,
        kernel_y=operator.kernel_y,
        n_kernels=n_kernels,
        method=used,
        estimator=estimator_of(design, conditional=bool(z)),
        design=design.description,
        exact=design.exact and used in ("permutation", "lowrank"),
        columns=table_x.by_label(),
        columns_y=table_y.by_label(),
        size=len(a) if piles is None else piles.size,
        witness=JointWitness(operator),
        _rows=(a.take(kept), b.take(kept)),
    )


def _kernels_for(
    sample: Sample,
    chosen: list[Kernel] | None,
    method: str,
    standardize: bool,
    rng: np.random.Generator,
) -> tuple[Survey, list[Kernel]]:
    if chosen is None:
        table = survey([sample], rng)
        return table, independence_kernels(table, SCALES[method], standardize, rng)
    kernels = users_kernels(chosen, [sample], rng)
    if method == "gamma" and len(chosen) == 1:  # it takes one kernel, even with flags of gaps
        kernels = [Sum.of(*kernels)]
    return as_declared(sample), kernels
