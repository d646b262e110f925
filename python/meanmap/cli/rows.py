"""The rows that a test gets: read, with their missing values dealt with, and accounted for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._hypothesis.gaps import warn_of_selective_losses, warn_of_unequal_losses
from .._samples import Sample
from .._samples.gaps import flag_title
from .._types import Array, Integers
from .agreement import case_twins, check_guesses, doubts, require_same_kinds, rounded_alike
from .columns import Columns
from .source import listed
from .table import as_label

_SCANNED_VALUES = 2**20  # at a time, so that a memory map is never held whole
_DESIGN = ("by", "groups", "strata")


@dataclass
class Rows:
    """For each side, which is a file or a part of one, a sample of every column in use."""

    samples: list[Sample]
    #: For each column: its role, how each file spelled it, and its missing cells in each.
    columns: dict[str, dict[str, Any]]
    notes: list[str]
    #: The values of the column "by" to compare, if the user named them.
    between: Sequence[str] | None
    ignore_case: bool

    def label(self, typed: str) -> str:
        """A value of the column "by" that the user named, as the file spells it."""
        label, levels = as_label(typed), self.of("by")[0].column(0).levels
        assert levels is not None
        alike = (own for own in levels if self.ignore_case and own.casefold() == label.casefold())
        return next(alike, label)

    def of(self, role: str) -> list[Sample]:
        """The columns in a role, as the library takes them. Nothing, if there are none."""
        names = self.samples[0].names
        positions = [j for j, name in enumerate(names) if self.columns[str(name)]["role"] == role]
        whole = len(positions) == len(names)
        return [
            replace(sample if whole else sample.select(positions), origin=None)
            for sample in self.samples
            if positions
        ]


def read_rows(
    columns: Columns,
    roles: dict[str, str],
    categories: Collection[str],
    missing: str,
    between: Sequence[str] | None = None,
) -> Rows:
    """Read the columns that have `roles`. One with the role "by" splits the file."""
    design = {name for name, role in roles.items() if role in _DESIGN}
    labels = dict.fromkeys(design, False) | columns.categories()
    labels |= {name: True for name, role in roles.items() if name in categories or role == "by"}
    samples = columns.read(list(roles), labels)
    account = {name: {"role": role} for name, role in roles.items()}
    rows = Rows(samples, account, columns.notes, between, columns.tables[0].source.ignore_case)
    for name, facts in rows.columns.items():
        remarks = (t.remarks.get(columns.position(i, name)) for i, t in enumerate(columns.tables))
        facts["spelling"] = " and ".join(dict.fromkeys(filter(None, remarks)))
    rows.notes += case_twins(samples)
    if between:
        _keep_between(rows)

    has_gaps = _scan(rows, columns)
    _drop_empty_columns(rows, design)
    _require_same_kinds(rows)
    if len(samples) == 2:
        _reconcile(rows, columns)
    if has_gaps:
        if missing == "drop":
            _drop_rows(rows)
        elif refused := [name for name in rows.columns if missing == "error" or name in design]:
            _refuse_gaps(rows, columns, refused)
        if missing == "keep":
            _list_flags(rows, design)
    if "by" in roles.values():
        rows.samples = [
            replace(rows.samples[0].take(own), name=name) for name, own in _sides(rows).items()
        ]
    return rows


def _gaps(sample: Sample, find: Any = np.isnan) -> tuple[Array, Integers]:
    """Which rows have a cell that `find` marks, and how many such cells each column has."""
    in_row, by_column = np.zeros(len(sample), bool), np.zeros(sample.width, np.int64)
    step = max(_SCANNED_VALUES // sample.width, 1)
    for first in range(0, len(sample), step):
        if (marked := find(sample.values[first : first + step])).any():
            in_row[first : first + step] = marked.any(axis=1)
            by_column += marked.sum(axis=0)
    return in_row, by_column


def _fault(columns: Columns, i: int, sample: Sample, row: int, j: int, problem: str) -> ValueError:
    position = columns.position(i, str(sample.label(j)))
    return columns.tables[i].fault(int(sample.row_numbers[row]), position, problem)


def _scan(rows: Rows, columns: Columns) -> bool:
    """Count the missing cells, refuse infinite ones, and say whether any are missing."""
    gaps, counts = zip(*(_gaps(s, lambda v: ~np.isfinite(v)) for s in rows.samples), strict=True)
    for i, sample in enumerate(rows.samples):
        if gaps[i].any() and (infinite := _gaps(sample, np.isinf)[0]).any():
            row = int(infinite.argmax())
            j = int(np.isinf(sample.values[row]).argmax())
            mend = f"--na={sample.values[row, j]} reads that as missing"
            raise _fault(columns, i, sample, row, j, f"is infinite: {mend}")
    for facts, by_file in zip(rows.columns.values(), np.transpose(counts).tolist(), strict=True):
        facts["missing"] = by_file
    return any(gap.any() for gap in gaps)


def _drop_empty_columns(rows: Rows, design: Collection[str]) -> None:
    sizes = list(map(len, rows.samples))
    empty = [n for n, facts in rows.columns.items() if facts["missing"] == sizes]
    roles = {facts["role"] for name, facts in rows.columns.items() if name not in empty}
    for name in empty:
        if name in design or rows.columns[name]["role"] not in roles:
            raise ValueError(f"column {name!r} has no values")
    if empty:
        kept = [j for j, name in enumerate(rows.columns) if name not in empty]
        rows.samples = [sample.select(kept) for sample in rows.samples]
        rows.columns = {name: facts for name, facts in rows.columns.items() if name not in empty}
        rows.notes.append(f"Columns left out for having no values: {listed(empty)}.")


def _require_same_kinds(rows: Rows) -> None:
    """A column that is empty in one file takes its kind from the other."""
    for own, other in ((0, -1), (-1, 0)):
        sample, model = rows.samples[own], rows.samples[other]
        adopted = [
            model.columns[j] if facts["missing"][own] == len(sample) else sample.columns[j]
            for j, facts in enumerate(rows.columns.values())
        ]
        rows.samples[own] = replace(sample, columns=tuple(adopted))
    require_same_kinds(rows.samples[0], rows.samples[-1])


def _reconcile(rows: Rows, columns: Columns) -> None:
    first, second = rows.samples
    guesses = columns.guesses(0), columns.guesses(1)
    for own, other, sample in ((0, 1, second), (1, 0, first)):
        check_guesses({n: g for n, g in guesses[own].items() if n not in guesses[other]}, sample)
    rows.samples[1], notes = rounded_alike(first, second)
    rows.notes += notes + doubts(*rows.of("compared"))


def _list_flags(rows: Rows, design: Collection[str]) -> None:
    """Add to the account the columns by which the library will flag numeric gaps."""
    for column in rows.samples[0].columns:
        facts = rows.columns[str(column.name)]
        if any(facts["missing"]) and column.name not in design and column.levels is None:
            flag = flag_title(column.name, rows.columns)
            rows.columns[flag] = facts | {"spelling": "", "missing": [0] * len(rows.samples)}


def _refuse_gaps(rows: Rows, columns: Columns, names: Collection[str]) -> None:
    for i, whole in enumerate(rows.samples):
        sample = whole if len(names) == whole.width else whole.select(whole.positions(list(names)))
        if not (gaps := _gaps(sample)[0]).any():
            continue
        _require_a_whole_row(sample)
        row = int(gaps.argmax())
        j = int(np.isnan(sample.values[row]).argmax())
        mend = f"pass --missing drop to leave out such rows ({gaps.sum():,} of {len(gaps):,})"
        if rows.columns[str(sample.label(j))]["role"] not in _DESIGN:
            mend += ", or --missing keep"
        if sample.column(j).levels is not None:
            mend += ", or --category if a word such as NA or None is a label"
        raise _fault(columns, i, sample, row, j, f"has a missing value: {mend}")


def _require_a_whole_row(sample: Sample) -> None:
    gaps, counts = _gaps(sample)
    if gaps.all():
        raise ValueError(
            f"every row of {sample.name} has a missing value, and column "
            f"{sample.label(int(counts.argmax()))!r} has most: pass --drop or --missing keep"
        )


def _drop_rows(rows: Rows) -> None:
    for sample in rows.samples:
        _require_a_whole_row(sample)
    gaps = [_gaps(sample)[0] for sample in rows.samples]
    size = max((len(s) / len(np.unique(s.values, axis=0)) for s in rows.of("groups")), default=1)
    if rows.of("y"):
        warn_of_selective_losses(rows.of("x") + rows.of("y"), gaps[0], size)
    elif len(gaps) == 2 or rows.of("by"):
        if rows.of("by"):
            sides = [(name, gaps[0][own]) for name, own in _sides(rows).items()]
        else:
            sides = [(sample.name, lost) for sample, lost in zip(rows.samples, gaps, strict=True)]
        warn_of_unequal_losses([(name, np.sum(~lost), np.sum(lost)) for name, lost in sides], size)
    for i, (sample, lost) in enumerate(zip(rows.samples, gaps, strict=True)):
        if lost.any():
            rows.samples[i] = sample.take(np.flatnonzero(~lost))
            count = f"{lost.sum():,} of {len(lost):,}"
            rows.notes.append(f"Rows of {sample.name} dropped for missing values: {count}.")


def _sides(rows: Rows) -> dict[str, Integers]:
    """A name for each side of the split, and its rows."""
    (by,) = rows.of("by")
    name, codes, levels = by.label(0), by.values[:, 0], by.column(0).levels
    assert levels is not None
    code = {levels[int(code)]: code for code in np.unique(codes[~np.isnan(codes)])}
    values = sorted(code)
    wanted = list(map(rows.label, rows.between)) if rows.between else values
    if absent := [value for value in wanted if value not in code]:
        raise ValueError(
            f"--between: column {name!r} of {by.name} has no usable row with {absent[0]!r}, only "
            f"with {listed(values)}"
        )
    if len(set(wanted)) < 2:
        raise ValueError(
            f"--by needs two values, but column {name!r} of {by.name} has {listed(values)}"
            + ": name two different ones with --between" * (len(values) > 1)
        )
    order = np.argsort(codes, stable=True)
    ends = [
        codes[order].searchsorted([code[v] for v in wanted], side) for side in ("left", "right")
    ]
    return {side_name(name, v): order[a:b] for v, a, b in zip(wanted, *ends, strict=True)}


def side_name(column: object, value: str) -> str:
    return f"{column} = {value}"


def _keep_between(rows: Rows) -> None:
    (sample,) = rows.samples
    rows.samples = [sample.take(np.sort(np.concatenate(list(_sides(rows).values()))))]
    if others := len(sample) - len(rows.samples[0]):
        rows.notes.append(f"Rows left out by --between: {others:,} of {len(sample):,}.")
