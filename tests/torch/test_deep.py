"""The test that trains its kernel."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse, stats
from torch import nn

import meanmap as mm

QUICK = {"steps": 8, "n_resamples": 99, "rng": 0}
NULLS = {
    "normal": lambda rng: (rng.normal(size=(20, 6)), rng.normal(size=(20, 6))),
    "skewed and uneven": lambda rng: (rng.lognormal(0, 2, (12, 2)), rng.lognormal(0, 2, (60, 2))),
    "tied": lambda rng: (rng.poisson(0.5, 30), rng.poisson(0.5, 21)),
}


def crossed(rng, n, d=8):
    """In y the first two columns are correlated, with either sign. The margins agree."""
    x, y = rng.normal(size=(2, n, d))
    y[:, 1] = 0.9 * rng.choice([-1, 1], n) * y[:, 0] + 0.19**0.5 * y[:, 1]
    return x, y


@pytest.mark.parametrize("name", NULLS)
def test_level(name, rng):
    pvalues = [
        mm.torch.deep_kernel_test(*NULLS[name](rng), **QUICK | {"rng": rng}).pvalue
        for _ in range(80)
    ]
    assert np.sum(np.array(pvalues) <= 0.2) <= stats.binom.isf(1e-3, 80, 0.2)


def test_training_finds_what_no_bandwidth_does(rng):
    samples = [crossed(rng, 1500) for _ in range(3)]
    trained, untrained = (
        [mm.torch.deep_kernel_test(*pair, steps=steps, rng=0).pvalue for pair in samples]
        for steps in (100, 0)
    )
    assert max(trained) < 0.01 < np.median(untrained)


def test_the_result_speaks_of_the_rows_as_given(rng, tmp_path):
    x, y = rng.normal(size=(100, 2)), rng.normal(size=(80, 2))
    y[60:, 0] += 6
    x[3] = np.nan
    result = mm.torch.deep_kernel_test(x, y, nan_policy="omit", train_size=0.4, **QUICK)
    assert (result.sizes, result.exact, result.pvalue) == ((59, 48), True, 0.01)
    assert "40 other rows of x and 32 of y" in " ".join(result.notes)
    assert result.typical_rows(3)[1].min() >= 60
    assert result.witness([[6.0, 0.0]]) < 0 < result.witness([[0.0, 0.0]])
    copy = pickle.loads(pickle.dumps(result))
    assert_allclose(mm.gram(y, kernel=copy.kernel), mm.gram(y, kernel=result.kernel))
    with pytest.warns(UserWarning, match="learnt from some of these rows"):
        assert not mm.mmd_test(x[4:], y, kernel=result.kernel).exact
    assert mm.mmd_test(x[4:] + 1, y + 1, kernel=result.kernel).exact
    with pytest.raises(TypeError, match="DeepKernel, which cannot be saved"):
        mm.save(result, tmp_path / "result.meanmap")


def test_a_seed_fixes_it_and_pytorchs_state_stays(rng):
    x, y = crossed(rng, 40)
    state = torch.get_rng_state()
    first = mm.torch.deep_kernel_test(x, y, **QUICK)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(1)
    with torch.inference_mode():
        second = mm.torch.deep_kernel_test(torch.tensor(x), sparse.csr_array(y).toarray(), **QUICK)
    third = mm.torch.deep_kernel_test(sparse.csr_array(x), y, **QUICK)
    assert tuple(first) == tuple(second) == pytest.approx(tuple(third))


def test_a_copy_of_the_network_is_trained(rng):
    x, y = torch.tensor(rng.random((2, 60, 1, 4, 4)), requires_grad=True)
    network = nn.Sequential(
        nn.utils.spectral_norm(nn.Conv2d(1, 2, 3)), nn.BatchNorm2d(2), nn.Dropout(0.1), nn.Flatten()
    )
    before = pickle.loads(pickle.dumps(network.state_dict()))
    result = mm.torch.deep_kernel_test(x, y**3, network=network, **QUICK)
    assert result.pvalue == 0.01
    assert all(torch.equal(before[name], value) for name, value in network.state_dict().items())
    assert not result.kernel.network.training


def test_tables_are_matched_by_name_and_label(rng):
    def table(shares):
        kinds = rng.choice(["u", "v", "w"], 120, p=shares)
        return pd.DataFrame({"kind": kinds, "size": rng.normal(size=120)})

    x, y = table([0.8, 0.1, 0.1]), table([0.1, 0.1, 0.8])
    result = mm.torch.deep_kernel_test(x, y[["size", "kind"]], **QUICK)
    assert result.pvalue == 0.01
    rows = pd.DataFrame({"size": [0.0, 0.0], "kind": ["w", "u"]})
    whole = mm.gram(rows, x, kernel=result.kernel)
    assert_allclose(mm.gram(rows[1:], x[::-1], kernel=result.kernel), whole[1:, ::-1], atol=1e-5)
    assert result.witness(rows)[0] < 0 < result.witness(rows)[1]


def test_constant_rows_do_not_differ():
    assert mm.torch.deep_kernel_test(np.ones((37, 3)), np.ones((50, 3)), **QUICK).pvalue == 1


ROWS = np.arange(40.0).reshape(20, 2)
TEXT = [f"a sentence with the number {i} in the middle of it" for i in range(40)]


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (ROWS[:5], ROWS, {}, "2 rows of x to train on and 3 to test"),
        (ROWS, ROWS, {"train_size": 10}, "share between 0 and 1"),
        (ROWS, ROWS, {"steps": -1}, "steps must be at least 0"),
        (ROWS, ROWS, {"network": torch.tanh}, "must be a torch.nn.Module"),
        (ROWS, ROWS, {"network": nn.Threshold(5, torch.nan)}, "features that are not finite"),
        (ROWS, torch.ones(9, 2, device="meta"), {}, "y must be on the CPU"),
        (np.ones((9, 2, 3)), np.ones((9, 3, 2)), {}, r"shape \(2, 3\), but those of y \(3, 2\)"),
        (TEXT[:20], TEXT[20:], {}, "takes numbers and categories"),
        (["a", "b"] * 9, ["a", "b"] * 9, {"network": nn.Identity()}, "your network takes numbers"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mm.torch.deep_kernel_test(x, y, **options)
