"""What the command prints and writes."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TextIO

from .._files import replacing
from .._printing import printable_lines


class Outcome(NamedTuple):
    text: str
    rejected: bool = False
    #: Makes the bytes of `--plot` or `--report`. The text is printed first, since this may fail.
    illustrate: Callable[[], bytes] | None = None


def show(text: str, stream: TextIO | None) -> None:
    """A reader that has seen enough, as `head` may have, is no error."""
    if stream is None:
        return
    try:
        stream.write(printable_lines(text))
        stream.flush()
    except OSError as error:
        with Path(os.devnull).open("wb") as void:  # or Python would flush again at its exit
            os.dup2(void.fileno(), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise OSError(f"the output cannot be written: {error.strerror}") from None


def check_destination(options: Namespace, flag: str) -> None:
    """Refuse before the work what would fail after it."""
    path = Path(getattr(options, flag))
    inputs = [*options.files, getattr(options, "reference", "")]
    if not path.parent.is_dir():
        raise ValueError(f"--{flag}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise ValueError(f"--{flag}: {path} is a folder or a device, not a file")
    if path.exists() and any(Path(own).is_file() and path.samefile(own) for own in inputs):
        raise ValueError(f"--{flag}: {path} is also read, and would be lost")
    for needed in (path, path.resolve().parent):
        if needed.exists() and not os.access(needed, os.W_OK):
            raise ValueError(f"--{flag}: {needed} may not be written to")


def write(path: str, content: bytes) -> None:
    """The file is replaced whole, or not at all."""
    with replacing(path) as file:
        file.write(content)
