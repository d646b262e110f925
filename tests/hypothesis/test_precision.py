"""Tied values that the two samples round differently."""

import numpy as np
import pandas as pd
import pytest

import meanmap as mm

STEPS = np.array([0.1, 0.3, 0.7, 1.0])


@pytest.mark.parametrize("call", [mm.mmd_test, mm.mmd_screen])
@pytest.mark.parametrize("rounded", [np.float32, lambda v: np.nextafter(v, 0)], ids=["32", "ulp"])
def test_rounding_is_warned_of(rng, call, rounded):
    x, y = (pd.DataFrame({"u": rng.random(300), "rate": rng.choice(STEPS, 300)}) for _ in range(2))
    y["rate"] = rounded(y["rate"])
    with pytest.warns(UserWarning, match=r"Column 'rate' has 0\.1 in x where y has 0\.[01]\d+, "):
        call(x, y, rng=0)


def test_a_reference_warns_too(rng):
    x, y = rng.choice(STEPS, (2, 300, 2))
    with pytest.warns(UserWarning, match="round both samples alike"):
        assert mm.reference(x, rng=0).compare(y.astype(np.float32)).notes


def test_what_cannot_mislead_gets_no_warning(rng):
    x, y = rng.choice(STEPS, (2, 300))
    mixed = [np.where(rng.random(300) < 0.5, own, np.float32(own)) for own in (x, y)]
    seconds = [rng.integers(0, 2, 300) + start for start in (1.7e9 - 1, 1.7e9 + 1)]
    continuous = rng.normal(size=300), rng.normal(size=300).astype(np.float32)
    for pair in (mixed, seconds, continuous, (x, y + 1e-4)):
        assert not mm.mmd_test(*pair, rng=0).notes
    assert mm.mmd_test(x, np.float32(y), kernel=mm.Gaussian(0.3), rng=0).pvalue > 0.05
