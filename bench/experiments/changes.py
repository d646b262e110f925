"""`change_points`, beside ruptures' kernel method when that is told the number of changes."""

import warnings

import numpy as np
import pandas as pd
from scipy import signal

import meanmap as mm

from .. import data
from ..calibration import independent
from .common import markdown, with_error

#: A change is found if an index lies this near it, as a share of the rows.
_NEAR = 0.01


def _mixed(rows, size):
    return np.c_[rows[:, :1], np.sqrt(1 - size**2) * rows[:, 1:] + size * rows[:, :1]]


#: Each changes normal rows by an amount from 0 to 1.
KINDS = {
    "means": lambda rows, size: rows + size / np.sqrt(rows.shape[1]),
    "spreads": lambda rows, size: rows * (1 + 1.2 * size / np.sqrt(rows.shape[1])),
    "correlations": lambda rows, size: _mixed(rows, 0.85 * size),
    "skewed means": lambda rows, size: np.exp(rows + size / np.sqrt(rows.shape[1])),
    "two modes": lambda rows, size: (
        np.sqrt(1 - 0.95 * size) * rows
        + np.sqrt(0.95 * size) * np.sign(np.roll(rows, 1, axis=0)[::-1])
    ),
}


def with_changes(kind, rng, rows=2000, count=None):
    """A series whose stretches alternate between the plain law and a changed one."""
    count = count or rng.integers(1, 7)
    lengths = rng.dirichlet(np.full(count + 1, 4.0))
    changes = np.rint(rows * np.cumsum(lengths)[:-1]).astype(int)
    parts = np.split(rng.normal(size=(rows, rng.choice([2, 3, 5, 10]))), changes)
    sizes = [rng.uniform(0.7, 1) * (i % 2) for i in range(count + 1)]
    return np.vstack([kind(part, size) for part, size in zip(parts, sizes, strict=True)]), changes


def f1(found, changes, rows):
    hits = sum(np.any(np.abs(np.subtract(found, change)) <= _NEAR * rows) for change in changes)
    return 2 * hits / (len(found) + len(changes))


def by_ruptures(x, count):
    import ruptures

    return ruptures.KernelCPD("rbf", min_size=10).fit(x).predict(int(count))[:-1]


def experiment_changes_found(draws=40):
    def scores(kind, seed):
        x, changes = with_changes(kind, np.random.default_rng([seed, 1]))
        found = mm.change_points(x, rng=seed).indices, by_ruptures(x, len(changes))
        return [f1(own, changes, len(x)) for own in found]

    rows = [
        [
            name,
            *(with_error(own, 2) for own in np.transpose([scores(kind, s) for s in range(draws)])),
        ]
        for name, kind in KINDS.items()
    ]
    return markdown(["F1 for changes of", "**meanmap**", "ruptures, told the number"], rows)


def autoregressive(rng):
    memory, d = rng.uniform(0.3, 0.9), rng.integers(1, 4)
    return lambda n: signal.lfilter([1], [1, -memory], rng.normal(size=(n, d)), axis=0)


def experiment_false_changes(draws=200):
    def rate(law, rows, **options):
        def any_found(rng):
            with warnings.catch_warnings(action="ignore"):
                return len(mm.change_points(law(rng)(rows), rng=rng, **options).indices) > 0

        return np.mean([any_found(np.random.default_rng([seed, rows])) for seed in range(draws)])

    names = "normal", "skewed", "heavy_tails", "ties", "counts", "curves", "mixed_columns", "gaps"
    sizes = 100, 1000, 10_000
    rows = [
        [n.replace("_", " "), *(rate(getattr(independent, n), s) for s in sizes)] for n in names
    ]
    series = [rate(autoregressive, size, block_length="auto") for size in sizes]
    rows.append(['autoregressive, with `block_length="auto"`', *series])
    return markdown(["Rows without a change", *(f"{size:,}" for size in sizes)], rows)


def experiment_flights_changes():
    table = data.table("flights/flights.csv.gz")
    table = table.assign(time=pd.to_datetime(table.time)).sort_values("time", kind="stable")

    def row(block_length):
        with warnings.catch_warnings(action="ignore"):
            found = mm.change_points(table, block_length=block_length, rng=0)
        times = table.time.iloc[found.indices]
        near = times[times.between("2013-02-08", "2013-02-10")].dt.strftime("%-d %b %H:%M")
        return f"`{block_length!r}`", found.block_length, len(times), ", ".join(near)

    header = "`block_length`", "Rows a block", "Changes", "Those of 8 and 9 February"
    return markdown(header, [row(None), row("auto")])
