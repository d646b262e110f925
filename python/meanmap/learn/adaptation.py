"""Domain adaptation: weights that make labelled rows resemble an unlabelled target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from .. import _checks
from .._bags.means import mean_features
from .._bags.ragged import Bags
from .._embedding.distribution import require_numbers
from .._kernels import Kernel
from .._lowrank.basis import Basis
from .._notes import warn
from .._runtime import Control
from .._samples import Sample, match, pool, read_whole, subsample
from .._types import Array, Data, Floats
from .base import (
    RowEstimator,
    choose_basis,
    choose_kernel,
    familiar,
    familiar_target,
    features_of,
    read_classes,
)
from .simplex import nearest_mixture

_POOLED_ROWS = 20_000  # of each side, to choose a kernel and pivots from


class _Adapter(MetaEstimatorMixin, RowEstimator):
    def _embed_target(self, source: Sample) -> tuple[Sample, Basis, Floats]:
        """The matched source, a basis for both samples, and the target's mean features."""
        target = source if self.target is None else read_whole(self.target, "target")
        source, target = match([source, target])
        both = pool([subsample([side], _POOLED_ROWS, 0) for side in (source, target)])
        self.kernel_ = choose_kernel(self.kernel, self.width, both)
        basis = choose_basis(self.kernel_, both, self.rank, self.random_state)
        whole = Bags(target, np.array([len(target)]))
        return source, basis, mean_features(basis, whole, Control())[0]

    def _report(self, weights: Floats) -> None:
        n = len(weights)
        self.weights_ = weights / weights.mean()
        self.effective_sample_size_ = size = float(n**2 / (self.weights_**2).sum())
        if size < max(n / 10, min(20, n / 2)):
            warn(
                f"the weights leave an effective sample size of {size:.1f} out of {n} rows: X has "
                "few rows like the target's, and weighting them may do harm"
            )

    def _ask(self, method: str, X: Data, *arguments: Any, **keywords: Any) -> Any:
        self._read(X := familiar(X))
        return getattr(self.estimator_, method)(X, *arguments, **keywords)


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def _keyword_of_weights(estimator: Any) -> str:
    """Unless metadata is routed, a pipeline must be told which step takes them."""
    if get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if isinstance(estimator, (GridSearchCV, RandomizedSearchCV)):
        return _keyword_of_weights(estimator.estimator)
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_keyword_of_weights(last)}"
    return "sample_weight"


class KernelMeanMatching(_Adapter):
    """Weight rows so that their distribution matches a target's, and fit a model on them.

    It corrects covariate shift. The weights minimise ‖Σ wᵢ φ(xᵢ) − μ_target‖² + penalty · ‖w‖² over
    w ≥ 0 with Σw = 1, on `CholeskyFeatures`, in O(n · rank²) time. They repair a biased mean, but
    seldom improve a flexible model's predictions.

    `fit` warns if the effective sample size is under a tenth of the rows, or under both 20 and
    half of them.

    Parameters
    ----------
    target : sample or None
        Unlabelled rows with the columns of `X`. None means `X` itself, so no shift. Earlier steps
        of a `Pipeline` do not transform it.
    estimator : scikit-learn estimator, optional
        A clone is fitted with the weights as its ``sample_weight``, and makes the predictions.
        In a `Pipeline` they go to the last step or, under metadata routing, to those that ask.
    penalty : float
        More of it evens out the weights.
    kernel, width, rank, random_state
        As for `CholeskyFeatures`.

    Attributes
    ----------
    weights_ : ndarray
        One for each row of `X`, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw².
    estimator_ : scikit-learn estimator
    kernel_ : Kernel

    Examples
    --------
    >>> source, target = np.random.default_rng(0).normal(size=(2, 1000, 1))
    >>> matching = mm.learn.KernelMeanMatching(target + 0.5, random_state=0).fit(source)
    >>> print(f"{np.average(source[:, 0], weights=matching.weights_):.1f}")
    0.5
    """

    def __init__(
        self,
        target: Data,
        *,
        estimator: Any = None,
        penalty: float = 0.1,
        kernel: Kernel | None = None,
        width: float = 1.0,
        rank: int = 300,
        random_state: Any = None,
    ) -> None:
        self.target = target
        self.estimator = estimator
        self.penalty = penalty
        self.kernel = kernel
        self.width = width
        self.rank = rank
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            return tags
        inner = get_tags(self.estimator)
        tags.input_tags.sparse = inner.input_tags.sparse
        return replace(
            tags,
            estimator_type=inner.estimator_type,
            target_tags=inner.target_tags,
            classifier_tags=inner.classifier_tags,
            regressor_tags=inner.regressor_tags,
        )

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the weights of the rows `X`. Only the `estimator` needs `y`."""
        penalty = _checks.positive(self.penalty, "penalty")
        source, basis, goal = self._embed_target(self._read(X := familiar(X), fitting=True))
        self._report(nearest_mixture(features_of(basis, source), goal, penalty))
        if self.estimator is not None:
            weights = {_keyword_of_weights(self.estimator): self.weights_}
            self.estimator_ = clone(self.estimator).fit(X, familiar_target(y), **weights)
        return self

    @property
    def classes_(self) -> Array:
        """The estimator's classes."""
        return np.asarray(self.estimator_.classes_)

    @available_if(_estimator_has("predict"))
    def predict(self, X: Data) -> Any:
        """The estimator's predictions."""
        return self._ask("predict", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Data) -> Any:
        """The estimator's probabilities."""
        return self._ask("predict_proba", X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Data) -> Any:
        """The estimator's margins."""
        return self._ask("decision_function", X)

    @available_if(_estimator_has("score"))
    def score(self, X: Data, y: Data, sample_weight: Data = None) -> Any:
        """The estimator's score."""
        # A search refuses the keyword, even for None, unless metadata is routed.
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._ask("score", X, familiar_target(y), **weights)


def _default_classifier(rows: Sample, given_width: int) -> Any:
    """Logistic regression, after our reader if there are times or columns of embeddings."""
    require_numbers(rows, "the default estimator", "pass an estimator that encodes them")
    steps = [StandardScaler(with_mean=not rows.sparse)]
    if rows.width > given_width or any(c.kind in ("date", "duration") for c in rows.columns):
        steps.insert(0, FunctionTransformer(_as_numbers))
    # Whatever output is configured, no frame could hold sparse rows.
    return make_pipeline(*steps, LogisticRegression(max_iter=1000)).set_output(transform="default")


def _as_numbers(X: Data) -> Any:
    return read_whole(X, "X").values


class TargetShiftClassifier(ClassifierMixin, _Adapter):
    """Correct a classifier for a target in which the classes have other shares.

    If each class keeps its distribution, the target is a mixture of them. The shares π minimise
    ‖Σ π_c μ_c − μ_target‖² over the simplex, in O(n · rank · d) time, and the classifier's
    probabilities are multiplied by π_c over the class's share of `y`. It gains where classes
    overlap. `fit` warns as that of `KernelMeanMatching` does.

    Parameters
    ----------
    target : sample or None
        As for `KernelMeanMatching`.
    estimator : scikit-learn classifier, optional
        With calibrated ``predict_proba``. The default is logistic regression on standardised
        columns. Wrap a fitted one in `sklearn.frozen.FrozenEstimator` to keep it as it is.
    kernel, width, rank, random_state
        As for `CholeskyFeatures`.

    Attributes
    ----------
    classes_ : ndarray
    shares_ : ndarray
        π, in the order of `classes_`.
    weights_ : ndarray
        For each row of `X`, its class's share of the target over its share of `y`.
    effective_sample_size_, estimator_, kernel_
        As for `KernelMeanMatching`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, unknown = np.arange(2000) % 2, np.arange(2000) % 5 == 0
    >>> x, target = (rng.normal(2 * labels[:, None]) for labels in (y, unknown))
    >>> mm.learn.TargetShiftClassifier(target, random_state=0).fit(x, y).shares_.round(1)
    array([0.8, 0.2])
    """

    def __init__(
        self,
        target: Data,
        *,
        estimator: Any = None,
        kernel: Kernel | None = None,
        width: float = 0.5,
        rank: int = 300,
        random_state: Any = None,
    ) -> None:
        self.target = target
        self.estimator = estimator
        self.kernel = kernel
        self.width = width
        self.rank = rank
        self.random_state = random_state

    def fit(self, X: Data, y: Data) -> Self:
        """Fit the classifier on labelled rows, and estimate the target's shares."""
        source = self._read(X := familiar(X), fitting=True)
        classes, codes = read_classes(y, len(source), "row")
        estimator = self.estimator
        if estimator is None:
            estimator = _default_classifier(source, self.n_features_in_)
        if not hasattr(estimator, "predict_proba"):
            raise TypeError(f"estimator must have predict_proba, which {estimator!r:.60} has not")
        self.estimator_ = clone(estimator).fit(X, classes[codes])
        if not np.array_equal(self.estimator_.classes_, classes):
            raise ValueError(
                f"estimator knows the classes {self.estimator_.classes_}, but y has {classes}"
            )

        source, basis, goal = self._embed_target(source)
        means = mean_features(basis, Bags.by_code(source, codes), Control())
        # A tiny penalty makes the shares unique even if the class means are linearly dependent.
        penalty = 1e-9 * float(means.var(axis=0).sum()) or 1.0
        self.classes_, self.shares_ = classes, nearest_mixture(means, goal, penalty)
        self._ratios = self.shares_ * len(codes) / np.bincount(codes)
        self._report(self._ratios[codes])
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Each class's probability for rows of the target."""
        # The floor avoids 0 / 0 where a row's only likely classes are absent from the target.
        scaled = np.maximum(self._ask("predict_proba", X), 1e-30) * self._ratios
        return np.asarray(scaled / scaled.sum(axis=1, keepdims=True))

    def predict(self, X: Data) -> Array:
        """The likeliest class for rows of the target."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
