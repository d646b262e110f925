"""Shrinkage, Bayes' rule and conditional intervals, against closed forms."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import meanmap as mm

from .common import markdown, save

RULES = ("bound", "loo", "spectral")


def normal_loss(embedding, d, width):
    """The squared distance from the embedding of N(0, I), which has a closed form."""
    s = width**2
    at_points = (s / (s + 1)) ** (d / 2) * np.exp(
        -np.sum(embedding.points**2, axis=1) / (2 * (s + 1))
    )
    return embedding.inner(embedding) - 2 * embedding.weights @ at_points + (s / (s + 2)) ** (d / 2)


def experiment_shrinkage():
    rows = []
    for n, d, scale in [
        (10, 2, 1),
        (10, 30, 1),
        (10, 300, 1),
        (10, 30, 0.5),
        (10, 30, 0.35),
        (30, 30, 1),
        (30, 30, 0.5),
        (100, 30, 1),
    ]:
        width = scale * np.sqrt(2 * stats.chi2(d).median())
        samples = np.random.default_rng(0).normal(size=(2000 if n < 100 else 500, n, d))
        plain, *shrunk = (
            np.mean(
                [
                    normal_loss(mm.embed(x, kernel=mm.Gaussian(width), shrinkage=rule), d, width)
                    for x in samples
                ]
            )
            for rule in (None, *RULES)
        )
        rows.append([n, d, str(scale), *(f"{100 * (1 - risk / plain):.1f}" for risk in shrunk)])
    return markdown(
        ["n", "d", "σ over the median distance", *(f'`"{rule}"`' for rule in RULES)], rows
    )


def gaussian(d, n, mean=0.5, sd=0.6):
    return {
        "n": n,
        "training": lambda rng, size: rng.normal(size=(size, d)),
        "prior": lambda rng, size: rng.normal(mean, sd, (size, d)),
        "observe": lambda rng, x: rng.normal(x, 0.5),
        "exact": lambda y: mean + sd**2 * (y - mean) / (sd**2 + 0.25),
    }


MODELS = {
    "Gaussian, 1-D, 500 rows": gaussian(1, 500),
    "Gaussian, 1-D, 2,000 rows": gaussian(1, 2000),
    "Gaussian, 4-D, 500 rows": gaussian(4, 500),
    "Gaussian, 4-D, 2,000 rows": gaussian(4, 2000),
    "Gaussian, narrow prior in the tail, 500 rows": gaussian(1, 500, 1.5, 0.3),
    "Beta(6, 3) and Binomial(10), 2,000 rows": {
        "n": 2000,
        "training": lambda rng, size: rng.random(size),
        "prior": lambda rng, size: rng.beta(6, 3, size),
        "observe": lambda rng, x: rng.binomial(10, x),
        "exact": lambda y: (6 + y) / 19,
    },
    "Gamma(9, 3) and Poisson, 2,000 rows": {
        "n": 2000,
        "training": lambda rng, size: rng.gamma(2, 1, size),
        "prior": lambda rng, size: rng.gamma(9, 1 / 3, size),
        "observe": lambda rng, x: rng.poisson(x),
        "exact": lambda y: (9 + y) / 4,
    },
    "Gamma(6, 4) and Exponential, 2,000 rows": {
        "n": 2000,
        "training": lambda rng, size: rng.gamma(2, 1, size),
        "prior": lambda rng, size: rng.gamma(6, 1 / 4, size),
        "observe": lambda rng, x: rng.exponential(1 / x),
        "exact": lambda y: 7 / (4 + y),
    },
}


def bayes_errors(n, training, prior, observe, exact, rng):
    """The RMSE of posterior means over 200 observations: ignoring the prior, then by each form."""
    x = training(rng, n)
    c = mm.conditional_embedding(x, observe(rng, x), rng=rng)
    ys = observe(rng, prior(rng, 200))
    wanted = mm.embed(prior(rng, 500), kernel=c.kernel)
    models = (
        c.reverse(mm.embed(x, kernel=c.kernel)),
        c.reverse(wanted),
        c.reverse(wanted, form="original"),
    )
    return [np.sqrt(np.mean((model.mean(ys) - exact(ys)) ** 2)) for model in models]


def experiment_bayes():
    rows = [
        [
            name,
            *np.mean(
                [bayes_errors(**model, rng=np.random.default_rng(seed)) for seed in range(10)],
                axis=0,
            ),
        ]
        for name, model in MODELS.items()
    ]
    return markdown(["Model", "Prior ignored", "**No options**", '`form="original"`'], rows)


def two_peaks(rng, size):
    return rng.choice([-1, 1], size) + 0.3 * rng.normal(size=size)


#: y = centre(x) + spread(x) · noise, for x uniform on [−3, 3].
NOISES = {
    "even": (np.sin, lambda x: 0.3 + 0 * x, lambda rng, size: rng.normal(size=size)),
    "unequal": (np.sin, lambda x: 0.1 + 0.15 * (x + 3), lambda rng, size: rng.normal(size=size)),
    "two-peaked": (lambda x: x / 2, lambda x: 1 + 0 * x, two_peaks),
    "two-peaked and unequal": (lambda x: np.cos(2 * x), lambda x: 0.3 + 0.3 * np.abs(x), two_peaks),
    "skewed and unequal": (
        lambda x: x**2 / 4,
        lambda x: 0.5 + 0.1 * x,
        lambda rng, size: rng.exponential(size=size),
    ),
}


def noisy_pairs(name, n, rng):
    centre, spread, noise = NOISES[name]
    x = rng.uniform(-3, 3, n)
    return x, centre(x) + spread(x) * noise(rng, n)


def interval_quality(name, rng):
    """Coverage overall and in each fifth of x, and width over the true interval's."""
    _, spread, noise = NOISES[name]
    c = mm.conditional_embedding(*noisy_pairs(name, 2000, rng), rng=rng)
    x, y = noisy_pairs(name, 5000, rng)
    low, high = c.quantile([0.05, 0.95], x).T
    covered = (low <= y) & (y <= high)
    true_width = np.mean(spread(x)) * np.ptp(np.quantile(noise(rng, 10**6), [0.05, 0.95]))
    return (
        covered.mean(),
        np.mean(high - low) / true_width,
        *covered[np.argsort(x)].reshape(5, -1).mean(axis=1),
    )


def experiment_intervals():
    rows = []
    for name in NOISES:
        overall, width, *fifths = np.mean(
            [interval_quality(name, np.random.default_rng(seed)) for seed in range(10)], axis=0
        )
        rows.append([name, overall, min(fifths), width])
    return markdown(
        ["Noise", "Coverage", "In the worst fifth of x", "Width over the true one"], rows
    )


def experiment_conditional_pictures():
    rng = np.random.default_rng(0)
    c = mm.conditional_embedding(
        *noisy_pairs("two-peaked and unequal", 2000, rng), kernel_y=mm.Gaussian(0.3), rng=rng
    )
    figure, axes = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
    mm.plot.conditional(c, ax=axes[0])
    mm.plot.embedding(c(2.0), ax=axes[1]).set_title("Y given x = 2")
    return save(figure, "conditional")


def experiment_relevance_picture():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 8))
    y = np.sin(2 * x[:, 0]) + x[:, 3] / 3 + rng.normal(0, 0.2, 600)
    figure, ax = plt.subplots(figsize=(5.5, 3), layout="constrained")
    mm.plot.relevance(mm.conditional_embedding(x, y, rng=rng), ax=ax)
    return save(figure, "relevance")
