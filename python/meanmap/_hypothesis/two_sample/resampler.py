"""The random splits of a two-sample test, and the MMD² of features under them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._linalg import side_by_side
from ..._native import core
from ..._notes import note
from ..._runtime import CHUNK_VALUES, Control, draw_seed
from ..._types import Floats
from ..designs import Splits
from ..moments.laws import Target, refusal
from ..pvalues import Resampled, Stack, screened_at_once
from ..study import Study
from .bins import Bins
from .features import Features

MOST_UNBINNED = 20_000


@dataclass(frozen=True, eq=False)
class RandomSplits:
    """The core draws `count` splits from `seed`, so every statistic gets the same ones."""

    design: Splits
    count: int
    seed: int
    #: Whether the test is to run on features, and not on all pairs of rows.
    near_linear: bool
    _bins: Bins | None
    #: Whether the cumulants of their law stand in for them.
    by_moments: bool = False

    @classmethod
    def of(cls, study: Study[Splits], dealt: Bins | None, seed: int | None = None) -> RandomSplits:
        design, bins = study.design, dealt
        if design.uneven and study.by_moments:
            raise refusal("groups of unequal size")
        if design.uneven:
            bins = (dealt or Bins.of_units(design)).studentised(study)
        seed = draw_seed(study.rng) if seed is None else seed
        return cls(
            design, study.options.n_resamples, seed, dealt is not None, bins, study.by_moments
        )

    @classmethod
    def for_features(cls, study: Study[Splits]) -> RandomSplits:
        """Of the units themselves, or of random bins if there are very many."""
        design = study.design
        # Units take linear time too, so a seeded result with the user's kernel need not move.
        stack = study.choices[0].default or study.by_moments
        dealt = Bins.dealt(design, study.rng, stack=stack) if design.units > MOST_UNBINNED else None
        if dealt and not study.by_moments:
            note(f"Rows were permuted in {dealt.counts.shape[1]:,} random bins.")
        return cls.of(study, dealt)

    @cached_property
    def bins(self) -> Bins:
        """What changes sides. Unless they were dealt, each unit is a bin."""
        return self._bins or Bins.of_units(self.design)

    @property
    def estimator(self) -> str:
        return "MMD² of groups' means" if self.design.uneven else "unbiased MMD²"


class Resampler:
    """Takes one kernel's features at a time, and gives a row of statistics for each."""

    def __init__(self, splits: RandomSplits, *, tallied: bool = False) -> None:
        self._bins = splits.bins
        self._draws = (splits.bins.strata, None), splits.count, splits.seed
        self._target = Target.of_units(splits.bins.strata) if splits.by_moments else None
        self._parts = Stack(tallied=tallied)
        self._most = (
            math.inf if splits.by_moments or not tallied else screened_at_once(splits.count)
        )
        # A call of the core draws every split anew, so kernels wait to share one.
        self._batch: list[Floats] = []
        self._size = 0

    def add(self, features: Features, control: Control | None = None) -> None:
        control = control or Control()
        if self._bins.uneven is not None:
            units, rows = self._bins.uneven
            singles = features.among(rows.take(units.singles)) if features.among else None
            self._parts.add(
                self.studentise(features.of_bins, features.of_rows(rows), control, singles)
            )
            return
        self._batch.append(self._bins.centred(features.of_bins))
        self._size += features.of_bins.size
        if self._size >= CHUNK_VALUES or len(self._batch) >= self._most:
            self._flush(control)

    def result(self, control: Control | None = None) -> Resampled:
        self._flush(control or Control())
        return self._parts.result()

    def _flush(self, control: Control) -> None:
        if not self._batch:
            return
        values, widths = side_by_side(self._batch)
        self._batch, self._size = [], 0
        if self._target is not None:
            self._parts.add(self._target.fit(values, widths, control))
        else:
            found = core.mmd2_feature_permutations(values, widths, *self._draws, control)
            self._parts.add(Resampled.of(*found))

    def studentise(
        self, of_bins: Floats, at_rows: Floats, control: Control, singles: Floats | None = None
    ) -> Resampled:
        """For unequal groups, whose model of variances needs the features `at_rows`."""
        assert self._bins.uneven is not None
        (splits, count, seed), (units, _) = self._draws, self._bins.uneven
        side = (self._bins.counts[:1].T > 0).astype(float)
        singles = at_rows[units.singles] if singles is None else singles
        scaled = units.scale(of_bins, at_rows, singles, side)
        statistics, _, enumerated = core.studentised_splits(scaled, splits, count, seed, control)
        # Normalise to MMD², which is 1 when the only feature is the indicator of x.
        sides = units.with_variances(side, scaled.variances)
        unit = core.studentised_splits(sides, splits, 1, seed, Control())[0][0]
        rounding = np.array([core.TIE_ROUNDING * np.sum(of_bins**2)])
        return Resampled.of(statistics / (unit if unit > 0 else 1), rounding, enumerated)
