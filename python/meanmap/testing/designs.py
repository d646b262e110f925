"""What may be rearranged when rows are not independent: groups, strata and blocks of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._notes import warn
from .._types import Data, Floats, Integers
from ..linalg import clear_rounding
from ..samples import Sample, read_labels
from .series import BlockLength, choose_block_length


@dataclass(frozen=True)
class Design:
    #: What is rearranged, in words. Empty if it is rows, freely.
    description: str
    exact: bool

    def notes(self, arrangements: int, enumerated: bool) -> list[str]:
        """What limits the test. Where the user's design is the cause, it also warns."""
        notes = []
        if enumerated and arrangements < 20 * self._ties:
            notes.append(
                f"Distinct arrangements: {arrangements}. That is too few swaps for the p-value "
                "ever to reach 0.05."
            )
        elif self._unmoved > 0.25:
            notes.append(
                f"There are too few swaps: {self._unmoved:.0%} of the rows have nothing to swap "
                "with, so they give no evidence."
            )
        if notes and self.description:
            warn(notes[0])
        if not self.exact:
            notes.append(
                "The p-value is approximate: blocks of a time series are only nearly independent."
            )
        return notes

    @property
    def _unmoved(self) -> float:
        """The share of the rows that stay as they are in every arrangement."""
        return 0.0

    @property
    def _ties(self) -> int:
        return 1


@dataclass(frozen=True)
class Splits(Design):
    """For a two-sample test. Units are numbered by stratum, and within it those of x come first."""

    #: For each stratum: its units, and how many are from x.
    strata: list[tuple[int, int]]
    #: For each pooled row. None if the rows are the units.
    unit_of_row: Integers | None

    @property
    def _ties(self) -> int:
        return (
            2 if all(size == 2 * from_x for size, from_x in self.strata) else 1
        )  # the mirror image


@dataclass(frozen=True)
class Shuffles(Design):
    """For an independence test. Units of rows swap within their classes."""

    #: Every row, unit after unit, and the units class after class.
    rows: Integers
    unit_starts: Integers
    class_starts: Integers
    #: Whether x is the variable to move, being the one that is constant within groups.
    moves_x: bool
    #: For each row, if there are strata.
    stratum_of_row: Integers | None = None

    @property
    def _unmoved(self) -> float:
        alone = self.class_starts[:-1][np.diff(self.class_starts) == 1]
        return float(np.diff(self.unit_starts)[alone].sum() / len(self.rows))

    @property
    def arrays(self) -> tuple[Integers, Integers, Integers]:
        return self.rows, self.unit_starts, self.class_starts


def read_splits(
    samples: Sequence[Sample],
    groups: tuple[Data, Data] | None,
    strata: tuple[Data, Data] | None,
    block_length: BlockLength,
) -> Splits:
    m, n = map(len, samples)
    if groups is None and strata is None and block_length is None:
        return Splits("", True, [(m + n, m)], None)
    _check_combination(groups, strata, block_length)
    side = np.repeat([0, 1], [m, n])
    stratum = (
        np.zeros(m + n, int)
        if strata is None
        else read_labels(_checks.pair(strata, "strata"), samples, "strata")[0]
    )
    unit, moved = np.arange(m + n), "rows"
    if groups is not None:
        unit, names = read_labels(_checks.pair(groups, "groups"), samples, "groups")
        if (shared := _spanning(unit, side)) is not None:
            raise ValueError(
                f"group {names[shared]!r} is in both x and y. If rows should move within it, pass "
                "the labels as strata=; if they are different groups, give them different labels"
            )
        _check_nesting(unit, stratum, names)
        moved = "groups"
    elif block_length is not None:
        length = choose_block_length(block_length, samples)
        unit = np.concatenate(
            [np.arange(m) * (m // length) // m, m + np.arange(n) * (n // length) // n]
        )
        moved = f"blocks of about {length} rows"

    order = np.lexsort((unit, side, stratum))
    starts = _starts(unit[order])
    unit_of_row = np.empty(m + n, np.int64)
    unit_of_row[order] = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    first = order[starts[:-1]]
    for sample, count in zip(samples, np.bincount(side[first]), strict=True):
        if count < 2:
            raise ValueError(
                f"{sample.name} has one group only, but the test needs two or more on each side"
            )
    sizes, from_x = (
        np.bincount(stratum[first]),
        np.bincount(stratum[first], side[first] == 0).astype(int),
    )
    counts = [
        (size, marked) for size, marked in zip(sizes.tolist(), from_x.tolist(), strict=True) if size
    ]
    return Splits(
        _describe(moved, len(first), len(counts)), block_length is None, counts, unit_of_row
    )


def read_shuffles(
    x: Sample,
    y: Sample | None,
    groups: Data,
    strata: Data,
    block_length: BlockLength,
) -> Shuffles:
    n = len(x)
    if groups is None and strata is None and block_length is None:
        return Shuffles("", True, np.arange(n), np.arange(n + 1), np.array([0, n]), False)
    _check_combination(groups, strata, block_length)
    stratum = np.zeros(n, int) if strata is None else read_labels([strata], [x], "strata")[0]
    unit, moved = np.arange(n), "rows"
    if groups is not None:
        unit, names = read_labels([groups], [x], "groups")
        if np.ptp(unit) == 0:
            raise ValueError("groups has one group only, but whole groups are what the test swaps")
        _check_nesting(unit, stratum, names)
        moved = "groups"
    elif block_length is not None:
        length = choose_block_length(block_length, [x] if y is None else [x, y])
        unit, moved = np.arange(n) // length, f"blocks of {length} rows"

    constant = [
        groups is not None and y is not None and _constant_within(s, unit) for s in (x, y or x)
    ]
    size = np.zeros(n, int) if any(constant) else np.bincount(unit)[unit]
    order = np.lexsort((unit, size, stratum))
    unit_starts = _starts(unit[order])
    first = order[unit_starts[:-1]]
    class_starts = _starts(stratum[first] * (n + 1) + size[first])
    description = _describe(moved, len(first), len(np.unique(stratum)))
    return Shuffles(
        description,
        block_length is None,
        order,
        unit_starts,
        class_starts,
        constant[0] and not constant[1],
        stratum if stratum.any() else None,
    )


def centre_within(features: Floats, stratum_of_row: Integers | None) -> Floats:
    """Features less their stratum's mean, which no rearrangement changes.

    What is left is the contrast within strata. A difference between them could otherwise cancel it.
    """
    if stratum_of_row is None:
        return features
    sizes = np.maximum(np.bincount(stratum_of_row), 1)
    centred = np.array(features, order="C")
    for column in centred.T:
        column -= (np.bincount(stratum_of_row, column) / sizes)[stratum_of_row]
    clear_rounding(centred, features)
    return centred


def _check_combination(groups: Data, strata: Data, block_length: BlockLength) -> None:
    if block_length is not None and (groups is not None or strata is not None):
        raise ValueError("block_length cannot be combined with groups or strata")


def _check_nesting(unit: Integers, stratum: Integers, names: Sequence[object]) -> None:
    if (split := _spanning(unit, stratum)) is not None:
        raise ValueError(f"group {names[split]!r} lies in more than one stratum")


def _leaders(unit: Integers) -> Integers:
    """For each row, one row of its unit."""
    leader = np.empty(unit.max() + 1, np.int64)
    leader[unit] = np.arange(len(unit))
    return leader[unit]


def _spanning(unit: Integers, values: Integers) -> int | None:
    """A unit whose rows differ in `values`, if there is one."""
    differs = values != values[_leaders(unit)]
    return int(unit[differs.argmax()]) if differs.any() else None


def _constant_within(sample: Sample, unit: Integers) -> bool:
    return not (sample.values != sample.values[_leaders(unit)]).sum()


def _starts(ordered: Integers) -> Integers:
    """Where each run of equal values starts, and then the length."""
    return np.concatenate([[0], np.flatnonzero(np.diff(ordered)) + 1, [len(ordered)]])


def _describe(moved: str, units: int, strata: int) -> str:
    return f"{units:,} {moved}" + (f" within {strata:,} strata" if strata > 1 else "")
