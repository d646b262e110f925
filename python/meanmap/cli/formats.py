"""Files, opened as tables by what they hold."""

from __future__ import annotations

import io
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from xopen import xopen

from .columns import Columns
from .layout import HEAD, lay_out
from .records import RecordTable, holds_records
from .source import Source
from .status import doing
from .table import ArrayTable, Table
from .text import TextTable

_MAGIC = {
    b"PAR1": "parquet",
    b"ARRO": "feather",
    b"FEA1": "feather",
    b"\xff\xff\xff\xff": "stream",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"\x93NUM": "npy",
}
_PEEKED_BYTES = 2**16


@contextmanager
def opened(sources: Sequence[Source], threads: int) -> Iterator[Columns]:
    scratch = mkdtemp(prefix="meanmap-")
    try:
        yield Columns([open_table(own, Path(mkdtemp(dir=scratch)), threads) for own in sources])
    finally:
        try:
            shutil.rmtree(scratch, ignore_errors=True)
        finally:  # again, since a signal may come just now
            shutil.rmtree(scratch, ignore_errors=True)
    doing("computing")


def open_table(source: Source, scratch: Path, threads: int) -> Table:
    """Python opens the user's path, so that it can only be local. Libraries see `scratch` alone."""
    doing(f"reading {source}")
    path = scratch / "table"
    try:
        with _decompressed(source) as stream:
            head = stream.peek()
            # A header may begin as a binary format does, but text has no NUL.
            form = _MAGIC.get(head[:4]) if b"\0" in head else None
            if form != "workbook":
                source = replace(source, sheet=None)
            if form is None:
                return _open_text(source, io.TextIOWrapper(stream, source.encoding), path, threads)
            _stage(source, stream, head[:4], path)
        return _open_binary(source, form, path, threads)
    except UnicodeError:
        raise ValueError(
            f"{source} is not {source.encoding} text: name its encoding, as in --encoding cp1252 "
            "or --encoding utf-16"
        ) from None
    except (ModuleNotFoundError, MemoryError):
        raise
    except Exception as error:  # each reader and decompressor has errors of its own
        if isinstance(error, ValueError) and str(error).startswith(str(source)):
            raise
        raise source.unreadable(getattr(error, "strerror", None) or error) from None


class _Unnamed(io.RawIOBase):
    """A stream without the name that xopen would judge it by. A pipe's short reads are joined."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._stream.readinto(buffer))


@contextmanager
def _decompressed(source: Source) -> Iterator[io.BufferedReader[Any]]:
    piped = source.path == "-"
    if piped and sys.stdin is None:
        raise ValueError(f"{source} is closed")
    with (
        open(sys.stdin.fileno() if piped else source.path, "rb", closefd=not piped) as file,
        xopen(io.BufferedReader(_Unnamed(file), _PEEKED_BYTES), "rb", threads=0) as plain,
    ):
        yield io.BufferedReader(_Unnamed(plain), _PEEKED_BYTES)


def _stage(source: Source, stream: io.BufferedIOBase, magic: bytes, path: Path) -> None:
    """Link `path` to the file, or copy the stream there if it is a pipe or compressed."""
    original = Path(source.path)
    if source.path != "-" and original.is_file():
        with original.open("rb") as raw, suppress(OSError):  # Windows may refuse a link
            if raw.read(4) == magic:
                return path.symlink_to(original.resolve(strict=True))
    with path.open("xb") as copy:
        return shutil.copyfileobj(stream, copy)


def _open_text(source: Source, text: Iterator[str], path: Path, threads: int) -> Table:
    head = list(islice(text, HEAD + (source.header or 0)))
    if head and "\0" in head[0]:
        raise ValueError(
            f"{source} is no CSV, JSON Lines, Parquet, Feather, xlsx or .npy file, or needs "
            "another --encoding"
        )
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    if holds_records(source, head):
        return RecordTable(source, chain(head, text), path, threads)
    return TextTable(lay_out(source, head, text, path), threads)


def _open_binary(source: Source, form: str, path: Path, threads: int) -> Table:
    """Each library is imported only for the files that need it."""
    if form == "npy":
        return ArrayTable(source, np.load(path, mmap_mode="r"))
    if form == "workbook":
        from .workbook import SheetTable

        return SheetTable(source, path, threads)
    from .typed import open_arrow, open_parquet

    if form == "parquet":
        return open_parquet(source, path, threads)
    return open_arrow(source, path, threads, streamed=form == "stream")
