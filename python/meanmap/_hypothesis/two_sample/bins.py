"""Bins: sets of units that change sides together.

Each side is dealt at random into bins of one size. If the samples agree, the bins are exchangeable,
so permuting them is an exact test. It is as powerful as permuting rows, and its cost does not grow
with them.

Strata that are too small to fill bins, such as matched pairs, are stacked instead. Those of one
shape are rearranged alike, so a bin holds one unit from each stratum of a stack.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._linalg import spans
from ..._native import core
from ..._runtime import Control, draw_seed
from ..._samples import Block, Sample, gather
from ..._types import Floats, Integers
from ..designs import Splits, centre_within
from ..methods import LEAST_DEALT
from ..study import Study
from ..uneven import Units

_BINS = 1024  # wanted in all
_FEWEST_BINS = 128  # on the smaller side
_MOST_BINS = 4096  # on the larger side, beyond which it adds almost no power
_MOST_MATCHES = 16  # for one unit of a stacked stratum; more would add under 6% to its worth
_LEAST_STACKED = 0.95


@dataclass(frozen=True)
class _Deal:
    """The bins of some units, dealt `size` to a bin. A slice is made without the rest."""

    units: int
    size: int
    bins: range
    seed: int

    def __getitem__(self, some: slice) -> Integers:
        first, stop, _ = some.indices(self.units)
        bins = np.empty(stop - first, np.int64)
        core.shuffled_places(self.units, self.seed, first, bins, Control())
        bins //= self.size
        bins += self.bins.start
        bins[bins >= self.bins.stop] = -1
        return bins


@dataclass(frozen=True)
class Bins:
    #: For each stratum: its bins, and how many are from x. They are numbered as units are.
    strata: list[tuple[int, int]]
    #: For the rows of each sample. A row that is left over has −1.
    of_rows: Sequence[Integers | _Deal]
    #: The rows of each sample in each bin.
    counts: Integers
    #: If they hold unequal groups: their variances' model, and the rows that it needs.
    uneven: tuple[Units, Sample] | None = None

    @classmethod
    def of_units(cls, design: Splits) -> Bins:
        """A bin for each unit, so that a seed gives the same splits as it does in the full test."""
        return cls._of(design.strata, np.arange(design.units), design)

    @classmethod
    def dealt(cls, design: Splits, rng: np.random.Generator, *, stack: bool) -> Bins | None:
        """None if the strata are too small to fill bins, unless it may `stack` them."""
        cells = np.array([(from_x, size - from_x) for size, from_x in design.strata])
        totals = cells.sum(axis=0)
        size = max(min(totals.min() // _FEWEST_BINS, totals.sum() // _BINS), 1)
        bins = cells // size
        unfilled = (size * bins.sum(axis=0) < LEAST_DEALT * totals).any()
        if stack and (unfilled or len(cells) > 4 * _MOST_BINS):
            return cls._stacked(design, cells, rng)
        if unfilled:
            return None
        larger = totals.argmax()
        bins[:, larger] = np.ceil(bins[:, larger] * min(_MOST_BINS / bins[:, larger].sum(), 1))

        strata = [(x + y, x) for x, y in bins.tolist()]
        deals = [
            _Deal(int(units), int(size), range(end - count, end), draw_seed(rng))
            for units, count, end in zip(cells.flat, bins.flat, np.cumsum(bins), strict=True)
        ]
        if design.unit_of_row is None:
            return cls(strata, deals, size * np.repeat(np.eye(2, dtype=np.int64), bins[0], axis=1))
        return cls._of(strata, np.concatenate([deal[:] for deal in deals]), design)

    @classmethod
    def _stacked(cls, design: Splits, cells: Integers, rng: np.random.Generator) -> Bins | None:
        """None if no two units can change sides."""
        match_of_unit, place_of_unit, shape_of_match = _matches(cells, rng)
        if len(shape_of_match) < 2:
            return None
        shapes, kinds, counts = np.unique(shape_of_match, return_inverse=True, return_counts=True)
        widths = np.abs(shapes) + 1
        size = max(min(counts.sum() // _FEWEST_BINS, counts @ widths // _BINS), 1)
        while (counts // size * size).sum() < _LEAST_STACKED * counts.sum():
            size //= 2
        stacks = counts // size
        firsts = np.cumsum(stacks * widths) - stacks * widths
        stack_of_match = _random_ranks(kinds, rng) // size
        first_bin = firsts[kinds] + stack_of_match * widths[kinds]
        used = (place_of_unit >= 0) & (stack_of_match < stacks[kinds])[match_of_unit]
        strata = np.repeat(np.c_[widths, np.maximum(-shapes, 1)], stacks, axis=0).tolist()
        bin_of_unit = np.where(used, first_bin[match_of_unit] + place_of_unit, -1)
        return cls._of([(width, from_x) for width, from_x in strata], bin_of_unit, design)

    @classmethod
    def of_samples(
        cls,
        samples: Sequence[Sample],
        sizes: Iterable[int],
        counts: Iterable[int],
        rng: np.random.Generator,
    ) -> Bins:
        """`counts` bins of `sizes` rows from each of many samples, which share a row of counts."""
        sizes, counts = list(map(int, sizes)), list(map(int, counts))
        deals = [
            _Deal(len(sample), size, range(span.start, span.stop), draw_seed(rng))
            for sample, size, span in zip(samples, sizes, spans(counts), strict=True)
        ]
        return cls([(sum(counts), counts[0])], deals, np.repeat(sizes, counts)[None])

    @classmethod
    def _of(cls, strata: list[tuple[int, int]], bin_of_unit: Integers, design: Splits) -> Bins:
        pooled = bin_of_unit if design.unit_of_row is None else bin_of_unit[design.unit_of_row]
        of_rows = np.split(pooled, [design.rows_of_x])
        bins = sum(size for size, _ in strata)
        counts = np.array([np.bincount(side + 1, minlength=bins + 1)[1:] for side in of_rows])
        return cls(strata, of_rows, counts)

    def studentised(self, study: Study[Splits]) -> Bins:
        """The same bins, with the model of variances that unequal groups need."""
        assert study.design.unit_of_row is not None
        in_strata = np.array([size for size, _ in self.strata])
        units = Units.of(study.design.unit_of_row, self.of_pooled_rows, in_strata, study.rng)
        return replace(self, uneven=(units, gather(study.samples, units.rows)))

    @property
    def of_pooled_rows(self) -> Integers:
        return np.concatenate([side[:] for side in self.of_rows])

    def of(self, block: Block) -> Integers:
        return self.of_rows[block.side][block.first : block.first + len(block.rows)]

    def centred(self, features: Floats) -> Floats:
        """The bins' features, less their stratum's mean if there are strata."""
        sizes = [size for size, _ in self.strata]
        stratum_of_bin = np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 1 else None
        return centre_within(features, stratum_of_bin)


def _matches(cells: Integers, rng: np.random.Generator) -> tuple[Integers, Integers, Integers]:
    """Cut each stratum at random into matches: one unit of its rarer side, and some of the other.

    Gives each unit's match; its place there, with x first, or −1 if it is left over; and each
    match's shape, which is its units of y, or minus those of x if these are the several.
    """
    few, many, x_is_rare = cells.min(axis=1), cells.max(axis=1), cells[:, 0] <= cells[:, 1]
    firsts, of_match = np.cumsum(few) - few, np.repeat(np.arange(len(cells)), few)
    later = np.arange(few.sum()) - firsts[of_match]
    several = np.minimum((many[of_match] - later - 1) // few[of_match] + 1, _MOST_MATCHES)
    shapes = np.where(x_is_rare[of_match] | (several == 1), several, -several)

    cell_of_unit = np.repeat(np.arange(cells.size), cells.ravel())
    strata, from_y = np.divmod(cell_of_unit, 2)
    places, matches = np.divmod(_random_ranks(cell_of_unit, rng), np.maximum(few[strata], 1))
    used = (few[strata] > 0) & (places < _MOST_MATCHES)
    matches = np.where(used, firsts[strata] + matches, 0)
    places[used] += from_y[used] * np.maximum(-shapes[matches[used]], 1)
    return matches, np.where(used, places, -1), shapes


def _random_ranks(codes: Integers, rng: np.random.Generator) -> Integers:
    """For each item, its place in a random order of those with the same code."""
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], stable=True)]
    ranks, counts = np.empty(len(codes), np.int64), np.bincount(codes)
    ranks[order] = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks
