"""A conditional embedding as a scikit-learn regressor."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._conditional.fitting import conditional_embedding
from .._kernels import Kernel
from .._samples.reading import read_unchecked
from .._types import Array, Data, Floats
from .base import RowEstimator, generator, read_target


class ConditionalRegressor(MultiOutputMixin, RegressorMixin, RowEstimator):
    """Means, quantiles and draws of y given a row, from one `meanmap.conditional_embedding`.

    The mean is kernel ridge regression, k(x)ᵀ (K + nλI)⁻¹ y, under a metric that is learnt from the
    rows. A frame may hold categories, dates and text. A fit takes O(n³) time up to 5,000 rows, and
    O(n · rank²) beyond.

    Parameters
    ----------
    kernel, ridge, rank
        As for `meanmap.conditional_embedding`.
    nan_policy : {"keep", "raise"}
        Whether a gap in `X` is a value or an error.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    embedding_ : ConditionalEmbedding
    kernel_ : Kernel
    feature_importances_ : ndarray
        The embedding's `relevance`, scaled to sum to 1. All are 0 if `X` says nothing about y.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, (500, 3))
    >>> y = x[:, 1] ** 2 + rng.uniform(-1, 1, 500)
    >>> model = mm.learn.ConditionalRegressor(random_state=0).fit(x, y)
    >>> int(model.feature_importances_.argmax())
    1
    >>> model.predict([[0, 1.4, 0]], quantiles=[0.05, 0.5, 0.95]).round()
    array([[1., 2., 3.]])
    """

    def __init__(
        self,
        *,
        kernel: Kernel | None = None,
        ridge: float | Literal["auto"] = "auto",
        rank: int | Literal["auto"] | None = "auto",
        nan_policy: Literal["keep", "raise"] = "keep",
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.ridge = ridge
        self.rank = rank
        self.nan_policy = nan_policy
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy == "keep"
        return tags

    def fit(self, X: Data, y: Data) -> Self:
        """Learn from rows, with a number or a row of numbers for each."""
        _checks.one_of(self.nan_policy, "nan_policy", ("keep", "raise"))
        rows = read_unchecked(self._validated(X, fitting=True), "X")
        if len(rows) == 1:
            raise ValueError("X has 1 sample, and a fit needs at least two")
        self.embedding_ = conditional_embedding(
            rows,
            read_target(y, len(rows), "row", numeric=True),
            kernel=self.kernel,
            ridge=self.ridge,
            rank=self.rank,
            rng=generator(self.random_state),
            nan_policy=self.nan_policy,
        )
        self.kernel_ = self.embedding_.kernel
        return self

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        weights: Floats = np.array(list(self.embedding_.relevance.values()))
        return weights / (float(weights.sum()) or 1.0)

    def predict(self, X: Data, quantiles: Any = None) -> Floats:
        """Each row's mean, or else its calibrated `quantiles`: several lie along the last axis."""
        rows, model = self._validated(X), self.embedding_
        if quantiles is None:
            return model.mean(rows)
        by_column = [model.quantile(quantiles, rows, column=j) for j in range(model._y.width)]
        return by_column[0] if model._y.flat else np.stack(by_column, axis=1)

    def sample_y(self, X: Data, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draws of y for each row, along the last axis."""
        rows = self._validated(X)
        return np.moveaxis(self.embedding_.sample(n_samples, rows, generator(random_state)), 1, -1)
