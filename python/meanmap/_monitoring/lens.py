"""All that a reference freezes of how rows are seen."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._hypothesis.order import times_in_order
from .._kernels import Kernel, reads_of
from .._kernels.defaults import Scalable
from .._kernels.supplied import warn_of_distances
from .._notes import warn
from .._runtime import Control
from .._samples import Reads, Sample
from .._samples.gaps import gappy_columns, label_gaps
from .._samples.kinds import infer_kinds
from .._samples.reading import read_unchecked, rows_to_omit, screened
from .._samples.sample import without_spare_labels
from .._types import Data, GapPolicy
from .cells import Cells
from .kernel import FrozenKernel, filled, frozen_spreads, medians
from .layout import Layout
from .reading import REMEDY, read_rows

_SCALE = 0.5**0.5  # of the median distance, where the default kernel is then 1 / e


@dataclass(frozen=True, eq=False)
class Lens:
    layout: Layout
    kernel: FrozenKernel
    cells: Cells
    #: Whether the kernel is the default, and not the user's.
    default: bool

    @classmethod
    def fit(
        cls,
        rows: Sample,
        time: int | None,
        kernel: Kernel | None,
        nan_policy: GapPolicy,
        rng: np.random.Generator,
        control: Control,
        stamps: Callable[[str], None] = warn,
    ) -> Lens:
        """From some of the rows, in their order.

        `time` is the position of a column of times, and `stamps` tells of any other.
        """
        left_out = set() if time is None else {time}
        left_out |= _unread(rows, kernel) if kernel else _stamps(rows, left_out, stamps)
        layout = Layout.of(rows, left_out, nan_policy)
        own = layout.arrange(rows)
        fills = medians(own)
        gappy = gappy_columns([own], reads_of(kernel))
        whole = filled(own, fills, gappy) if gappy else own
        if kernel is not None:
            if not kernel.positive_definite:
                raise ValueError(
                    "Energy is only conditionally positive definite, so it has no features to "
                    "freeze: a wide Laplace kernel is the nearest that has"
                )
            plain, texts = kernel._resolve_on([whole], rng), []
            plain._check_fits(whole)
            warn_of_distances(plain, [whole])
        else:
            table = infer_kinds([without_spare_labels(whole)], rng)
            if len(used := table.tested) < own.width:  # without its identifiers
                kept = [j for j in range(rows.width) if j not in left_out]
                left_out |= {kept[j] for j in table.positions("identifier")}
                layout, fills = Layout.of(rows, left_out, nan_policy), fills[used]
                own, gappy = layout.arrange(rows), [used.index(j) for j in gappy]
                kinds = [table.kinds[j] for j in used]
                table = replace(table, rows=table.rows.select(used), kinds=kinds)
            plain, texts = (
                Scalable.of(table, True, rng, frozen_spreads).at(_SCALE),
                table.positions("text"),
            )
        cells = Cells.of(own, own.among(plain._reads if kernel else None), texts, control)
        return cls(layout, FrozenKernel(plain, fills, tuple(gappy)), cells, kernel is None)

    def read(self, data: Data, name: str, time: str | None = None) -> Sample:
        """Those of an argument's columns that the reference had, and `time`."""
        data = self.layout.without_extras(data, name, time)
        if self.layout.is_named(data[0] if isinstance(data, list) and data else data):
            data = self.layout.as_rows(data, name)
        return read_rows(data, name, self.layout.nan_policy, self.reads_in, self.layout.example)

    def read_stream(self, data: Data) -> tuple[int, Sample]:
        """How many rows there are, and those that are not omitted, which may be none."""
        layout, name = self.layout, "the stream"
        data = layout.as_rows(layout.without_extras(data, name), name)
        rows = read_unchecked(data, name, layout.example)
        policy, reads = layout.nan_policy, self.reads_in(rows)
        if policy == "omit":
            kept = np.delete(np.arange(len(rows)), rows_to_omit(rows, policy, reads))
            return len(rows), label_gaps(rows.only(kept))
        return len(rows), screened([rows], policy, [reads], REMEDY)[0]

    def reads_in(self, rows: Sample) -> Reads:
        """The positions of those of a batch's columns that the kernel reads."""
        positions, tested = self.layout.positions(rows), self._tested
        return None if len(tested) == rows.width else frozenset(positions[j] for j in tested)

    @cached_property
    def _tested(self) -> list[int]:
        return self.layout.example.among(self.kernel.plain._reads)

    def keep(self, rows: Sample) -> Sample:
        """Some rows that were just gathered, as a summary keeps them."""
        return without_spare_labels(self.layout.arrange(rows))

    def points(self, rows: Sample) -> Sample:
        """The same rows, as the kernel reads them."""
        return self.kernel.points(self.keep(rows))

    def titles(self, places: Iterable[int]) -> tuple[Hashable, ...]:
        """Of some of the cells' columns."""
        return tuple(self.layout.example.title(self.cells.positions[i]) for i in places)

    @property
    def kinds(self) -> dict[Hashable, str]:
        example, cells = self.layout.example, self.cells
        return {
            example.title(j): "text" if i in cells.texts else example.column(j).kind
            for i, j in enumerate(cells.positions)
        }


def _unread(rows: Sample, kernel: Kernel) -> set[int]:
    """The columns that can go without moving those that a kernel reads."""
    reads = kernel._reads
    if reads is None or not all(isinstance(column, str) for column in reads):
        return set()
    return set(range(rows.width)) - set(rows.among(reads))


def _stamps(rows: Sample, known: set[int], tell: Callable[[str], None]) -> set[int]:
    """Any later row would differ from the reference in these columns."""
    found = set(times_in_order(rows)) - known
    if len(found | known) == rows.width:
        return set()
    for j in sorted(found):
        tell(f"Column {rows.title(j)!r} holds times in order, and was left out.")
    return found
