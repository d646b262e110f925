"""Whether several variables are jointly independent."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..._kernels import GramMatrix, Kernel
from ..._kernels.defaults import Scalable
from ..._native import core
from ..._notes import note
from ..._printing import View, brief
from ..._runtime import Control, draw_seed, require_memory
from ..._samples.containers import columns_of
from ..._samples.kinds import ColumnKinds
from ..._types import Data, GapPolicy, Integers, Seed
from ..designs import Shuffles, run_starts
from ..driver import Test, run
from ..finding import listed, quoted
from ..kernels import choose, listed_kernels
from ..options import Options
from ..pvalues import Resampled, Verdict
from ..reading import Argument, by_label, read_variables
from ..result import TestResult, common_fields
from ..series import BlockLength
from ..study import Statistics, Study

#: Of the median distance, for two variables. A product of more needs wider factors.
_SCALES = 1.4, 0.6, 0.25
#: A batch has this over n rows, within the two bounds, so the work stays level and then is linear.
#: With several widths it has at most half of that.
_PAIRS, _FEWEST_ROWS, _MOST_ROWS = 8e6, 250, 2000
#: The units of a stratum that is batched alone. In two rows, no swap changes dHSIC.
_FEWEST_APART = 16
#: Beyond so many rows, each batch is permuted fewer times, down to the second number.
_FULLY_PERMUTED, _FEWEST_PERMUTATIONS = 16_000, 39


def joint_independence_test(
    variables: Sequence[Data] | Mapping[Any, Data],
    *,
    kernel: Kernel | Sequence[Kernel] | Mapping[Any, Kernel] | None = None,
    n_resamples: int = 999,
    rng: Seed = None,
    groups: Data = None,
    strata: Data = None,
    block_length: BlockLength = None,
    standardize: bool = True,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> JointResult:
    """Test whether several variables are jointly independent, which pairs alone cannot show.

    The statistic is dHSIC (Pfister et al., 2018), the MMD² from the joint law to the product of
    the marginals: meanᵢⱼ Πᵥ Kᵛᵢⱼ + Πᵥ meanᵢⱼ Kᵛᵢⱼ − 2 meanᵢ Πᵥ meanⱼ Kᵛᵢⱼ. For two variables
    it is the biased HSIC. Each variable is permuted by itself, so the level is exact.

    It takes O(n² B) time for each variable. Above 2,000 rows, or 1,000 by default, it averages
    over random batches, of that size down to 250 rows, and so takes linear time.

    Parameters
    ----------
    variables : sequence or mapping of sample, or a data frame
        Two or more, with paired rows of any widths and types. A frame gives one for each column.
    kernel : Kernel, or a sequence or mapping of Kernel, optional
        One for all variables, or one for each. Each resolves its own bandwidth. The default tests
        Gaussians of three widths jointly, over the numbers and categories, plus kernels on text.
    n_resamples, rng, groups, strata, block_length, standardize, nan_policy, progress
        As for `hsic_test`. Each stratum is a batch of its own, unless it is small.

    Returns
    -------
    JointResult

    Examples
    --------
    >>> x, y = np.random.default_rng(0).choice([-1, 1], size=(2, 100))
    >>> mm.joint_independence_test([x, y, x * y], rng=0).pvalue
    0.001
    """
    options = Options(
        kernel=kernel,
        n_resamples=n_resamples,
        rng=rng,
        groups=groups,
        strata=strata,
        block_length=block_length,
        standardize=standardize,
        nan_policy=nan_policy,
        progress=progress,
    )
    named = by_label(columns_of(variables, "variables") or variables, "variables")
    return run(JointTest(tuple(named)), options, *named.values())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointResult(TestResult):
    """A `TestResult` of several variables.

    Attributes
    ----------
    labels : tuple
        The variables' keys, or their positions.
    kernels : tuple of Kernel
        For each variable, at the strongest width. `kernel` is the first.
    size : int
        The rows used.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100))
    >>> mm.joint_independence_test({"x": x, "y": y, "product": x * y}, rng=0)
    Joint independence test (dHSIC) of 3 variables on 100 rows
      verdict    The variables are not jointly independent, at the 5% level.
    ...
    """

    labels: tuple[Hashable, ...]
    kernels: tuple[Kernel, ...]
    size: int

    def _view(self) -> View:
        return self._summary(
            f"Joint independence test (dHSIC) of {len(self.labels):,} variables on "
            f"{self.size:,} rows",
            "The variables are not jointly independent",
            "No dependence was found",
            {
                "variables": listed(list(map(quoted, self.labels)), 8),
                "kernels": listed(list(map(brief, self.kernels)), 4),
            },
        )


@dataclass(frozen=True)
class JointTest(Test[JointResult]):
    name = "joint_independence_test"
    labels: tuple[Hashable, ...]

    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Shuffles]:
        each = zip(self.labels, data, self._kernels(options.kernel), strict=True)
        arguments = {f"variable {quoted(label)}": Argument(own, k) for label, own, k in each}
        study = read_variables(arguments, "the test", options, rng)
        if study.design.uneven:
            raise ValueError(
                "a variable is constant within groups of unequal size, which only hsic_test allows"
            )
        return study

    def _kernels(self, kernel: Any) -> Sequence[Sequence[Kernel] | None]:
        if isinstance(kernel, Mapping):
            if set(kernel) != set(self.labels):
                raise ValueError("a mapping of kernels must have the keys of the variables")
            kernel = [kernel[label] for label in self.labels]
        if (kernels := listed_kernels(kernel, "kernel")) is None:
            return [None] * len(self.labels)
        if len(kernels) not in (1, len(self.labels)):
            raise ValueError(f"there are {len(kernels)} kernels for {len(self.labels)} variables")
        if len(self.labels) > 2 and not all(own.positive_definite for own in kernels):
            raise ValueError(
                "Energy is only conditionally positive definite, so it serves two variables at most"
            )
        return [[own] for own in kernels] * (len(self.labels) // len(kernels))

    def choose_kernels(self, study: Study[Shuffles]) -> Study[Shuffles]:
        def defaults(table: ColumnKinds) -> list[Kernel]:
            family = Scalable.of(table, study.options.standardize, study.rng)
            return [family.at(scale * math.sqrt(len(self.labels) / 2)) for scale in _SCALES]

        variables = zip(study.samples, study.requested, strict=True)
        choices = [choose([sample], own, defaults, study.rng) for sample, own in variables]
        return replace(study, choices=[c if c.default else c.summed() for c in choices])

    def draw_resamples(self, study: Study[Shuffles]) -> list[tuple[Integers, Shuffles]]:
        most = min(_PAIRS / len(study.samples[0]), _MOST_ROWS) / (1 + study.choices[0].default)
        return list(_batches(study.design, max(most, _FEWEST_ROWS), study.rng))

    def statistics(
        self, study: Study[Shuffles], batches: list[tuple[Integers, Shuffles]], control: Control
    ) -> Statistics:
        if len(batches) > 1:
            note(f"The statistic is the mean over {len(batches):,} batches of rows.")
        # The first variable stays where it is.
        variables = list(zip(study.samples, study.choices, strict=True))
        if study.design.moves_x:
            variables.reverse()
        widths, resamples = len(study.choices[0].kernels), study.options.n_resamples
        statistics, rounding = np.zeros((widths, resamples + 1)), np.zeros(widths)
        each = _permutations_of_a_batch(resamples, len(study.samples[0]), len(batches))
        for (rows, shuffles), step in control.each(batches):
            shape = len(variables), len(rows), len(rows), widths
            require_memory(
                8 * math.prod(shape), f"a batch of {len(rows):,} rows", "take fewer variables"
            )
            grams = np.empty(shape, np.float32 if study.choices[0].default else np.float64)
            for own, (sample, choice) in zip(grams, variables, strict=True):
                matrix = partial(GramMatrix, double=True)
                np.stack(
                    [matrix(k, sample.take(rows)).store(Control()) for k in choice.kernels], 2, own
                )
            draws = shuffles.arrays, each, draw_seed(study.rng)
            values, ties, _ = core.dhsic_permutations(grams, len(variables), widths, *draws, step)
            values = values.reshape(widths, -1)
            if each < resamples:
                values = values[:, np.r_[0, study.rng.integers(each + 1, size=resamples)]]
            statistics += len(rows) / len(study.samples[0]) * values
            rounding = np.maximum(rounding, ties)
        return Statistics(resampled=Resampled.of(statistics, rounding, False), estimator="dHSIC")

    def explain(
        self, study: Study[Shuffles], statistics: Statistics, verdict: Verdict
    ) -> JointResult:
        kernels = tuple(choice.kernels[verdict.strongest] for choice in study.choices)
        fields = common_fields(study, statistics, verdict)
        fields["columns"] = {}  # each variable has its own
        return JointResult(
            **fields,
            kernel=kernels[0],
            labels=self.labels,
            kernels=kernels,
            size=len(study.samples[0]),
        )


def _permutations_of_a_batch(resamples: int, rows: int, batches: int) -> int:
    """Among many batches, a resample picks for each one of a few arrangements, or the observed.

    Those are exchangeable and the batches independent, so the test is still exact.
    """
    if rows <= _FULLY_PERMUTED or batches < _FEWEST_APART:
        return resamples
    return min(max(resamples * _FULLY_PERMUTED // rows, _FEWEST_PERMUTATIONS), resamples)


def _batches(
    design: Shuffles, most: float, rng: np.random.Generator
) -> Iterator[tuple[Integers, Shuffles]]:
    """The rows of each, which are random whole units of the same strata, and how they may swap."""
    starts, sizes = design.unit_starts[:-1], np.diff(design.unit_starts)
    classes = np.repeat(np.arange(len(design.class_starts) - 1), np.diff(design.class_starts))
    strata = (
        0 * starts if design.stratum_of_row is None else design.stratum_of_row[design.rows[starts]]
    )
    order = np.lexsort((rng.random(len(classes)), classes))
    large = np.bincount(strata)[strata] >= _FEWEST_APART
    for first, stop in pairwise(run_starts(np.where(large, strata, -1))):
        count = min(math.ceil(sizes[first:stop].sum() / most), max((stop - first) // 8, 1))
        for units in np.array_split(order[first:stop], count):
            own = np.r_[0, np.cumsum(sizes[units])]
            places = np.repeat(starts[units] - own[:-1], sizes[units]) + np.arange(own[-1])
            yield (
                design.rows[places],
                Shuffles("", True, np.arange(own[-1]), own, run_starts(classes[units]), False),
            )
