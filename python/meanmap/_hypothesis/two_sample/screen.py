"""Which columns differ between two samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from ..._kernels import Kernel
from ..._runtime import Control
from ..._samples.kinds import infer_kinds
from ..._types import Data, Floats, GapPolicy, Seed
from ..designs import Splits
from ..driver import Screen, run
from ..kernels import Choice, choose_for_columns
from ..moments.columns import fit_columns
from ..moments.laws import Target
from ..options import Options
from ..pvalues import Resampled, Verdicts
from ..reading import read_two_samples
from ..screening import Screening
from ..series import BlockLength
from ..study import Statistics, Study
from ..trends import Trends
from .columns import resample_columns
from .resampler import MOST_UNBINNED, RandomSplits


def mmd_screen(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    method: Literal["auto", "permutation", "moments"] = "auto",
    groups: tuple[Data, Data] | None = None,
    strata: tuple[Data, Data] | None = None,
    block_length: BlockLength = None,
    n_resamples: int = 999,
    rng: Seed = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> Screening:
    """Test each column alone for a difference, with p-values adjusted for looking at them all.

    A numeric column gets a Gaussian kernel as wide as its interquartile range, a category `Delta`
    and a text `Spectrum`. The statistic is the unbiased MMD² on that kernel's leading features (to
    0.1% of its trace, and at most 64), so the cost is O((m + n) · d · B). Above 20,000 rows,
    random bins of rows are permuted, and it is O((m + n) · d).

    Parameters
    ----------
    kernel : Kernel, optional
        For each column alone, which resolves its own bandwidth, in place of those above.
    method : {"auto", "permutation", "moments"}
        ``"moments"`` resamples nothing, and gives approximate p-values small enough for `qvalues`
        among thousands of columns. Sparse columns stay sparse. ``"auto"`` takes it above 5,000
        columns, unless `kernel`, `n_resamples`, `groups` or `block_length` is set.
    x, y, groups, strata, block_length, n_resamples, rng, nan_policy, progress
        As for `mmd_test`.

    Returns
    -------
    Screening

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> mm.mmd_screen(x, y * [1, 3, 1], rng=0)
    1 of 3 stand out at the 5% level, after 999 resamples
      column  read as  unbiased MMD²  p      adjusted p  q      direction
      1       number   ...            0.001  0.001       0.003  wider in y
    ...
    """
    options = Options(
        kernel=kernel,
        method=method,
        groups=groups,
        strata=strata,
        block_length=block_length,
        n_resamples=n_resamples,
        rng=rng,
        nan_policy=nan_policy,
        progress=progress,
    )
    return run(MmdScreen(), options, x, y)


class MmdScreen(Screen):
    name = "mmd_screen"

    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Splits]:
        study = read_two_samples(data, None, options, rng)
        plain = options.groups is None and options.block_length is None
        return self.with_method(study, study.samples[0].width, plain)

    def bytes_per_resample(self, study: Study[Splits]) -> float:
        size = min(sum(map(len, study.samples)), MOST_UNBINNED) / 8 + self.BYTES_PER_RESAMPLE
        return 0 if study.by_moments else size

    def choose_kernels(self, study: Study[Splits]) -> Study[Splits]:
        table = infer_kinds(study.samples, study.rng)
        return replace(study, choices=[choose_for_columns(table, study.options)])

    def draw_resamples(self, study: Study[Splits]) -> RandomSplits:
        return RandomSplits.for_features(study)

    def statistics(
        self, study: Study[Splits], splits: RandomSplits, control: Control
    ) -> Statistics:
        design, choice = study.design, study.choices[0]

        def by_features(some: Choice, step: Control) -> Resampled:
            return resample_columns(study, some, splits, step, tallied=True)

        if study.by_moments and design.units == len(design.from_x):
            target = Target.of_sides(design.from_x, design.stratum_of_row)
            resampled = fit_columns(study.samples, choice, target, by_features, control)
        else:
            resampled = by_features(choice, control)
        return Statistics(resampled=resampled, estimator=splits.estimator)

    def trends(self, study: Study[Splits], verdict: Verdicts) -> tuple[Floats, tuple[str, ...]]:
        design = study.design
        strata = design.stratum_of_row if len(design.strata) > 1 else None
        trends = Trends.of(study.samples, study.choices[0].table, 1.0 * design.from_x, strata)
        words = "higher in x", "higher in y", "wider in x", "wider in y"
        return trends.standardised_differences, trends.directions(verdict.scores, words)
