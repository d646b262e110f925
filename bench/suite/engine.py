import meanmap as mm

from .common import normal


class MMD:
    params = (
        [(50, 10), (10_000, 10), (10_007, 10), (10_000, 100), (4000, 768)],
        ["float64", "float32"],
    )
    param_names = ("shape", "dtype")

    def setup(self, shape, dtype):
        self.x, self.y, self.kernel = normal(*shape, dtype)

    def time_mmd2(self, shape, dtype):
        mm.mmd2(self.x, self.y, kernel=self.kernel)


class Consumers:
    def setup(self):
        self.x, self.y, self.kernel = normal(10_000, 10)
        self.clusters = self.x + 1e6 * (self.y[:, :1] > 0)

    def time_gram(self):
        mm.gram(self.x, self.y, kernel=self.kernel)

    def time_gram_operator(self):
        mm.gram_operator(self.x, kernel=self.kernel) @ self.y

    def time_mmd2_by_differences(self):
        mm.mmd2(self.clusters, self.clusters, kernel=self.kernel)

    def time_mmd_test(self):
        mm.mmd_test(self.x[:2000], self.y[:2000], kernel=self.kernel, rng=0)

    def time_default_test(self):
        mm.mmd_test(self.x[:2000], self.y[:2000], rng=0)


class Memory:
    timeout = 300

    def setup(self):
        self.x, self.y, self.kernel = normal(100_000, 10)

    def peakmem_mmd2(self):
        mm.mmd2(self.x, self.y, kernel=self.kernel)

    def peakmem_mmd_test(self):
        mm.mmd_test(
            self.x[:25_000], self.y[:25_000], kernel=self.kernel, method="permutation", rng=0
        )


def timeraw_import():
    return "import meanmap"
