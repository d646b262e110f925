"""The independence test on the chosen kernels alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..._runtime import Control
from ..designs import Shuffles
from ..study import Study
from .base import Dependences, IndependenceTest, RandomShuffles
from .features import by_groups, by_moments
from .near_linear import by_piles, choose_piles
from .piles import PileShuffles
from .quadratic import by_all_pairs


class HsicTest(IndependenceTest):
    name = "hsic_test"

    def scales(self, study: Study[Shuffles]) -> Sequence[float]:
        lowrank = study.design.piles is not None or study.options.method == "lowrank"
        return (1.0, 0.35, 0.1) if lowrank else super().scales(study)

    def choose_kernels(self, study: Study[Shuffles]) -> Study[Shuffles]:
        """The method comes first, since the defaults depend on it."""
        piles = choose_piles(study, default_kernels=len(self.scales(study)))
        return super().choose_kernels(replace(study, design=replace(study.design, piles=piles)))

    def statistics(
        self, study: Study[Shuffles], shuffles: RandomShuffles, control: Control
    ) -> Dependences:
        """Only piles can be summed block by block. Each deal of them is a pass over the blocks."""
        compute = partial(self.of_all, shuffles)
        piled = len(study.design.piles or ()) == 1
        return compute(study, control) if piled else study.on_all_rows(compute, control)

    def of_all(
        self, shuffles: RandomShuffles, study: Study[Shuffles], control: Control
    ) -> Dependences:
        return self.of_kernels(study, shuffles, control)[0]

    def of_kernels(
        self, study: Study[Shuffles], shuffles: RandomShuffles, control: Control
    ) -> tuple[Dependences, RandomShuffles | PileShuffles]:
        """With the arrangements that they are under."""
        if study.by_moments:
            return by_moments(study, shuffles, control), shuffles
        if study.design.uneven:
            return by_groups(study, drawn := shuffles.drawn(), control), drawn
        if study.design.piles is not None:
            return by_piles(study, shuffles, control)
        return by_all_pairs(study, shuffles, control), shuffles
