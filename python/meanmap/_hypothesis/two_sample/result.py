"""The outcome of a two-sample test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ... import _checks
from ..._embedding import Embedding
from ..._printing import View, brief, brief_columns
from ..._samples import Sample
from ..._types import Floats, Integers
from ..result import TestResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoSampleResult(TestResult):
    """A `TestResult` that also shows where two samples differ.

    Attributes
    ----------
    sizes : tuple of int
        The rows used from `x` and from `y`.
    witness : Embedding
        The mean of k(x, ·) less the mean of k(y, ·): positive where `x` has more mass, and negative
        where `y` has. Nothing is computed until it is called.
    unmatched : tuple of int
        With ``given``: the rows of `x` and of `y` that were left out, since the other side has no
        like context.

    Examples
    --------
    >>> mm.mmd_test(range(20), range(100, 120), kernel=mm.Gaussian(5.0), n_resamples=99)
    Two-sample test (MMD) of 20 rows against 20
      verdict    The samples differ, at the 5% level.
      p-value    0.01: ...
    """

    sizes: tuple[int, int]
    witness: Embedding
    unmatched: tuple[int, int] = (0, 0)
    #: The rows kept for plots and `typical_rows`, and how many at their start are from `x`.
    _rows: Sample
    _from_x: int
    #: If a score made the finding: each kept row's variable, and its rank, high if it is like `x`.
    _scores: Floats | None = None

    def typical_rows(self, count: int = 5) -> tuple[Integers, Integers]:
        """The rows of `x` that are least like `y`, and those of `y` that are least like `x`.

        They are ranked by the statistic behind the `finding`, or else by the witness, which costs
        one evaluation of it at every row. They are positions in the samples as given, most typical
        first. After a near-linear test they come from 5,000 random rows a side, and from the 100
        most typical of all if the finding is of rare rows.

        Examples
        --------
        >>> result = mm.mmd_test([0, 1, 2, 9], [3, 8, 9, 10], kernel=mm.Gaussian(1.0))
        >>> result.typical_rows(1)
        (array([1]), array([2]))
        """
        count = _checks.count(count, "count")
        values = self.witness._at(self._rows) if self._scores is None else self._scores[:, 1]
        in_x, in_y = np.split(values, [self._from_x])
        of_x, of_y = np.split(self._rows.row_numbers, [self._from_x])
        highest, lowest = np.argsort(-in_x, stable=True), np.argsort(in_y, stable=True)
        return of_x[highest[:count]], of_y[lowest[:count]]

    def _view(self) -> View:
        return self._summary(
            f"Two-sample test (MMD) of {self.sizes[0]:,} rows against {self.sizes[1]:,}",
            "The samples differ" + " beyond what is given" * (self.method == "conditional"),
            "No difference was found",
            {"kernel": brief(self.kernel), "columns": brief_columns(self.columns)},
        )
