"""Factorisations, bounds and the near-linear two-sample test."""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem

import meanmap as mm

from ..suite.common import normal
from ..timing import Row, best_times, equal, memory, race, seconds
from .engine import gamma


def python_cholesky(x, gamma, rank):
    rows, factor, left = x.tolist(), [[] for _ in x], [1.0] * len(x)
    for _ in range(rank):
        p = max(range(len(rows)), key=left.__getitem__)
        root, earlier = math.sqrt(left[p]), factor[p][:]
        for i, row in enumerate(rows):
            known = sum(a * b for a, b in zip(factor[i], earlier, strict=True))
            factor[i].append((math.exp(-gamma * math.dist(row, rows[p]) ** 2) - known) / root)
            left[i] -= factor[i][-1] ** 2
    return np.array(factor)


def numpy_cholesky(x, gamma, rank):
    columns, left = np.empty((rank, len(x))), np.ones(len(x))
    norms = gamma * (x * x).sum(1)
    for k in range(rank):
        p = left.argmax()
        columns[k] = (
            np.exp(x @ (2 * gamma * x[p]) - norms - norms[p]) - columns[:k, p] @ columns[:k]
        ) / np.sqrt(left[p])
        left -= columns[k] ** 2
    return columns.T


def trace_error(factor):
    return 1 - np.einsum("ij,ij->", factor, factor) / len(factor)


def race_factorisations():
    for n, d, rank in ((200_000, 10, 500), (20_000, 3, 200), (2000, 3, 50)):
        x, _, _ = normal(n, d)
        kernel = mm.Gaussian().resolve(x)
        work = f"rank {rank} of {n:,} × {d}"

        def ours(pivoting, seed=0, x=x, kernel=kernel, rank=rank):
            return mm.incomplete_cholesky(
                x, kernel=kernel, rank=rank, pivoting=pivoting, rng=seed
            ).factor

        def nystroem(seed=0, x=x, kernel=kernel, rank=rank):
            return Nystroem(
                gamma=gamma(kernel), n_components=rank, random_state=seed
            ).fit_transform(x)

        loops = {"NumPy pivoted loop": partial(numpy_cholesky, x, gamma(kernel), rank)}
        if n == 2000:
            loops["pure Python"] = partial(python_cholesky, x, gamma(kernel), rank)
        else:
            yield from race(
                f"{work}, random pivots",
                partial(ours, "random"),
                {"`Nystroem`": nystroem},
                check=None,
            )
            errors = [
                np.mean([trace_error(f(seed)) for seed in range(5)])
                for f in (partial(ours, "random"), nystroem)
            ]
            yield Row(
                "its trace error, mean of 5 seeds",
                f"{errors[0]:.2e}",
                "`Nystroem`",
                f"{errors[1]:.2e}",
                f"{errors[1] / errors[0]:.3g}×",
            )
        yield from race(
            f"{work}, greedy pivots",
            partial(ours, "greedy"),
            loops,
            check=lambda a, b: equal(trace_error(a), trace_error(b)),
        )


def race_bounds():
    x, y, _ = normal(10**6, 3)
    kernel, part = mm.Gaussian().resolve(x, y), 40_000
    times, results = best_times({
        "bounds": partial(mm.mmd2_bounds, x, y, kernel=kernel, tol=1e-6, rng=0),
        "exact": partial(mm.mmd2, x[:part], y[:part], kernel=kernel, estimator="biased"),
    })  # fmt: skip
    assert np.ptp(results["bounds"]) <= 1e-6
    exact = times["exact"] * (len(x) / part) ** 2
    yield Row(
        "`mmd2_bounds`, 10⁶ a side, d = 3, `tol=1e-6`",
        seconds(times["bounds"]),
        "meanmap's exact sum (extrapolated from 40,000 a side)",
        seconds(exact),
        f"{exact / times['bounds']:.0f}×",
    )


def compress_then_test(x, y, kernel, seed, g=2):
    """Whether goodpoints' test rejects at 0.05. Its Gaussian is exp(-r² / lam²)."""
    from goodpoints import ctt

    return bool(
        ctt.ctt(
            x, y, g=g, B=999, lam=2**0.5 * kernel.bandwidth, null_seed=seed, statistic_seed=seed
        ).rejects
    )


def race_near_linear():
    x, y, kernel = normal(65_536, 10)
    ours = partial(mm.mmd_test, x, y, kernel=kernel, rng=0)
    others = {"goodpoints, compress-then-test, g = 2": partial(compress_then_test, x, y, kernel, 0)}
    yield from race("`mmd_test`, 65,536 a side, d = 10", ours, others, check=None)

    x, y, kernel = normal(10**6, 10)
    times, results = best_times({"ours": partial(mm.mmd_test, x, 1.01 * y, kernel=kernel, rng=0)})
    yield Row(
        "`mmd_test`, 10⁶ a side, d = 10, scale 1.01",
        f"{seconds(times['ours'])}, p = {results['ours'].pvalue}",
    )


def memory_on_maps(n, name, kernel):
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, f"{side}.npy")) for side in "xy"]
        for seed, path in enumerate(paths):
            np.save(path, np.random.default_rng(seed).normal(size=(n, 10)))
        return memory(
            f"`mmd_test`, {n:,} mapped rows a side, {name}",
            f"x, y = (np.load(path, mmap_mode='r') for path in {paths})",
            f"mm.mmd_test(x, y, kernel={kernel})",
        )


def race_memory_maps():
    for n in (10**6, 10**7):
        yield memory_on_maps(n, "one kernel", "mm.Gaussian()")
