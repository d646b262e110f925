"""The statistics' shares of the level. Each costs the others power, so the pooled rows set them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...._linalg import Spectrum
from ...reference import Numbers
from .columns import GrossValues
from .family import Family
from .relations import Pairs

#: Of each kernel. They mostly agree, so together they take less than their sum.
KERNEL_WEIGHT = 2.2
#: Of the best single column, of numbers or of labels.
COLUMN_WEIGHT = 2.0


def weigh(reference: Numbers, spectrum: Spectrum, families: Sequence[Family]) -> dict[str, float]:
    """By kind of score. A relation can only move if the pooled rows show one."""
    n, d = len(reference.some), reference.width
    correlation = max((abs(f.correlations[0]) for f in families if isinstance(f, Pairs)), default=0)
    # Among independent columns, the largest correlation is about this over √n.
    by_chance = math.sqrt(2 * math.log(max(d * (d - 1), 2)))
    correlated = correlation * math.sqrt(n) > by_chance + 0.5
    # Wide rows whose columns are related, as a network's are, seldom go wrong in one or two.
    distributed = not spectrum.whole and correlation * math.sqrt(n) > 1.5 * by_chance
    return {
        "gross values": 10.0 if any(_are_barely_enough(f, reference) for f in families) else 2.0,
        "column": 0.5 if distributed else COLUMN_WEIGHT,
        "relation": 0.7 if correlated and not distributed else 0.15,
        "axis": 1.0 if _is_constrained(spectrum, len(reference)) else 0.15,
        "rare direction": 1.1 if d >= 8 else 0.4,
        "odd rows": 0.7,
    }


def _are_barely_enough(family: Family, reference: Numbers) -> bool:
    """Whether a column has a few values far off by themselves: too few for a very small p-value."""
    if not isinstance(family, GrossValues):
        return False
    values, (lowest, low, high, highest) = family.variables(reference), family.curves.knots.T
    far = np.sum((values < lowest) | (values > highest), axis=0)
    gross = np.sum((values < low) | (values > high), axis=0)
    return bool(np.any((far >= 6) & (gross <= 11) & (far >= 0.8 * gross)))


def _is_constrained(spectrum: Spectrum, rows: int) -> bool:
    """Whether the least variance is well below the Marchenko–Pastur edge of independent columns."""
    variances = spectrum.variances
    if not spectrum.whole or not len(variances):
        return False
    edge = variances.mean() * (1 - math.sqrt(len(variances) / rows)) ** 2
    return bool(variances[-1] < 0.7 * edge)
