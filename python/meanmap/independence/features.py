"""HSIC under permutation for kernels with few features, in time linear in the rows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .._native import core
from .._types import Floats
from ..bags.means import principal_coordinates
from ..bags.ragged import Bags
from ..kernels import Kernel
from ..lowrank.basis import COLUMN_RANK, COLUMN_TOL, centred, factorise
from ..runtime import Control
from ..samples import Sample, subsample
from ..testing.designs import Shuffles, centre_within
from ..testing.pvalues import TIE_ROUNDING, Resampled
from ..testing.screening import in_batches
from ..testing.uneven import Units


def centred_features(
    kernel: Kernel,
    sample: Sample,
    design: Shuffles,
    rng: np.random.Generator,
    rank: int = COLUMN_RANK,
) -> Floats:
    kernel = kernel._centred([sample])
    if design.uneven and (kernel._given or not kernel.positive_definite):
        landmarks = Bags.of_rows(subsample([sample], 2 * rank, rng))
        factor = principal_coordinates(kernel, landmarks, Control())[1](sample)[:, -rank:]
    else:
        factor = factorise(kernel, sample, rank=rank, tol=COLUMN_TOL, rng=rng).factor
    return centre_within(centred(factor), design.stratum_of_row)


def resample_features(
    of_x: Iterable[Floats],
    count: int,
    of_y: Floats,
    design: Shuffles,
    n_resamples: int,
    seed: int,
    control: Control,
) -> Resampled:
    """A row of statistics for each of the `count` blocks of features of x."""
    if design.uneven:
        return _resample_groups(of_x, count, of_y, design, n_resamples, seed, control)
    batches = (
        ((of_y, [of_y.shape[1]], block) for block in of_x)
        if design.moves_x
        else ((*batch, of_y) for batch in in_batches(of_x))
    )
    parts, done = [], 0
    for fixed, widths, moved in batches:
        step = control.part(done, len(widths), count)
        statistics, _, enumerated = core.hsic_feature_permutations(
            fixed, widths, moved, design.arrays, n_resamples, seed, step
        )
        squares = np.add.reduceat(np.mean(fixed**2, axis=0), np.cumsum(widths) - widths)
        parts.append(
            Resampled.of(
                statistics, TIE_ROUNDING * squares * np.sum(moved**2) / len(moved), enumerated
            )
        )
        done += len(widths)
    return Resampled.stack(parts)


def _resample_groups(
    of_x: Iterable[Floats],
    count: int,
    of_y: Floats,
    design: Shuffles,
    n_resamples: int,
    seed: int,
    control: Control,
) -> Resampled:
    """The studentised statistic, on unequal groups within which one variable is constant."""
    sizes = np.diff(design.unit_starts)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    units = Units.of(groups, groups, np.diff(design.class_starts), np.random.default_rng(seed))
    shuffles = np.arange(len(sizes)), np.arange(len(sizes) + 1), design.class_starts
    parts = []
    for done, block in enumerate(of_x):
        fixed, moved = (of_y, block) if design.moves_x else (block, of_y)
        fixed, moved = fixed[design.rows], moved[design.rows[design.unit_starts[:-1]]]
        means = np.add.reduceat(fixed, design.unit_starts[:-1]) / sizes[:, None]
        at_rows = fixed[units.rows]
        scaled = units.scale(means, at_rows, at_rows[units.singles], moved)
        statistics, _, enumerated = core.studentised_shuffles(
            scaled, moved, shuffles, n_resamples, seed, control.part(done, 1, count)
        )
        rounding = TIE_ROUNDING * np.sum(means**2) * np.sum(moved**2) / len(sizes)
        statistics /= scaled.weights.sum() ** 2
        parts.append(Resampled.of(statistics, np.array([rounding]), enumerated))
    return Resampled.stack(parts)
