"""Many tests, one for each column, on one set of resamples."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._printing import Shown, View, with_notes
from .._types import Floats

_PRINTED = 15


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Shown):
    """A test for each column or pair of columns. It prints as a table, strongest first.

    Attributes
    ----------
    columns : tuple
        The names or positions of the columns, or pairs of them. Every array is in this order.
    statistics : ndarray
        The `estimator`, on each column's low-rank features.
    scores : ndarray
        Each statistic in standard deviations of its own resamples, which makes them comparable.
    pvalues : ndarray
        Each right on its own.
    adjusted_pvalues : ndarray
        By Westfall and Young's step-down of the largest score. Keeping those at most α limits the
        chance of any false finding to α.
    kernels, kinds : tuple
        For each entry, the resolved kernel and how the column was read, or a pair of each.
    estimator, design : str
    n_resamples : int
    notes : tuple of str

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 4))
    >>> mm.mmd_screen(x, y + [0, 0, 1, 0], rng=0).significant()
    [2]
    """

    columns: tuple[Hashable, ...]
    statistics: Floats
    scores: Floats
    pvalues: Floats
    adjusted_pvalues: Floats
    kernels: tuple[Any, ...]
    kinds: tuple[Any, ...]
    estimator: str
    design: str
    n_resamples: int
    notes: tuple[str, ...]

    def significant(self, level: float = 0.05) -> list[Hashable]:
        """The columns whose adjusted p-value is at most `level`, strongest first."""
        return [self.columns[i] for i in self._order() if self.adjusted_pvalues[i] <= level]

    def to_dict(self) -> dict[str, list[Any]]:
        """The table, strongest first, ready for ``pandas.DataFrame`` or ``polars.DataFrame``."""
        table: dict[str, Any] = {
            "column": self.columns,
            "kind": self.kinds,
            "statistic": self.statistics.tolist(),
            "score": self.scores.tolist(),
            "pvalue": self.pvalues.tolist(),
            "adjusted_pvalue": self.adjusted_pvalues.tolist(),
        }
        order = self._order()
        return {name: [values[i] for i in order] for name, values in table.items()}

    def _order(self) -> list[int]:
        return np.lexsort((-self.scores, self.adjusted_pvalues)).tolist()  # type: ignore[no-any-return]

    def _view(self) -> View:
        table = [("column", "read as", self.estimator, "p", "adjusted p")] + [
            (
                joined(self.columns[i]),
                joined(self.kinds[i]),
                f"{self.statistics[i]:.3g}",
                f"{self.pvalues[i]:.3g}",
                f"{self.adjusted_pvalues[i]:.3g}",
            )
            for i in self._order()[:_PRINTED]
        ]
        unprinted = len(self.columns) - _PRINTED
        rest = f"and {unprinted:,} weaker ones: to_dict() has them all" * (unprinted > 0)
        title = (
            f"{len(self.significant()):,} of {len(self.columns):,} stand out at the 5% level, "
            f"after {self.n_resamples:,} resamples" + (f" of {self.design}" if self.design else "")
        )
        return View(title, with_notes(self.notes), table, rest)


def joined(label: Hashable) -> str:
    return " and ".join(map(str, label)) if isinstance(label, tuple) else str(label)
