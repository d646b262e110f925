"""MMD², as the sum of the shares of pairs of blocks."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np

from .. import _checks
from .._native import core
from .._types import Data, NanPolicy
from ..kernels import Kernel
from ..kernels.base import reads_of
from ..kernels.encoding import Encoder
from ..kernels.radial import DEFAULT_KERNEL
from ..mmd.estimators import ESTIMATORS, ROW_FOR_ROW, Plan, plan_mmd2
from ..runtime import Control
from ..samples import Sample, match
from .partitioned import Run, cut, cut_each, paired_edge, partitioned, streamed_edge
from .reading import collect, read, together
from .tasks import Pending, compute_sum, literal, remote


def mmd2(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    estimator: Literal["unbiased", "biased", "paired", "linear", "block"] = "unbiased",
    weights: tuple[Data, Data] | None = None,
    block_size: int | None = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> float:
    """`meanmap.mmd2` on Dask arrays or frames: E k(X, X′) + E k(Y, Y′) − 2 E k(X, Y).

    The N pooled rows are cut into about √N / 32 blocks. Each pair of blocks is one task, which
    gives one number, so there are about N / 2,048 tasks and O(N² d) work in all.

    Parameters
    ----------
    x, y : Dask array, frame or series, or any sample
        In any chunks.
    weights : pair of array_like, optional
        They are brought to the client, at eight bytes a row.
    kernel, estimator, block_size, nan_policy, progress
        As for `meanmap.mmd2`.

    Returns
    -------
    float

    Examples
    --------
    >>> import dask.array as da
    >>> x, y = da.arange(2, chunks=1), da.arange(2, 4)
    >>> round(mm.dask.mmd2(x, y, kernel=mm.Gaussian(1.0)), 6)
    0.768906
    """
    _checks.one_of(estimator, "estimator", ESTIMATORS)
    paired_for = f"estimator={estimator!r}" if estimator in ROW_FOR_ROW else ""
    if weights is not None:
        x, y, weights = together(x, y, weights)
    a, b = read(nan_policy, progress, [reads_of(kernel)], paired_for=paired_for, x=x, y=y)
    if weights is not None:
        a, b = a.with_row_numbers(), b.with_row_numbers()
    plan = plan_mmd2(a, b, kernel, estimator, collect(weights), block_size, nan_policy)
    # The kernel is checked here, and says whether float32 tiles will do.
    encoder = Encoder(a.host.gather(plan.samples, [np.arange(1)] * 2))
    plan.kernel._describe(encoder)
    shares = (
        _linear_shares(plan, encoder.single)
        if estimator == "linear"
        else _shares(plan, estimator, encoder.single)
    )
    with Control("mmd2", progress) as control:
        (value,) = compute_sum(shares, control)
    return plan.checked(float(value))


def _shares(plan: Plan, estimator: str, single: bool) -> list[Pending]:
    masses = [core.mass_of(len(s), w) for s, w in zip(plan.samples, plan.weights, strict=True)]
    blocks = []
    for run, rows in cut_each(plan.samples, paired_edge):
        weights = plan.weights[run.side]
        own = None if weights is None else literal(weights[run.first : run.stop])
        blocks.append((run, (rows, run.side == 1, run.first, own, masses[run.side])))

    def span(run: Run) -> tuple[int, int]:
        """The first of the block estimator's runs that it may touch, and the one past its last."""
        rows = len(plan.samples[run.side])
        return run.first * plan.runs // rows, -(-run.stop * plan.runs // rows)

    def meet(one: Run, other: Run) -> bool:
        firsts, stops = zip(span(one), span(other), strict=True)
        return estimator != "block" or max(firsts) < min(stops)

    share = remote(_mmd_share, plan.centred, estimator, plan.runs, single)
    return [
        share(a) if one == other else share(a, b)
        for (one, a), (other, b) in combinations_with_replacement(blocks, 2)
        if meet(one, other)
    ]


def _mmd_share(
    kernel: Kernel, estimator: str, runs: int, single: bool, *blocks: Any
) -> list[float]:
    encoder = Encoder(*match([block[0] for block in blocks]))
    spec = kernel._describe(encoder)
    encoded: list[Any] = [
        (tables, *block[1:]) for tables, block in zip(encoder.tables, blocks, strict=True)
    ]
    return [core.mmd2_share(spec, encoded, ESTIMATORS.index(estimator), runs, single, Control())]


def _linear_shares(plan: Plan, single: bool) -> list[Pending]:
    x, y = partitioned(plan.samples)
    edge = streamed_edge(len(x), x.depth + y.depth)
    runs = [Run(0, 2 * first, 2 * stop) for _, first, stop in cut(len(x) // 2, edge // 2)]
    share = remote(_linear_share, plan.centred, runs[-1].stop, single)
    return list(map(share, x.blocks(runs), y.blocks(runs)))


def _linear_share(kernel: Kernel, rows: int, single: bool, x: Sample, y: Sample) -> list[float]:
    encoder = Encoder(*match([x, y]))
    spec = kernel._describe(encoder)
    a, b = encoder.tables
    mean = core.mmd2(spec, a, b, ESTIMATORS.index("linear"), None, None, 1, single, Control())
    return [mean * len(x) / rows]
