"""Any container, inner estimator and setting of scikit-learn gives the model that arrays give."""

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import meanmap as mm
from meanmap import learn

X = np.c_[np.arange(60) % 3, np.random.default_rng(0).normal(size=(60, 2))]
Y = (X[:, 1] > 0) * 1
MASKED = np.ma.masked_array(X, np.arange(X.size).reshape(X.shape) == 10)
FEW = {"kernel": mm.Gaussian(2.0), "rank": 8, "random_state": 0}


class Stream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


CONTAINERS = {
    "sparse": sparse.csr_array,
    "pandas": lambda x: pd.DataFrame(x, columns=list("abc")),
    "polars": lambda x: pl.DataFrame(x, schema=list("abc")),
    "arrow": lambda x: pa.table(dict(zip("abc", x.T, strict=True))),
    "stream": lambda x: Stream(CONTAINERS["arrow"](x)),
    "anndata": anndata.AnnData,
    "tensor": lambda x: torch.tensor(x, requires_grad=True),
    "unmasked": np.ma.masked_array,
}
SUPERVISED = [
    learn.DICA(0, **FEW),
    learn.MarginalTransferClassifier(0, **FEW),
    learn.MarginalTransferRegressor(0, **FEW),
    learn.ConditionalRegressor(nan_policy="raise", **FEW),
    learn.KernelMeanMatching(X + 0.1, estimator=Ridge(), **FEW),
    learn.TargetShiftClassifier(X + 0.1, **FEW),
]
FOR_ROWS = [learn.CholeskyFeatures(**FEW), *SUPERVISED]
FOR_BAGS = [
    learn.MeanFeatures(**FEW),
    learn.SupportMeasureClassifier(**FEW),
    learn.SupportMeasureRegressor(**FEW),
    learn.GroupAnomalyDetector(**FEW),
]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def outputs(model, x):
    methods = ("transform", "predict_proba", "decision_function", "predict")
    return np.asarray(next(getattr(model, m) for m in methods if hasattr(model, m))(x))


@each(FOR_ROWS + FOR_BAGS)
@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_containers_under_each_output(model, output):
    def fitted(container):
        if model in FOR_BAGS:
            x, y = [container(bag) for bag in np.split(X, 10)], Y[::6]
        else:
            x, y = container(X), Y
        return outputs(clone(model).fit(x, y), x)

    expected = fitted(np.asarray)
    with sklearn.config_context(transform_output=output):
        for name, container in CONTAINERS.items():
            # Sparse rows are not centred, so an iterative solver stops elsewhere.
            error = 1e-2 if name == "sparse" and hasattr(model, "target") else 1e-7
            assert_allclose(fitted(container), expected, atol=error, err_msg=name)


@each(FOR_ROWS)
@pytest.mark.parametrize("container", [np.ma.asarray, list])
def test_masked_rows_are_missing(model, container):
    with pytest.raises(ValueError, match=r"missing value \(NaN\) in row 3, column 1"):
        clone(model).fit(container(MASKED), Y)
    with pytest.raises(ValueError, match=r"missing value \(NaN\) in row 3, column 1"):
        outputs(clone(model).fit(X, Y), container(MASKED))


@each(SUPERVISED)
def test_masked_targets_are_missing(model):
    with pytest.raises(ValueError, match=r"y has a missing value \(NaN\) in row 3"):
        clone(model).fit(X, np.ma.masked_array(Y, MASKED.mask[:, 1]))


@each(FOR_BAGS)
def test_masked_bags_are_missing(model):
    with pytest.raises(ValueError, match=r"bag 0 of X has a missing value \(NaN\) in row 3"):
        clone(model).fit(MASKED.reshape(10, 6, 3), Y[::6])


def test_masked_values_are_kept_as_gaps():
    model, gappy = learn.ConditionalRegressor(**FEW), MASKED.filled(np.nan)
    assert_allclose(*(clone(model).fit(x, X[:, 2]).predict(x) for x in (MASKED, gappy)))


def test_a_stream_keeps_its_names_and_labels():
    table = pa.table({"size": X[:, 1], "site": np.array(list("uvw"))[X[:, 0].astype(int)]})
    model = learn.MarginalTransferRegressor("site", **FEW)
    expected = clone(model).fit(table, Y).predict(table)
    assert_allclose(clone(model).fit(table.to_reader(), Y).predict(table.to_reader()), expected)


def test_a_column_of_embeddings_is_that_many_numbers():
    frame = pd.DataFrame({"a": X[:, 0], "embedding": list(X[:, 1:])})
    for model in (learn.DICA(0, **FEW), learn.TargetShiftClassifier(None, **FEW)):
        assert_allclose(*(outputs(clone(model).fit(x, Y), x) for x in (frame, X)), atol=1e-9)


def test_the_default_classifier_reads_dates():
    seconds = np.round(1e5 * X[:, 1:2])
    dates = pd.DataFrame({"day": pd.to_datetime(seconds[:, 0], unit="s")})
    chances = (
        learn.TargetShiftClassifier(x[:40], random_state=0).fit(x, Y).predict_proba(x)
        for x in (dates, seconds)
    )
    assert_allclose(*chances)


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize("searched", [False, True])
@pytest.mark.parametrize("piped", [False, True])
def test_the_weights_reach_the_innermost_estimator(routed, searched, piped):
    y = X[:, 1] ** 2
    with sklearn.config_context(enable_metadata_routing=routed):
        inner, scaler, r2 = Ridge(), StandardScaler(), get_scorer("r2")
        if routed:
            inner.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            r2.set_score_request(sample_weight=True)
            scaler.set_fit_request(sample_weight=False)
        inner = make_pipeline(scaler, inner) if piped else inner
        inner = GridSearchCV(inner, {}, scoring=r2, cv=2) if searched else inner
        model = learn.KernelMeanMatching(X + 0.3, estimator=inner, **FEW).fit(X, y)
        score = model.score(X, y)
        assert np.isfinite(cross_val_score(make_pipeline(model), X, y, cv=2)).all()
    rows = (X - X.mean(axis=0)) / X.std(axis=0) if piped else X
    assert_allclose(score, Ridge().fit(rows, y, sample_weight=model.weights_).score(rows, y))
