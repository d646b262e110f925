"""A test that trains its kernel on half of the rows, beside the default test on all of them."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import meanmap as mm

from .common import main, over_seeds, split_digits, table
from .digits import train_generator

LEVEL, REPETITIONS = 0.05, 20


def blobs(n, correlation, rng):
    """A 3 × 3 grid of unit Gaussians, 10 apart. In y their two columns are correlated."""
    x, y = rng.normal(size=(2, n, 2))
    y[:, 1] = correlation * y[:, 0] + np.sqrt(1 - correlation**2) * y[:, 1]
    return [z + 10 * rng.integers(3, size=z.shape) for z in (x, y)]


def digits(n, held_out, draw, rng):
    """Held-out digits against generated ones, or against others that were held out."""
    real = rng.permutation(held_out.numpy())
    return real[:n], real[n : 2 * n] if draw is None else draw(n).numpy()


def run(seed, steps, repetitions):
    (real, _), (held_out, _) = split_digits(seed)
    draw = train_generator(real, steps)
    problems = {
        "blobs that agree, 300 a side": partial(blobs, 300, 0),
        "real digits on both sides, 200": partial(digits, 200, held_out, None),
        "blobs, correlation 0.8, 300": partial(blobs, 300, 0.8),
        "blobs, correlation 0.5, 1,000": partial(blobs, 1000, 0.5),
        "real against generated digits, 100": partial(digits, 100, held_out, draw),
        "real against generated digits, 300": partial(digits, 300, held_out, draw),
    }
    rng, tests = np.random.default_rng(seed), (mm.torch.deep_kernel_test, mm.mmd_test)

    def rejects(x, y):
        return [test(x, y, rng=rng).pvalue <= LEVEL for test in tests]

    return {
        name: np.mean([rejects(*problem(rng)) for _ in range(repetitions)], axis=0)
        for name, problem in problems.items()
    }


def report(seeds, steps=3000, repetitions=REPETITIONS):
    runs = over_seeds(run, seeds, steps, repetitions)
    rates = {name: np.mean([r[name] for r in runs], axis=0) for name in runs[0]}
    figure, ax = plt.subplots(figsize=(8, 3.4), layout="constrained")
    ax.axvline(LEVEL, color="gray", linestyle=":")
    for i, (label, marker) in enumerate([("deep_kernel_test", "o"), ("mmd_test", "x")]):
        ax.plot([rate[i] for rate in rates.values()], list(rates), marker, label=label)
    ax.set(xlabel="share of tests that reject at the 5% level", xlim=(-0.03, 1.03))
    ax.invert_yaxis()
    ax.legend()
    rows = [[name, *(f"{share:.2f}" for share in rate)] for name, rate in rates.items()]
    return table(["Samples", "`deep_kernel_test`", "`mmd_test`"], rows), figure


if __name__ == "__main__":
    main(report, "critic_trained_test")
