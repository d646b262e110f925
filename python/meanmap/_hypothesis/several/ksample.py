"""The test of several samples."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ... import _checks
from ..._kernels import Kernel
from ..._kernels.defaults import Scalable, two_sample_kernels
from ..._notes import note
from ..._runtime import Control, require_memory
from ..._samples import match, pool, subsample
from ..._samples.kinds import ColumnKinds
from ..._types import Data, GapPolicy, Seed
from ..driver import Test, run
from ..kernels import choose, listed_kernels
from ..options import Options
from ..pvalues import Resampled, Verdict, Verdicts, best_of, judge_each
from ..reading import by_label
from ..result import common_fields
from ..screening import Screening
from ..series import BlockLength
from ..study import Statistics, Study
from .design import Comparisons, read_comparisons
from .omnibus import resample_all
from .pairs import Route, centres_strata, choose_route, resample_pairs
from .result import KSampleResult

_KEPT_ROWS = 1000  # of each sample


def ksample_test(
    samples: Sequence[Data] | Mapping[Any, Data],
    *,
    control: Hashable = None,
    kernel: Kernel | Sequence[Kernel] | None = None,
    method: Literal["auto", "permutation", "lowrank", "moments"] = "auto",
    n_resamples: int = 999,
    rng: Seed = None,
    groups: Sequence[Data] | Mapping[Any, Data] | None = None,
    strata: Sequence[Data] | Mapping[Any, Data] | None = None,
    block_length: BlockLength = None,
    standardize: bool = True,
    rank: int | None = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> KSampleResult:
    """Test whether any of several samples differ, and which pairs of them do.

    Each pair gets the test of `mmd_test`, on kernels that are chosen once from all the rows. Its
    labels are permuted within that pair, so its p-value holds whatever the other samples do. The
    p-values are adjusted by Westfall and Young's step-down. A pair costs O((m + n)² (d + B)).

    The overall statistic is the variance of the mean embeddings, Σ pₛ ‖μₛ − μ‖² with pₛ a sample's
    share of the rows, and its test is exact. With a `control`, `groups`, `strata` or
    `block_length`, the overall p-value is instead the least adjusted one.

    Parameters
    ----------
    samples : sequence or mapping of sample
        Two or more, with the same columns and at least two rows each.
    control : optional
        The key of one sample, or its position in a sequence. Only its pairs are then tested.
    kernel : Kernel or sequence of Kernel, optional
        The first gives the distances. The default is a Gaussian of the median distance, and then
        the kernels of `mmd_test`. It does not look at single columns: `mmd_screen` does.
    method : {"auto", "permutation", "lowrank", "moments"}
        As for `mmd_test`. The last two make each sample's features once, on bins of its rows.
        ``"moments"`` gives p-values small enough for ``pairs.qvalues`` among very many pairs.
    groups, strata : sequence or mapping of array_like, optional
        A label for each row of each sample, used as in `mmd_test`.
    rank : int, optional
        By default 512 for one kernel, and 256 for several.
    n_resamples, rng, block_length, standardize, nan_policy, progress
        As for `mmd_test`.

    Returns
    -------
    KSampleResult

    Examples
    --------
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 100, 2))
    >>> result = mm.ksample_test({"a": a, "b": b, "wide": 2 * c}, rng=0)
    >>> result.pvalue, sorted(result.pairs.significant())
    (0.001, [('a', 'wide'), ('b', 'wide')])
    >>> result.distances.shape
    (3, 3)
    """
    _checks.one_of(method, "method", ("auto", "permutation", "lowrank", "moments"))
    options = Options(
        kernel=kernel,
        method=method,
        n_resamples=n_resamples,
        rng=rng,
        groups=groups,
        strata=strata,
        block_length=block_length,
        standardize=standardize,
        rank=rank,
        nan_policy=nan_policy,
        progress=progress,
    )
    result = run(KSampleTest(), options, by_label(samples, "samples"), control)
    return replace(result, pairs=replace(result.pairs, notes=result.notes))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Statistics(Statistics):
    pairs: Verdicts


class KSampleTest(Test[KSampleResult]):
    name = "ksample_test"

    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Comparisons]:
        samples, control = data
        return read_comparisons(
            samples, control, listed_kernels(options.kernel, "kernel"), options, rng
        )

    def bytes_per_resample(self, study: Study[Comparisons]) -> float:
        return 0 if study.by_moments else super().bytes_per_resample(study)

    def choose_kernels(self, study: Study[Comparisons]) -> Study[Comparisons]:
        standardize, rng = study.options.standardize, study.rng

        def defaults(table: ColumnKinds) -> list[Kernel]:
            median = Scalable.of(table, standardize, rng).at(1.0)
            return list(dict.fromkeys([median, *two_sample_kernels(table, standardize, rng)]))

        return replace(study, choices=[choose(study.samples, study.requested[0], defaults, rng)])

    def draw_resamples(self, study: Study[Comparisons]) -> Route:
        """Each pair draws its own."""
        pairs, count = len(study.design.pairs), study.options.n_resamples
        if not study.by_moments:
            job = f"comparing {pairs:,} pairs with n_resamples={count}"
            require_memory(56 * pairs * count, job, "name a control, or use method='moments'")
        return choose_route(study)

    def statistics(self, study: Study[Comparisons], route: Route, control: Control) -> _Statistics:
        design, rows, mmd2 = study.design, {}, np.empty(len(study.design.pairs))
        for position, own in resample_pairs(study, route, control.part(0, 4, 5)):
            rows[position] = own if len(own.statistics) == 1 else best_of(own)[0]
            mmd2[position] = own.statistics[0, 0]
        each = Resampled.stack([rows[position] for position in sorted(rows)])
        pairs = judge_each(each)._replace(statistics=mmd2)
        mmd2.flags.writeable = False
        if few := sum(splits.has_at_most(20 * len(rows)) for splits in design.splits):
            note(f"{few:,} of the {len(rows):,} pairs have too few swaps for strong evidence.")

        exact, estimator = True, "unbiased MMD²"
        if len(rows) == 1:
            overall = own
        elif design.control is None and design.free and not (study.by_moments and route == "tests"):
            overall = resample_all(study, route == "features", control.part(4, 1, 5))
            estimator = "variance of the mean embeddings"
        elif study.by_moments:
            overall = Resampled.of_pvalue(pairs.adjusted_pvalues.min())
            estimator = "-log of the least adjusted p-value"
        else:
            largest = each.ranks_and_scores()[1].max(axis=0, keepdims=True)
            overall, exact = Resampled(largest, np.array([1e-9]), False), False
            estimator = "the largest standard score of a pair"
        method = study.options.method
        if method == "auto":
            method = "lowrank" if route == "features" or centres_strata(study) else "permutation"
        return _Statistics(
            resampled=overall, estimator=estimator, method=method, exact=exact, pairs=pairs
        )

    def explain(
        self, study: Study[Comparisons], statistics: _Statistics, verdict: Verdict
    ) -> KSampleResult:
        design, kernel, count = study.design, study.choices[0].kernels[0], len(study.design.pairs)
        labels, kept = tuple(design.labels), []
        if count < len(labels) * (len(labels) - 1) // 2:
            kept = match([subsample([sample], _KEPT_ROWS, study.rng) for sample in study.samples])
        pairs = Screening(
            columns=tuple((labels[i], labels[j]) for i, j in design.pairs),
            **statistics.pairs._asdict(),
            kernels=(kernel,) * count,
            kinds=("samples",) * count,
            estimator="MMD² of groups' means" if design.uneven else "unbiased MMD²",
            design=design.description,
            n_resamples=0 if study.by_moments else study.options.n_resamples,
            notes=(),
            method=statistics.method,
        )
        return KSampleResult(
            **common_fields(study, statistics, verdict),
            kernel=kernel,
            labels=labels,
            sizes=tuple(map(len, study.samples)),
            control=None if design.control is None else labels[design.control],
            pairs=pairs,
            _rows=pool(kept) if kept else None,
            _counts=np.array(list(map(len, kept)), np.int64),
        )
