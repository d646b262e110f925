"""Hot loops beside the CPU's peak, serial shares, and growth with size. For Linux, x86-64 and GCC.

Usage: python -m bench.scaling [peak] [cores] [growth] [tenfold]
"""

import ctypes
import os
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import meanmap as mm
from meanmap._native import core

from .experiments.common import markdown, publish
from .suite.common import normal
from .suite.messages import learnt_field, noisy_waves
from .timing import best_times, seconds

PROBES = Path(__file__).parents[1] / "build" / "probes.so"


def on_rows(function, d=10, dtype="float64", **options):
    def prepare(n):
        x, y, kernel = normal(n, d, dtype)
        return partial(function, x, y, kernel=kernel, **options)

    return prepare


def product(x, y, kernel):
    return mm.gram_operator(x, kernel=kernel) @ y


def cholesky(x, _, kernel):
    return mm.incomplete_cholesky(x, kernel=kernel, rank=500, rng=0)


def conditional(x, y, kernel, rank):
    return mm.conditional_embedding(x, y[:, 0], kernel=kernel, ridge=1e-3, rank=rank, rng=0)


def bags(x, _, kernel):
    return mm.bag_gram(np.split(x, len(x) // 200), kernel=kernel)


def sweeps(n):
    _, observed, edges = noisy_waves((n // 500, 500))
    return partial(learnt_field((86, 107), 64).infer, observed, edges)


#: What prepares a call on n rows, a large n, and the powers of n in its time and in its memory.
CALLS = {
    "`gram`": (on_rows(mm.gram), 15_000, 2, 2),
    "`gram_operator`": (on_rows(product), 30_000, 2, 1),
    "`mmd2`": (on_rows(mm.mmd2), 30_000, 2, 1),
    "`mmd_test`": (on_rows(mm.mmd_test, method="permutation", rng=0), 8000, 2, 1),
    "`mmd_test`, low rank": (on_rows(mm.mmd_test, method="lowrank", rng=0), 2_000_000, 1, 1),
    "`mmd2_bounds`, d = 3": (on_rows(mm.mmd2_bounds, 3, tol=1e-6, rng=0), 500_000, 1, 1),
    "`hsic`": (on_rows(mm.hsic), 30_000, 2, 1),
    "`hsic_test`": (on_rows(mm.hsic_test, method="permutation", rng=0), 3000, 2, 1),
    "`hsic_test`, low rank": (on_rows(mm.hsic_test, method="lowrank", rng=0), 500_000, 1, 1),
    "`incomplete_cholesky`, rank 500": (on_rows(cholesky), 200_000, 1, 1),
    "`conditional_embedding`, exact": (on_rows(conditional, rank=None), 8000, 3, 2),
    "`conditional_embedding`, rank 300": (on_rows(conditional, rank=300), 500_000, 1, 1),
    "`bag_gram`": (on_rows(bags), 60_000, 2, 2),
    "`Field.infer`": (sweeps, 100_000, 1, 1),
}


def by_default(call, d=10):
    return lambda n: partial(call, *normal(n, d)[:2])


def _track(x, y):
    return mm.reference(x[:5000], rng=0).track(y, period=1000).to_dict()


def _monitor(x, y):
    return mm.reference(x[:5000], rng=0).monitor().update(y)


#: Calls with no options, whose growth alone is measured.
DEFAULTS = {
    "`hsic_test(given=)`": (
        by_default(lambda x, y: mm.hsic_test(x[:, 0], x[:, 1], given=y[:, :2], rng=0)),
        200_000,
    ),
    "`mmd_test(given=)`": (
        by_default(lambda x, y: mm.mmd_test(x[:, 0], y[:, 0], given=(x[:, 1], y[:, 1]), rng=0)),
        100_000,
    ),
    "`mmd_screen` by moments": (by_default(partial(mm.mmd_screen, method="moments")), 500_000),
    "`ksample_test`, ten samples": (
        by_default(lambda x, _: mm.ksample_test(np.split(x, 10), rng=0)),
        500_000,
    ),
    "`relative_mmd_test`": (
        by_default(lambda x, y: mm.relative_mmd_test(x, y, y + 0.1, rng=0)),
        500_000,
    ),
    "`joint_independence_test`": (
        by_default(lambda x, _: mm.joint_independence_test(list(x.T), rng=0), 3),
        50_000,
    ),
    "`ksd_test`": (by_default(lambda x, _: mm.ksd_test(x, score=-x, rng=0)), 500_000),
    "`thin`, to 1,000 rows": (by_default(lambda x, _: mm.thin(x, 1000, rng=0)), 2_000_000),
    "`conditional_embedding`": (
        by_default(lambda x, y: mm.conditional_embedding(x, x[:, 0] ** 2 + y[:, 0], rng=0)),
        500_000,
    ),
    "`reference`": (by_default(lambda x, _: mm.reference(x, rng=0)), 5_000_000),
    "`track`, by 1,000 rows": (by_default(_track), 100_000),
    "`Monitor.update`": (by_default(_monitor), 5_000_000),
    "`change_points`": (by_default(lambda x, _: mm.change_points(x, rng=0)), 5_000_000),
}


def compile_probes():
    PROBES.parent.mkdir(exist_ok=True)
    width = f"-DBYTES={int(core.build_info()['vector bits']) // 8}"
    options = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", width]
    subprocess.check_call(["gcc", *options, Path(__file__).with_name("probes.c"), "-o", PROBES])


def peak():
    multiply_add, threads = ctypes.CDLL(PROBES).multiply_add, core.default_threads()
    multiply_add.restype, multiply_add.argtypes = ctypes.c_double, [ctypes.c_long]
    square, pool, rounds = np.ones((3000, 3000)), ThreadPoolExecutor(threads), 10**8

    def mmd2(n, d):
        return on_rows(mm.mmd2, d)(n), 2 * n**2 * 2 * d

    loops = {
        "Multiply-adds in registers": (
            lambda: list(pool.map(multiply_add, [rounds] * threads)),
            multiply_add(1) * rounds * threads,
        ),
        "OpenBLAS `dgemm`, 3,000²": (lambda: square @ square, 2 * 3000**3),
        **{f"`mmd2`, d = {d}": mmd2(n, d) for n, d in [(10_000, 10), (10_000, 100), (4000, 768)]},
        "`gram_operator`, d = 100": (on_rows(product, 100)(10_000), 10_000**2 * 300),
        "`incomplete_cholesky`, rank 500": (on_rows(cholesky)(100_000), 100_000 * 500 * 520),
        "`conditional_embedding`, exact": (on_rows(conditional, rank=None)(6000), 6000**3 / 3),
        "`Field.infer`, 64 values": (sweeps(10_000), 30 * 39_000 * 4 * 64 * 23),
    }
    times, _ = best_times({name: call for name, (call, _) in loops.items()})
    rates = {name: operations / times[name] / 1e9 for name, (_, operations) in loops.items()}
    top, blas, *_ = rates.values()
    rows = [[name, f"{r:.0f}", f"{r / top:.0%}", f"{r / blas:.0%}"] for name, r in rates.items()]
    return markdown(["Loop", "GFLOP/s", "Of the peak", "Of `dgemm`"], rows)


def cores():
    if "LD_PRELOAD" not in os.environ:
        program = "from bench.scaling import cores; print(cores(), end='')"
        variables = os.environ | {"LD_PRELOAD": str(PROBES), "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    inside, spread = (ctypes.c_double.in_dll(ctypes.CDLL(PROBES), n) for n in ("inside", "spread"))
    rows = []
    for name, (prepare, n, *_) in CALLS.items():
        prepare(n // 20)()  # imports
        call = prepare(n)
        inside.value, spread.value, start = 0, 0, time.thread_time()
        with mm.threads(64):
            call()
        serial = (total := time.thread_time() - start) - inside.value
        speed_up = total / (serial + spread.value)
        rows.append([name, f"{n:,}", f"{serial / total:.1%}", f"{speed_up:.0f}×"])
    return markdown(["Call", "Rows", "Serial share", "Speed-up on 64 cores, calculated"], rows)


def costs(prepare, n):
    """The seconds and the peak bytes of arrays, at n rows and at a tenth of them."""
    prepare(n // 20)()  # imports
    found = []
    for call in map(prepare, (n, n // 10)):
        tracemalloc.start()
        call()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        start = time.perf_counter()
        call()
        found.append((time.perf_counter() - start, size))
    return found


def tenfold():
    rows = []
    for name, (prepare, n) in DEFAULTS.items():
        cells = [f"{seconds(taken)}, {size / 1e6:.0f} MB" for taken, size in costs(prepare, n)]
        rows.append([name, f"{n // 10:,}", *cells[::-1]])
    return markdown(
        ["Call, with no options", "Rows", "Time, arrays", "At ten times the rows"], rows
    )


def growth():
    rows = []
    for name, (prepare, n, *powers) in CALLS.items():
        pairs = zip(np.divide(*costs(prepare, n)), powers, strict=True)
        rows.append([name, f"{n // 10:,}", *(f"{got:,.0f}× ({10**p:,}×)" for got, p in pairs)])
    return markdown(["Call", "From rows", "Time (its bound)", "Arrays (their bound)"], rows)


if __name__ == "__main__":
    compile_probes()
    for measure in (peak, cores, growth, tenfold):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            publish(measure.__name__, table := measure())
            print(table, end="\n\n", flush=True)
