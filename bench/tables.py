"""Regression tasks on the real data sets, for the experiments and races of conditioning."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .data import FOLDER, table

TEST_ROWS = 2000


class Task(NamedTuple):
    load: Callable
    target: str
    training_rows: int
    #: Whether the defaults were chosen on it.
    tuned_on: bool


def wines():
    return table("wine_quality/wine_quality.csv").drop_duplicates()


def voices():
    return table("parkinsons/telemonitoring.csv").drop(columns=["subject", "motor_UPDRS"])


def cells(logged):
    rows = table("sachs/sachs.csv").drop(columns="condition")
    return rows.assign(**{logged: np.log(rows[logged])})


def flights(*columns):
    rows = table("flights/flights.csv.gz").dropna()
    day = pd.to_datetime(rows.time).dt.dayofyear
    return rows.assign(day=day)[["carrier", "origin", "dest", "hour", "distance", "day", *columns]]


def residues():
    rows = table("protein_torsions/residues.csv")
    before = rows.groupby("chain")[["phi", "psi"]].shift().add_suffix("_before")
    return rows[["aa", "ss", "phi", "psi"]].join(before).dropna()


def pixels():
    views = np.load(FOLDER / "depth_7scenes" / "kitchen.npz")
    depth = views["depth_mm"]
    at = tuple(np.argwhere(depth > 0)[::13].T)
    colours = views["images"][:, ::2, ::2][at].T.astype(float)
    names = ["view", "row", "column", "red", "green", "blue", "depth"]
    return pd.DataFrame(dict(zip(names, [*at, *colours, depth[at].astype(float)], strict=True)))


TASKS = {
    "wine's alcohol": Task(wines, "alcohol", 1000, True),
    "Parkinson's score": Task(voices, "total_UPDRS", 1000, True),
    "log erk": Task(lambda: cells("erk"), "erk", 2000, True),
    "arrival delay": Task(lambda: flights("dep_delay", "arr_delay"), "arr_delay", 3000, True),
    "torsion ψ": Task(residues, "psi", 2000, True),
    "wine's sugar": Task(wines, "residual_sugar", 3000, False),
    "log pka": Task(lambda: cells("pka"), "pka", 5000, False),
    "CD8": Task(lambda: table("gvhd/gvhd.csv"), "CD8", 1000, False),
    "air time": Task(lambda: flights("air_time"), "air_time", 2000, False),
    "depth": Task(pixels, "depth", 5000, False),
}


def split(task, noise_columns, seed):
    """Training x and y, then test x and y."""
    rng = np.random.default_rng(seed)
    rows = task.load()
    rows = rows.iloc[rng.permutation(len(rows))[: task.training_rows + TEST_ROWS]]
    x, y = rows.drop(columns=task.target).reset_index(drop=True), rows[task.target].to_numpy(float)
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    noise = pd.DataFrame(rng.normal(size=(len(x), noise_columns))).add_prefix("noise ")
    x, n = x.join(noise), task.training_rows
    return x[:n], y[:n], x[n:], y[n:]


def friedman(n, columns, rng):
    """Friedman's first problem, in which five of the columns matter: x, y and y's true mean."""
    x = rng.random((n, columns))
    a, b, c, d, e = x.T[:5]
    mean = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return x, mean + rng.normal(size=n), mean
