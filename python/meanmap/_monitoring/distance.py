"""The MMD² between two summaries, and its sampling distribution at any true value θ.

The estimate is the U-statistic of some kept rows. If those are not all, the low-rank features are
a control variate: their own U-statistic on the kept rows is swapped for that on all the rows.

Its variance is 4θ (s²ₓ/m + s²ᵧ/n) + 2 tr (Σₓ/m + Σᵧ/n)², where Σ is a side's covariance in feature
space and s² its variance along the witness. As in Wilson's score interval, those are taken at the
θ under test: the two sides are mixed until they are that far apart.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from .. import _checks
from .._hypothesis.pvalues import normal_tail
from .._kernels import GramMatrix, Kernel, encode
from .._linalg import product
from .._lowrank.basis import Basis
from .._native import core
from .._runtime import Control
from .._samples import Sample
from .._types import Floats
from .kernel import FrozenKernel
from .summary import Summary, draw_rows

_FEWEST_PAIRED = 1500  # kept rows of a reference that is not whole
_PROBED = 96  # rows a side


@dataclass(frozen=True, eq=False)
class Distance:
    value: float
    #: The rest have an entry, or a row and a column, for each side.
    sizes: Floats
    #: tr Σᵢ Σⱼ.
    traces: Floats
    #: Of the witness, less what its own noise adds.
    variances: Floats
    #: tr Σ³ / tr Σ²: the variance along the strong directions, which sets the skewness.
    leading: float
    #: What keeping only some rows adds to the variance.
    excess: float

    def pvalue(self, margin: float) -> float:
        """Of the null that θ is at most `margin`."""
        return normal_tail(self._score(margin, self.value))

    def interval(self, level: float) -> tuple[float, float]:
        """Every θ that neither one-sided test rejects."""
        z = NormalDist().inv_cdf((1 + level) / 2)
        if (noise := math.sqrt(self._cumulants(0)[0])) == 0 and self.value <= 0:
            return 0.0, 0.0
        # An estimate that is low by chance would otherwise leave little or nothing.
        least = max(self.value, -P["floor"] * noise)
        return self._limit(self.value, z, noise), self._limit(least, -z, noise)

    def _limit(self, value: float, z: float, noise: float) -> float:
        """The θ at which `value` has the normal score z, by bisection."""
        if self._score(0, value) <= z:
            return 0.0
        low, high = 0.0, abs(value) + noise
        while self._score(high, value) > z:
            low, high = high, 2 * high
        for _ in range(20):
            middle = (low + high) / 2
            low, high = (middle, high) if self._score(middle, value) > z else (low, middle)
        return low if z > 0 else high

    def _score(self, theta: float, value: float) -> float:
        """Wilson and Hilferty's normal score, under a Pearson type III distribution."""
        variance, third = self._cumulants(theta)
        if variance <= 0:
            return math.copysign(math.inf, value - theta) if value != theta else 0.0
        standard = (value - theta) / math.sqrt(variance)
        skew = min(max(third / variance / math.sqrt(variance), 1e-6), math.sqrt(8))
        return 6 / skew * (math.cbrt(1 + skew * standard / 2) - 1 + skew**2 / 36)

    def _cumulants(self, theta: float) -> tuple[float, float]:
        """The second and the third."""
        sizes, seen = self.sizes, max(self.value, 0)
        pooled, inverse = sizes / sizes.sum(), np.sum(1 / sizes)
        pairs = np.outer(sizes, sizes) - np.diag(sizes)
        noise = P["kappa"]*math.sqrt(2 * pooled @ self.traces @ pooled) * inverse
        apart = math.sqrt(theta / seen) if theta < seen else float(theta > 0)
        mixture = apart * np.eye(2) + (1 - apart) * pooled
        second = 2 * np.sum(mixture @ self.traces @ mixture.T / pairs)

        # A witness that noise hides is taken to lie along the strong directions.
        along = (self.variances.clip(0) + noise * self.leading) / (seen + noise or 1)
        # Pseudo-rows, as in Agresti and Coull's interval, guard a small side's variance.
        guard = P["nu"] / (sizes + P["nu"])
        along += guard * np.maximum(P["big"]*max(self.leading, along.max()) - along, 0)
        spreads = (mixture @ along + mixture.prod(axis=1) * seen) * sizes/(sizes-P["t"]).clip(1)
        spread = np.sum(spreads / sizes)
        first = 4 * theta * spread
        third = P["s2"] * self.leading * inverse * second + P["s1"] * spread * first
        return float(first + second + self.excess), float(third)

P=dict(floor=.5,kappa=1,nu=2,big=1,t=1,s1=6,s2=4)

def measure(kernel: FrozenKernel, basis: Basis, x: Summary, y: Summary, seed: int) -> Distance:
    some = x.rows
    if not x.whole:
        some = some.take(draw_rows(len(some), max(_FEWEST_PAIRED, len(y.rows)), seed))
    more = kernel.gaps_in(x.rows) + kernel.gaps_in(y.rows)
    a, b = kernel.points(some, more), kernel.points(y.rows, more)
    on_points = kernel.on(a)
    (spec,), tables, _ = encode([on_points], a, b)
    value, squares, witness = core.mmd2_terms(spec, tables[0], tables[1], False, Control())
    _checks.no_overflow(value + squares[2], kernel.plain)
    kept, sizes = np.array([len(a), len(b)], float), np.array([x.size, y.size], float)
    traces, witnesses = _as_matrix(squares), np.split(witness, [len(a)])

    probes = [draw_rows(len(side), _PROBED, seed) for side in (a, b)]
    grams = _grams(on_points, a.take(probes[0]), b.take(probes[1]))
    excess = 0.0
    if not (x.whole and y.whole):
        features = [basis.features(kernel.points(rows)) for rows in (some, y.rows)]
        between = features[0].mean(axis=0) - features[1].mean(axis=0)
        variances = np.array([own.var(axis=0, ddof=1).sum() for own in features])
        value += np.sum((x.mean - y.mean) ** 2 - between**2) + variances @ (1 / kept - 1 / sizes)
        # The same two terms of the variance, for what the features leave of the kernel.
        probed = np.vstack([own[rows] for own, rows in zip(features, probes, strict=True)])
        left = _traces(grams - product(probed, probed.T), len(probes[0]))
        pairs = zip(witnesses, features, strict=True)
        rest = _variances([w - np.einsum("ij,j", f, between) for w, f in pairs], left)
        excess = max(4 * rest @ (1 / kept - 1 / sizes), 0)
        excess += 2 * np.sum(left * (1 / np.outer(kept, kept) - 1 / np.outer(sizes, sizes)))
    leading = _leading(grams, len(probes[0]), traces, sizes)
    return Distance(float(value), sizes, traces, _variances(witnesses, traces), leading, excess)


def _as_matrix(squares: list[float]) -> Floats:
    """A side of under four rows takes what is known of the other."""
    within_x, within_y, between = squares
    return np.nan_to_num([[within_x, between], [between, within_y]], nan=np.nanmax(squares))


def _variances(witnesses: list[Floats], traces: Floats) -> Floats:
    sizes = np.array(list(map(len, witnesses)))
    return np.asarray([own.var(ddof=1) for own in witnesses] - traces @ (1 / sizes))


def _grams(kernel: Kernel, a: Sample, b: Sample) -> Floats:
    centred = kernel._centred([a])
    aa, ab, bb = (GramMatrix(centred, *s, double=True).store(Control()) for s in ([a], [a, b], [b]))
    return np.block([[aa, ab], [ab.T, bb]])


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
