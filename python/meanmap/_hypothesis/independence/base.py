"""The steps of every independence test and screen, but for their statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._embedding import CovarianceOperator
from ..._kernels import Kernel, check_kernel
from ..._kernels.base import Sum
from ..._kernels.defaults import Scalable, flag_kernels, independence_kernels, without_flags
from ..._kernels.supplied import warn_of_distances
from ..._native import core
from ..._runtime import draw_seed, require_memory
from ..._samples import Cluster, Sample, host_of, pool
from ..._samples.kinds import declared_kinds, infer_kinds
from ..._types import Data
from ..designs import Shuffles
from ..driver import Screen, Test
from ..kernels import (
    Choice,
    choose,
    choose_for_columns,
    listed_kernels,
)
from ..methods import KEPT_ROWS
from ..moments.laws import refusal
from ..options import Options
from ..pvalues import Verdict
from ..reading import Argument, read_variables
from ..result import common_fields
from ..study import Statistics, Study
from .result import IndependenceResult
from .witness import JointWitness

_SCREEN_SCALE = 0.5  # of a column's interquartile range, or of the target's median distance
_MOST_STUDENTISED = 5000  # groups


@dataclass(frozen=True, eq=False)
class RandomShuffles:
    """The core draws `count` shuffles from `seed`, so every statistic gets the same ones.

    The seed is taken from `rng` at its first use, which a near-linear or gamma test never makes.
    """

    design: Shuffles
    count: int
    rng: np.random.Generator
    #: Whether the cumulants of their law stand in for them.
    by_moments: bool = False
    #: Whether signs are flipped in their place, as among very many unequal groups.
    by_flips: bool = False

    @classmethod
    def of(cls, study: Study[Shuffles]) -> RandomShuffles:
        if study.by_moments and (obstacle := obstacle_to_moments(study.design)):
            raise refusal(obstacle)
        design, options = study.design, study.options
        many = len(design.unit_starts) > _MOST_STUDENTISED and options.method != "permutation"
        return cls(design, options.n_resamples, study.rng, study.by_moments, design.uneven and many)

    @cached_property
    def seed(self) -> int:
        return draw_seed(self.rng)

    def drawn(self) -> RandomShuffles:
        """Other shuffles of the same design, whose seed is taken now."""
        other = replace(self)
        vars(other)["seed"] = draw_seed(self.rng)
        return other

    @property
    def estimator(self) -> str:
        return "HSIC of groups' means" if self.design.uneven else "biased HSIC"


def obstacle_to_moments(design: Shuffles) -> str:
    if len(design.unit_starts) <= len(design.rows):
        return "groups or blocks of rows"
    return f"over {core.MOST_STRATA:,} strata" * (len(design.class_starts) > core.MOST_STRATA + 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dependences(Statistics):
    """Statistics of dependence: by default, a row for each kernel on x with each on y in turn."""

    #: The operator behind a row, where that is not the chosen kernels' own on all the rows.
    operator: Callable[[int], CovarianceOperator | None] | None = None
    #: The pairs of rows used, unless they are all.
    size: int = 0


class IndependenceTest(Test[IndependenceResult]):
    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Shuffles]:
        (x, y), of_x = data, listed_kernels(options.kernel, "kernel")
        of_y = of_x if options.kernel_y is None else listed_kernels(options.kernel_y, "kernel_y")
        arguments = {"x": Argument(x, of_x), "y": Argument(y, of_y)}
        return read_variables(arguments, "the test", options, rng)

    def scales(self, study: Study[Shuffles]) -> Sequence[float]:
        """The default Gaussians' widths, over the median distance."""
        return 1.4, 0.6, 0.25, 0.1

    def choose_kernels(self, study: Study[Shuffles]) -> Study[Shuffles]:
        scales, standardize, rng = self.scales(study), study.options.standardize, study.rng
        defaults = partial(independence_kernels, scales=scales, standardize=standardize, rng=rng)
        variables = zip(study.samples, study.requested, strict=True)
        return replace(study, choices=[choose([s], own, defaults, rng) for s, own in variables])

    def draw_resamples(self, study: Study[Shuffles]) -> Any:
        return RandomShuffles.of(study)

    def explain(
        self, study: Study[Shuffles], statistics: Dependences, verdict: Verdict
    ) -> IndependenceResult:
        (x, y), (of_x, of_y) = study.samples, (choice.kernels for choice in study.choices)
        operator = statistics.operator(verdict.strongest) if statistics.operator else None
        kept = np.sort(study.rng.choice(len(x), min(len(x), KEPT_ROWS), replace=False))
        rows = x.take(kept), y.take(kept)
        if operator is None:
            i, j = divmod(verdict.strongest % (len(of_x) * len(of_y)), len(of_y))
            whole = rows if isinstance(host_of([x]), Cluster) else (pool([x]), pool([y]))
            operator = CovarianceOperator(of_x[i], of_y[j], True, *whole)
        return IndependenceResult(
            **common_fields(study, statistics, verdict),
            kernel=operator.kernel,
            kernel_y=operator.kernel_y,
            columns_y=study.choices[1].table.by_label(),
            size=statistics.size or len(x),
            witness=JointWitness(operator),
            _rows=rows,
        )


class IndependenceScreen(Screen):
    """Each column of x against y, or else each pair (i, j) with i < j, by j and then by i."""

    name = "hsic_screen"

    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Shuffles]:
        (x, y), name = data, "kernel" if options.kernel_y is None else "kernel_y"
        of_y = None if (kernel := getattr(options, name)) is None else [check_kernel(kernel, name)]
        arguments = {"x": Argument(x, None)} | ({} if y is None else {"y": Argument(y, of_y)})
        study = read_variables(arguments, "screening", options, rng)
        plain = study.given is None and not obstacle_to_moments(study.design)
        return self.with_method(study, _count_entries(study), plain)

    def bytes_per_resample(self, study: Study[Shuffles]) -> float:
        return 0 if study.by_moments else self.BYTES_PER_RESAMPLE

    def choose_kernels(self, study: Study[Shuffles]) -> Study[Shuffles]:
        x, *y = study.samples
        table = infer_kinds([x], study.rng)
        columns = choose_for_columns(table, study.options, _SCREEN_SCALE)
        if y:
            target = _for_target(y[0], study.requested[1], study.rng)
            return replace(study, choices=[columns, target])
        if len(columns.kernels) < 2:
            raise ValueError("screening all pairs needs two columns of x, or else pass y")
        size = 8 * 16 * len(x) * len(columns.kernels)
        require_memory(size, "screening all pairs of these columns", "take fewer rows or columns")
        return replace(study, choices=[columns])

    def draw_resamples(self, study: Study[Shuffles]) -> Any:
        return RandomShuffles.of(study)

    def entries(self, study: Study[Shuffles]) -> list[tuple[Any, Any, Any]]:
        columns = super().entries(study)
        if len(study.choices) == 2:
            (target,) = study.choices[1].kernels
            return [(label, (kernel, target), kind) for label, kernel, kind in columns]
        pairs = ((a, b) for j, b in enumerate(columns) for a in columns[:j])
        return [((a[0], b[0]), (a[1], b[1]), (a[2], b[2])) for a, b in pairs]


def _count_entries(study: Study[Shuffles]) -> float:
    width = study.samples[0].width
    return width if len(study.samples) == 2 else width * (width - 1) / 2


def _for_target(y: Sample, requested: Sequence[Kernel] | None, rng: np.random.Generator) -> Choice:
    """One kernel."""
    if requested is None:
        table = infer_kinds([y], rng)
        return Choice(table, [Scalable.of(table, True, rng).at(_SCREEN_SCALE)], True)
    own = without_flags(requested[0], y)._resolve_on([y])
    warn_of_distances(own, [y])
    return Choice(declared_kinds(y), [Sum.of(own, *flag_kernels(y))], False)
