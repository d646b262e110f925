"""HSIC under permutation for kernels with few features, in time linear in the rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ..._bags.means import principal_coordinates
from ..._bags.ragged import Bags
from ..._kernels import Kernel
from ..._linalg import side_by_side
from ..._lowrank.basis import COLUMN_RANK, COLUMN_TOL, centred, factorise
from ..._native import core
from ..._notes import note
from ..._runtime import CHUNK_VALUES, Control
from ..._samples import Sample, subsample
from ..._types import Floats
from ..designs import Shuffles, centre_within
from ..pvalues import Resampled
from ..study import Study
from ..uneven import Units
from .base import Dependences, RandomShuffles


def by_groups(study: Study[Shuffles], shuffles: RandomShuffles, control: Control) -> Dependences:
    """On unequal groups, within which one variable is constant."""
    rank, lowrank = study.options.rank or COLUMN_RANK, study.options.method == "lowrank"
    resampled = resample_kernels(study, shuffles, rank, control)
    note(f"The statistic uses up to {rank:,} features of each kernel.")
    method = "lowrank" if lowrank else "permutation"
    return Dependences(resampled=resampled, estimator=shuffles.estimator, method=method)


def resample_kernels(
    study: Study[Shuffles], shuffles: RandomShuffles, rank: int, control: Control
) -> Resampled:
    """A row for each pair of kernels, from their features centred within strata."""
    of_x, of_y = (
        [centred_features(k, sample, study.design, study.rng, rank) for k in choice.kernels]
        for sample, choice in zip(study.samples, study.choices, strict=True)
    )
    pairs = [(f, g) for f in of_x for g in of_y]
    parts = [resample_features([f], 1, g, shuffles, step) for (f, g), step in control.each(pairs)]
    return Resampled.stack(parts)


def centred_features(
    kernel: Kernel,
    sample: Sample,
    design: Shuffles,
    rng: np.random.Generator,
    rank: int = COLUMN_RANK,
) -> Floats:
    kernel = kernel._centred([sample])
    if design.uneven and (kernel._supplied or not kernel.positive_definite):
        pivots = Bags.of_rows(subsample([sample], 2 * rank, rng))
        factor = principal_coordinates(kernel, pivots, Control())[1](sample)[:, -rank:]
    else:
        factor = factorise(kernel, sample, rank=rank, tol=COLUMN_TOL, rng=rng).factor
    return centre_within(centred(factor), design.stratum_of_row)


def resample_features(
    blocks: Iterable[Floats],
    count: int,
    whole: Floats,
    shuffles: RandomShuffles,
    control: Control,
    *,
    of_y: bool = False,
) -> Resampled:
    """A row for each of `count` blocks of features, of x or `of_y`, against the other's `whole`."""
    blocks_move = shuffles.design.moves_x != of_y
    if shuffles.design.uneven:
        return _resample_groups(blocks, count, whole, blocks_move, shuffles, control)
    parts, done, draws = [], 0, (shuffles.design.arrays, shuffles.count, shuffles.seed)
    for batch, widths in _in_batches(blocks):
        own, other = (batch, widths), (whole, [int(whole.shape[1])])
        sides = other + own if blocks_move else own + other
        step = control.part(done, len(widths), count)
        statistics, _, enumerated = core.hsic_feature_permutations(*sides, *draws, step)
        squares = np.add.reduceat(np.mean(batch**2, axis=0), np.cumsum(widths) - widths)
        rounding = core.TIE_ROUNDING * squares * np.sum(whole**2) / len(whole)
        parts.append(Resampled.of(statistics, rounding, enumerated))
        done += len(widths)
    return Resampled.stack(parts)


def _in_batches(blocks: Iterable[Floats]) -> Iterator[tuple[Floats, list[int]]]:
    batch, size = [], 0
    for block in blocks:
        batch.append(block)
        if (size := size + block.size) >= CHUNK_VALUES:
            yield side_by_side(batch)
            batch, size = [], 0
    if batch:
        yield side_by_side(batch)


def _resample_groups(
    blocks: Iterable[Floats],
    count: int,
    whole: Floats,
    blocks_move: bool,
    shuffles: RandomShuffles,
    control: Control,
) -> Resampled:
    """The studentised statistic, on unequal groups within which one variable is constant."""
    design, seed = shuffles.design, shuffles.seed
    sizes = np.diff(design.unit_starts)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    units = Units.of(groups, groups, np.diff(design.class_starts), np.random.default_rng(seed))
    of_groups = np.arange(len(sizes)), np.arange(len(sizes) + 1), design.class_starts
    parts = []
    for done, block in enumerate(blocks):
        fixed, moved = (whole, block) if blocks_move else (block, whole)
        fixed, moved = fixed[design.rows], moved[design.rows[design.unit_starts[:-1]]]
        means = np.add.reduceat(fixed, design.unit_starts[:-1]) / sizes[:, None]
        at_rows = fixed[units.rows]
        scaled = units.scale(means, at_rows, at_rows[units.singles], moved)
        statistics, _, enumerated = core.studentised_shuffles(
            scaled, moved, of_groups, shuffles.count, seed, control.part(done, 1, count)
        )
        rounding = core.TIE_ROUNDING * np.sum(means**2) * np.sum(moved**2) / len(sizes)
        statistics /= scaled.weights.sum() ** 2
        parts.append(Resampled.of(statistics, np.array([rounding]), enumerated))
    return Resampled.stack(parts)
