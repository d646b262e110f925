"""Likelihood-free inference, beside rejection sampling on the same 2,000 simulations.

The simulator is a moving average of order two, y[t] = e[t] + a e[t - 1] + b e[t - 2], summarised
by five autocovariances. Both methods estimate the posterior mean of (a, b) for 300 new series.
Usage: python examples/simulator.py
"""

import numpy as np
from scipy.spatial.distance import cdist

import meanmap as mm

rng = np.random.default_rng(0)


def draw_parameters(count):
    return rng.uniform([-1, 0], [1, 1], (count, 2))


def simulate(parameters):
    e = rng.normal(size=(len(parameters), 202))
    y = e[:, 2:] + parameters[:, :1] * e[:, 1:-1] + parameters[:, 1:] * e[:, :-2]
    return np.column_stack([np.mean(y[:, lag:] * y[:, : 200 - lag], axis=1) for lag in range(5)])


def report(name, estimates):
    print(f"{name:42} RMSE {np.sqrt(np.mean((estimates - truth) ** 2)):.3f}")


parameters, truth = draw_parameters(2000), draw_parameters(300)
summaries, observed = simulate(parameters), simulate(truth)

posterior = mm.conditional_embedding(summaries, parameters, rng=rng)
report("conditional embedding", posterior.mean(observed))
nearest = cdist(observed, summaries, "seuclidean").argsort(axis=1)
for kept in (10, 20, 100):
    report(f"rejection, keeping the nearest {kept}", parameters[nearest[:, :kept]].mean(axis=1))

low, high = posterior.quantile([0.05, 0.95], observed, column=0).T
covered = (low <= truth[:, 0]) & (truth[:, 0] <= high)
print(f"90% intervals for a hold it {covered.mean():.0%} of the time")

# Bayes' rule changes the prior with no new simulations.
simulator = mm.conditional_embedding(parameters, summaries, rng=rng)
prior = mm.embed(rng.uniform([0, 0.3], [1, 0.7], (1000, 2)), kernel=simulator.kernel)
truth = prior.sample(300, rng=rng)
observed = simulate(truth)
report("a narrower prior, ignored", posterior.mean(observed))
report("a narrower prior, by Bayes' rule", simulator.reverse(prior).mean(observed))
