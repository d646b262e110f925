"""The near-linear independence test, on low-rank features, and when to take it."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..._embedding import CovarianceOperator
from ..._lowrank.basis import sampled_basis
from ..._notes import note
from ..._runtime import Control, require_memory
from ..._types import Integers
from ..designs import Shuffles
from ..methods import deal_or_warn, is_slow, may_stack
from ..study import Study
from .base import Dependences, RandomShuffles
from .piles import PILES, Bases, PileCovariances, PileShuffles, deal_piles

_TRACE_TOL = 1e-6
_MULTIPLY_ADDS = 2e11


def choose_piles(study: Study[Shuffles], default_kernels: int) -> list[Integers] | None:
    """The piles of the near-linear test, or None for the quadratic one."""
    method, (x, y) = study.options.method, study.samples
    deal = partial(deal_piles, study.design, study.rng)
    if method in ("permutation", "moments") or study.design.uneven:
        return None
    if method == "lowrank":
        if (piles := deal(stack=True)) is None:
            raise ValueError(
                "too few rows, groups or blocks can swap to fill the piles of method='lowrank': "
                "use 'permutation'"
            )
        return piles
    counts = [len(own) if own else default_kernels for own in study.requested]
    passes = 1 if counts == [1, 1] else 4 * math.ceil(counts[0] / 4) * math.ceil(counts[1] / 4)
    nanoseconds = 0.2 * passes * study.options.n_resamples + 0.1 * (x.depth + y.depth)
    if not is_slow(len(x), nanoseconds):
        return None
    kernels = [kernel for own in study.requested for kernel in own or ()]
    stack = may_stack(len(x), nanoseconds, default=not all(study.requested))
    obstacle = "too few rows or groups can swap to fill piles"
    obstacle += ", unless method='lowrank' stacks them" * (not stack)
    return deal_or_warn(partial(deal, stack=stack), kernels, len(x), obstacle)


def by_piles(
    study: Study[Shuffles], shuffles: RandomShuffles, control: Control
) -> tuple[Dependences, PileShuffles]:
    piles, (of_x, of_y) = study.design.piles, study.choices
    assert piles is not None
    x, y = _choose_bases(study, sum(deal.shape[1] ** 2 for deal in piles))
    covariances = PileCovariances(study.samples, study.design, x, y, control.part(0, 9, 10))
    orders = PileShuffles.draw(study.design, shuffles.count, shuffles.rng)

    def operator(row: int) -> CovarianceOperator | None:
        i, j = divmod(row, len(of_y.kernels))
        a, b = x.bases[i], y.bases[j]
        note(
            f"The statistic uses low-rank features (landmarks: {a.rank:,} and {b.rank:,}), and "
            f"permutes {orders.orders.shape[1]} random piles of rows. The level is unaffected."
        )
        found = CovarianceOperator._on_bases(a, b, covariances.observed(i, j)[: a.rank, : b.rank])
        # Centred kernels have another witness than the user's.
        return found if found.kernel in of_x.kernels and found.kernel_y in of_y.kernels else None

    dependences = Dependences(
        resampled=covariances.resample(orders, control.part(9, 1, 10)),
        estimator=shuffles.estimator,
        method="lowrank",
        operator=operator,
        size=sum(deal.size for deal in piles),
    )
    return dependences, orders


def _choose_bases(study: Study[Shuffles], blocks: int) -> list[Bases]:
    kernels, rank = [study.centred_kernels(0), study.centred_kernels(1)], study.options.rank
    ranks = [rank or _default_rank(len(study.samples[0]), len(own)) for own in kernels]
    size = 16 * blocks * math.prod(ranks) * math.prod(map(len, kernels))
    require_memory(size, f"rank={rank}", "lower it")
    return [
        Bases([sampled_basis(kernel, sample, most, _TRACE_TOL, study.rng) for kernel in own])
        for own, sample, most in zip(kernels, study.samples, ranks, strict=True)
    ]


def _default_rank(rows: int, kernels: int) -> int:
    """As many features as a few seconds of products allow, shared among a variable's kernels."""
    return max(int(np.clip(math.sqrt(_MULTIPLY_ADDS / (PILES[0] * rows)), 64, 192)) // kernels, 8)
