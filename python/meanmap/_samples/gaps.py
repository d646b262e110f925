"""Missing values that are kept. Among labels a gap is a label; among numbers it gets a flag."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._runtime import CHUNK_VALUES, Control, require_memory
from .._types import Floats
from .hosts import Block, host_of, subsample
from .sample import Column, Reads, Sample

GAP = "(missing)"
_MEDIAN_ROWS = 100_000


def label_gaps(sample: Sample) -> Sample:
    """The sample with a label for the gaps in its columns of labels."""
    values, columns = sample.values, list(sample.columns)
    for j, column in enumerate(columns):
        if column.levels is not None and (gaps := np.isnan(values[:, j])).any():
            levels = list(dict.fromkeys([*column.levels, GAP]))
            values = values.copy() if values is sample.values else values
            values[gaps, j] = levels.index(GAP)
            columns[j] = replace(column, levels=np.fromiter(levels, object, len(levels)))
    if values is sample.values:
        return sample
    return replace(sample, values=values, columns=tuple(columns))


def adopt_kinds(samples: Sequence[Sample]) -> list[Sample]:
    """A column without values is read as numbers. Give it the kind that it has in other samples."""
    kinds = {
        j: replace(column, levels=None if column.levels is None else column.levels[:0])
        for sample in samples
        for j, column in enumerate(sample.columns)
        if column.kind != "number"
    }
    adopted = []
    for sample in samples:
        blank = {
            j: replace(like, name=sample.column(j).name, title=sample.column(j).title)
            for j, like in kinds.items()
            if sample.column(j).kind == "number"
            and not sample.sparse
            and np.isnan(sample.values[:, j]).all()
        }
        columns = (blank.get(j, sample.column(j)) for j in range(sample.width))
        adopted.append(label_gaps(replace(sample, columns=tuple(columns))) if blank else sample)
    return adopted


def flagged(sample: Sample, fills: dict[int, Floats | float]) -> Sample:
    """The sample with some columns' gaps filled, and a boolean column for each that says where."""
    size = 16 * len(sample) * (sample.width + len(fills))
    require_memory(
        size, f"a copy of {sample.name} with flags for its gaps", "use nan_policy='omit'"
    )
    values = np.hstack([sample.dense(), np.zeros((len(sample), len(fills)))])
    columns = [sample.column(j) for j in range(sample.width)]
    taken = {sample.title(j) for j in range(sample.width)}
    for j, fill in fills.items():
        values[:, len(columns)] = gaps = np.isnan(values[:, j])
        values[:, j] = np.where(gaps, fill, values[:, j])
        title = flag_title(sample.title(j), taken)
        columns.append(Column("boolean", title if sample.names else None, None, True, title))
    return replace(sample, values=values, columns=tuple(columns), flat=False)


def gappy_columns(samples: Sequence[Sample], reads: Reads) -> list[int]:
    first = samples[0]
    (counts,) = host_of(samples).accumulate(_count_gaps, samples, [(first.width,)], Control())
    return [j for j in first.among(reads) if counts[j]]


def _count_gaps(block: Block, sums: list[Floats], control: Control) -> None:
    values = block.rows.values
    if block.rows.sparse:
        np.add.at(sums[0], values.indices[np.isnan(values.data)], 1)
        return
    step = max(CHUNK_VALUES // block.rows.width, 1)
    for first in range(0, len(values), step):
        sums[0] += np.isnan(values[first : first + step]).sum(axis=0)


def with_flags(sample: Sample, reads: Reads) -> Sample:
    """`flagged`, with medians in the gaps, on any host."""
    if not (gappy := gappy_columns([sample], reads)):
        return sample
    rows = subsample([sample], _MEDIAN_ROWS, 0)
    fills: dict[int, Floats | float] = {j: known_median(rows.dense_column(j)) for j in gappy}
    return host_of([sample]).map(partial(_flagged_block, fills), [sample])[0]


def _flagged_block(fills: dict[int, Floats | float], block: Block) -> Sample:
    return flagged(block.rows, fills)


def known_median(values: Floats) -> float:
    return 0.0 if np.isnan(values).all() else float(np.nanmedian(values))


def gap_flags(sample: Sample) -> dict[int, int]:
    """For each column that is `flagged`, the position of its flag."""
    flags = {
        str(column.title).rstrip("'"): j
        for j, column in enumerate(sample.columns)
        if is_flag(column)
    }
    titles = (flag_title(sample.title(j)) for j in range(sample.width * bool(flags)))
    return {j: flags[title] for j, title in enumerate(titles) if title in flags}


def is_flag(column: Column) -> bool:
    return column.kind == "boolean" and column.declared


def with_flags_of(model: Sample, rows: Sample) -> Sample:
    """Rows with the flags that `model` has, and its medians in their gaps."""
    medians = {j: np.median(model.values[:, j]) if len(model) else 0.0 for j in gap_flags(model)}
    made = flagged(rows, medians)
    return replace(made, columns=(*made.columns[: rows.width], *model.columns[rows.width :]))


def with_medians_of(model: Sample, rows: Sample, gappy: Sequence[int]) -> Sample:
    """For the gaps in some columns, which have no flags to go with them."""
    values = rows.dense().copy()
    for j in gappy:
        values[np.isnan(values[:, j]), j] = known_median(model.dense_column(j))
    return replace(rows, values=values)


def flag_title(title: Hashable, taken: Collection[Hashable] = ()) -> str:
    flag = f"{title} {GAP}"
    while flag in taken:
        flag += "'"
    return flag
