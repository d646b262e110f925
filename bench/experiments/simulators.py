"""Posteriors of the two-moons simulator, against draws from the true one."""

import numpy as np
from scipy.spatial.distance import cdist

import meanmap as mm

from .common import markdown

DRAWS, NEAREST, FAR = 1000, 30, 0.1


def crescents(count, rng):
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, count), rng.normal(0.1, 0.01, count)
    return np.c_[radius * np.cos(angle) + 0.25, radius * np.sin(angle)]


def two_moons(parameters, rng):
    a, b = parameters.T
    return crescents(len(a), rng) + np.c_[-np.abs(a + b), b - a] / np.sqrt(2)


def true_posterior(observed, count, rng):
    """The simulator inverted, under a uniform prior on the square."""
    u, v = (observed - crescents(50 * count, rng)).T
    total = rng.choice([-1, 1], len(u)) * u
    draws = np.c_[total - v, total + v] / np.sqrt(2)
    return draws[(u <= 0) & (np.abs(draws).max(axis=1) <= 1)][:count]


def distances(draws, truth):
    """The energy distance, and the share of the draws that are far from every true one."""
    across = cdist(draws, truth)
    energy = 2 * across.mean() - cdist(draws, draws).mean() - cdist(truth, truth).mean()
    return energy, np.mean(across.min(axis=1) > FAR)


def moons_errors(n, rng):
    parameters = rng.uniform(-1, 1, (n, 2))
    simulated, observed = two_moons(parameters, rng), two_moons(rng.uniform(-1, 1, (10, 2)), rng)
    forward = mm.conditional_embedding(parameters, simulated, rng=rng)
    bayes = forward.reverse(mm.embed(rng.uniform(-1, 1, (n, 2)), kernel=forward.kernel))
    direct = mm.conditional_embedding(simulated, parameters, rng=rng)
    draws = {
        "`reverse(prior).sample`": bayes.sample(DRAWS, observed, rng),
        "a posterior's `sample`": [bayes(y).sample(DRAWS, rng=rng) for y in observed],
        "the direct embedding's `sample`": direct.sample(DRAWS, observed, rng),
        f"the nearest {NEAREST} simulations": parameters[
            cdist(observed, simulated).argsort(axis=1)[:, :NEAREST]
        ],
    }
    truths = [true_posterior(y, DRAWS, rng) for y in observed]
    return {name: np.mean(list(map(distances, own, truths)), axis=0) for name, own in draws.items()}


def experiment_two_moons():
    rows = []
    for n in (2000, 10_000):
        runs = [moons_errors(n, np.random.default_rng(seed)) for seed in range(5)]
        for name in runs[0]:
            energy, far = np.mean([run[name] for run in runs], axis=0)
            rows.append([n, name, f"{energy:.4f}", f"{far:.1%}"])
    return markdown(["Simulations", "Draws", "Energy distance", f"Over {FAR} away"], rows)
