"""What the commands need of a file, whatever its format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._samples import Column, Sample
from .._samples.columns import from_labels
from .._samples.reading import read_unchecked
from .._types import Array
from .source import Source, tidy


class Guess(NamedTuple):
    """A column that was read in the customary one of two ways."""

    values: Array
    otherwise: Array
    doubt: ValueError


class Table(ABC):
    def __init__(self, source: Source, names: Sequence[str] | None, width: int) -> None:
        self.source = source
        self.named = names is not None
        #: Positions from 0 if the file has no names. A column that lacks its own has "".
        self.names = list(map(str, range(width)) if names is None else map(tidy, names))
        self.notes: list[str] = []
        #: For a position: how it was spelled, if not plainly.
        self.remarks: dict[int, str] = {}
        self.guesses: dict[int, Guess] = {}
        #: For the name of a list or a structure: the positions of its parts.
        self.parts: dict[str, list[int]] = {}

    def categories(self) -> dict[int, bool]:
        """The columns whose type is categorical, and whether words such as NA are labels there."""
        return {}

    @abstractmethod
    def read(self, positions: Sequence[int], labels: Mapping[int, bool]) -> Sample:
        """Columns with NaN for what is missing.

        Those among `labels` are categories. Where it holds True, words such as NA are labels too.
        """

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    def fault(self, row: int, j: int, problem: str) -> ValueError:
        return ValueError(f"{self.source}, {self.place(row)}: column {self.names[j]!r} {problem}")


class ArrayTable(Table):
    """A memory map, which is copied only if its columns or rows must be rearranged."""

    def __init__(self, source: Source, array: Array) -> None:
        self._rows = read_unchecked(array, str(source))
        super().__init__(source, array.dtype.names, self._rows.width)

    def read(self, positions: Sequence[int], labels: Mapping[int, bool]) -> Sample:
        rows = self._rows
        if list(positions) != list(range(rows.width)):
            rows = rows.select(positions)
        columns = [rows.column(i) for i in range(rows.width)]
        values = rows.values.astype(float) if set(positions) & set(labels) else rows.values
        for i, j in enumerate(positions):
            if j in labels and columns[i].levels is None:
                cells = rows.values[:, i]
                texts = np.where(cells == cells, cells.astype(str), "")  # NaN becomes empty
                values[:, i], columns[i] = as_labels(texts)
        return replace(rows, values=values, columns=tuple(columns), flat=False)


def as_labels(
    cells: Array, missing: Collection[str] = ("",), *, declared: bool = True
) -> tuple[Array, Column]:
    items = cells.tolist()
    label = {
        cell: None if (text := as_label(cell)).lower() in missing else text for cell in set(items)
    }
    return from_labels(list(map(label.__getitem__, items)), None, declared=declared)


def as_label(cell: str) -> str:
    """Spacing does not count, nor does the ".0" of a whole number."""
    text = tidy(cell)
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdecimal() else text
