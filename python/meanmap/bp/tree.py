"""Inference in a learnt tree."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._native import core
from .._notes import warn
from .._regression.support import Support
from .._runtime import Control, require_memory
from .._samples import Sample, read_query, require_equal_rows
from .._samples.containers import columns_of
from .._samples.lazy import is_dask
from .._types import Array, Data, Floats
from .beliefs import Beliefs
from .graphs import Edge, require_variable, root
from .links import Link
from .states import States

_TYPICAL_QUERIES = 512


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A tree or forest of variables, as `learn_tree` returns it. It prints what it chose.

    Attributes
    ----------
    links : dict
        The `Link` of each edge.
    combine : dict
        For each variable, whether it passes on the ``"product"`` or the ``"sum"`` of messages.
    notes : tuple of str
        Which edges share a link, and what was learnt from rows with gaps.

    Examples
    --------
    >>> mm.bp.learn_tree({"a": list("uuvv"), "b": list("uvvv")}, [("a", "b")], ridge=0.01)
    Tree of 2 variables
      'a' – 'b': Link(kernels=(Delta(), Delta()), ridges=(0.01, 0.01), ranks=(2, 2))
    """

    links: Mapping[Edge, Link]
    combine: Mapping[Hashable, str]
    _states: Mapping[Hashable, States]
    _supports: Mapping[Hashable, Support]
    notes: tuple[str, ...] = ()
    #: The variables whose candidates are ranked by standard scores.
    _texts: frozenset[Hashable] = frozenset()

    @property
    def variables(self) -> list[Hashable]:
        """Their names."""
        return list(self._states)

    def infer(
        self, evidence: Mapping[Any, Data], *, progress: bool | None = None
    ) -> dict[Any, Beliefs]:
        """The beliefs of every variable that is not observed, from one pass up and one down.

        A query costs O(rank · P) an edge, for messages of P numbers, and keeps P numbers for each
        variable.

        Parameters
        ----------
        evidence : mapping or data frame
            Rows for any of the variables, one for each query. With none there is one query, whose
            beliefs are the marginals.
        progress : bool, optional

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x, e, f = rng.normal(size=(3, 3000))
        >>> samples = {"x": x, "left": x + e, "right": x + f}
        >>> tree = mm.bp.learn_tree(samples, [("x", "left"), ("x", "right")], rng=rng)
        >>> tree.infer({"left": [1, -1], "right": [2, 1]})["x"].mean().round(1) + 0
        array([1., 0.])
        """
        observed = self._read(evidence)
        queries = len(next(iter(observed.values()))) if observed else 1
        outside = self._flag(observed, queries)
        with Control("infer", progress) as control:
            beliefs = self._propagate(observed, outside, control)
        if observed and (texts := self._texts - observed.keys()):
            rows = {name: _spread_out(self._states[name].rows) for name in observed}
            typical = self._propagate(rows, np.zeros(_TYPICAL_QUERIES, bool), Control())
            for name in texts:
                coefficients = [own for _, _, own in typical[name]._messages or ()]
                beliefs[name] = replace(beliefs[name], _typical=coefficients or None)
        return beliefs

    def _propagate(
        self, observed: Mapping[Hashable, Sample], outside: Array, control: Control
    ) -> dict[Any, Beliefs]:
        queries = len(outside)
        hidden = dict.fromkeys(name for name in self._states if name not in observed)
        inboxes = self._inboxes(observed, queries)
        parents = root(hidden, [e for e in self.links if e[0] in hidden and e[1] in hidden])
        roots = [name for name in hidden if name not in parents]
        order = {name: n for n, name in enumerate([*roots, *parents])}

        def message(edge: Edge, to: Hashable) -> tuple[Any, Floats]:
            return self.links[edge]._transition(edge.index(to)), inboxes[to][edge]

        products = {name: np.empty((queries, self._states[name].size)) for name in order}
        nodes = []
        for name in order:
            states = self._states[name]
            family: tuple[Any, ...] = -1, None, None
            if name in parents:
                parent, edge = parents[name]
                family = order[parent], message(edge, parent), message(edge, name)
            sent = [message(e, name) for e in inboxes[name] if not observed.keys().isdisjoint(e)]
            additive = self.combine[name] == "sum"
            nodes.append((states.size, states.floor, additive, sent, *family, products[name]))
        core.propagate_tree(nodes, queries, control)
        beliefs = {}
        for name in hidden:
            incoming = [(self.links[e], e.index(name), sent) for e, sent in inboxes[name].items()]
            beliefs[name] = Beliefs(outside, None, self._states[name], products[name], incoming)
        return beliefs

    def _read(self, evidence: Mapping[Any, Data]) -> dict[Hashable, Sample]:
        observed = {}
        for name, rows in by_variable(evidence, "evidence").items():
            require_variable(name, self._states, "the evidence")
            observed[name] = read_query(rows, f"the evidence for {name!r}", self._states[name].rows)
        require_paired(observed, "a batch of queries")
        return observed

    def _flag(self, observed: Mapping[Hashable, Sample], queries: int) -> Array:
        far = {name: self._supports[name].outside(rows) for name, rows in observed.items()}
        outside = np.logical_or.reduce([np.zeros(queries, bool), *far.values()])
        if outside.any():
            names = ", ".join(repr(name) for name, flags in far.items() if flags.any())
            warn_of_outside(f"the evidence for {names:.200}", outside, "queries")
        return outside  # type: ignore[no-any-return]

    def _inboxes(
        self, observed: Mapping[Hashable, Sample], queries: int
    ) -> dict[Hashable, dict[Edge, Floats]]:
        """The coefficients of each message to a hidden variable, or room for them."""
        routes = [(e, to) for e in self.links for to in (0, 1) if e[to] not in observed]
        numbers = sum(self.links[edge].ranks[to] + 1 for edge, to in routes)
        numbers += sum(states.size for name, states in self._states.items() if name not in observed)
        require_memory(8 * queries * numbers, f"a batch of {queries:,} queries", "split it")
        inboxes: dict[Hashable, dict[Edge, Floats]] = {name: {} for name in self._states}
        for edge, to in routes:
            link, sender = self.links[edge], edge[1 - to]
            inboxes[edge[to]][edge] = (
                link._from_evidence(observed[sender], to)
                if sender in observed
                else np.empty((queries, link.ranks[to] + 1))
            )
        return inboxes

    def __repr__(self) -> str:
        lines = [f"  {a!r} – {b!r}: {link}" for (a, b), link in list(self.links.items())[:20]]
        if len(self.links) > 20:
            lines.append(f"  and {len(self.links) - 20:,} more edges")
        if summed := [name for name, rule in self.combine.items() if rule == "sum"]:
            lines.append(f"  messages are summed at {summed!r:.200}")
        return "\n".join(
            [
                f"Tree of {len(self._states):,} variables",
                *lines,
                *(f"  {note}" for note in self.notes),
            ]
        )


def _spread_out(rows: Sample) -> Sample:
    return rows.take(np.arange(_TYPICAL_QUERIES) * len(rows) // _TYPICAL_QUERIES)


def by_variable(data: Any, name: str) -> dict[Any, Data]:
    """A mapping as it is, or a data frame column by column."""
    if isinstance(data, Mapping):
        return dict(data)
    if not is_dask(data) and (columns := columns_of(data, name)) is not None:
        return columns
    if hasattr(data, "columns"):  # as Dask's frames, whose columns are each read as a sample
        return {column: data[column] for column in data.columns}
    raise TypeError(f"{name} must map each variable to its rows, not be a {type(data).__name__}")


def require_paired(samples: Mapping[Hashable, Sample], purpose: str) -> None:
    """The message names one variable of each length."""
    by_length = {len(rows): repr(name) for name, rows in reversed(list(samples.items()))}
    require_equal_rows([(name, length) for length, name in reversed(by_length.items())], purpose)


def warn_of_outside(what: str, outside: Array, units: str) -> None:
    warn(
        f"{what} lies far outside the training data, or has labels that were never seen, in "
        f"{outside.sum():,} of the {units} (the first is {outside.argmax()}); Beliefs.outside "
        "marks them"
    )
