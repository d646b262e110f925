"""A diagnostic for tied values that two samples round differently, which ranks tell apart."""

from __future__ import annotations

import numpy as np

from .._notes import warn
from .._samples import Sample
from .._types import Array, Floats

_VALUES, _FEWEST_ROWS, _MOST_ROWS = 2**16, 50, 500  # looked at, of each sample
_TIES = 3


def warn_of_rounding(x: Sample, y: Sample) -> None:
    """Such as 0.1 in float32 against 0.1 in float64, or 0.3 against 0.1 + 0.2."""
    rows = min(max(_VALUES // x.width, _FEWEST_ROWS), _MOST_ROWS)
    shown = range(0, x.width, (x.width * rows - 1) // _VALUES + 1)
    a, b = (own.thinned(rows).select(shown).dense() for own in (x, y))
    pooled = np.sort(np.vstack([a, b]), axis=0)
    tied = pooled[: 1 - _TIES] == pooled[_TIES - 1 :]
    places, columns = np.nonzero(tied[:-_TIES] & tied[_TIES:])
    low, high = pooled[places, columns], pooled[places + _TIES, columns]
    for i in np.flatnonzero(_differ_by_rounding(low, high)).tolist():
        j, pair = columns[i], np.array([low[i], high[i]])
        ours, theirs = (pair[np.isin(pair, own[:, j])].tolist() for own in (a, b))
        if len(ours) == len(theirs) == 1:
            warn(
                f"Column {x.title(shown[j])!r} has {ours[0]!r} in {x.name} where {y.name} has "
                f"{theirs[0]!r}, and the test can tell them apart: round both samples alike."
            )
            return


def _differ_by_rounding(low: Floats, high: Floats) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        single = (low.astype(np.float32) == high) | (high.astype(np.float32) == low)
        close = single | (high - low <= 16 * np.spacing(np.abs(low)))
        return np.asarray(close & (low < high) & ((low % 1 > 0) | (high % 1 > 0)))
