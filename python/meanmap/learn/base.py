"""What the estimators share: reading their input, and choosing their kernel."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from .. import _checks
from .._kernels import Kernel
from .._lowrank.basis import Basis, sampled_basis
from .._regression.metric import with_learnt_metric
from .._regression.transforms import standardised
from .._regression.variable import Variable
from .._runtime import require_memory
from .._samples import Sample, read_whole
from .._samples.containers import filled, unwrap
from .._types import Array, Data, Floats, Integers

#: Features stop short of `rank` once they miss only this share of the kernel's trace.
_TOL = 1e-9


class BagEstimator(BaseEstimator):
    """Its examples are whole samples."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


class RowEstimator(BaseEstimator):
    """Its examples are rows."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Data, *, fitting: bool = False) -> Sample:
        return read_whole(self._validated(X, fitting=fitting), "X")

    def _validated(self, X: Data, *, fitting: bool = False) -> Data:
        """A frame keeps its categories, dates and text. Anything else must hold numbers."""
        if not fitting:
            check_is_fitted(self)
        X = familiar(X)
        return validate_data(
            self,
            X,
            reset=fitting,
            skip_check_array=hasattr(X, "columns"),
            accept_sparse="csr",
            ensure_all_finite=False,  # the reader names the row
        )


def familiar(X: Data) -> Data:
    """Rows in a form that scikit-learn reads rightly. It would take masked values for data."""
    if issparse(X) or hasattr(X, "columns"):
        return X
    rows = unwrap(X, "X")
    if isinstance(rows, np.ndarray):
        return filled(rows)
    return rows if issparse(rows) else rows.to_native()


def familiar_target(y: Data) -> Data:
    """Likewise. A gap is an error, and labels keep their type."""
    if y is None or type(y) is np.ndarray or issparse(y):
        return y
    rows = read_whole(y, "y")
    return y if rows.columns else rows.as_given()


def generator(random_state: Any) -> np.random.Generator:
    """Unlike scikit-learn's, None leaves the global state alone."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def choose_kernel(kernel: Kernel | None, width: float, rows: Sample) -> Kernel:
    """The user's kernel, resolved, or the default one at `width` median distances."""
    width = _checks.positive(width, "width")
    family = Variable.of(rows, kernel, "kernel", np.random.default_rng(0)).family
    return family if isinstance(family, Kernel) else family.at(width)


def learnt_kernels(width: float, rows: Sample, some: Integers, y: Floats) -> list[Kernel]:
    """The default kernel under a metric learnt from `some` rows, if that is clearly better."""
    plain = Variable.of(rows, None, "kernel", np.random.default_rng(0))
    learnt = with_learnt_metric(plain, some, standardised(y[some]))
    return [] if learnt is plain or isinstance(learnt.family, Kernel) else [learnt.family.at(width)]


def choose_basis(kernel: Kernel, rows: Sample, rank: int, random_state: Any) -> Basis:
    basis = sampled_basis(kernel, rows, _checks.count(rank, "rank"), _TOL, generator(random_state))
    if basis.rank == 0:
        raise ValueError(f"{kernel!r:.200} is zero on the rows of {rows.name}")
    return replace(basis, points=replace(basis.points, name="the training data"))


def features_of(basis: Basis, rows: Sample) -> Floats:
    require_memory(
        8 * len(rows) * basis.rank,
        f"rank {basis.rank:,} on {len(rows):,} rows",
        "lower the rank, or pass fewer rows",
    )
    return basis.features(rows)


def ridge_candidates(ridge: float | str, features: Floats) -> Floats:
    """The one value given, or for "auto" a grid in the unit of the features' total variance."""
    if isinstance(ridge, str):
        _checks.one_of(ridge, "ridge, unless it is a number,", ("auto",))
        return (float(features.var(axis=0).sum()) or 1.0) * np.logspace(-7, 1, 17)
    return np.array([_checks.positive(ridge, "ridge")])


def read_target(y: Data, count: int, noun: str, *, numeric: bool = False) -> Array:
    """A label for each of `count` examples or, if `numeric`, a number or a row of them."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    y = familiar_target(y)
    if numeric:
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
    else:
        y = column_or_1d(y, warn=True)
    if len(y) != count:
        raise ValueError(f"X has {count} {noun}s, but y has {len(y)} values")
    read_whole(y, "y")
    return np.asarray(y)


def read_classes(y: Data, count: int, noun: str) -> tuple[Array, Integers]:
    """The sorted classes, and each example's place among them."""
    y = read_target(y, count, noun)
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has one class only: every {noun} is {classes.tolist()[0]!r}")
    return classes, codes


def split_domain(
    rows: Sample, domain: str | int | None, *, fitting: bool = False
) -> tuple[Sample, Integers]:
    """The other columns, and a code for each row's domain."""
    if domain is None:
        return rows, np.zeros(len(rows), np.int64)
    if isinstance(domain, bool) or not isinstance(domain, (str, int, np.integer)):
        raise TypeError(f"domain must be a column of X, by name or position, not {domain!r:.60}")
    (position,) = rows.positions([domain])
    if rows.width == 1:
        raise ValueError("X has 1 feature(s), the domain, and so nothing to learn from")
    rows.require_exact([position])
    column = rows.column_alone(position)
    labels, codes = np.unique(column.values[:, 0], return_inverse=True)
    if fitting and len(labels) < 2:
        raise ValueError(
            f"X has one domain only: column {domain!r} is {column.export().item(0)!r} in all its "
            f"{len(rows)} sample(s)"
        )
    return rows.select([j for j in range(rows.width) if j != position]), codes
