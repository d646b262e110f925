"""Faults of pipelines, which move a relation between columns or spoil a few rows."""

import numpy as np
from sklearn import datasets

from .. import data, embeddings
from .common import disjoint
from .two_sample import correlated, normals


def in_table(rows, n, fault):
    def draw(rng):
        x, y = disjoint(rows, [n, n], rng)
        return x, fault(y.astype(float), rng)

    return draw


def shuffled(column, share):
    """As after a wrong join. Like every fault here, it spoils the first rows."""

    def fault(y, rng):
        rng.shuffle(y[: round(share * len(y)), column])
        return y

    return fault


def multiplied(column, factor, share=1.0):
    def fault(y, rng):
        y[: round(share * len(y)), column] *= factor
        return y

    return fault


def wines(colour):
    rows = data.table("wine_quality/wine_quality.csv").drop_duplicates()
    return rows[rows.colour == colour].drop(columns=["quality", "colour"])


def table_problems():
    flights = data.table("flights/flights.csv.gz").select_dtypes("number").dropna()
    white, air_time = wines("white"), flights.columns.get_loc("air_time")
    return {
        "white wine, density shuffled in 20%": in_table(white, 200, shuffled(7, 0.2)),
        "tumours, mean area × 1.02": in_table(
            datasets.load_breast_cancer().data, 100, multiplied(3, 1.02)
        ),
        "two of 30 columns correlate 0.4": normals(300, 30, lambda y: correlated(y, 0.4)),
        "flights, 1% of air times × 60": in_table(flights, 1000, multiplied(air_time, 60, 0.01)),
    }


def table_families():
    """Each draw takes one of four tables and a column of it at random."""
    tables = [
        wines("red").to_numpy(),
        data.table("parkinsons/telemonitoring.csv").iloc[:, 6:].to_numpy(),
        np.log(data.table("sachs/sachs.csv").drop(columns="condition").to_numpy()),
        data.table("musk1/musk1.csv").filter(regex=r"f\d+").to_numpy(),
    ]

    def family(fault, *arguments):
        def draw(rng):
            rows = tables[rng.integers(len(tables))]
            return in_table(rows, 200, fault(rng.integers(rows.shape[1]), *arguments))(rng)

        return draw

    return {
        "a column shuffled in 30%": family(shuffled, 0.3),
        "a column × 1.1": family(multiplied, 1.1),
        "5% of a column × 60": family(multiplied, 60, 0.05),
    }


def among_sentences(model, kind, share, n=200):
    def draw(rng):
        rows, count = embeddings.sentences(model), round(share * n)
        x, y = disjoint(rows["sound"], [n, n], rng)
        spoilt = y[0] if kind == "repeated" else disjoint(rows[kind], [count], rng)[0]
        y[:count] = spoilt
        return x, y

    return draw


def among_frames(model, kind, share, n=200):
    def draw(rng):
        rows, count = embeddings.frames(model), round(share * n)
        i, j = disjoint(range(len(rows["sound"])), [n, n], rng)
        return rows["sound"][i], np.vstack([rows[kind][j[:count]], rows["sound"][j[count:]]])

    return draw


def embedding_problems(text, images):
    """Each with the number of rows that it spoils."""
    return {
        "5% German": (among_sentences(text, "German", 0.05), 10),
        "5% on farming": (among_sentences(text, "farming", 0.05), 10),
        "10% mistyped": (among_sentences(text, "mistyped", 0.1), 20),
        "10% blurred": (among_frames(images, "blurred", 0.1), 20),
        "5% through JPEG": (among_frames(images, "JPEG", 0.05), 10),
        "3% one repeated row": (among_sentences(text, "repeated", 0.03), 6),
        "10% Hansard, 500 a side": (among_sentences(text, "Hansard", 0.1, 500), 50),
    }
