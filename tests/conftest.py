import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which are not part of the repository."""
    folder = Path(os.environ.get("MEANMAP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("MEANMAP_DATA does not name a folder of data sets")
    return folder


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def small_blocks(monkeypatch):
    """Several blocks, and trees of several levels, from few rows."""
    from meanmap.dask import partitioned, tasks

    monkeypatch.setattr(partitioned, "PAIRED_EDGE", 4)
    monkeypatch.setattr(partitioned, "STREAMED_ROWS", 700)
    monkeypatch.setattr(tasks, "FAN_IN", 3)
