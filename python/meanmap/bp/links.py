"""An edge's model: the density ratio of its two ends, and the messages that follow from it.

With features ψ and G = (C + λI)⁻¹, a point a gives the i-th of m training pairs the weight
wᵢ(a) = ψ(a)ᵀ G ψ(aᵢ) / m, adjusted to sum to one. A message is the conditional mean Σ wᵢ(a) f(bᵢ)
of a function of the sender, and the ratio p(a, b) / (p(a) p(b)) is m Σ wᵢ(a) wᵢ(b).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels import Kernel
from .._linalg import cholesky, contiguous, product, solve_rows, times
from .._lowrank.basis import Basis
from .._printing import brief
from .._regression.variable import Variable
from .._runtime import CHUNK_VALUES, Control
from .._samples import Sample
from .._types import Array, Floats, Integers
from .states import States

_LEAST_DIVISOR = 1e-3
_STATES_AT_ONCE = 4096


class Pairs(NamedTuple):
    """An edge's training pairs."""

    variables: tuple[Variable, Variable]
    #: For each pair, its row of each variable.
    rows: Integers
    #: Pairs that depend on each other share a fold.
    folds: Integers
    #: How often each pair counts, if not once.
    weights: Floats | None = None

    def end(self, which: int, pairs: Array | slice = slice(None)) -> Sample:
        return self.variables[which].rows.take(self.rows[pairs, which])


class Settings(NamedTuple):
    bases: tuple[Basis, Basis]
    ridge: float
    #: Whether the ridge is a multiple of each end's mean k(x, x).
    relative: bool


@dataclass(frozen=True, eq=False)
class End:
    """The functions that a message to one end is made of."""

    basis: Basis
    #: G times the mean of ψ, whose product with ψ(a) is Σ wᵢ(a). None leaves weights unadjusted.
    unit: Floats | None

    def at(self, points: Sample) -> Floats:
        return self.normalised(self.basis.features(points))

    def normalised(self, features: Floats) -> Floats:
        """Rescaled features, and then the weight that is still lacking, which all pairs share.

        Dividing by the total undoes the ridge's shrinkage, and keeps messages sharp. Far from
        the data the total vanishes, and the message falls back on its mean.
        """
        if self.unit is None:
            return _with_column(features, 0)
        totals = np.einsum("ij,j->i", features, self.unit)
        if not self.basis.kernel._stationary:  # it may be unable to express a constant
            return _with_column(features, 1 - totals)
        divisors = np.maximum(totals, _LEAST_DIVISOR)
        rows = _with_column(features, divisors - totals)
        rows /= divisors[:, None]
        return rows

    def spread(self, features: Floats) -> Floats:
        """`normalised` features with a column for each state, of which there may be millions."""
        columns = np.empty((features.shape[1] + 1, len(features)))
        for first in range(0, len(features), _STATES_AT_ONCE):
            some = slice(first, first + _STATES_AT_ONCE)
            columns[:, some] = self.normalised(features[some]).T
        return columns


@dataclass(frozen=True, eq=False, repr=False)
class Link:
    """What was learnt for one edge, or one kind of edge.

    Attributes
    ----------
    kernels : pair of Kernel
        For the two ends: resolved, in the units of the data.
    ridges : pair of float
        λ for each end. It is infinite if the held-out pairs showed no dependence, and the edge
        then sends no messages.
    ranks : pair of int

    Examples
    --------
    >>> samples = {"a": list("uuvv"), "b": list("uvvv")}
    >>> mm.bp.learn_tree(samples, [("a", "b")], ridge=0.01).links["a", "b"]
    Link(kernels=(Delta(), Delta()), ridges=(0.01, 0.01), ranks=(2, 2))
    """

    ridges: tuple[float, float]
    _ends: tuple[End, End]
    #: The ratio's coefficients, with a row for each of the first end's.
    _ratio: Floats
    #: By the end that receives. None where an end has no states.
    _gathers: tuple[Floats | None, ...]
    _spreads: tuple[Floats | None, ...]

    @property
    def kernels(self) -> tuple[Kernel, Kernel]:
        return self._ends[0].basis.kernel, self._ends[1].basis.kernel

    @property
    def ranks(self) -> tuple[int, int]:
        return self._ends[0].basis.rank, self._ends[1].basis.rank

    def _transition(self, to: int) -> tuple[int, Floats | None, Floats | None]:
        return self.ranks[to] + 1, self._gathers[to], self._spreads[to]

    @cached_property
    def _coupling(self) -> float:
        """The rate of mixing: the root of the second eigenvalue of a round trip's operator."""
        there, back = (times(self._gathers[to], self._spreads[to]) for to in (0, 1))
        sizes = np.sort(np.abs(np.linalg.eigvals(product(there, back))))
        return round(math.sqrt(sizes[-2] / sizes[-1]), 6) if len(sizes) > 1 else 0.0

    def _from_evidence(self, rows: Sample, to: int, *, as_states: bool = False) -> Floats:
        """The message that each observed row sends, by its coefficients or by its states."""
        matrix = self._ratio.T if to == 0 else self._ratio
        matrix = contiguous(times(matrix, self._spreads[to]) if as_states else matrix)
        parts = [
            product(self._ends[1 - to].at(rows.take(chunk)), matrix)
            for chunk in rows.chunks(CHUNK_VALUES // (len(matrix) + rows.width))
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([matrix[:0], *parts])

    def _values(self, coefficients: Floats, points: Sample, to: int) -> Floats:
        return product(coefficients, self._ends[to].at(points).T)

    def __repr__(self) -> str:
        return (
            f"Link(kernels=({', '.join(map(brief, self.kernels))}), "
            f"ridges=({self.ridges[0]:.3g}, {self.ridges[1]:.3g}), ranks={self.ranks})"
        )


class Tally:
    """Sums over each fold of an edge's pairs, from which a link follows for any of the folds."""

    def __init__(
        self,
        pairs: Pairs,
        settings: Settings,
        states: tuple[States, States | None],
        control: Control | None = None,
    ) -> None:
        self._settings, self._states = settings, states
        ranks = [basis.rank for basis in settings.bases]
        #: Where each end's features lie in (ψ(a), 1, ψ(b), 1).
        self._spans = slice(0, ranks[0] + 1), slice(ranks[0] + 1, sum(ranks) + 2)
        self._moments: dict[int, Floats] = {}
        #: By the end that receives: the sender's states times the receiver's (ψ, 1).
        self._cross_moments: tuple[dict[int, Floats], ...] = {}, {}
        step = CHUNK_VALUES // (sum(ranks) + 2 + sum(v.rows.width for v in pairs.variables)) + 256
        for fold, stage in (control or Control()).each(np.unique(pairs.folds).tolist()):
            members = np.flatnonzero(pairs.folds == fold)
            for first, _ in stage.each(range(0, len(members), step)):
                self._add(pairs, members[first : first + step], fold)
        self._features = [
            None if own is None else own.of_features(basis)
            for own, basis in zip(states, settings.bases, strict=True)
        ]

    def _add(self, pairs: Pairs, chunk: Integers, fold: int) -> None:
        bases = self._settings.bases
        z = np.hstack(
            [_with_column(bases[end].features(pairs.end(end, chunk)), 1) for end in (0, 1)]
        )
        counted = z if pairs.weights is None else z * pairs.weights[chunk, None]
        self._moments[fold] = self._moments.get(fold, 0) + product(counted.T, z)
        first, second = self._states
        if second is not None:
            for to, sender in enumerate((second, first)):
                rows, sample = pairs.rows[chunk, 1 - to], pairs.variables[1 - to].rows
                own = (
                    sender.at_rows(rows) if sender.rows is sample else sender.at(sample.take(rows))
                )
                received = counted[:, self._spans[to]]
                if fold not in (by_fold := self._cross_moments[to]):
                    by_fold[fold] = np.zeros((sender.size, received.shape[1]))
                # If every row is a state, a chunk touches few of them.
                many = sender.size > len(chunk) and not isinstance(own, np.ndarray)
                touched = np.unique(own.indices) if many else slice(None)
                by_fold[fold][touched] += times((own[:, touched] if many else own).T, received)

    def covers(self, without: int) -> bool:
        return any(fold != without for fold in self._moments)

    def link(self, without: int = -1, *, normalize: bool = True) -> Link:
        moments = _total(self._moments, without)
        count = moments[-1, -1]
        ridges, solvers = zip(
            *(self._regression(moments[s, s] / count) for s in self._spans), strict=True
        )
        ratio = solvers[1](solvers[0](moments[self._spans].T / count).T)
        a, b = (
            End(basis, solve(moments[None, s, -1] / count)[0, :-1] if normalize else None)
            for basis, solve, s in zip(self._settings.bases, solvers, self._spans, strict=True)
        )
        gathers = [
            solve(_total(sums, without) / count) if sums else None
            for sums, solve in zip(self._cross_moments, solvers, strict=True)
        ]
        spreads = [
            None if features is None else end.spread(features)
            for end, features in zip((a, b), self._features, strict=True)
        ]
        return Link(ridges, (a, b), ratio, tuple(gathers), tuple(spreads))

    def _regression(self, moments: Floats) -> tuple[float, Callable[[Floats], Floats]]:
        """λ, and the map from rows of means of f · (ψ, 1) to the coefficients of f's regression."""
        square = moments[:-1, :-1]
        trace = float(np.trace(square)) or 1.0
        ridge = max(self._settings.ridge * (trace if self._settings.relative else 1), 1e-14 * trace)
        lower = None if math.isinf(ridge) else cholesky(square + ridge * np.eye(len(square)))

        def solve(means: Floats) -> Floats:
            if lower is None:
                return _with_column(np.zeros_like(means[:, :-1]), means[:, -1])
            solved = solve_rows(lower, solve_rows(lower, means[:, :-1]), transposed=True)
            return _with_column(solved, means[:, -1])

        return ridge, solve


def _total(by_fold: dict[int, Floats], without: int) -> Floats:
    return np.asarray(sum(sums for fold, sums in by_fold.items() if fold != without))


def _with_column(features: Floats, values: Floats | float) -> Floats:
    rows = np.empty((len(features), features.shape[1] + 1))
    rows[:, :-1], rows[:, -1] = features, values
    return rows
