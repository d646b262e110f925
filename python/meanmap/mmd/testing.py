"""The two-sample test."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from .. import _checks
from .._notes import keeps_notes
from .._types import Data, GapPolicy, Seed
from ..kernels import Kernel
from ..runtime import Control, draw_seed
from ..samples import Sample
from ..testing.defaults import on_columns, two_sample_kernels, users_kernels
from ..testing.designs import Splits, Structure
from ..testing.pvalues import Resampled, check_resamples, judge
from ..testing.reading import read_two_samples
from ..testing.result import fields_of, listed_kernels, note_pooled_strata
from ..testing.series import BlockLength
from ..testing.survey import Survey, as_declared, survey
from .binned import Bins
from .methods import Binned, FourierBinned, UnevenPairs, all_pairs, choose_bins
from .result import TwoSampleResult
from .screening import estimator_of, resample_columns

_MOST_SCREENED = 2000  # columns


@keeps_notes
def mmd_test(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | Sequence[Kernel] | None = None,
    method: Literal["auto", "permutation", "lowrank", "fourier"] = "auto",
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
    `block_length` or unequal `groups`.

    Parameters
    ----------
    x, y : sample
        Rows of observations, at least two each. Data frames are matched by column name.
    kernel : Kernel or sequence of Kernel, optional
        Several are tested jointly, by their least p-value, recalibrated. The default takes six
        Gaussian and six Laplace widths over the numbers and categories, kernels on any text, and
        the single column that differs most.
    method : {"auto", "permutation", "lowrank", "fourier"}
        ``"permutation"`` sums all pairs for B splits in one pass, in O((m + n)² (d + B)) time and
        O((m + n) (d + B)) memory. ``"lowrank"`` uses features on `rank` landmarks and permutes
        random bins of rows, in O((m + n) · rank · d) time; it streams memory maps. ``"auto"``
        takes it where the other would need about ten seconds on two cores, judging by shapes alone.
        ``"fourier"`` is like ``"lowrank"`` with `rank` random Fourier features. It needs `Gaussian`
        kernels, and is quicker on many columns.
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
        The most landmarks of ``"lowrank"``, or the features of ``"fourier"``. The default is 1,024
        for one kernel and 512 for several.
    nan_policy : {"raise", "omit", "keep"}
        Whether a missing value is an error, drops its row, or is a value to be tested. A kept gap
        among labels is a label. Among numbers it is flagged in a new column, ``<name> (missing)``.
    progress : bool, optional
        Whether to show a bar. By default one appears after two seconds, if someone is watching.

    Returns
    -------
    TwoSampleResult

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> mm.mmd_test(rng.normal(0, 1, 200), rng.normal(0, 2, 200), rng=rng).pvalue
    0.001
    """
    _checks.one_of(method, "method", ("auto", "permutation", "lowrank", "fourier"))
    chosen, rng = listed_kernels(kernel, "kernel"), np.random.default_rng(rng)
    structure = Structure(groups, strata, block_length)
    samples, design = read_two_samples(x, y, chosen, structure, nan_policy, rng)
    n_resamples = check_resamples(n_resamples, 1024 + 48 * min(samples[0].width, _MOST_SCREENED))
    rank = None if rank is None else _checks.count(rank, "rank")
    if chosen is None:
        table = survey(samples, rng)
        kernels = two_sample_kernels(table, standardize, rng)
    else:
        table, kernels = as_declared(samples[0]), users_kernels(chosen, samples, rng)

    seed = draw_seed(rng)
    bins = choose_bins(method, kernels, samples, design, n_resamples, rng)
    units: Bins | Splits = design
    if bins is not None or design.uneven:
        units = (bins or Bins.of_units(design, len(samples[0]))).studentised(design, samples, rng)
    screened = kernel is None and 1 < len(table.tested) <= _MOST_SCREENED
    fourier = method == "fourier"
    pooled_strata = len(design.strata) > 1 and units is design
    centred = [k._centred(samples) for k in kernels]
    with Control("mmd_test", progress) as control:
        main = control.part(0, 9, 9 + screened)
        if isinstance(units, Splits):
            test = all_pairs(samples[0], samples[1], centred, design, n_resamples, seed, main)
        elif bins is None:
            test = UnevenPairs(centred, samples, units, n_resamples, seed, rng, main)
        else:
            rank = rank or (1024 if len(kernels) == 1 else 512)
            binned = FourierBinned if fourier else Binned
            test = binned(centred, samples, units, rank, n_resamples, seed, rng, main)
            test.report()
        within_strata = kernels if pooled_strata and kernel is None else []
        further = partial(
            _further_statistics,
            within_strata,
            table if screened else None,
            units,
            n_resamples,
            seed,
            rng,
        )
        last = control.part(9, 1, 10) if screened else Control()
        # Without bins, every unit has features of its own, which are too many to leave a host.
        parts, alone, columns = (
            samples[0].host.apply(further, samples, last)
            if bins is None and (within_strata or screened)
            else further(samples, last)
        )
    tested = kernels + within_strata + [on_columns(k, table.rows, [j]) for j, k in alone.items()]
    verdict = judge(Resampled.stack([test.resampled, *parts]), columns)
    if pooled_strata and kernel is not None:
        note_pooled_strata()
    design.report(len(verdict.null_distribution), verdict.enumerated)
    return TwoSampleResult(
        **fields_of(verdict),
        kernel=tested[verdict.strongest],
        n_kernels=len(kernels) + len(within_strata) + screened,
        method="permutation" if bins is None else "fourier" if fourier else "lowrank",
        estimator=estimator_of(design),
        design=design.description,
        exact=design.exact,
        columns=table.by_label(),
        sizes=test.sizes,
        witness=test.witness(tested[verdict.strongest]),
        _rows=test.rows,
        _from_x=test.from_x,
    )


def _further_statistics(
    within_strata: list[Kernel],
    screened: Survey | None,
    units: Bins | Splits,
    n_resamples: int,
    seed: int,
    rng: np.random.Generator,
    samples: Sequence[Sample],
    control: Control,
) -> tuple[list[Resampled], dict[int, Kernel], Resampled | None]:
    """What the default adds: its kernels on features centred within strata, and single columns."""
    if not within_strata and screened is None:
        return [], {}, None
    bins = units if isinstance(units, Bins) else Bins.of_units(units, len(samples[0]))
    parts = (
        [Binned(within_strata, samples, bins, 128, n_resamples, seed, rng, Control()).resampled]
        if within_strata
        else []
    )
    if screened is None:
        return parts, {}, None
    return parts, *resample_columns(screened, samples, bins, n_resamples, seed, rng, control)
