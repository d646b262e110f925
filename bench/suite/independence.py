import numpy as np

import meanmap as mm

from .common import normal


class Independence:
    timeout = 300

    def setup(self):
        self.x, self.y, self.kernel = normal(10**6, 4)

    def time_hsic_test(self):
        mm.hsic_test(self.x[:2000], self.y[:2000], kernel=self.kernel, rng=0)

    def time_hsic_test_default(self):
        mm.hsic_test(self.x[:2000], self.y[:2000], rng=0)

    def time_mmd_test_default(self):
        mm.mmd_test(self.x[:2000], self.y[:2000], rng=0)

    def peakmem_hsic(self):
        mm.hsic(self.x[:100_000], self.y[:100_000], kernel=self.kernel)

    def peakmem_lowrank_hsic_test(self):
        mm.hsic_test(self.x, self.y, rng=0)


class Text:
    def setup(self):
        rng = np.random.default_rng(0)
        words = ["".join(rng.choice(list("etaoinshrdlu"), n)) for n in rng.integers(2, 9, 5000)]
        self.texts = [" ".join(words[i] for i in rng.zipf(1.3, 100) % 5000) for _ in range(2000)]

    def time_spectrum(self):
        mm.gram(self.texts, kernel=mm.Spectrum(10))

    def time_bag_of_words(self):
        mm.gram(self.texts, kernel=mm.BagOfWords())
