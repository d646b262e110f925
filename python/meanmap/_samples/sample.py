"""The one form that every kind of input takes."""

from __future__ import annotations

import re
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, filterfalse, takewhile
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _checks
from .._types import Array, Columns, Floats, Integers

#: The columns that a kernel looks at, by name or position. None stands for all.
Reads: TypeAlias = frozenset[int | str] | None
#: float64 holds every integer up to this.
EXACT_INTEGERS = 2**53
ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?)?"
)


@dataclass(frozen=True, eq=False)
class Column:
    """How one column of `Sample.values` is to be understood."""

    kind: Literal["number", "boolean", "date", "duration", "category"] = "number"
    name: Hashable = None
    #: A category's distinct labels, which its values index.
    levels: Array | None = None
    #: Whether the user gave it a categorical type, as against plain strings. For a boolean,
    #: whether it flags another column's gaps.
    declared: bool = False
    #: The name of a series, which is shown but never matched.
    title: Hashable = None
    #: The time zone that dates came in. Their values are then in UTC.
    zone: str | None = None
    #: Whether float64 took some of its values that differ for one.
    merged: bool = False

    def non_numbers(self) -> list[Any]:
        """The labels that do not spell a number."""
        return [] if self.levels is None else list(filterfalse(_spells_number, self.levels))

    def example(self) -> Any:
        """A label for a message: if possible, one that is neither a number nor a date."""
        odd = sorted(self.non_numbers(), key=spells_date)
        return next(iter(odd or (() if self.levels is None else self.levels)), None)

    def contents(self) -> str:
        """What it holds, for a message."""
        if self.levels is None:
            return f"{self.kind}s"
        return f"labels (such as {self.example()!r:.40})"


def component(name: Hashable, i: int) -> str | None:
    """The name of the i-th number of a column of vectors."""
    return None if name is None else f"{name}[{i}]"


def expanded(name: Any, names: Container[Hashable]) -> list[Any]:
    """The names of a vector's numbers, if `name` is that of a column of vectors. Else itself."""
    if not isinstance(name, str) or name in names:
        return [name]
    return list(takewhile(names.__contains__, map(partial(component, name), count()))) or [name]


def spells_date(label: Any) -> bool:
    return isinstance(label, str) and ISO_DATE.fullmatch(label) is not None


def _spells_number(label: Any) -> bool:
    try:
        return bool(np.isfinite(float(label)))
    except (TypeError, ValueError):
        return False


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows as one matrix of numbers: dates are seconds, and labels are codes."""

    #: An array, often the caller's own, or a SciPy CSR array.
    values: Any
    #: The argument that it came from, for messages.
    name: str
    #: Empty if every column is a number without a name.
    columns: tuple[Column, ...] = ()
    #: The caller's number for each row, unless they are 0, 1, 2, ...
    origin: Integers | None = None
    #: How many of the caller's rows were dropped for their missing values.
    omitted: int = 0
    #: Whether it was given in one dimension, as results about it then are.
    flat: bool = False

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def has_labels(self) -> bool:
        return any(column.levels is not None for column in self.columns)

    @property
    def depth(self) -> float:
        """The values that a row stores, on average."""
        return float(self.values.nnz / len(self)) if self.sparse else self.width

    @property
    def names(self) -> list[Hashable]:
        """A data frame's column names. Other samples have none."""
        return [column.name for column in self.columns if column.name is not None]

    @property
    def row_numbers(self) -> Integers:
        return np.arange(len(self)) if self.origin is None else self.origin

    def column(self, j: int) -> Column:
        return self.columns[j] if self.columns else Column()

    def label(self, j: int) -> Hashable:
        """The name of a column, or else its position."""
        name = self.column(j).name
        return j if name is None else name

    def title(self, j: int) -> Hashable:
        """What to call a column in messages and pictures."""
        title = self.column(j).title
        return self.label(j) if title is None else title

    def positions(self, wanted: Sequence[int | str], within: Sequence[int] = ()) -> tuple[int, ...]:
        """Find columns by name or position, among those `within` if there are any."""
        offered = within or range(self.width)
        by_name = {self.label(j): j for j in offered} if self.names else {}
        wanted = [own for column in wanted for own in expanded(column, by_name)]
        for column in wanted:
            if isinstance(column, str) and column not in by_name:
                has = f"only {list(by_name)!r:.200}" if by_name else "no column names"
                raise ValueError(f"there is no column {column!r}: {self.name} has {has}")
            if not isinstance(column, str) and not -len(offered) <= column < len(offered):
                raise ValueError(
                    f"there is no column {column}: {self.name} has {len(offered)} columns"
                )
        return tuple(by_name[c] if isinstance(c, str) else offered[c] for c in wanted)

    def find(self, columns: Columns) -> tuple[int, ...]:
        """The positions that a user's ``columns=`` names: one, several or by default all."""
        if columns is None:
            return tuple(range(self.width))
        return self.positions(_checks.columns(columns))

    def among(self, reads: Reads) -> list[int]:
        """The positions of the columns that are read."""
        if reads is None:
            return list(range(self.width))
        return sorted(set(self.positions(list(reads))))

    def only(self, rows: Integers) -> Sample:
        """Some rows, which must ascend. The others count as omitted."""
        if len(rows) == len(self):
            return self
        return replace(self.take(rows), omitted=self.omitted + len(self) - len(rows))

    def take(self, rows: Integers) -> Sample:
        origin = rows if self.origin is None else self.origin[rows]
        # NumPy's take is the quicker, but would first copy a strided array whole.
        compact = not self.sparse and self.values.flags.c_contiguous and self.values.flags.aligned
        values = self.values.take(rows, axis=0) if compact else self.values[rows]
        return Sample(values, self.name, self.columns, origin, flat=self.flat)

    def head(self, most: int) -> Sample:
        return self.take(np.arange(min(len(self), most)))

    def thinned(self, most: int) -> Sample:
        """Every k-th row."""
        return self.take(np.arange(0, len(self), len(self) // most + 1))

    def copy(self) -> Sample:
        """Rows that the caller can no longer change."""
        return pool([self])

    def chunks(self, size: int) -> Iterator[Integers]:
        """The row numbers, `size` at a time, or one if that is zero."""
        size = max(size, 1)
        for first in range(0, len(self), size):
            yield np.arange(first, min(first + size, len(self)))

    def select(self, positions: Sequence[int]) -> Sample:
        columns = tuple(self.columns[j] for j in positions) if self.columns else ()
        index: Any = list(positions)
        if index == list(range(index[0], index[-1] + 1)):  # a run of columns is a view
            index = slice(index[0], index[-1] + 1)
        values = self.values[:, index]
        if self.sparse:
            values.sort_indices()
        return replace(self, values=values, columns=columns)

    def by_columns(self) -> Sample:
        """The same rows, stored so that `column_alone` is quick.

        The core cannot read the result.
        """
        return replace(self, values=self.values.tocsc()) if self.sparse else self

    def column_alone(self, j: int) -> Sample:
        column = self.select([j])
        return replace(column, values=column.dense()) if self.sparse else column

    def dense(self) -> Floats:
        return np.asarray(self.values.toarray() if self.sparse else self.values, np.float64)

    def dense_column(self, j: int) -> Floats:
        return self.select([j]).dense()[:, 0]

    def require_exact(self, positions: Sequence[int] = ()) -> None:
        """Refuse values of which float64 may have merged some."""
        described = bool(self.columns) and not self.sparse
        if self.values.dtype.itemsize == 8 and (described or self.values.dtype.kind != "f"):
            for j in positions or range(self.width):
                long = len(self) > 0 and magnitude(self.values[:, j]) >= EXACT_INTEGERS
                if long or self.column(j).merged:
                    raise ValueError(
                        f"column {self.title(j)!r} of {self.name} has {self.column(j).kind}s too "
                        "long to compare exactly: pass them as strings"
                    )

    def export(self) -> Any:
        """The rows as a user would hold them. A lone column of labels is 1-D."""
        if not self.has_labels:
            return self.values
        rows = self.values.astype(object)
        for j, column in enumerate(self.columns):
            if column.levels is not None:
                rows[:, j] = column.levels[self.values[:, j].astype(np.intp)]
        return rows[:, 0] if self.width == 1 else rows

    def as_given(self) -> Any:
        """`export`, in one dimension if the rows were given so."""
        rows = self.export()
        return rows.ravel() if self.flat and not self.sparse else rows


def magnitude(values: Any) -> float:
    """The largest absolute value, without a copy."""
    return max(float(values.max()), -float(values.min()))


def pool(samples: Sequence[Sample]) -> Sample:
    """A copy of the rows of matched samples, one after another."""
    parts = [sample.values for sample in samples]
    if samples[0].sparse:
        from scipy.sparse import vstack

        values: Any = vstack(parts, format="csr")
    else:
        values = np.concatenate(parts)
        values.flags.writeable = False
    origin = np.concatenate([sample.row_numbers for sample in samples])
    return Sample(values, samples[0].name, samples[0].columns, origin, flat=samples[0].flat)


def without_spare_labels(rows: Sample) -> Sample:
    """Drop unused levels, which may be whole texts."""
    if not rows.has_labels:
        return rows
    values, columns = rows.values.copy(), list(rows.columns)
    for j, column in enumerate(columns):
        if column.levels is not None:
            used, values[:, j] = np.unique(values[:, j], return_inverse=True)
            columns[j] = replace(column, levels=column.levels[used.astype(np.intp)])
    return replace(rows, values=values, columns=tuple(columns))


def beside(x: Sample, y: Sample) -> Sample:
    """Paired rows as one sample, with the columns of `x` first."""
    name, described = f"({x.name}, {y.name})", (x, y) if x.columns or y.columns else ()
    columns = tuple(s.column(j) for s in described for j in range(s.width))
    if (x.sparse or y.sparse) and not (x.has_labels or y.has_labels):
        from scipy.sparse import csr_array, hstack

        return Sample(hstack([csr_array(s.values) for s in (x, y)], format="csr"), name, columns)
    return Sample(np.hstack([x.dense(), y.dense()]), name, columns)
