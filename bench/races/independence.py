"""HSIC and text kernels."""

import warnings
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import meanmap as mm

from .. import data
from ..suite.common import normal
from ..timing import Row, best_times, memory, race, seconds
from .engine import gamma, same_test
from .peers import numpy_gram


def numpy_hsic_test(x, y, gamma, count):
    k, m = numpy_gram(x, x, gamma), numpy_gram(y, y, gamma)
    k -= k.mean(0) + k.mean(1)[:, None] - k.mean()
    rng = np.random.default_rng(0)
    orders = [np.arange(len(x))] + [rng.permutation(len(x)) for _ in range(count)]
    return np.array([np.vdot(k, m.take(p, 0).take(p, 1)) for p in orders]) / len(x) ** 2


def race_hsic_test():
    from hyppo.independence import Hsic

    warnings.filterwarnings("ignore", "The number of replications is low")

    x, y, kernel = normal(2000, 4)
    ours = partial(mm.hsic_test, x, y, kernel=kernel, rng=0)
    others = {"NumPy loop over stored matrices": partial(numpy_hsic_test, x, y, gamma(kernel), 999)}
    yield from race(
        "`hsic_test`, 2,000 rows, d = 4, 999 permutations", ours, others, check=same_test
    )
    # hyppo's statistic is another function of the data, so only its time is compared.
    hyppo = partial(Hsic(gamma=gamma(kernel)).test, x, y, auto=False, workers=2)
    hyppo(reps=10)  # it compiles, in each worker too, and a smaller call leaves some of that undone
    times, _ = best_times({"ours": ours, 10: partial(hyppo, reps=10), 50: partial(hyppo, reps=50)})
    whole = times[10] + (times[50] - times[10]) * (999 - 10) / 40
    yield Row(
        "",
        "",
        "hyppo (extrapolated from 10 and 50 permutations)",
        seconds(whole),
        f"{whole / times['ours']:.0f}×",
    )


def race_spectrum():
    texts = data.extracts("lines", "en")[:2000]

    def theirs():
        counts = normalize(
            CountVectorizer(
                analyzer="char", ngram_range=(1, 10), lowercase=False, dtype=float
            ).fit_transform(texts)
        )
        return (counts @ counts.T).toarray()

    yield from race(
        "`Spectrum(10)` Gram matrix, 2,000 Hansard extracts",
        partial(mm.gram, texts, kernel=mm.Spectrum(10)),
        {"`CountVectorizer` and a sparse product": theirs},
    )


def race_memory():
    setup = "x, y = np.random.default_rng(0).normal(size=(2, {}, 4))"
    yield memory("`hsic`, 100,000 rows", setup.format(100_000), "mm.hsic(x, y)")
    yield memory(
        "`hsic_test`, 10⁶ rows, one kernel",
        setup.format(10**6),
        "mm.hsic_test(x, y, kernel=mm.Gaussian())",
    )
