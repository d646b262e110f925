"""Two samples, given a context."""

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from helpers.watched import at_most

FEW = {"n_resamples": 99, "rng": 0}
pytestmark = pytest.mark.filterwarnings("ignore:Rows with no overlap")


def shifted(rng, n=150, noise=0.5):
    zx, zy = rng.normal(0, 1, n), rng.normal(0.8, 1, n)
    return (
        np.tanh(zx) * 2 + rng.normal(0, 0.5, n),
        np.tanh(zy) * 2 + rng.normal(0, noise, n),
        zx,
        zy,
    )


def test_a_shifted_context_alone_is_no_difference(rng):
    draws = [shifted(rng) for _ in range(60)]
    assert all(mm.mmd_test(x, y, **FEW).pvalue <= 0.05 for x, y, *_ in draws[:5])
    pvalues = [mm.mmd_test(x, y, given=z, **FEW).pvalue for x, y, *z in draws]
    assert np.sum(np.less_equal(pvalues, 0.05)) <= at_most(0.05, 60)


def test_it_sees_a_change_at_equal_contexts(rng):
    x, y, *z = shifted(rng, noise=1.2)
    assert mm.mmd_test(x, y, given=z, **FEW).pvalue == 0.01


def test_simpsons_paradox(rng):
    """The pooled samples have one law, but each shop's has moved."""
    level, shop = rng.integers(2, size=(2, 200)), np.array(["north", "south"])
    x, y = 2 * level + rng.normal(size=(2, 200))
    given = pd.DataFrame({"shop": shop[level[0]]}), pd.DataFrame({"shop": shop[1 - level[1]]})
    assert mm.mmd_test(x, y, given=given, **FEW).pvalue == 0.01
    assert mm.mmd_test(x, y, **FEW).pvalue > 0.05


def test_rows_without_overlap_are_counted_and_left_out(rng):
    zx, zy = rng.uniform(size=200), np.r_[rng.uniform(size=160), rng.uniform(5, 6, 40)]
    x, y = rng.normal(size=200), rng.normal(size=200) + 9 * (zy > 2)
    with pytest.warns(UserWarning, match="0 of x and 40 of y"):
        result = mm.mmd_test(x, y, given=(zx, zy), **FEW)
    assert (result.unmatched, result.sizes) == ((0, 40), (200, 160))
    assert result.pvalue > 0.05


def test_labels_and_small_clusters_that_one_side_lacks(rng):
    x, y = rng.normal(size=(2, 300))
    zx, zy = rng.choice(["a", "b"], 300), np.r_[rng.choice(["a", "b"], 290), ["c"] * 10]
    assert mm.mmd_test(x, y, given=(zx, zy), **FEW).unmatched == (0, 10)
    zx, zy = rng.uniform(size=300), np.r_[rng.uniform(size=294), [9] * 6]
    assert mm.mmd_test(x, y, given=(zx, zy), **FEW).unmatched == (0, 6)


def test_unequal_shares_still_overlap(rng):
    given = [rng.choice(list("abc"), 500, p=p) for p in ([0.6, 0.3, 0.1], [0.1, 0.3, 0.6])]
    tables = tuple(pd.DataFrame({"shop": own, "hour": rng.uniform(size=500)}) for own in given)
    assert mm.mmd_test(*rng.normal(size=(2, 500)), given=tables, **FEW).unmatched == (0, 0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda zx, zy: (zx, zy + 50), "hardly overlap"),
        (lambda zx, zy: (zx, zy[1:]), "context of y"),
        (lambda zx, zy: zx, "given must be a pair"),
    ],
)
def test_refusals(rng, given, message):
    x, y, *z = shifted(rng)
    with pytest.raises((ValueError, TypeError), match=message):
        mm.mmd_test(x, y, given=given(*z))
