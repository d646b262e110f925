"""Edges of a large tree whose pairs have one distribution, and so can share one link.

Each edge is reduced to the means of a few features of its pairs: those of each end, their products,
and the log density ratio of a seed edge. Edges join a group if those means lie within sampling
error of the group's, and scatter so little that pooling errs less than each edge's own rows would.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from ..._linalg import contiguous, eigh, principal_axes, product
from ..._regression.variable import Variable
from ..._runtime import CHUNK_VALUES, Control
from ..._samples import Sample, match, pool
from ..._types import Array, Floats, Integers
from ..graphs import Edge
from ..links import Pairs, Tally
from ..selection import FOLDS, select
from ..states import CellStates
from .reading import Samples

FEWEST_EDGES = 32  # in a group
_FEWEST_PAIRS = 20  # of an edge, for its means to be near Gaussian
_POOLED_PAIRS = 8192
_AXES, _RANK = 4, 64
_LEAST_RATIO = 0.1
_FEW_VALUES = 10
_FALSE_ALARMS = 1e-3
_MOST_SCATTER = 2.0  # the variance of edges' means, over that of sampling alone
_LEAST_VARIANCE = 0.1  # of a combination of features. Fainter ones have heavy tails
_WORTHWHILE = 1 / 40  # the share of the edges that a group must take to pay for its search
_MOST_MISSES = 3


def alike_edges(samples: Samples, rng: np.random.Generator, control: Control) -> list[list[Edge]]:
    groups = []
    for edges in comparable_edges(samples):
        count, misses = len(samples.pairs[edges[0]]), 0
        while len(edges) >= FEWEST_EDGES and count >= _FEWEST_PAIRS and misses < _MOST_MISSES:
            members = _alike(samples, edges, int(rng.integers(len(edges))), rng, control)
            misses += bool(members.sum() < max(FEWEST_EDGES, _WORTHWHILE * len(edges)))
            if members.sum() >= FEWEST_EDGES:
                groups.append([edge for edge, inside in zip(edges, members, strict=True) if inside])
                edges = [edge for edge, inside in zip(edges, members, strict=True) if not inside]
    return groups


def comparable_edges(samples: Samples) -> list[list[Edge]]:
    """Those with equally many pairs, and the same columns and labels at each end."""
    layouts = {name: (layout(rows), _labels(rows)) for name, rows in samples.rows.items()}
    found = defaultdict(list)
    for (a, b), pairs in samples.pairs.items():
        if not (samples.rows[a].sparse or samples.rows[b].sparse):
            found[layouts[a], layouts[b], len(pairs)].append((a, b))
    return list(found.values())


def layout(rows: Sample) -> Hashable:
    columns = map(rows.column, range(rows.width))
    return rows.flat, tuple((column.kind, column.name) for column in columns)


def _labels(rows: Sample) -> Hashable:
    """Those of each column, or its values if they are few. A rare one must not be pooled away."""
    found = []
    for j in range(0 if rows.sparse else rows.width):
        values, levels = np.unique(rows.values[:, j]), rows.column(j).levels
        few = values[: len(values) * (len(values) <= min(_FEW_VALUES, len(rows) // 2))]
        found.append(frozenset((few if levels is None else levels[values.astype(int)]).tolist()))
    return tuple(found)


def shared_ends(
    samples: Samples, edges: Sequence[Edge], rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """The pairs that a group learns from. Every label is among them."""
    if not any(samples.rows[name].has_labels for name in edges[0]):
        return _drawn_ends(samples, edges, rng)
    a, b = _ends(samples, {edge: samples.pairs[edge] for edge in edges})
    kept = [rng.permutation(len(a))[:_POOLED_PAIRS]]
    for rows in (a, b):
        labels = (j for j, column in enumerate(rows.columns) if column.levels is not None)
        kept += [np.unique(rows.values[:, j], return_index=True)[1] for j in labels]
    some = np.unique(np.concatenate(kept))
    return a.take(some), b.take(some)


def _drawn_ends(
    samples: Samples, edges: Sequence[Edge], rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """Pairs drawn evenly from all the edges."""
    counts = np.array([len(samples.pairs[edge]) for edge in edges])
    drawn = np.sort(rng.choice(counts.sum(), min(counts.sum(), _POOLED_PAIRS), replace=False))
    owners = np.searchsorted(np.cumsum(counts), drawn, "right")
    used, firsts = np.unique(owners, return_index=True)
    places = np.split(drawn - (np.cumsum(counts) - counts)[owners], firsts[1:])
    picks = {edges[e]: samples.pairs[edges[e]][own] for e, own in zip(used, places, strict=True)}
    a, b = _ends(samples, picks)
    return a, b


def _ends(samples: Samples, pairs: Mapping[Edge, Integers]) -> Iterator[Sample]:
    for end in (0, 1):
        rows = pool(
            match([samples.rows[edge[end]].take(own[:, end]) for edge, own in pairs.items()])
        )
        yield replace(rows, name="the variables that share a link")


def _alike(
    samples: Samples, edges: list[Edge], seed: int, rng: np.random.Generator, control: Control
) -> Array:
    """A mask of the edges that are alike, among those that resemble the `seed`."""
    features, count = _features(samples, edges[seed], rng), len(samples.pairs[edges[seed]])
    step, parts = CHUNK_VALUES // (_RANK * count) + 1, []
    for first in range(0, len(edges), step):
        own = {edge: samples.pairs[edge] for edge in edges[first : first + step]}
        values = features(*_ends(samples, own)).reshape(len(own), count, -1)
        parts.append([values[:, half::2].mean(axis=1) for half in (0, 1)])
        control.poll(first / len(edges))
    even, odd = np.concatenate(parts, axis=1)
    means = (even + odd) / 2

    def whitening(members: Array) -> Floats:
        """It makes the errors of an edge's means standard normal, or smaller."""
        values = features(*_drawn_ends(samples, [edges[e] for e in np.flatnonzero(members)], rng))
        spreads = values.std(axis=0) + 1e-3  # so that what is constant here counts, too
        centred = (values - values.mean(axis=0)) / spreads
        variances, axes = eigh(product(centred.T, centred) / len(values))
        return np.asarray(axes * np.sqrt(count / (variances + _LEAST_VARIANCE)) / spreads[:, None])

    distances = np.sum(
        product(means - means[seed], whitening(np.arange(len(edges)) == seed)) ** 2, axis=1
    )
    nearest = np.argsort(distances, stable=True)[1 : FEWEST_EDGES + 1]
    members = np.isin(np.arange(len(edges)), nearest)
    for _ in range(4):
        scores = product(means - means[members].mean(axis=0), matrix := whitening(members))
        members = np.asarray(np.sum(scores**2, axis=1) < chdtri(scores.shape[1], _FALSE_ALARMS))
        if members.sum() < 2:
            return members
    # Edges that share their rows share their errors, as do the differences between halves of those.
    noise = product((even - odd) / 2, matrix)
    while members.sum() >= FEWEST_EDGES:
        spectrum, by_chance = (principal_axes(own[members], rng) for own in (scores, noise))
        if spectrum.variances.max(initial=0) <= _MOST_SCATTER * by_chance.variances.max(initial=1):
            break
        along = product(scores, spectrum.axes[:, :1])[:, 0]
        gaps = np.abs(along - np.quantile(along[members], 0.5, method="lower"))
        members &= gaps < np.quantile(gaps[members], 0.8)
    return members


def _features(
    samples: Samples, seed: Edge, rng: np.random.Generator
) -> Callable[[Sample, Sample], Floats]:
    a, b = (Variable.of(samples.rows[name], None, "", rng) for name in seed)
    rows = samples.pairs[seed]
    pairs = Pairs((a, b), rows, rng.permutation(len(rows)) % FOLDS)
    settings = select(pairs, "auto", _RANK, rng)
    states = CellStates.cover(a.rows, a.kernel, 1)
    link = Tally(pairs, settings, (states, None)).link(normalize=False)
    own = [end.at(pairs.end(which)) for which, end in enumerate(link._ends)]
    axes = [contiguous(principal_axes(values, rng).axes[:, :_AXES]) for values in own]

    def features(*ends: Sample) -> Floats:
        left, right = (end.at(rows) for end, rows in zip(link._ends, ends, strict=True))
        ratios = np.einsum("ij,ij->i", product(left, link._ratio), right)
        u, v = product(left, axes[0]), product(right, axes[1])
        crossed = (u[:, :, None] * v[:, None, :]).reshape(len(u), -1)
        return np.column_stack([u, v, crossed, np.log(np.maximum(ratios, _LEAST_RATIO))])

    return features
