"""The laws of a screen's columns. The core takes numbers under a Gaussian kernel as they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..._kernels.encoding import plain
from ..._kernels.radial import Gaussian
from ..._lowrank.basis import COLUMN_RANK, COLUMN_TOL
from ..._native import core
from ..._runtime import CHUNK_VALUES, Control
from ..._samples import Sample, host_of
from ..._samples.kinds import NUMERIC
from ..._types import Floats
from ..kernels import Choice
from ..pvalues import Resampled
from .laws import Target
from .tails import Laws


def fit_columns(
    samples: Sequence[Sample],
    choice: Choice,
    target: Target,
    by_features: Callable[[Choice, Control], Resampled],
    control: Control,
) -> Resampled:
    """A statistic for each tested column of the pooled samples. `by_features` gets the others."""
    table, tested = choice.table, dict(zip(choice.table.tested, choice.kernels, strict=True))
    bandwidths = {
        j: kernel.bandwidth
        for j, kernel in tested.items()
        if type(kernel) is Gaussian and isinstance(kernel.bandwidth, float)
        if table.kinds[j] in NUMERIC
    }
    numbers, others, parts = list(bandwidths), [j for j in tested if j not in bandwidths], []
    if numbers:
        stored = sum(len(sample) * sample.depth for sample in samples) / table.rows.width
        # Dense columns become sparse ones, which takes several times their room.
        step = max(int(CHUNK_VALUES / max(stored, 1) / (1 if table.rows.sparse else 3)), 8)
        chunks = [numbers[first : first + step] for first in range(0, len(numbers), step)]
        stage = control.part(0, len(numbers), len(tested))
        describe = partial(_laws, bandwidths, target)
        laws = host_of(samples).by_columns(describe, samples, chunks, stage.part(0, 2, 3))
        parts.append(target.fitted(Laws.of(np.concatenate(laws)), stage.part(2, 1, 3)))
    if others:
        rest = Choice(table.without(numbers), [tested[j] for j in others], choice.default)
        parts.append(by_features(rest, control.part(len(numbers), len(others), len(tested))))
    return Resampled.stack(parts).take(np.argsort(numbers + others))


def _laws(
    bandwidths: dict[int, float], target: Target, columns: list[int], rows: Sample, control: Control
) -> Floats:
    from scipy.sparse import csr_array

    table = plain(csr_array(rows.values.T))
    widths = np.array([bandwidths[j] for j in columns])
    return core.column_laws((table,), widths, COLUMN_RANK, COLUMN_TOL, target.arrays, control)
