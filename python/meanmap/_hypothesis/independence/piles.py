"""HSIC under permutation from one pass over the rows, which are dealt into a few piles.

Rows are dealt at random into 16 piles, and whole piles of y are permuted against those of x. Under
independence that leaves the data's distribution unchanged, so the test is exact. One pass gives the
cross-covariance of every pile of x with every pile of y, and a permutation only adds 16 of those.

Strata that are too small to fill 16 piles are stacked in several deals instead. A deal holds strata
of one size, with a pile for each of their units, and is permuted by itself.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from ..._linalg import product, side_by_side, spans
from ..._lowrank.basis import Basis
from ..._native import core
from ..._runtime import Control
from ..._samples import Sample, host_of
from ..._types import Floats, Integers
from ..designs import Shuffles
from ..methods import LEAST_DEALT
from ..pvalues import Resampled

PILES = range(16, 7, -1)  # in order of preference
_BATCH_ROWS = 4096
#: Of stacked strata: the most piles of a deal, and the pairs of piles wanted in all.
_MOST_STACKED, _BLOCKS = 8, 256


def deal_piles(design: Shuffles, rng: np.random.Generator, *, stack: bool) -> list[Integers] | None:
    """Deals of row numbers with a column for each pile, such that any two of a deal may swap.

    None if the groups or strata are so small or uneven that many rows would be left over, unless it
    may `stack` them; and then if hardly any can swap.
    """
    starts, sizes = design.unit_starts[:-1], np.diff(design.unit_starts)
    class_of_unit = np.repeat(np.arange(len(design.class_starts) - 1), np.diff(design.class_starts))
    kinds = class_of_unit * (sizes.max() + 1) + sizes
    order = rng.permutation(len(kinds))
    order = order[np.argsort(kinds[order], stable=True)]
    _, first, counts = np.unique(kinds[order], return_index=True, return_counts=True)

    def rows_of(places: Integers, piles: int) -> Integers:
        """Of the runs of `piles` units that start at these places in the order."""
        units = order[places[:, None] + np.arange(piles)]
        lengths = sizes[units[:, 0]]
        lines: Integers = np.repeat(starts[units], lengths, 0) + _counted(lengths)[:, None]
        return design.rows[lines]

    for piles in PILES:
        runs = counts // piles
        if piles * runs @ sizes[order[first]] >= LEAST_DEALT * len(design.rows):
            return [rows_of(np.repeat(first, runs) + piles * _counted(runs), piles)]
    if not stack:
        return None
    # Each kind is cut into nearly equal runs.
    runs = -(-counts // _MOST_STACKED)
    count, cuts, number = np.repeat(counts, runs), np.repeat(runs, runs), _counted(runs)
    places = np.repeat(first, runs) + number * count // cuts
    widths, deals = np.diff(places, append=len(order)), []
    for piles in np.unique(widths[widths > 1]).tolist():
        own = rng.permutation(places[widths == piles])
        wanted = _BLOCKS / piles * len(own) / widths[widths > 1].sum()
        parts = np.array_split(own, min(math.ceil(wanted), len(own)))
        deals += [rows_of(part, piles) for part in parts]
    swaps = math.prod(math.factorial(deal.shape[1]) for deal in deals)
    return deals if swaps >= math.factorial(PILES[-1]) else None


def _counted(lengths: Integers) -> Integers:
    """0, 1, 2, ... up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class PileShuffles(NamedTuple):
    #: A row for each arrangement of the piles, the observed one first.
    orders: Integers

    @classmethod
    def draw(cls, design: Shuffles, count: int, rng: np.random.Generator) -> PileShuffles:
        assert design.piles is not None
        widths = [deal.shape[1] for deal in design.piles]
        orders = np.tile(_counted(np.array(widths)), (count + 1, 1))
        for own in spans(widths):
            rng.permuted(orders[1:, own], axis=1, out=orders[1:, own])
        return cls(orders)


class FeatureMap(Protocol):
    """The features of several kernels on one variable, side by side."""

    @property
    def widths(self) -> list[int]: ...

    def features(self, rows: Sample) -> Floats: ...


class Bases(NamedTuple):
    bases: Sequence[Basis]

    @property
    def widths(self) -> list[int]:
        return [max(basis.rank, 1) for basis in self.bases]

    def features(self, rows: Sample) -> Floats:
        return side_by_side([basis.features(rows) for basis in self.bases])[0]


class Made(NamedTuple):
    """Features that are the rows themselves."""

    widths: list[int]

    def features(self, rows: Sample) -> Floats:
        return rows.dense()


def _add_piles(
    of_x: FeatureMap,
    of_y: FeatureMap,
    stratified: bool,
    paired: Sequence[Sample],
    piles: Integers,
    sums: list[Floats],
    control: Control,
) -> None:
    """Add to the products of every two piles' features, and to each variable's total."""
    products, *totals = sums
    batch = _BATCH_ROWS // piles.shape[1]
    for first in range(0, len(piles), batch):
        rows = piles[first : first + batch]
        f, g = (
            own.features(sample.take(rows.ravel())).reshape(*rows.shape, -1)
            for own, sample in zip((of_x, of_y), paired, strict=True)
        )
        if stratified:  # rows that may swap share a stratum
            f, g = (
                np.subtract(side, side.mean(axis=1, keepdims=True), out=side) for side in (f, g)
            )
        core.add_cross_product(f, g, len(rows), products, Control())
        for total, side in zip(totals, (f, g), strict=True):
            by_pile = product(np.ones((1, len(rows))), side.reshape(len(rows), -1))
            total += by_pile.reshape(-1, len(total)).sum(axis=0)
        control.poll((first + len(rows)) / len(piles))


class PileCovariances:
    """The centred cross-covariance of the features of every pile of x with every pile of y."""

    def __init__(
        self,
        paired: Sequence[Sample],
        design: Shuffles,
        of_x: FeatureMap,
        of_y: FeatureMap,
        control: Control,
    ) -> None:
        assert design.piles is not None
        self._widths = of_x.widths, of_y.widths
        across, down = map(sum, self._widths)
        add = partial(_add_piles, of_x, of_y, design.stratum_of_row is not None)
        sums, rows = [], sum(deal.size for deal in design.piles)
        for deal, step in control.each(design.piles):
            shapes = [(deal.shape[1], across, deal.shape[1], down), (across,), (down,)]
            sums.append(host_of(paired).accumulate_picked(add, paired, deal, shapes, step))
        self._products, *totals = zip(*sums, strict=True)
        self._means = [np.sum(own, axis=0) / rows for own in totals]
        for deal, products in zip(design.piles, self._products, strict=True):
            products /= rows
            products -= np.multiply.outer(*self._means)[:, None] * (len(deal) / rows)

    def resample(self, shuffles: PileShuffles, control: Control) -> Resampled:
        """‖Σₐ C[a, π(a)]‖² for each pair of kernels and each permutation π of the piles."""
        deals = [(products, len(products)) for products in self._products]
        statistics, rounding, _ = core.hsic_pile_permutations(
            deals, *self._widths, shuffles.orders, control
        )
        # Centring by subtraction leaves this error in C, whose norm is √(rounding / TIE_ROUNDING).
        norms_x, norms_y = (
            [np.linalg.norm(mean[span]) for span in spans(widths)]
            for mean, widths in zip(self._means, self._widths, strict=True)
        )
        error = core.TIE_ROUNDING * np.outer(norms_x, norms_y).ravel()
        rounding += error * (2 * np.sqrt(rounding / core.TIE_ROUNDING) + 1e3 * error)
        return Resampled.of(statistics, rounding, False)

    def observed(self, i: int, j: int) -> Floats:
        """The cross-covariance of one kernel on x and one on y."""
        across, down = spans(self._widths[0])[i], spans(self._widths[1])[j]
        return np.asarray(
            sum(np.einsum("aiaj->ij", own[:, across, :, down]) for own in self._products)
        )
