"""A filter made of the sum rule and Bayes' rule, learnt from one recorded run of a system.

On a linear system it is set beside the Kalman filter, which is exact there. On a nonlinear one it
is set beside a Kalman filter fitted to the same run, and a particle filter that knows the model.
Usage: python examples/filtering.py [folder for the plot]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import meanmap as mm

rng = np.random.default_rng(0)

#: The next state's mean and spread, then the observation's.
SYSTEMS = {
    "linear": (lambda x: 0.9 * x, 0.19**0.5, lambda x: x, 0.5),
    "nonlinear": (lambda x: 2 * np.sin(1.5 * x), 0.3, lambda x: x + x**2 / 2, 0.5),
}


def simulate(system, steps):
    move, drift, observe, noise = system
    states = [rng.normal()]
    while len(states) < steps:
        states.append(rng.normal(move(states[-1]), drift))
    return np.array(states), rng.normal(observe(np.array(states)), noise)


def kernel_filter(states, readings, observations):
    transition = mm.conditional_embedding(states[:-1], states[1:], rng=rng)
    sensor = mm.conditional_embedding(states, readings, rng=rng)
    belief = mm.embed(states, kernel=sensor.kernel)
    for observation in observations:
        belief = sensor.posterior(belief, observation)
        yield belief.mean()
        belief = transition.marginal(belief)


def kalman_filter(transition, sensor, observations):
    """Each model is a slope, an intercept and a noise variance."""
    (a, b, q), (c, d, r) = transition, sensor
    mean, variance = 0, 1
    for observation in observations:
        gain = variance * c / (c**2 * variance + r)
        mean, variance = mean + gain * (observation - c * mean - d), (1 - gain * c) * variance
        yield mean
        mean, variance = a * mean + b, a**2 * variance + q


def line_through(x, y):
    slope, intercept = np.polyfit(x, y, 1)
    return slope, intercept, np.var(y - slope * x)


def particle_filter(system, observations):
    move, drift, observe, noise = system
    particles = rng.normal(size=5000)
    for observation in observations:
        weights = stats.norm.pdf(observation, observe(particles), noise)
        particles = rng.choice(particles, len(particles), p=weights / weights.sum())
        yield particles.mean()
        particles = rng.normal(move(particles), drift)


figure, axes = plt.subplots(2, figsize=(10, 6), layout="constrained")
for (name, system), ax in zip(SYSTEMS.items(), axes, strict=True):
    states, readings = simulate(system, 1000)
    truth, observations = simulate(system, 100)
    filters = {"kernel filter": kernel_filter(states, readings, observations)}
    if name == "linear":
        filters["Kalman filter"] = kalman_filter((0.9, 0, 0.19), (1, 0, 0.25), observations)
    else:
        lines = line_through(states[:-1], states[1:]), line_through(states, readings)
        filters["fitted Kalman filter"] = kalman_filter(*lines, observations)
        filters["particle filter, true model"] = particle_filter(system, observations)
    ax.plot(truth, "k.", label="state")
    for label, means in filters.items():
        (line,) = ax.plot(list(means), label=label, linewidth=1)
        print(f"{name}, {label}: RMSE {np.sqrt(np.mean((line.get_ydata() - truth) ** 2)):.3f}")
    ax.set(title=name, xlabel="step")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
figure.savefig(Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "filtering.png", dpi=90)
