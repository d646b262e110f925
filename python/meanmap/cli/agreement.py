"""Where two files may hold the same values, and only spell or store them differently.

A test would find such a difference with certainty. Samples here have their columns in one order.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._samples import Column, Sample
from .._samples.columns import from_labels
from .._samples.gaps import GAP
from .._types import Array
from .source import listed
from .table import Guess

_STUDIED_ROWS = 2000
_STUDIED_VALUES = 2**22
_CHANCE = 0.01  # that any label which both files could have is in one alone
#: Per cent, or minutes for seconds; and the steps between other units.
_FACTORS = {"number": (1e2, 1e3, 1e6, 1e9), "duration": (60, 1e3, 1e6, 1e9)}


def require_same_kinds(first: Sample, second: Sample) -> None:
    for one, two in zip(first.columns, second.columns, strict=True):
        if len(kinds := {one.kind, two.kind}) == 1 or kinds == {"number", "boolean"}:
            continue
        mend = "pass --category or --drop"
        if kinds == {"number", "date"}:
            mend = f"name the numbers' unit, as in --epoch {one.name}=ms or {one.name}=excel"
        elif kinds == {"number", "duration"}:
            mend = f"name the numbers' unit, as in --duration {one.name}=ms or {one.name}=d"
        raise ValueError(
            f"column {one.name!r} holds {one.contents()} in {first.name}, but "
            f"{two.contents()} in {second.name}: save both alike, or {mend}"
        )


def check_guesses(guesses: Mapping[Any, Guess], other: Sample) -> None:
    """Refuse a customary reading if, by its largest value, the rival is nearer the other file."""
    for j, column in enumerate(other.columns):
        if (guess := guesses.get(column.name)) and column.levels is None:
            columns = guess.values, guess.otherwise, other.values[:, j]
            read, otherwise, there = _log_size(
                np.array([[np.fmax.reduce(abs(v)) for v in columns]])
            )
            if abs(otherwise - there) < abs(read - there):
                raise guess.doubt


def _log_size(values: Array) -> Array:
    """The mean logarithm of the sizes in each column, without zeros and gaps."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.abs(values, dtype=float))
        known = np.isfinite(logs)
        return np.asarray(np.sum(logs, axis=0, where=known) / known.sum(axis=0))


def in_one_case(samples: Sequence[Sample]) -> list[Sample]:
    """Labels that differ in case alone all take the spelling that comes first."""
    first: dict[tuple[int, str], str] = {}
    merged = []
    for sample in samples:
        values = sample.values.copy() if sample.has_labels else sample.values
        columns = list(sample.columns)
        for j, column in enumerate(columns):
            if column.levels is not None:
                labels = [
                    first.setdefault((j, own.casefold()), own) if isinstance(own, str) else own
                    for own in column.levels
                ]
                codes, recoded = from_labels(labels, None)
                known = ~np.isnan(values[:, j])
                values[known, j] = codes[values[known, j].astype(np.intp)]
                columns[j] = replace(column, levels=recoded.levels)
        merged.append(replace(sample, values=values, columns=tuple(columns)))
    return merged


def case_twins(samples: Sequence[Sample]) -> list[str]:
    notes = []
    for columns in zip(*(sample.columns for sample in samples), strict=False):
        first: dict[str, str] = {}
        labels = (own for c in columns if c.levels is not None for own in c.levels)
        for label in (own for own in labels if isinstance(own, str)):
            if (twin := first.setdefault(label.casefold(), label)) != label:
                notes.append(
                    f"Column {columns[0].name!r} has {twin!r:.40} and {label!r:.40}, which count "
                    "as two labels: pass --ignore-case if they are one."
                )
                break
    return notes


def rounded_alike(model: Sample, rows: Sample) -> tuple[Sample, list[str]]:
    """The rows, with the model's own values for those that only a format's rounding sets apart.

    Only values that repeat matter: 0.1 in float32 and in float64 are two values to a test, which
    would find each in one file alone.
    """
    heads = [np.sort(_studied(sample)[:, : model.width], axis=0) for sample in (model, rows)]
    repeats = [head[1:] == head[:-1] for head in heads]
    with np.errstate(invalid="ignore"):
        fractions = [(r & (h[1:] % 1 > 0)).any(axis=0) for h, r in zip(heads, repeats, strict=True)]
    values, changed = rows.values, []
    for j in np.flatnonzero(fractions[0] | fractions[1]).tolist():
        ours, theirs = (np.unique(h[1:, j][r[:, j]]) for h, r in zip(heads, repeats, strict=True))
        if pairs := list(_roundings(ours, theirs, model.column(j))):
            values = values.astype(float) if values is rows.values else values
            for own, rounded in pairs:
                values[values[:, j] == rounded, j] = own
            changed.append(model.label(j))
    note = (
        f"Values that {model.name} and {rows.name} only round differently were taken as equal, in "
        f"{listed(changed)}."
    )
    return replace(rows, values=values), [note] * bool(changed)


def _studied(sample: Sample) -> Array:
    rows = min(_STUDIED_ROWS, max(_STUDIED_VALUES // sample.width, 20))
    return np.asarray(sample.values[:: len(sample) // rows + 1], float)


def _roundings(ours: Array, theirs: Array, column: Column) -> Iterator[tuple[float, float]]:
    """Neighbours, one from each side, that are close and far from every other value."""
    pooled = np.union1d(ours, theirs)
    side = np.isin(pooled, theirs).astype(int) - np.isin(pooled, ours)
    gaps = np.diff(pooled, prepend=-np.inf, append=np.inf)
    # A workbook keeps times to the millisecond, and float32 keeps 24 bits.
    timed = column.kind in ("date", "duration")
    close = gaps[1:-1] <= (1e-3 if timed else 2**-23 * np.abs(pooled[1:]))
    alone = gaps[1:-1] < 1e-3 * np.minimum(gaps[:-2], gaps[2:])
    for i in np.flatnonzero(close & alone & (side[:-1] * side[1:] < 0)):
        yield (pooled[i], pooled[i + 1]) if side[i] < 0 else (pooled[i + 1], pooled[i])


def doubts(first: Sample, second: Sample) -> list[str]:
    """What only the user can tell from a true difference."""
    notes = _other_units(first, second)
    for j, (one, two) in enumerate(zip(first.columns, second.columns, strict=False)):
        if one.levels is not None and two.levels is not None:
            notes += _other_labels(first, second, j)
        elif one.kind == two.kind == "date" and (one.zone is None) != (two.zone is None):
            zoned, naive = (first, second) if one.zone else (second, first)
            notes.append(
                f"Column {one.name!r} has time zones in {zoned.name}, but none in {naive.name}, "
                "whose times were taken as UTC: write their offsets if they are local."
            )
    return notes


def _other_units(first: Sample, second: Sample) -> list[str]:
    sizes = [_log_size(_studied(sample)[:, : first.width]) for sample in (first, second)]
    ratios = sizes[1] - sizes[0]
    found = [
        (j, factor)
        for j in np.flatnonzero(np.abs(ratios) > 1).tolist()
        for factor in _FACTORS.get(first.column(j).kind, ())
        if abs(abs(ratios[j]) - np.log(factor)) < np.log(2)
    ]
    return [
        f"Column {first.label(j)!r} is about {factor:,.0f} times as large in "
        f"{(second if ratios[j] > 0 else first).name}: if only its unit or its marks differ, "
        "convert it, or see --decimal, --epoch, --duration and --clock."
        for j, factor in found[:3]
    ]


def _other_labels(first: Sample, second: Sample, j: int) -> list[str]:
    """Each file has labels of its own, more often than chance would have it."""
    counts = [_label_counts(sample, j) for sample in (first, second)]
    totals = [sum(own.values()) for own in counts]
    only: list[list[Hashable]] = []
    for own, other, total in zip(counts, counts[::-1], totals, strict=True):
        lone = sorted(own.keys() - other.keys(), key=lambda label: (-own[label], str(label)))
        # A label's first row may fall in either file. By chance, each other follows it so often.
        repeats = sum(own.values()) - len(own) if len(lone) == len(own) else 0
        repeats = max(repeats, own[lone[0]] - 1) if lone else 0
        if repeats == 0 or (total / sum(totals)) ** repeats > _CHANCE / len(own):
            return []
        only.append(lone)
    if {str(label).casefold() for label in only[0]} == {str(label).casefold() for label in only[1]}:
        return []  # `case_twins` tells of these
    return [
        f"Column {first.label(j)!r} has {listed(only[0], 3)} in {first.name} alone, and "
        f"{listed(only[1], 3)} in {second.name} alone: if they mean the same, spell them alike, or "
        "check each file's --encoding."
    ]


def _label_counts(sample: Sample, j: int) -> dict[Hashable, int]:
    levels, codes = sample.column(j).levels, sample.values[:, j]
    assert levels is not None
    places = np.nan_to_num(codes, nan=len(levels)).astype(np.intp)
    counts = np.bincount(places, minlength=len(levels) + 1).tolist()
    return {label: n for label, n in zip([*levels, GAP], counts, strict=True) if n}
