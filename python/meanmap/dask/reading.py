"""Dask collections, read and checked partition by partition."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.base import is_dask_collection

from .._kernels import reads_of
from .._runtime import Control
from .._samples import Reads, Sample, require_equal_rows
from .._samples.gaps import label_gaps
from .._samples.lazy import require_one_order, shuffles_of
from .._samples.reading import check_policy, read_partition, require_resolution, rows_to_omit
from .._samples.sample import without_spare_labels
from .._types import Array, Data, GapPolicy, Integers
from .cluster import DaskCluster
from .partitioned import Partitioned, join_rows
from .tasks import Pending, compute_each, literal, persist, remote

#: What becomes of partitions once they are read.
Keep: TypeAlias = Callable[[Sequence[Pending]], Sequence[Pending]]


class _Unchecked(NamedTuple):
    """An argument's partitions, less the empty ones, with their missing values still in."""

    name: str
    partitions: list[Pending]
    starts: Integers

    def runs(self) -> Iterator[tuple[Pending, int, int]]:
        """Each partition, with the numbers of its first row and of the row after its last."""
        starts = self.starts.tolist()
        return zip(self.partitions, starts[:-1], starts[1:], strict=True)

    def overlapping(self, first: int, stop: int) -> range:
        return range(
            self.starts.searchsorted(first, "right") - 1, self.starts.searchsorted(stop, "left")
        )


def _together(*arguments: Any) -> list[Any]:
    """The same arguments, with their collections computed at once and left on the workers.

    A shuffle or a random draw may order its rows anew whenever it runs, so columns that were
    computed one by one need not pair. An argument may be a pair of collections.
    """
    pairs = [each if _is_pair(each) else [each] for each in arguments]
    sources = [data for pair in pairs for data in pair if is_dask_collection(data)]
    kept: dict[int, Data] = {}
    for frames in (False, True):  # Dask cannot share work between its two kinds of graph
        alike = [data for data in sources if hasattr(type(data), "expr") == frames]
        kept.update(zip(map(id, alike), persist(alike), strict=True))
    return [
        [kept.get(id(data), data) for data in each] if _is_pair(each) else kept.get(id(each), each)
        for each in arguments
    ]


def _is_pair(argument: Any) -> bool:
    return isinstance(argument, (tuple, list)) and len(argument) == 2


def read_two(
    x: Data, y: Data, options: dict[str, Any], by_row: Sequence[str], **how: Any
) -> tuple[Partitioned, Partitioned, dict[str, Any]]:
    """Two samples of one variable, and the options, with those `by_row` brought to the client."""
    pairs = {name: options[name] for name in by_row if options[name] is not None}
    if pairs:
        for side, (name, data) in enumerate([("x", x), ("y", y)]):
            own = {f"the {key} of {name}": p[side] for key, p in pairs.items() if _is_pair(p)}
            require_one_order({name: data} | own)
        x, y, *values = _together(x, y, *pairs.values())
        pairs = dict(zip(pairs, values, strict=True))
    a, b = read(x, y, options, [reads_of(options["kernel"])], **how)
    if pairs:
        a, b = a.with_row_numbers(), b.with_row_numbers()
    return a, b, options | {name: _collect(pair) for name, pair in pairs.items()}


def read_paired(
    x: Data, y: Data, options: dict[str, Any], reads: Sequence[Reads]
) -> tuple[list[Partitioned], dict[str, Any]]:
    """The variables of a test, of which y may be None, and its options with their labels."""
    if options["given"] is not None:
        raise ValueError("given needs all rows on one machine: use the function of meanmap itself")
    require_one_order({"x": x, "y": y, "groups": options["groups"], "strata": options["strata"]})
    x, y, groups, strata = _together(x, y, options["groups"], options["strata"])
    samples = read(x, y, options, reads, paired_for="the test", keeps=True)
    if groups is not None or strata is not None:
        samples[0] = samples[0].with_row_numbers()
    return samples, options | dict(
        zip(("groups", "strata"), _collect([groups, strata]), strict=True)
    )


def read(
    x: Data,
    y: Data,
    options: dict[str, Any],
    reads: Sequence[Reads],
    *,
    paired_for: str = "",
    keeps: bool = False,
) -> list[Partitioned]:
    """Read samples, and leave them in the workers' memory.

    With `paired_for` their rows belong together, and a row that one omits leaves both. `reads`
    has an entry for each sample, or one for both if they are of one variable. `keeps` says whether
    a gap may be a value.
    """
    check_policy(nan_policy := options["nan_policy"], *["keep"] * keeps)
    if paired_for:
        require_one_order({"x": x, "y": y})
        x, y = _together(x, y)
    with Control("reading", options["progress"]) as control:
        named = [("x", x), ("y", y)][: len(reads) if paired_for and y is None else 2]
        unchecked = [_convert(data, name, step) for (name, data), step in control.each(named)]
    if paired_for:
        require_equal_rows([(each.name, each.starts[-1]) for each in unchecked], paired_for)
    find = remote(_find_missing)
    if len(reads) == 1:
        reads = [reads[0] and _by_name(reads[0], unchecked)] * len(unchecked)
    missing = {
        each.name: [find(partition, first, nan_policy, own) for partition, first, _ in each.runs()]
        for each, own in zip(unchecked, reads, strict=True)
    }
    return [_checked(each, unchecked if paired_for else [each], missing) for each in unchecked]


def read_streamed(
    data: Data,
    name: str,
    nan_policy: GapPolicy,
    reads_in: Callable[[Sample], Reads],
    model: Sample | None = None,
) -> Partitioned:
    """One sample, whose partitions are computed anew whenever needed, unless they are shuffled."""
    keep: Keep = persist if shuffles_of(data) else list
    own = _convert(data, name, Control(), keep, model)
    reads = reads_in(compute_each(_first_row, own.partitions[:1])[0])
    find = remote(_find_missing)
    missing = [find(partition, first, nan_policy, reads) for partition, first, _ in own.runs()]
    return _checked(own, [own], {name: missing}, list)


def _by_name(reads: Reads, samples: Sequence[_Unchecked]) -> Reads:
    """Positions count in the first frame, whose columns another may have in another order."""
    heads = compute_each(_first_row, [each.partitions[0] for each in samples])
    first = heads[0]
    if all(head.names for head in heads) and all(isinstance(name, str) for name in first.names):
        return frozenset(str(first.label(j)) for j in first.among(reads))
    return reads


def _collect(pair: Any) -> Any:
    """An argument with a value for each row of x and of y, brought to the client."""
    if not isinstance(pair, (tuple, list)):
        return pair
    return [values.compute() if is_dask_collection(values) else values for values in pair]


def _convert(
    data: Data, name: str, control: Control, keep: Keep = persist, model: Sample | None = None
) -> _Unchecked:
    convert = remote(_read_partition, model)
    sources = _partitions_of(data, name)
    tasks = [
        convert(partition, name, f"partition {i} of {name}" if len(sources) > 1 else name)
        for i, partition in enumerate(sources)
    ]
    partitions = keep(tasks)
    sizes, heads = zip(*compute_each(_size_and_head, partitions, control), strict=True)
    if not (counts := np.array(sizes)).any():
        raise ValueError(f"{name} is empty: it has no rows")
    if model is None and (whole := _with_stray_text(list(filter(None, heads)))):
        return _convert(data, name, Control(), keep, whole)
    filled = np.flatnonzero(counts).tolist()
    return _Unchecked(name, [partitions[i] for i in filled], np.cumsum([0, *counts[filled]]))


def _with_stray_text(heads: Sequence[Sample]) -> Sample | None:
    """The columns as all rows have them, if a word keeps some partition's from being dates."""
    columns = list(zip(*(head.columns for head in heads), strict=False))
    if not any({"date", "category"} <= {own.kind for own in column} for column in columns):
        return None
    chosen = (max(column, key=lambda own: own.kind == "category") for column in columns)
    return replace(heads[0], columns=tuple(chosen))


def _partitions_of(data: Data, name: str) -> Sequence[Pending]:
    if not is_dask_collection(data):
        return [literal(data)]
    if not hasattr(type(data), "to_delayed"):
        return [data]
    if not hasattr(type(data), "chunks"):
        return list(data.to_delayed())
    if data.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have one or two dimensions (rows, columns), but has shape {data.shape}"
        )
    whole_rows = data.rechunk({1: -1}) if data.numblocks[1:] > (1,) else data
    return list(whole_rows.to_delayed().flat)


def _checked(
    own: _Unchecked,
    partners: Sequence[_Unchecked],
    missing: dict[str, list[Pending]],
    keep: Keep = persist,
) -> Partitioned:
    drop, tasks = remote(_drop_rows), []
    for partition, first, stop in own.runs():
        omitted = [missing[p.name][i] for p in partners for i in p.overlapping(first, stop)]
        tasks.append(drop(partition, first, *omitted))
    partitions = keep(tasks)
    described = compute_each(_describe_rows, partitions)
    kept = [i for i, (count, _, _) in enumerate(described) if count]
    if not kept:
        raise ValueError(f"{own.name} is empty once rows with missing values are omitted")
    counts, stored, first_rows = zip(*(described[i] for i in kept), strict=True)
    names = [f"partition {i} of {own.name}" for i in kept]
    heads = [replace(row, name=name) for row, name in zip(first_rows, names, strict=True)]
    example = without_spare_labels(join_rows(*heads).head(1))
    return Partitioned(
        example.values[:0],
        own.name,
        example.columns,
        omitted=int(own.starts[-1]) - sum(counts),
        flat=example.flat,
        host=DaskCluster(),
        partitions=[partitions[i] for i in kept],
        starts=np.cumsum([0, *counts]),
        stored=sum(stored),
    )


def _read_partition(
    model: Sample | None, data: Data, name: str, name_in_errors: str
) -> Sample | None:
    rows = read_partition(data, name_in_errors, model)
    return None if rows is None else replace(rows, name=name)


def _size_and_head(rows: Sample | None) -> tuple[int, Sample | None]:
    return (0, None) if rows is None else (len(rows), _first_row(rows))


def _numbered(rows: Sample, first: int) -> Sample:
    return replace(rows, origin=np.arange(first, first + len(rows)))


def _find_missing(rows: Sample, first: int, nan_policy: GapPolicy, reads: Reads) -> Array:
    require_resolution(rows, reads)
    return rows_to_omit(_numbered(rows, first), nan_policy, reads)


def _drop_rows(rows: Sample, first: int, *missing: Array) -> Sample:
    rows = _numbered(rows, first)
    kept = np.isin(rows.row_numbers, np.concatenate(missing), invert=True)
    return label_gaps(rows if kept.all() else rows.take(np.flatnonzero(kept)))


def _first_row(rows: Sample) -> Sample:
    return without_spare_labels(label_gaps(rows.head(1)))


def _describe_rows(rows: Sample) -> tuple[int, int, Sample]:
    """How many rows and values there are, and the first row."""
    return len(rows), rows.values.size, _first_row(rows)
