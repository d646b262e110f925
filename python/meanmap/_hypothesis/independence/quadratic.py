"""The independence test on all pairs of rows."""

from __future__ import annotations

import numpy as np

from ..._kernels import encode
from ..._lowrank.basis import COLUMN_RANK
from ..._native import core
from ..._runtime import Control, require_memory
from ..designs import Shuffles
from ..kernels import note_pooled_strata
from ..pvalues import Resampled
from ..study import Study
from .base import Dependences, RandomShuffles
from .features import resample_kernels

_FEWEST_ROUNDED = 100  # rows
_BATCH = 4096  # permutations that the core holds at once


def by_all_pairs(study: Study[Shuffles], shuffles: RandomShuffles, control: Control) -> Dependences:
    (x, y), design, count = study.samples, study.design, shuffles.count
    job = f"n_resamples={count} on {len(x):,} rows"
    require_memory(4 * min(count, _BATCH) * len(x), job, "use method='lowrank'")
    of_x, of_y = study.centred_kernels(0), study.centred_kernels(1)
    specs, (tables,), _ = encode(of_y, y, after=encode(of_x, x))
    specs_x, specs_y = specs[: len(of_x)], specs[len(of_x) :]
    fixed, moved = (specs_y, specs_x) if design.moves_x else (specs_x, specs_y)
    default = all(choice.default for choice in study.choices)
    rounded = default and len(x) >= _FEWEST_ROUNDED and len(fixed) * len(moved) > 1
    draws = design.arrays, count, shuffles.seed
    centred = default and design.stratum_of_row is not None
    step = control.part(0, 1, 1 + centred)
    found = Resampled.of(*core.hsic_permutations(fixed, moved, tables, *draws, rounded, step))
    rows = np.arange(len(fixed) * len(moved)).reshape(len(fixed), -1)
    order = (rows.T if design.moves_x else rows).ravel()
    parts = [found.take(order)]
    if centred:  # also on features centred within the strata
        parts.append(resample_kernels(study, shuffles, COLUMN_RANK, control.part(1, 1, 2)))
    elif design.stratum_of_row is not None:
        note_pooled_strata()
    return Dependences(resampled=Resampled.stack(parts), estimator=shuffles.estimator)
