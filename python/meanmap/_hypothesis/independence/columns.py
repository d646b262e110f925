"""The default independence test's look at single columns, so that one among many does not drown.

Each column of one variable, on a few features, is set against the other variable as a whole.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._kernels import Kernel
from ..._kernels.defaults import column_kernel, on_columns
from ..._linalg import spans
from ..._lowrank.basis import COLUMN_TOL, Basis, centred, sampled_basis
from ..._runtime import CHUNK_VALUES, Control
from ..._samples import Sample
from ..._types import Floats
from ..curves import Curves
from ..designs import Shuffles, centre_within
from ..pvalues import Resampled
from ..reference import Units, read_reference
from ..study import Study
from .base import RandomShuffles
from .features import resample_features
from .piles import Bases, PileCovariances, PileShuffles

_MOST_LABELS = 100  # columns
_LABEL_RANK = 16


@dataclass(frozen=True, eq=False)
class _Numbers:
    """Damped cosines of each column's ranks."""

    units: Units
    curves: Curves

    @property
    def positions(self) -> list[int]:
        return list(self.units.positions.tolist())

    @property
    def widths(self) -> list[int]:
        return [self.curves.each] * len(self.units.positions)

    def features(self, rows: Sample) -> Floats:
        return self.curves.at(self.units.standardise(rows))


def _cosine(k: int, level: Floats) -> Floats:
    return np.asarray(np.cos(k * np.pi * level) / k**0.25)


def target_kernel(study: Study[Shuffles], variable: int) -> Kernel:
    """The one of a variable's kernels that the other's columns meet: the widest."""
    return study.choices[variable].kernels[0]


def resample_columns(
    study: Study[Shuffles],
    variable: int,
    shuffles: RandomShuffles | PileShuffles,
    control: Control,
) -> tuple[Resampled, list[int]] | None:
    """A row for each of a variable's columns, and their positions. None if it has only one."""
    own, other = study.samples[variable], study.samples[1 - variable]
    if len(study.choices[variable].table.tested) < 2:
        return None
    rank = 12 if own.width <= 100 else 8
    target = sampled_basis(target_kernel(study, 1 - variable), other, rank, COLUMN_TOL, study.rng)
    parts, positions = [], []
    for (columns, some), step in control.each(list(_in_parts(study, variable))):
        if isinstance(shuffles, PileShuffles):
            whole = Bases([target])
            of_x, of_y = (whole, columns) if variable else (columns, whole)
            summed = PileCovariances(study.samples, study.design, of_x, of_y, step.part(0, 3, 4))
            parts.append(summed.resample(shuffles, step.part(3, 1, 4)))
        else:
            parts.append(_by_rows(study, variable, columns, target, shuffles, step))
        positions += some
    return (Resampled.stack(parts), positions) if parts else None


def _in_parts(
    study: Study[Shuffles], variable: int
) -> Iterator[tuple[_Numbers | Bases, list[int]]]:
    table, rows = study.choices[variable].table, study.samples[variable]
    if (reference := read_reference(table, True, study.rng)) is not None:
        count = 5 if reference.width <= 100 else 3
        cosines = [partial(_cosine, k + 1) for k in range(count)]
        curves = Curves.of_ranks(reference.some.standardised, *cosines)
        held = len(rows) if study.design.piles is None else 4096
        step = max(CHUNK_VALUES // (count * held), 1)
        for first in range(0, reference.width, step):
            some = slice(first, first + step)
            numbers = _Numbers(reference.reader.units.only(some), curves.only(some))
            yield numbers, numbers.positions
    if 0 < len(labels := table.positions("category", "text")) <= _MOST_LABELS:
        kernels = [on_columns(column_kernel(table, j), table.rows, [j]) for j in labels]
        bases = [sampled_basis(k, rows, _LABEL_RANK, COLUMN_TOL, study.rng) for k in kernels]
        yield Bases(bases), labels


def _by_rows(
    study: Study[Shuffles],
    variable: int,
    columns: _Numbers | Bases,
    target: Basis,
    shuffles: RandomShuffles,
    control: Control,
) -> Resampled:
    strata = study.design.stratum_of_row
    features = centre_within(centred(columns.features(study.samples[variable])), strata)
    whole = centre_within(centred(target.features(study.samples[1 - variable])), strata)
    blocks = [features[:, span] for span in spans(columns.widths)]
    return resample_features(blocks, len(blocks), whole, shuffles, control, of_y=variable == 1)
