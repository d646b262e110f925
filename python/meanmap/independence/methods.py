"""The unconditional tests, and the choice between the quadratic and near-linear ones."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._native import core
from .._notes import note, warn
from .._types import Integers
from ..embedding import CovarianceOperator
from ..embedding.moments import encode_pair, moments
from ..kernels import Kernel
from ..lowrank.basis import COLUMN_RANK
from ..runtime import Control, draw_seed, require_memory
from ..samples import Sample, pool
from ..testing.designs import Shuffles
from ..testing.pvalues import Resampled, Verdict, judge
from ..testing.result import warn_of_quadratic_time
from .features import centred_features, resample_features
from .piled import PiledCovariances, deal

#: The default Gaussians' widths, over the median distance.
SCALES = {
    "permutation": (1.4, 0.6, 0.25, 0.1),
    "lowrank": (1.0, 0.35, 0.1),
    "gamma": (0.5,),
    "conditional": (2.0, 0.5),
}
_PATIENCE_SECONDS = 10
_GAMMA_ROWS = 100  # below which its tail is too light


class Pair(NamedTuple):
    kernels_x: list[Kernel]
    x: Sample
    kernels_y: list[Kernel]
    y: Sample

    def centred(self) -> Pair:
        of_x = [kernel._centred([self.x]) for kernel in self.kernels_x]
        return Pair(of_x, self.x, [k._centred([self.y]) for k in self.kernels_y], self.y)

    def operator(self, row: int) -> CovarianceOperator:
        i, j = divmod(row, len(self.kernels_y))
        return CovarianceOperator(
            self.kernels_x[i], self.kernels_y[j], True, pool([self.x]), pool([self.y])
        )


#: The verdict, and the strongest kernels' operator.
_Outcome = tuple[Verdict, CovarianceOperator]


def estimator_of(design: Shuffles, *, conditional: bool) -> str:
    if conditional:
        return "HSIC of the residuals"
    return "HSIC of groups' means" if design.uneven else "biased HSIC"


def choose_piles(
    method: str,
    chosen: list[list[Kernel] | None],
    x: Sample,
    y: Sample,
    design: Shuffles,
    n_resamples: int,
    rng: np.random.Generator,
) -> Integers | None:
    """The piles of the near-linear test, or None for a quadratic one."""
    if method == "auto":
        counts = [len(kernels or SCALES["permutation"]) for kernels in chosen]
        passes = 1 if counts == [1, 1] else 4 * math.ceil(counts[0] / 4) * math.ceil(counts[1] / 4)
        nanoseconds_a_pair = 0.2 * passes * n_resamples + 0.1 * (x.depth + y.depth)
        slow = len(x) ** 2 / 2 * nanoseconds_a_pair > 1e9 * _PATIENCE_SECONDS
        definite = all(k.positive_definite for kernels in chosen for k in kernels or ())
        piles = deal(design, rng) if slow and definite else None
        if slow and piles is None:
            warn_of_quadratic_time(
                len(x),
                "too few groups can swap to fill piles"
                if definite
                else "Energy has no low-rank features",
            )
        return piles
    if method != "lowrank":
        return None
    if (piles := deal(design, rng)) is None:
        raise ValueError(
            "too few rows, groups or blocks can swap to fill the piles of method='lowrank': use "
            "'permutation'"
        )
    return piles


def by_all_pairs(
    pair: Pair,
    design: Shuffles,
    within: bool,
    n_resamples: int,
    rng: np.random.Generator,
    control: Control,
) -> _Outcome:
    """With `within`, each pair of kernels is also tested on features centred within strata."""
    seed = draw_seed(rng)
    require_memory(
        4 * n_resamples * len(pair.x),
        f"n_resamples={n_resamples} on {len(pair.x):,} rows",
        "use method='lowrank'",
    )
    specs_x, specs_y, tables, _ = encode_pair(*pair.centred())
    fixed, moved = (specs_y, specs_x) if design.moves_x else (specs_x, specs_y)
    result = Resampled.of(
        *core.hsic_permutations(fixed, moved, tables, design.arrays, n_resamples, seed, control)
    )
    rows = np.arange(len(fixed) * len(moved)).reshape(len(fixed), -1)
    order = (rows.T if design.moves_x else rows).ravel()
    parts = [Resampled(result.statistics[order], result.rounding[order], result.enumerated)]
    if within:
        parts.append(_on_features(pair, design, COLUMN_RANK, n_resamples, seed, rng, Control()))
    verdict = judge(Resampled.stack(parts))
    return verdict, pair.operator(verdict.strongest % len(order))


def by_piles(
    pair: Pair,
    piles: Integers,
    design: Shuffles,
    rank: int | None,
    n_resamples: int,
    rng: np.random.Generator,
    control: Control,
) -> _Outcome:
    covariances = PiledCovariances(
        *pair.centred(), piles, design.stratum_of_row is not None, rank, rng, control
    )
    verdict = judge(covariances.resample(n_resamples, rng))
    operator = covariances.operator(*divmod(verdict.strongest, len(pair.kernels_y)))
    note(
        f"The statistic uses low-rank features (landmarks: {len(operator._x):,} and "
        f"{len(operator._y):,}), and permutes {piles.shape[1]} random piles of rows. "
        "The level is unaffected."
    )
    # Centred kernels have another witness than the user's.
    own = operator.kernel in pair.kernels_x and operator.kernel_y in pair.kernels_y
    return verdict, operator if own else pair.operator(verdict.strongest)


def by_groups(
    pair: Pair,
    design: Shuffles,
    rank: int,
    n_resamples: int,
    rng: np.random.Generator,
    control: Control,
) -> _Outcome:
    """On unequal groups, within which one variable is constant."""
    verdict = judge(_on_features(pair, design, rank, n_resamples, draw_seed(rng), rng, control))
    note(f"The statistic uses up to {rank:,} features of each kernel.")
    return verdict, pair.operator(verdict.strongest)


def _on_features(
    pair: Pair,
    design: Shuffles,
    rank: int,
    n_resamples: int,
    seed: int,
    rng: np.random.Generator,
    control: Control,
) -> Resampled:
    """A row for each pair of kernels, from their features centred within strata."""
    of_x = [centred_features(k, pair.x, design, rng, rank) for k in pair.kernels_x]
    of_y = [centred_features(k, pair.y, design, rng, rank) for k in pair.kernels_y]
    pairs = [(f, g) for f in of_x for g in of_y]
    return Resampled.stack(
        [
            resample_features([f], 1, g, design, n_resamples, seed, control.part(i, 1, len(pairs)))
            for i, (f, g) in enumerate(pairs)
        ]
    )


def by_gamma(pair: Pair, design: Shuffles, points: int, control: Control) -> _Outcome:
    from scipy import special

    if len(pair.kernels_x) * len(pair.kernels_y) > 1 or design.description:
        raise ValueError(
            "method='gamma' takes one kernel for each variable, and no groups, strata or "
            "block_length"
        )
    if len(pair.x) < _GAMMA_ROWS:
        warn(
            f"on {len(pair.x)} rows the gamma approximation can reject too often; "
            "method='permutation' is exact"
        )
    value, _, _, mean, variance = moments(
        pair.kernels_x[0], pair.x, pair.kernels_y[0], pair.y, control, single=False
    )
    verdict = Verdict(value, 1.0, np.full(points, value), False)
    if variance > 1e-12 * mean**2 and mean > 0:  # or else every permutation gives the same value
        shape, scale = mean**2 / variance, variance / mean
        quantiles = np.asarray(
            scale * special.gammaincinv(shape, (np.arange(points) + 0.5) / points), np.float64
        )
        verdict = Verdict(
            value, float(special.gammaincc(shape, max(value, 0) / scale)), quantiles, False
        )
    note("The p-value is approximate: it comes from a gamma distribution.")
    return verdict, pair.operator(0)
