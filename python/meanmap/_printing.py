"""What results and models show of themselves: as text, in a notebook, or as plain values."""

import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np


class View(NamedTuple):
    title: str
    #: Labels and their texts. Those without a text are left out.
    facts: Sequence[tuple[str, str]]
    #: A header and its rows, and a last line on those that are left out.
    table: Sequence[Sequence[str]] = ()
    rest: str = ""

    def __str__(self) -> str:
        widths = [max(map(len, cells)) for cells in zip(*self.table, strict=True)]
        rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]
        lines = [f"  {line}" for line in (*rows, self.rest) if line]
        return "\n".join([self.title, *lines, *labelled(self.facts)])


class Shown(ABC):
    """Prints as its view, and shows that as a table in a notebook."""

    @abstractmethod
    def _view(self) -> View: ...

    def __repr__(self) -> str:
        return str(self._view())

    def _repr_html_(self) -> str:
        from ._html import render

        return render("view.html", view=self._view())


def as_plain(value: Any) -> Any:
    """What strict JSON can hold. A number that is not finite is None, and a label may be text."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(as_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or isinstance(value, (int, str)) else str(value)


def printable(text: object) -> str:
    """With escapes for the characters that would steer a terminal, and that XML cannot hold."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def printable_lines(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


def spelled_value(value: float, kind: str) -> str:
    """One of a column's values, where dates and durations are seconds."""
    if kind == "date":
        return str(np.datetime64(round(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return f"{value:,.10g}" + " s" * (kind == "duration")


def with_notes(notes: Iterable[str]) -> list[tuple[str, str]]:
    return [("note", text) for text in notes]


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [
        textwrap.fill(text, 88, initial_indent=f"  {label:11}", subsequent_indent=" " * 13)
        for label, text in rows
        if text
    ]


def brief(kernel: object) -> str:
    """A kernel's description with short numbers and short lists."""
    text = re.sub(
        r"(?<![\w'.])\d+\.\d{4,}(e[+-]\d+)?", lambda n: f"{float(n[0]):.3g}", repr(kernel)
    )
    text = re.sub(r"(?<=[(\[])((?:[^,()\[\]]+, ){3})[^,()\[\]]+, [^()\[\]]+", r"\1...", text)
    return textwrap.shorten(text, 220, placeholder=" ...")


def brief_columns(columns: Mapping[Hashable, str]) -> str:
    by_kind = defaultdict(list)
    for label, kind in columns.items():
        by_kind[kind].append(str(label))
    return "; ".join(
        f"{kind}: {', '.join(labels[:6])}"
        + (f" and {len(labels) - 6:,} more" if len(labels) > 6 else "")
        for kind, labels in by_kind.items()
    )
