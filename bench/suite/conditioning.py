import numpy as np

import meanmap as mm

from .common import normal


def regression(n, d):
    """Training pairs and a kernel, then 1,000 queries with their true means."""
    x, others, kernel = normal(n, d)
    means = [np.sin(2 * rows.sum(axis=1) / np.sqrt(d)) for rows in (x, others[:1000])]
    return x, means[0] + 0.3 * others[:, 0][::-1], kernel, others[:1000], means[1]


class Conditioning:
    timeout = 300

    def setup(self):
        self.x, self.y, self.kernel, *_ = regression(10**6, 10)

    def time_exact_fit(self):
        mm.conditional_embedding(
            self.x[:8000], self.y[:8000], kernel=self.kernel, ridge=1e-6, rank=None
        )

    def time_low_rank_fit(self):
        mm.conditional_embedding(self.x, self.y, kernel=self.kernel, ridge=1e-6, rank=300, rng=0)

    def time_tuned_fit(self):
        mm.conditional_embedding(self.x[:100_000], self.y[:100_000], rng=0)

    def time_conditional_test(self):
        mm.hsic_test(self.x[:2000, 0], self.y[:2000], given=self.x[:2000, 1:6], rng=0)
