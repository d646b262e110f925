"""Any number of rows as a value of bounded size, by steps that also run on a cluster."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._hypothesis.two_sample.features import add_bin_sums
from .._lowrank.basis import Basis
from .._runtime import CHUNK_VALUES, Control, require_memory
from .._samples import Block, Sample, host_of, match, pool
from .._types import Floats, Integers
from .calendar import Calendar
from .cells import CELLS, count
from .lens import Lens

KEPT_ROWS = 4000
_FEWEST_KEPT, _MOST_KEPT_VALUES = 200, 2**25  # of a period, and of all periods


@dataclass(frozen=True, eq=False)
class Summary:
    size: int
    #: A random few, with their gaps.
    rows: Sample
    #: Over all the rows: the mean of their features, and the counts by column and cell.
    mean: Floats
    counts: Floats

    @property
    def whole(self) -> bool:
        return len(self.rows) == self.size


class Periods(NamedTuple):
    """Those that a sample has rows in, in order."""

    calendar: Calendar
    times: Sample | None
    starts: list[Any]
    #: For each block, by its first row: how many of each period's rows come before it.
    before: dict[int, Integers]
    sizes: Integers

    @classmethod
    def of(cls, rows: Sample, calendar: Calendar, times: Sample | None) -> Periods:
        blocks = host_of([rows]).collect(partial(_count_periods, calendar, times), [rows])
        starts = sorted({start for _, counts in blocks for start in counts})
        sizes, before = np.zeros(len(starts), np.int64), {}
        for first, counts in blocks:
            before[first], sizes = sizes, sizes + np.array([counts[s] for s in starts])
        if 3 * len(starts) > len(rows):
            raise ValueError(
                f"the {len(rows):,} rows of {rows.name} fall into {len(starts):,} periods of "
                f"{calendar}: pass a longer period="
            )
        return cls(calendar, times, starts, before, sizes)

    def of_rows(self, rows: Sample) -> Integers:
        starts, codes = self.calendar.cut(rows, self.times)
        place = {start: i for i, start in enumerate(self.starts)}
        return np.array([place[start] for start in starts])[codes]


def _count_periods(
    calendar: Calendar, times: Sample | None, block: Block
) -> tuple[int, Counter[Any]]:
    starts, codes = calendar.cut(block.rows, times)
    return block.first, Counter(dict(zip(starts, np.bincount(codes).tolist(), strict=True)))


def tally(
    lens: Lens, basis: Basis, rows: Sample, periods: Periods | None, control: Control
) -> tuple[Floats, Floats]:
    """For each period, or else for all the rows: the sums of features, and the cells' counts."""
    groups = len(periods.starts) if periods else 1
    size = 16 * groups * (basis.rank + CELLS * len(lens.cells))
    require_memory(size, f"tallying {groups:,} periods", "pass a longer period=")
    shapes = [(1, groups, basis.rank), (groups, len(lens.cells), CELLS)]
    add = partial(_add_block, lens, basis, periods)
    (sums,), counts = host_of([rows]).accumulate(add, [rows], shapes, control)
    return basis.solve(sums), counts


def _add_block(
    lens: Lens,
    basis: Basis,
    periods: Periods | None,
    block: Block,
    totals: list[Floats],
    control: Control,
) -> None:
    (sums, counts), whole = totals, block.rows
    period_of_row = periods.of_rows(whole) if periods else np.zeros(len(whole), np.int64)
    for some in whole.chunks(CHUNK_VALUES // 4 // len(lens.cells)):
        rows, groups = lens.keep(whole.take(some)), period_of_row[some]
        add_bin_sums(
            [basis.kernel], basis.points, lens.kernel.points(rows), groups, sums, Control()
        )
        first, stop = groups.min(), groups.max() + 1
        codes = lens.cells.find(lens.cells.readings(rows))
        counts[first:stop] += count(codes, groups - first, stop - first)
        control.poll((some[-1] + 1) / len(whole))


def draw_rows(size: int, most: int, seed: int) -> Integers:
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(seed).choice(size, most, replace=False))


def summarise(lens: Lens, basis: Basis, rows: Sample, seed: int, control: Control) -> Summary:
    kept = lens.keep(rows.take(draw_rows(len(rows), KEPT_ROWS, seed)))
    (sums,), (counts,) = tally(lens, basis, rows, None, control)
    return Summary(len(rows), kept, sums / len(rows), counts)


def summarise_periods(
    lens: Lens, basis: Basis, rows: Sample, periods: Periods, seed: int, control: Control
) -> list[Summary]:
    """Each keeps the rows that `summarise` would, unless all together would be too many."""
    sizes, most = periods.sizes.tolist(), KEPT_ROWS
    if len(rows) * rows.depth > _MOST_KEPT_VALUES:
        most = int(np.clip(_MOST_KEPT_VALUES / rows.depth / len(sizes), _FEWEST_KEPT, KEPT_ROWS))
    # A row's rank is its place once the rows are stably sorted by period.
    firsts = np.cumsum([0, *sizes[:-1]])
    ranks = np.concatenate(
        [f + draw_rows(n, most, seed) for f, n in zip(firsts, sizes, strict=True)]
    )
    picked = host_of([rows]).collect(partial(_pick, lens, periods, firsts, ranks), [rows])
    found, parts = zip(*(own for own in picked if own), strict=True)
    order, kept = np.argsort(np.concatenate(found)), pool(match(parts))
    each = np.split(order, np.searchsorted(ranks, firsts[1:]))
    sums, counts = tally(lens, basis, rows, periods, control)
    return [
        Summary(size, lens.keep(kept.take(each[i])), sums[i] / size, counts[i])
        for i, size in enumerate(sizes)
    ]


def _pick(
    lens: Lens, periods: Periods, firsts: Integers, wanted: Integers, block: Block
) -> tuple[Integers, Sample] | None:
    """The ranks of those wanted rows that are in a block, and the rows."""
    period_of_row = periods.of_rows(block.rows)
    order = np.argsort(period_of_row, stable=True)
    own = period_of_row[order]
    ranks = (
        (firsts + periods.before[block.first])[own] + np.arange(len(own)) - own.searchsorted(own)
    )
    if not (found := np.isin(ranks, wanted)).any():
        return None
    return ranks[found], lens.keep(block.rows.take(order[found]))
