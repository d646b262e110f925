"""The power of the independence test, on rotated sources and on translations."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import meanmap as mm

from .. import data
from .common import markdown, pvalue_of, rejections, save

N = 1024


def signs(rng, plus=0.5):
    return np.where(rng.random(N) < plus, 1, -1)


SOURCES = (
    lambda rng: rng.standard_t(3, N),
    lambda rng: rng.standard_t(5, N),
    lambda rng: rng.laplace(size=N),
    lambda rng: rng.random(N),
    lambda rng: rng.exponential(size=N),
    lambda rng: 3 * signs(rng) + rng.laplace(size=N),
    lambda rng: 2.5 * signs(rng) + rng.normal(size=N),
    lambda rng: 1.2 * signs(rng) + rng.normal(size=N),
    lambda rng: 2.5 * signs(rng, 0.25) + rng.normal(size=N),
)


def rotated_pair(rng, angle, laws):
    sources = stats.zscore([SOURCES[law](rng) for law in laws], axis=1)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) @ sources


def rotated_sources(angle):
    def draw(rng):
        pair = rotated_pair(rng, angle, rng.integers(0, len(SOURCES), 2))
        return [
            np.c_[z, rng.normal(size=(N, 3))] @ stats.ortho_group.rvs(4, random_state=rng)
            for z in pair
        ]

    return draw


def power_divergences(x, y, orders):
    """The Cressie–Read statistic on three bins an axis for each order of y, and its freedom."""
    a, b = (
        np.unique(3 * z.argsort(0).argsort(0) // len(z), axis=0, return_inverse=True)[1].ravel()
        for z in (x, y)
    )
    expected = np.outer(np.bincount(a), np.bincount(b)).ravel() / len(a)
    counts = np.array(
        [np.bincount(a * (b.max() + 1) + b[order], minlength=expected.size) for order in orders]
    )
    return stats.power_divergence(
        counts, expected, axis=1, lambda_=2 / 3
    ).statistic, a.max() * b.max()


def binned_by_threshold(x, y, rng):
    (value,), freedom = power_divergences(x, y, [np.arange(len(x))])
    return stats.chi2(freedom).sf(value)


def binned_by_permutation(x, y, rng):
    values, _ = power_divergences(
        x, y, [np.arange(len(x)), *(rng.permutation(len(x)) for _ in range(99))]
    )
    return np.mean(values >= values[0])


def experiment_rotated_sources():
    tests = {
        "**meanmap, no options**": pvalue_of(mm.hsic_test),
        "one Gaussian at the median distance": pvalue_of(
            mm.hsic_test, kernel=mm.Gaussian(), n_resamples=99
        ),
        '`method="gamma"`': pvalue_of(mm.hsic_test, method="gamma"),
        "binned power divergence, 99 permutations": binned_by_permutation,
        "binned power divergence, χ² threshold": binned_by_threshold,
    }
    columns = [
        rejections(rotated_sources(angle), list(tests.values()), 200)
        for angle in (0, np.pi / 8, np.pi / 4)
    ]
    return markdown(
        ["Test", "θ = 0 (independent)", "π/8", "π/4"], zip(tests, *columns, strict=True)
    )


def experiment_one_of_fifty():
    def problem(link):
        def draw(rng):
            x = rng.normal(size=(200, 50))
            return x, link(x[:, 0], rng.normal(size=200))

        return draw

    links = {
        "x₀² + 1.5e": lambda x, e: x**2 + 1.5 * e,
        "\\|x₀\\| + e": lambda x, e: np.abs(x) + e,
        "cos 2x₀ + 1.5e": lambda x, e: np.cos(2 * x) + 1.5 * e,
        "(x₀ > 1) + e": lambda x, e: (x > 1) + e,
        "x₀e": lambda x, e: x * e,
    }
    tests = [pvalue_of(mm.hsic_test), pvalue_of(mm.hsic_test, kernel=mm.Gaussian())]
    rows = [[name, *rejections(problem(link), tests, 200)] for name, link in links.items()]
    return markdown(["y", "**meanmap, no options**", "one Gaussian at the median distance"], rows)


def experiment_translations():
    english, french = (
        np.array(data.extracts("agriculture", language), object) for language in ("en", "fr")
    )

    def draw(related):
        def extracts(rng):
            picks = rng.choice(len(english), 20, replace=False)
            return english[picks[:10]], french[picks[:10] if related else picks[10:]]

        return extracts

    kernels = {
        "`Spectrum(10)`": mm.Spectrum(10),
        "`BagOfWords()`": mm.BagOfWords(),
        "no options": None,
    }
    tests = [pvalue_of(mm.hsic_test, kernel=kernel) for kernel in kernels.values()]
    missed, false = 1 - rejections(draw(True), tests, 300), rejections(draw(False), tests, 300)
    return markdown(
        ["Kernel", "Type II error", "Level, on unrelated extracts"],
        zip(kernels, missed, false, strict=True),
    )


def experiment_dependence_pictures():
    rng = np.random.default_rng(0)
    figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    mm.plot.witness(mm.hsic_test(*rotated_pair(rng, np.pi / 4, (3, 3)), rng=rng), ax=axes[0])
    mm.plot.screening(mm.mmd_screen(data.wine(5)[:150], data.wine(6)[:150], rng=rng), ax=axes[1])
    return save(figure, "dependence_and_screening")
