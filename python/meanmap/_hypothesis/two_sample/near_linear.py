"""The two-sample test on low-rank features, and when to take it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import starmap

from ..._notes import note
from ..._runtime import Control
from ..._samples import Sample, subsample
from ..designs import Splits
from ..methods import deal_or_warn, is_slow, may_stack
from ..moments.laws import affordable_rank
from ..study import Study
from .base import Differences, KeptRows
from .bins import Bins
from .features import BinFeatures, gaussian_bandwidths
from .quadratic import is_sortable
from .resampler import RandomSplits, Resampler

_MOST_UNEVEN = 1000  # groups; the quadratic test diagonalises their Gram matrix
#: The units whose moments are taken without bins: on features, and on their Gram matrix.
_MOST_UNDEALT, _MOST_DIAGONALISED = 5000, 2000
#: The default test counts as so many more kernels, and so switches at about two seconds.
_DEFAULT_EXTRA = 7
#: Its pivots, from the rows at which it usually switches to very many.
_FIRST_ROWS, _FIRST_RANK, _LAST_RANK = 14_000, 1400, 640


def choose_bins(study: Study[Splits]) -> Bins | None:
    """The bins of the near-linear test, or None for the quadratic one."""
    method, design, kernels = study.options.method, study.design, study.choices[0].kernels
    deal = partial(Bins.dealt, design, study.rng, stack=True)
    if method == "permutation":
        return None
    if method == "moments":
        definite = all(kernel.positive_definite for kernel in kernels)
        bins = (
            deal() if design.units > (_MOST_UNDEALT if definite else _MOST_DIAGONALISED) else None
        )
        return bins or Bins.of_units(design)
    if method == "fourier":  # any other kernel is refused at once
        row = subsample(study.samples, 1, 0)
        for kernel in kernels:
            gaussian_bandwidths(kernel, row)
    if method != "auto":
        if (bins := deal()) is None:
            raise ValueError(
                f"too few strata have both sides to fill the bins of method={method!r}: use "
                "'permutation'"
            )
        return bins
    rows = sum(map(len, study.samples))
    count = len(kernels) + _DEFAULT_EXTRA * study.choices[0].default
    nanoseconds_a_pair = (
        count * (0.7 + 0.007 * study.options.n_resamples)
        + 0.025 * math.sqrt(count) * study.samples[0].depth
    )
    slow, definite = is_slow(rows, nanoseconds_a_pair), all(k.positive_definite for k in kernels)
    if design.uneven and definite and (slow or design.units > _MOST_UNEVEN):
        return deal() or Bins.of_units(design)
    if slow and is_sortable(study):
        return deal(stack=False) if definite else None
    if slow:
        stack = may_stack(rows, nanoseconds_a_pair, default=study.choices[0].default)
        obstacle = "the strata are too small to fill bins"
        obstacle += ", unless method='lowrank' stacks them" * (not stack)
        return deal_or_warn(partial(deal, stack=stack), kernels, rows, obstacle)
    return None


def _default_rank(study: Study[Splits]) -> int:
    """The narrow default kernels lose power on few pivots, so they get the time that is saved."""
    if study.choices[0].default and study.options.method == "auto":
        share = min(_FIRST_ROWS / sum(map(len, study.samples)), 1)
        return max(round(_FIRST_RANK * share**0.2), _LAST_RANK)
    return 1024 if len(study.choices[0].kernels) == 1 else 512


def by_features(study: Study[Splits], splits: RandomSplits, control: Control) -> Differences:
    kernels, fourier = study.centred_kernels(), study.options.method == "fourier"
    rank = study.options.rank or _default_rank(study)
    if study.by_moments and not study.options.rank:
        rank = affordable_rank(rank, max(splits.bins.counts.shape[1], rank))
    maker, resampler = BinFeatures(study, splits.bins, rank), Resampler(splits)
    making, resampling = control.part(0, 2, 3), control.part(2, 1, 3)
    waves, width = starmap(maker.fourier, making.each(kernels)), 0
    for done, own in enumerate(list(waves) if fourier else maker.on_pivots(kernels, making)):
        resampler.add(own, resampling.part(done, 1, 2 * len(kernels)))
        width = max(width, own.of_bins.shape[1])
    whole = splits.bins.counts.shape[1] == study.design.units and width < rank
    if splits.near_linear and not (study.by_moments and whole):
        kinds = f"low-rank features (landmarks: {width:,})", f"{width:,} random Fourier features"
        _note_features(kinds[fourier], splits.bins, study.samples)
    return Differences(
        resampled=resampler.result(resampling.part(1, 1, 2)),
        estimator=splits.estimator,
        method=study.options.method if fourier or study.by_moments else "lowrank",
        kept=KeptRows.draw(study.samples, study.rng),
        sizes=splits.bins.counts.sum(axis=1).tolist(),
        witness=maker.witness,
    )


def _note_features(kind: str, bins: Bins, samples: Sequence[Sample]) -> None:
    note(
        f"The statistic uses {kind}, averaged over {bins.counts.shape[1]:,} random bins of rows. "
        "The level is unaffected."
    )
    for sample, used in zip(samples, bins.counts.sum(axis=1).tolist(), strict=True):
        if used < 0.95 * len(sample):
            note(
                f"A random {used:,} of the {len(sample):,} rows of {sample.name} were used: "
                "more would add little power."
            )
