"""HSIC under permutation for kernels with few features, in time linear in the rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import starmap

import numpy as np

from ..._bags.means import principal_coordinates
from ..._bags.ragged import Bags
from ..._kernels import Kernel
from ..._linalg import side_by_side
from ..._lowrank.basis import COLUMN_RANK, COLUMN_TOL, centred, factorise, sampled_basis
from ..._native import core
from ..._notes import note
from ..._runtime import CHUNK_VALUES, Control, require_memory
from ..._samples import Sample, subsample
from ..._types import Floats
from ..designs import Shuffles, centre_within
from ..moments.laws import Target, affordable_rank
from ..pvalues import Resampled, Stack, screened_at_once
from ..study import Study
from ..uneven import Units
from .base import Dependences, RandomShuffles
from .many_groups import GroupFlips
from .piles import Made, PileCovariances, PileShuffles

_TRACE_TOL = 1e-8


def by_groups(study: Study[Shuffles], shuffles: RandomShuffles, control: Control) -> Dependences:
    """On unequal groups, within which one variable is constant."""
    rank, lowrank = study.options.rank or COLUMN_RANK, study.options.method == "lowrank"
    kernels = [kernel for choice in study.choices for kernel in choice.kernels]
    streamed = shuffles.by_flips and all(k.positive_definite and not k._supplied for k in kernels)
    resampled = (_flip_kernels if streamed else resample_kernels)(study, shuffles, rank, control)
    note(f"The statistic uses up to {rank:,} features of each kernel.")
    method = "lowrank" if lowrank else "permutation"
    return Dependences(resampled=resampled, estimator=shuffles.estimator, method=method)


def _flip_kernels(
    study: Study[Shuffles], shuffles: RandomShuffles, rank: int, control: Control
) -> Resampled:
    """`resample_kernels`, without ever holding the features of all the rows."""
    flips = GroupFlips.of(shuffles)

    def means(variable: int, kernel: Kernel, step: Control) -> Floats:
        sample = study.samples[variable]
        basis = sampled_basis(kernel, sample, rank, COLUMN_TOL, study.rng)
        return flips.means(lambda rows: basis.features(sample.take(rows)), step)

    of_y = [means(1, *own) for own in control.part(0, 1, 3).each(study.centred_kernels(1))]
    parts = []
    for kernel, stage in control.part(1, 2, 3).each(study.centred_kernels(0)):
        f = means(0, kernel, stage.part(0, 1, 2))
        parts += [flips.resample(f, g, step) for g, step in stage.part(1, 1, 2).each(of_y)]
    return Resampled.stack(parts)


def by_moments(study: Study[Shuffles], shuffles: RandomShuffles, control: Control) -> Dependences:
    rows, several = len(study.samples[0]), any(len(own.kernels) > 1 for own in study.choices)
    # The variance takes a product of every two strata's scatter matrices.
    wanted = min(256 if several else 1024, int(2048 / np.sqrt(len(study.design.class_starts) - 1)))
    rank = study.options.rank or affordable_rank(wanted, rows)
    held = sum(len(own.kernels) for own in study.choices) + 4
    require_memory(8 * held * rank * (rows + rank), f"rank={rank}", "lower it")
    resampled = resample_kernels(study, shuffles, rank, control, _TRACE_TOL)
    if rank < rows:
        note(f"The statistic uses up to {rank:,} features of each kernel.")
    return Dependences(resampled=resampled, estimator=shuffles.estimator, method="moments")


def resample_kernels(
    study: Study[Shuffles],
    shuffles: RandomShuffles,
    rank: int,
    control: Control,
    tol: float = COLUMN_TOL,
) -> Resampled:
    """A row for each pair of kernels, from their features centred within strata."""
    of_x, of_y = (
        [
            centred_features(k, study.samples[v], study, rank, tol)
            for k, _ in stage.each(study.choices[v].kernels)
        ]
        for v, stage in control.part(0, 1, 5).each((0, 1))
    )
    return Resampled.stack(
        [
            resample_features(of_y, len(of_y), whole, shuffles, step, of_y=True)
            for whole, step in control.part(1, 4, 5).each(of_x)
        ]
    )


def centred_features(
    kernel: Kernel,
    sample: Sample,
    study: Study[Shuffles],
    rank: int = COLUMN_RANK,
    tol: float = COLUMN_TOL,
) -> Floats:
    kernel, design = kernel._centred([sample]), study.design
    definite = kernel.positive_definite
    if (design.uneven and kernel._supplied) or (
        not definite and (design.uneven or study.by_moments)
    ):
        pivots = Bags.of_rows(subsample([sample], 2 * rank, study.rng))
        factor = principal_coordinates(kernel, pivots, Control())[1](sample)[:, -rank:]
    else:
        factor = factorise(kernel, sample, rank=rank, tol=tol, rng=study.rng).factor
    return centre_within(centred(factor), design.stratum_of_row)


def resample_features(
    blocks: Iterable[Floats],
    count: int,
    whole: Floats,
    shuffles: RandomShuffles,
    control: Control,
    *,
    of_y: bool = False,
    tallied: bool = False,
) -> Resampled:
    """A row for each of `count` blocks of features, of x or `of_y`, against the other's `whole`."""
    blocks_move, stack = shuffles.design.moves_x != of_y, Stack(tallied=tallied)
    most = screened_at_once(shuffles.count) if tallied and not shuffles.by_moments else math.inf
    batches = _in_batches(blocks, count, most, control)
    if shuffles.by_flips:
        parts = _flip_groups(blocks, count, whole, shuffles, control)
    elif shuffles.design.uneven:
        parts = _resample_groups(blocks, count, whole, blocks_move, shuffles, control)
    elif shuffles.by_moments:
        parts = starmap(Target.of_features(whole, shuffles.design.stratum_of_row).fit, batches)
    elif shuffles.design.piles is not None:
        parts = starmap(partial(_resample_piles, whole, shuffles), batches)
    else:
        parts = starmap(partial(_resample_rows, whole, blocks_move, shuffles), batches)
    for part in parts:
        stack.add(part)
    return stack.result()


def _in_batches(
    blocks: Iterable[Floats], count: int, most: float, control: Control
) -> Iterator[tuple[Floats, list[int], Control]]:
    """Some of the `count` blocks side by side, their widths, and their share of the progress."""
    batch, size = [], 0
    for done, block in enumerate(blocks, 1):
        batch.append(block)
        # Making a block is half of its share.
        control.poll((done - len(batch) / 2) / count)
        if (size := size + block.size) >= CHUNK_VALUES or len(batch) >= most or done == count:
            yield *side_by_side(batch), control.part(done - len(batch) / 2, len(batch) / 2, count)
            batch, size = [], 0


def _resample_rows(
    whole: Floats,
    batch_moves: bool,
    shuffles: RandomShuffles,
    batch: Floats,
    widths: list[int],
    control: Control,
) -> Resampled:
    own, other = (batch, widths), (whole, [int(whole.shape[1])])
    sides = other + own if batch_moves else own + other
    draws = shuffles.design.arrays, shuffles.count, shuffles.seed
    statistics, _, enumerated = core.hsic_feature_permutations(*sides, *draws, control)
    squares = np.add.reduceat(np.mean(batch**2, axis=0), np.cumsum(widths) - widths)
    rounding = core.TIE_ROUNDING * squares * np.sum(whole**2) / len(whole)
    return Resampled.of(statistics, rounding, enumerated)


def _resample_piles(
    whole: Floats, shuffles: RandomShuffles, batch: Floats, widths: list[int], control: Control
) -> Resampled:
    design, rng = shuffles.design, np.random.default_rng(shuffles.seed)
    paired, maps = [Sample(batch, "x"), Sample(whole, "y")], (Made(widths), Made([whole.shape[1]]))
    covariances = PileCovariances(paired, design, *maps, control.part(0, 1, 2))
    orders = PileShuffles.draw(design, shuffles.count, rng)
    return covariances.resample(orders, control.part(1, 1, 2))


def _flip_groups(
    blocks: Iterable[Floats], count: int, whole: Floats, shuffles: RandomShuffles, control: Control
) -> Iterator[Resampled]:
    flips = GroupFlips.of(shuffles)
    other = flips.means(whole.__getitem__, Control())
    for done, block in enumerate(blocks):
        own = flips.means(block.__getitem__, Control())
        yield flips.resample(own, other, control.part(done, 1, count))


def _resample_groups(
    blocks: Iterable[Floats],
    count: int,
    whole: Floats,
    blocks_move: bool,
    shuffles: RandomShuffles,
    control: Control,
) -> Iterator[Resampled]:
    """The studentised statistic, on unequal groups within which one variable is constant."""
    design, seed = shuffles.design, shuffles.seed
    sizes = np.diff(design.unit_starts)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    units = Units.of(groups, groups, np.diff(design.class_starts), np.random.default_rng(seed))
    of_groups = np.arange(len(sizes)), np.arange(len(sizes) + 1), design.class_starts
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
        yield Resampled.of(statistics, np.array([rounding]), enumerated)
