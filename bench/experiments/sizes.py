"""`compare` on the calibration suite's laws: its level, and its interval for the MMD²."""

import numpy as np

import meanmap as mm

from ..calibration import independent
from ..calibration.laws import between
from .streams import rows_of

TUNING = independent.normal, independent.skewed, independent.ties, independent.mixed_columns
HELD_OUT = independent.heavy_tails, independent.counts, independent.curves, independent.gaps
#: Of the reference and of the batch.
SIZES = (500, 10), (500, 50), (500, 500), (50, 500), (200, 2000)
_POPULATION = 6000


def populations(law, rng, changed):
    """Two large tables, which stand for the populations. The second may favour some rows.

    It leans towards high values of one column, or its extremes, or holds a share of one end alone.
    """
    rows = law(rng)(_POPULATION)
    if not changed:
        return rows, rows
    values = rows["amount"].to_numpy() if hasattr(rows, "iloc") else rows[:, 0]
    places = np.argsort(np.argsort(values, stable=True)) / len(rows)
    strength = between(rng, 0.5, 8)
    weights = (
        np.exp(strength * places),
        np.exp(2 * strength * np.abs(places - 0.5)),
        1 + 2 * strength * (places > 0.95),
    )[rng.integers(3)]
    return rows, rows_of(rows, rng.choice(len(rows), len(rows), p=weights / weights.sum()))


def exact_mmd2(x, y, kernel):
    """Between two tables as populations. Flags stand for the gaps, which hold zeros."""
    if not hasattr(x, "iloc") and np.isnan(x).any():
        raise NotImplementedError
    return mm.mmd2(x, y, kernel=kernel, estimator="biased")


def draws(law, changed, sizes, seed, count):
    """The true MMD² of one problem, and comparisons of fresh samples from it."""
    rng = np.random.default_rng([seed, changed, *sizes])
    x, y = populations(law, rng, changed)
    kernel = mm.reference(rows_of(x, np.arange(1000)), rng=rng).kernel
    truth = exact_mmd2(x, y, kernel) if changed else 0.0
    results = []
    for _ in range(count):
        a, b = (
            rows_of(t, rng.integers(len(t), size=n)) for t, n in zip((x, y), sizes, strict=True)
        )
        results.append(mm.reference(a, kernel=kernel, rng=rng).compare(b, margin=truth))
    return truth, results
