"""Many tests, one for each column, on one set of resamples."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..kernels import Kernel
from .designs import Design
from .pvalues import Resampled, step_down
from .result import labelled

_BATCH_VALUES = 2**22
_PRINTED = 15


@dataclass(frozen=True, eq=False, repr=False)
class Screening:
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

    @classmethod
    def _of(
        cls,
        resampled: Resampled,
        columns: Sequence[Hashable],
        kernels: Sequence[Kernel | tuple[Kernel, Kernel]],
        kinds: Sequence[Any],
        estimator: str,
        design: Design,
    ) -> Screening:
        counts, scores = resampled.ranks_and_scores()
        total = counts.shape[1]
        pvalues = counts[:, 0] / total
        arrays = (
            resampled.statistics[:, 0].copy(),
            scores[:, 0].copy(),
            pvalues,
            np.maximum(step_down(scores), pvalues),
        )
        for array in arrays:
            array.flags.writeable = False
        design.report(total, resampled.enumerated)
        return cls(
            tuple(columns),
            *arrays,
            tuple(kernels),
            tuple(kinds),
            estimator,
            design.description,
            total - (not resampled.enumerated),
            (),
        )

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

    def __repr__(self) -> str:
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
        widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        if len(self.columns) > _PRINTED:
            lines.append(
                f"  and {len(self.columns) - _PRINTED:,} weaker ones: to_dict() has them all"
            )
        title = (
            f"{len(self.significant()):,} of {len(self.columns):,} stand out at the 5% level, "
            f"after {self.n_resamples:,} resamples" + (f" of {self.design}" if self.design else "")
        )
        return "\n".join([title, *lines, *labelled(("note", note) for note in self.notes)])


def joined(label: Hashable) -> str:
    return " and ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def in_batches(features: Iterable[Floats]) -> Iterator[tuple[Floats, list[int]]]:
    """Blocks of features side by side with their widths, some tens of megabytes at a time."""
    batch: list[Floats] = []
    size = 0
    for block in features:
        batch.append(block if block.shape[1] else np.zeros((len(block), 1)))
        size += block.size
        if size >= _BATCH_VALUES:
            yield _side_by_side(batch)
            batch, size = [], 0
    if batch:
        yield _side_by_side(batch)


def _side_by_side(blocks: list[Floats]) -> tuple[Floats, list[int]]:
    widths = [block.shape[1] for block in blocks]
    return np.concatenate(blocks, axis=1, out=np.empty((len(blocks[0]), sum(widths)))), widths
