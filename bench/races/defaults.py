"""The tests as users call them, and the calls that have a way of their own."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist

import meanmap as mm

from .. import apart
from ..suite.common import normal
from ..timing import Row, best_times, equal, memory, race, seconds
from . import peers
from .engine import gamma, same_test
from .lowrank import memory_on_maps


def race_permutations(with_hyppo=True):
    x, y, kernel = normal(2000, 10)
    ours = partial(mm.mmd_test, x, y, kernel=kernel, rng=0)
    others = {"NumPy, one product": partial(peers.numpy_permutations, x, y, gamma(kernel), 999)}
    yield from race(
        "`mmd_test`, 2,000 a side, d = 10, 999 permutations", ours, others, check=same_test
    )
    if not with_hyppo:
        return
    from hyppo.ksample import MMD

    # hyppo's statistic is not MMD², so only its time is compared. It recomputes for each
    # permutation.
    hyppo = partial(MMD(gamma=gamma(kernel)).statistic, x, y)
    hyppo()  # it compiles, for so long that it would get no second round
    times, _ = best_times({"ours": ours, "hyppo": hyppo})
    yield Row(
        "",
        "",
        "hyppo, one statistic × 1,000 (extrapolated)",
        seconds(1000 * times["hyppo"]),
        f"{1000 * times['hyppo'] / times['ours']:,.0f}×",
    )


def race_default_test():
    """The methods differ by design, so only times are compared."""
    for n, d, dtype in ((500, 10, "float64"), (2000, 10, "float64"), (2000, 768, "float32")):
        x, y, _ = normal(n, d, dtype)
        contenders = {
            "meanmap": partial(mm.mmd_test, x, y, rng=0),
            "MMD-FUSE: 20 kernels, 2,000 permutations": partial(peers.numpy_fuse, x, y),
        }
        times = best_times(contenders)[0]
        ours = times.pop("meanmap")
        times["alibi-detect: one kernel, 100 permutations"] = apart.ask(
            "alibi", "seconds_of_test", x, y
        )
        first = f"`mmd_test`, no options, {n:,} a side, d = {d}, {dtype}", seconds(ours)
        for name, taken in times.items():
            yield Row(*first, name, seconds(taken), f"{taken / ours:.3g}×")
            first = "", ""


def race_sizes():
    sizes = 5000, 7000, 7500, 20_000, 50_000
    times, _ = best_times({n: partial(mm.mmd_test, *normal(n, 20)[:2], rng=0) for n in sizes})
    for n in sizes:
        yield Row(f"`mmd_test`, no options, {n:,} a side, d = 20", seconds(times[n]))
    x, y, kernel = normal(2000, 4)
    yield from race(
        "`hsic_test`, no options, 2,000 rows, d = 4",
        partial(mm.hsic_test, x, y, rng=0),
        {"meanmap, one kernel": partial(mm.hsic_test, x, y, kernel=kernel, rng=0)},
        check=None,
    )


def race_one_column():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    yield from race(
        "`mmd2`, `Energy`, biased, one column of 50,000 a side",
        partial(mm.mmd2, x, y, kernel=mm.Energy(), estimator="biased"),
        {"SciPy's `energy_distance`": lambda: stats.energy_distance(x, y) ** 2},
    )
    test = partial(mm.mmd_test, x, y, kernel=mm.Energy(), rng=0)
    yield Row("its test, 999 permutations", seconds(best_times({"": test})[0][""]))


def race_few_rows():
    x, y, kernel = normal(20, 10)
    grams = {
        "plain NumPy": partial(peers.numpy_gram, x, y, rate := gamma(kernel)),
        "SciPy's `cdist`": lambda: np.exp(-rate * cdist(x, y, "sqeuclidean")),
    }
    sums = {"plain NumPy": partial(peers.numpy_mmd2, x, y, rate)}
    for function, others in ((mm.gram, grams), (mm.mmd2, sums)):
        work = f"`{function.__name__}`, 20 a side, d = 10"
        yield from race(work, partial(function, x, y, kernel=kernel), others, calls=2000)


def race_wide_frames():
    x, y, kernel = normal(20, 20_000)
    frames = [pd.DataFrame(rows).add_prefix("gene ") for rows in (x, y)]
    for function, options in ((mm.mmd2, {"kernel": kernel}), (mm.mmd_test, {"rng": 0})):
        yield from race(
            f"`{function.__name__}`, pandas frames of 20 × 20,000",
            partial(function, *frames, **options),
            {"meanmap, on arrays": partial(function, x, y, **options)},
            check=lambda *both: equal(*(getattr(own, "statistic", own) for own in both)),
        )


def race_memory():
    setup = "x, y = np.random.default_rng(0).normal(size=(2, 10**6, {}))"
    yield memory(
        "`mmd_test`, no options, 10⁶ a side, d = 10", setup.format(10), "mm.mmd_test(x, y)"
    )
    call = "mm.mmd_test(x[:25_000], y[:25_000], kernel=mm.Gaussian(), method='permutation')"
    yield memory("`mmd_test`, one kernel, all pairs of 50,000 rows", setup.format(10), call)
    yield memory("`hsic_test`, no options, 10⁶ rows, d = 4", setup.format(4), "mm.hsic_test(x, y)")


def race_memory_maps():
    yield memory_on_maps(10**7, "no options", None)
