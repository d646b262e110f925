"""What each column holds, judged from pooled rows and so without regard to any label."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse

import numpy as np

from .._notes import note, warn
from .._types import Array, Seed
from .gaps import GAP
from .hosts import subsample
from .sample import Sample, spells_date

NUMERIC = ("number", "boolean", "date", "duration")

_STUDIED_VALUES = 2**21
_STUDIED_ROWS = 1000, 20_000  # at least, and at most
_ROWS_TO_CALL_UNIQUE = 20


@dataclass(frozen=True)
class ColumnKinds:
    #: Those that the kinds were inferred from.
    rows: Sample
    #: For each column, one of NUMERIC, "category", "text", or "identifier" if it is left out.
    kinds: list[str]

    def positions(self, *kinds: str) -> list[int]:
        return [j for j, kind in enumerate(self.kinds) if kind in kinds]

    @cached_property
    def tested(self) -> list[int]:
        return self.positions(*NUMERIC, "category", "text")

    def without(self, positions: Iterable[int]) -> ColumnKinds:
        """The same table, with these columns left out of what is tested."""
        kinds = list(self.kinds)
        for j in positions:
            kinds[j] = "identifier"
        return replace(self, kinds=kinds)

    def by_label(self) -> dict[Hashable, str]:
        return {self.rows.title(j): self.kinds[j] for j in range(len(self.rows.columns))}


def declared_kinds(sample: Sample) -> ColumnKinds:
    """The columns as they were read, where the user's kernel decides what to do with them."""
    layout = Sample(np.empty((0, sample.width)), sample.name, sample.columns)
    return ColumnKinds(layout, [column.kind for column in sample.columns])


def infer_kinds(samples: Sequence[Sample], rng: Seed) -> ColumnKinds:
    count = int(np.clip(_STUDIED_VALUES // samples[0].width, *_STUDIED_ROWS))
    rows = subsample(samples, count, rng)
    kinds, doubts = ["number"] * rows.width, []
    for j in range(len(rows.columns)):
        kinds[j], doubt = judge_column(rows, j)
        if doubt:
            doubts.append(f"Column {rows.title(j)!r} {doubt}.")
    if set(kinds) == {"identifier"}:
        note("The values are nearly all different, as identifiers are. They were read as text.")
        return ColumnKinds(rows, ["text"] * rows.width)
    for doubt in doubts:
        warn(doubt)
    return ColumnKinds(rows, kinds)


def judge_column(rows: Sample, j: int) -> tuple[str, str]:
    """Its kind, and any doubt."""
    column = rows.column(j)
    if rows.sparse or column.kind in NUMERIC[1:]:
        return column.kind, ""
    if column.levels is not None and GAP in column.levels:
        return _judge_labels_with_gaps(rows, j)
    if column.levels is None and rows.values[0, j] % 1:  # no count, and quick to see in wide frames
        return column.kind, ""
    values = np.unique(rows.values[:, j])
    unique = len(values) >= max(0.95 * len(rows), _ROWS_TO_CALL_UNIQUE)
    if column.levels is None:
        if unique and rows.width > 1 and column.name is not None and _is_a_count(values, rows):
            return (
                column.kind,
                "looks like a row number or identifier, but was used as a number: drop it if it "
                "is one",
            )
        return column.kind, ""
    if not column.declared:
        _refuse_text_among_numbers(rows, j)
        _note_text_among_dates(rows, j)
    labels = column.levels[values.astype(np.intp)]
    if unique and all(map(_looks_like_a_code, labels)):
        return "identifier", "holds unique identifiers, and was left out"
    if column.declared or not isinstance(labels[0], str):
        return "category", ""
    if len(labels) > 10 and not column.non_numbers():
        return (
            "category",
            "holds numbers written as text, and was read as categories: convert it if they are "
            "quantities",
        )
    # Free text seldom repeats, and if it does it has more to it than a label has.
    long = np.mean([len(label) for label in labels]) > 30
    varied = 2 * len(labels) > len(rows)
    free = (varied or len(labels) > 50) if long else (varied and len(labels) >= 8)
    return "text" if free else "category", ""


def _judge_labels_with_gaps(rows: Sample, j: int) -> tuple[str, str]:
    """By the rows that have a value."""
    column = rows.column(j)
    assert column.levels is not None
    known = column.levels != GAP
    codes = rows.values[:, j].astype(np.intp)
    if not len(kept := np.flatnonzero(known[codes])):
        return "category", ""
    values = (np.cumsum(known) - 1.0)[codes[kept], None]
    own = replace(column, levels=column.levels[known], title=rows.title(j))
    return judge_column(Sample(values, rows.name, (own,)), 0)


def _is_a_count(values: Array, rows: Sample) -> bool:
    """Whole numbers that rise in even steps, with few gaps over the whole of the data."""
    if np.any(values != np.round(values)):
        return False
    return bool(values[-1] - values[0] < 2.5 * np.diff(values).min() * (rows.row_numbers.max() + 1))


def _looks_like_a_code(label: object) -> bool:
    """One short word, or two of which one has a digit."""
    if not isinstance(label, str):
        return True
    most_words = 1 + any(map(str.isdigit, label))
    return label.isascii() and len(label) <= 64 and len(label.split()) <= most_words


def _note_text_among_dates(rows: Sample, j: int) -> None:
    levels = rows.column(j).levels
    assert levels is not None
    if 2 * sum(map(spells_date, levels[:100])) > max(len(levels[:100]), 10):
        odd = next(filterfalse(spells_date, levels), None)
        cause = "convert it" if odd is None else f"convert it, and {odd!r:.40} to a missing value,"
        note(f"Column {rows.title(j)!r} was read as text, not as dates: {cause} if they are times.")


def _refuse_text_among_numbers(rows: Sample, j: int) -> None:
    column = rows.column(j)
    assert column.levels is not None
    words = column.non_numbers()
    remedy = "convert it to numbers, or give it a categorical type if they are labels"
    if not words and len(column.levels) > 10 and any("." in str(level) for level in column.levels):
        raise TypeError(
            f"column {rows.title(j)!r} holds numbers written as text, such as "
            f"{column.levels[0]!r}: {remedy}"
        )
    if words and len(column.levels) >= max(5 * len(words), 10):
        raise TypeError(
            f"column {rows.title(j)!r} has text among numbers, such as {words[0]!r:.40}: {remedy}"
        )
