"""The statistics of an independence screen with nothing given, on each column's features."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from ..._kernels import Kernel
from ..._notes import note
from ..._runtime import CHUNK_VALUES, Control
from ..._samples import Cluster, Sample, host_of
from ..._types import Floats
from ..designs import Shuffles
from ..kernels import Choice
from ..moments.columns import fit_columns
from ..moments.laws import Target
from ..pvalues import Resampled, Stack, Verdicts
from ..study import Statistics, Study
from ..trends import Trends, winsorised
from .base import IndependenceScreen, RandomShuffles
from .features import centred_features, resample_features
from .piles import deal_piles

#: Under a design, the default kernels permute piles beyond so many rows.
_MOST_UNPILED = 50_000

T = TypeVar("T")
#: Takes some columns' features, and their number.
_Use: TypeAlias = Callable[[Iterator[Floats], int, Control], T]


class HsicScreen(IndependenceScreen):
    def draw_resamples(self, study: Study[Shuffles]) -> RandomShuffles:
        shuffles, design = RandomShuffles.of(study), study.design
        free = study.options.method == "auto" and all(own.default for own in study.choices)
        if free and design.description and not design.uneven and len(design.rows) > _MOST_UNPILED:
            if piles := deal_piles(design, study.rng, stack=True):
                note(f"Rows were permuted in {sum(deal.shape[1] for deal in piles)} random piles.")
            return replace(shuffles, design=replace(design, piles=piles))
        return shuffles

    def statistics(
        self, study: Study[Shuffles], shuffles: RandomShuffles, control: Control
    ) -> Statistics:
        choice = study.choices[0]
        if len(study.samples) == 1:
            features = _in_chunks(study, choice, _listed, control.part(0, 1, 10))
            resampled = _resample_pairs(
                [f for some in features for f in some], shuffles, control.part(1, 9, 10)
            )
            if not study.by_moments:
                exact = "Each pair's p-value is exact. " * (
                    study.design.exact and not study.circular
                )
                note(f"{exact}The adjustment across pairs holds as the rows grow.")
            return Statistics(resampled=resampled, estimator=shuffles.estimator)

        whole = centred_features(study.choices[1].kernels[0], _target(study), study)

        def by_features(some: Choice, step: Control) -> Resampled:
            resample = partial(_resample, whole, shuffles.drawn())
            return Resampled.stack(_in_chunks(study, some, resample, step))

        if study.by_moments:
            target = Target.of_features(whole, study.design.stratum_of_row)
            resampled = fit_columns(study.samples[:1], choice, target, by_features, control)
        else:
            resampled = by_features(choice, control)
        return Statistics(resampled=resampled, estimator=shuffles.estimator)

    def trends(
        self, study: Study[Shuffles], verdict: Verdicts
    ) -> tuple[Floats, tuple[str, ...]] | None:
        x, *others = study.samples
        if not others or others[0].width > 1:
            return None
        y = _target(study)
        values, levels = y.dense_column(0), y.column(0).levels
        words = ["rises with y", "falls with y", "widens with y", "narrows with y"]
        if levels is not None:
            if len(codes := np.unique(values).astype(int)) != 2:
                return None
            words = [f"{how} in {levels[c]}" for how in ("higher", "wider") for c in codes[::-1]]
        contrast = winsorised(y)
        trends = Trends.of([x], study.choices[0].table, contrast, study.design.stratum_of_row)
        return trends.correlations, trends.directions(verdict.scores, words)


def _target(study: Study[Shuffles]) -> Sample:
    y = study.samples[1:]
    return host_of(y).gather(y)


def _in_chunks(study: Study[Shuffles], choice: Choice, use: _Use[T], control: Control) -> list[T]:
    """`use` of the features of some columns at a time: of all, unless tasks share them."""
    x, tested, host = study.samples[0], choice.table.tested, host_of(study.samples)
    step = max(CHUNK_VALUES // len(x), 1) if isinstance(host, Cluster) else len(tested)
    chunks = [tested[first : first + step] for first in range(0, len(tested), step)]
    # Each column draws one seed, so a chunk takes the generator as its first column would find it.
    generators = {tested[0]: study.rng}
    if isinstance(host, Cluster):
        for chunk in chunks:
            generators[chunk[0]] = deepcopy(study.rng)
            study.rng.integers(2**64, size=len(chunk), dtype=np.uint64)
    kernels = dict(zip(tested, choice.kernels, strict=True))
    call = partial(_use_features, use, replace(study, samples=(), choices=()), kernels, generators)
    return host.by_columns(call, [x], chunks, control)


def _use_features(
    use: _Use[T],
    study: Study[Shuffles],
    kernels: dict[int, Kernel],
    generators: dict[int, np.random.Generator],
    chunk: list[int],
    rows: Sample,
    control: Control,
) -> T:
    own, rows = replace(study, rng=generators[chunk[0]]), rows.by_columns()
    features = (
        centred_features(kernels[j], rows.column_alone(at), own) for at, j in enumerate(chunk)
    )
    return use(features, len(chunk), control)


def _listed(features: Iterator[Floats], count: int, control: Control) -> list[Floats]:
    return [own for own, _ in zip(features, control.each(range(count)), strict=True)]


def _resample(
    whole: Floats,
    shuffles: RandomShuffles,
    features: Iterator[Floats],
    count: int,
    control: Control,
) -> Resampled:
    return resample_features(features, count, whole, shuffles, control, tallied=True)


def _resample_pairs(
    features: list[Floats], shuffles: RandomShuffles, control: Control
) -> Resampled:
    """Each column, under permutations of its own, against all those before it."""
    pairs, stack = len(features) * (len(features) - 1) // 2, Stack(tallied=True)
    for j in range(1, len(features)):
        stage = control.part(j * (j - 1) // 2, j, pairs)
        stack.add(_resample(features[j], shuffles.drawn(), iter(features[:j]), j, stage))
    return stack.result()
