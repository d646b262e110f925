"""meanmap on Dask arrays and data frames.

Each function takes the arguments of its namesake, computes at once on Dask's current scheduler and
returns the same type. For any chunking and the same `rng`, its result is one machine's to rounding.
"""

try:
    import dask  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        "meanmap.dask needs Dask, the 'dask' extra: pip install 'dask[array,dataframe,distributed]'"
    ) from error

from .conditioning import conditional_embedding
from .independence import hsic
from .mmd import mmd2
from .testing import mmd_test

__all__ = ["conditional_embedding", "hsic", "mmd2", "mmd_test"]
