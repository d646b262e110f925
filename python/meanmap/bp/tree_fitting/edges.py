"""Fitting a tree's edges, each alone or in a group that shares a link."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from ..._kernels import Kernel
from ..._lowrank.basis import Basis
from ..._regression.metric import with_learnt_metric
from ..._regression.tuning import Ridge, embedding_targets
from ..._regression.variable import Variable
from ..._runtime import Control
from ..._samples import Sample
from ..graphs import Edge
from ..links import Link, Pairs, Settings, Tally
from ..selection import FINEST, FOLDS, NARROWEST, Rank, select
from ..states import CellStates, States
from .imputation import Imputation
from .reading import Samples
from .sharing import FEWEST_EDGES, shared_ends

_CELLS = 256
_MOST_BLUR = 2e-3
_IMPUTED_SHARE = 0.5  # gaps are completed if an edge has less of its pairs
_MOST_IMPUTED_EDGES = 64


class Edges:
    def __init__(
        self,
        samples: Samples,
        groups: Sequence[Sequence[Edge]],
        kernels: Mapping[Hashable, Kernel],
        ridges: Mapping[Edge, Ridge],
        rank: Rank,
        rng: np.random.Generator,
        control: Control,
    ) -> None:
        self._samples, self._kernels, self._ridges = samples, kernels, ridges
        self._rank, self._rng = rank, rng
        #: The edge whose fit each one uses.
        self._leaders = {edge: edge for edge in samples.pairs}
        self._pairs: dict[Edge, Pairs] = {}
        self._settings: dict[Edge, Settings] = {}
        self.notes = [
            f"{len(group):,} edges from {group[0]!r} on share a link" for group in groups[:3]
        ]
        if len(groups) > 3:
            self.notes.append(f"{sum(map(len, groups[3:])):,} more share {len(groups) - 3:,} links")
        pooled: dict[Hashable, Variable] = {}
        for group in groups:
            ends = zip(group[0], shared_ends(samples, group, rng), strict=True)
            a, b = (self._variable(name, rows) for name, rows in ends)
            both = np.arange(len(a.rows)).repeat(2).reshape(-1, 2)
            self._pairs[group[0]] = Pairs((a, b), both, self._folds(len(both)))
            self._leaders |= dict.fromkeys(group, group[0])
            for edge in group:
                pooled.setdefault(edge[0], a)
                pooled.setdefault(edge[1], b)
        self._pooled = set(pooled.values())
        alone = [edge for edge, first in self._leaders.items() if first not in self._pairs]
        needed = {name for edge in alone for name in edge} | (samples.rows.keys() - pooled.keys())
        own = {
            name: self._variable(name, rows)
            for (name, rows), _ in control.each(samples.rows.items())
            if name in needed
        }
        #: Whose rows each variable's beliefs are made of.
        self.variables = {name: pooled.get(name) or own[name] for name in samples.rows}
        self._alone = {(a, b): (own[a], own[b]) for a, b in alone}

    def select(self, control: Control) -> None:
        degrees = Counter(name for edge in self._leaders for name in edge)
        for edge, _ in control.each([*self._pairs, *self._alone]):
            if edge in self._alone:
                rows = self._samples.pairs[edge]
                self._pairs[edge] = Pairs(self._alone[edge], rows, self._folds(len(rows)))
                for end in (end for end, name in enumerate(edge) if degrees[name] == 1):
                    self._pairs[edge] = _with_learnt_end(self._pairs[edge], end)
            self._settings[edge] = self._select(edge, self._pairs[edge])

    def complete_gaps(self, control: Control) -> None:
        present = self._samples.present
        if all(mask.all() for mask in present.values()):
            return
        count = len(next(iter(present.values())))
        gappy = {
            edge: self._pairs[edge] for edge in self._alone if len(self._pairs[edge].rows) < count
        }
        scarce = any(len(pairs.rows) < _IMPUTED_SHARE * count for pairs in gappy.values())
        if not scarce or len(gappy) > _MOST_IMPUTED_EDGES or self._rank is None:
            self.notes.append("each edge is learnt from the rows that have both its ends")
            return
        fits, note = Imputation(gappy, present, self._select, self._rng).learn(control)
        self.notes.append(note)
        for edge, (pairs, settings) in fits.items():
            self._pairs[edge], self._settings[edge] = pairs, settings

    def links(
        self, normalize: bool, control: Control
    ) -> tuple[dict[Hashable, States], dict[Edge, Link]]:
        bases: dict[Variable, list[Basis]] = defaultdict(list)
        for edge, leader in self._leaders.items():
            for name, basis in zip(edge, self._settings[leader].bases, strict=True):
                bases[self.variables[name]].append(basis)
        distinct = dict.fromkeys(self.variables.values())
        states = {
            own: _states(own, bases[own], self._rank, own in self._pooled, step)
            for own, step in control.part(0, 1, 2).each(distinct)
        }
        made: dict[Hashable, Link] = {}
        links = {}
        for (edge, leader), step in control.part(1, 1, 2).each(self._leaders.items()):
            a, b = (states[self.variables[name]] for name in edge)
            if (leader, a, b) not in made:
                whole = self._pairs[leader]._replace(folds=np.zeros_like(self._pairs[leader].folds))
                made[leader, a, b] = Tally(whole, self._settings[leader], (a, b), step).link(
                    normalize=normalize
                )
            links[edge] = made[leader, a, b]
        return {name: states[own] for name, own in self.variables.items()}, links

    def _variable(self, name: Hashable, rows: Sample) -> Variable:
        return Variable.of(rows, self._kernels.get(name), f"the kernel of {name!r}", self._rng)

    def _folds(self, count: int) -> np.ndarray:
        return self._rng.permutation(count) % FOLDS

    def _select(self, edge: Edge, pairs: Pairs) -> Settings:
        finest = FINEST if len(self._leaders) < FEWEST_EDGES else NARROWEST
        return select(pairs, self._ridges[edge], self._rank, self._rng, finest)


def _with_learnt_end(pairs: Pairs, end: int) -> Pairs:
    """A leaf's columns matter only as far as they predict its one neighbour."""
    own, other = pairs.variables[end], pairs.variables[1 - end]
    if own.rows.width == 1:
        return pairs
    targets = embedding_targets(other.kernel, pairs.end(1 - end), np.random.default_rng(0))
    own = with_learnt_metric(own, pairs.rows[:, end], targets)
    return pairs._replace(variables=(other, own) if end else (own, other))


def _states(
    variable: Variable, bases: list[Basis], rank: Rank, pooled: bool, control: Control
) -> CellStates:
    cells = CellStates.cover(variable.rows, variable.kernel, _CELLS, control)
    richest = max(bases, key=lambda basis: basis.rank, default=None)
    if cells.exact or (rank is not None and richest and cells.blur(richest) < _MOST_BLUR):
        return cells
    if pooled and rank is not None:  # many variables would each hold a number for every row
        return CellStates.cover(variable.rows, variable.kernel, 2 * _CELLS)
    return CellStates.of_every_row(variable.rows, variable.kernel)
