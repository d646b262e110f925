"""Many samples, stored one after another."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._samples import Reads, Sample, match, pool, read_whole
from .._types import Array, Data, Integers


@dataclass(frozen=True, eq=False)
class Bags:
    rows: Sample
    sizes: Integers

    @classmethod
    def of_rows(cls, rows: Sample) -> Bags:
        """Each row as a bag of its own."""
        return cls(rows, np.ones(len(rows), np.int64))

    @classmethod
    def by_code(cls, rows: Sample, codes: Integers) -> Bags:
        """Bag i has the rows whose code is i. Those with −1 are left out."""
        counts = np.bincount(codes + 1)
        return cls(rows.take(np.argsort(codes, kind="stable")[counts[0] :]), counts[1:])

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def offsets(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def select(self, wanted: Array) -> Bags:
        """The bags that a mask picks."""
        return Bags(self.rows.take(np.flatnonzero(wanted.repeat(self.sizes))), self.sizes[wanted])


def read_bags(data: Data, name: str, reads: Reads = None) -> Bags:
    """Read a list of samples. The result is a copy."""
    bags = _as_list(data, name, "bag")
    # Reading costs a little for each bag and column, so first try to do it once for all.
    with suppress(Exception):  # whatever is wrong is found again below, with its bag's number
        if (stacked := _stack(bags)) is not None:
            return Bags(read_whole(stacked, name, reads), np.fromiter(map(len, bags), np.int64))
    samples = match(read_each(bags, name, "bag", reads), blanks=True)
    rows = replace(pool(samples), name=name, origin=None)
    return Bags(rows, np.fromiter(map(len, samples), np.int64))


def read_each(data: Data, name: str, noun: str, reads: Reads = None) -> list[Sample]:
    samples = _as_list(data, name, noun)
    return [read_whole(sample, f"{noun} {i} of {name}", reads) for i, sample in enumerate(samples)]


def _as_list(data: Data, name: str, noun: str) -> list[Any]:
    wanted = f"{name} must be a list of samples, one for each {noun}"
    if len(getattr(data, "shape", ())) == 2:
        raise ValueError(
            f"{wanted}, not one table of shape {data.shape}: write [{noun}] for a single one, or "
            "split the table by a column with make_bags"
        )
    if isinstance(data, Mapping):
        raise TypeError(f"{wanted}, not a mapping: pass a list of its values")
    if hasattr(data, "agg") and not hasattr(data, "shape"):
        raise TypeError(f"{wanted}, not a grouped table: make_bags splits a table by a column")
    if isinstance(data, (str, bytes)) or not isinstance(data, Iterable):
        raise TypeError(f"{wanted}, not {data!r:.60}")
    if not (bags := list(data)):
        raise ValueError(f"{name} is empty: it has no {noun}s")
    return bags


def _stack(bags: Sequence[Any]) -> Any:
    """Arrays of numbers, or frames with the same columns, as one. None for anything else."""
    if len(set(map(type, bags))) > 1 or min(map(len, bags)) == 0:
        return None
    if type(bags[0]) is np.ndarray:
        return np.concatenate(bags) if all(bag.dtype.kind in "fiub" for bag in bags) else None
    if not hasattr(bags[0], "columns"):
        return None

    import narwhals.stable.v2 as nw

    frames = [nw.from_native(bag, eager_only=True) for bag in bags]
    # pandas would give categories whose levels differ the type of their labels.
    schema = (stacked := nw.concat(frames)).schema
    return stacked.to_native() if all(frame.schema == schema for frame in frames) else None
