"""The columns of a reference, and later rows brought into that form."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real

import numpy as np

from .._notes import note
from .._samples import Column, Sample, match
from .._samples.columns import from_labels
from .._samples.containers import as_frame
from .._samples.gaps import GAP, label_gaps
from .._samples.lazy import is_dask
from .._samples.matching import as_rows, has_fields, with_components
from .._samples.sample import expanded, without_spare_labels
from .._types import Data, GapPolicy


@dataclass(frozen=True, eq=False)
class Layout:
    #: One row of zeros, with the columns that are in use.
    example: Sample
    #: The names of the other columns, such as times and identifiers, by their positions.
    left_out: dict[int, Hashable]
    nan_policy: GapPolicy
    #: The places in use that had no value, and so no kind. Only their gaps are watched.
    blank: tuple[int, ...]

    @classmethod
    def of(cls, rows: Sample, left_out: Collection[int], nan_policy: GapPolicy) -> Layout:
        if len(left_out) == rows.width:
            raise ValueError(f"{rows.name} has no column left to watch")
        head = without_spare_labels(rows.head(1))
        used = [j for j in range(rows.width) if j not in left_out]
        if left_out:
            head = head.select(used)
        blank = () if rows.sparse else np.flatnonzero(np.isnan(rows.values).all(axis=0)[used])
        zeros = head.values[:, :].astype(bool) * 0.0 if head.sparse else np.zeros((1, head.width))
        example = Sample(zeros, "the reference", head.columns, flat=head.flat)
        return cls(
            example,
            {j: rows.label(j) for j in sorted(left_out)},
            nan_policy,
            tuple(map(int, blank)),
        )

    def without_extras(self, data: Data, name: str, time: str | None = None) -> Data:
        """A frame, less the columns that the reference lacks. They may hold anything."""
        if not (used := set(self.example.names)):
            return data
        if not is_dask(data) and (frame := as_frame(data, name)) is not None:
            data, given = frame.to_native(), frame
        elif is_dask(data) and hasattr(type(data), "columns"):
            given = data
        else:
            return data
        known = used.union(self.left_out.values(), [time])
        parts = {own: expanded(own, known) for own in given.columns}
        extra = [own for own, names in parts.items() if names[0] not in known]
        if not (extra and used.issubset(chain.from_iterable(parts.values()))):
            return data
        note(f"Columns that the reference lacks were left out: {extra!r:.200}.")
        return data.drop(columns=extra) if is_dask(data) else given.drop(extra).to_native()

    def is_named(self, row: Data) -> bool:
        return isinstance(row, Mapping) or has_fields(row, self.example.names)

    def as_rows(self, data: Data, name: str) -> Data:
        """One row may come without its outer brackets, and rows as mappings."""
        names = self.example.names
        if names and hasattr(data, "iloc") and data.ndim == 1 and set(names) & set(data.index):
            data = dict(data)
        if names and isinstance(data, Mapping):
            self._require(data := with_components(data, self.example), name)
            return as_rows({key: data[key] for key in names}, name, self.example)
        if names and isinstance(data, (list, tuple)) and self.is_named(data[0]):
            return [self.as_rows(row, name)[0] for row in data]
        if self.left_out and self.example.width > 1 and not self.is_named(data):
            whole = np.empty((0, self.example.width + len(self.left_out)))
            data = as_rows(data, name, Sample(whole, name))
        return as_rows(data, name, self.example)

    def arrange(self, rows: Sample) -> Sample:
        """The columns in use, in the reference's order, of its kinds and under its names."""
        example, positions = self.example, self.positions(rows)
        if positions != range(rows.width):
            rows = rows.select(positions)
        if rows.sparse and not example.sparse:
            rows = replace(rows, values=rows.dense())
        if self.blank:
            rows = self._with_blanks(rows)
        if example.has_labels:
            rows = self._with_labels(rows)
        rows = match([example, rows], blanks=True)[1]
        if not example.columns:
            return replace(rows, columns=())
        pairs = zip(rows.columns, example.columns, strict=True)
        return replace(rows, columns=tuple(replace(own, levels=new.levels) for new, own in pairs))

    def positions(self, rows: Sample) -> Sequence[int]:
        names, width = self.example.names, self.example.width
        if names and rows.names and rows.names != names:
            self._require(position := {name: j for j, name in enumerate(rows.names)}, rows.name)
            return [position[name] for name in names]
        if rows.width == width:
            return range(width)
        if rows.width != width + len(self.left_out):
            raise ValueError(
                f"the reference has {width + len(self.left_out)} columns, but {rows.name} has "
                f"{rows.width}"
            )
        return [j for j in range(rows.width) if j not in self.left_out]

    def _require(self, present: Collection[Hashable], name: str) -> None:
        if absent := [own for own in self.example.names if own not in present]:
            others = [own for own in present if own not in self.example.names]
            raise ValueError(
                f"{name} lacks the reference's columns {absent!r:.300}"
                + f"; its others are {others!r:.300}" * bool(others)
            )

    def _with_blanks(self, rows: Sample) -> Sample:
        values, columns = rows.dense().astype(float), [rows.column(j) for j in range(rows.width)]
        for j in self.blank:
            if (levels := columns[j].levels) is not None:
                values[levels[values[:, j].astype(np.intp)] == GAP, j] = np.nan
            values[:, j] *= 0
            columns[j] = replace(self.example.column(j), name=columns[j].name)
        return replace(rows, values=values, columns=tuple(columns))

    def _with_labels(self, rows: Sample) -> Sample:
        """Numbers stand for labels that are numbers. Text does not, nor they for text."""
        values, columns = rows.values, [rows.column(j) for j in range(rows.width)]
        for j, own in enumerate(self.example.columns):
            if (label := _a_label(own)) is None:
                continue
            if isinstance(label, Real) and columns[j].kind in ("number", "boolean"):
                values = values.astype(float) if values is rows.values else values
                items = [None if value != value else value for value in values[:, j].tolist()]
                values[:, j], columns[j] = from_labels(items, columns[j].name, declared=True)
            elif (new := _a_label(columns[j])) is not None and (
                isinstance(new, str) != isinstance(label, str)
            ):
                raise TypeError(
                    f"column {self.example.title(j)!r} holds {own.contents()} in the reference and "
                    f"{columns[j].contents()} in {rows.name}: give them one type"
                )
        if values is rows.values:
            return rows
        return label_gaps(replace(rows, values=values, columns=tuple(columns)))


def _a_label(column: Column) -> Hashable:
    levels = () if column.levels is None else column.levels
    return next((label for label in levels if label != GAP), None)
