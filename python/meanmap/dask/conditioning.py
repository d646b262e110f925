"""Conditional embeddings on a cluster."""

from __future__ import annotations

from typing import Any

from .._conditional import fitting as local
from .._conditional.model import ConditionalEmbedding
from .._kernels import reads_of
from .._types import Data
from .namesake import namesake
from .reading import read


@namesake(local.conditional_embedding)
def conditional_embedding(x: Data, y: Data, **options: Any) -> ConditionalEmbedding:
    """`meanmap.conditional_embedding` on Dask arrays or frames: C_YX (C_XX + λI)⁻¹ at low rank.

    The client tunes on a subsample, and the workers make two passes, with O(n · rank · (rank + d))
    work in all. The kernels, ridge, pivots and conditional means are those of one machine.

    Up to 5,000 rows are brought to the client if a learnt kernel needs an exact solve.

    The model needs no cluster afterwards. It is compressed: it keeps 4,000 to 20,000 rows, and sums
    over all rows of y's columns and of up to 256 features of `kernel_y`. What those cannot answer,
    it takes from the kept rows, as it does tuned quantiles, tuned rules and Bayes' rule.

    Parameters
    ----------
    x, y : Dask array, frame or series, or any sample
        Paired by position, not by index. Their chunks may differ.
    rank : int or "auto"
        The most pivots. None is refused.
    kernel, kernel_y, ridge, rng, nan_policy, progress
        As for `meanmap.conditional_embedding`.

    Returns
    -------
    ConditionalEmbedding

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.linspace(0, 6, 2000, chunks=500)
    >>> mm.dask.conditional_embedding(x, da.sin(x), rng=0).mean([1.5, 4.7]).round(1)
    array([ 1., -1.])
    """
    if options["rank"] is None:
        raise ValueError(
            "rank=None solves exactly, which needs all rows on one machine: pass rank='auto' or a "
            "number, or use meanmap.conditional_embedding"
        )
    reads = [reads_of(options["kernel"]), None]
    x, y = read(x, y, options, reads, paired_for="conditioning", keeps=True)
    return local.conditional_embedding(x, y, **options)
