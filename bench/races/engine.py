"""Gram matrices and MMD²."""

import compileall
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics.pairwise import rbf_kernel

import meanmap as mm

from ..suite.common import normal
from ..timing import equal, memory, race
from . import peers

SHAPES = (10_000, 10), (10_000, 100), (4000, 768)
PEERS = {
    "plain NumPy": peers.numpy_mmd2,
    "scikit-learn": peers.sklearn_mmd2,
    "JAX": peers.jax_mmd2,
    "KeOps": peers.keops_mmd2,
    "tiled NumPy": peers.tiled_numpy_mmd2,
    "tiled PyTorch": peers.tiled_torch_mmd2,
}


def gamma(kernel):
    return 0.5 / kernel.bandwidth**2


def same_test(ours, theirs):
    """The observed statistics agree, and the resampled ones come from one distribution."""
    equal(ours.statistic, theirs[0])
    assert stats.ks_2samp(ours.null_distribution, theirs[1:]).pvalue > 1e-4


def mmd2_race(n, d, contenders, calls=1):
    x, y, kernel = normal(n, d)
    others = {name: partial(peer, x, y, gamma(kernel)) for name, peer in contenders.items()}
    return race(
        f"`mmd2`, {n:,} a side, d = {d}", partial(mm.mmd2, x, y, kernel=kernel), others, calls=calls
    )


def race_mmd2():
    for n, d in SHAPES:
        # KeOps has no matrix product, and would take minutes on wide rows.
        yield from mmd2_race(n, d, {k: v for k, v in PEERS.items() if k != "KeOps" or d <= 10})


def race_small():
    yield from mmd2_race(
        500, 10, {"pure Python": peers.python_mmd2, "plain NumPy": peers.numpy_mmd2}, calls=3
    )


def race_variants():
    x, y, kernel = normal(10_000, 10)
    mmd2 = partial(mm.mmd2, kernel=kernel)

    def one_thread():
        with mm.threads(1):
            return mmd2(x, y)

    single = partial(mmd2, x.astype("f4"), y.astype("f4"))
    near = partial(np.testing.assert_allclose, atol=1e-7)
    yield from race(
        "`mmd2`, 10,000 a side, d = 10, float32",
        single,
        {"meanmap, float64": partial(mmd2, x, y)},
        check=near,
    )
    yield from race("the same, float64", partial(mmd2, x, y), {"meanmap, one thread": one_thread})
    for d in (10, 100):
        x, y, kernel = normal(10_000, d)
        mmd2 = partial(mm.mmd2, kernel=kernel)
        apart = 1e6 * np.random.default_rng(1).integers(0, 2, (10_000, 1))
        others = {
            "meanmap, clusters 10⁶ apart": partial(mmd2, x + apart, y + apart),
            "meanmap, 9,973 a side": partial(mmd2, x[:9973], y[:9973]),
        }
        yield from race(
            f"`mmd2`, 10,000 a side, d = {d}, beside other data",
            partial(mmd2, x, y),
            others,
            check=None,
        )


def race_gram():
    x, y, kernel = normal(10_000, 10)
    others = {
        "scikit-learn": partial(rbf_kernel, x, y, gamma=gamma(kernel)),
        "plain NumPy": partial(peers.numpy_gram, x, y, gamma(kernel)),
    }
    yield from race(
        "`gram`, 10,000², d = 10",
        partial(mm.gram, x, y, kernel=kernel),
        others,
        check=lambda a, b: equal(a[::7], b[::7]),
    )


def race_import():
    compileall.compile_dir(Path(mm.__file__).parent, quiet=1)  # as pip does

    def start(module):
        return partial(subprocess.check_call, [sys.executable, "-c", f"import {module}"])

    yield from race(
        "start Python and `import meanmap`",
        start("meanmap"),
        {"`import numpy`": start("numpy")},
        calls=3,
    )


def race_memory():
    setup = "x, y = np.random.default_rng(0).normal(size=(2, {}, 10))"
    yield memory("`mmd2`, 200,000 rows", setup.format(100_000), "mm.mmd2(x, y)")
