"""What may be rearranged when rows are not independent: groups, strata and blocks of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import lgamma, log
from typing import Any, NamedTuple

import numpy as np

from .. import _checks
from .._kernels import Kernel
from .._kernels.base import columns_read
from .._linalg import clear_rounding
from .._notes import note, warn
from .._samples import Sample, read_labels
from .._samples.fingerprint import comparable
from .._types import Array, Data, Floats, Integers
from .options import Options
from .pvalues import Resampled
from .series import BlockLength, choose_block_length


class Labels(NamedTuple):
    """The user's design, with a code for each pooled row."""

    groups: Integers | None
    group_names: list[Any]
    strata: Integers | None
    block_length: BlockLength

    @classmethod
    def read(cls, options: Options, samples: Sequence[Sample]) -> Labels:
        """For one sample, or for several if each argument has an array for each."""
        labelled = options.groups is not None or options.strata is not None
        if labelled and options.block_length is not None:
            raise ValueError("block_length cannot be combined with groups or strata")

        def codes(labels: Data, name: str) -> tuple[Integers | None, list[Any]]:
            if labels is None:
                return None, []
            each = [labels] if len(samples) == 1 else labels
            each = _checks.pair(each, name) if len(samples) == 2 else each
            return read_labels(each, samples, name)

        strata, _ = codes(options.strata, "strata")
        groups, names = codes(options.groups, "groups")
        split = None if groups is None or strata is None else _spanning(groups, strata)
        if split is not None:
            raise ValueError(f"group {names[split]!r} lies in more than one stratum")
        return cls(groups, names, strata, options.block_length)

    def on_rows(self, *runs: slice) -> Labels:
        """Those of some rows, with their codes numbered anew."""
        groups, names, strata = self.groups, self.group_names, self.strata
        if groups is not None:
            used, groups = np.unique(np.concatenate([groups[r] for r in runs]), return_inverse=True)
            names = [names[code] for code in used]
        if strata is not None:
            strata = np.unique(np.concatenate([strata[r] for r in runs]), return_inverse=True)[1]
        return Labels(groups, names, strata, self.block_length)

    @property
    def rows_move_alone(self) -> bool:
        return self.groups is None and self.block_length is None

    @property
    def group_size(self) -> float:
        return 1.0 if self.groups is None else len(self.groups) / len(self.group_names)

    @property
    def absent(self) -> bool:
        return self.rows_move_alone and self.strata is None


@dataclass(frozen=True)
class Design:
    #: What is rearranged, in words. Empty if it is rows, freely.
    description: str
    exact: bool
    #: Whether groups of unequal size swap, which needs a studentised statistic.
    uneven: bool = field(default=False, kw_only=True)

    def report(self, resampled: Resampled) -> None:
        """Note what limits the test. Where the user's design is the cause, it is a warning."""
        tell = warn if self.description else note
        if resampled.enumerated and (arrangements := resampled.arrangements) < 20 * self._ties:
            tell(
                f"Distinct arrangements: {arrangements}. That is too few swaps for the p-value "
                "ever to reach 0.05."
            )
        elif self._unmoved > 0.25:
            tell(
                f"There are too few swaps: {self._unmoved:.0%} of the rows have nothing to swap "
                "with, so they give no evidence."
            )
        if self.uneven:
            note(
                "The p-value is approximate: the groups differ in size, so the statistic is "
                "studentised by a model of their means' variances. A kernel too narrow for that "
                "sees one random row of each group."
            )
        elif not self.exact:
            note("The p-value is approximate: blocks of a time series are only nearly independent.")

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
    rows_of_x: int

    @property
    def units(self) -> int:
        return sum(size for size, _ in self.strata)

    @property
    def arrays(self) -> tuple[list[tuple[int, int]], Integers | None]:
        return self.strata, self.unit_of_row

    @property
    def from_x(self) -> Array:
        """For each pooled row."""
        rows = self.units if self.unit_of_row is None else len(self.unit_of_row)
        return np.arange(rows) < self.rows_of_x

    @property
    def stratum_of_row(self) -> Integers:
        of_units = np.repeat(np.arange(len(self.strata)), [size for size, _ in self.strata])
        return of_units if self.unit_of_row is None else of_units[self.unit_of_row]

    def has_at_most(self, arrangements: int) -> bool:
        logs = (lgamma(n + 1) - lgamma(m + 1) - lgamma(n - m + 1) for n, m in self.strata)
        return sum(logs) < log(arrangements + 0.5)

    @property
    def _ties(self) -> int:
        """Equal sides tie with their mirror image."""
        return 2 if all(size == 2 * from_x for size, from_x in self.strata) else 1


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
    #: If only whole piles of those units swap: deals of row numbers, with a column for each pile.
    piles: Sequence[Integers] | None = None

    @classmethod
    def of_rows(cls, n: int) -> Shuffles:
        return cls("", True, np.arange(n), np.arange(n + 1), np.array([0, n]), False)

    @property
    def _unmoved(self) -> float:
        alone = self.class_starts[:-1][np.diff(self.class_starts) == 1]
        return float(np.diff(self.unit_starts)[alone].sum() / len(self.rows))

    @property
    def arrays(self) -> tuple[Integers, Integers, Integers]:
        return self.rows, self.unit_starts, self.class_starts


def read_splits(
    samples: Sequence[Sample], kernels: Sequence[Kernel] | None, labels: Labels
) -> Splits:
    m, n = map(len, samples)
    if labels.absent:
        return Splits("", True, [(m + n, m)], None, m)
    side = np.repeat([0, 1], [m, n])
    stratum = np.zeros(m + n, int) if labels.strata is None else labels.strata
    unit, moved = np.arange(m + n), "rows"
    if labels.groups is not None:
        unit, moved = labels.groups, "groups"
        if (shared := _spanning(unit, side)) is not None:
            raise ValueError(
                f"group {labels.group_names[shared]!r} is in both {samples[0].name} and "
                f"{samples[1].name}. If rows should move within it, pass the labels as strata=; if "
                "they are different groups, give them different labels"
            )
    elif labels.block_length is not None:
        length = choose_block_length(labels.block_length, samples, [kernels] * 2, paired=False)
        unit = np.r_[np.arange(m) * (m // length) // m, m + np.arange(n) * (n // length) // n]
        moved = f"blocks of about {length} rows"

    order = np.lexsort((unit, side, stratum))
    starts = run_starts(unit[order])
    unit_of_row = np.empty(m + n, np.int64)
    unit_of_row[order] = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    first = order[starts[:-1]]
    for sample, count in zip(samples, np.bincount(side[first]), strict=True):
        if count < 2:
            raise ValueError(
                f"{sample.name} has one group only, but the test needs two or more on each side"
            )
    sizes, from_x = np.bincount(stratum[first]), np.bincount(stratum[first], side[first] == 0)
    _warn_of_one_sided_strata(samples, ((from_x == 0) | (from_x == sizes))[stratum])
    counts = list(zip(sizes.tolist(), from_x.astype(int).tolist(), strict=True))
    uneven = labels.groups is not None and _spanning(stratum[first], np.diff(starts)) is not None
    description = _describe(moved, len(first), len(counts))
    exact = labels.block_length is None and not uneven
    return Splits(description, exact, counts, unit_of_row, m, uneven=uneven)


def read_shuffles(
    samples: Sequence[Sample], kernels: Sequence[Sequence[Kernel] | None], labels: Labels
) -> Shuffles:
    """For x and y, or for x alone if its columns are tested against each other."""
    n = len(samples[0])
    if labels.absent:
        return Shuffles.of_rows(n)
    stratum = np.zeros(n, int) if labels.strata is None else labels.strata
    unit, moved = np.arange(n), "rows"
    if labels.groups is not None:
        unit, moved = labels.groups, "groups"
        if np.ptp(unit) == 0:
            raise ValueError("groups has one group only, but whole groups are what the test swaps")
    elif labels.block_length is not None:
        length = choose_block_length(labels.block_length, samples, kernels, paired=True)
        unit, moved = np.arange(n) // length, f"blocks of {length} rows"

    read = [comparable(s, columns_read(own, s)) for s, own in zip(samples, kernels, strict=True)]
    if labels.strata is not None:
        _warn_of_flat_strata(read, stratum)
    grouped = labels.groups is not None and len(samples) == 2
    constant = [grouped and not _varies(sample, unit).any() for sample in (read[0], read[-1])]
    size = np.bincount(unit)[unit]
    uneven = any(constant) and _spanning(stratum, size) is not None
    size *= not any(constant)
    order = np.lexsort((unit, size, stratum))
    unit_starts = run_starts(unit[order])
    first = order[unit_starts[:-1]]
    return Shuffles(
        _describe(moved, len(first), stratum.max() + 1),
        labels.block_length is None and not uneven,
        rows=order,
        unit_starts=unit_starts,
        class_starts=run_starts(stratum[first] * (n + 1) + size[first]),
        moves_x=constant[0] and not constant[1],
        stratum_of_row=stratum if stratum.any() else None,
        uneven=uneven,
    )


def flipped_units(n: int, labels: Labels) -> Shuffles:
    """For a conditional test, which flips the signs of rows or of groups, and swaps none."""
    if labels.groups is None:
        return Shuffles.of_rows(n)
    order = np.argsort(labels.groups, stable=True)
    starts = run_starts(labels.groups[order])
    if (count := len(starts) - 1) < 2:
        raise ValueError("groups has one group only, but whole groups are what the test resamples")
    return Shuffles(_describe("groups", count, 1), True, order, starts, np.array([0, count]), False)


def _warn_of_one_sided_strata(samples: Sequence[Sample], untested: Array) -> None:
    sides = zip(samples, np.split(untested, [len(samples[0])]), strict=True)
    counts = [f"{own.sum():,} of the {len(s):,} rows of {s.name}" for s, own in sides if own.any()]
    if counts:
        warn(
            f"Not tested: {' and '.join(counts)}, which lie in strata that the other side lacks, "
            "with nothing to compare. Merge such strata, or check that both sides spell their "
            "labels alike."
        )


def _warn_of_flat_strata(samples: Sequence[Sample], stratum: Integers) -> None:
    tested = np.logical_and.reduce([np.bincount(stratum, _varies(s, stratum)) > 0 for s in samples])
    # Some are bound to arise among small strata and discrete values.
    if count := np.count_nonzero(~tested[stratum]):
        (warn if 3 * count > len(stratum) else note)(
            f"Not tested: {count:,} of the {len(stratum):,} rows, which lie in strata where "
            f"{' or '.join(s.name for s in samples)} takes one value, with nothing to compare. "
            "Merge such strata, or pass what they stand for as given=."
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


def _leaders(unit: Integers) -> Integers:
    """For each row, one row of its unit."""
    leader = np.empty(unit.max() + 1, np.int64)
    leader[unit] = np.arange(len(unit))
    return leader[unit]


def _spanning(unit: Integers, values: Integers) -> int | None:
    """A unit whose rows differ in `values`, if there is one."""
    differs = values != values[_leaders(unit)]
    return int(unit[differs.argmax()]) if differs.any() else None


def _varies(sample: Sample, unit: Integers) -> Array:
    """Whether each row differs from its unit's leader."""
    return np.asarray((sample.values != sample.values[_leaders(unit)]).sum(axis=1) > 0)


def run_starts(ordered: Integers) -> Integers:
    """Where each run of equal values starts, and then the length."""
    return np.concatenate([[0], np.flatnonzero(np.diff(ordered)) + 1, [len(ordered)]])


def _describe(moved: str, units: int, strata: int) -> str:
    return f"{units:,} {moved}" + (f" within {strata:,} strata" if strata > 1 else "")
