"""The choice among the candidates, by their errors on rows that they were not fitted to."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._kernels.defaults import Scalable
from ..._runtime import Control
from ..._samples import Sample
from ..._types import Floats
from ..evidence import gain
from .blocks import Blocks
from .candidates import MEDIUM, SMOOTH, Candidate, Plain, Weighted
from .columns import Columns
from .descent import Descent

_FEWEST_ROWS = 30
#: Folds are held out one after another, until they have about so many rows.
_FOLDS, _HELD_ROWS = 5, 300
_JUDGED_BLOCK_ROWS = 1024
_FIRST_PENALTY = 0.05
_MOST_MIXED = 48  # columns
#: In standard errors: the gain that earns more parameters, and those that show any dependence.
_WORTHWHILE, _PLAIN_EVIDENCE, _LEARNT_EVIDENCE = 0.7, 1.5, 2.2


@dataclass(frozen=True, eq=False)
class Metric:
    chosen: Candidate
    plain: Plain
    #: Whether it predicts the targets better than their mean does.
    informative: bool
    #: The size of held-out errors over that of leave-one-out errors, which it was fitted to.
    optimism: float = 1.0


def learn_metric(
    family: Scalable,
    rows: Sample,
    targets: Floats,
    penalty: float | None,
    rng: np.random.Generator,
    control: Control,
    *,
    thorough: bool = True,
) -> Metric:
    """For the regression of `targets`, at the penalty nλ or else at the best one.

    Unless `thorough`, the plain kernel's only rival is a Laplace kernel on weighted columns.
    """
    n, targets = len(rows), targets - targets.mean(axis=0)
    descent = Descent(rows, targets, penalty is not None, rng)
    start = Plain.of(family, _FIRST_PENALTY if penalty is None else penalty)
    plain = descent(start, 8, 0.7, control.part(0, 1, 8))
    of_plain = _errors(plain, descent)
    of_mean = np.sum(targets**2, axis=1) * (n / (n - 1)) ** 2
    informative = gain(np.sqrt(of_mean), np.sqrt(of_plain)) > _PLAIN_EVIDENCE
    if n < _FEWEST_ROWS or not of_mean.any():
        return Metric(plain, plain, informative)

    fold_of_row = rng.permutation(n) % _FOLDS
    folds = range(min(math.ceil(_HELD_ROWS * _FOLDS / n), _FOLDS))
    held, by_fold = fold_of_row < len(folds), []
    for fold, part in control.part(1, 6, 8).each(folds):
        by_fold.append(_rivals(start, descent, fold_of_row == fold, thorough, part))
    if not all(by_fold):
        return Metric(plain, plain, informative)
    # Each fold chose its own smoothness, so its rivals are in the same order.
    errors = np.sum([[own for _, own in rivals] for rivals in by_fold], axis=0)[:, held]
    best = int(len(errors) > 1 and gain(errors[0], errors[1]) > _WORTHWHILE)
    evident = gain(np.sqrt(of_mean[held]), np.sqrt(errors[best])) > _LEARNT_EVIDENCE
    if (
        not (informative or evident)
        or gain(of_plain[held], errors[best]) < _WORTHWHILE * informative
    ):
        return Metric(plain, plain, informative)
    chosen = descent(by_fold[0][best][0], 5 * thorough, 0.15, control.part(7, 1, 8))
    optimism = np.sqrt(errors[best]).sum() / np.sqrt(_errors(chosen, descent)[held]).sum()
    return Metric(chosen, plain, True, max(float(optimism), 1.0))


def _rivals(
    start: Plain, whole: Descent, held: np.ndarray, thorough: bool, control: Control
) -> list[tuple[Weighted, Floats]]:
    """The best weights and a matrix, fitted without the `held` rows, and their errors on those."""
    rows, targets = whole.rows.take(np.flatnonzero(~held)), whole.targets[~held]
    if not (columns := Columns.of(start.family, rows, targets - targets.mean(axis=0))):
        return []
    descent = replace(whole, rows=rows, targets=targets)
    best = descent(Weighted.of(rows, columns, start.penalty), 16, 0.4, control.part(0, 2, 5))
    best = best.pruned(len(rows))
    errors = _errors(best, whole) * held
    if not thorough:
        return [(best, errors)]
    for radial, part in control.part(2, 2, 5).each([MEDIUM, SMOOTH] if columns.numbers else []):
        smoother = descent(best.with_radial(radial, start.penalty), 10, 0.4, part)
        if (own := _errors(smoother, whole) * held).sum() >= errors.sum():
            break
        best, errors = smoother, own
    if not 1 < len(best.columns.numbers) <= _MOST_MIXED:
        return [(best, errors)] * 2
    mixed = descent(best.with_matrix(), 12, 0.3, control.part(4, 1, 5))
    return [(best, errors), (mixed, _errors(mixed, whole) * held)]


def _errors(candidate: Candidate, on: Descent) -> Floats:
    blocks = Blocks.of(candidate.at(), on.rows, on.targets, _JUDGED_BLOCK_ROWS, on.rng)
    return blocks.errors(candidate.at(), candidate.penalty)
