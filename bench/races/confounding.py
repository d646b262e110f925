"""The conditional independence test."""

from functools import partial

import numpy as np

import meanmap as mm

from ..experiments.confounding import confounded, kci
from ..timing import memory, race


def race_conditional_test():
    for d in (1, 5):
        x, y, z = confounded(2000, d, 0)(np.random.default_rng(0))
        yield from race(
            f"`hsic_test(given=)`, 2,000 rows, {d}-D confounder",
            partial(mm.hsic_test, x, y, given=z, rng=0),
            {"causal-learn's KCI": partial(kci, x, y, z)},
            check=None,
        )


def race_many_rows():
    for d in (1, 5):
        setup = (
            "from bench.experiments.confounding import confounded; "
            f"x, y, z = confounded(10**5, {d}, 0)(np.random.default_rng(0))"
        )
        yield memory(f"10⁵ rows, {d}-D confounder", setup, "mm.hsic_test(x, y, given=z, rng=0)")
