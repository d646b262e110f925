"""A stream's rows as bounded scores, in four blocks that each see a kind of change.

1. Whitened kernel features, which see any change. Their norm is capped at its median.
2. Each number, and its residual on the others (Hawkins' regression adjustment).
3. The squares of those, which see a spread or a relation change.
4. Flags of gaps and of unknown labels.

With the user's kernel there are only the first and the last.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._kernels import GramMatrix
from .._kernels.encoding import Spec, Tables, encode
from .._linalg import contiguous, covariance, eigh, principal_axes, product, spans
from .._lowrank.basis import Basis
from .._native import core
from .._runtime import Control
from .._samples import Sample
from .._types import Array, Floats, Integers
from .kernel import frozen_spreads, medians
from .lens import Lens

_LEAST_RANK, _MOST_RANK = 64, 192
_RIDGE = 0.3  # mean eigenvalues of the features
_MOST_ADJUSTED, _AXES = 64, 24  # numbers; of more, only the leading axes are followed
_FARTHEST = 8  # spreads, as in the core
_LEAST_DEVIATION, _LEAST_FLAG_VARIANCE = 0.4, 0.02


@dataclass(frozen=True, eq=False)
class Scoring:
    lens: Lens
    basis: Basis
    #: For columns of labels, by its place: those that the reference has.
    known: dict[int, frozenset[Hashable]]
    #: The rest are as in meanmap/monitoring.hpp.
    whitening: Floats
    cap: float
    centres: Floats
    scales: Floats
    directions: Floats
    flags: Integers
    gains: Floats
    #: For each direction, the place of the column that it is about, or −1.
    about: Integers

    @classmethod
    def fit(cls, lens: Lens, rows: Sample, others: Sample, rng: np.random.Generator) -> Scoring:
        """From `rows`. The `others` only add to what counts as a known label or a usual gap."""
        rank = int(np.clip(2 * rows.width, _LEAST_RANK, _MOST_RANK))
        basis = lens.kernel.basis(rows, rank, rng)
        whitening, cap = _whitening(basis, basis.features(lens.kernel.points(rows)))
        values = lens.cells.readings(rows)
        centres = medians(Sample(values, ""))
        values = np.where(np.isnan(values), centres, values)
        scales = lens.cells.ordered * lens.default / frozen_spreads(Sample(values, ""))
        with np.errstate(over="ignore"):
            directions, about = _directions((values - centres) * scales, scales > 0, rng)

        # A flag that gaps often raise would not show unknown labels taking their place.
        gaps = np.isnan(lens.cells.readings(others)).mean(axis=0)
        known = {i: _labels(lens, i, rows, others) for i in lens.cells.labels if gaps[i] < 0.2}
        usual = (gaps > 0) | ~lens.cells.ordered
        flags = np.where(usual, np.cumsum(usual), 0)  # the first is of columns that had no gaps
        gains = np.ones(whitening.shape[1] + 2 * len(about) + flags.max() + 1)
        parts = whitening, cap, centres, scales, directions, flags, gains, about
        return cls(lens, basis, known, *parts)

    def standardised(self, scores: Floats) -> Scoring:
        """With the gains that give these scores, but for the kernel's, about unit variance."""
        first, flags = self.whitening.shape[1], self.flags.max() + 1
        gains = 1 / np.maximum(scores.std(axis=0), _LEAST_DEVIATION)
        gains[:first] = 1
        gains[-flags:] = 1 / np.sqrt(scores[:, -flags:].var(axis=0) + _LEAST_FLAG_VARIANCE)
        return replace(self, gains=gains)

    @property
    def widths(self) -> list[int]:
        """Of the four blocks."""
        return [self.whitening.shape[1], *[len(self.about)] * 2, int(self.flags.max()) + 1]

    def readings(self, rows: Sample, known: dict[int, frozenset[Hashable]] | None = None) -> Floats:
        """The cells' readings, in which an unknown label is a gap."""
        values = self.lens.cells.readings(rows)
        for i, labels in (self.known if known is None else known).items():
            j = self.lens.cells.positions[i]
            new = np.array([label not in labels for label in _levels(rows, j)])
            values[new[rows.values[:, j].astype(np.intp)], i] = np.nan
        return values

    def known_without_each(self, rows: Sample) -> dict[int, frozenset[Hashable]]:
        """Good and Turing: a label that occurs once is unknown to the other rows."""
        return {i: _labels(self.lens, i, rows, least=2) for i in self.known}

    def scores(self, rows: Sample, readings: Floats) -> Floats:
        similarities = np.empty((len(rows), 0))
        if self.basis.rank:
            points = self.lens.kernel.points(rows)
            gram = GramMatrix(self.basis.kernel, points, self.basis.points, double=True)
            similarities = gram.store(Control())
        return self._from(similarities, readings, Control())

    @property
    def takes_plain(self) -> bool:
        return self._encoded is not None

    def scores_of_plain(self, values: Floats, control: Control) -> Floats:
        """A short way for an array of finite floats, where the reference is a plain table too."""
        assert self._encoded is not None
        (spec, pivots), flags = self._encoded, len(self.lens.kernel.gappy)
        similarities = np.empty((len(values), self.basis.rank))
        points = np.hstack([values, np.zeros((len(values), flags))]) if flags else values
        core.gram(spec, (points,), pivots, similarities, control)
        return self._from(similarities, values, control)

    def places(self, readings: Floats) -> Floats:
        """Those of the second block, with a far looser bound."""
        with np.errstate(over="ignore"):
            values = np.nan_to_num((readings - self.centres) * self.scales)
        places = product(values.clip(-_FARTHEST, _FARTHEST), self.directions[:-1])
        return np.asarray((places + self.directions[-1]) * self.gains[spans(self.widths)[1]])

    @cached_property
    def _encoded(self) -> tuple[Spec, Tables] | None:
        kernel, points, cells = self.basis.kernel, self.basis.points, self.lens.cells
        plain = len(cells) == self.lens.layout.example.width and not points.has_labels
        if not plain or points.sparse or kernel._maps or kernel._supplied or not self.basis.rank:
            return None
        (spec,), (pivots,), _ = encode([kernel], points)
        return spec, pivots

    def _from(self, similarities: Floats, readings: Floats, control: Control) -> Floats:
        out = np.empty((len(readings), len(self.gains)))
        maps = self.whitening, self.cap, self.centres, self.scales, self.directions
        core.score_rows(
            (*maps, self.flags, self.gains), len(out), similarities, readings, out, control
        )
        return out


def _levels(rows: Sample, j: int) -> Array:
    levels = rows.column(j).levels
    assert levels is not None
    return levels


def _labels(lens: Lens, i: int, *samples: Sample, least: int = 1) -> frozenset[Hashable]:
    """Those that occur `least` times. The samples share their levels."""
    j = lens.cells.positions[i]
    codes = np.concatenate([own.values[:, j] for own in samples]).astype(np.intp)
    return frozenset(_levels(samples[0], j)[np.flatnonzero(np.bincount(codes) >= least)])


def _whitening(basis: Basis, features: Floats) -> tuple[Floats, float]:
    """From kernel values, and the median norm of what it gives."""
    if not basis.rank:
        return np.zeros((1, 0)), 1.0
    centred = features - (mean := features.mean(axis=0))
    variances, axes = eigh(covariance(features))
    axes = axes / np.sqrt(variances.clip(0) + _RIDGE * variances.mean() + 1e-9 * (mean @ mean))
    norms = np.linalg.norm(product(centred, axes), axis=1)
    whitening = np.vstack([basis.solve(axes.T, transposed=True).T, -product(mean[None], axes)])
    return contiguous(whitening), float(max(np.median(norms), 0.5 * norms.mean(), 0.1))


def _directions(values: Floats, used: Array, rng: np.random.Generator) -> tuple[Floats, Integers]:
    places = np.flatnonzero(used)
    numbers = values[:, places].clip(-_FARTHEST, _FARTHEST)
    if not len(places):
        return np.zeros((len(used) + 1, 0)), places
    if len(places) > _MOST_ADJUSTED:
        weights = principal_axes(numbers, rng).whitening[:, :_AXES]
        about = np.full(weights.shape[1], -1)
    else:
        variances, axes = eigh(covariance(numbers))
        ridge = 1e-3 + (len(places) / len(numbers)) ** 2
        precision = product(axes / (variances.clip(0) + ridge), axes.T)
        # A residual adds nothing where the other columns explain little.
        explained = np.diag(precision) * numbers.var(axis=0) > 1.25 + len(places) / len(numbers)
        residuals = precision / np.sqrt(np.diag(precision))
        weights = np.hstack([np.eye(len(places)), residuals[:, explained]])
        about = np.concatenate([places, places[explained]])
    directions = np.zeros((len(used) + 1, len(about)))
    directions[places], directions[-1] = weights, -product(numbers.mean(axis=0)[None], weights)[0]
    return directions, about
