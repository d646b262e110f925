"""Kernel ridge regressions on z, in which each target has a model and a ridge of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._types import Floats, Integers
from ...kernels import Kernel
from ...linalg import eigh, product
from ...lowrank.basis import Basis, factorise, sampled_basis
from ...runtime import Control
from ...samples import Sample

_KEPT_VALUES = 2**22  # of a model's features; more are made anew on each pass
_CHUNK_ROWS = 4096
_TRACE_TOL = 1e-10
_RIDGES = 10.0 ** np.arange(2, -13.1, -1 / 2)  # over the largest eigenvalue
_FOLDS = 5
#: Bias in the residuals makes false findings, and noise does not: so smooth less than fits best.
_UNDERSMOOTHING = 4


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
        return cls(whole.basis, rows, whole.factor)

    def features(self, rows: slice) -> Floats:
        if self.factor is not None:
            return self.factor[rows]
        return self.basis.features(self.rows.take(np.arange(rows.start, rows.stop)))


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
    """Ridge regression on some features, through their principal axes, with an intercept."""

    def __init__(self, terms: Sequence[Term], most_ridge: float) -> None:
        self._terms, self._n = terms, len(terms[0].rows)
        self._kept: list[tuple[slice, Floats]] = []
        self._kept_axes: list[tuple[slice, Floats]] = []
        self.used = False
        width = sum(term.basis.rank for term in terms)
        self._centre = np.zeros(width)
        chunks = list(self._features()) if self._n * width <= _KEPT_VALUES else []
        # Any point amid the features keeps their covariance from cancelling.
        self._centre = (chunks or [next(self._features())])[0][1].mean(axis=0)
        self._kept = [(rows, features - self._centre) for rows, features in chunks]
        gram, self._mean = np.zeros((width, width)), np.zeros(width)
        for _, features in self._features():
            gram += product(features.T, features)
            self._mean += features.sum(axis=0) / self._n
        norms, axes = eigh(gram - self._n * np.outer(self._mean, self._mean))
        largest = max(norms.max(initial=1e-200), 1e-9 * self._n * np.sum(self._centre**2))
        self._norms = norms[norms > 1e-13 * largest]
        self._rotation = axes[:, norms > 1e-13 * largest] / np.sqrt(self._norms)
        self._ridges = np.unique(np.minimum(_RIDGES * largest, most_ridge))

    def _features(self) -> Iterator[tuple[slice, Floats]]:
        if self._kept:
            yield from self._kept
            return
        for first in range(0, self._n, _CHUNK_ROWS):
            rows = slice(first, min(first + _CHUNK_ROWS, self._n))
            features = np.empty((rows.stop - first, len(self._centre)))
            np.concatenate([term.features(rows) for term in self._terms], axis=1, out=features)
            features -= self._centre
            yield rows, features

    def _axes(self) -> Iterator[tuple[slice, Floats]]:
        """The rows of U, whose columns are orthonormal and span the centred features."""
        axes = ((rows, product(f - self._mean, self._rotation)) for rows, f in self._features())
        if self._kept and not self._kept_axes:
            self._kept_axes = list(axes)
        return iter(self._kept_axes or axes)

    def _coordinates(self, targets: Floats) -> Floats:
        """Uᵀ t."""
        moments = sum(product(features.T, targets[rows]) for rows, features in self._features())
        return product(self._rotation.T, moments - np.outer(self._mean, targets.sum(axis=0)))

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
        super().__init__(terms, most_ridge)
        sizes, rank = np.bincount(groups), len(self._norms)
        self._count, self._fold_of_row = len(sizes), groups % _FOLDS
        sums, grams = np.zeros((len(sizes), rank)), np.zeros((_FOLDS, rank, rank))
        for rows, axes in self._axes():
            np.add.at(sums, groups[rows], axes)
            for fold, gram in enumerate(grams):
                held = axes[self._fold_of_row[rows] == fold]
                gram += product(held.T, held)
        #: The share of each axis that lies between groups.
        self._between = np.sum(sums**2 / sizes[:, None], axis=0)
        roots = np.sqrt(self._norms)
        self._folds = []
        for gram in grams:
            norms, axes = eigh((np.eye(rank) - gram) * np.outer(roots, roots))
            self._folds.append((gram, np.maximum(norms, 0), axes * roots[:, None]))

    def losses(self, targets: Floats) -> tuple[Floats, Floats]:
        """The squared error of cross-validation by groups, less a constant."""
        by_fold = np.zeros((_FOLDS, len(self._mean), targets.shape[1]))
        for rows, features in self._features():
            for fold, moments in enumerate(by_fold):
                held = self._fold_of_row[rows] == fold
                moments += product((features[held] - self._mean).T, targets[rows][held])
        by_fold = np.array([product(self._rotation.T, moments) for moments in by_fold])
        coordinates = by_fold.sum(axis=0)
        errors = np.zeros((len(self._ridges), targets.shape[1]))
        for own, (gram, norms, axes) in zip(by_fold, self._folds, strict=True):
            trained = product(axes.T, coordinates - own)
            for error, ridge in zip(errors, self._ridges, strict=True):
                fit = product(axes, trained / (norms + ridge)[:, None])
                error += np.sum(fit * (product(gram, fit) - 2 * own), axis=0)
        return errors, coordinates

    def _excess(self, left: Floats, shares: Floats) -> Floats:
        """The larger of those for independent rows and for noise that is constant within groups."""
        of_means = 1 - (1 - left) * self._between[:, None]
        second, fourth = (_trace(of_means, power, self._count) for power in (2, 4))
        between = np.minimum(self._count * fourth / second**2 - 1, self._count)
        return np.maximum(super()._excess(left, shares), between)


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
