"""Conditional embeddings, fitted on all rows and brought back compressed."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np

from .._types import Data, NanPolicy, Seed
from ..conditional import ConditionalEmbedding, fitting
from ..conditional.compressed import Compressed, Summary
from ..conditional.smoother import Smoother
from ..conditional.tuning import tuning_rows
from ..kernels import Kernel
from ..kernels.base import reads_of
from ..runtime import Control
from .partitioned import Partitioned, cut, streamed_edge
from .reading import read
from .tasks import compute_sum, remote


def conditional_embedding(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    kernel_y: Kernel | None = None,
    ridge: float | Literal["auto"] = "auto",
    rank: int | Literal["auto"] = "auto",
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> ConditionalEmbedding:
    """`meanmap.conditional_embedding` on Dask arrays or frames: C_YX (C_XX + λI)⁻¹ at low rank.

    The client tunes on a subsample, and the workers make two passes, with O(n · rank · (rank + d))
    work in all. The kernels, ridge, pivots and conditional means are those of one machine.

    The model needs no cluster afterwards. It is compressed: it keeps 4,000 to 20,000 rows, and sums
    over all rows of y's columns and of up to 256 features of `kernel_y`. What those cannot answer,
    it takes from the kept rows, as it does tuned quantiles, tuned rules and Bayes' rule.

    Parameters
    ----------
    x, y : Dask array, frame or series, or any sample
        Paired by position, not by index. Their chunks may differ.
    rank : int or "auto"
        The most pivots. There is no exact solve.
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
    if rank is None:
        raise ValueError(
            "rank=None solves exactly, which needs all rows on one machine: pass rank='auto' or a "
            "number, or use meanmap.conditional_embedding"
        )
    a, b = read(nan_policy, progress, [reads_of(kernel), None], paired_for="conditioning", x=x, y=y)
    whole = fitting.conditional_embedding(
        a, b, kernel=kernel, kernel_y=kernel_y, ridge=ridge, rank=rank, rng=rng, progress=progress
    )
    with Control("compression", progress) as control:
        return _compressed(whole, a, b, control)


def _compressed(
    whole: ConditionalEmbedding, x: Partitioned, y: Partitioned, control: Control
) -> ConditionalEmbedding:
    problem, basis = whole._problem, whole._smoother.basis
    assert basis is not None
    rng = np.random.default_rng(problem.seed)
    rows = tuning_rows(len(x), None, rng)
    kept_x, kept_y = x.take(rows), y.take(rows)
    summary = Summary.of(whole.kernel_y, kept_y, rng)

    runs = cut(len(x), streamed_edge(len(x), x.depth + y.depth))
    parts = map(remote(Summary.sums, summary, basis), x.blocks(runs), y.blocks(runs))
    sums = compute_sum(list(parts), control)

    # A tuned penalty nλ stays put as rows are taken away.
    ridge = whole.ridge * (len(x) / len(rows) if problem.ridge == "auto" else 1)
    kept = Smoother.low_rank(basis, kept_x, ridge, Control())
    return replace(
        whole,
        _problem=replace(
            problem,
            x=replace(problem.x, rows=kept_x),
            y=replace(problem.y, rows=kept_y),
            kept_from=len(x),
        ),
        _smoother=Compressed.of(whole._smoother, kept, kept_y, summary, sums),
    )
