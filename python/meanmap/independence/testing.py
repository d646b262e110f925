"""The independence test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .. import _checks
from .._notes import keeps_notes
from .._types import Data, NanPolicy, Seed
from ..conditional.variable import Variable
from ..kernels import Kernel
from ..kernels.base import resolve_together
from ..runtime import Control
from ..samples import Sample, read_paired, require_rows
from ..testing.defaults import independence_kernels
from ..testing.designs import read_shuffles
from ..testing.pvalues import check_resamples
from ..testing.result import (
    fields_of,
    kernel_notes,
    listed_kernels,
    omission_notes,
    stratum_notes,
)
from ..testing.series import BlockLength
from ..testing.survey import Survey, as_declared, survey
from .methods import SCALES, Pair, by_all_pairs, by_gamma, by_piles, by_residuals, choose_piles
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
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> IndependenceResult:
    """Test whether two variables are independent, or independent given a third.

    The statistic is the biased HSIC, tr(KHLH) / n², and the p-value is its rank as the rows of one
    variable are permuted. The level is exact, except with ``method="gamma"``, `block_length` or
    `given`.

    Parameters
    ----------
    x, y : sample
        Paired rows. The two may differ in width and type.
    given : sample, optional
        Paired rows to condition on. Up to 24 features of `x` and of `y` are regressed on them, with
        a tuned kernel ridge, and the residuals' covariance is tested by flipping signs. It takes
        O(n · rank²) time and O(n · rank) memory. For a few discrete values, `strata` is exact.
    kernel, kernel_y : Kernel or sequence of Kernel, optional
        For `x` and for `y`, which by default takes the same. Every kernel on `x` is tested with
        every kernel on `y`, by their least p-value, recalibrated. The default takes four Gaussian
        widths over the numbers and categories, and kernels on any text.
    kernel_given : Kernel, optional
        For `given`. The default is a Gaussian of tuned width, on columns that are standardised and
        then stretched along the directions in which the regression changes.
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
        for row in the order given. If a variable is constant within groups, any two may swap.
    strata : array_like, optional
        A label for each row. Rows or groups swap only within a stratum, so the test is of
        independence given the stratum.
    block_length : int or "auto", optional
        For time series in order: blocks of this many rows swap whole. ``"auto"`` chooses it from
        the autocorrelations.
    standardize : bool
        Whether the default kernels divide each column by its spread.
    rank : int, optional
        The most landmarks for each kernel of ``"lowrank"``. By default a variable's kernels share
        from 64 to 192, fewer as the rows grow. With `given` it is that of the regression.
    nan_policy : {"raise", "omit"}
        Whether a pair of rows with a missing value is an error or is dropped.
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
    a, b, *z = read_paired(
        nan_policy, "the test", x=x, y=y, **({} if given is None else {"given": given})
    )
    require_rows([a], 10 if z else 4 if method == "gamma" else 2, "the test")
    n_resamples = check_resamples(n_resamples, 32_768 if z else 4096)
    rank = None if rank is None else _checks.count(rank, "rank")
    design = read_shuffles(a, b, groups, strata, block_length)
    if z and (method != "auto" or design.description):
        raise ValueError("given cannot be combined with a method, groups, strata or block_length")
    if kernel_given is not None and not z:
        raise ValueError("kernel_given needs given")
    rng = np.random.default_rng(rng)
    chosen = [
        None if k is None else listed_kernels(k, name)
        for k, name in ((kernel, "kernel"), (kernel if kernel_y is None else kernel_y, "kernel_y"))
    ]
    piles = None if z else choose_piles(method, chosen, a, b, design, n_resamples, rng)
    automatic = "conditional" if z else "permutation" if piles is None else "lowrank"
    used = automatic if method == "auto" else method
    table_x, kernels_x = _kernels_for(a, chosen[0], SCALES[used], standardize, rng)
    table_y, kernels_y = _kernels_for(b, chosen[1], SCALES[used], standardize, rng)
    stratified = design.stratum_of_row is not None and used == "permutation"
    within = stratified and kernel is None and kernel_y is None
    pair = Pair(kernels_x, a, kernels_y, b)

    with Control("hsic_test", progress) as control:
        if z:
            verdict, operator, note = by_residuals(
                pair,
                Variable.of(z[0], kernel_given, "kernel_given", rng),
                rank,
                n_resamples,
                rng,
                control,
            )
        elif piles is not None:
            verdict, operator, note = by_piles(pair, piles, design, rank, n_resamples, rng, control)
        elif method == "gamma":
            verdict, operator, note = by_gamma(pair, design, n_resamples, control)
        else:
            verdict, operator, note = by_all_pairs(pair, design, within, n_resamples, rng, control)
    notes = [
        *table_x.notes,
        *table_y.notes,
        *omission_notes(a),
        *stratum_notes(stratified, not within),
        note,
        *design.notes(len(verdict.null_distribution), verdict.enumerated),
    ]
    kept = np.sort(rng.choice(len(a), min(len(a), _KEPT_ROWS), replace=False))
    return IndependenceResult(
        **fields_of(verdict),
        kernel=operator.kernel,
        kernel_y=operator.kernel_y,
        n_kernels=len(kernels_x) * len(kernels_y) * (1 + within) + len(z),
        method=used,
        estimator="HSIC of the residuals" if z else "biased HSIC",
        design=design.description,
        exact=design.exact and used in ("permutation", "lowrank"),
        columns=table_x.by_label(),
        columns_y=table_y.by_label(),
        notes=tuple(filter(None, dict.fromkeys(notes))),
        size=len(a) if piles is None else piles.size,
        witness=JointWitness(operator),
        _rows=(a.take(kept), b.take(kept)),
    )


def _kernels_for(
    sample: Sample,
    chosen: list[Kernel] | None,
    scales: Sequence[float],
    standardize: bool,
    rng: np.random.Generator,
) -> tuple[Survey, list[Kernel]]:
    if chosen is None:
        table = survey([sample], rng)
        return table, independence_kernels(table, scales, standardize, rng)
    table = as_declared(sample, kernel_notes(chosen, sample))
    return table, resolve_together(chosen, [sample], rng)
