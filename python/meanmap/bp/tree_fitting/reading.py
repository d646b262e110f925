"""A tree's samples, given jointly or edge by edge."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._samples import Sample, match, pool, require_rows
from ..._samples.lazy import computed_together
from ..._samples.reading import read_unchecked, rows_to_omit
from ..._types import Array, Data, GapPolicy, Integers
from ..graphs import Edge, read_forest
from ..tree import require_paired

_FEWEST_PAIRS = 5  # on an edge that has gaps


class Samples(NamedTuple):
    #: Each variable's rows that have no gap.
    rows: dict[Hashable, Sample]
    #: For each edge, the rows of its two ends that are paired.
    pairs: dict[Edge, Integers]
    #: In a joint sample, which of its rows each variable has. Otherwise it is empty.
    present: dict[Hashable, Array]


def read_samples(samples: dict[Any, Data], edges: Iterable[Any], policy: GapPolicy) -> Samples:
    if not samples:
        raise ValueError("samples is empty")
    listed = edges.tolist() if isinstance(edges, np.ndarray) else list(edges)
    ends = {end for edge in listed if isinstance(edge, (tuple, list)) for end in edge}
    if all(isinstance(key, tuple) and len(key) == 2 and key not in ends for key in samples):
        return _read_by_edge(samples, listed, policy)
    rows, present = _read_paired(samples, "", "a joint sample", policy)
    require_rows(list(rows.values()), 2, "a tree")
    whole = np.arange(len(next(iter(present.values())))).repeat(2).reshape(-1, 2)
    pairs = {
        (a, b): whole if len(rows[a]) == len(rows[b]) == len(whole) else _pairs(a, b, present)
        for a, b in read_forest(listed, rows)
    }
    return Samples(rows, pairs, present)


def _read_by_edge(samples: dict[Any, Data], edges: list[Any], policy: GapPolicy) -> Samples:
    parts: dict[Hashable, list[Sample]] = {name: [] for key in samples for name in key}
    counts = dict.fromkeys(parts, 0)
    paired: dict[Edge, Integers] = {}
    for a, b in read_forest(edges, parts):
        if ((a, b) in samples) == ((b, a) in samples):
            raise ValueError(f"samples must hold the edge {(a, b)!r} once, in either order")
        key = (a, b) if (a, b) in samples else (b, a)
        if not isinstance(samples[key], (tuple, list)) or len(samples[key]) != 2:
            raise TypeError(f"samples[{key!r}] must be a pair: the rows of each variable")
        where, given = f"the edge {key!r}", dict(zip(key, samples[key], strict=True))
        own, present = _read_paired(given, f" on {where}", where, policy)
        require_rows([own[a]], 2, "an edge")
        paired[a, b] = _pairs(a, b, present) + np.array([counts[a], counts[b]])
        for name, sample in own.items():
            parts[name].append(sample)
            counts[name] += len(sample)
    pooled = {name: pool(match(found)) for name, found in parts.items() if found}
    return Samples({n: replace(s, name=f"variable {n!r}") for n, s in pooled.items()}, paired, {})


def _read_paired(
    samples: dict[Any, Data], where: str, purpose: str, policy: GapPolicy
) -> tuple[dict[Hashable, Sample], dict[Hashable, Array]]:
    """A row of a variable is missing if any of its columns is."""
    given = computed_together({f"variable {name!r}{where}": own for name, own in samples.items()})
    rows = dict(zip(samples, map(read_unchecked, given.values(), given), strict=True))
    require_paired(rows, purpose)
    present = {name: np.ones(len(sample), bool) for name, sample in rows.items()}
    for name, sample in rows.items():
        present[name][rows_to_omit(sample, "raise" if policy == "raise" else "omit")] = False
    if policy == "omit":
        complete = np.logical_and.reduce(list(present.values()))
        rows = {name: sample.only(np.flatnonzero(complete)) for name, sample in rows.items()}
        return rows, dict.fromkeys(rows, complete[complete])
    return {name: rows[name].only(np.flatnonzero(present[name])) for name in rows}, present


def _pairs(a: Hashable, b: Hashable, present: dict[Hashable, Array]) -> Integers:
    both = present[a] & present[b]
    if both.sum() < min(_FEWEST_PAIRS, len(both)):
        raise ValueError(
            f"variable {a!r} and variable {b!r} have gaps that leave {both.sum()} rows with both, "
            f"but their edge needs {_FEWEST_PAIRS}"
        )
    return np.column_stack([np.cumsum(present[name])[both] - 1 for name in (a, b)])
