"""A value of every public type, to be pickled by each release, and the answers that each gives.

``python -m helpers.pickled NAME``, run in `tests` at a release, writes them to `pickles/NAME`.
"""

import copy
import json
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import meanmap as mm
from helpers import saved
from helpers.saved import ROWS
from meanmap import learn
from promises import PUBLIC

FOLDER = Path(__file__).parents[1] / "pickles"

BAGS = [ROWS, 2 * ROWS[:2]]
DOMAINS = np.c_[np.zeros(3), ROWS]


def make_values():
    rng = np.random.default_rng(0)
    x, target = rng.normal(size=(2, 30, 2))
    y, domains = x[:, 0] + x[:, 1], np.c_[np.arange(30) % 3, x]
    spreads = np.linspace(1, 3, 8)
    bags = [rng.normal(0, spread, (6, 2)) for spread in spreads]
    custom, few = mm.Custom(rbf_kernel), {"rank": 4, "random_state": 0}
    values = saved.make_values()
    values["used_conditional"] = copy.deepcopy(values["conditional"])
    return values | {
        "custom": 2 * custom.on(0) + mm.Gaussian(1.0),
        "custom_test": mm.mmd_test(x, target, kernel=custom, n_resamples=19, rng=0),
        "gram_operators": [mm.gram_operator(ROWS, x, kernel=k) for k in (custom, mm.Gaussian(1.0))],
        "functions": {name: f for name, f in PUBLIC.items() if not isinstance(f, type)},
        "svc": SVC(kernel=partial(mm.gram, kernel=mm.Gaussian(1.0))).fit(x, y > 0),
        "losses": [mm.torch.MMDLoss(kernel=mm.Laplace(2.0)), mm.torch.HSICLoss(estimator="biased")],
        "unfitted": learn.CholeskyFeatures(kernel=mm.Laplace(), **few),
        "pipeline": make_pipeline(learn.CholeskyFeatures(**few), Ridge()).fit(x, y),
        "mean_features": learn.MeanFeatures(kernel=custom, **few).fit(bags),
        "bag_classifier": learn.SupportMeasureClassifier().fit(bags, spreads > 2),
        "bag_regressor": learn.SupportMeasureRegressor(**few).fit(bags, spreads),
        "anomalies": learn.GroupAnomalyDetector().fit(bags),
        "dica": learn.DICA(domain=0, **few).fit(domains, y > 0),
        "transfer_classifier": learn.MarginalTransferClassifier(domain=0, **few).fit(
            domains, y > 0
        ),
        "transfer_regressor": learn.MarginalTransferRegressor(domain=0, **few).fit(domains, y),
        "mean_matching": learn.KernelMeanMatching(target, estimator=Ridge(), **few).fit(x, y),
        "target_shift": learn.TargetShiftClassifier(target, **few).fit(x, y > 0),
        "conditional_regressor": learn.ConditionalRegressor(random_state=0).fit(x, y),
        "cause_effect": learn.CauseEffectClassifier(
            n_pairs=6, n_estimators=2, random_state=0
        ).fit(),
    }


def _tuned(c):
    """Asking fills the caches, which a pickle holds."""
    posterior = c.posterior(mm.embed(ROWS, kernel=c.kernel), [0, 0])
    return [c.mean(ROWS), c.quantile(0.3, ROWS, column=0), posterior.weights]


QUESTIONS = saved.QUESTIONS | {
    "used_conditional": _tuned,
    "custom": lambda kernel: mm.gram(ROWS, kernel=kernel),
    "custom_test": lambda r: [*r, r.witness(ROWS), r.typical_rows(2)],
    "gram_operators": lambda operators: [[k @ np.ones(30), k.T @ np.ones(3)] for k in operators],
    "functions": lambda functions: [name for name, f in functions.items() if f is PUBLIC[name]],
    "svc": lambda model: model.decision_function(ROWS),
    "losses": lambda losses: [f(*torch.tensor(ROWS.T)).item() for f in losses],
    "unfitted": lambda model: copy.copy(model).fit_transform(ROWS),
    "pipeline": lambda model: model.predict(ROWS),
    "mean_features": lambda model: model.transform(BAGS),
    "bag_classifier": lambda model: [model.decision_function(BAGS), model.predict(BAGS)],
    "bag_regressor": lambda model: model.predict(BAGS),
    "anomalies": lambda model: [model.score_samples(BAGS), model.predict(BAGS)],
    "dica": lambda model: model.transform(DOMAINS),
    "transfer_classifier": lambda model: model.decision_function(DOMAINS),
    "transfer_regressor": lambda model: model.predict(DOMAINS),
    "mean_matching": lambda model: [model.weights_, model.predict(ROWS)],
    "target_shift": lambda model: [model.shares_, model.predict_proba(ROWS)],
    "conditional_regressor": lambda model: [model.predict(ROWS), model.feature_importances_],
    "cause_effect": lambda model: model.decision_function([np.tile(ROWS, (9, 1)).cumsum(axis=0)]),
}

if __name__ == "__main__":
    (folder := FOLDER / sys.argv[1]).mkdir(parents=True)
    lines = []
    for kind, value in make_values().items():
        lines.append(f"{json.dumps(kind)}: {json.dumps(saved.answers(kind, value, QUESTIONS))}")
        (folder / f"{kind}.pickle").write_bytes(pickle.dumps(value))
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
