"""Samples of one variable, brought to the same columns, codes and storage."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from numbers import Number
from typing import Any, cast

import numpy as np

from .._notes import warn
from .._types import Data, GapPolicy, Integers, NanPolicy
from .containers import is_a
from .gaps import GAP, adopt_kinds, gap_flags, with_flags_of
from .reading import check_policy, read_companion, read_unchecked, read_whole, screened
from .sample import Column, Reads, Sample, expanded, pool


def read_matched(
    nan_policy: NanPolicy = "raise", reads: Reads = None, /, **arguments: Data
) -> list[Sample]:
    check_policy(nan_policy)
    return screened_and_matched(arguments, nan_policy, reads)


def screened_and_matched(
    arguments: dict[str, Data], nan_policy: GapPolicy, reads: Reads, *remedy: str
) -> list[Sample]:
    samples = [read_unchecked(data, name) for name, data in arguments.items()]
    kept = [screened([sample], nan_policy, [reads], *remedy)[0] for sample in in_order(samples)]
    return match(kept, blanks=nan_policy == "keep" or reads is not None)


def read_labels(
    arguments: Sequence[Data], samples: Sequence[Sample], name: str
) -> tuple[Integers, list[Any]]:
    """A code for each of the samples' pooled rows, and the label that each code stands for."""
    names = [f"{name} of {sample.name}" for sample in samples] if len(samples) > 1 else [name]
    columns = match(list(map(read_companion, arguments, samples, names)))
    for column in columns:
        column.require_exact()
    rows = pool(columns)
    codes = np.zeros(len(rows), np.int64)
    for column in rows.values.T:  # several columns name their combinations
        joint = codes * len(rows) + np.unique(column, return_inverse=True)[1]
        _, first, codes = np.unique(joint, return_index=True, return_inverse=True)
    labels = rows.take(first).export().reshape(len(first), -1).tolist()
    return codes, [row if len(row) > 1 else _as_typed(row[0]) for row in labels]


def read_query(
    data: Data, name: str, model: Sample, reads: Reads = None, *, keep: bool = False
) -> Sample:
    """Read rows to be matched to `model`. One row may come without its outer brackets.

    They may have gaps where the model has flags for them, and with `keep` anywhere: those stay.
    """
    if (flags := gap_flags(model)) or keep:
        own = model.select([j for j in range(model.width) if j not in flags.values()])
        data = rows = read_unchecked(as_rows(data, name, own), name, own)
        if rows.width == own.width:
            (rows,) = screened([rows], "keep", [reads] if keep and not flags else ())
            data = match([own, rows], blanks=True)[1]
            data = with_flags_of(model, data) if flags else data
            if keep:
                return cast("Sample", data)
    rows = read_unchecked(as_rows(data, name, model), name, model)
    if reads is None:
        return read_whole(rows, name)
    return match([model, read_whole(in_order([model, rows])[1], name, reads)], blanks=True)[1]


def as_rows(data: Data, name: str, model: Sample) -> Data:
    if _is_named_row(data, model):
        data = dict(data)
    elif has_fields(data, model.names):
        data = {name: getattr(data, str(name)) for name in model.names}
    if np.isscalar(data) or isinstance(data, (date, time, timedelta)):
        data = [data]
    elif isinstance(data, Mapping) and model.names:
        data = with_components(data, model)
        if set(data) != set(model.names):
            raise ValueError(f"{name} must have the keys {model.names}, not {list(data)}")
        values = [data[n] for n in model.names]
        data = list(zip(*values, strict=True)) if all(map(np.ndim, values)) else [values]
    elif _is_one_row(data, model):
        data = [data if np.ma.isMaskedArray(data) or is_a(data, "torch", "Tensor") else list(data)]
    return data


def has_fields(row: Data, names: Sequence[Hashable]) -> bool:
    """Whether it is a named tuple with all of these."""
    return bool(names) and isinstance(row, tuple) and set(names) <= set(getattr(row, "_fields", ()))


def with_components(row: Mapping[Any, Data], model: Sample) -> dict[Any, Data]:
    """The mapping with a key for each number of a vector, where `model` has them so."""
    names = set(model.names)
    flat: dict[Any, Data] = {}
    for key, value in row.items():
        if (keys := expanded(key, names)) != [key] and np.shape(value)[-1:] == (len(keys),):
            flat.update(zip(keys, np.asarray(value).T, strict=True))
        else:
            flat[key] = value
    return flat


def match(samples: Sequence[Sample], *, blanks: bool = False) -> list[Sample]:
    """Columns follow the first data frame's order. The first sample's codes stay as they are.

    With `blanks`, a column that has no values in one sample takes its kind from the others.
    """
    if all(map(_are_matched, samples, samples[1:])):
        return list(samples)
    matched = adopt_kinds(in_order(samples)) if blanks else in_order(samples)
    first = matched[0]
    if any(sample.columns != first.columns for sample in matched):
        columns = tuple(_merge(matched, j) for j in range(first.width))
        matched = [_recode(sample, columns) for sample in matched]
    if len({sample.sparse for sample in matched}) > 1:
        from scipy.sparse import csr_array

        matched = [replace(sample, values=csr_array(sample.values)) for sample in matched]
    return matched


def _are_matched(a: Sample, b: Sample) -> bool:
    return a.columns is b.columns and a.width == b.width and a.sparse == b.sparse


def in_order(samples: Sequence[Sample]) -> list[Sample]:
    matched = list(samples)
    alike = all(sample.columns is samples[0].columns for sample in samples)
    if not alike and (named := [sample for sample in samples if sample.names]):
        matched = [_reorder(sample, named[0]) if sample.names else sample for sample in samples]
    first = matched[0]
    for sample in matched[1:]:
        if sample.width != first.width:
            raise ValueError(
                f"{first.name} has {first.width} columns, but {sample.name} has {sample.width}"
            )
    return matched


def _as_typed(label: Any) -> Any:
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _is_named_row(data: Data, model: Sample) -> bool:
    """As a row of a pandas frame is."""
    if not (hasattr(data, "iloc") and data.ndim == 1 and len(data) <= model.width > 1):
        return False
    names = set(model.names)
    return {own for key in data.index for own in expanded(key, names)} == names


def _is_one_row(data: Data, model: Sample) -> bool:
    flat = getattr(data, "ndim", None) == 1 or (
        isinstance(data, (list, tuple)) and len(data) > 0 and _is_cell(data[0])
    )
    return (
        flat
        and model.width > 1
        and (data.shape[0] if hasattr(data, "shape") else len(data)) == model.width
    )


def _is_cell(item: Data) -> bool:
    return np.isscalar(item) or getattr(item, "ndim", hasattr(item, "__len__")) == 0


def _reorder(sample: Sample, model: Sample) -> Sample:
    if sample.names == model.names:
        return sample
    differences = [
        f"only {one.name} has {', '.join(map(repr, extra))}"
        for one, other in ((model, sample), (sample, model))
        if (extra := sorted(set(one.names) - set(other.names), key=str))
    ]
    if differences:
        raise ValueError(
            f"{model.name} and {sample.name} differ in their columns: {'; '.join(differences)}"
        )
    position = {name: j for j, name in enumerate(sample.names)}
    return sample.select([position[name] for name in model.names])


def _merge(samples: Sequence[Sample], j: int) -> Column:
    columns = [sample.column(j) for sample in samples]
    name = next((column.name for column in columns if column.name is not None), None)
    title = columns[0].title if len({column.title for column in columns}) == 1 else None
    kinds = {column.kind for column in columns}
    if "category" not in kinds:
        # An array of numbers may stand for dates, as `Sample.export` gives them.
        described = {sample.column(j).kind for sample in samples if sample.columns}
        if len(described) == 1 or described == {"number", "boolean"}:
            kind = described.pop() if len(described) == 1 else "number"
            merged = any(column.merged for column in columns)
            return Column(kind, name, None, columns[0].declared, title, columns[0].zone, merged)
    if len(kinds) > 1:
        found = " and ".join(
            f"{c.contents()} in {s.name}" for c, s in zip(columns, samples, strict=True)
        )
        raise TypeError(f"column {j if name is None else name!r} holds {found}")
    _warn_of_label_types(samples, columns, j if name is None else name)
    levels = dict.fromkeys(
        level for column in columns if column.levels is not None for level in column.levels
    )
    declared = any(column.declared for column in columns)
    return Column("category", name, np.fromiter(levels, object, len(levels)), declared, title)


def _warn_of_label_types(
    samples: Sequence[Sample], columns: Sequence[Column], title: Hashable
) -> None:
    """Such as 1 against "1", or dates against timestamps, which are never equal."""
    first, *others = map(_label_types, columns)
    for sample, column, types in zip(samples[1:], columns[1:], others, strict=True):
        if first and types and first.isdisjoint(types):
            warn(
                f"Column {title!r} holds {columns[0].contents()} in {samples[0].name} and "
                f"{column.contents()} in {sample.name}, which never count as equal: give them one "
                "type."
            )
            return


def _label_types(column: Column) -> set[type]:
    labels = () if column.levels is None else column.levels[:100]
    types = {type(label) for label in labels if label != GAP}
    families = (str, bytes, Number, datetime, date, object)
    return {next(family for family in families if issubclass(own, family)) for own in types}


def _recode(sample: Sample, columns: tuple[Column, ...]) -> Sample:
    values = sample.values
    for j, merged in enumerate(columns):
        own = sample.column(j).levels
        if (
            own is not None
            and merged.levels is not None
            and not np.array_equal(own, merged.levels[: len(own)])
        ):
            code = {level: code for code, level in enumerate(merged.levels)}
            values = values.copy() if values is sample.values else values
            values[:, j] = np.array([code[level] for level in own])[values[:, j].astype(np.intp)]
    return replace(sample, values=values, columns=columns)
