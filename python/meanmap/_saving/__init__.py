"""Values as files.

`document` turns a value into JSON and arrays, by the `records` that `schema` lists, and `archive`
writes those as one zip file. On the way back, `migrations` updates old fields and `shapes` checks
that they fit together. These modules load on first use, since they import every saved class.
"""

from __future__ import annotations

from os import PathLike
from typing import Any

__all__ = ["load", "save"]


def save(value: object, path: str | PathLike[str]) -> None:
    """Write a value to a file that `load` reads back, in this release and all later ones.

    The file is a zip archive of JSON and ``.npy`` arrays, with no pickle. It appears whole or not
    at all, so a failure leaves an older file as it was. It takes time linear in the value's size.

    Parameters
    ----------
    value : object
        A kernel, result, estimate, factor, embedding, operator, conditional embedding, tree, field,
        beliefs, reference or monitor. Lists, tuples and dicts may hold several, with arrays,
        numbers and text. A model holds rows of its training data, and so does its file.
    path : str or path-like
        Used as it is given.

    Raises
    ------
    TypeError
        If it holds anything else, such as a `Custom` kernel.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mm.save(2 * mm.Gaussian(0.5), f"{folder}/kernel.meanmap")
    ...     mm.load(f"{folder}/kernel.meanmap")
    2.0 * Gaussian(bandwidth=0.5)
    """
    from . import archive, document

    if not isinstance(path, (str, PathLike)):
        raise TypeError(f"save takes the value and then a path, not a {type(path).__name__}")
    archive.write(path, *document.encode(value))


def load(path: str | PathLike[str]) -> Any:
    """Read what `save` wrote, with the same bits.

    Nothing that a file names is imported or run. Its checksums, types and shapes are checked, at a
    cost that follows its real size and never one that it declares.

    Parameters
    ----------
    path : str or path-like

    Raises
    ------
    ValueError
        If the file is truncated, damaged, of another kind, or from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> p = mm.embed([1, 2, 6], kernel=mm.Gaussian())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mm.save({"prior": p}, f"{folder}/models.meanmap")
    ...     mm.load(f"{folder}/models.meanmap")["prior"].norm() == p.norm()
    True
    """
    from . import archive, document

    contents, arrays = archive.read(path)
    with archive.blaming(path):
        return document.decode(contents, arrays)
