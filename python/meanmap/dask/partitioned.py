"""Samples whose rows stay with the workers, and how they are cut into blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from dask.sizeof import sizeof

from .._types import Floats, Integers
from ..runtime import Control
from ..samples import Block, Host, Sample, match, pool
from .tasks import Pending, compute, compute_each, compute_sum, persist, remote

T = TypeVar("T")

#: Blocks that meet in pairs have this times √n rows. Then both the number of tasks and the time of
#: each grow as n does.
PAIRED_EDGE = 32
_MOST_PAIRED_BLOCKS = 512
#: Blocks that are read once have at least so many rows, which outweigh the sums that they give.
STREAMED_ROWS = 2**15
_MOST_STREAMED_BLOCKS = 1024
_MOST_VALUES = 2**24  # in a block


class Run(NamedTuple):
    """Where a block lies among several samples."""

    side: int
    first: int
    stop: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Partitioned(Sample):
    """A sample that knows its size and columns. Its `values` have no rows.

    Each partition numbers its own labels, so rows are matched wherever they meet.
    """

    #: Samples, none of them empty.
    partitions: Sequence[Pending]
    #: The first row of each, and then the number of rows.
    starts: Integers
    #: How many values they hold.
    stored: int

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def host(self) -> Host:
        return Cluster()

    @property
    def depth(self) -> float:
        return self.stored / len(self)

    @property
    def layout(self) -> Sample:
        return Sample(self.values, self.name, self.columns, flat=self.flat)

    def take(self, rows: Integers) -> Sample:
        return self.host.gather([self], [rows])

    def only(self, rows: Integers) -> Sample:
        if len(rows) == len(self):
            return self
        return replace(
            self,
            origin=self.row_numbers[rows],
            omitted=self.omitted + len(self) - len(rows),
            partitions=self.pieces(rows),
            starts=np.unique(np.searchsorted(rows, self.starts)),
            stored=self.stored * len(rows) // len(self),
        )

    def copy(self) -> Sample:
        return self

    def by_columns(self) -> Sample:
        return self

    def pieces(self, rows: Integers | range) -> list[Pending]:
        """Some rows, which must ascend, as a piece from each partition that has any."""
        if isinstance(rows, range):
            cuts = np.clip(self.starts - rows.start, 0, len(rows))
        else:
            cuts = np.searchsorted(rows, self.starts)
        take = remote(_take_rows)
        return [
            take(self.partitions[i], rows[cuts[i] : cuts[i + 1]], int(self.starts[i]))
            for i in np.flatnonzero(np.diff(cuts)).tolist()
        ]

    def blocks(self, runs: Sequence[Run]) -> list[Pending]:
        join = remote(_join_rows, self.layout)
        return [join(*self.pieces(range(run.first, run.stop))) for run in runs]

    def with_row_numbers(self) -> Partitioned:
        """The same, knowing which rows were kept: arguments with a value for each row need that."""
        if not self.omitted:
            return self
        numbers = map(remote(_row_numbers), self.partitions)
        return replace(self, origin=np.concatenate(compute_each(list(numbers))))


def _take_rows(partition: Sample, rows: Integers | range, start: int) -> Sample:
    picks = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
    return without_spare_labels(partition.take(picks - start))


def _join_rows(layout: Sample, *pieces: Sample) -> Sample:
    return pool(match([layout, *pieces], blanks=True))


def _row_numbers(partition: Sample) -> Integers:
    return partition.row_numbers


def without_spare_labels(rows: Sample) -> Sample:
    """Rows just taken from a sample, whose labels may be whole texts, with only their own."""
    columns = list(rows.columns)
    for j, column in enumerate(columns):
        if column.levels is not None:
            used, rows.values[:, j] = np.unique(rows.values[:, j], return_inverse=True)
            columns[j] = replace(column, levels=column.levels[used.astype(np.intp)])
    return replace(rows, columns=tuple(columns))


@sizeof.register(Sample)  # type: ignore[untyped-decorator]
def _bytes_of(sample: Sample) -> int:
    """Dask places and spills results by their sizes."""
    levels = [column.levels[:100] for column in sample.columns if column.levels is not None]
    counts = [len(column.levels) for column in sample.columns if column.levels is not None]
    texts = sum(
        sizeof(list(some)) * count // max(len(some), 1)
        for some, count in zip(levels, counts, strict=True)
    )
    return int(sizeof(sample.values) + sizeof(sample.origin) + texts)


def paired_edge(rows: int, depth: float) -> int:
    """The most rows in a block, if each block of `rows` rows in all is to meet every other."""
    return _within_memory(max(PAIRED_EDGE * math.sqrt(rows), rows / _MOST_PAIRED_BLOCKS), depth)


def streamed_edge(rows: int, depth: float) -> int:
    """The most rows in a block, if each is read once."""
    return _within_memory(max(STREAMED_ROWS, rows / _MOST_STREAMED_BLOCKS), depth)


def _within_memory(edge: float, depth: float) -> int:
    return max(math.ceil(min(edge, _MOST_VALUES / max(depth, 1))), 2)


def cut(rows: int, edge: int, side: int = 0) -> list[Run]:
    """Nearly equal runs. They follow from shapes alone, and so do the bits of every sum."""
    count = -(-rows // edge)
    return [Run(side, *ends) for ends in pairwise(rows * i // count for i in range(count + 1))]


def cut_each(
    samples: Sequence[Sample], edge_for: Callable[[int, float], int]
) -> list[tuple[Run, Pending]]:
    """The blocks of the first sample, and then those of the next."""
    edge = edge_for(sum(map(len, samples)), max(sample.depth for sample in samples))
    blocks: list[tuple[Run, Pending]] = []
    for side, sample in enumerate(partitioned(samples)):
        runs = cut(len(sample), edge, side)
        blocks += zip(runs, sample.blocks(runs), strict=True)
    return blocks


def partitioned(samples: Sequence[Sample]) -> Sequence[Partitioned]:
    return cast("Sequence[Partitioned]", samples)


class Cluster(Host):
    def gather(self, samples: Sequence[Sample], picks: Sequence[Integers] = ()) -> Sample:
        wanted: Sequence[Any] = picks or [range(len(sample)) for sample in samples]
        pieces = [
            piece
            for sample, rows in zip(partitioned(samples), wanted, strict=True)
            for piece in sample.pieces(rows)
        ]
        return cast("Sample", compute(remote(_join_rows, partitioned(samples)[0].layout)(*pieces)))

    def accumulate(
        self,
        add: Callable[[Block, list[Floats], Control], None],
        samples: Sequence[Sample],
        shapes: Sequence[tuple[int, ...]],
        control: Control,
    ) -> list[Floats]:
        sum_block = remote(_sum_block, add, shapes)
        parts = [
            sum_block(rows, run.side, run.first) for run, rows in cut_each(samples, streamed_edge)
        ]
        return [np.array(total) for total in compute_sum(parts, control)]  # ours to change

    def map(self, change: Callable[[Block], Sample], samples: Sequence[Sample]) -> list[Sample]:
        changed: list[Sample] = []
        for side, sample in enumerate(partitioned(samples)):
            each = remote(_change_block, change, sample.layout, side)
            parts = persist(list(map(each, sample.partitions, sample.starts[:-1].tolist())))
            like = change(Block(sample.layout, side, 0))
            stored = len(sample) * like.width
            changed.append(
                replace(
                    sample,
                    values=like.values,
                    columns=like.columns,
                    partitions=parts,
                    stored=stored,
                )
            )
        return changed

    def apply(
        self,
        function: Callable[[Sequence[Sample], Control], T],
        samples: Sequence[Sample],
        control: Control,
    ) -> T:
        wholes = [s.blocks([Run(0, 0, len(s))])[0] for s in partitioned(samples)]
        return cast("T", compute(remote(_on_all_rows, function)(*wholes)))


def _change_block(
    change: Callable[[Block], Sample], layout: Sample, side: int, rows: Sample, first: int
) -> Sample:
    return change(Block(_join_rows(layout, rows), side, first))


def _sum_block(
    add: Callable[[Block, list[Floats], Control], None],
    shapes: Sequence[tuple[int, ...]],
    rows: Sample,
    side: int,
    first: int,
) -> list[Floats]:
    sums = [np.zeros(shape) for shape in shapes]
    add(Block(rows, side, first), sums, Control())
    return sums


def _on_all_rows(function: Callable[[Sequence[Sample], Control], T], *samples: Sample) -> T:
    # The function may draw from a generator that it holds, and a task may run twice.
    return deepcopy(function)(match(samples), Control())
