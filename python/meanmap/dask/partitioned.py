"""Samples whose rows stay with the workers, and how they are cut into blocks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from dask.sizeof import sizeof

from .._samples import Sample, match, pool
from .._samples.hosts import RemoteSample, Run
from .._samples.sample import without_spare_labels
from .._types import Integers
from .tasks import Pending, compute_each, remote

#: Blocks that meet in pairs have this times √n rows. Then both the number of tasks and the time of
#: each grow as n does.
PAIRED_EDGE = 32
_MOST_PAIRED_BLOCKS = 512
#: Blocks that are read once have at least so many rows, which outweigh the sums that they give.
STREAMED_ROWS = 2**15
_MOST_STREAMED_BLOCKS = 1024
_MOST_VALUES = 2**24  # in a block


@dataclass(frozen=True, eq=False, kw_only=True)
class Partitioned(RemoteSample):
    """Each partition numbers its own labels, so rows are matched wherever they meet."""

    #: Samples, none of them empty.
    partitions: Sequence[Pending]
    #: The first row of each, and then the number of rows.
    starts: Integers
    #: How many values they hold.
    stored: int

    def __len__(self) -> int:
        return int(self.starts[-1])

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
        join = remote(join_rows, self.layout)
        return [join(*self.pieces(range(run.first, run.stop))) for run in runs]

    def with_row_numbers(self) -> Partitioned:
        """The same, knowing which rows were kept: arguments with a value for each row need that."""
        if not self.omitted:
            return self
        return replace(self, origin=np.concatenate(compute_each(_row_numbers, self.partitions)))


def _take_rows(partition: Sample, rows: Integers | range, start: int) -> Sample:
    picks = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
    return without_spare_labels(partition.take(picks - start))


def join_rows(layout: Sample, *pieces: Sample) -> Sample:
    return pool(match([layout, *pieces], blanks=True))


def _row_numbers(partition: Sample) -> Integers:
    return partition.row_numbers


@sizeof.register(Sample)  # type: ignore[untyped-decorator]
def _bytes_of(sample: Sample) -> int:
    """Dask places and spills results by their sizes."""
    texts = 0
    for column in sample.columns:
        if column.levels is not None:
            some = list(column.levels[:100])
            texts += sizeof(some) * len(column.levels) // max(len(some), 1)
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
    """Nearly equal runs of at most `edge` rows."""
    count = -(-rows // edge)
    return [Run(side, *ends) for ends in pairwise(rows * i // count for i in range(count + 1))]
