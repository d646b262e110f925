"""Screens of very many columns, which keep only a tally of their resamples."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import meanmap as mm
from helpers.reference import peak_growth
from meanmap import _runtime
from meanmap._hypothesis import pvalues
from meanmap._hypothesis.pvalues import Resampled, Stack, judge_each


@pytest.mark.parametrize("at_once", [1, 7, 60])
@pytest.mark.parametrize("levels", [3, 10**6])
def test_tallies_give_the_plain_step_down(at_once, levels, rng):
    values = 1.0 * rng.integers(levels, size=(60, 200))
    values[:10, 0] += levels * rng.random(10)
    values[20:24], values[30] = values[5], 0
    scores = Resampled(values, np.zeros(60), False).ranks_and_scores()[1]
    observed = scores[:, 0]
    steps = np.array([np.mean(scores[observed <= s].max(axis=0) >= s - 1e-9) for s in observed])
    stack = Stack(tallied=True)
    for part in np.split(values, range(at_once, 60, at_once)):
        stack.add(Resampled(part, np.zeros(len(part)), False))
    found = judge_each(stack.result())
    assert_array_equal(found.pvalues, np.mean(values >= values[:, :1], axis=1))
    assert_array_equal(found.adjusted_pvalues, [steps[observed >= s].max() for s in observed])


@pytest.mark.parametrize(
    "screen",
    [
        lambda x: mm.mmd_screen(x[:25], x[25:] + np.linspace(0, 1, 40), rng=0),
        lambda x: mm.hsic_screen(x, x[:, :3].sum(axis=1), rng=0),
        lambda x: mm.hsic_screen(x[:, :12].cumsum(axis=1), rng=0),
    ],
)
def test_the_batches_change_nothing(screen, rng, monkeypatch):
    whole = screen(x := rng.normal(size=(50, 40)))
    monkeypatch.setattr(pvalues, "_SCREENED_AT_ONCE", 3000)
    batched = screen(x)
    assert_allclose(batched.scores, whole.scores, atol=1e-9)
    assert_array_equal(batched.adjusted_pvalues, whole.adjusted_pvalues)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("call", ["mmd_screen(x[:10], x[10:]", "hsic_screen(x, x[:, 0]"])
def test_the_resamples_are_not_all_held(call):
    """They would take 80 MB, and over four times that to rank."""
    setup = "x = np.random.default_rng(0).integers(3, size=(20, 1000))"
    assert peak_growth(setup, f"mm.{call}, n_resamples=9999)") < 230e6


def test_a_refusal_names_its_cause(monkeypatch):
    monkeypatch.setattr(_runtime, "available_memory", lambda: 1e9)
    x = np.random.default_rng(0).normal(size=(20, 20_000))
    with pytest.raises(MemoryError, match=r"199,990,000 pairs of columns .* pass y"):
        mm.hsic_screen(x)
    with pytest.raises(MemoryError, match="n_resamples=100000000"):
        mm.mmd_screen(x[:10, :5], x[10:, :5], n_resamples=10**8)
