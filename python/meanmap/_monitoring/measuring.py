"""The unbiased MMD² between two summaries, and the terms of its variance.

It is the U-statistic of some kept rows. If those are not all, the low-rank features are a control
variate: their own U-statistic on the kept rows is swapped for that on all the rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _checks
from .._kernels import GramMatrix, encode
from .._linalg import product
from .._lowrank.basis import Basis
from .._native import core
from .._runtime import Control
from .._samples import Sample, match, pool
from .._types import Array, Floats
from .distance import Distance
from .kernel import FrozenKernel
from .novelty import beside_flags
from .summary import Summary, draw_rows

#: Of a reference that is not whole, so many rows meet a smaller batch's in pairs.
FEWEST_PAIRED = 1000
_PROBED = 64  # rows a side


class _Features(NamedTuple):
    of_rows: Floats
    mean: Floats
    #: Summed over the features.
    variance: float


@dataclass(frozen=True, eq=False)
class Side:
    """The rows of a summary that are summed in pairs. A reference keeps its own for reuse."""

    kernel: FrozenKernel
    basis: Basis
    summary: Summary
    rows: Sample
    #: For each of them and each column of labels, whether the reference lacks its label.
    strange: Array

    @classmethod
    def of(
        cls,
        kernel: FrozenKernel,
        basis: Basis,
        summary: Summary,
        strange: Array,
        most: int,
        seed: int,
    ) -> Side:
        if summary.whole or len(summary.rows) <= most:
            return cls(kernel, basis, summary, summary.rows, strange)
        picks = draw_rows(len(summary.rows), most, seed)
        return cls(kernel, basis, summary, summary.rows.take(picks), strange[picks])

    @cached_property
    def features(self) -> _Features:
        of_rows = self.basis.features(self.kernel.points(self.rows))
        centred = of_rows - (mean := of_rows.mean(axis=0))
        return _Features(of_rows, mean, np.einsum("ij,ij", centred, centred) / (len(of_rows) - 1))


def measure(x: Side, y: Side, seed: int) -> Distance:
    kernel = x.kernel
    more = kernel.gaps_in(x.rows) + kernel.gaps_in(y.rows)
    a, b = match([kernel.points(x.rows, more), kernel.points(y.rows, more)])
    if (some := x.strange.any(axis=0) | y.strange.any(axis=0)).any():
        a, b = beside_flags(a, x.strange[:, some]), beside_flags(b, y.strange[:, some])
    (spec,), (first, second), _ = encode([on_points := kernel.on(a)], a, b)
    value, squares, witness = core.mmd2_terms(spec, first, second, False, Control())
    _checks.no_overflow(value + squares[2], kernel.plain)
    kept, sizes = (
        np.array([len(a), len(b)], float),
        np.array([x.summary.size, y.summary.size], float),
    )
    traces, witnesses = _as_matrix(squares), np.split(witness, [len(a)])

    probes = [draw_rows(len(side), _PROBED, seed) for side in (a, b)]
    probed = pool([a.take(probes[0]), b.take(probes[1])])
    grams = GramMatrix(on_points._centred([probed]), probed, double=True).store(Control())
    excess = 0.0
    if (kept < sizes).any():
        features = x.features.of_rows, y.features.of_rows
        variances = np.array([x.features.variance, y.features.variance])
        between, of_all = x.features.mean - y.features.mean, x.summary.mean - y.summary.mean
        value += np.sum(of_all**2 - between**2) + variances @ (1 / kept - 1 / sizes)
        # The two terms of the variance again, for what the features leave of the kernel.
        known = np.vstack([own[rows] for own, rows in zip(features, probes, strict=True)])
        left = _traces(grams - product(known, known.T), len(probes[0]))
        pairs = zip(witnesses, features, strict=True)
        rest = _variances([w - np.einsum("ij,j", f, between) for w, f in pairs], left)
        excess = max(4 * rest @ (1 / kept - 1 / sizes), 0)
        excess += 2 * np.sum(left * (1 / np.outer(kept, kept) - 1 / np.outer(sizes, sizes)))
    leading = _leading(grams, len(probes[0]), traces, sizes)
    slope = abs(_skewness(max(witnesses, key=len))) * math.sqrt(leading)
    return Distance(
        float(value), sizes, traces, _variances(witnesses, traces), leading, slope, excess
    )


def _as_matrix(squares: list[float]) -> Floats:
    """A side of under four rows takes what is known of the other."""
    within_x, within_y, between = squares
    return np.nan_to_num([[within_x, between], [between, within_y]], nan=np.nanmax(squares))


def _variances(witnesses: list[Floats], traces: Floats) -> Floats:
    sizes = np.array(list(map(len, witnesses)))
    return np.asarray([own.var(ddof=1) for own in witnesses] - traces @ (1 / sizes))


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float(np.mean((centred / deviation) ** 3)) if (deviation := centred.std()) else 0.0


def _centred(grams: Floats, m: int) -> Floats:
    """Each of the four blocks doubly centred, without the diagonal."""
    centred, sides = grams.copy(), (slice(m), slice(m, None))
    for rows in sides:
        for columns in sides:
            block = centred[rows, columns]
            if rows == columns:
                np.fill_diagonal(block, (block.sum(axis=1) - block.diagonal()) / (len(block) - 1))
            block -= block.mean(axis=0)
            block -= block.mean(axis=1, keepdims=True)
    np.fill_diagonal(centred, 0)
    return centred


def _traces(grams: Floats, m: int) -> Floats:
    sizes = np.array([m, len(grams) - m])
    sums = np.add.reduceat(np.add.reduceat(_centred(grams, m) ** 2, [0, m]), [0, m], axis=1)
    return np.asarray(sums / (np.outer(sizes, sizes) - np.diag(sizes)))


def _leading(grams: Floats, m: int, traces: Floats, sizes: Floats) -> float:
    """Of the pooled covariance. It is at most √tr Σ², and is that if the probes are all alike."""
    probed, pooled = np.array([m, len(grams) - m]), sizes / sizes.sum()
    roots = np.repeat(np.sqrt(pooled / probed), probed)
    matrix = _centred(grams, m) * roots * roots[:, None]
    squares, most = np.sum(matrix**2), math.sqrt(pooled @ traces @ pooled)
    if squares <= 1e-6 * most**2:
        return most
    matrix /= math.sqrt(squares)
    return most * float(np.clip(np.sum(product(matrix, matrix) * matrix), 0, 1))
