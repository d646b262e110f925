"""The independence test with no kernel given: a grid of kernels, and the best single columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._embedding import CovarianceOperator
from ..._kernels.defaults import column_kernel, on_columns
from ..._runtime import Control
from ..designs import Shuffles
from ..finding import Finding, finding_of, simplest
from ..pvalues import Resampled, Verdict, best_of
from ..study import Study
from .base import Dependences, RandomShuffles
from .columns import resample_columns, target_kernel
from .kernel_test import HsicTest
from .result import IndependenceResult
from .witness import JointWitness

#: Of a variable's best column, where all the pairs of kernels together have 1.
_COLUMN_WEIGHT = 0.15


@dataclass(frozen=True, eq=False, kw_only=True)
class _Statistics(Dependences):
    #: The variable and the column of each row after the kernels'.
    columns: Sequence[tuple[int, int]]


class DefaultTest(HsicTest):
    def of_all(
        self, shuffles: RandomShuffles, study: Study[Shuffles], control: Control
    ) -> Dependences:
        found, arrangements = self.of_kernels(study, shuffles, control.part(0, 8, 10))
        rows, columns, pairs = [found.resampled], [], len(found.resampled.statistics)
        for variable, step in control.part(8, 2, 10).each((0, 1)):
            if each := resample_columns(study, variable, arrangements, step):
                best, which = best_of(each[0])
                rows.append(best)
                columns.append((variable, each[1][which]))
        weights = np.repeat([1 / pairs, _COLUMN_WEIGHT], [pairs, len(columns)])
        joint = replace(found, resampled=Resampled.stack(rows), weights=weights)
        return _Statistics(**vars(joint), columns=columns)

    def explain(
        self, study: Study[Shuffles], statistics: Dependences, verdict: Verdict
    ) -> IndependenceResult:
        assert isinstance(statistics, _Statistics)
        pairs = len(verdict.evidence) - len(statistics.columns)
        of_kernels, of_columns = np.split(verdict.evidence, [pairs])
        result = super().explain(study, statistics, verdict._replace(evidence=of_kernels))
        order = np.argsort(-of_columns, stable=True)
        if (chosen := simplest(of_columns[order], verdict)) is None:
            text = "Kernels on the whole of x and of y see the dependence best."
            return replace(result, finding=Finding("kernel", (), text))

        variable, j = statistics.columns[order[chosen]]
        table = study.choices[variable].table
        text = f"{{columns}} of {'xy'[variable]} depends on {'yx'[variable]}."
        column = on_columns(column_kernel(table, j, 0.5), table.rows, [j])
        of_x, of_y = [column, target_kernel(study, 1 - variable)][:: 1 - 2 * variable]
        return replace(
            result,
            finding=finding_of("column", table.rows, [j], text),
            kernel=of_x,
            kernel_y=of_y,
            witness=JointWitness(CovarianceOperator(of_x, of_y, True, *result._rows)),
        )
