"""Level and power where rows are not independent, and the level on real data."""

import numpy as np
from scipy import signal

import meanmap as mm

from .. import data
from ..calibration.clustered import grouped
from .common import disjoint, markdown, pvalue_of, rejections

RESAMPLES = 99


def experiment_unequal_groups():
    def whole(x, y, groups, rng):
        return mm.mmd_test(x, y, groups=groups, n_resamples=199, rng=rng).pvalue

    def one_row_each(x, y, groups, rng):
        firsts = [np.unique(labels, return_index=True)[1] for labels in groups]
        return mm.mmd_test(x[firsts[0]], y[firsts[1]], n_resamples=199, rng=rng).pvalue

    def draw(sizes, share, shift):
        def samples(rng):
            rows, groups, side = grouped(rng, *sizes, share)
            return rows[~side], rows[side] + shift, (groups[~side], groups[side])

        return samples

    rows = [
        [
            f"{tens} of 10 against {ones} of 1",
            f"{share:g}",
            *rejections(draw(([10] * tens, [1] * ones), share, 0), [whole], 1000),
            *rejections(draw(([10] * tens, [1] * ones), share, 0.8), [whole, one_row_each], 400),
        ]
        for tens, ones in ((20, 20), (8, 80))
        for share in (0, 0.4, 0.8)
    ]
    return markdown(["Groups", "Correlation", "Level", "Power", "On one row of each"], rows)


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
