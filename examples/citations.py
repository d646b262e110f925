"""The categories of papers, from their words and from the categories of the papers that they cite.

The data is Cora (McCallum et al., 2000), with the 1,000 test papers of Yang et al. (2016).
Usage: python examples/citations.py DATA [folder for the plot]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

import meanmap as mm


def read_papers(data):
    """TF-IDF vectors, categories, citations, and which papers' categories may be used."""
    cora = np.load(Path(data) / "cora" / "cora.npz")
    labelled = ~np.isin(np.arange(len(cora["labels"])), cora["test"])
    words = TfidfTransformer().fit_transform(cora["features"])
    return words, cora["labels"], cora["edges"], labelled


def classify(words, categories, edges, labelled):
    field = mm.bp.learn_field(
        categories, words, edges, kernels={"hidden": mm.Delta()}, labelled=labelled, rng=0
    )
    return field, field.infer(words, edges, known=(np.flatnonzero(labelled), categories[labelled]))


if __name__ == "__main__":
    words, categories, edges, labelled = read_papers(sys.argv[1])
    field, beliefs = classify(words, categories, edges, labelled)
    right = (beliefs.mode() == categories)[~labelled]
    print(field, f"accuracy: {right.mean():.3f}", sep="\n")

    figure, ax = plt.subplots(layout="constrained")
    confidence = beliefs.probabilities().max(axis=1)[~labelled]
    ax.hist([confidence[right], confidence[~right]], 15, stacked=True, label=["right", "wrong"])
    ax.set(xlabel="belief in the likeliest category", ylabel="test papers")
    ax.legend()
    figure.savefig(Path(*sys.argv[2:], "citations.png"), dpi=90)
