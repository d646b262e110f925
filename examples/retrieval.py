"""Find a document's Swedish translation from other languages, with no dictionary.

The data is Europarl (Koehn, 2005). Each language is a variable, and its rows are TF-IDF vectors.
Usage: python examples/retrieval.py DATA [folder for the plot]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import meanmap as mm

TRAINING, OTHERS, TEST = (np.arange(first, 900, 3) for first in range(3))


def read_documents(data):
    path = Path(data) / "europarl" / "segments.tsv"
    table = pd.read_csv(path, sep="\t", quoting=3, keep_default_na=False)
    return table.drop(columns="chapter").groupby("doc").agg(" ".join)


def vectorise(documents, edges):
    """Every document's vector in each language, on the vocabulary of the documents that train."""
    vectors = {}
    for language in {language for edge in edges for language in edge}:
        rows = np.unique(np.concatenate([edges[edge] for edge in edges if language in edge]))
        words = TfidfVectorizer(sublinear_tf=True, smooth_idf=False, token_pattern=r"\w+")
        words.fit(documents[language].iloc[rows]).idf_ -= 1  # ln(N / df)
        vectors[language] = words.transform(documents[language])
    return vectors


def scores(documents, edges, sources, test=TEST):
    """A row for each query and a column for each Swedish candidate. Each edge has its documents."""
    vectors = vectorise(documents, edges)
    samples = {(a, b): (vectors[a][rows], vectors[b][rows]) for (a, b), rows in edges.items()}
    tree = mm.bp.learn_tree(samples, list(edges), rng=0)
    beliefs = tree.infer({language: vectors[language][test] for language in sources})
    return beliefs["sv"].score(vectors["sv"][test])


def recall(scores):
    """For each k, how often the translation is among the first k. Ties count against it."""
    ranks = (scores >= np.diag(scores)[:, None]).sum(axis=1)
    return np.cumsum(np.bincount(ranks - 1, minlength=len(ranks))) / len(ranks)


if __name__ == "__main__":
    documents, four = read_documents(sys.argv[1]), ["en", "de", "fr", "da"]
    trees = {
        "English": ({("en", "sv"): TRAINING}, ["en"]),
        "four languages": ({(language, "sv"): TRAINING for language in four}, four),
        "Portuguese through English": ({("pt", "en"): OTHERS, ("en", "sv"): TRAINING}, ["pt"]),
    }
    figure, ax = plt.subplots(layout="constrained")
    for name, (edges, sources) in trees.items():
        curve = recall(scores(documents, edges, sources))
        print(f"from {name}: recall {curve[0]:.3f} at 1, and {curve[9]:.3f} at 10")
        ax.semilogx(np.arange(len(curve)) + 1, curve, label=f"from {name}")
    ax.set(xlabel="documents retrieved", ylabel="recall")
    ax.legend()
    figure.savefig(Path(*sys.argv[2:], "retrieval.png"), dpi=90)
