"""How much each column of x moves a model's predictions."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from .._regression.prediction import Regression
from .._runtime import Control
from .._samples import Sample
from .._samples.gaps import gap_flags
from .._types import Floats

_PROBES = 16, 512  # at least, and at most
_BUDGET = 3e10  # multiplications


def relevance(regression: Regression | None, x: Sample, control: Control) -> dict[Hashable, float]:
    """The root mean square change when a column is shuffled, over the largest. None gives zeros."""
    flags = gap_flags(x)
    changes = np.zeros(x.width - len(flags))
    if regression is not None:
        smoother, rng = regression.smoother, np.random.default_rng(0)
        read = set(x.among(smoother.kernel._reads))
        read = {j for j in range(len(changes)) if j in read or flags.get(j) in read}
        cost = len(read) * len(smoother.centres) * (min(x.depth, len(read)) + 30)
        count = int(np.clip(_BUDGET // max(cost, 1), *_PROBES))
        probes, donors = (x.take(rng.integers(len(x), size=count)) for _ in range(2))
        before = regression(probes, Control())
        for j, _ in control.each(sorted(read)):
            if (swapped := _swapped(probes, donors, [j, flags.get(j, j)])) is not None:
                changes[j] = _root_mean_square(regression(swapped, Control()) - before)
    changes /= changes.max() or 1
    return {x.title(j): float(change) for j, change in enumerate(changes)}


def _swapped(rows: Sample, donors: Sample, columns: list[int]) -> Sample | None:
    """The rows with the donors' values in some columns, unless that changes nothing."""
    theirs = donors.select(columns).dense()
    if np.array_equal(rows.select(columns).dense(), theirs):
        return None
    values: Any = rows.values.tolil() if rows.sparse else rows.values.copy()
    values[:, columns] = theirs
    return replace(rows, values=values.tocsr() if rows.sparse else values)


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
