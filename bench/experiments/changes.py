"""`change_points`, beside ruptures' kernel method when that is told the number of changes."""

import numpy as np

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
