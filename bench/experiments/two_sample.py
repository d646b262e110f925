"""The power of the default two-sample test, beside others."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import special, stats
from scipy.spatial.distance import pdist
from sklearn import datasets

import meanmap as mm

from .. import data
from .common import disjoint, markdown, pvalue_of, rejections, save

RESAMPLES = 499
REPETITIONS = 200


def standardised(test):
    def run(x, y, rng):
        spread = np.vstack([x, y]).std(0)
        return test(*(z / np.where(spread > 0, spread, 1) for z in (x, y)), rng=rng)

    return run


def distances(x, y):
    """The non-zero pooled distances of each metric, with the kernel that takes a width in it."""
    families = {
        "euclidean": mm.Gaussian,
        "cityblock": lambda w: mm.Laplace(w / 2**0.5, "manhattan"),
    }
    return [
        (values[values > 0], make)
        for metric, make in families.items()
        for values in [pdist(np.vstack([x, y]), metric)]
    ]


def fuse(x, y, rng):
    """MMD-FUSE (Biggs et al. 2023): a soft maximum over 20 kernels, each scaled by its norm."""
    seed, n, scaled = rng.integers(2**32), len(x), []
    for (values, make), profile in zip(
        distances(x, y), (lambda r: r**2, lambda r: 2 * 2**0.5 * r), strict=True
    ):
        low, high = np.quantile(values, [0.05, 0.95])
        for width in np.linspace(low / 2, 2 * high, 10):
            result = mm.mmd_test(x, y, kernel=make(width), n_resamples=RESAMPLES, rng=seed)
            norm = 2 * np.exp(-profile(values / width)).sum() / (n * (n - 1))
            scaled.append(np.r_[result.statistic, result.null_distribution] / np.sqrt(norm))
    fused = special.logsumexp(n * (n - 1) * np.array(scaled), axis=0)
    return np.mean(fused >= fused[0])


def grids_alone(x, y, rng):
    """Six Gaussian and six Laplace widths, by their least p-value."""
    kernels = [
        make(width)
        for values, make in distances(x, y)
        for width in np.geomspace(*np.quantile(values, [0.01, 0.95]) * [0.5, 2], 6)
    ]
    return mm.mmd_test(x, y, kernel=kernels, n_resamples=RESAMPLES, rng=rng).pvalue


def t_tests(x, y, rng):
    varies = np.ptp(x, axis=0) * np.ptp(y, axis=0) > 0
    return stats.ttest_ind(x[:, varies], y[:, varies], equal_var=False).pvalue.min() * varies.sum()


TESTS = {
    "**meanmap, default**": pvalue_of(mm.mmd_test, n_resamples=RESAMPLES),
    "twelve kernels": standardised(grids_alone),
    "MMD-FUSE's recipe": fuse,
    "MMD-FUSE's recipe, standardised": standardised(fuse),
    "median heuristic": pvalue_of(mm.mmd_test, kernel=mm.Gaussian(), n_resamples=RESAMPLES),
    "median heuristic, standardised": standardised(
        pvalue_of(mm.mmd_test, kernel=mm.Gaussian(), n_resamples=RESAMPLES)
    ),
    "energy": pvalue_of(mm.mmd_test, kernel=mm.Energy(), n_resamples=RESAMPLES),
    "energy, standardised": standardised(
        pvalue_of(mm.mmd_test, kernel=mm.Energy(), n_resamples=RESAMPLES)
    ),
    "t-tests, Bonferroni": t_tests,
}


def normals(n, d, change):
    def draw(rng):
        x, y = rng.normal(size=(2, n, d))
        return x, change(y)

    return draw


def correlated(y, rho):
    return np.c_[y[:, 0], rho * y[:, 0] + np.sqrt(1 - rho**2) * y[:, 1], y[:, 2:]]


def blobs(n, side):
    return lambda rng: [
        z + 10 * rng.integers(0, side, z.shape)
        for z in normals(n, 2, lambda y: correlated(y, 0.9))(rng)
    ]


def two_tables(first, second, n):
    return lambda rng: [disjoint(rows, [n], rng)[0] for rows in (first, second)]


def standard_problems():
    digits, labels = datasets.load_digits(return_X_y=True)

    def without_eights(rng):
        order = rng.permutation(len(digits))
        rest = order[500:]
        return digits[order[:500]], digits[rest[labels[rest] != 8][:500]]

    def more_alkaline(rng):
        x, y = disjoint(data.wine(6), [80, 80], rng)
        return x, y + 0.12 * (data.wine(6).columns == "pH")

    return {
        "Laplace": lambda rng: (rng.normal(size=(200, 1)), rng.laplace(0, 0.5**0.5, (200, 1))),
        "Scale": normals(120, 5, lambda y: 1.2 * y),
        "Blobs 3": blobs(150, 3),
        "Blobs 5": blobs(200, 5),
        "Sparse": normals(100, 50, lambda y: y + 0.7 * np.eye(50)[0]),
        "Wine": two_tables(data.wine(5), data.wine(6), 40),
        "pH": more_alkaline,
        "Digits": without_eights,
    }


def further_problems():
    cells = data.table("sachs/sachs.csv").set_index("condition")
    patients = data.table("gvhd/gvhd.csv").set_index("sample")
    tumours = datasets.load_breast_cancer().data

    def rougher(rng):
        x, y = disjoint(tumours, [100, 100], rng)
        return x, y * (1 + 0.1 * np.eye(30)[1])

    return {
        "Sachs": two_tables(cells.loc["cd3_cd28"], cells.loc["cd3_cd28+icam2"], 20),
        "GvHD": two_tables(patients.loc["control"], patients.loc["positive"], 30),
        "Texture": rougher,
        "One of 300": normals(60, 300, lambda y: y + 0.8 * np.eye(300)[0]),
        "One spread": normals(150, 20, lambda y: y * (1 + 0.7 * np.eye(20)[0])),
        "All shift": normals(60, 100, lambda y: y + 0.1),
        "Correlation": normals(200, 4, lambda y: correlated(y, 0.6)),
    }


def power_table(problems):
    powers = np.array(
        [rejections(draw, list(TESTS.values()), REPETITIONS) for draw in problems.values()]
    ).T
    return markdown(
        ["Test", *problems, "Mean"],
        [[name, *row, row.mean()] for name, row in zip(TESTS, powers, strict=True)],
    )


def experiment_standard_problems():
    return power_table(standard_problems())


def experiment_further_problems():
    return power_table(further_problems())


def experiment_witnesses():
    rng = np.random.default_rng(0)
    others = {
        "variance 2": rng.normal(0, 2**0.5, 2000),
        "Laplace, variance 1": rng.laplace(0, 0.5**0.5, 2000),
    }
    figure, axes = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
    for (name, y), ax in zip(others.items(), axes, strict=True):
        result = mm.mmd_test(rng.normal(size=2000), y, rng=rng)
        mm.plot.witness(result, labels=("standard normal", name), ax=ax).set_title(
            f"p = {result.pvalue}"
        )
    return save(figure, "two_sample_witnesses")
