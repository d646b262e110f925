"""HSIC, from the shares of pairs of blocks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np

from .. import _checks
from .._native import core
from .._types import Data, Floats, NanPolicy
from ..embedding.moments import Moments, encode_pair
from ..independence.estimators import plan_hsic, within_range
from ..kernels import Kernel
from ..kernels.base import reads_of
from ..kernels.encoding import Encoder
from ..kernels.radial import DEFAULT_KERNEL
from ..runtime import Control
from ..samples import Sample, match
from .partitioned import cut, paired_edge
from .reading import read
from .tasks import Pending, add_up, compute, in_groups, remote, tree_sum


def hsic(
    x: Data,
    y: Data,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    kernel_y: Kernel | None = None,
    estimator: Literal["unbiased", "biased", "normalized"] = "unbiased",
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> float:
    """`meanmap.hsic` on Dask arrays or frames: tr(KHLH) / n², or one of its relatives.

    The n rows are cut into about √n / 32 blocks, and each pair of blocks is one task, with
    O(n² d) work in all. The row sums of K and L are completed on the workers, block by block.

    Parameters
    ----------
    x, y : Dask array, frame or series, or any sample
        Paired by position, not by index. Their chunks may differ.
    kernel, kernel_y, estimator, nan_policy, progress
        As for `meanmap.hsic`.

    Returns
    -------
    float

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.arange(1, 5, chunks=2)
    >>> round(mm.dask.hsic(x, 2 * x, kernel=mm.Linear(), estimator="biased"), 9)
    6.25
    """
    reads = [reads_of(kernel), reads_of(kernel if kernel_y is None else kernel_y)]
    a, b = read(nan_policy, progress, reads, paired_for="HSIC", x=x, y=y)
    kernel, _, kernel_y, _, name = plan_hsic(a, b, kernel, kernel_y, estimator, nan_policy)
    leading = np.arange(min(len(a), 16))
    specs_x, specs_y, tables, single = encode_pair(
        [kernel], a.take(leading), [kernel_y], b.take(leading)
    )
    constants = core.kernel_constants(specs_x + specs_y, tables, Control())

    runs = cut(len(a), paired_edge(len(a), a.depth + b.depth))
    blocks = list(zip(a.blocks(runs), b.blocks(runs), strict=True))
    share = remote(_hsic_share, kernel, kernel_y, constants, single)
    shares = {
        (i, j): share(blocks[i]) if i == j else share(blocks[i], blocks[j])
        for i, j in combinations_with_replacement(range(len(blocks)), 2)
    }
    totals = tree_sum([_totals_of(i, shares, len(blocks)) for i in range(len(blocks))])
    with Control("hsic", progress) as control:
        products, margins = compute(totals, control, list(shares.values()))
    result = Moments(*core.hsic_from_totals(products, margins, constants, single))
    _checks.no_overflow(result.biased, "the kernel")
    return within_range(float(getattr(result, name)), name, (kernel, a), (kernel_y, b))


def _hsic_share(
    kernel_x: Kernel,
    kernel_y: Kernel,
    constants: Sequence[float],
    single: bool,
    *blocks: tuple[Sample, Sample],
) -> tuple[list[Any], list[Any]]:
    """For the first block and for the second: products, row sums and the diagonal."""
    xs, ys = zip(*blocks, strict=True)
    first = Encoder(*match(xs))
    spec_x = kernel_x._describe(first)
    second = Encoder(*match(ys), first_table=len(first.tables[0]))
    spec_y = kernel_y._describe(second)
    a, *b = (x + y for x, y in zip(first.tables, second.tables, strict=True))
    products, a_sums, b_sums, diagonal = core.hsic_share(
        spec_x, spec_y, constants, a, b[0] if b else None, single, Control()
    )
    return [np.array(products), a_sums, 0 if b else diagonal], [0, b_sums, 0]


def _totals_of(block: int, shares: dict[tuple[int, int], Pending], count: int) -> Pending:
    """A block's part of the products and margins, from every share that it has a side in."""
    sides = [(shares[i, block], 1) for i in range(block)]
    sides += [(shares[block, j], 0) for j in range(block, count)]
    add = remote(_add_sides)
    return remote(_hsic_margins)(tree_sum([add(*group) for group in in_groups(sides)]))


def _add_sides(*sides: tuple[Any, int]) -> list[Any]:
    return add_up(*(share[side] for share, side in sides))


def _hsic_margins(sums: Sequence[Floats]) -> list[Floats]:
    products, row_sums, diagonal = sums
    return [products, np.array(core.hsic_margins(diagonal, row_sums))]
