"""`learn_field`, and the reading of its arguments."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ... import _checks
from ..._kernels import Kernel
from ..._notes import warn
from ..._regression.support import Support
from ..._regression.tuning import Ridge, check_ridge
from ..._regression.variable import Variable
from ..._runtime import Control
from ..._samples import Sample, read_labels, read_some, require_rows
from ..._samples.lazy import computed_together
from ..._samples.reading import read_unchecked
from ..._types import Data, Seed
from ..field import Field
from ..graphs import ONLY_KIND, Graph, read_mask
from ..links import Tally
from ..predictions import read_predictions
from .leaves import Leaves
from .search import Search
from .split import Split
from .training import Training
from .validation import LEAF_EXPONENTS, MESSAGE_EXPONENTS

_SUPPORT_VALUES = 2**20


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
    leaf: Literal["auto", "kernel", "summary", "prediction"] = "auto",
    message_exponent: float | Literal["auto", "degree"] = "auto",
    leaf_exponent: float | Literal["auto"] = "auto",
    messages: Literal["cells", "qr"] = "cells",
    states: int | None = None,
    iterations: int = 30,
    self_training: bool = True,
    contrasts: bool = True,
    refine: bool = True,
    rng: Seed = None,
    progress: bool | None = None,
) -> Field:
    """Learn a pairwise Markov random field whose edges share templates (Song et al., 2011).

    Each node has a hidden value and an observation. An edge's potential is the density ratio
    p(a, b) / (p(a) p(b)) of its kind's pairs. Whatever is left at "auto" is chosen on held-out
    graphs, or on held-out regions of a lone one. It takes O(edges · rank²) time, and some dozen
    runs of inference on at most 45,000 nodes. The field's `notes` say what it added to this plain
    model.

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
    leaf : {"auto", "kernel", "summary", "prediction"}
        Whether the kernel reads the observation itself, or a regression's prediction of the
        hidden value from it. ``"auto"`` tries the second from two columns up. ``"prediction"``
        says that `observed` holds another model's: a probability for each class, sorted or named
        by the columns, or a value for each hidden column. Those of labelled nodes should come
        from fits that never saw them.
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
    self_training : bool
        Where labels are few and far between, learn the edges and the leaf from the unlabelled
        nodes too, by expectation-maximisation, if held-out labels then do better.
    contrasts : bool
        Let an edge's model depend on how much the observations at its ends differ, if held-out
        nodes then do better. It is not tried if both exponents are given.
    refine : bool
        Let beliefs about numbers resolve finer than a cell, and set their spread by held-out
        errors. It is not tried if both exponents are given.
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
    _checks.one_of(leaf, "leaf", ("auto", "kernel", "summary", "prediction"))
    _checks.one_of(messages, "messages", ("cells", "qr"))
    alphas = _exponents(message_exponent, "message_exponent", MESSAGE_EXPONENTS)
    taus = _exponents(leaf_exponent, "leaf_exponent", LEAF_EXPONENTS)
    iterations = _checks.count(iterations, "iterations")
    hidden, observed = computed_together({"hidden": hidden, "observed": observed}).values()
    nodes = len(every_node := read_unchecked(hidden, "hidden"))
    known = read_mask(labelled, nodes, "labelled", True)
    present = ~read_mask(missing, nodes, "missing", False)
    samples = [
        read_some(every_node, "hidden", known, "labelled"),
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
    own_kernel, seen_kernel = _kernels(kernels)
    with Control("learn_field", progress) as control:
        own = Variable.of(samples[0], own_kernel, "the kernel of hidden", rng)
        if leaf == "prediction":
            samples[1] = read_predictions(samples[1], own.rows, own.kernel)
        seen = Variable.of(samples[1], seen_kernel, "the kernel of observed", rng)
        _warn_of_absent_classes(hidden, own.rows)
        split = Split.of(graph, known, samples, labels, rng)
        training = Training(split, own, seen, present, arrows, ridges, rng)
        unlabelled = self_training and split.scarce and messages == "cells" and alphas != [0]
        tuned = len(alphas) * len(taus) > 1
        fitted = {kind: training.edge(kind, unlabelled or alphas == [0]) for kind in graph.edges}
        control.poll(0.1)
        leaves = Leaves(training, leaf)
        space = (
            training.cells(states)
            if messages == "cells"
            else training.pivots(states, {k: fit[1] for k, fit in fitted.items()}, leaves.settings)
        )
        tallies = {
            kind: Tally(*fit, (space, space), step)
            for (kind, fit), step in control.part(1, 1, 10).each(fitted.items())
        }
        search = Search(training, space, tallies, leaves, (alphas, taus), iterations)
        control.poll(0.3)
        if tuned or unlabelled or search.has_rivals:
            search.try_exponents(control.part(3, 3, 10))
        if unlabelled:
            search.try_self_training(control.part(6, 3, 10))
        elif tuned and contrasts:
            search.try_contrasts(control.part(6, 3, 10))
        if tuned and refine:
            search.try_refinement(control.part(9, 1, 10))
    return Field(
        search.links,
        arrows,
        search.leaf.link(),
        *search.choice[1:],
        search.validation.errors,
        space,
        search.leaf.regression and search.leaf.regression.whole,
        own.support(),
        Support(seen.rows.head(1), None, ())
        if leaf == "prediction" and own.kernel._discrete
        else _thinned(seen.support(), rng),
        tuple(search.notes),
        search.contrast,
        search.refinement,
        leaf == "prediction",
        search.validation.powers.get(search.choice, 1.0),
    )


def _warn_of_absent_classes(hidden: Data, labelled: Sample) -> None:
    """Only the categories of a pandas type are known to exist without a row."""
    declared = getattr(getattr(hidden, "dtype", None), "categories", None)
    if declared is not None:
        found = set(labelled.export().ravel().tolist())
        if absent := [label for label in declared if label not in found]:
            warn(f"no labelled node has the classes {absent!r:.200}, so no belief will")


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
