"""Graphs as users give them, checked: forests of named variables, and fields of numbered nodes."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csgraph, csr_array

from .. import _checks
from .._samples.containers import filled, unwrap
from .._samples.lazy import is_dask, require_fixed_order
from .._types import Array, Data, Integers

Edge: TypeAlias = tuple[Hashable, Hashable]

#: The kind of edges that come as one array.
ONLY_KIND = "edge"


def grid_edges(shape: tuple[int, ...]) -> Integers:
    """The edges between neighbours in a grid whose nodes are numbered in row-major order.

    Those along the last axis come first, and each runs from the lower number to the higher. A
    shape of one axis gives a chain. It takes O(edges) time.

    Examples
    --------
    >>> mm.bp.grid_edges((2, 2)).tolist()
    [[0, 1], [2, 3], [0, 2], [1, 3]]
    """
    sizes = [_checks.count(size, "each size in shape") for size in np.atleast_1d(shape).tolist()]
    nodes = np.arange(np.prod(sizes), dtype=np.int64).reshape(sizes)
    return np.concatenate(
        [
            np.column_stack([np.delete(nodes, end, axis).ravel() for end in (-1, 0)])
            for axis in reversed(range(nodes.ndim))
        ]
    )


def read_forest(edges: Iterable[Any], variables: Collection[Hashable]) -> list[Edge]:
    """The distinct edges. A cycle is an error that names it."""
    distinct: dict[frozenset[Hashable], Edge] = {}
    for edge in edges:
        if isinstance(edge, str) or not isinstance(edge, Collection) or len(edge) != 2:
            raise TypeError(f"each edge must be a pair of variables, not {edge!r:.60}")
        a, b = edge
        for variable in (a, b):
            require_variable(variable, variables, f"the edge {(a, b)!r}")
        if a == b:
            raise ValueError(f"the edge {(a, b)!r} is a self-loop")
        distinct.setdefault(frozenset((a, b)), (a, b))
    parents = root(variables, distinct.values())
    spanning = {edge for _, edge in parents.values()}
    for a, b in distinct.values():
        if (a, b) not in spanning:
            first, second = _ancestry(a, parents), _ancestry(b, parents)
            shared = len(set(first) & set(second))
            cycle = [*first[: len(first) - shared + 1], *reversed(second[:-shared]), a]
            raise ValueError(
                f"the edges hold the cycle {' – '.join(map(repr, cycle))}: learn_tree needs a tree "
                "or a forest, and learn_field takes loops"
            )
    return list(distinct.values())


def root(
    variables: Collection[Hashable], edges: Iterable[Edge]
) -> dict[Hashable, tuple[Hashable, Edge]]:
    """Each variable's parent and the edge to it, parents first. Roots have none."""
    neighbours: dict[Hashable, list[tuple[Hashable, Edge]]] = {name: [] for name in variables}
    for a, b in edges:
        neighbours[a].append((b, (a, b)))
        neighbours[b].append((a, (a, b)))
    parents, seen = {}, set()
    for start in variables:
        queue = [] if start in seen else [start]
        seen.add(start)
        for variable in queue:
            for other, edge in neighbours[variable]:
                if other not in seen:
                    seen.add(other)
                    parents[other] = variable, edge
                    queue.append(other)
    return parents


def _ancestry(
    variable: Hashable, parents: Mapping[Hashable, tuple[Hashable, Edge]]
) -> list[Hashable]:
    line = [variable]
    while line[-1] in parents:
        line.append(parents[line[-1]][0])
    return line


def require_variable(variable: Hashable, variables: Collection[Hashable], where: str) -> None:
    if not isinstance(variable, Hashable) or variable not in variables:
        raise ValueError(
            f"{where} names the unknown variable {variable!r}: there are {list(variables)!r:.200}"
        )


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: int
    #: For each kind, its distinct edges in order. Undirected ones start at the lower node.
    edges: dict[Hashable, Integers]

    @classmethod
    def read(
        cls, edges: Mapping[Hashable, Data], nodes: int, directed: Collection[Hashable]
    ) -> Graph:
        distinct = {
            kind: _distinct(_read_edges(ends, nodes, kind), nodes, kind in directed)
            for kind, ends in edges.items()
        }
        return cls(nodes, distinct)

    @cached_property
    def adjacency(self) -> Any:
        """Each edge once, in either direction."""
        a, b = np.concatenate([np.empty((0, 2), np.int64), *self.edges.values()]).T
        return csr_array((np.ones(len(a)), (a, b)), (self.nodes, self.nodes))

    @cached_property
    def loopy(self) -> bool:
        count = sum(map(len, self.edges.values()))
        return count >= self.nodes or count > self.nodes - self.components()[0]

    def components(self) -> tuple[int, Array]:
        return csgraph.connected_components(self.adjacency, directed=False)

    def among(self, kept: Array) -> Graph:
        """The graph on the nodes that a mask picks, numbered anew."""
        numbers = np.cumsum(kept) - 1
        edges = {kind: numbers[ends[kept[ends].all(axis=1)]] for kind, ends in self.edges.items()}
        return Graph(int(kept.sum()), edges)

    def depths(self, labels: Integers) -> Array:
        """Each node's steps to the nearest one that has a neighbour with another label."""
        ends = np.column_stack(self.adjacency.nonzero())
        if (rims := np.unique(ends[labels[ends[:, 0]] != labels[ends[:, 1]]])).size == 0:
            return np.full(self.nodes, np.inf)
        return csgraph.dijkstra(self.adjacency, False, rims, unweighted=True, min_only=True)

    def regions(self, size: float, rng: np.random.Generator) -> Integers:
        """A label for each node, shared by connected patches of about `size` nodes."""
        seeds = rng.choice(self.nodes, max(round(self.nodes / size), 1), replace=False)
        _, _, nearest = csgraph.dijkstra(
            self.adjacency, False, seeds, return_predecessors=True, unweighted=True, min_only=True
        )
        labels = np.where(nearest >= 0, nearest, self.nodes + self.components()[1])
        return np.unique(labels, return_inverse=True)[1]


def read_nodes(data: Data, nodes: int, name: str) -> Integers:
    """Whole numbers below `nodes`, in any shape."""
    array = _as_array(data, name)
    if array.size and (array.dtype.kind not in "iuf" or np.any(array != np.floor(array))):
        raise TypeError(f"{name} must hold the nodes' numbers, as whole numbers")
    if array.size and (array.min() < 0 or array.max() >= nodes):
        place = np.argwhere((array < 0) | (array >= nodes))[0]
        raise ValueError(
            f"row {place[0]} of {name} names node {array[tuple(place)]}, which is out of range: "
            f"the nodes are 0 to {nodes - 1}"
        )
    return array.astype(np.int64, copy=False)


def read_mask(data: Data, nodes: int, name: str, default: bool) -> Array:
    if data is None:
        return np.full(nodes, default)
    require_fixed_order(data, name)
    mask = _as_array(data, name)
    if mask.shape != (nodes,) or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"{name} must be a mask, with True or False for each of the {nodes} nodes, but holds "
            f"{mask.dtype} in shape {mask.shape}"
        )
    return mask.astype(bool)


def _as_array(data: Data, name: str) -> Array:
    """What is masked becomes NaN, which is neither a node nor a truth value."""
    held = unwrap(data.compute() if is_dask(data) else data, name)
    return filled(held) if isinstance(held, np.ndarray) else np.asarray(held)


def _read_edges(data: Data, nodes: int, kind: Hashable) -> Integers:
    name = "edges" if kind == ONLY_KIND else f"edges[{kind!r}]"
    ends = read_nodes(data, nodes, name)
    if ends.size and (ends.ndim != 2 or ends.shape[1] != 2):
        raise ValueError(f"{name} must have shape (edges, 2), not {ends.shape}")
    ends = ends.reshape(-1, 2)
    if (loops := ends[:, 0] == ends[:, 1]).any():
        row = loops.argmax()
        raise ValueError(f"row {row} of {name} is a self-loop, at node {ends[row, 0]}")
    return ends


def _distinct(ends: Integers, nodes: int, directed: bool) -> Integers:
    a, b = ends.T
    keys = np.sort(a * nodes + b if directed else np.minimum(a, b) * nodes + np.maximum(a, b))
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], nodes))
