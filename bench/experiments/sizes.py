"""`compare` on the calibration suite's laws: its level, and its interval for the MMD²."""

import warnings

import numpy as np

import meanmap as mm

from ..calibration import independent
from ..calibration.laws import between
from .common import LEVEL, markdown
from .streams import rows_of

TUNING = independent.normal, independent.skewed, independent.ties, independent.mixed_columns
HELD_OUT = independent.heavy_tails, independent.counts, independent.curves, independent.gaps
#: Of the reference and of the batch.
SIZES = (500, 10), (500, 50), (500, 500), (50, 500), (200, 2000), (8000, 300)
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
    """Between two tables as populations. A gap holds the median, and its share is compared."""
    if hasattr(x, "iloc"):
        return mm.mmd2(x, y, kernel=kernel, estimator="biased")
    shares = np.isnan(x).mean(axis=0) - np.isnan(y).mean(axis=0)
    x, y = (np.where(np.isnan(own), np.nanmedian(x, axis=0), own) for own in (x, y))
    return mm.mmd2(x, y, kernel=kernel, estimator="biased") + np.mean(shares**2)


def outcomes(law, changed, sizes, seed, count):
    """Of fresh samples from one problem: the shares rejected and covered, and the width's ratio.

    The margin is the true MMD². The kernel is the default, frozen for the whole problem.
    """
    rng = np.random.default_rng([seed, changed, *sizes])
    x, y = populations(law, rng, changed)
    kernel = mm.reference(rows_of(x, np.arange(1000)), rng=rng).kernel
    truth = exact_mmd2(x, y, kernel) if changed else 0.0
    found = []
    for _ in range(count):
        a, b = (
            rows_of(t, rng.integers(len(t), size=n)) for t, n in zip((x, y), sizes, strict=True)
        )
        reference = mm.reference(a, kernel=kernel, rng=rng)
        tested = reference if changed else mm.reference(a, rng=rng)
        result = reference.compare(b, margin=truth)
        pvalue = result.pvalue if changed else tested.compare(b, n_resamples=99).pvalue
        found.append([pvalue, result.mmd2, *result.interval()])
    pvalues, values, lows, highs = np.transpose(found)
    implied = 2 * 1.96 * values.std(ddof=1)
    covered = (lows <= truth) & (truth <= highs)
    return np.mean(pvalues <= LEVEL), covered.mean(), np.mean(highs - lows), implied


def experiment_sizes(problems=3, count=20):
    def cells(laws, sizes):
        for changed in (False, True):
            with warnings.catch_warnings(action="ignore"):
                runs = [
                    outcomes(w, changed, sizes, s, count) for w in laws for s in range(problems)
                ]
            level, coverage, widths, implied = np.transpose(runs)
            yield from (level.mean(), coverage.mean(), f"{np.median(widths / implied):.2f}")

    rows = [
        [name, f"{sizes[0]:,}", f"{sizes[1]:,}", *cells(laws, sizes)]
        for name, laws in {"tuning": TUNING, "held out": HELD_OUT}.items()
        for sizes in SIZES
    ]
    figures = "level", "coverage", "width"
    titles = [f"{case}: {figure}" for case in ("no change", "at the margin") for figure in figures]
    return markdown(["Families", "Reference", "Batch", *titles], rows)
