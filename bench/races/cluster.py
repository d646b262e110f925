"""Two Dask workers of one thread each, beside one process of two threads."""

from functools import partial

import meanmap as mm

from ..suite.common import normal
from ..timing import race


def race_two_workers(rows=100_000):
    import dask.array as da
    from distributed import Client, LocalCluster

    x, y, kernel = normal(rows, 10)
    queries = x[:5]
    calls = {
        "`mmd2`": lambda m, x, y: m.mmd2(x, y, kernel=kernel),
        "`hsic`": lambda m, x, y: m.hsic(x, y, kernel=kernel),
        "quadratic `mmd_test`, B = 19": lambda m, x, y: (
            m.mmd_test(x, y, kernel=kernel, method="permutation", n_resamples=19, rng=0).statistic
        ),
        "near-linear `mmd_test`": lambda m, x, y: (
            m.mmd_test(x, y, kernel=kernel, method="lowrank", rng=0).statistic
        ),
        "`conditional_embedding`, rank 512": lambda m, x, y: m.conditional_embedding(
            x, y[:, 0], kernel=kernel, ridge=1e-3, rank=512, rng=0
        ).mean(queries),
    }
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=loopback,
        ) as cluster,
        Client(cluster),
        mm.threads(2),
    ):
        # Each side starts with the rows in its own memory.
        a, b = (da.from_array(v, (rows // 8, -1)).persist() for v in (x, y))
        for name, call in calls.items():
            yield from race(
                f"{name} on two one-thread Dask workers, {rows:,} rows a side, d = 10",
                partial(call, mm.dask, a, b),
                {"one process of two threads": partial(call, mm, x, y)},
            )
