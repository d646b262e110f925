"""Where a change lies: a beam search for the conditions under which some column moved most.

A segment's score is the log-likelihood ratio for one column having its own distribution on each
side, within the segment and within the rest, less that for all the rows at once and a penalty for
each condition. So a change that is everywhere makes no segment.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .._linalg import product
from .._printing import as_plain, spelled_value
from .._samples import Sample
from .._types import Array, Floats, Integers
from .cells import CELLS, CUTS, MISSING, OTHER, Cells, count, log_ratios, xlogx

_DEPTH, _BEAM = 3, 6
_MOST_CONDITIONED, _MOST_TARGETS = 24, 8  # columns
_FEWEST_ROWS = 5  # of each side in a segment
#: A condition must leave out rows that changed at most this much, against those that it keeps.
_MOST_LEFT = 0.5
#: Small counts inflate a likelihood ratio, as if it had so many times its degrees of freedom.
_INFLATION = 1.2
#: Of its score, in ranking, for each condition on a number: there are cuts to fit any rows.
_CUT_WEIGHT = 0.75
#: Likewise if only the share of a range of numbers moved, which says less than where they did.
_RANGE_WEIGHT = 1 / 3
#: A segment whose share moved is searched again for other changes, if it is larger on both sides.
_MOST_SET_ASIDE = 0.2
#: A target has fewer cells, since a segment has fewer rows to fill them.
_COARSE = 12
_OF_NUMBERS = np.searchsorted([2, 4, 6, 8, 10, 12, 14, 16, 18, 20, CUTS], np.arange(CELLS))
_OF_LABELS = np.append(np.minimum(np.arange(MISSING), _COARSE - 2), _COARSE - 1)

Relation = Literal["=", "<=", ">", "is missing"]


@dataclass(frozen=True)
class Segment:
    """Rows that meet some conditions, among which a change lies. It prints as its `text`.

    Attributes
    ----------
    text : str
        Such as ``"carrier = EV and origin = EWR"``.
    conditions : tuple
        Each is (column, relation, value), with a relation of ``"="``, ``"<="``, ``">"`` or
        ``"is missing"``. A text is compared by its length, and a date in seconds from 1970.
    column : str or int or None
        The column that moved most within it. None if it is the segment's own share that moved.
    shares : pair of float
        Of the reference's rows, and of the batch's.
    score : float
        A log-likelihood ratio, less a penalty for the search.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).integers(4, size=(2, 1000, 3))
    >>> y[y[:, 0] == 3, 2] += 2
    >>> (segment,) = mm.reference(x, rng=0).compare(y).segments()
    >>> print(segment, "moved in column", segment.column)
    column 0 > 2 moved in column 2
    """

    text: str
    conditions: tuple[tuple[Hashable, Relation, Hashable], ...]
    column: Hashable
    shares: tuple[float, float]
    score: float

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        """The attributes, ready for ``json.dumps``."""
        return dict(as_plain(vars(self)))


class _Condition(NamedTuple):
    #: The place of its column.
    place: int
    relation: Relation
    cell: int


class _Candidate(NamedTuple):
    #: The score, weighted by how well its conditions locate a change.
    merit: float
    score: float
    conditions: tuple[int, ...]
    #: The place of the column that moved, or −1 for the segment's share.
    target: int


def find_segments(rows: Sample, m: int, cells: Cells, most: int) -> list[Segment]:
    """Among pooled rows, whose first m are the reference's. Each is sought without the earlier."""
    codes, in_y = cells.find(cells.readings(rows)), np.arange(len(rows)) >= m
    search, left = _Search(cells, codes, in_y), np.ones(len(rows), bool)
    found: list[Segment] = []
    while len(found) < most and min(left[:m].sum(), left[m:].sum()) >= 2:
        if (best := search.best(left)) is None:
            break
        inside = search.inside(best.conditions)
        conditions = sorted(search.conditions[k] for k in best.conditions)
        told, words = zip(*(_describe(rows, cells, own) for own in conditions), strict=True)
        column = None if best.target < 0 else rows.title(cells.positions[best.target])
        shares = float(inside[:m].mean()), float(inside[m:].mean())
        found.append(Segment(" and ".join(words), told, column, shares, best.score))
        if best.target >= 0 or min(shares) < _MOST_SET_ASIDE:
            left &= ~inside
        if best.target < 0:  # the rest of such a shift is more of the same
            search.settled.update(own.place for own in conditions)
    return found


class _Search:
    def __init__(self, cells: Cells, codes: Integers, in_y: Array) -> None:
        counts = count(codes, in_y * 1, 2)
        order = np.argsort(-cells.evidence(*counts), stable=True)
        self._targets = order[:_MOST_TARGETS]
        self._used = order[np.argsort(cells.ordered[order], stable=True)][:_MOST_CONDITIONED]
        self._used = np.union1d(self._used, self._targets)
        self._codes, self._width = codes, 2 * _COARSE * len(self._targets)
        coarse = np.where(cells.ordered[self._targets], _OF_NUMBERS[:, None], _OF_LABELS[:, None])
        #: Each row's place in a table by target, side and coarse cell.
        self._slots = np.take_along_axis(coarse, codes[:, self._targets], 0)
        self._slots += _COARSE * (in_y[:, None] + 2 * np.arange(len(self._targets)))
        self.conditions = [
            c for i in self._used for c in _conditions(cells, i, counts[:, i].sum(0))
        ]
        self._places = np.array([own.place for own in self.conditions], np.int64)
        self._members = np.array(list(map(_members, self.conditions))).reshape(-1, CELLS)
        #: The length of a code that names a column, and then one of its conditions.
        self._costs = np.log(len(self._used) * np.bincount(self._places)[self._places]) + 1
        self._cuts = np.array([own.relation != "=" for own in self.conditions], bool)
        self.settled: set[int] = set()
        #: By condition and target. A cut that predicts the target only sharpens a change in it.
        self._weights = np.ones((len(self.conditions), len(self._targets)))
        if (cuts := self._cuts).any():
            rows = np.flatnonzero(~in_y)
            inside, whole = self._tables(rows)[cuts, :, 0], self._by_side(rows)[:, 0]
            self._weights[cuts] = _CUT_WEIGHT * (1 - _cramers_v(inside, whole)) ** 2

    def inside(self, conditions: tuple[int, ...]) -> Array:
        each = [self._members[k, self._codes[:, self._places[k]]] for k in conditions]
        return np.asarray(np.logical_and.reduce([np.ones(len(self._codes), bool), *each]))

    def best(self, left: Array) -> _Candidate | None:
        """None unless it beats chance, and any change that is spread over all the rows."""
        if not self.conditions:
            return None
        totals = self._by_side(np.flatnonzero(left))
        beam: list[tuple[int, ...]] = [()]
        local: list[_Candidate] = []
        shares: list[_Candidate] = []
        for _ in range(_DEPTH):
            found = [self._refine(parent, left, totals) for parent in beam]
            within = sorted((c for own, _ in found for c in own), reverse=True)
            moved = sorted((c for _, own in found for c in own), reverse=True)
            # A refinement that does not pay for its condition is not followed.
            floor = max([c.merit for c in local + shares], default=0) / 4
            followed = [c for c in (*within[:_BEAM], *moved[:1]) if c.merit > floor]
            local, shares = local + within, shares + moved
            if not (beam := list(dict.fromkeys(c.conditions for c in followed))):
                break
        chance = math.log(20 * len(self._targets))
        shares = [c for c in shares if not self.settled & set(self._places[list(c.conditions)])]
        return max((c for c in local + shares if c.score > chance), default=None)

    def _refine(
        self, parent: tuple[int, ...], left: Array, totals: Floats
    ) -> tuple[list[_Candidate], list[_Candidate]]:
        """The best few with one more condition: by a column within them, and by their share."""
        rows = np.flatnonzero(left & self.inside(parent))
        inner = self._tables(rows)
        sizes, cost = inner[:, 0].sum(axis=-1), self._costs + self._costs[list(parent)].sum()

        gains = _gains(inner)
        hopeful = (gains > self._costs[:, None] / 2) & (sizes >= _FEWEST_ROWS).all(axis=1)[:, None]
        hopeful &= self._places[:, None] != self._targets
        hopeful &= ~np.isin(self._targets, self._places[list(parent)])
        (conditions, targets), own = hopeful.nonzero(), inner[hopeful]
        outer = self._by_side(rows)[targets] - own
        rates = gains[hopeful] / _harmonic(sizes[conditions])
        useful = _gains(outer) / _harmonic(outer.sum(axis=-1)) <= _MOST_LEFT * rates
        within = np.full(gains.shape, -np.inf)
        scores = gains[hopeful] + _gains(totals[targets] - own) - _gains(totals)[targets]
        within[hopeful] = np.where(useful, scores - cost[conditions], -np.inf)

        (m, n), (a, b) = totals[0].sum(axis=-1), sizes.T
        shares = log_ratios(a, m, b, n) - cost
        # Of a share that rose and the one that fell with it, the smaller says more.
        shares[(a / m + b / n > 1) | (a + b == len(rows))] = -np.inf

        weights = self._weights * self._weights[list(parent)].prod(axis=0)
        merits = np.where(within > 0, within.clip(0) * weights, within)
        targets, each = merits.argmax(axis=1), np.arange(len(merits))

        cuts = self._cuts + self._cuts[list(parent)].sum()

        def candidates(merits: Floats, scores: Floats, targets: Integers) -> list[_Candidate]:
            best = np.argsort(-merits, stable=True)[:_BEAM].tolist()
            return [
                _Candidate(merits[k], float(scores[k]), tuple(sorted([*parent, k])), targets[k])
                for k in best
                if np.isfinite(scores[k])
            ]

        return (
            candidates(merits[each, targets], within[each, targets], self._targets[targets]),
            candidates(
                shares * _CUT_WEIGHT**cuts * _RANGE_WEIGHT ** (cuts > 0),
                shares,
                np.full(len(shares), -1),
            ),
        )

    def _by_side(self, rows: Integers) -> Floats:
        """Counts by target, side and the target's cell."""
        counts = np.bincount(self._slots[rows].ravel(), minlength=self._width)
        return counts.reshape(-1, 2, _COARSE).astype(np.float64)

    def _tables(self, rows: Integers) -> Floats:
        """The same for each condition."""
        slots, tables = self._slots[rows], []
        for i in self._used:
            places = slots + self._width * self._codes[rows, i, None]
            joint = np.bincount(places.ravel(), minlength=CELLS * self._width).reshape(CELLS, -1)
            tables.append(product(self._members[self._places == i], joint))
        return np.concatenate(tables).reshape(len(self.conditions), -1, 2, _COARSE)


def _gains(tables: Floats) -> Floats:
    """−log of Chernoff's bound on the G-test's p-value. The last two axes are side and cell."""
    pooled, sizes = tables.sum(axis=-2), tables.sum(axis=-1)
    apart = xlogx(tables).sum(axis=(-1, -2)) - xlogx(sizes).sum(axis=-1)
    ratios = apart - xlogx(pooled).sum(axis=-1) + xlogx(sizes.sum(axis=-1))
    means = _INFLATION / 2 * (np.count_nonzero(pooled, axis=-1) - 1).clip(1)
    excess = np.maximum(ratios / means, 1)
    # Cochran and Armitage's test of a trend is the stronger against a small shift.
    ranks = np.cumsum(pooled, axis=-1) - (pooled + sizes.sum(axis=-1)[..., None]) / 2
    variances = (
        np.sum(pooled * ranks**2, axis=-1) * sizes.prod(axis=-1) / sizes.sum(-1).clip(1) ** 2
    )
    trends = np.sum(tables[..., 1, :] * ranks, axis=-1) ** 2 / variances.clip(1) / 2
    return np.asarray(np.maximum(means * (excess - 1 - np.log(excess)), trends - 1.5))


def _cramers_v(inside: Floats, whole: Floats) -> Floats:
    """Between meeting a condition and a cell, from their counts along the last axis."""
    share = inside.sum(axis=-1) / whole.sum(axis=-1)
    spread = np.sum(whole * (inside / whole.clip(1) - share[..., None]) ** 2, axis=-1)
    return np.asarray(np.sqrt(spread / whole.sum(axis=-1) / (share * (1 - share)).clip(1e-12)))


def _harmonic(sizes: Floats) -> Floats:
    return np.asarray(np.maximum(sizes.prod(axis=-1) / sizes.sum(axis=-1).clip(1), 1))


def _conditions(cells: Cells, i: int, counts: Floats) -> Iterator[_Condition]:
    if counts[MISSING]:
        yield _Condition(i, "is missing", MISSING)
    if not cells.ordered[i]:
        yield from (_Condition(i, "=", k) for k in np.flatnonzero(counts[:OTHER]).tolist())
        return
    ends = np.flatnonzero(counts[:MISSING])[:-1].tolist()
    for k in ends if len(ends) <= 12 else ends[1::2]:
        yield from (_Condition(i, "<=", k), _Condition(i, ">", k))


def _members(condition: _Condition) -> Array:
    cells, (_, relation, cell) = np.arange(CELLS), condition
    if relation == ">":
        return np.asarray((cells > cell) & (cells < MISSING))
    return np.asarray(cells <= cell if relation == "<=" else cells == cell)


def _describe(
    rows: Sample, cells: Cells, condition: _Condition
) -> tuple[tuple[Hashable, Relation, Hashable], str]:
    i, relation, cell = condition
    title, kind = rows.title(cells.positions[i]), rows.column(cells.positions[i]).kind
    name = title if isinstance(title, str) else f"column {title}"
    if relation == "is missing":
        return (title, relation, None), f"{name} {relation}"
    if relation == "=":
        return (title, relation, cells.labels[i][cell]), f"{name} = {cells.labels[i][cell]}"
    if kind == "boolean":
        return (title, "=", relation == ">"), f"{name} = {relation == '>'}"
    value = float(cells.cuts[i, cell])
    name = f"the length of {name}" if i in cells.texts else name
    return (title, relation, value), f"{name} {relation} {spelled_value(value, kind)}"
