"""Bandwidth, ridge and rank, chosen by leave-one-out error on a subsample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from .. import _checks
from .._kernels import Kernel
from .._linalg import contiguous, eigh, in_own_units, product
from .._lowrank.basis import Basis, factorise, sampled_basis
from .._native import core
from .._runtime import Control
from .._samples import Sample, host_of
from .._types import Floats, Integers
from .smoother import Smoother
from .variable import Family

Ridge = float | Literal["auto"]

TRACE_TOL = 1e-9
_FIRST_RANK, MOST_RANK = 128, 2048
_NARROWEST, _WIDEST = -7, 3  # powers of two, over the median distance
_TUNED_ROWS = 4000, 20_000  # at least, and at most
_TARGET_RANK = 16


@dataclass(frozen=True)
class Choices:
    """What the user fixed for one regression. The rest is tuned."""

    kernel: Kernel | Family
    ridge: Ridge
    rank: int | Literal["auto"] | None

    @property
    def open(self) -> bool:
        return not isinstance(self.kernel, Kernel) or "auto" in (self.ridge, self.rank)

    def kernel_at(self, power: int) -> Kernel:
        return self.kernel if isinstance(self.kernel, Kernel) else self.kernel.at(2.0**power)


class Trial(NamedTuple):
    #: The leave-one-out squared error, over that of predicting the mean.
    error: float
    power: int
    #: nλ, which stays put as rows are added.
    penalty: float
    basis: Basis
    rank_limited: bool


def tuning_rows(
    n: int, importance: Floats | None, rng: np.random.Generator, most: float = math.inf
) -> Integers:
    size = int(min(np.clip(n // 16, *_TUNED_ROWS), most))
    if importance is None:
        return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))
    rows = np.flatnonzero(importance > 0)
    return rows if len(rows) <= size else np.sort(rng.choice(rows, size, replace=False))


def embedding_targets(
    kernel: Kernel, y: Sample, rng: np.random.Generator, feature_weight: float = 1.0
) -> Floats:
    """Y itself with unit variance, and its leading features with a variance of `feature_weight`."""
    blocks = []
    if kernel.positive_definite:
        factor = factorise(kernel, y, rank=_TARGET_RANK, tol=1e-3, rng=rng).factor
        blocks.append((factor, feature_weight))
    if not y.sparse and y.width <= _TARGET_RANK and not y.has_labels:
        values = in_own_units(y.dense())[0]
        blocks.append((values / np.where((spread := values.std(axis=0)) > 0, spread, 1), 1.0))
    varying = [
        block / math.sqrt(total / weight)
        for block, weight in blocks
        if (total := block.var(axis=0).sum()) > 1e-20 * np.sum(block[0] ** 2)
    ]
    return np.hstack(varying) if varying else np.zeros((len(y), 1))


def principal_features(factor: Floats, control: Control | None = None) -> tuple[Floats, Floats]:
    """The same features turned so that their columns are orthogonal, and their squared norms."""
    control, scatter = control or Control(), product(factor.T, factor)
    control.poll(0.25)
    norms, axes = eigh(scatter)
    control.poll(0.75)
    return product(factor, axes), np.maximum(norms, 0)


def _dwindling(control: Control) -> Iterator[Control]:
    """Shares of a bar for steps whose number is not known."""
    return (control.part(1 - 0.7**k, 0.3 * 0.7**k, 1) for k in count())


class Tuner:
    """Tries settings for the regression of `targets` on some of the `n` rows of x."""

    def __init__(
        self,
        choices: Choices,
        rows: Sample,
        targets: Floats,
        n: int,
        rng: np.random.Generator,
        importance: Floats | None = None,
    ) -> None:
        self._choices, self._rows, self._n, self._rng = choices, rows, n, rng
        self._roots = np.sqrt(np.ones(len(rows)) if importance is None else importance)[:, None]
        centred = targets - np.average(targets, axis=0, weights=importance)
        self._targets = contiguous(self._roots * centred)

    def best(self, most_rank: int = MOST_RANK, control: Control | None = None) -> Trial:
        control = control or Control()
        fixed = self._choices.rank if isinstance(self._choices.rank, int) else None
        rank = fixed or _FIRST_RANK
        # Each rank takes as much of the bar as all the lower ones.
        steps = _dwindling(control.part(0, rank, max(fixed or most_rank, rank)))
        best = self._walk(self.attempt(0, rank, next(steps)), -1, rank, steps)
        best = self._walk(best, 1, rank, steps) if best.power == 0 else best
        while not fixed and best.rank_limited and rank < min(most_rank, len(self._rows)):
            steps = _dwindling(control.part(rank, min(rank, most_rank - rank), most_rank))
            rank *= 2
            first = self.attempt(best.power, rank, next(steps))
            richer = self._walk(first, -1, rank, steps, patient=False)
            if richer.error > 0.995 * best.error:
                break
            best = richer
        return best

    def _walk(
        self, best: Trial, step: int, rank: int, steps: Iterator[Control], *, patient: bool = True
    ) -> Trial:
        """Halve or double the bandwidth until the error rises. While nothing is learnt, go on."""
        power = best.power + step
        while not isinstance(self._choices.kernel, Kernel) and _NARROWEST <= power <= _WIDEST:
            trial = self.attempt(power, rank, next(steps))
            if trial.error < best.error * (0.9995 if step < 0 else 1):
                best = trial
            elif not (patient and step < 0 and best.error > 0.9 and trial.error < 1.05):
                break
            power += step
        return best

    def attempt(self, power: int, rank: int, control: Control | None = None) -> Trial:
        kernel, control = self._choices.kernel_at(power), control or Control()
        basis, factor, _, _, stop = factorise(
            kernel,
            self._rows,
            rank=rank,
            tol=TRACE_TOL,
            rng=self._rng,
            control=control.part(0, 1, 4),
        )
        features, norms = principal_features(self._roots * factor, control.part(1, 2, 4))
        scale = norms.sum() / len(features) or 1.0
        if self._choices.ridge == "auto":
            penalties = scale * 10 ** np.arange(math.log10(len(features)) + 1, -7.01, -2 / 3)
        else:
            penalties = np.array([max(self._n * self._choices.ridge, 1e-10 * scale)])
        total = float(np.sum(self._targets**2))
        if basis.rank == 0 or total == 0:
            return Trial(1.0 if total else 0.0, power, penalties[0], basis, False)
        errors = core.leave_one_out(
            features, norms, self._targets, penalties, control.part(3, 1, 4)
        )
        penalty = float(penalties[errors.argmin()])
        return Trial(errors.min() / total, power, penalty, basis, stop == "rank")


def fit(
    choices: Choices,
    x: Sample,
    trial: Trial | None,
    rng: np.random.Generator,
    control: Control,
    importance: Floats | None = None,
    *,
    squared: bool = False,
) -> Smoother:
    """The smoother on all rows, with the trial's settings wherever the choices leave them open."""
    kernel = choices.kernel_at(trial.power if trial else 0)
    tuned = trial.penalty / len(x) if trial else math.nan
    ridge = tuned if choices.ridge == "auto" else choices.ridge
    if choices.rank is None and importance is None:
        return Smoother.exact(kernel, x, ridge, control)
    nothing_to_tune = choices.rank == "auto" and choices.ridge != "auto" and len(x) <= MOST_RANK
    if choices.rank is None or nothing_to_tune:  # exact to rounding
        rows = host_of([x]).gather([x])
        step, control = control.part(0, 1, 2), control.part(1, 1, 2)
        basis = factorise(
            kernel, rows, rank=len(x), tol=0.0, rng=rng, greedy=True, control=step
        ).basis
    elif trial is not None:
        basis = trial.basis
    else:
        rank = MOST_RANK if choices.rank == "auto" else choices.rank
        basis = sampled_basis(kernel, x, rank, 1e-12, rng)
    return Smoother.low_rank(basis, x, ridge, control, importance, squared=squared)


def check_ridge(ridge: Ridge) -> Ridge:
    if ridge != "auto" and _checks.number(ridge, "ridge (a number or 'auto')") < 0:
        raise ValueError(f"ridge must not be negative, not {ridge}")
    return ridge
