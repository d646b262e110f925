"""From resampled statistics to p-values. Column 0 is always the observed arrangement."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._types import Floats, Integers, Seed
from ..runtime import require_memory

#: Differences below this share of the null's spread count as ties. That costs no power, and
#: absorbs the rounding that builds up in long sums.
_TIE_SHARE = 1e-7


@dataclass(frozen=True)
class Verdict:
    statistic: float
    pvalue: float
    null_distribution: Floats
    #: Which of the statistics was the most extreme.
    strongest: int
    enumerated: bool


def check_resamples(n_resamples: int, bytes_each: float) -> int:
    n_resamples = _checks.count(n_resamples, "n_resamples")
    require_memory(n_resamples * bytes_each, f"n_resamples={n_resamples}", "ask for fewer")
    if n_resamples < 19:
        warnings.warn(
            f"with n_resamples={n_resamples} the p-value can never reach 0.05; that takes 19 or more",
            stacklevel=3,
        )
    return n_resamples


def count_as_extreme(statistics: Floats, rounding: float) -> Integers:
    """For each statistic, how many are at least as large, up to rounding."""
    ordered = np.sort(statistics)
    slack = rounding + _TIE_SHARE * (ordered[-1] - ordered[0])
    return len(ordered) - np.searchsorted(ordered, statistics - slack)


def judge(statistics: Floats, rounding: Floats, enumerated: bool) -> Verdict:
    """Rank the observed arrangement among all. There is a row of `statistics` for each kernel."""
    values = statistics[0]
    pvalue = count_as_extreme(values, rounding[0])[0] / len(values)
    null = values if enumerated else values[1:]
    null.flags.writeable = False
    return Verdict(float(values[0]), float(pvalue), null, 0, enumerated)
