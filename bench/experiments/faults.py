"""Faults of pipelines, which move a relation between columns or spoil a few rows."""

import numpy as np
from sklearn import datasets

import meanmap as mm

from .. import data, embeddings
from .common import LEVEL, disjoint, markdown, pvalue_of, rejections
from .two_sample import correlated, grids_alone, normals, standardised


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


TESTS = {
    "**meanmap, default**": pvalue_of(mm.mmd_test),
    "twelve kernels": standardised(grids_alone),
}
TUNED = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
HELD_OUT = "intfloat/e5-small-v2", "timm/resnet50.a1_in1k"


def experiment_faults_in_tables():
    rows = [
        [name, *rejections(draw, list(TESTS.values()), 100)]
        for name, draw in (table_problems() | table_families()).items()
    ]
    return markdown(["Fault in y", *TESTS], rows)


def experiment_faults_in_embeddings():
    def outcome(draw, spoilt):
        shares = []

        def default(x, y, rng):
            result = mm.mmd_test(x, y, rng=rng)
            if result.pvalue <= LEVEL:
                shares.append(np.mean(result.typical_rows(10)[1] < spoilt))
            return result.pvalue

        grid = standardised(grids_alone)
        return *rejections(draw, [default, grid], 60), f"{10 * np.mean(shares or [0]):.1f}"

    tuned, held_out = embedding_problems(*TUNED), embedding_problems(*HELD_OUT)
    rows = [[name, *outcome(*tuned[name]), *outcome(*held_out[name])] for name in tuned]
    cells = ["default", "twelve kernels", "spoilt of 10"]
    return markdown(["Fault in y", *cells, *(f"held out: {cell}" for cell in cells)], rows)
