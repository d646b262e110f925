"""How often the tests reject a true null hypothesis."""

import numpy as np
import pandas as pd
from scipy import signal

import meanmap as mm

from .. import data
from .common import disjoint, markdown, pvalue_of, rejections

RESAMPLES = 99


def mixed_table(n, rng):
    return pd.DataFrame(
        {
            "number": rng.lognormal(size=n),
            "flag": rng.random(n) < 0.2,
            "city": rng.choice(list("abcd"), n, p=[0.6, 0.3, 0.08, 0.02]),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D"),
            "text": [
                " ".join(words)
                for words in rng.choice(["red", "old", "box", "late", "fine"], (n, 4))
            ],
        }
    )


def subjects(rng):
    groups = np.repeat(np.arange(48), np.tile([2, 3, 3], 16))
    x, y = rng.normal(size=(2, 48, 2))[:, groups] + 0.3 * rng.normal(size=(2, len(groups), 2))
    return x, y, {"groups": (groups, groups + 48)}, {"groups": groups}


def batches(rng):
    first, second = np.repeat([0, 1, 2], [16, 32, 48]), np.repeat([0, 1, 2], [48, 32, 16])
    x, y = rng.normal(size=(2, 96)) + 2 * np.array([first, second])
    return x, y, {"strata": (first, second)}, {"strata": first * 3 + second}


#: Two samples of one law, independent of each other, with any options for each test.
SCENARIOS = {
    "ties: Poisson(1), 64 rows": lambda rng: (*rng.poisson(1, (2, 64)), {}, {}),
    "heavy tails: Cauchy, 64 × 3": lambda rng: (*rng.standard_cauchy((2, 64, 3)), {}, {}),
    "tiny: 8 rows": lambda rng: (*rng.normal(size=(2, 8, 2)), {}, {}),
    "unequal: 5 against 200": lambda rng: (
        rng.normal(size=(5, 2)),
        rng.normal(size=(200, 2)),
        {},
        None,
    ),
    "sorted, in bins: 700 against 4,000": lambda rng: (
        np.sort(rng.poisson(2, 700)),
        np.sort(rng.poisson(2, 4000)),
        {},
        None,
    ),
    "mixed table, 32 rows": lambda rng: (mixed_table(32, rng), mixed_table(32, rng), {}, {}),
    "groups: 48 subjects": subjects,
    "strata: 3 confounded batches": batches,
}


def experiment_levels():
    rows = []
    for name, draw in SCENARIOS.items():
        _, y, _, paired = draw(np.random.default_rng(0))
        rates = []
        for test, which in ((mm.mmd_test, 0), (mm.hsic_test, 1)):
            for method in ("permutation", "lowrank"):

                def pvalue(x, y, *options, rng, test=test, which=which, method=method):
                    return test(
                        x,
                        y,
                        method=method,
                        n_resamples=RESAMPLES,
                        rank=8,
                        rng=rng,
                        **options[which],
                    ).pvalue

                skipped = (which == 1 and paired is None) or (
                    method == "permutation" and len(y) > 1000
                )
                rates.append("–" if skipped else rejections(draw, [pvalue], 1000)[0])
        rows.append([name, *rates])
    return markdown(
        ["Data", "MMD, permutation", "MMD, lowrank", "HSIC, permutation", "HSIC, lowrank"], rows
    )


def experiment_time_series():
    def draw(shift):
        def series(rng):
            x, y = signal.lfilter([0.6], [1, -0.8], rng.normal(size=(2, 600)))[
                :, 100:
            ]  # of variance 1
            return x, y + shift

        return series

    settings = {
        'default kernels, `block_length="auto"`': {"block_length": "auto"},
        'one Gaussian, `block_length="auto"`': {"block_length": "auto", "kernel": mm.Gaussian()},
        "one Gaussian, rows permuted freely": {"kernel": mm.Gaussian()},
    }
    cases = ((mm.mmd_test, 0, RESAMPLES), (mm.hsic_test, 0, RESAMPLES), (mm.mmd_test, 0.5, 999))
    columns = [
        rejections(
            draw(shift),
            [pvalue_of(test, n_resamples=resamples, **options) for options in settings.values()],
            1000,
        )
        for test, shift, resamples in cases
    ]
    return markdown(
        ["Test", "Two-sample level", "Independence level", "Two-sample power"],
        zip(settings, *columns, strict=True),
    )


def experiment_gvhd():
    cells = data.table("gvhd/gvhd.csv")
    control, positive = (
        rows.drop(columns="sample").to_numpy() for _, rows in cells.groupby("sample")
    )
    single = pvalue_of(mm.mmd_test, kernel=mm.Gaussian(), n_resamples=RESAMPLES)
    default = pvalue_of(mm.mmd_test, n_resamples=RESAMPLES)
    apart = mm.mmd_test(control, positive, rng=0).pvalue
    (halves,) = rejections(lambda rng: disjoint(control, [3404, 3405], rng), [single], 200)
    (draws,) = rejections(lambda rng: disjoint(control, [200, 200], rng), [default], 1000)
    rows = [
        ["the two patients, all cells, no options", f"p = {apart}"],
        ["200 halvings of the control's 6,809 cells, one Gaussian", f"{halves:.3f} rejected"],
        ["1,000 draws of 200 against 200 of them, default kernels", f"{draws:.3f} rejected"],
    ]
    return markdown(["Comparison", "Result"], rows)
