"""The two-sample test on a cluster."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._hypothesis.two_sample import mmd as local
from .._hypothesis.two_sample.result import TwoSampleResult
from .._types import Data
from .namesake import namesake
from .reading import read_two


@namesake(local.mmd_test)
def mmd_test(x: Data, y: Data, **options: Any) -> TwoSampleResult:
    """`meanmap.mmd_test` on Dask arrays or frames: the unbiased MMD² against B random splits.

    The same `rng` gives the same splits as on one machine, and ``"auto"`` the same method. On N
    pooled rows, ``"permutation"`` is about N / 2,048 tasks and O(N² (d + B)) work. ``"lowrank"``
    is a task for each block of rows, and O(N · rank · d) work.

    The witness comes back compressed onto pivots, and `typical_rows` come from 5,000 rows a side.

    Parameters
    ----------
    x, y : Dask array, frame or series, or any sample
        In any chunks.
    groups, strata : pair of array_like, optional
        They are brought to the client. With them or `block_length`, the client and each worker
        hold a few integers for every row.
    given : None
        A context needs all rows on one machine.
    kernel, method, n_resamples, rng, block_length, standardize, rank, nan_policy, progress
        As for `meanmap.mmd_test`.

    Returns
    -------
    TwoSampleResult

    Examples
    --------
    >>> import dask.array as da
    >>> x, y = da.random.default_rng(0).normal(size=(2, 200), chunks=50)
    >>> mm.dask.mmd_test(x, 2 * y, rng=0).pvalue
    0.001
    """
    if options["given"] is not None:
        raise ValueError("given needs all rows on one machine: use meanmap.mmd_test")
    x, y, options = read_two(x, y, options, ["groups", "strata"], keeps=True)
    result = local.mmd_test(x, y, **options)
    pivots = "random rows" if result.witness._sample is result._rows else "pivots"
    note = f"The witness is compressed onto {len(result.witness.weights):,} {pivots}."
    return replace(result, notes=(*result.notes, note))
