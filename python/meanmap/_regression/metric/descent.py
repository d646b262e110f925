"""Descent on the blocks' leave-one-out error."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..._linalg import eigh, product
from ..._runtime import Control
from ..._samples import Sample
from ..._types import Floats
from .blocks import Blocks
from .candidates import Candidate

C = TypeVar("C", bound=Candidate)

#: In one or two dimensions, far fewer rows surround a point.
_BLOCK_ROWS, _NARROW_BLOCK_ROWS = 256, 128
_STEPS_PER_PARTITION = 5
_GROWTH, _SHRINKAGE, _LONGEST = 1.2, 0.5, 1.0
_TURNS, _MOMENTUM = (0.35, 0.1), 0.5


@dataclass(frozen=True)
class Descent:
    rows: Sample
    targets: Floats
    #: Whether the user gave the ridge.
    fixed_penalty: bool
    rng: np.random.Generator

    @property
    def block_rows(self) -> int:
        return _BLOCK_ROWS if self.rows.width > 2 else _NARROW_BLOCK_ROWS

    def __call__(self, candidate: C, steps: int, first_size: float, control: Control) -> C:
        """Rprop: each parameter follows its slope's sign, by a step that grows while that holds.

        It needs no line search, so the blocks can follow the metric as it changes.
        """
        sizes = np.full(len(candidate.logs), first_size)
        sizes[1] *= not self.fixed_penalty
        before, momentum = np.zeros(len(sizes)), np.zeros(())
        for step, length in enumerate(first_size / 0.4 * np.geomspace(*_TURNS, steps)):
            if step % _STEPS_PER_PARTITION == 0:
                blocks = Blocks.of(
                    candidate.at(), self.rows, self.targets, self.block_rows, self.rng
                )
            slopes, by_matrix = candidate.slopes(blocks)
            signs = np.sign(slopes)
            agreement = signs * before
            sizes *= np.select([agreement > 0, agreement < 0], [_GROWTH, _SHRINKAGE], 1)
            sizes, before = np.minimum(sizes, _LONGEST), np.where(agreement < 0, 0, signs)
            turn = None
            if by_matrix is not None:
                momentum = _MOMENTUM * momentum + by_matrix + by_matrix.T
                turn = -length * _soft_sign(momentum)
            candidate = candidate.moved(-before * sizes, turn)
            control.poll((step + 1) / steps)
        return candidate


def _soft_sign(matrix: Floats) -> Floats:
    """The symmetric matrix with its eigenvalues' sizes rooted, and the largest made 1."""
    values, axes = eigh(matrix)
    sizes = np.abs(values)
    return product(axes * np.sign(values) * np.sqrt(sizes / (sizes.max() or 1)), axes.T)
