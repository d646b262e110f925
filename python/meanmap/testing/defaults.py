"""The kernels that a test uses when it is given none."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._types import Floats, Seed
from ..kernels import Gaussian, Kernel
from ..kernels.base import BANDWIDTH_ROWS
from ..samples import Sample, subsample

_SPREAD_ROWS = 20_000


def default_kernel(samples: Sequence[Sample], rng: Seed) -> Kernel:
    """A Gaussian on standardised columns, at the median distance over √2. It ignores the labels."""
    rows = subsample(samples, _SPREAD_ROWS, rng)
    spreads = _spreads(rows)
    rows = subsample([rows], BANDWIDTH_ROWS, rng)
    median = Gaussian()._distance_quantiles(replace(rows, values=_divide(rows, spreads)), [0.5])[0]
    kernel = Gaussian(spreads * median / math.sqrt(2))
    return kernel


def _divide(rows: Sample, spreads: Floats):
    return (rows.values * (1 / spreads)).tocsr() if rows.sparse else rows.values / spreads


def _spreads(rows: Sample) -> Floats:
    values = rows.values.toarray() if rows.sparse else rows.values
    spreads = np.std(values, axis=0, dtype=np.float64)
    return np.where(spreads > 0, spreads, 1.0)
