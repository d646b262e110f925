"""The two-sample test with no kernel given: a grid of kernels, and the scores of single rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._kernels import Kernel
from ..._kernels.base import Product
from ..._kernels.defaults import column_kernel, on_columns
from ..._runtime import Control
from ..._samples.kinds import NUMERIC, ColumnKinds
from ..designs import Splits
from ..finding import finding_of, kernel_finding, simplest
from ..kernels import choose_for_columns
from ..pvalues import Resampled, Verdict, best_of
from ..study import Study
from .base import Differences
from .columns import resample_columns
from .kernel_test import MmdTest
from .near_linear import by_features
from .resampler import RandomSplits
from .result import TwoSampleResult
from .scores.contrasts import Lead, resample_scores
from .scores.tracing import trace
from .scores.weights import COLUMN_WEIGHT, KERNEL_WEIGHT

_MOST_LABELS = 2000  # columns of categories or text that are tested alone
_MOST_NAMED = 3
_RANK_WITHIN_STRATA = 128


class _Additions(NamedTuple):
    #: The kernels again, on features that are centred within strata.
    centred: list[Resampled]
    #: The best single column of labels, and its position.
    labels: list[tuple[Resampled, int]]
    leads: list[Lead]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Statistics(Differences):
    #: What the rows after the kernels' are about: a column of labels, or a family of scores.
    sources: Sequence[int | Lead]


class DefaultTest(MmdTest):
    def statistics(
        self, study: Study[Splits], splits: RandomSplits, control: Control
    ) -> Differences:
        found = super().statistics(study, splits, control.part(0, 3, 4))
        add, last = partial(_additions, splits), control.part(3, 1, 4)
        # Per-row features are too large to send from a cluster's workers, unlike those of bins.
        centred, labels, leads = (
            add(study, last) if splits.near_linear else study.on_all_rows(add, last)
        )
        kernels = Resampled.stack([found.resampled, *centred])
        of_leads = [lead.resampled for lead in leads]
        weights = [
            *[KERNEL_WEIGHT / (1 + len(centred))] * len(kernels.statistics),
            *[COLUMN_WEIGHT] * len(labels),
            *(lead.weight for lead in leads),
        ]
        resampled = Resampled.stack([kernels, *(own for own, _ in labels), *of_leads])
        joint = replace(found, resampled=resampled, weights=np.array(weights))
        return _Statistics(**vars(joint), sources=[*(j for _, j in labels), *leads])

    def explain(
        self, study: Study[Splits], statistics: Differences, verdict: Verdict
    ) -> TwoSampleResult:
        assert isinstance(statistics, _Statistics)
        assert statistics.kept is not None
        (table, kernels, _), sources = study.choices[0], statistics.sources
        of_kernels, others = np.split(verdict.evidence, [len(verdict.evidence) - len(sources)])
        kernel = kernels[of_kernels.argmax() % len(kernels)]
        result = partial(self.result, study, statistics, verdict)
        if (chosen := simplest(others, verdict)) is None:
            finding = kernel_finding(kernel, table)
            return replace(result(kernel), finding=finding)
        if not isinstance(source := sources[chosen], Lead):
            finding = finding_of("column", table.rows, [source], "{columns} differs.")
            return replace(result(_kernel_on(table, [source])), finding=finding)
        if len(peers := source.peers) > 1:
            named, more = peers[:_MOST_NAMED], len(peers) - _MOST_NAMED
            text = (
                f"{len(peers):,} columns differ, led by {{columns}}."
                if more > 0
                else "{columns} differ."
            )
            kernel = kernel if more > 0 else _kernel_on(table, peers)
            return replace(result(kernel), finding=finding_of("column", table.rows, named, text))

        finding, columns, kept, scores = trace(source, study.samples, statistics.kept)
        if len(table.tested) > 1 and finding.kind in ("column", "gross values", "relation"):
            kernel = _kernel_on(table, columns)
        return replace(
            result(kernel), finding=finding, _rows=kept.rows, _from_x=kept.from_x, _scores=scores
        )


def _additions(splits: RandomSplits, study: Study[Splits], control: Control) -> _Additions:
    table, design, centred, labels = study.choices[0].table, study.design, [], []
    if len(design.strata) > 1 and not (splits.near_linear or design.uneven):
        coarse = replace(study, options=replace(study.options, rank=_RANK_WITHIN_STRATA))
        centred.append(by_features(coarse, splits, control.part(0, 1, 4)).resampled)
    only_labels = table.without(table.positions(*NUMERIC))
    if len(table.tested) > 1 and 0 < len(only_labels.tested) <= _MOST_LABELS:
        alone = choose_for_columns(only_labels, study.options)
        best, which = best_of(resample_columns(study, alone, splits, control.part(1, 1, 4)))
        labels.append((best, only_labels.tested[which]))
    return _Additions(centred, labels, resample_scores(study, splits, control.part(2, 2, 4)))


def _kernel_on(table: ColumnKinds, columns: Sequence[int]) -> Kernel:
    return Product.of(*(on_columns(column_kernel(table, j), table.rows, [j]) for j in columns))
