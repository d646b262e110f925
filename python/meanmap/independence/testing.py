"""The independence test."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from .. import _checks
from .._native import core
from .._types import Data, Integers, NanPolicy, Seed
from ..conditional.variable import Variable
from ..embedding import CovarianceOperator
from ..kernels import Kernel
from ..kernels.base import resolve_together
from ..runtime import Control, draw_seed, require_memory
from ..samples import Sample, pool, read_paired, require_rows
from ..testing.defaults import independence_kernels
from ..testing.designs import Shuffles, read_shuffles
from ..testing.pvalues import Resampled, Verdict, check_resamples, judge
from ..testing.result import (
    fields_of,
    kernel_notes,
    listed_kernels,
    omission_notes,
    stratum_notes,
    warn_of_quadratic_time,
)
from ..testing.series import BlockLength
from ..testing.survey import Survey, as_declared, survey
from .conditional import ResidualCovariances
from .estimators import encode_pair, moments
from .features import centred_features, resample_features
from .piled import PiledCovariances, deal
from .result import IndependenceResult
from .witness import JointWitness

#: The default Gaussians' widths, over the median distance.
_SCALES = {
    "permutation": (1.4, 0.6, 0.25, 0.1),
    "lowrank": (1.0, 0.35, 0.1),
    "gamma": (0.5,),
    "conditional": (1.0, 0.4),
}
_PATIENCE_SECONDS = 10
_GAMMA_ROWS = 100  # below which its tail is too light
_KEPT_ROWS = 5000  # for plots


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
    piles = None if z else _choose_piles(method, chosen, a, b, design, n_resamples, rng)
    used = (
        "conditional"
        if z
        else "gamma"
        if method == "gamma"
        else "permutation"
        if piles is None
        else "lowrank"
    )
    table_x, kernels_x = _kernels_for(a, chosen[0], _SCALES[used], standardize, rng)
    table_y, kernels_y = _kernels_for(b, chosen[1], _SCALES[used], standardize, rng)
    stratified = design.stratum_of_row is not None and used == "permutation"
    within = stratified and kernel is None and kernel_y is None
    pair = _Pair(kernels_x, a, kernels_y, b)

    with Control("hsic_test", progress) as control:
        if z:
            verdict, operator, note = _test_residuals(
                pair,
                Variable.of(z[0], kernel_given, "kernel_given", rng),
                rank,
                n_resamples,
                rng,
                control,
            )
        elif piles is not None:
            verdict, operator, note = _test_piles(
                pair, piles, design, rank, n_resamples, rng, control
            )
        elif method == "gamma":
            verdict, operator, note = _test_by_gamma(pair, design, n_resamples, control)
        else:
            verdict, operator, note = _test_all_pairs(
                pair, design, within, n_resamples, rng, control
            )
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


class _Pair(NamedTuple):
    kernels_x: list[Kernel]
    x: Sample
    kernels_y: list[Kernel]
    y: Sample

    def operator(self, row: int) -> CovarianceOperator:
        i, j = divmod(row, len(self.kernels_y))
        return CovarianceOperator(
            self.kernels_x[i], self.kernels_y[j], True, pool([self.x]), pool([self.y])
        )


#: The verdict, the strongest kernels' operator, and a note on any approximation.
_Outcome = tuple[Verdict, CovarianceOperator, str]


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
    return as_declared(sample, kernel_notes(chosen, sample)), resolve_together(
        chosen, [sample], rng
    )


def _choose_piles(
    method: str,
    chosen: list[list[Kernel] | None],
    x: Sample,
    y: Sample,
    design: Shuffles,
    n_resamples: int,
    rng: np.random.Generator,
) -> Integers | None:
    """The piles of the near-linear test, or None for a quadratic one."""
    if method == "auto":
        counts = [len(kernels or _SCALES["permutation"]) for kernels in chosen]
        passes = 1 if counts == [1, 1] else 4 * math.ceil(counts[0] / 4) * math.ceil(counts[1] / 4)
        nanoseconds_a_pair = 0.2 * passes * n_resamples + 0.1 * (x.depth + y.depth)
        slow = len(x) ** 2 / 2 * nanoseconds_a_pair > 1e9 * _PATIENCE_SECONDS
        definite = all(k.positive_definite for kernels in chosen for k in kernels or ())
        piles = deal(design, rng) if slow and definite else None
        if slow and piles is None:
            warn_of_quadratic_time(
                len(x),
                "too few groups can swap to fill piles"
                if definite
                else "Energy has no low-rank features",
            )
        return piles
    if method != "lowrank":
        return None
    if (piles := deal(design, rng)) is None:
        raise ValueError(
            "too few rows, groups or blocks can swap to fill the piles of method='lowrank': use "
            "'permutation'"
        )
    return piles


def _test_all_pairs(
    pair: _Pair,
    design: Shuffles,
    within: bool,
    n_resamples: int,
    rng: np.random.Generator,
    control: Control,
) -> _Outcome:
    """With `within`, each pair of kernels is also tested on features centred within strata."""
    seed = draw_seed(rng)
    require_memory(
        4 * n_resamples * len(pair.x),
        f"n_resamples={n_resamples} on {len(pair.x):,} rows",
        "use method='lowrank'",
    )
    specs_x, specs_y, tables, _ = encode_pair(*pair)
    fixed, moved = (specs_y, specs_x) if design.moves_x else (specs_x, specs_y)
    result = Resampled.of(
        *core.hsic_permutations(fixed, moved, tables, design.arrays, n_resamples, seed, control)
    )
    rows = np.arange(len(fixed) * len(moved)).reshape(len(fixed), -1)
    order = (rows.T if design.moves_x else rows).ravel()
    parts = [Resampled(result.statistics[order], result.rounding[order], result.enumerated)]
    if within:
        of_x = [centred_features(k, pair.x, design, rng) for k in pair.kernels_x]
        of_y = [centred_features(k, pair.y, design, rng) for k in pair.kernels_y]
        parts += [
            resample_features([f], 1, g, design, n_resamples, seed, Control())
            for f in of_x
            for g in of_y
        ]
    verdict = judge(Resampled.stack(parts))
    return verdict, pair.operator(verdict.strongest % len(order)), ""


def _test_piles(
    pair: _Pair,
    piles: Integers,
    design: Shuffles,
    rank: int | None,
    n_resamples: int,
    rng: np.random.Generator,
    control: Control,
) -> _Outcome:
    covariances = PiledCovariances(
        *pair, piles, design.stratum_of_row is not None, rank, rng, control
    )
    verdict = judge(covariances.resample(n_resamples, rng))
    operator = covariances.operator(*divmod(verdict.strongest, len(pair.kernels_y)))
    note = (
        f"The statistic uses low-rank features (landmarks: {len(operator._x):,} and "
        f"{len(operator._y):,}), and "
        f"permutes {piles.shape[1]} random piles of rows. The level is unaffected."
    )
    return verdict, operator, note


def _test_residuals(
    pair: _Pair,
    z: Variable,
    rank: int | None,
    n_resamples: int,
    rng: np.random.Generator,
    control: Control,
) -> _Outcome:
    covariances = ResidualCovariances(*pair, z, rank, rng)
    verdict = judge(covariances.resample(n_resamples, rng, control))
    note = (
        "The p-value is approximate: it trusts a regression to remove all that the given rows "
        f"explain, here at rank {covariances.rank}."
    )
    return verdict, covariances.operator(*covariances.pairs()[verdict.strongest]), note


def _test_by_gamma(pair: _Pair, design: Shuffles, points: int, control: Control) -> _Outcome:
    from scipy import special

    if len(pair.kernels_x) * len(pair.kernels_y) > 1 or design.description:
        raise ValueError(
            "method='gamma' takes one kernel for each variable, and no groups, strata or "
            "block_length"
        )
    if len(pair.x) < _GAMMA_ROWS:
        warnings.warn(
            f"on {len(pair.x)} rows the gamma approximation can reject too often; "
            "method='permutation' is exact",
            stacklevel=3,
        )
    value, _, _, mean, variance = moments(
        pair.kernels_x[0], pair.x, pair.kernels_y[0], pair.y, control, single=False
    )
    verdict = Verdict(value, 1.0, np.full(points, value), False)
    if variance > 1e-12 * mean**2 and mean > 0:  # or else every permutation gives the same value
        shape, scale = mean**2 / variance, variance / mean
        quantiles = scale * special.gammaincinv(shape, (np.arange(points) + 0.5) / points)
        verdict = Verdict(
            value, float(special.gammaincc(shape, max(value, 0) / scale)), quantiles, False
        )
    return (
        verdict,
        pair.operator(0),
        "The p-value is approximate: it comes from a gamma distribution.",
    )
