"""Each pair's statistics, under splits of that pair's own rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from ..._kernels import encode
from ..._linalg import side_by_side
from ..._native import core
from ..._runtime import CHUNK_VALUES, Control, draw_seed
from ..kernels import note_pooled_strata
from ..methods import is_slow
from ..moments.laws import Target
from ..pvalues import Resampled
from ..study import Study
from ..two_sample.all_pairs import SPLITS_AT_ONCE
from ..two_sample.kernel_test import MmdTest
from ..two_sample.near_linear import by_features
from ..two_sample.resampler import RandomSplits
from ..two_sample.rounding import probe_grids
from .bins import features_by_sample
from .design import Comparisons

#: All pairs of rows, features that are made once, or the two-sample test of each pair in turn.
Route: TypeAlias = Literal["rows", "features", "tests"]

#: Of a pair's smaller sample, unless it has fewer rows; and of its larger one.
_FEWEST_BINS, _MOST_BINS = 128, 2048
_RANK = 256
_FEWEST_BINNED = 2000  # rows of a typical pair


def choose_route(study: Study[Comparisons]) -> Route:
    design, kernels, method = study.design, study.choices[0].kernels, study.options.method
    sizes = [len(sample) for sample in study.samples]
    rows = math.sqrt(sum((sizes[i] + sizes[j]) ** 2 for i, j in design.pairs))
    cost = len(kernels) * (0.7 + 0.007 * study.options.n_resamples) + 0.025 * study.samples[0].depth
    large = is_slow(round(rows), cost) and rows > _FEWEST_BINNED * math.sqrt(len(design.pairs))
    plain = method == "auto" and not (large or centres_strata(study))
    if not design.uneven and (method == "permutation" or plain):
        # Only a two-sample test takes its splits in batches.
        return "rows" if study.options.n_resamples <= SPLITS_AT_ONCE else "tests"
    return "features" if design.free and all(k.positive_definite for k in kernels) else "tests"


def centres_strata(study: Study[Comparisons]) -> bool:
    """The defaults take features within strata, lest a difference between those mask an effect."""
    return study.design.stratified and study.choices[0].default and study.options.method == "auto"


def resample_pairs(
    study: Study[Comparisons], route: Route, control: Control
) -> Iterator[tuple[int, Resampled]]:
    """Each pair's position, and a row for each kernel."""
    ways = {"rows": _by_rows, "features": _by_features, "tests": _by_tests}
    for position, own in ways[route](study, control):
        if own.enumerated:  # the pairs must have equally many arrangements
            draws = study.rng.integers(own.arrangements, size=study.options.n_resamples)
            own = Resampled(own.statistics[:, np.r_[0, draws]], own.rounding, False)
        yield position, own


def _by_rows(study: Study[Comparisons], control: Control) -> Iterator[tuple[int, Resampled]]:
    design, count = study.design, study.options.n_resamples
    if design.stratified and not study.choices[0].default:
        note_pooled_strata()
    kernels, grids = study.centred_kernels(), []
    specs, tables, _ = encode(kernels, *study.samples)
    if design.free and not any(kernel._supplied or kernel._counts for kernel in kernels):
        probed = probe_grids(kernels, study.samples, core.ROUNDED_STEPS, study.rng)
        grids = [grid for grid, _ in probed]
    pairs = [(*pair, own.arrays) for pair, own in zip(design.pairs, design.splits, strict=True)]
    size = max(CHUNK_VALUES // (count * len(specs)), 1)
    for first, step in control.each(range(0, len(pairs), size)):
        some, seed = pairs[first : first + size], draw_seed(study.rng)
        found = core.mmd2_pair_permutations(specs, grids, tables, some, count, seed, step)
        yield from enumerate((Resampled.of(*own) for own in found), first)


def _by_features(study: Study[Comparisons], control: Control) -> Iterator[tuple[int, Resampled]]:
    """Bins have a power of two rows, so a sample needs its features at few sizes."""
    pairs, rows = np.array(study.design.pairs), np.array([len(sample) for sample in study.samples])
    sizes = 2 ** np.log2(np.maximum(rows[pairs].min(axis=1) / _FEWEST_BINS, 1)).astype(int)
    for size, stage in control.each(np.unique(sizes).tolist()):
        positions = np.flatnonzero(sizes == size)
        counts = np.minimum(rows // size, _MOST_BINS) * np.isin(range(len(rows)), pairs[positions])
        kernels = list(features_by_sample(study, [size] * len(rows), counts, stage.part(0, 1, 2)))
        for position, step in stage.part(1, 1, 2).each(positions.tolist()):
            i, j = pairs[position]
            features, widths = side_by_side([np.vstack([own[i], own[j]]) for own in kernels])
            strata = [(int(counts[i] + counts[j]), int(counts[i]))]
            if study.by_moments:
                yield position, Target.of_units(strata).fit(features, widths, step)
            else:
                draws = (strata, None), study.options.n_resamples, draw_seed(study.rng)
                found = core.mmd2_feature_permutations(features, widths, *draws, step)
                yield position, Resampled.of(*found)


def _by_tests(study: Study[Comparisons], control: Control) -> Iterator[tuple[int, Resampled]]:
    test, design, centred = MmdTest(), study.design, centres_strata(study)
    if centred:
        study = replace(study, options=replace(study.options, rank=study.options.rank or _RANK))
    for position, step in control.each(range(len(design.pairs))):
        samples = [study.samples[i] for i in design.pairs[position]]
        own = study.of_design(design.splits[position], samples)
        if centred:
            yield position, by_features(own, RandomSplits.for_features(own), step).resampled
        else:
            yield position, test.statistics(own, test.draw_resamples(own), step).resampled
