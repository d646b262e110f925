"""Rows that a shuffle orders by chance, and partitions that see too little of a column."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import meanmap as mm

KEYS = pd.DataFrame({"k": range(50), "z": 0})
REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("k"),
    "sort_values": lambda frame: frame.sort_values("k"),
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, 5), on="k"),
    "set_index": lambda frame: frame.set_index("k", drop=False),
}
OPTIONS = {"kernel": mm.Gaussian(1.0), "estimator": "normalized"}


@pytest.fixture(params=REORDERINGS)
def shuffled(request, rng):
    """A frame whose columns a and b are equal, so that their normalised HSIC is 1."""
    a = rng.normal(size=400)
    frame = pd.DataFrame({"a": a, "b": a, "k": rng.integers(0, 50, 400)})
    return REORDERINGS[request.param](dd.from_pandas(frame, 8))


@pytest.mark.parametrize("hsic", [mm.hsic, mm.dask.hsic], ids=["local", "dask"])
class TestPairs:
    def test_stay_together(self, hsic, shuffled):
        s, values, kept = shuffled, shuffled[["a", "b"]].values, shuffled.persist()
        for x, y in [
            (s.a, s.b),
            (s.a.map_partitions(np.negative), s[s.k >= 0].b),
            (values[:, 0], values[:, 1]),
            (kept[["a"]].values, kept.b.values),
        ]:
            assert hsic(x, y, **OPTIONS) == pytest.approx(1)

    def test_or_are_refused(self, hsic, shuffled):
        for x in (shuffled[["a"]].values, shuffled.a):
            with pytest.raises(ValueError, match=r"x and y each come from a Dask shuffle.*persist"):
                hsic(x, shuffled.b.values, **OPTIONS)


def test_labels_that_could_leave_their_rows_are_refused(shuffled):
    x, labels = shuffled.a.values, shuffled.k.values
    for module in (mm, mm.dask):
        with pytest.raises(ValueError, match="persist"):
            module.mmd2(x, x, weights=(labels, None))
        with pytest.raises(ValueError, match="persist"):
            module.hsic_test(x, x, strata=labels)


def test_samples_that_are_not_paired_may_each_be_shuffled(shuffled):
    x, y = shuffled.a.values, shuffled.b.values
    for module in (mm, mm.dask):
        assert module.mmd2(x, y, kernel=mm.Linear(), estimator="biased") == pytest.approx(0)


def test_one_word_among_dates_makes_text_of_every_partition(rng):
    days = [f"2024-01-0{day}" for day in rng.integers(1, 9, 200)]
    frame = pd.DataFrame({"day": days, "since": days, "u": rng.normal(size=200)})
    frame.loc[[70, 190], "day"] = "unknown"
    x, y = frame[:100], frame[100:]
    spread = mm.dask.mmd_test(dd.from_pandas(x, 4), dd.from_pandas(y, 4), rng=0)
    assert spread.columns == {"day": "category", "since": "date", "u": "number"}
    assert spread.statistic == pytest.approx(mm.mmd_test(x, y, rng=0).statistic)


def test_integers_that_would_be_constant_are_named():
    ids = dd.from_pandas(pd.DataFrame({"id": 2**60 + np.arange(40)}), 2)
    with pytest.raises(ValueError, match="column 'id' of x has numbers too close together"):
        mm.dask.mmd2(ids, ids + 20)
