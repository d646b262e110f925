"""The independence test whose null distribution is a gamma law, with no resampling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._embedding.moments import moments
from ..._notes import note, warn
from ..._runtime import Control
from ..._samples import require_rows
from ..._types import Data
from ..designs import Shuffles
from ..options import Options
from ..pvalues import Resampled, Verdict
from ..study import Study
from .base import Dependences, IndependenceTest, RandomShuffles

_FEWEST_ROWS = 100  # below which its tail is too light


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _FittedLaw(Dependences):
    pvalue: float


class GammaTest(IndependenceTest):
    name = "hsic_test"

    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Shuffles]:
        study = super().read(data, options, rng)
        require_rows(study.samples[:1], 4, "the test")
        return study

    def scales(self, study: Study[Shuffles]) -> Sequence[float]:
        return (0.5,)

    def choose_kernels(self, study: Study[Shuffles]) -> Study[Shuffles]:
        study = super().choose_kernels(study)
        return replace(study, choices=[choice.summed() for choice in study.choices])

    def statistics(
        self, study: Study[Shuffles], shuffles: RandomShuffles, control: Control
    ) -> Dependences:
        """The observed value, and then evenly spaced quantiles of the law."""
        from scipy import special

        (x, y), count = study.samples, shuffles.count
        if study.design.description or any(len(own or ()) > 1 for own in study.requested):
            raise ValueError(
                "method='gamma' takes one kernel for each variable, and no groups, strata or "
                "block_length"
            )
        if len(x) < _FEWEST_ROWS:
            warn(
                f"on {len(x)} rows the gamma approximation can reject too often; "
                "method='permutation' is exact"
            )
        (of_x,), (of_y,) = (choice.kernels for choice in study.choices)
        value, _, _, mean, variance, _ = moments(of_x, x, of_y, y, control, single=False)
        values, pvalue = np.full((1, 1 + count), value), 1.0
        if variance > 1e-12 * mean**2 and mean > 0:  # or else all permutations tie
            shape, scale = mean**2 / variance, variance / mean
            values[0, 1:] = scale * special.gammaincinv(shape, (np.arange(count) + 0.5) / count)
            pvalue = float(special.gammaincc(shape, max(value, 0) / scale))
        note("The p-value is approximate: it comes from a gamma distribution.")
        return _FittedLaw(
            resampled=Resampled(values, np.zeros(1), False),
            estimator=shuffles.estimator,
            method="gamma",
            pvalue=pvalue,
            exact=False,
        )

    def combine(self, statistics: _FittedLaw, control: Control) -> Verdict:
        (values,) = statistics.resampled.statistics
        return Verdict(float(values[0]), statistics.pvalue, values[1:].copy(), np.zeros(1))
