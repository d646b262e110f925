import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.metrics.pairwise import rbf_kernel

import meanmap as mm

KERNEL = mm.Gaussian(2.0)


def expected(x, y=None):
    return rbf_kernel(x, y, gamma=1 / 8)


@pytest.mark.parametrize("shape", [(1, 3001), (3001, 1), (1153, 577), (145, 2500)])
def test_many_blocks(shape, rng):
    x, y = (rng.normal(size=(n, 6)) for n in shape)
    assert_allclose(mm.gram(x, y, kernel=KERNEL), expected(x, y), atol=1e-13)
    assert_allclose(mm.gram(x, kernel=KERNEL), expected(x), atol=1e-13)


def test_rows_too_deep_for_one_panel(rng):
    x = rng.normal(size=(150, 20_000)) / 100
    assert_allclose(mm.gram(x, kernel=KERNEL), expected(x), atol=1e-13)


def test_wide_sparse_rows(rng):
    x = sparse.random_array((1300, 300), density=0.03, rng=rng, format="csr")
    spread = sparse.csr_array(
        (x.data, x.indices.astype(np.int64) * 10**8, x.indptr), (1300, 10**11)
    )
    assert_allclose(mm.gram(spread, kernel=KERNEL), expected(x), atol=1e-13)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("width", [(), (1,), (7,)])
def test_operator_and_its_transpose(width, dtype, rng):
    x, y = rng.normal(size=(401, 5)).astype(dtype), rng.normal(size=(333, 5)).astype(dtype)
    u, v = rng.normal(size=(401, *width)), rng.normal(size=(333, *width))
    k = expected(x.astype(float), y.astype(float))
    operator = pickle.loads(pickle.dumps(mm.gram_operator(x, y, kernel=KERNEL)))
    tolerance = 1e-11 if dtype == "f8" else 1e-4
    assert isinstance(operator, LinearOperator)
    assert_allclose(operator @ v, k @ v, atol=tolerance)
    assert_allclose(operator.T @ u, k.T @ u, atol=tolerance)
    assert_allclose(operator @ (1j * v + 1), k @ (1j * v + 1), atol=tolerance)
    assert_allclose(
        mm.gram_operator(x, kernel=KERNEL) @ u, expected(x.astype(float)) @ u, atol=tolerance
    )


def test_operator_in_a_scipy_solver(rng):
    x = rng.normal(size=(300, 3))
    found = eigsh(mm.gram_operator(x, kernel=KERNEL), k=3, v0=np.ones(300))[0]
    assert_allclose(found, np.linalg.eigvalsh(expected(x))[-3:])


def test_a_matrix_too_big_is_refused():
    with pytest.raises(MemoryError, match=r"5,000,000 × 5,000,000.*gram_operator"):
        mm.gram(np.zeros(5_000_000), kernel=KERNEL)
