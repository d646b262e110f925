"""The file: an uncompressed zip archive of one JSON document and numbered arrays."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from .. import __version__
from .._files import FileName, replacing
from .._runtime import require_memory
from .._types import Array
from .migrations import current_version
from .records import UnknownNameError

_DOCUMENT = "meanmap.json"
_FIRST_NAME = 30  # where a zip archive names its first member


def write(path: FileName, contents: dict[str, Any], arrays: Sequence[Array]) -> None:
    text = json.dumps({"version": current_version(), "release": __version__, **contents})
    with replacing(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(_DOCUMENT), text)  # a ZipInfo has no time, so the bytes repeat
        for number, array in enumerate(arrays):
            with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def read(path: FileName) -> tuple[dict[str, Any], list[Array]]:
    with Path(path).open("rb") as file:
        head = file.read(_FIRST_NAME + len(_DOCUMENT))
        if not head:
            raise ValueError(f"{path} is empty")
        if not head.startswith(b"PK") or not _DOCUMENT.encode().startswith(head[_FIRST_NAME:]):
            raise ValueError(f"{path} is not a file that meanmap.save wrote")
        size = file.seek(0, os.SEEK_END)
        require_memory(size, f"loading {path}", "free some, or use a larger machine")
        with blaming(path):
            archive = ZipFile(file)
            members = archive.infolist()
            if any(member.compress_type != ZIP_STORED for member in members):
                raise ValueError("it was compressed after it was saved")
            if sum(max(m.file_size, m.compress_size) for m in members) > size:
                raise ValueError(f"it declares more than its {size:,} bytes")
            contents = json.loads(archive.read(_DOCUMENT))
            if type(version := contents["version"]) is not int or version < 1:
                raise ValueError(f"there is no version {version!r:.40}")
        if version > current_version():
            raise ValueError(
                f"{path} has version {version} of the format, and meanmap {__version__} reads up "
                f"to version {current_version()}: upgrade meanmap"
            )
        with blaming(path):
            return contents, [_read_array(archive, f"{n}.npy") for n in range(len(members) - 1)]


@contextmanager
def blaming(path: FileName) -> Iterator[None]:
    """Parsers and constructors have errors of many types, which here all mean the same."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except UnknownNameError as error:
        raise ValueError(
            f"{path} is from a newer release than meanmap {__version__}, or is truncated or "
            f"damaged: {error!s:.300}. Upgrade meanmap to read it."
        ) from error
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(f"{path} is truncated or damaged: {cause:.300}") from error


def _read_array(archive: ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} holds {dtype}, not numbers")
        held = archive.getinfo(name).file_size - member.tell()
        if math.prod(shape) * dtype.itemsize != held:
            raise ValueError(f"{name} declares the shape {shape}, but holds {held:,} bytes")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(np.dtype(dtype).newbyteorder("="), copy=False)
