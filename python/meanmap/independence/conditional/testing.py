"""The conditional test of two variables."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product as combinations
from typing import NamedTuple

import numpy as np

from ..._types import Floats
from ...embedding import CovarianceOperator
from ...kernels import Kernel
from ...kernels.base import columns_read
from ...linalg import product
from ...lowrank.basis import factorise
from ...runtime import Control
from ...samples import Sample
from ...testing.defaults import column_kernel
from ...testing.pvalues import Resampled, Verdict, judge
from ...testing.survey import NUMERIC, Survey
from . import features
from .confounders import Conditioning, Confounders
from .doubts import Doubts
from .features import Targets
from .flips import Flips
from .regression import Residuals

_MOST_DETRENDED = 32  # columns; a wider variable is seen through its kernels alone
_WEIGHTED = 6  # features of x that are also multiplied by functions of z
_WITNESS_RANK = 16


class Tested(NamedTuple):
    """One of the two variables."""

    sample: Sample
    kernels: list[Kernel]
    #: None if the kernels are to be used as they are.
    table: Survey | None

    @property
    def columns(self) -> list[int]:
        """Those that are read, unless they are too many to look at one by one, or mere indices."""
        positions = self.table.tested if self.table else columns_read(self.kernels, self.sample)
        opaque = self.sample.sparse or any(kernel._given for kernel in self.kernels)
        return [] if opaque or len(positions) > _MOST_DETRENDED else positions

    @property
    def by_columns(self) -> bool:
        return bool(self.columns and self.table and self.table.positions(*NUMERIC))


@dataclass(frozen=True)
class Side:
    """A variable's residual features, in blocks."""

    blocks: list[Residuals]
    #: The kernel that stands for each block in the result.
    kernels: list[Kernel]
    #: Some of its fitted functions of z.
    fits: list[Floats]

    @classmethod
    def of(
        cls,
        tested: Tested,
        confounders: Confounders,
        doubts: Doubts,
        rng: np.random.Generator,
        control: Control,
    ) -> Side:
        sample, kernels, table = tested
        trends = features.detrend(sample, tested.columns, confounders, control.part(0, 1, 2))
        doubts.of_columns(sample, tested.columns, trends)
        if table is None or not tested.by_columns:
            targets = [Targets(features.of_kernel(kernel, sample, rng)) for kernel in kernels]
        else:
            targets = [
                features.of_column(sample, j, column_kernel(table, j), trends.get(j), rng)
                for j in table.tested
            ]
            if len(targets) > 1:
                targets.append(features.of_table(table, sample, trends, rng))
        blocks = features.residualise(targets, confounders, control.part(1, 1, 2))
        fits = [trend.fit for trend in trends.values()][:3]
        fits = fits or [targets[0].values[:, 0] - blocks[0].values[:, 0]]
        if table is None or not tested.by_columns:
            return cls(blocks, kernels, fits)
        # Means; then spreads too; and last all four features of a column, or a table's joint ones.
        own = [
            (block, table.kinds[j] in NUMERIC)
            for j, block in zip(table.tested, blocks, strict=False)
        ]
        leading = [Residuals.join([b[:k] if number else b for b, number in own]) for k in (1, 2)]
        return cls([*leading, blocks[-1]], kernels[:1] * 3, fits)


def lead(tested: Tested, rng: np.random.Generator) -> Floats:
    """A few features, to show which directions of z a variable follows."""
    return features.at_unit_scale(features.of_kernel(tested.kernels[0], tested.sample, rng))[:, :4]


def conditional_test(
    x: Tested, y: Tested, given: Conditioning, n_resamples: int, control: Control
) -> tuple[Verdict, CovarianceOperator, int]:
    """The verdict, the strongest kernels' operator, and the number of statistics."""
    rng = given.rng
    confounders = given.confounders([lead(x, rng), lead(y, rng)], control.part(0, 3, 10))
    doubts = Doubts(given, confounders)
    doubts.of_confounders()
    a = Side.of(x, confounders, doubts, rng, control.part(3, 2.5, 10))
    b = Side.of(y, confounders, doubts, rng, control.part(5.5, 2.5, 10))

    places = list(combinations(range(len(a.blocks)), range(len(b.blocks))))
    places = [(i, j) for i, j in places if i == j or not (x.by_columns and y.by_columns)]
    pairs = [(a.blocks[i], b.blocks[j]) for i, j in places]
    # The last statistic finds a link whose sign changes with z.
    places.append((0, 0))
    pairs.append((_weighted(a.blocks[0], confounders, rng), b.blocks[0]))
    flips = Flips.of(len(x.sample), given.groups, n_resamples, rng)
    steps = (control.part(8 + done / len(pairs), 1 / len(pairs), 10) for done in range(len(pairs)))
    verdict = judge(
        Resampled.stack([flips.resample([f], g, s) for (f, g), s in zip(pairs, steps, strict=True)])
    )
    doubts.of_residuals(*pairs[verdict.strongest], a.fits + b.fits)
    i, j = places[verdict.strongest]
    strongest = (a.kernels[i], x.sample), (b.kernels[j], y.sample)
    return verdict, _operator(strongest, confounders, rng, control.part(9, 1, 10)), len(pairs)


def _weighted(block: Residuals, confounders: Confounders, rng: np.random.Generator) -> Residuals:
    """The block, and its leading features times each of four smooth functions of z."""
    smooth = features.at_unit_scale(features.of_kernel(confounders.kernel, confounders.rows, rng))
    weights = smooth[:, :4] / np.maximum(smooth[:, :4].std(axis=0), 0.1)
    leading = block[:_WEIGHTED]
    return Residuals.join(
        [block, *(replace(leading, values=leading.values * w[:, None]) for w in weights.T)]
    )


def _operator(
    variables: tuple[tuple[Kernel, Sample], ...],
    confounders: Confounders,
    rng: np.random.Generator,
    control: Control,
) -> CovarianceOperator:
    """The mean over z of the two kernels' covariance given z."""
    x, y = (factorise(k, rows, rank=_WITNESS_RANK, tol=1e-3, rng=rng) for k, rows in variables)
    ones = np.ones((len(x.factor), 1))  # lest a block be empty
    # A witness needs less care than a verdict: the models that served the verdict will do.
    used = replace(confounders, models=[model for model in confounders.models if model.used])
    f, g = used.residuals([np.hstack([own.factor, ones]) for own in (x, y)], control)
    covariance = product(f.values.T, g.values)[:-1, :-1] / len(ones)
    return CovarianceOperator._on_bases(x.basis, y.basis, covariance)
