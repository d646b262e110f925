"""Draw `gram` beside the best peer for each kernel, width, shape, type and storage.

Of all that is done with tiles, storing them leaves meanmap the least advantage, since the peers
need no more than that. Usage: python -m bench.grid [picture]
"""

import sys
import time
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.colors import LogNorm
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

import meanmap as mm

from .races.peers import numpy_gram

WIDTHS = (1, 3, 10, 100, 500, 2000)
SHAPES = {"tiny": (20, 20), "square": (1024, 1024), "skinny": (8, 10_000), "odd": (1021, 131)}
STORAGES = tuple(product(("dense", "sparse"), ("float64", "float32")))
#: For a bandwidth s: the kernel, its metric, and its profile on arrays or tensors of that metric.
KERNELS = {
    "Gaussian": (mm.Gaussian, "squares", lambda v, s, xp: xp.exp(v * (-0.5 / s**2))),
    "Laplace": (mm.Laplace, "squares", lambda v, s, xp: xp.exp(xp.sqrt(v) * (-1 / s))),
    "Laplace, Manhattan": (
        partial(mm.Laplace, metric="manhattan"),
        "manhattan",
        lambda v, s, xp: xp.exp(v * (-1 / s)),
    ),
    "rational quadratic": (
        partial(mm.RationalQuadratic, 0.7),
        "squares",
        lambda v, s, xp: (1 + v * (1 / (1.4 * s**2))) ** -0.7,
    ),
    "energy": (lambda s: mm.Energy(), "squares", lambda v, s, xp: -xp.sqrt(v)),
    "cubic": (lambda s: mm.Polynomial(3, s**-2), "dot", lambda v, s, xp: cube(v * s**-2 + 1)),
    "linear": (lambda s: mm.Linear(), "dot", lambda v, s, xp: v),
}
SECONDS = 0.02  # for each contender in each cell, unless two calls take longer
SLOW = 0.1  # a call that takes this long is not repeated


class Cell(NamedTuple):
    storage: tuple[str, str]
    shape: str
    kernel: str
    width: int

    @property
    def bandwidth(self):
        manhattan = KERNELS[self.kernel][1] == "manhattan"
        return float(self.width if manhattan else (2 * self.width) ** 0.5)


def cube(v):
    return v * v * v


@cache
def samples(storage, shape, width):
    """Normal values. Sparse rows have about ten."""
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((rows, width), storage[1]) for rows in SHAPES[shape])
    if storage[0] == "dense":
        return x, y
    return [sparse.csr_array(z * (rng.random(z.shape) < min(10 / width, 0.5))) for z in (x, y)]


def ours(cell, x, y):
    return partial(mm.gram, x, y, kernel=KERNELS[cell.kernel][0](cell.bandwidth))


def with_profile(cell, metric, xp=np):
    return lambda: KERNELS[cell.kernel][2](metric(), cell.bandwidth, xp)


def dots(x, y):
    return (x @ y.T).toarray() if sparse.issparse(x) else x @ y.T


def squares(x, y):
    return (-2 * dots(x, y) + (x * x).sum(1)[:, None] + (y * y).sum(1)).clip(0)


def numpy_peer(cell, x, y):
    metric = KERNELS[cell.kernel][1]
    if cell.kernel == "Gaussian" and not sparse.issparse(x):
        return partial(numpy_gram, x, y, 0.5 / cell.bandwidth**2)
    if metric == "manhattan":
        return None if sparse.issparse(x) else with_profile(cell, partial(cdist, x, y, "cityblock"))
    return with_profile(cell, partial(dots if metric == "dot" else squares, x, y))


def sklearn_peer(cell, x, y):
    metric = {
        "squares": partial(pairwise.euclidean_distances, squared=True),
        "manhattan": pairwise.manhattan_distances,
        "dot": pairwise.linear_kernel,
    }[KERNELS[cell.kernel][1]]
    # On dense rows it only adds checks to NumPy and SciPy.
    return with_profile(cell, partial(metric, x, y)) if sparse.issparse(x) else None


def torch_peer(cell, x, y):
    if sparse.issparse(x):
        return None
    metric = {"squares": squares, "manhattan": partial(torch.cdist, p=1), "dot": dots}
    on_tensors = partial(metric[KERNELS[cell.kernel][1]], *map(torch.from_numpy, (x, y)))
    return with_profile(cell, on_tensors, torch)


def least_time(run):
    times = []
    while sum(times) < (SLOW if len(times) < 3 else SECONDS):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), np.array(np.asarray(result)[:8, :8])


def measure(contender, cells):
    """One library does all its cells before the next starts, so no idle threads spin against it."""
    time.sleep(0.3)
    runs = {cell: contender(cell, *samples(cell.storage, cell.shape, cell.width)) for cell in cells}
    return {cell: least_time(run) for cell, run in runs.items() if run}


def ratios(cells):
    """The best peer's time over ours, once the results are seen to agree."""
    own = measure(ours, cells)
    best = dict.fromkeys(cells, np.inf)
    for peer in (numpy_peer, sklearn_peer, torch_peer):
        for cell, (seconds, corner) in measure(peer, cells).items():
            tolerance = 1e-6 if cell.storage[1] == "float64" else 3e-3  # the peers cancel
            np.testing.assert_allclose(
                corner, own[cell][1], tolerance, tolerance, err_msg=str(cell)
            )
            best[cell] = min(best[cell], seconds)
    return {cell: best[cell] / own[cell][0] for cell in cells}


def draw(results, path):
    figure, panels = plt.subplots(
        len(STORAGES), len(SHAPES), figsize=(13, 10), sharex=True, sharey=True, layout="constrained"
    )
    for ax, (storage, shape) in zip(panels.flat, product(STORAGES, SHAPES), strict=True):
        table = np.array([[results[storage, shape, k, d] for d in WIDTHS] for k in KERNELS])
        image = ax.imshow(table, cmap="RdBu", norm=LogNorm(1 / 16, 16), aspect="auto")
        for (i, j), ratio in np.ndenumerate(table):
            colour = "black" if 1 / 4 < ratio < 4 else "white"
            text = f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}"
            ax.text(j, i, text, ha="center", va="center", color=colour, fontsize=9)
        ax.set_title("{}, {}, {:,} × {:,}".format(*storage, *SHAPES[shape]), fontsize=10)
        ax.set_xticks(range(len(WIDTHS)), WIDTHS)
        ax.set_yticks(range(len(KERNELS)), KERNELS)
    figure.supxlabel("columns")
    figure.suptitle("gram: the best time of NumPy, SciPy, scikit-learn and PyTorch, over meanmap's")
    figure.colorbar(image, ax=panels, shrink=0.4, ticks=[0.1, 0.3, 1, 3, 10], format="%g×")
    figure.savefig(path, dpi=90)


def main(path="docs/images/grid.png"):
    mm.show_config()
    results = ratios([Cell(*facts) for facts in product(STORAGES, SHAPES, KERNELS, WIDTHS)])
    draw(results, path)
    behind = {cell: ratio for cell, ratio in results.items() if ratio < 1}
    print(f"ahead in {len(results) - len(behind)} of {len(results)} cells")
    print(f"median ratio {np.median(list(results.values())):.2f}")
    for cell in sorted(behind, key=behind.get):
        print(f"{behind[cell]:.2f}", *cell.storage, *cell[1:])


if __name__ == "__main__":
    main(*sys.argv[1:])
