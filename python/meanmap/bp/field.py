"""Inference in a learnt Markov random field."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _checks
from .._regression.support import Support
from .._runtime import Control, require_memory
from .._samples import Sample, match, read_query, read_some
from .._samples.reading import read_unchecked
from .._types import Array, Data
from .beliefs import Beliefs
from .contrast import Contrast
from .graphs import Graph, read_mask, read_nodes
from .links import Link
from .predictions import read_predictions
from .refinement import Refinement
from .states import States
from .summary import Predictor
from .sweeps import DAMPING, Known, MessageExponent, Sweeps, likelihoods, node_exponents, propagate
from .tree import warn_of_outside


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """A pairwise Markov random field, as `learn_field` returns it. It prints what it chose.

    Attributes
    ----------
    links : dict
        The `Link` of each kind of edge. Edges that came as one array are of the kind ``"edge"``.
    directed : frozenset
        The kinds whose direction matters.
    leaf : {"kernel", "summary", "prediction"}
        How an observation is read.
    leaf_link : Link
        Between a node's hidden value and its observation, or the summary of that.
    message_exponent : float or "degree"
        α. Zero means that messages did not help.
    leaf_exponent : float
        τ.
    held_out_errors : dict
        For each (leaf, α, τ) that was tried, the squared error on held-out nodes, as a share of
        that of the marginal. Models with contrasts, or that learnt from unlabelled nodes, add that
        to the leaf's name.
    notes : tuple of str
        Whether it learnt from unlabelled nodes, and what else it added to the plain model.

    Examples
    --------
    >>> hidden = np.repeat(list("abab"), 25)
    >>> field = mm.bp.learn_field(hidden, hidden, mm.bp.grid_edges((100,)), rng=0)
    >>> field.leaf, field.links["edge"].ranks
    ('kernel', (2, 2))
    """

    links: Mapping[Hashable, Link]
    directed: frozenset[Hashable]
    leaf_link: Link
    message_exponent: MessageExponent
    leaf_exponent: float
    held_out_errors: Mapping[tuple[str, MessageExponent, float], float]
    _states: States
    _summary: Predictor | None
    _hidden_support: Support
    _observed_support: Support
    notes: tuple[str, ...] = ()
    _contrast: Contrast | None = None
    _refinement: Refinement | None = None
    #: Whether the observations are another model's predictions.
    _predicted: bool = False
    #: What the beliefs are raised to in the end.
    _power: float = 1.0

    @property
    def leaf(self) -> str:
        if self._predicted:
            return "prediction"
        return "kernel" if self._summary is None else "summary"

    def infer(
        self,
        observed: Data,
        edges: Data | Mapping[Any, Data],
        *,
        known: tuple[Data, Data] | None = None,
        missing: Data = None,
        iterations: int = 30,
        damping: float = DAMPING,
        tol: float = 1e-8,
        progress: bool | None = None,
    ) -> Beliefs:
        """The belief at every node of a graph, which need not be a training graph.

        A sweep renews each message from the last sweep's, as the conditional mean of
        likelihood^τ · Π messages^α over the sender's other neighbours. With P numbers a message, it
        takes O(edges · P²) time whatever the training rows, and O((nodes + edges) P) memory.

        Parameters
        ----------
        observed : sample
            A row for each node.
        edges : array_like of shape (edges, 2), or mapping
            As in training, with any of its kinds.
        known : pair, optional
            The numbers of the nodes whose hidden values are given, and those values.
        missing : array_like of bool, optional
            The nodes that have no observation. Their rows of `observed` may hold NaN.
        iterations : int
            The most sweeps. With none, the beliefs rest on the observations and known neighbours.
        damping : float
            The share of each old message that is kept.
        tol : float
            Stop once no message, at a peak of 1, changes by more.
        progress : bool, optional

        Returns
        -------
        Beliefs
            Its `convergence` tells how far the messages settled.

        Examples
        --------
        >>> hidden, chain = np.repeat(list("abab"), 25), mm.bp.grid_edges((100,))
        >>> field = mm.bp.learn_field(hidden, hidden, chain, message_exponent=1, rng=0)
        >>> field.infer(["b", None, "b"], chain[:2], missing=[False, True, False]).mode()
        array(['b', 'b', 'b'], dtype=object)
        """
        if not 0 <= _checks.number(damping, "damping") < 1:
            raise ValueError(f"damping must be at least 0 and below 1, not {damping}")
        if _checks.number(tol, "tol") < 0:
            raise ValueError(f"tol must not be negative, not {tol}")
        sweeps = Sweeps(_checks.count(iterations, "iterations", least=0), damping, tol)
        nodes = len(observed := read_unchecked(observed, "observed"))
        present = ~read_mask(missing, nodes, "missing", False)
        rows = read_some(observed, "observed", present, "missing")
        if self._predicted:
            rows = read_predictions(rows, self._states.rows, self._states.kernel)
        graph = Graph.read(self._by_kind(edges), nodes, self.directed)
        clamped = None if known is None else self._read_known(known, nodes)
        messages = 2 * sum(map(len, graph.edges.values()))
        require_memory(
            8 * (self._states.size + 3) * (messages + 3 * nodes),
            f"a graph of {nodes:,} nodes and {messages:,} messages",
            "learn the field with fewer states=",
        )
        outside = self._flag(rows, present, clamped)
        links: Mapping[Any, Link] = self.links
        with Control("infer", progress) as control:
            if self._contrast is not None:
                graph, links = self._contrast.graded(graph, rows, present), self._contrast.links
            read = self._summary(rows) if self._summary is not None and len(rows) > 0 else rows
            products, convergence = propagate(
                self._states,
                links,
                graph,
                likelihoods(self.leaf_link, read, present),
                self.leaf_exponent,
                node_exponents(self.message_exponent, links, graph),
                clamped,
                sweeps,
                control,
            )
            products = self._states.tempered(products, self._power)
            beliefs = Beliefs(outside, convergence, self._states, products, None, clamped)
            if (refinement := self._refinement) is None or len(rows) == 0:
                return beliefs
            predicted = read if refinement.predictor is None else refinement.predictor(rows)
            trusted = predicted.dense()[~outside[present]]
            graph = graph if sweeps.most else Graph(nodes, {})
            return refinement(beliefs, graph, trusted, present & ~outside, control)

    def _by_kind(self, edges: Data | Mapping[Any, Data]) -> Mapping[Hashable, Data]:
        if not isinstance(edges, Mapping):
            if len(self.links) > 1 and np.size(edges) > 0:
                raise ValueError(f"edges must map each kind to its array: {list(self.links)}")
            return {next(iter(self.links)): edges}
        for kind in edges:
            if kind not in self.links:
                raise ValueError(
                    f"{kind!r} is an unknown kind of edge: the field learnt {list(self.links)}"
                )
        return edges

    def _read_known(self, known: tuple[Data, Data], nodes: int) -> Known | None:
        if not isinstance(known, (tuple, list)) or len(known) != 2:
            raise TypeError("known must be a pair: the numbers of the nodes, and their values")
        indices = np.asarray(known[0])
        if indices.dtype == bool:
            indices = np.flatnonzero(read_mask(indices, nodes, "known[0]", False))
        indices = read_nodes(indices.reshape(-1), nodes, "known[0]")
        if indices.size == 0:
            return None
        model = self._states.rows
        values = match([model, read_query(known[1], "known[1]", model)])[1]
        if len(values) != len(indices):
            raise ValueError(f"known names {len(indices)} nodes, but has {len(values)} values")
        distinct, first, counts = np.unique(indices, return_index=True, return_counts=True)
        if counts.max() > 1:
            raise ValueError(f"known names node {distinct[counts.argmax()]} more than once")
        return distinct, replace(values.take(first), flat=model.flat)

    def _flag(self, rows: Sample, present: Array, known: Known | None) -> Array:
        outside = np.zeros(len(present), bool)
        if len(rows) > 0:
            outside[present] = self._observed_support.outside(rows)
        if known is not None:
            outside[known[0]] = self._hidden_support.outside(known[1])
        if outside.any():
            warn_of_outside("the evidence", outside, "nodes")
        return outside

    def __repr__(self) -> str:
        lines = [
            f"Field of {self._states.size} states, with message_exponent="
            f"{self.message_exponent!r} and leaf_exponent={self.leaf_exponent!r}",
            f"  {self.leaf} leaf: {self.leaf_link}",
        ]
        for kind, link in self.links.items():
            direction = " (directed)" if kind in self.directed else ""
            lines.append(f"  {kind!r}{direction}: {link}")
        return "\n".join([*lines, *(f"  {note}" for note in self.notes)])
