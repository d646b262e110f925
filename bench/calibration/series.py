"""Families of stationary series. Each gives a function from a length to such a series."""

import numpy as np
from scipy import signal

from .laws import between, labels, pick

BURN_IN = 400


def filtered(rng, poles, zeros=(1,), d=1):
    """Filtered noise, with unit variance."""
    spread = np.linalg.norm(signal.lfilter(zeros, poles, np.eye(1, 2000)[0]))

    def draw(n):
        noise = rng.normal(size=(n + BURN_IN, d))
        return signal.lfilter(zeros, poles, noise, axis=0)[BURN_IN:] / spread

    return draw


def autoregression(rng):
    return filtered(rng, [1, -rng.uniform(0, 0.95)])


def several_columns(rng):
    return filtered(rng, [1, -rng.uniform(0, 0.95)], d=rng.integers(2, 11))


def three_slow_columns(rng):
    return filtered(rng, [1, -0.9], d=3)


def hidden_level(rng):
    """A slow level under noise."""
    level, share = filtered(rng, [1, -rng.uniform(0.5, 0.95)]), rng.uniform(0.2, 0.8)
    return lambda n: np.sqrt(share) * level(n) + np.sqrt(1 - share) * rng.normal(size=(n, 1))


def volatility(rng):
    level, strength = filtered(rng, [1, -rng.uniform(0.5, 0.95)]), rng.uniform(0.3, 1)
    return lambda n: np.exp(strength * level(n)) * rng.normal(size=(n, 1))


def moving_average(rng):
    return filtered(rng, [1], np.ones(round(between(rng, 2, 20))), d=rng.integers(1, 4))


def cycles(rng):
    radius, angle = rng.uniform(0.5, 0.95), 2 * np.pi / between(rng, 4, 30)
    return filtered(rng, [1, -2 * radius * np.cos(angle), radius**2])


def seasons(rng):
    period = pick(rng, (4, 7, 12))
    return filtered(rng, np.r_[1, np.zeros(period - 1), -rng.uniform(0.2, 0.7)])


def sticky_labels(rng):
    level, count = filtered(rng, [1, -rng.uniform(0, 0.95)]), rng.integers(2, 6)
    return lambda n: np.asarray(labels(level(n)[:, 0], count))


def bursts_of_counts(rng):
    level, rate = filtered(rng, [1, -rng.uniform(0, 0.95)]), between(rng, 0.5, 30)
    return lambda n: rng.poisson(rate * np.exp(level(n)))


def long_memory(rng, hurst=None):
    """Fractional Gaussian noise, by circulant embedding."""
    power = 2 * (hurst or rng.uniform(0.7, 0.9))

    def draw(n):
        k = np.arange(n + 1.0)
        covariances = ((k + 1) ** power - 2 * k**power + np.abs(k - 1) ** power) / 2
        roots = np.sqrt(np.fft.rfft(np.r_[covariances, covariances[-2:0:-1]]).real)
        return np.fft.irfft(roots * np.fft.rfft(rng.normal(size=2 * n)))[:n]

    return draw
