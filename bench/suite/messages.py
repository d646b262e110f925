import numpy as np

import meanmap as mm


def noisy_waves(shape):
    rng, wave = np.random.default_rng(0), np.tensordot([0.11, 0.07], np.indices(shape), 1).ravel()
    hidden = np.sin(wave + rng.normal(0, 0.2, wave.size))
    return hidden, hidden + rng.uniform(-1, 1, wave.size), mm.bp.grid_edges(shape)


def learnt_field(shape, states):
    options = {"kernels": mm.Gaussian(0.2), "ridge": 1e-4, "leaf_exponent": 1}
    return mm.bp.learn_field(
        *noisy_waves(shape), states=states, message_exponent=0.4, rng=0, **options
    )


class Field:
    params = (32, 64)
    param_names = ("states",)

    def setup(self, states):
        self.field = learnt_field((86, 107), states)
        _, self.observed, self.edges = noisy_waves((200, 200))

    def time_infer(self, states):
        self.field.infer(self.observed, self.edges, iterations=10)

    peakmem_infer = time_infer


class Tree:
    def setup(self):
        x, e, f = np.random.default_rng(0).normal(size=(3, 10_000))
        self.evidence = {"left": x + e, "right": x + f}
        self.samples, self.edges = {"x": x, **self.evidence}, [("x", "left"), ("x", "right")]
        self.tree = mm.bp.learn_tree(self.samples, self.edges, rng=0)

    def time_learn(self):
        mm.bp.learn_tree(self.samples, self.edges, rng=0)

    def time_infer(self):
        self.tree.infer(self.evidence)["x"].mean()
