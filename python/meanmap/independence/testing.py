"""The independence test."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np

from .. import _checks
from .._native import core
from .._types import Data, Integers, NanPolicy, Seed
from ..kernels import Kernel
from ..kernels.base import resolve_together
from ..runtime import Control, draw_seed, require_memory
from ..samples import Sample, pool, read_paired, require_rows
from ..testing.defaults import independence_kernels
from ..testing.designs import Shuffles, read_shuffles
from ..testing.pvalues import Resampled, Verdict, check_resamples, judge
from ..testing.result import fields_of, kernel_notes, listed_kernels
from ..testing.series import BlockLength
from ..testing.survey import Survey, as_declared, survey
from .estimators import encode_pair, moments
from .piled import PiledCovariances, deal
from .result import IndependenceResult
from .witness import JointWitness

#: The default Gaussians' widths, over the median distance.
_SCALES = {"permutation": (1.4, 0.6, 0.25, 0.1), "lowrank": (1.0, 0.35), "gamma": (0.5,)}
_PATIENCE_SECONDS = 10
_GAMMA_ROWS = 100  # below which its tail is too light
_KEPT_ROWS = 5000  # for plots


def hsic_test(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | Sequence[Kernel] | None = None,
    kernel_y: Kernel | Sequence[Kernel] | None = None,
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
    """Test whether two variables are independent.

    The statistic is the biased HSIC, tr(KHLH) / n², and the p-value is its rank as the rows of one
    variable are permuted. The level is exact, except with ``method="gamma"`` or `block_length`.

    Parameters
    ----------
    x, y : sample
        Paired rows. The two may differ in width and type.
    kernel, kernel_y : Kernel or sequence of Kernel, optional
        For `x` and for `y`, which by default takes the same. Every kernel on `x` is tested with
        every kernel on `y`, by their least p-value, recalibrated. The default takes four Gaussian
        widths over the numbers and categories, and kernels on any text.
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
        from 64 to 192, fewer as the rows grow.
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
    _checks.one_of(method, "method", ("auto", *_SCALES))
    a, b = read_paired(nan_policy, "the test", x=x, y=y)
    require_rows([a], 4 if method == "gamma" else 2, "the test")
    n_resamples = check_resamples(n_resamples, 4096)
    rank = None if rank is None else _checks.count(rank, "rank")
    design = read_shuffles(a, b, groups, strata, block_length)
    rng = np.random.default_rng(rng)
    chosen = [
        None if k is None else listed_kernels(k, name)
        for k, name in ((kernel, "kernel"), (kernel if kernel_y is None else kernel_y, "kernel_y"))
    ]
    piles = _choose_piles(method, chosen, a, b, design, n_resamples, rng)
    used = "gamma" if method == "gamma" else "permutation" if piles is None else "lowrank"
    table_x, kernels_x = _kernels_for(a, chosen[0], _SCALES[used], standardize, rng)
    table_y, kernels_y = _kernels_for(b, chosen[1], _SCALES[used], standardize, rng)
    notes = list(dict.fromkeys(table_x.notes + table_y.notes))

    with Control("hsic_test", progress) as control:
        if piles is not None:
            covariances = PiledCovariances(kernels_x, a, kernels_y, b, piles, rank, rng, control)
            verdict = judge(covariances.resample(n_resamples, rng))
        elif used == "gamma":
            verdict = _fit_gamma(kernels_x, a, kernels_y, b, design, n_resamples, control)
            notes.append("The p-value is approximate: it comes from a gamma distribution.")
        else:
            verdict = judge(
                _resample_all_pairs(
                    kernels_x, a, kernels_y, b, design, n_resamples, draw_seed(rng), control
                )
            )
    i, j = divmod(verdict.strongest, len(kernels_y))
    if piles is None:
        witness = JointWitness(kernels_x[i], kernels_y[j], pool([a]), pool([b]))
    else:
        witness = covariances.witness(i, j)
        notes.append(
            f"The statistic uses features on {len(witness._x):,} and {len(witness._y):,} landmarks, and permutes {piles.shape[1]} random piles of rows. The level is unaffected."
        )
    kept = np.sort(rng.choice(len(a), min(len(a), _KEPT_ROWS), replace=False))
    return IndependenceResult(
        **fields_of(verdict),
        kernel=kernels_x[i],
        kernel_y=kernels_y[j],
        n_kernels=len(kernels_x) * len(kernels_y),
        method=used,
        estimator="biased HSIC",
        design=design.description,
        exact=design.exact and used != "gamma",
        columns=table_x.by_label(),
        columns_y=table_y.by_label(),
        notes=(*notes, *design.notes(len(verdict.null_distribution), verdict.enumerated)),
        size=len(a) if piles is None else piles.size,
        witness=witness,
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
        return deal(design, rng) if slow and definite else None
    if method != "lowrank":
        return None
    if (piles := deal(design, rng)) is None:
        raise ValueError(
            "too few rows, groups or blocks can swap to fill the piles of method='lowrank': use 'permutation'"
        )
    return piles


def _resample_all_pairs(
    kernels_x: list[Kernel],
    x: Sample,
    kernels_y: list[Kernel],
    y: Sample,
    design: Shuffles,
    n_resamples: int,
    seed: int,
    control: Control,
) -> Resampled:
    require_memory(
        4 * n_resamples * len(x),
        f"n_resamples={n_resamples} on {len(x):,} rows",
        "use method='lowrank'",
    )
    specs_x, specs_y, tables, _ = encode_pair(kernels_x, x, kernels_y, y)
    fixed, moved = (specs_y, specs_x) if design.moves_x else (specs_x, specs_y)
    result = Resampled.of(
        *core.hsic_permutations(fixed, moved, tables, design.arrays, n_resamples, seed, control)
    )
    pairs = np.arange(len(fixed) * len(moved)).reshape(len(fixed), -1)
    order = (pairs.T if design.moves_x else pairs).ravel()
    return Resampled(result.statistics[order], result.rounding[order], result.enumerated)


def _fit_gamma(
    kernels_x: list[Kernel],
    x: Sample,
    kernels_y: list[Kernel],
    y: Sample,
    design: Shuffles,
    points: int,
    control: Control,
) -> Verdict:
    from scipy import special

    if len(kernels_x) * len(kernels_y) > 1 or design.description:
        raise ValueError(
            "method='gamma' takes one kernel for each variable, and no groups, strata or block_length"
        )
    if len(x) < _GAMMA_ROWS:
        warnings.warn(
            f"on {len(x)} rows the gamma approximation can reject too often; method='permutation' is exact",
            stacklevel=3,
        )
    value, _, _, mean, variance = moments(kernels_x[0], x, kernels_y[0], y, control, single=False)
    if variance <= 1e-12 * mean**2 or mean <= 0:  # every permutation gives the same value
        return Verdict(value, 1.0, np.full(points, value), False)
    shape, scale = mean**2 / variance, variance / mean
    quantiles = scale * special.gammaincinv(shape, (np.arange(points) + 0.5) / points)
    return Verdict(value, float(special.gammaincc(shape, max(value, 0) / scale)), quantiles, False)
