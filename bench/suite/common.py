import numpy as np

import meanmap as mm


def normal(n, d, dtype="float64"):
    """Two standard normal samples, and a Gaussian kernel of about the median width."""
    x, y = np.random.default_rng(0).standard_normal((2, n, d), dtype)
    return x, y, mm.Gaussian(np.sqrt(2 * d))


def normal_bags(count, rows, d):
    """Bags of standard normal rows, and the same kernel."""
    x, _, kernel = normal(count * rows, d)
    return np.split(x, count), kernel
