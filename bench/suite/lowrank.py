import meanmap as mm

from .common import normal


class Factorisation:
    params = ([(200_000, 10, 500), (20_000, 3, 200)], ["random", "greedy"])
    param_names = ("rows, columns, rank", "pivoting")

    def setup(self, shape, pivoting):
        self.x, _, self.kernel = normal(*shape[:2])

    def track_trace_error(self, shape, pivoting):
        return mm.incomplete_cholesky(
            self.x, kernel=self.kernel, rank=shape[2], pivoting=pivoting, rng=0
        ).trace_error

    def time_incomplete_cholesky(self, shape, pivoting):
        self.track_trace_error(shape, pivoting)


class Large:
    def setup(self):
        self.shallow = normal(10**6, 3)
        self.deep = normal(10**6, 10)

    def time_mmd2_bounds(self):
        x, y, kernel = self.shallow
        mm.mmd2_bounds(x, y, kernel=kernel, tol=1e-6, rng=0)

    def time_lowrank_test_65536(self):
        x, y, kernel = self.deep
        mm.mmd_test(x[:65_536], y[:65_536], kernel=kernel, rng=0)

    def time_lowrank_test_million(self):
        x, y, kernel = self.deep
        mm.mmd_test(x, y, kernel=kernel, rng=0)
