"""The parts that the families are drawn from: noises, links, strengths and tables."""

import numpy as np
import pandas as pd
from scipy import special

#: Each has mean zero, and a spread near one.
NOISES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.uniform(-1.7, 1.7, size),
    "exponential": lambda rng, size: rng.exponential(size=size) - 1,
    "lognormal": lambda rng, size: (rng.lognormal(size=size) - np.exp(0.5)) / 2,
    "t3": lambda rng, size: rng.standard_t(3, size) / 1.5,
    "two modes": lambda rng, size: rng.choice([-0.9, 0.9], size) + 0.4 * rng.normal(size=size),
}
SMOOTH = (lambda t: t, np.tanh, np.square, np.cos, lambda t: np.exp(t / 2))
SATURATING = (
    np.tanh,
    lambda t: np.tanh(2 * t),
    lambda t: special.expit(3 * t),
    lambda t: np.arctan(2 * t),
    lambda t: np.clip(t, -1, 1),
)
BENT = (
    lambda t: t**3,
    lambda t: np.sin(2 * t),
    lambda t: np.exp(-t * t),
    lambda t: np.logaddexp(0, 3 * t),
    np.abs,
)


def pick(rng, choices):
    choices = list(choices.values() if isinstance(choices, dict) else choices)
    return choices[rng.integers(len(choices))]


def between(rng, low, high):
    """Uniform in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def normals(rng, n, d):
    """Columns with one random correlation, from 0 to 0.6."""
    share = rng.uniform(0, 0.6)
    return np.sqrt(share) * rng.normal(size=(n, 1)) + np.sqrt(1 - share) * rng.normal(size=(n, d))


def labels(values, count):
    """Categories of about equal size, in an order that their names do not show."""
    cuts = special.ndtri(np.arange(1, count) / count)
    return pd.Categorical([f"c{7 * code % 101}" for code in np.searchsorted(cuts, values)])


def mixed_table(latent):
    """Normal columns as a skewed number, a category, a count, a flag and a date, in turn."""
    kinds = (
        ("amount", np.exp),
        ("city", lambda v: labels(v, 4)),
        ("visits", lambda v: np.floor(np.exp(0.7 * v + 0.5))),
        ("flag", lambda v: v > 0.5),
        ("day", lambda v: pd.Timestamp("2024-06-01") + pd.to_timedelta(np.round(40 * v), "D")),
    )
    return pd.DataFrame(
        {name: make(column) for (name, make), column in zip(kinds, latent.T, strict=False)}
    )
