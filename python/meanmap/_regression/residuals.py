"""Kernel ridge regressions on z, in which each target has a model and a ridge of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels import GramMatrix, Kernel
from .._linalg import contiguous, eigh, product
from .._lowrank.basis import Basis, factorise, sampled_basis
from .._runtime import Control
from .._samples import Sample
from .._types import Floats, Integers

_KEPT_VALUES = 2**22  # of a model's axes; more are made anew on each pass
_CHUNK_ROWS = 4096
_TRACE_TOL = 1e-10
_RIDGES = 10.0 ** np.arange(2, -13.1, -1 / 2)  # over the largest eigenvalue
_FOLDS = 5
#: Bias in the residuals makes false findings, and noise does not: so smooth less than fits best.
_UNDERSMOOTHING = 10


class Term(NamedTuple):
    """Some of a model's features: a basis, and the rows as its kernel reads them."""

    basis: Basis
    rows: Sample
    #: Those of all rows, if they are at hand.
    factor: Floats | None

    @classmethod
    def of(cls, kernel: Kernel, rows: Sample, rank: int, rng: np.random.Generator) -> Term:
        if len(rows) * rank > _KEPT_VALUES // 4:
            return cls(sampled_basis(kernel, rows, rank, _TRACE_TOL, rng), rows, None)
        whole = factorise(kernel, rows, rank=rank, tol=_TRACE_TOL, rng=rng)
        return cls(whole.basis, rows, contiguous(whole.factor))

    def features(self, rows: Integers) -> Floats:
        if self.factor is not None:
            return self.factor[rows]
        return self.basis.features(self.rows.take(rows))

    def moments(self, targets: Floats, rows: Integers | None) -> Floats:
        """Fᵀ t, on some rows or all. Features are linear in kernel values, so one solve serves."""
        if self.factor is not None:
            return product((self.factor if rows is None else self.factor[rows]).T, targets)
        if self.basis.rank == 0:
            return np.zeros((0, targets.shape[1]))
        sample = self.rows if rows is None else self.rows.take(rows)
        gram = GramMatrix(self.basis.kernel, self.basis.points, sample, double=True)
        return self.basis.solve(gram.multiply(targets, Control()).T).T


@dataclass(frozen=True)
class Residuals:
    """R t for each target t, where I − R is its smoother. Each array has a column for a target."""

    values: Floats
    #: The diagonal of R²: the share of each row's noise that is left.
    shares: Floats
    #: Residuals have noise in common, so their products' sum has 1 + this times the variance that
    #: sign flips see. For independent rows it is tr R⁴ / Σ (R²)ᵢᵢ² − 1.
    excess: Floats

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def __getitem__(self, columns: slice | Sequence[int]) -> Residuals:
        return Residuals(self.values[:, columns], self.shares[:, columns], self.excess[columns])

    @classmethod
    def join(cls, parts: Sequence[Residuals]) -> Residuals:
        arrays = zip(*((p.values, p.shares, p.excess) for p in parts), strict=True)
        return cls(*map(np.hstack, arrays))


class Model:
    """Ridge regression on some features, through their principal axes U, with an intercept."""

    def __init__(self, terms: Sequence[Term], most_ridge: float) -> None:
        self._terms, self._n = terms, len(terms[0].rows)
        self.used = False
        # Shifting by any central point avoids catastrophic cancellation in the covariance.
        some = np.arange(0, self._n, self._n // 64 + 1)
        self._centre = np.concatenate([term.features(some).mean(axis=0) for term in terms])
        norms, axes = eigh(self._scatter())
        largest = max(norms.max(initial=1e-200), 1e-9 * self._n * np.sum(self._centre**2))
        self._norms = norms[norms > 1e-13 * largest]
        self._rotation = axes[:, norms > 1e-13 * largest] / np.sqrt(self._norms)
        self._ridges = np.unique(np.minimum(_RIDGES * largest, most_ridge))
        self._kept_axes: list[tuple[Integers, Floats]] = []

    def _scatter(self) -> Floats:
        """Of the features about their mean, to which this moves the centre."""
        gram, total = self._sums(np.arange(self._n))
        self._centre += total / self._n
        return gram - np.outer(total, total) / self._n

    def _sums(self, rows: Integers) -> tuple[Floats, Floats]:
        """FᵀF and Fᵀ1 on some rows, about the centre."""
        gram, total = np.zeros(self._centre.shape * 2), np.zeros(self._centre.shape)
        for _, features in self._features(rows):
            gram += product(features.T, features)
            total += features.sum(axis=0)
        return gram, total

    def _features(self, rows: Integers) -> Iterator[tuple[Integers, Floats]]:
        for first in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[first : first + _CHUNK_ROWS]
            features = np.empty((len(chunk), len(self._centre)))
            np.concatenate([term.features(chunk) for term in self._terms], axis=1, out=features)
            features -= self._centre
            yield chunk, features

    def _axes(self) -> Iterable[tuple[Integers, Floats]]:
        """The rows of U, whose columns are orthonormal and span the centred features."""
        chunks = self._features(np.arange(self._n))
        axes = ((rows, product(features, self._rotation)) for rows, features in chunks)
        if self._n * len(self._norms) <= _KEPT_VALUES and not self._kept_axes:
            self._kept_axes = list(axes)
        return self._kept_axes or axes

    def _coordinates(self, targets: Floats, rows: Integers | None = None) -> Floats:
        """Uᵀ t, on some rows or all."""
        targets = targets if rows is None else targets[rows]
        moments = np.vstack([term.moments(targets, rows) for term in self._terms])
        return product(self._rotation.T, moments - np.outer(self._centre, targets.sum(axis=0)))

    def losses(self, targets: Floats) -> tuple[Floats, Floats]:
        """−2 log of the restricted likelihood by ridge and target, and the targets' coordinates."""
        coordinates, squares = self._coordinates(targets), np.sum(targets**2, axis=0)
        ratios = self._norms / self._ridges[:, None]
        left = np.maximum(squares - product(ratios / (1 + ratios), coordinates**2), 1e-13 * squares)
        penalties = np.log1p(ratios).sum(axis=1, keepdims=True)
        return (self._n - 1) * np.log(left + 1e-300) + penalties, coordinates

    def residuals(self, targets: Floats, losses: Floats, coordinates: Floats) -> Residuals:
        self.used = True
        ridges = self._ridges[losses.argmin(axis=0)] / _UNDERSMOOTHING
        left = ridges / (self._norms[:, None] + ridges)  # R's eigenvalues along U
        values, shares = np.empty((2, *targets.shape))
        for rows, axes in self._axes():
            values[rows] = targets[rows] - product(axes, (1 - left) * coordinates)
            shares[rows] = np.maximum(1 - 1 / self._n - product(axes**2, 1 - left**2), 1e-8)
        return Residuals(values, shares, self._excess(left, shares))

    def _excess(self, left: Floats, shares: Floats) -> Floats:
        ratio = _trace(left, 4, self._n) / np.sum(shares**2, axis=0)
        return np.asarray(np.clip(ratio - 1, 0, self._n))


class GroupedModel(Model):
    """The same for rows in groups, whose common noise the likelihood would take for signal."""

    def __init__(self, terms: Sequence[Term], most_ridge: float, groups: Integers) -> None:
        self._groups, self._sizes = groups, np.bincount(groups)
        folds = range(min(_FOLDS, len(self._sizes)))
        self._folds = [np.flatnonzero(groups % _FOLDS == fold) for fold in folds]
        #: Each fold's part of the scatter, and then of UᵀU.
        self._held: list[Floats] = []
        super().__init__(terms, most_ridge)
        roots = np.sqrt(self._norms)
        self._held = [product(self._rotation.T, product(s, self._rotation)) for s in self._held]
        self._trained = []
        for held in self._held:
            norms, axes = eigh((np.eye(len(roots)) - held) * np.outer(roots, roots))
            self._trained.append((np.maximum(norms, 0), axes * roots[:, None]))

    def _scatter(self) -> Floats:
        grams, totals = zip(*map(self._sums, self._folds), strict=True)
        mean = np.sum(totals, axis=0) / self._n
        self._centre += mean
        self._held = [
            gram - np.outer(total, mean) - np.outer(mean, total - len(rows) * mean)
            for gram, total, rows in zip(grams, totals, self._folds, strict=True)
        ]
        return np.asarray(np.sum(self._held, axis=0))

    def losses(self, targets: Floats) -> tuple[Floats, Floats]:
        """The squared error of cross-validation by groups, less a constant."""
        by_fold = np.array([self._coordinates(targets, rows) for rows in self._folds])
        coordinates = by_fold.sum(axis=0)
        errors = np.zeros((len(self._ridges), targets.shape[1]))
        for own, held, (norms, axes) in zip(by_fold, self._held, self._trained, strict=True):
            trained = product(axes.T, coordinates - own)
            for error, ridge in zip(errors, self._ridges, strict=True):
                fit = product(axes, trained / (norms + ridge)[:, None])
                error += np.sum(fit * (product(held, fit) - 2 * own), axis=0)
        return errors, coordinates

    def _excess(self, left: Floats, shares: Floats) -> Floats:
        """The larger of those for independent rows and for noise that is constant within groups."""
        count, of_means = len(self._sizes), 1 - (1 - left) * self._between[:, None]
        between = count * _trace(of_means, 4, count) / _trace(of_means, 2, count) ** 2 - 1
        return np.maximum(super()._excess(left, shares), np.minimum(between, count))

    @cached_property
    def _between(self) -> Floats:
        """The share of each axis that lies between groups."""
        total, last, carried = np.zeros(len(self._norms)), -1, np.zeros(len(self._norms))
        for rows, features in self._features(np.argsort(self._groups, stable=True)):
            groups, starts = np.unique(self._groups[rows], return_index=True)
            sums = product(np.add.reduceat(features, starts), self._rotation)
            if groups[0] == last:  # the chunks cut this group in two
                sums[0] += carried
                total -= carried**2 / self._sizes[last]
            total += np.einsum("gk,gk,g->k", sums, sums, 1 / self._sizes[groups])
            last, carried = groups[-1], sums[-1]
        return total


def _trace(left: Floats, power: int, units: int) -> Floats:
    """Tr Rᵖ, where R removes the mean, and its other eigenvalues are `left` and ones."""
    return np.asarray(np.maximum(units - 1 - np.sum(1 - left**power, axis=0), 1e-3))


def regress(models: Sequence[Model], targets: Floats, control: Control) -> Residuals:
    """What is left of each target by the model that suits it best."""
    targets = targets - targets.mean(axis=0)
    fits = []
    for done, model in enumerate(models):
        fits.append(model.losses(targets))
        control.poll(0.7 * (done + 1) / len(models))
    best = np.argmin([losses.min(axis=0) for losses, _ in fits], axis=0)
    parts = []
    for i in np.unique(best):
        own, (losses, coordinates) = best == i, fits[i]
        parts.append(models[i].residuals(targets[:, own], losses[:, own], coordinates[:, own]))
        control.poll(0.7 + 0.3 * np.mean(best <= i))
    return Residuals.join(parts)[np.argsort(np.argsort(best, stable=True)).tolist()]
