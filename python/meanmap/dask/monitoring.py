"""A reference from rows that do not fit in memory."""

from __future__ import annotations

from typing import Any

from .._monitoring import reference as local
from .._types import Data
from .namesake import namesake


@namesake(local.reference)
def reference(x: Data, **options: Any) -> local.Reference:
    """`meanmap.reference` on a Dask array or frame. The same `rng` gives one machine's reference.

    Its `compare` and `track` take Dask collections too, as those of any reference do.

    No partition stays in memory: each is computed anew for each of up to seven passes. So persist
    a collection that is costly and fits, and one whose rows may come in another order each time.

    Parameters
    ----------
    x : Dask array, frame or series, or any sample
    time : str, int or array_like, optional
        Best a column, since an array of times is sent to every worker.
    period, kernel, nan_policy, rng, progress
        As for `meanmap.reference`.

    Returns
    -------
    Reference

    Examples
    --------
    >>> import dask.array as da
    >>> x, y = da.random.default_rng(0).normal(size=(2, 3000), chunks=500)
    >>> history = mm.dask.reference(x, period=100, rng=0).track(y + 2)
    >>> len(history.flagged())
    30
    """
    return local.reference(x, **options)
