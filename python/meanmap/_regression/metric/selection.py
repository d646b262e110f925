"""The choice among the candidates, by their errors on rows that they were not fitted to."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._kernels.defaults import Scalable
from ..._runtime import Control
from ..._samples import Sample
from ..._types import Floats
from ..evidence import gain, says_nothing
from .blocks import Blocks
from .candidates import MEDIUM, SMOOTH, Candidate, Plain, Weighted
from .columns import Columns
from .descent import Descent

_FEWEST_ROWS = 10
#: Folds are held out one after another, until they have about so many rows.
_FOLDS, _HELD_ROWS = 5, 300
_JUDGED_BLOCKS = 4  # of the descent's, in each block that candidates are compared on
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
    #: The held-out squared errors of the chosen and the plain kernel, over the mean's.
    error: float
    plain_error: float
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
    of_mean = np.sum(targets**2, axis=1)
    error = of_plain.sum() / of_mean.sum() if of_mean.any() else 1.0
    informative = _is_evident(of_mean, of_plain, _PLAIN_EVIDENCE)
    unweighted = Metric(plain, plain, informative, error, error)
    if n < _FEWEST_ROWS or not of_mean.any():
        return unweighted

    fold_of_row = rng.permutation(n) % _FOLDS
    folds = range(min(math.ceil(_HELD_ROWS * _FOLDS / n), _FOLDS))
    held, by_fold = fold_of_row < len(folds), []
    for fold, part in control.part(1, 6, 8).each(folds):
        by_fold.append(_rivals(start, descent, fold_of_row == fold, thorough, part))
    if not all(by_fold):
        return unweighted
    # In every fold the weights come first and the matrix second, whatever their smoothness.
    errors = np.sum([[own for _, own in rivals] for rivals in by_fold], axis=0)[:, held]
    best = int(len(errors) > 1 and gain(errors[0], errors[1]) > _WORTHWHILE)
    evident = _is_evident(of_mean[held], errors[best], _LEARNT_EVIDENCE)
    # A lone column has no weights to learn, so a small gain there is more likely luck.
    bar = (_WORTHWHILE if rows.width > 1 else _LEARNT_EVIDENCE) if informative else 0
    if not (informative or evident) or gain(of_plain[held], errors[best]) < bar:
        return unweighted
    chosen = descent(by_fold[0][best][0], 5 * thorough, 0.15, control.part(7, 1, 8))
    optimism = np.sqrt(errors[best]).sum() / np.sqrt(_errors(chosen, descent)[held]).sum()
    error, plain_error = np.sum([errors[best], of_plain[held]], axis=1) / (of_mean[held].sum() or 1)
    return Metric(chosen, plain, True, error, plain_error, max(float(optimism), 1.0))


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
    blocks = Blocks.of(candidate.at(), on.rows, on.targets, _JUDGED_BLOCKS * on.block_rows, on.rng)
    return blocks.errors(candidate.at(), candidate.penalty)


def _is_evident(of_mean: Floats, errors: Floats, bar: float) -> bool:
    """Whether squared errors are clearly below the mean's. Their roots are kinder to outliers."""
    if not of_mean.any() or says_nothing(errors.sum() / of_mean.sum(), len(errors)):
        return False
    return gain(np.sqrt(of_mean), np.sqrt(errors)) > bar
