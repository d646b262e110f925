"""The estimators as scikit-learn sees them, and those that learn from bags."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

import meanmap as mm
from meanmap import learn
from meanmap.learn.cause_effect import synthetic_pair

KERNEL = mm.Gaussian(1.0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        learn.CholeskyFeatures(rank=20),
        learn.ConditionalRegressor(),
        learn.DICA(None, rank=20),
        learn.DICA(None, supervised=False, rank=20),
        learn.MarginalTransferClassifier(None, rank=20),
        learn.MarginalTransferRegressor(None, rank=100),
        learn.KernelMeanMatching(None, rank=20),
        learn.KernelMeanMatching(None, estimator=Ridge(), rank=20),
        learn.KernelMeanMatching(None, estimator=LogisticRegression(), rank=20),
        learn.TargetShiftClassifier(None, rank=20),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_check_estimator(estimator):
    check_estimator(estimator)


def spread_bags(count, rng):
    """Ragged bags with equal means, of which every other is wider. One has a single row."""
    y = np.arange(count) % 2
    sizes = [1, *rng.integers(20, 40, count - 1)]
    return [rng.normal(0, 1 + c, (n, 2)) for c, n in zip(y, sizes, strict=True)], y


def level_two(x, training):
    """The default form with `KERNEL`, by loops."""

    def squares(left, right):
        def mean(a, b):
            return np.exp(-cdist(a, b, "sqeuclidean") / 2).mean()

        return np.array([[mean(a, a) + mean(b, b) - 2 * mean(a, b) for b in right] for a in left])

    median = np.median(squares(training, training)[np.triu_indices(len(training), 1)])
    return np.exp(-squares(x, training) / (2 * median))


FOR_BAGS = [
    learn.SupportMeasureClassifier(),
    learn.SupportMeasureClassifier(rank=30, form="unit", random_state=0),
    learn.SupportMeasureRegressor(),
    learn.GroupAnomalyDetector(),
    make_pipeline(learn.MeanFeatures(rank=30, random_state=0), LogisticRegression(C=100)),
]


@pytest.mark.parametrize("model", FOR_BAGS)
def test_bag_estimators_clone_pickle_and_leave_the_global_state(model, rng):
    bags, y = spread_bags(20, rng)
    with pytest.raises(NotFittedError):
        model.predict(bags)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    fitted = clone(model).fit(bags, y)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    expected, kept = fitted.predict(bags), [bag.copy() for bag in bags]
    for bag in bags:
        bag[:] = 0
    for other in (fitted, pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(kept, y)):
        np.testing.assert_array_equal(other.predict(kept), expected)
    with pytest.raises(ValueError, match="the training data has 2 columns, but X has 3"):
        fitted.predict([np.ones((4, 3))])
    with pytest.raises(ValueError, match="bag 1 of X is empty"):
        fitted.predict([kept[0], kept[1][:0]])


def test_searches_and_calibration(rng):
    bags, y = spread_bags(40, rng)
    grid = {"kernel": [mm.Linear(), None], "form": ["linear"]}
    search = GridSearchCV(learn.SupportMeasureClassifier(), grid, cv=3).fit(bags, y)
    assert search.best_params_["kernel"] is None  # the means tell nothing
    assert search.best_score_ > 0.9
    assert cross_val_score(FOR_BAGS[-1], bags, y, cv=3).mean() > 0.9
    calibrated = CalibratedClassifierCV(learn.SupportMeasureClassifier(), cv=2).fit(bags, y)
    assert roc_auc_score(y, calibrated.predict_proba(bags)[:, 1]) > 0.95


@pytest.mark.parametrize(("rank", "tolerance"), [(None, 1e-6), (700, 5e-3)])
def test_machines_are_the_solvers_on_the_bag_kernel(rank, tolerance, rng):
    (bags, _), (new, _) = spread_bags(15, rng), spread_bags(4, rng)
    new = [bag / 2 for bag in new]  # within the span of the pivots
    gram, cross, y = level_two(bags, bags), level_two(new, bags), np.array([*"cab"] * 5)
    options = {"kernel": KERNEL, "rank": rank, "random_state": 0}
    weights = rng.uniform(0.5, 2, 15)

    ours = learn.SupportMeasureClassifier(**options).fit(bags, y, weights)
    theirs = SVC(kernel="precomputed", C=10).fit(gram, y, weights)
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(cross), atol=tolerance
    )
    assert ours.predict(new).tolist() == theirs.predict(cross).tolist()

    ours = learn.GroupAnomalyDetector(nu=0.3, **options).fit(bags)
    theirs = OneClassSVM(kernel="precomputed", nu=0.3, tol=1e-6).fit(gram)
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(cross), atol=tolerance
    )
    assert ours.support_.tolist() == theirs.support_.tolist()

    values = rng.normal(100, size=(15, 2))
    ours = learn.SupportMeasureRegressor(ridge=0.01, **options).fit(bags, values)
    system = np.block([[gram + 0.15 * np.eye(15), np.ones((15, 1))], [np.ones(15), 0]])
    solution = np.linalg.solve(system, np.vstack([values, [0, 0]]))
    np.testing.assert_allclose(
        ours.predict(new), cross @ solution[:-1] + solution[-1], atol=tolerance, rtol=0
    )


def test_a_bag_without_weight_has_no_say(rng):
    bags, y = spread_bags(12, rng)
    model = learn.SupportMeasureClassifier(kernel=KERNEL, form="linear")
    weighted = clone(model).fit(bags, y, [0, 0] + [1] * 10).decision_function(bags)
    np.testing.assert_allclose(weighted, model.fit(bags[2:], y[2:]).decision_function(bags))


def test_the_ridge_follows_the_noise(rng):
    spreads = rng.uniform(1, 3, 60)
    bags = [rng.normal(0, spread, 60) for spread in spreads]
    clean = learn.SupportMeasureRegressor().fit(bags[:40], spreads[:40])
    noise = learn.SupportMeasureRegressor().fit(bags[:40], rng.normal(size=40))
    assert clean.score(bags[40:], spreads[40:]) > 0.75
    assert noise.ridge_ > 3 * clean.ridge_


def test_the_default_kernel_ignores_units_and_reads_categories(rng):
    y = np.arange(20) % 2
    bags = [
        pd.DataFrame({"v": rng.normal(size=30), "kind": np.where(rng.random(30) < p, "a", "b")})
        for p in 0.2 + 0.6 * y
    ]
    model = learn.SupportMeasureClassifier().fit(bags[:14], y[:14])
    assert model.score([bag[["kind", "v"]] for bag in bags[14:]], y[14:]) == 1
    scaled = [bag.assign(v=1e6 * bag.v + 1e7) for bag in bags]
    np.testing.assert_allclose(
        clone(model).fit(scaled[:14], y[:14]).decision_function(scaled),
        model.decision_function(bags),
        atol=1e-6,
    )


def test_a_concentrated_group_is_unusual(rng):
    detector = learn.GroupAnomalyDetector().fit(rng.normal(size=(40, 50, 2)))
    assert (detector.predict(rng.normal(0, 0.3, (5, 50, 2))) == -1).all()
    assert (detector.predict(rng.normal(size=(40, 50, 2))) == 1).mean() > 0.6


def test_transformers_agree_with_the_kernel(rng):
    bags, _ = spread_bags(6, rng)
    rows = pd.DataFrame(np.vstack(bags), columns=["a", "b"])
    options = {"kernel": KERNEL, "random_state": 0}
    frame = learn.CholeskyFeatures(**options).set_output(transform="pandas").fit_transform(rows)
    assert frame.columns[1] == "choleskyfeatures1"
    expected = np.exp(-cdist(rows, rows, "sqeuclidean") / 2)
    np.testing.assert_allclose(frame @ frame.T, expected, atol=1e-6)
    means = learn.MeanFeatures(**options).fit_transform(bags)
    np.testing.assert_allclose(means @ means.T, mm.bag_gram(bags, kernel=KERNEL), atol=1e-6)


def test_bad_targets(rng):
    bags, y = spread_bags(4, rng)
    for labels, message in [
        (["a"] * 4, "one class only: every bag is 'a'"),
        (y[:3], "X has 4 bags, but y has 3 values"),
        ([0, 1, np.nan, 1], "y has a missing value .* in row 2"),
        (pd.Series(["a", "b", None, "b"]), "y has a missing value .* in row 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            learn.SupportMeasureClassifier().fit(bags, labels)
    with pytest.raises(ValueError, match=r"y has a missing value .* in row 1"):
        learn.SupportMeasureRegressor().fit(bags, [0, np.nan, 1, 2])
    with pytest.raises(ValueError, match="sample_weight must not be negative"):
        learn.GroupAnomalyDetector().fit(bags, sample_weight=[1, 1, -1, 1])


def test_musk(data):
    frame = pd.read_csv(data / "musk1" / "musk1.csv").drop(columns="conformation")
    bags, y, _ = mm.make_bags(frame, by="molecule", target="musk")
    bags = [bag.to_numpy(float) for bag in bags]
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    assert cross_val_score(learn.SupportMeasureClassifier(), bags, y, cv=folds).mean() >= 0.85


def test_scikit_learn_is_optional():
    program = (
        "import sys; sys.modules['sklearn'] = None; import meanmap as mm\n"
        "print(mm.bag_mmd2([[0], [1]]).shape); mm.learn"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.strip() == "(2, 2)"
    assert "pip install scikit-learn" in result.stderr


class TestCauseEffect:
    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        small = {"n_pairs": 600, "n_points": 300, "n_features": 90, "n_estimators": 30}
        return learn.CauseEffectClassifier(**small, random_state=0).fit()

    @pytest.fixture
    def pairs(self, rng):
        return [np.column_stack(synthetic_pair(n, rng)) for n in rng.integers(200, 400, 100)]

    def test_it_learns_its_generator(self, model, pairs):
        assert model.score(pairs, [1] * 100) > 0.7  # four standard errors above chance

    def test_swapping_flips_exactly(self, model, pairs):
        scores = model.decision_function(pairs)
        mixed = [pair[:, ::-1].copy() if i % 2 else pair for i, pair in enumerate(pairs)]
        copy = pickle.loads(pickle.dumps(model))
        np.testing.assert_array_equal(copy.decision_function(mixed), scores * np.tile([1, -1], 50))
        assert model.predict([pairs[0][:, [0, 0]]]).tolist() == [0]
        np.testing.assert_allclose(model.predict_proba(pairs) @ [-1, 1], scores, atol=1e-15)

    def test_columns_count_by_position_in_any_unit(self, model, pairs):
        frame = pd.DataFrame(pairs[0] * [2.0**600, 2.0**-40], columns=["a", "b"])
        score = model.decision_function(pairs[:1])[0]
        assert model.decision_function([frame]) == score
        np.testing.assert_allclose(
            model.decision_function([frame, frame[["b", "a"]]]), [score, -score]
        )

    def test_features_are_mean_cosines(self, model, pairs):
        x, y = pairs[0].T
        expected = [
            np.cos(2 * np.pi * np.column_stack([*columns, np.ones(len(x))]) @ waves.T).mean(axis=0)
            for columns, waves in [
                ([x], model._marginal),
                ([y], model._marginal),
                ([x, y], model._joint),
            ]
        ]
        np.testing.assert_allclose(model._features([(x, y)])[0][0], np.hstack(expected), atol=1e-5)

    def test_it_learns_from_the_users_pairs(self, model, rng):
        pairs = [
            np.column_stack([rng.normal(size=200), rng.exponential(size=200)]) for _ in range(30)
        ]
        for direction in (1, -1):
            own = clone(model).set_params(n_pairs=0)
            assert cross_val_score(own, pairs, [direction] * 30, cv=2).min() == 1

    def test_bad_pairs(self, model, pairs):
        with pytest.raises(ValueError, match="column 1 of pair 1 of X must hold numbers that vary"):
            model.predict([pairs[0], pairs[1] * [1, 0]])
        with pytest.raises(ValueError, match="pair 0 of X must have two columns, not 3"):
            model.predict([np.eye(3)])
        with pytest.raises(ValueError, match=r"\[pair\]"):
            model.predict(pairs[0])
        with pytest.raises(ValueError, match="is 0 for pair 1"):
            clone(model).fit(pairs[:2], [1, 0])
