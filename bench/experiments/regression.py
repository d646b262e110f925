"""Means and quantiles on real tables, beside trees, a quantile forest and xRFM."""

import contextlib
import io
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor

import meanmap as mm

from ..tables import TASKS, split
from .common import markdown

LEVELS = np.array([0.05, 0.5, 0.95])
SPLITS, NOISE_COLUMNS = 5, 30


def ours(x, y, at):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*far outside the training data")
        c = mm.conditional_embedding(x, y, rng=0)
        return c.mean(at), c.quantile(LEVELS, at)


def trees(x, y, at):
    losses = [{}, *({"loss": "quantile", "quantile": level} for level in LEVELS)]
    fits = [HistGradientBoostingRegressor(**loss, random_state=0).fit(x, y) for loss in losses]
    mean, *quantiles = (fit.predict(at) for fit in fits)
    return mean, np.column_stack(quantiles)


def forest(x, y, at):
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(
        max_features=0.5, min_samples_leaf=3, max_samples_leaf=None, n_jobs=-1, random_state=0
    )
    x, at = (pd.get_dummies(rows).to_numpy(float) for rows in (x, at))
    model.fit(x, y)
    mean = model.predict(at, quantiles="mean", weighted_leaves=True)
    return mean, model.predict(at, quantiles=LEVELS.tolist(), weighted_leaves=True)


def xrfm(x, y, at):
    """On standardised numbers. A fifth of the rows picks its round, and a diagonal or a matrix."""
    from xrfm import xRFM

    numbers = x.select_dtypes("number")
    x, at = (
        pd.get_dummies(rows.assign(**(rows[numbers.columns] - numbers.mean()) / numbers.std()))
        for rows in (x, at)
    )
    x, at, z = x.to_numpy("f"), at.to_numpy("f"), ((y - y.mean()) / y.std()).astype("f")[:, None]
    n, fits = len(x) * 4 // 5, []
    for diagonal in (False, True):
        settings = {
            "model": {
                "kernel": "l2_high_dim",
                "exponent": 1.0,
                "bandwidth": 10.0,
                "diag": diagonal,
            },
            "fit": {"reg": 1e-3, "iters": 5, "return_best_params": True, "early_stop_rfm": True},
        }
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            model = xRFM(settings, device="cpu", random_state=0, verbose=False)
            model.fit(x[:n], z[:n], x[n:], z[n:])
            fits.append((np.mean((model.predict(x[n:]) - z[n:]) ** 2), model.predict(at)[:, 0]))
    return y.mean() + y.std() * min(fits, key=lambda fit: fit[0])[1], None


def scores(method, task, noise_columns, seed):
    """RMSE, mean pinball loss, and the coverage of the central 90%."""
    x, y, at, truth = split(TASKS[task], noise_columns, seed)
    mean, quantiles = method(x, y, at)
    rmse = np.sqrt(np.mean((mean - truth) ** 2))
    if quantiles is None:
        return rmse, np.nan, np.nan
    gaps = truth[:, None] - quantiles
    covered = (gaps[:, 0] >= 0) & (gaps[:, -1] <= 0)
    return rmse, np.maximum(LEVELS * gaps, (LEVELS - 1) * gaps).mean(), covered.mean()


def experiment_tables():
    rows, ratios = [], {True: [], False: []}
    for name, task in TASKS.items():
        for noise in (0, NOISE_COLUMNS):
            own, base, woods, machine = (
                np.mean([scores(method, name, noise, seed) for seed in range(SPLITS)], axis=0)
                for method in (ours, trees, forest, xrfm)
            )
            relative = [*(m[0] / base[0] for m in (own, woods, machine))]
            relative += [own[1] / base[1], woods[1] / base[1], own[2], base[2], woods[2]]
            ratios[task.tuned_on].append(relative)
            label = "  with noise" if noise else f"{name}{'†' * task.tuned_on}"
            rows.append([label.strip(), task.training_rows, *relative])
    groups = {"†": ratios[True], "the others": ratios[False], "all": ratios[True] + ratios[False]}
    rows += [[f"**Geometric mean of {name}**", "", *gmean(own)] for name, own in groups.items()]
    header = ["Task", "Rows", "**RMSE**", "Forest's", "xRFM's", "**Pinball**", "Forest's"]
    return markdown([*header, "**Coverage**", "Trees'", "Forest's"], rows)
