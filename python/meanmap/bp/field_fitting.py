"""Learning a Markov random field from graphs with some or all of their hidden values."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .. import _checks
from .._kernels import Kernel
from .._kernels.base import Product
from .._linalg import deviations
from .._regression.metric import with_learnt_metric
from .._regression.support import Support
from .._regression.tuning import Ridge, check_ridge, embedding_targets
from .._regression.variable import Variable
from .._runtime import Control, require_memory
from .._samples import Sample, count_rows, read_labels, read_some, require_rows
from .._types import Array, Data, Floats, Seed
from .field import Field
from .graphs import ONLY_KIND, Graph, read_mask
from .links import Pairs, Settings, Tally
from .selection import FOLDS, select
from .states import CellStates, PivotStates, States, indicators
from .summary import Summary, fit_summary
from .validation import LEAF_EXPONENTS, MESSAGE_EXPONENTS, Leaf, Split, Validation

_SUMMARISED_WIDTH = 4  # from here up, a summary is tried
_LINEAR_WIDTH = 1024  # up to here, it is tried on the columns themselves
_SUPPORT_VALUES = 2**20
_MOST_LABELS = 2048
_SCORED_LABELS = 64


def learn_field(
    hidden: Data,
    observed: Data,
    edges: Data | Mapping[Any, Data],
    *,
    kernels: Kernel | Sequence[Kernel | None] | Mapping[str, Kernel] | None = None,
    labelled: Data = None,
    missing: Data = None,
    groups: Data = None,
    directed: bool | str | Collection[Any] = (),
    ridge: Ridge | Mapping[Any, Ridge] = "auto",
    leaf: Literal["auto", "kernel", "summary"] = "auto",
    message_exponent: float | Literal["auto", "degree"] = "auto",
    leaf_exponent: float | Literal["auto"] = "auto",
    messages: Literal["cells", "qr"] = "cells",
    states: int | None = None,
    iterations: int = 30,
    rng: Seed = None,
    progress: bool | None = None,
) -> Field:
    """Learn a pairwise Markov random field whose edges share templates (Song et al., 2011).

    Each node has a hidden value and an observation. An edge's potential is the density ratio
    p(a, b) / (p(a) p(b)) of its kind's pairs. Whatever is left at "auto" is chosen on held-out
    graphs, or on held-out regions of a lone one. It takes O(edges · rank²) time, and some dozen
    runs of inference on at most 45,000 nodes.

    Parameters
    ----------
    hidden, observed : sample
        A row for each node.
    edges : array_like of shape (edges, 2), or mapping
        Pairs of nodes, or such an array for each kind of edge. Repeats count once.
    kernels : Kernel, pair or mapping, optional
        One for both, or ``(hidden, observed)``, or a mapping with either of those names. The
        default is as for `learn_tree`, where the observations are the leaves. Give
        ``Delta()`` to numbers that are labels.
    labelled, missing : array_like of bool, optional
        The nodes whose hidden value is given, and those that have no observation. Other rows may
        hold NaN.
    groups : array_like, optional
        The graph that each node belongs to. Without it, a partly labelled graph is tuned for
        inference with its labels `known`.
    directed : collection of kinds, or bool
        The kinds whose edges run from their first node to their second.
    ridge : float, "auto" or mapping
        λ, for all, or for some kinds and for ``"leaf"``.
    leaf : {"auto", "kernel", "summary"}
        Whether the kernel reads the observation itself, or a ridge regression's prediction of the
        hidden value from it. ``"auto"`` tries the second from four columns up.
    message_exponent : float, "degree" or "auto"
        α, from 0 (no messages) to 1. Loops count evidence twice, which a lower α offsets.
        ``"degree"`` is min(1, 1 / ((d − 1) ρ)) at a node of degree d, for edges of second
        eigenvalue ρ, and 1 in a graph without loops.
    leaf_exponent : float or "auto"
        τ, from 0 to 1. Observations whose errors are correlated want it low.
    messages : {"cells", "qr"}
        Whether a message is held as its means over cells of the training values, or as its values
        at the pivots of an incomplete QR of the product kernel.
    states : int, optional
        The most numbers in a message. The default is 64 for one column, 200 for several, and one
        for each label.
    iterations : int
        The sweeps that tuning allows: those that you will give `Field.infer`.
    rng : int or numpy.random.Generator, optional
    progress : bool, optional

    Returns
    -------
    Field

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> clean = np.sin(np.add.outer(np.arange(40), np.arange(40)) / 8).ravel()
    >>> noisy, fresh = clean + rng.normal(0, 0.5, (2, 1600))
    >>> edges = mm.bp.grid_edges((40, 40))
    >>> field = mm.bp.learn_field(clean, noisy, edges, rng=rng)
    >>> bool(np.std(field.infer(fresh, edges).mean() - clean) < 0.2)
    True
    """
    _checks.one_of(leaf, "leaf", ("auto", "kernel", "summary"))
    _checks.one_of(messages, "messages", ("cells", "qr"))
    alphas = _exponents(message_exponent, "message_exponent", MESSAGE_EXPONENTS)
    taus = _exponents(leaf_exponent, "leaf_exponent", LEAF_EXPONENTS)
    iterations = _checks.count(iterations, "iterations")
    nodes = count_rows(hidden, "hidden")
    known = read_mask(labelled, nodes, "labelled", True)
    present = ~read_mask(missing, nodes, "missing", False)
    samples = [
        read_some(hidden, "hidden", known, "labelled"),
        read_some(observed, "observed", present, "missing"),
    ]
    require_rows(samples, 2, "a field")
    by_kind = edges if isinstance(edges, Mapping) else {ONLY_KIND: edges}
    arrows = _directed(directed, by_kind)
    graph = Graph.read(by_kind, nodes, arrows)
    ridges = _ridges(ridge, graph)
    labels = None
    if groups is not None:
        labels = read_labels([groups], [Sample(np.empty((nodes, 0)), "hidden")], "groups")[0]

    rng = np.random.default_rng(rng)
    own, seen = (
        Variable.of(sample, kernel, f"the kernel of {sample.name}", rng)
        for sample, kernel in zip(samples, _kernels(kernels), strict=True)
    )
    training = _Training(Split.of(graph, known, labels, rng), own, present, rng)
    with Control("learn_field", progress) as control:
        pairs = {kind: training.edge_pairs(kind, kind in arrows) for kind in graph.edges}
        settings = {kind: training.select(pairs[kind], ridges[kind]) for kind in pairs}
        control.poll(0.1)
        leaves, summary = training.leaves(seen, leaf, ridges["leaf"])
        control.poll(0.3)
        space = training.states(messages, states, settings, next(iter(leaves.values()))[1])
        tallies = {kind: Tally(pairs[kind], settings[kind], (space, space)) for kind in pairs}
        forms = {
            form: Leaf(Tally(*fitted, (space, None)), fitted[0].variables[1].rows)
            for form, fitted in leaves.items()
        }
        form, alpha, tau, errors = next(iter(forms)), alphas[0], taus[0], {}
        if len(forms) * len(alphas) * len(taus) > 1:
            validation = Validation(
                training.split, space, tallies, forms, present, training.targets, iterations, rng
            )
            form, alpha, tau = validation.best(alphas, taus, control.part(4, 6, 10))
            errors = validation.errors
    return Field(
        {kind: tally.link() for kind, tally in tallies.items()},
        arrows,
        forms[form].tally.link(),
        alpha,
        tau,
        errors,
        space,
        summary if form == "summary" else None,
        own.support(),
        _thinned(seen.support(), rng),
    )


@dataclass(frozen=True, eq=False)
class _Training:
    split: Split
    hidden: Variable
    present: Array
    rng: np.random.Generator

    @cached_property
    def targets(self) -> Floats:
        """What a belief should predict of a hidden value."""
        if self.hidden.kernel._discrete:
            cells = CellStates.cover(self.hidden.rows, self.hidden.kernel, _SCORED_LABELS)
            return np.asarray(indicators(cells.cell_of_row, cells.size).toarray())
        return embedding_targets(self.hidden.kernel, self.hidden.rows, self.rng)

    def select(self, pairs: Pairs, ridge: Ridge) -> Settings:
        """Folds are random nodes, unless rows are so wide that neighbours would leak across them.

        A held-out region's marginals differ from the rest's, which inflates the ratio's loss.
        """
        if all(v.rows.width < _SUMMARISED_WIDTH or v.kernel._discrete for v in pairs.variables):
            a, b = pairs.rows.T
            owners = np.minimum(a, b) if pairs.variables[1] is self.hidden else a
            pairs = pairs._replace(folds=self.rng.permutation(owners.max() + 1)[owners] % FOLDS)
        return select(pairs, ridge, "auto", self.rng)

    def edge_pairs(self, kind: Hashable, directed: bool) -> Pairs:
        labelled, ends = self.split.labelled, self.split.graph.edges[kind]
        ends = ends[labelled[ends].all(axis=1)]
        if len(ends) == 0:
            which = "edge" if kind == ONLY_KIND else f"edge of the kind {kind!r}"
            raise ValueError(f"no {which} joins two labelled nodes, so there is nothing to learn")
        rows, folds = (np.cumsum(labelled) - 1)[ends], self.split.folds[ends[:, 0]]
        if not directed:
            rows, folds = np.concatenate([rows, rows[:, ::-1]]), np.tile(folds, 2)
        return Pairs((self.hidden, self.hidden), rows, folds)

    def leaves(
        self, observed: Variable, form: str, ridge: Ridge
    ) -> tuple[dict[str, tuple[Pairs, Settings]], Summary | None]:
        """The pairs and settings of each form of leaf that is to be tried."""
        labelled = self.split.labelled
        if (both := np.flatnonzero(labelled & self.present)).size < 2:
            raise ValueError("a field needs two labelled nodes that are not missing")
        rows = np.column_stack([np.cumsum(labelled)[both], np.cumsum(self.present)[both]]) - 1
        if observed.rows.width > 1:
            targets = replace(self, rng=np.random.default_rng(0)).targets
            observed = with_learnt_metric(observed, rows[:, 1], targets[rows[:, 0]])
        pairs = Pairs((self.hidden, observed), rows, self.split.folds[both])
        leaves = {"kernel": (pairs, self.select(pairs, ridge))}
        wide = observed.rows.width >= _SUMMARISED_WIDTH and not observed.textual
        if form == "kernel" or (form == "auto" and not (wide and np.ptp(pairs.folds) > 0)):
            return leaves, None
        summary, predicted = self._summarise(pairs, leaves["kernel"][1])
        pairs = pairs._replace(variables=(self.hidden, Variable.of(predicted, None, "", self.rng)))
        summarised = {"summary": (pairs, self.select(pairs, ridge))}
        return (leaves | summarised if form == "auto" else summarised), summary

    def _summarise(self, pairs: Pairs, settings: Settings) -> tuple[Summary, Sample]:
        """The better of a linear and a kernel regression, and its held-out predictions."""
        hidden, observed = (variable.rows for variable in pairs.variables)
        plain = _numeric(hidden) and hidden.width <= 16 and not self.hidden.kernel._discrete
        targets = (hidden.dense() if plain else self.targets)[pairs.rows[:, 0]]
        if plain:
            spreads = deviations(targets)
            targets = targets / np.where(spreads > 0, spreads, 1)
        linear = _numeric(observed) and observed.width <= _LINEAR_WIDTH
        bases = [None, settings.bases[1]] if linear else [settings.bases[1]]
        rows = pairs.end(1)
        fits = (fit_summary(rows, targets, pairs.folds, basis, self.rng) for basis in bases)
        _, summary, by_fold = min(fits, key=lambda fit: fit[0])
        folds = self.split.folds[self.present]
        predicted = np.empty((len(observed), targets.shape[1]))
        for fold in np.unique(folds).tolist():
            own = np.flatnonzero(folds == fold)
            predicted[own] = by_fold.get(fold, summary)(observed.take(own)).values
        return summary, Sample(predicted, "the summary")

    def states(
        self, form: str, most: int | None, edges: Mapping[Hashable, Settings], leaf: Settings
    ) -> States:
        rows, kernel = self.hidden.rows, self.hidden.kernel
        default = _MOST_LABELS if kernel._discrete else 64 if rows.width == 1 else 200
        most = default if most is None else min(_checks.count(most, "states"), len(rows))
        require_memory(64 * most**2, f"states={most}", "lower it")
        if form == "cells":
            return CellStates.cover(rows, kernel, most).without_rare_cells()
        # A node multiplies its likelihood by a message from each neighbour.
        graph, factors = self.split.graph, [leaf.bases[0].kernel]
        for kind, settings in edges.items():
            degree = np.clip(round(2 * len(graph.edges[kind]) / graph.nodes), 1, 8)
            factors += [settings.bases[0].kernel] * degree
        return PivotStates.factorise(rows, kernel, Product.of(*factors), most, self.rng)


def _numeric(rows: Sample) -> bool:
    return not rows.sparse and not rows.has_labels


def _thinned(support: Support, rng: np.random.Generator) -> Support:
    """A subsample that suffices to detect outliers, with a row for each label."""
    rows = support.x
    kept = [rng.permutation(len(rows))[: max(int(_SUPPORT_VALUES / max(rows.depth, 16)), 2000)]]
    if support.kernel is not None and support.kernel._discrete and not rows.sparse:
        kept = [np.unique(rows.values, axis=0, return_index=True)[1]]
    kept += [np.unique(rows.values[:, j], return_index=True)[1] for j in support.categories]
    return replace(support, x=rows.take(np.unique(np.concatenate(kept))))


def _exponents(exponent: Any, name: str, candidates: Sequence[Any]) -> Sequence[Any]:
    if isinstance(exponent, str):
        _checks.one_of(exponent, name, ["auto", *(c for c in candidates if isinstance(c, str))])
        return candidates if exponent == "auto" else [exponent]
    if not 0 <= _checks.number(exponent, name) <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {exponent}")
    return [float(exponent)]


def _kernels(kernel: Any) -> Sequence[Kernel | None]:
    if isinstance(kernel, Mapping) and set(kernel) <= {"hidden", "observed"}:
        return kernel.get("hidden"), kernel.get("observed")
    if isinstance(kernel, (tuple, list)) and len(kernel) == 2:
        return kernel
    if kernel is None or isinstance(kernel, Kernel):
        return kernel, kernel
    raise TypeError(
        "kernels must be one kernel, a pair, or a mapping from 'hidden' and 'observed', not "
        f"{kernel!r:.100}"
    )


def _directed(directed: Any, kinds: Collection[Hashable]) -> frozenset[Hashable]:
    if not kinds or "leaf" in kinds:
        raise ValueError("edges must have at least one kind, and none named 'leaf'")
    if isinstance(directed, bool) or directed is None:
        return frozenset(kinds if directed else ())
    named = (
        [directed]
        if isinstance(directed, str) or not isinstance(directed, Collection)
        else directed
    )
    _require_kinds(named, kinds, "directed")
    return frozenset(named)


def _ridges(ridge: Ridge | Mapping[Hashable, Ridge], graph: Graph) -> dict[Hashable, Ridge]:
    names = [*graph.edges, "leaf"]
    if not isinstance(ridge, Mapping):
        return dict.fromkeys(names, check_ridge(ridge))
    _require_kinds(ridge, names, "ridge")
    return {name: check_ridge(ridge.get(name, "auto")) for name in names}


def _require_kinds(named: Collection[Hashable], kinds: Collection[Hashable], where: str) -> None:
    for kind in named:
        if kind not in kinds:
            raise ValueError(
                f"{where} names {kind!r}, an unknown kind of edge: there are {list(kinds)}"
            )
