"""References of Dask collections are those of one machine, and stream their rows."""

import weakref

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from helpers.partitions import chunked
from helpers.watched import days_of_orders

DAILY = {"time": "time", "period": "day", "rng": 0}
pytestmark = pytest.mark.usefixtures("small_blocks")


@pytest.fixture(autouse=True)
def _here():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_fit_and_track(rng):
    before, after = days_of_orders(rng, 20, rows=250), days_of_orders(rng, 6, 20, rows=250)
    after.loc[1300:, "shop"] = "web"
    after.loc[:99, "goods"] = np.nan
    ref = mm.dask.reference(dd.from_pandas(before, npartitions=7), **DAILY)
    found = pd.DataFrame(ref.track(dd.from_pandas(after, npartitions=4)).to_dict())
    expected = pd.DataFrame(mm.reference(before, **DAILY).track(after).to_dict())
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


def test_arrays(rng):
    x, y = rng.normal(size=(2, 5000, 3))
    found = mm.dask.reference(chunked(x), rng=0).compare(chunked(y + 0.1))
    assert found.mmd2 == pytest.approx(mm.reference(x, rng=0).compare(y + 0.1).mmd2)


def test_few_partitions_are_held_at_once():
    alive, most = weakref.WeakValueDictionary(), []

    def day(i):
        rows = days_of_orders(np.random.default_rng(i), 1, i, rows=300)
        alive[len(most)] = rows
        most.append(len(alive))
        return rows

    frame = dd.from_delayed([dask.delayed(day)(i) for i in range(60)], meta=day(0)[:0])
    assert len(mm.dask.reference(frame, **DAILY).track(frame)) == 60
    assert max(most) <= 12
