"""Conditional embeddings."""

from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import meanmap as mm

from ..experiments import regression as tables
from ..suite.conditioning import regression
from ..tables import friedman
from ..timing import Row, memory, race
from .engine import gamma

RIDGE = 1e-6


def fit(x, y, kernel, rank, ridge=RIDGE):
    return mm.conditional_embedding(
        x, y, kernel=kernel, kernel_y=mm.Linear(), ridge=ridge, rank=rank, rng=0
    )


def race_exact_fit():
    x, y, kernel, z, _ = regression(8000, 10)
    y -= y.mean()
    theirs = KernelRidge(alpha=len(x) * RIDGE, kernel="rbf", gamma=gamma(kernel))
    others = {"`KernelRidge`": lambda: theirs.fit(x, y).predict(z)}
    yield from race(
        "exact fit, 8,000 × 10, and 1,000 means",
        lambda: fit(x, y, kernel, None).mean(z),
        others,
        check=partial(np.testing.assert_allclose, atol=1e-8),
    )
    setup = (
        "from sklearn.kernel_ridge import KernelRidge; x = "
        "np.random.default_rng(0).normal(size=(8000, 10))"
    )
    yield memory(
        "the exact fit",
        setup,
        "mm.conditional_embedding(x, x[:, 0], kernel=mm.Gaussian(), ridge=1e-6, rank=None)",
    )
    yield memory("`KernelRidge`", setup, "KernelRidge(kernel='rbf').fit(x, x[:, 0])")


def race_low_rank_fit():
    x, y, kernel, z, truth = regression(10**6, 10)
    theirs = make_pipeline(
        Nystroem(gamma=gamma(kernel), n_components=300, random_state=0),
        Ridge(len(x) * RIDGE, copy_X=False),
    )
    errors = []

    def note_errors(*predictions):
        errors.extend(f"{np.sqrt(np.mean((p - truth) ** 2)):.4f}" for p in predictions)

    others = {"`Nystroem` with `Ridge`": lambda: theirs.fit(x, y).predict(z)}
    yield from race(
        "rank-300 fit, 10⁶ × 10, and 1,000 means",
        lambda: fit(x, y, kernel, 300).mean(z),
        others,
        check=note_errors,
    )
    yield Row("its RMSE against the true mean", errors[0], "`Nystroem` with `Ridge`", errors[1])
    setup = "x = np.random.default_rng(0).normal(size=(10**6, 10))"
    yield memory(
        "the rank-300 fit",
        setup,
        "mm.conditional_embedding(x, x[:, 0], kernel=mm.Gaussian(), ridge=1e-6, "
        "rank=300).mean(x[:9])",
    )


def race_trees():
    rng, errors = np.random.default_rng(0), []
    (x, y, _), (at, fresh, _) = friedman(2000, 30, rng), friedman(2000, 30, rng)
    yield from race(
        "Friedman 1, 2,000 × 30, no options: fit, mean and three quantiles",
        partial(tables.ours, x, y, at),
        {"boosted trees, four fits": partial(tables.trees, x, y, at)},
        check=None,
    )

    def note_errors(*predictions):
        errors.extend(f"{np.sqrt(np.mean((p - fresh) ** 2)):.3f}" for p in predictions)

    (x, y, _), (at, fresh, _) = friedman(10**6, 20, rng), friedman(20_000, 20, rng)
    yield from race(
        "Friedman 1, 10⁶ × 20, no options: fit and 20,000 means",
        lambda: mm.conditional_embedding(x, y, rng=0).mean(at),
        {
            "boosted trees": lambda: (
                HistGradientBoostingRegressor(random_state=0).fit(x, y).predict(at)
            )
        },
        check=note_errors,
    )
    yield Row("its RMSE, where the noise is 1", errors[0], "boosted trees", errors[1])
    setup = (
        "from bench.tables import friedman; x, y, _ = friedman(10**6, 20, np.random.default_rng(0))"
    )
    yield memory("that fit", setup, "mm.conditional_embedding(x, y, rng=0).mean(x[:9])")


def race_tuning():
    for d in (1, 3, 10):
        x, y, *_ = regression(10**5, d)
        c = mm.conditional_embedding(x, y, rng=0)
        others = {"meanmap, no options": partial(mm.conditional_embedding, x, y, rng=0)}
        yield from race(
            f"one fit, 10⁵ × {d}, at the tuned settings (rank {c.rank})",
            partial(fit, x, y, c.kernel, c.rank, c.ridge),
            others,
            check=None,
        )
