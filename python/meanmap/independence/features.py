"""HSIC under permutation for kernels with few features, in time linear in the rows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .._native import core
from .._types import Floats
from ..kernels import Kernel
from ..lowrank.basis import COLUMN_RANK, COLUMN_TOL, centred, factorise
from ..runtime import Control
from ..samples import Sample
from ..testing.designs import Shuffles, centre_within
from ..testing.pvalues import TIE_ROUNDING, Resampled
from ..testing.screening import in_batches


def centred_features(
    kernel: Kernel, sample: Sample, design: Shuffles, rng: np.random.Generator
) -> Floats:
    factor = factorise(kernel, sample, rank=COLUMN_RANK, tol=COLUMN_TOL, rng=rng).factor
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
