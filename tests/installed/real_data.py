"""An installed meanmap on the Wisconsin breast cancer data, whose file is the argument."""

import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import meanmap as mm

assert Path(mm.__file__).is_relative_to(sys.prefix)

table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
cells, benign = table[:, :-1] / table[:, :-1].std(axis=0), table[:, -1] == 1
kernel = mm.Gaussian().resolve(cells)
gram = np.exp(-cdist(cells, cells, "sqeuclidean") / (2 * kernel.bandwidth**2))
weights = np.where(benign, 1 / benign.sum(), -1 / (~benign).sum())

assert_allclose(mm.gram(cells, kernel=kernel), gram, atol=1e-12)
assert_allclose(mm.gram(cells.astype(np.float32), kernel=kernel), gram, atol=1e-5)
assert_allclose(
    mm.mmd2(cells[benign], cells[~benign], kernel=kernel, estimator="biased"),
    weights @ gram @ weights,
)
assert mm.mmd_test(cells[benign], cells[~benign], n_resamples=99, rng=0).pvalue == 0.01
assert mm.hsic_test(cells, benign, kernel=mm.Gaussian(), n_resamples=99, rng=0).pvalue == 0.01

low_rank = mm.incomplete_cholesky(cells, kernel=kernel, rank=50, rng=0)
assert_allclose(low_rank.trace_error, 1 - (low_rank.factor**2).sum() / len(cells))
assert mm.gram(["benign"], ["malignant"], kernel=mm.Spectrum(2, False)) == 8

print(mm._native.isa)
