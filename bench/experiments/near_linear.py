"""Ways to test large samples, by power and by time."""

import numpy as np

import meanmap as mm

from .common import markdown, on_one_core, pvalue_of, rejections

RESAMPLES = 199


def compress_then_test(kernel, g):
    from ..races.lowrank import compress_then_test as rejects

    return lambda x, y, rng: 0 if rejects(x, y, kernel, int(rng.integers(2**31)), g) else 1


def smooth(n, d):
    """A change of scale, under a kernel of the median width."""

    def draw(rng):
        x, y = rng.normal(size=(2, n, d))
        return x, y * (1 + 4.5 / np.sqrt(n * d) * (d / 2) ** 0.25)

    return draw, mm.Gaussian(np.sqrt(2 * d))


def fine(n, d):
    """Sixty-four clusters that each move a little, under a kernel of their size."""
    centres, directions = np.random.default_rng(d).normal(size=(2, 64, d))
    moves = directions * 14 / np.sqrt(n)

    def draw(rng):
        first, second = rng.integers(0, 64, (2, n))
        return 30 * centres[first] + rng.normal(size=(n, d)), 30 * centres[second] + moves[
            second
        ] + rng.normal(size=(n, d))

    return draw, mm.Gaussian(np.sqrt(2 * d))


def power_and_time(draw, test, repetitions):
    times = []

    def timed(*samples, rng):
        pvalue, taken = on_one_core(test, *samples, rng=rng)
        times.append(taken)
        return pvalue

    power = rejections(draw, [timed], repetitions)[0]
    return f"{power:.2f} in {np.median(times):.2g} s"


def compare(n, contenders, repetitions):
    rows = []
    for problem in (smooth, fine):
        for d in (2, 10, 100):
            draw, kernel = problem(n, d)
            tests = contenders(kernel)
            rows.append(
                [
                    f"{problem.__name__}, d = {d}",
                    *(power_and_time(draw, test, repetitions) for test in tests.values()),
                ]
            )
    return markdown(["Difference", *tests], rows)


def ours(kernel, **options):
    return pvalue_of(mm.mmd_test, kernel=kernel, n_resamples=RESAMPLES, **options)


def experiment_kinds_of_features():
    def contenders(kernel):
        return {
            **{f"{r} pivots": ours(kernel, method="lowrank", rank=r) for r in (256, 1024)},
            **{
                f"{r} Fourier features": ours(kernel, method="fourier", rank=r) for r in (256, 1024)
            },
            **{f"compression, g = {g}": compress_then_test(kernel, g) for g in (0, 1)},
        }

    return compare(16_384, contenders, 40)


def experiment_methods():
    return compare(
        8192, lambda k: {f"`{m}`": ours(k, method=m) for m in ("permutation", "lowrank")}, 40
    )


def experiment_large_samples():
    kernel = mm.Gaussian(np.sqrt(20))
    test = pvalue_of(mm.mmd_test, kernel=kernel)

    def normals(n, shift=0.0, scale=1.0):
        return lambda rng: (rng.normal(size=(n, 10)), rng.normal(shift, scale, (n, 10)))

    shifted = rejections(normals(65_536, shift=0.0065), [test, compress_then_test(kernel, 2)], 60)
    scaled = rejections(normals(100_000, scale=1.01), [test], 100, level=0.01)
    return markdown(
        ["Problem", "meanmap", "Compress-then-test, g = 2"],
        [
            ["65,536 a side, every mean moved by 0.0065, p ≤ 0.05, 60 draws", *shifted],
            ["100,000 a side, scale 1.01, p ≤ 0.01, 100 draws", *scaled, "not run"],
        ],
    )
