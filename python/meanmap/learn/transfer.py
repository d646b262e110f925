"""Marginal transfer: prediction from a row together with the distribution that it came from."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.linear_model import Ridge

from .._bags.ragged import Bags
from .._kernels import GramMatrix, Kernel
from .._kernels.base import Product
from .._kernels.supplied import Custom, Precomputed
from .._linalg import eigh, product
from .._lowrank.basis import Basis
from .._runtime import CHUNK_VALUES, Control
from .._samples import Sample, beside, match
from .._types import Array, Data, Floats, Integers
from .base import (
    RowEstimator,
    choose_basis,
    choose_kernel,
    features_of,
    learnt_kernels,
    read_classes,
    read_target,
    ridge_candidates,
    split_domain,
)
from .similarity import Similarity

_FOLDS, _JUDGED_FOLDS = 5, 2


class _MarginalTransfer(RowEstimator):
    def __init__(
        self,
        domain: str | int | None,
        *,
        kernel: Kernel | None = None,
        width: float = 0.5,
        outer_width: float = 1.0,
        ridge: float | Literal["auto"] = "auto",
        rank: int = 500,
        random_state: Any = None,
    ) -> None:
        self.domain = domain
        self.kernel = kernel
        self.width = width
        self.outer_width = outer_width
        self.ridge = ridge
        self.rank = rank
        self.random_state = random_state

    def _fit(self, table: Sample, y: Floats) -> None:
        rows, domains = split_domain(table, self.domain, fitting=True)
        kernels = [choose_kernel(self.kernel, self.width, rows)]
        self._similarity, table, outer = None, rows, []
        if self.domain is not None:
            self._similarity, between = Similarity.fit(
                choose_basis(kernels[0], rows, self.rank, self.random_state),
                Bags.by_code(rows, domains),
                "gaussian",
                self.outer_width,
            )
            # Precomputed cannot read its indices from a sparse table.
            lookup = Custom(partial(_look_up, between)) if rows.sparse else Precomputed(between)
            table, outer = beside(rows, Sample(domains[:, None], "domain")), [lookup.on(rows.width)]

        # The model is for new domains, so whole domains are held out, from the metric too.
        folds = (np.arange(len(rows)) if self.domain is None else domains) % _FOLDS
        if self.kernel is None and outer and (seen := folds >= _JUDGED_FOLDS).any():
            kernels += learnt_kernels(self.width, rows, np.flatnonzero(seen), y)

        def attempt(kernel: Kernel) -> tuple[float, float, Kernel, Basis, Floats]:
            joint = Product.of(kernel.on(range(rows.width)), *outer) if outer else kernel
            basis = choose_basis(joint, replace(table, origin=None), self.rank, self.random_state)
            features = features_of(basis, table)
            ridges = ridge_candidates(self.ridge, features)
            if folds.max() == 0 or len(ridges) == len(kernels) == 1:
                return 0, float(np.median(ridges)), kernel, basis, features
            errors = _held_out_errors(features, y, folds, ridges)
            best = errors.sum(axis=0).argmin()
            return errors[:_JUDGED_FOLDS, best].sum(), float(ridges[best]), kernel, basis, features

        _, self.ridge_, self.kernel_, basis, features = min(
            map(attempt, kernels), key=itemgetter(0)
        )
        solver = Ridge(len(rows) * self.ridge_, copy_X=False).fit(features, y)
        pivots = basis.points.row_numbers
        self._pivots = replace(rows.take(pivots), name="the training data")
        self._pivot_domains = domains[pivots]
        self._weights = basis.solve(np.atleast_2d(solver.coef_), transposed=True).T
        self._intercept = solver.intercept_

    def _outputs(self, X: Data) -> Floats:
        rows, domains = split_domain(self._read(X), self.domain)
        pivots, rows = match([self._pivots, rows])
        between = np.ones((1, 1))
        if self._similarity is not None:
            between = self._similarity(Bags.by_code(rows, domains))
        parts = []
        for chunk in rows.chunks(CHUNK_VALUES // len(pivots)):
            gram = GramMatrix(self.kernel_, rows.take(chunk), pivots, double=True).store(Control())
            gram *= between[np.ix_(domains[chunk], self._pivot_domains)]
            parts.append(product(gram, self._weights))
        return np.asarray(np.vstack(parts) + self._intercept)


class MarginalTransferClassifier(ClassifierMixin, _MarginalTransfer):
    """Classify the rows of a new domain in the light of that domain's distribution.

    It is ridge regression on one-hot labels with the kernel k(x, x′) · exp(−‖μ − μ′‖² / 2τ²), where
    μ is the mean embedding of the row's domain. At prediction μ comes from the rows of `X` in that
    domain, so pass them together. A fit takes O(n · rank²) time.

    Parameters
    ----------
    domain : str, int or None
        The column of `X` that names each row's domain. None means that there is no such column:
        the model is then plain kernel ridge regression on the pooled rows, the baseline to beat.
    outer_width : float
        τ, as a multiple of the median distance between the training domains.
    ridge : float or "auto"
        λ in K + nλI, or the best of a grid by five folds of whole domains.
    kernel, width, rank, random_state
        As for `CholeskyFeatures`. With no kernel, a metric learnt from y takes the default's place
        if it predicts held-out domains better.

    Attributes
    ----------
    classes_ : ndarray
    ridge_ : float
    kernel_ : Kernel

    Examples
    --------
    Here a row's class is whether it lies above the centre of its own domain.

    >>> rng = np.random.default_rng(0)
    >>> domains, offsets = np.arange(1500) % 30, rng.normal(size=1500)
    >>> x = np.column_stack([domains, rng.uniform(-3, 3, 30)[domains] + offsets])
    >>> y, old = offsets > 0, domains < 25
    >>> model = mm.learn.MarginalTransferClassifier(domain=0, random_state=0).fit(x[old], y[old])
    >>> model.score(x[~old], y[~old]) > 0.9
    True
    """

    def fit(self, X: Data, y: Data) -> Self:
        """Learn from labelled rows of several domains."""
        table = self._read(X, fitting=True)
        self.classes_, codes = read_classes(y, len(table), "row")
        signs = np.where(codes[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        self._fit(table, signs[:, 1:] if len(self.classes_) == 2 else signs)
        return self

    def decision_function(self, X: Data) -> Floats:
        """Each row's margin, or one for each class if there are more than two."""
        outputs = self._outputs(X)
        return outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: Data) -> Array:
        """Each row's class."""
        margins = self.decision_function(X)
        best = (margins > 0).astype(np.intp) if margins.ndim == 1 else margins.argmax(axis=1)
        return np.asarray(self.classes_[best])


class MarginalTransferRegressor(MultiOutputMixin, RegressorMixin, _MarginalTransfer):
    """`MarginalTransferClassifier` for numbers, with the same parameters, formula and cost.

    Attributes
    ----------
    ridge_ : float
    kernel_ : Kernel

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> domains, y = np.arange(1500) % 30, rng.normal(size=1500)
    >>> x = np.column_stack([domains, rng.uniform(-3, 3, 30)[domains] + y])
    >>> old = domains < 25
    >>> model = mm.learn.MarginalTransferRegressor(domain=0, random_state=0).fit(x[old], y[old])
    >>> model.score(x[~old], y[~old]) > 0.9
    True
    """

    def fit(self, X: Data, y: Data) -> Self:
        """Learn from rows of several domains, with a number or a row of numbers for each."""
        table = self._read(X, fitting=True)
        y = read_target(y, len(table), "row", numeric=True)
        self._shape = y.shape[1:]
        self._fit(table, y.reshape(len(y), -1))
        return self

    def predict(self, X: Data) -> Floats:
        """Each row's value, or row of values."""
        return self._outputs(X).reshape(-1, *self._shape)


def _look_up(matrix: Floats, a: Any, b: Any) -> Floats:
    return np.asarray(matrix[a.toarray().astype(np.intp), b.toarray().astype(np.intp).T])


def _held_out_errors(features: Floats, y: Floats, folds: Integers, ridges: Floats) -> Floats:
    """Sums of squares, by fold and ridge. One decomposition a fold serves every ridge."""
    width = features.shape[1]
    joined = np.hstack([features, y])
    joined -= joined.mean(axis=0)
    moments = product(joined.T, joined)
    errors = np.zeros((folds.max() + 1, len(ridges)))
    for fold in range(folds.max() + 1):
        held = joined[folds == fold]
        count = len(joined) - len(held)
        mean = -held.sum(axis=0) / count
        scatter = moments - product(held.T, held) - count * np.outer(mean, mean)
        values, axes = eigh(scatter[:width, :width])
        cross = product(axes.T, scatter[:width, width:])
        held -= mean
        rotated = product(held[:, :width], axes)
        for i, ridge in enumerate(ridges):
            fitted = product(rotated, cross / (values + count * ridge)[:, None])
            errors[fold, i] = ((fitted - held[:, width:]) ** 2).sum()
    return errors
