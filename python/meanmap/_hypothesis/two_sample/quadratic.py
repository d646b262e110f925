"""The two-sample test on all pairs of rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._bags.means import principal_coordinates
from ..._bags.ragged import Bags
from ..._embedding import Embedding
from ..._kernels import GramMatrix, Kernel, encode
from ..._lowrank.basis import factorise
from ..._native import core
from ..._runtime import Control, require_memory
from ..._samples import Block, Cluster, Sample, host_of, pool, subsample
from ..._types import Floats
from ..designs import Splits
from ..pvalues import Resampled
from ..study import Study
from .all_pairs import AllPairs
from .base import Differences, KeptRows
from .features import Features
from .resampler import RandomSplits, Resampler
from .rounding import resample_all_pairs

_WITNESS_RANK, _WITNESS_TOL = 1024, 1e-10


def by_all_pairs(study: Study[Splits], splits: RandomSplits, control: Control) -> Differences:
    samples, witness = study.samples, None
    if isinstance(host_of(samples), Cluster):
        # The test's own generator must go on as it would on one machine.
        rng = np.random.default_rng(splits.seed)
        kept = KeptRows.draw(samples, rng)
        witness = partial(_projected_witness, samples, kept.rows, rng)
    else:
        kept = KeptRows(pool(samples), len(samples[0]))
        job = f"n_resamples={splits.count} on {len(kept.rows):,} rows"
        require_memory(splits.count * len(kept.rows) / 8, job, "use method='lowrank'")
    if is_sortable(study):
        resampled = study.on_all_rows(partial(_resample_sorted, splits), control)
    else:
        pairs = AllPairs(study.centred_kernels(), samples, splits, kept.rows)
        resampled = resample_all_pairs(study, pairs, control)
    return Differences(resampled=resampled, estimator=splits.estimator, kept=kept, witness=witness)


def is_sortable(study: Study[Splits]) -> bool:
    """Whether the core can sum all pairs by sorting one column."""
    kernels, first = study.choices[0].kernels, study.samples[0]
    if first.sparse or any(len(first.among(kernel._reads)) > 1 for kernel in kernels):
        return False
    specs, (tables,), _ = encode(kernels, subsample(study.samples, 1, 0))
    return all(core.is_sortable(spec, tables) for spec in specs)


def _resample_sorted(splits: RandomSplits, study: Study[Splits], control: Control) -> Resampled:
    specs, (tables,), _ = encode(study.choices[0].kernels, pool(study.samples))
    draws = study.design.arrays, splits.count, splits.seed
    return Resampled.of(*core.mmd2_permutations(specs, tables, *draws, control))


def by_groups(study: Study[Splits], splits: RandomSplits, control: Control) -> Differences:
    """On unequal groups, or on bins, from the exact inner products of their means."""
    kept = KeptRows.draw(study.samples, study.rng)
    resampled = study.on_all_rows(partial(_resample_groups, splits), control)
    return Differences(resampled=resampled, estimator=splits.estimator, kept=kept)


def _resample_groups(splits: RandomSplits, study: Study[Splits], control: Control) -> Resampled:
    bags = Bags.by_code(pool(study.samples), splits.bins.of_pooled_rows)
    require_memory(40 * len(bags) ** 2, f"comparing {len(bags):,} groups", "use method='lowrank'")
    kernels, resampler = study.centred_kernels(), Resampler(splits)
    for kernel, step in control.each(kernels):
        coordinates = principal_coordinates(kernel, bags, step.part(0, 1, 2))
        resampler.add(
            Features(*coordinates, partial(_coordinates_among, kernel)), step.part(1, 1, 2)
        )
    return resampler.result()


def _coordinates_among(kernel: Kernel, rows: Sample) -> Floats:
    return principal_coordinates(kernel, Bags.of_rows(rows), Control())[0]


def _projected_witness(
    samples: Sequence[Sample], candidates: Sample, rng: np.random.Generator, kernel: Kernel
) -> Embedding | None:
    """That of all rows, on the span of some pivots, if the kernel is sure to have any."""
    if kernel._supplied or not kernel.positive_definite or kernel._centred([candidates]) != kernel:
        return None
    basis = factorise(kernel, candidates, rank=_WITNESS_RANK, tol=_WITNESS_TOL, rng=rng).basis
    add = partial(_add_kernel_sums, kernel, basis.points)
    (sums,) = host_of(samples).accumulate(add, samples, [(2, basis.rank)], Control())
    between = sums[:1] / len(samples[0]) - sums[1:] / len(samples[1])
    return Embedding(basis.points, basis.solve(basis.solve(between), transposed=True)[0], kernel)


def _add_kernel_sums(
    kernel: Kernel, pivots: Sample, block: Block, sums: list[Floats], control: Control
) -> None:
    gram = GramMatrix(kernel, pivots, block.rows, double=True)
    sums[0][block.side] += gram.multiply(np.ones((len(block.rows), 1)), control)[:, 0]
