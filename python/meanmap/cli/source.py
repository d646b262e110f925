"""A file that the user named, with what the options say of it."""

from __future__ import annotations

import re
import unicodedata
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass

#: In lower case. Those with a hash are a spreadsheet's errors.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "none", "missing", r"\n"}
    | {"?", ".", "-", "--", "–", "—"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_OWN = ("sheet", "encoding", "delimiter", "decimal", "date_order", "clock", "header", "skip_lines")


@dataclass(frozen=True)
class Source:
    path: str
    na: Sequence[str]
    units: Sequence[str]
    quoted: bool
    ignore_case: bool
    #: For columns whose numbers count time: their names, their kind and their unit.
    counts: Sequence[tuple[str, str, str]]
    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    clock: str | None = None
    header: int | None = None
    skip_lines: Sequence[int] = ()

    def __str__(self) -> str:
        name = "standard input" if self.path == "-" else self.path
        return name if self.sheet is None else f"{name}[{self.sheet}]"

    def unreadable(self, cause: object) -> ValueError:
        """In a library's words, less the name of the scratch file."""
        text = re.sub(r""" ?["'][^"']*meanmap-[^"']*["']""", "", str(cause).partition("\n")[0])
        return ValueError(f"{self} cannot be read: {text}")


def sources(options: Namespace) -> list[Source]:
    passed = {name: values for name in _OWN if (values := getattr(options, name))}
    for name, values in passed.items():
        if len(values) > len(options.files):
            raise ValueError(f"--{name.replace('_', '-')} is given more often than there are files")
    counts = [(name, "date", unit) for name, unit in options.epoch]
    counts += [(name, "duration", unit) for name, unit in options.duration]
    if options.files.count("-") > 1:
        raise ValueError("standard input can be read only once")
    return [
        Source(
            path,
            options.na,
            options.unit,
            not options.no_quotes,
            options.ignore_case,
            counts,
            **{name: values[i % len(values)] for name, values in passed.items()},
        )
        for i, path in enumerate(options.files)
    ]


def tidy(text: str) -> str:
    """Text in Unicode's composed form, with single spaces and no NUL characters."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def listed(items: Sequence[object], most: int = 8) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(f"{item!r:.60}" for item in items[:most]) + rest
