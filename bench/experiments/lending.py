"""What a learnt metric does for the methods that borrow it, where most columns are noise."""

from functools import partial
from unittest.mock import patch

import numpy as np

import meanmap as mm

from .common import markdown

SEEDS = 5


def observe(hidden, columns, rng):
    """One column follows the hidden value, and the rest are noise."""
    rows = rng.normal(size=(len(hidden), columns))
    rows[:, 0] = hidden + 0.4 * rows[:, 0]
    return rows


def sum_rule(columns, rng):
    x, prior = rng.normal(size=(1000, columns)), rng.normal(size=(2000, columns))
    c = mm.conditional_embedding(x, np.sin(2 * x[:, 0]) + rng.normal(0, 0.2, 1000), rng=rng)
    errors = []
    for centre in (-1, 0.5, 1):
        prior[:, 0] = rng.normal(centre, 0.3, 2000)
        found = c.marginal(mm.embed(prior, kernel=c.kernel)).mean()
        errors.append(found - np.sin(2 * prior[:, 0]).mean())
    return np.array(errors)


def tree(columns, rng):
    hidden = rng.normal(size=2000)
    seen = observe(hidden, columns, rng)
    model = mm.bp.learn_tree({"h": hidden[:1000], "o": seen[:1000]}, [("h", "o")], rng=rng)
    return model.infer({"o": seen[1000:]})["h"].mean() - hidden[1000:]


def field(columns, rng, *, flipped=True):
    """If `flipped`, the second column sets the first one's sign, which no linear summary sees."""
    hidden = np.sin(np.add.outer(np.arange(40), np.arange(40)) / 5).ravel()
    edges, seen = mm.bp.grid_edges((40, 40)), [observe(hidden, columns, rng) for _ in range(2)]
    for rows in seen if flipped else ():
        rows[:, 0] *= np.sign(rows[:, 1])
    return mm.bp.learn_field(hidden, seen[0], edges, rng=rng).infer(seen[1], edges).mean() - hidden


def transfer(columns, rng):
    domains, x = np.arange(1500) % 30, rng.normal(size=(1500, columns))
    x[:, 0] += rng.uniform(-0.5, 0.5, 30)[domains]
    y, old = np.sin(2 * x[:, 0]) + rng.normal(0, 0.2, 1500), domains < 20
    x = np.c_[domains, x]
    model = mm.learn.MarginalTransferRegressor(0, random_state=0).fit(x[old], y[old])
    return model.predict(x[~old]) - y[~old]


def rmse(problem, columns):
    errors = [problem(columns, np.random.default_rng(seed)) for seed in range(SEEDS)]
    return float(np.sqrt(np.mean(np.square(errors))))


def experiment_lending():
    problems = {
        "the sum rule's mean": sum_rule,
        "a tree's belief": tree,
        "a field's beliefs": partial(field, flipped=False),
        "the same, if a second column flips the sign": field,
        "`MarginalTransferRegressor`": transfer,
    }
    rows = []
    for name, problem in problems.items():
        for columns in (3, 12):
            with patch.object(mm._regression.metric.selection, "_FEWEST_ROWS", np.inf):
                plain = rmse(problem, columns)
            rows.append([name, columns, plain, rmse(problem, columns)])
    return markdown(["RMSE of", "Columns", "Plain kernel", "**No options**"], rows)
