"""`learn_tree`, and the reading of its options."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal, TypeVar

import numpy as np

from ... import _checks
from ..._kernels import Kernel
from ..._regression.tuning import Ridge, check_ridge
from ..._regression.variable import Variable
from ..._runtime import Control
from ..._samples import Sample
from ..._samples.reading import check_policy
from ..._types import Data, GapPolicy, Seed
from ..graphs import Edge, require_variable
from ..tree import Tree, by_variable
from .edges import Edges
from .reading import Samples, read_samples
from .sharing import FEWEST_EDGES, alike_edges, layout

T = TypeVar("T")

_SUMMED_WIDTH = 32  # beyond so many columns, a product of messages vanishes


def learn_tree(
    samples: Mapping[Any, Data],
    edges: Iterable[tuple[Any, Any]],
    *,
    kernels: Kernel | Mapping[Any, Kernel] | None = None,
    ridge: Ridge | Mapping[tuple[Any, Any], Ridge] = "auto",
    rank: int | Literal["auto"] | None = "auto",
    combine: Literal["product", "sum"] | Mapping[Any, str] | None = None,
    normalize: bool = True,
    shared: bool | Literal["auto"] = "auto",
    nan_policy: GapPolicy = "keep",
    rng: Seed = None,
    progress: bool | None = None,
) -> Tree:
    """Learn the messages of a tree or forest from samples (Song, Gretton and Guestrin, 2010).

    A message is a conditional mean, m(x) = E[product of the sender's other messages | x], found by
    kernel ridge regression on the edge's m pairs. Each edge's bandwidth and ridge are chosen by
    the held-out loss of its density ratio. An edge takes O(m · rank²) time for each bandwidth.

    Parameters
    ----------
    samples : mapping or data frame
        ``{variable: rows}`` drawn jointly, or ``{(a, b): (rows_a, rows_b)}`` edge by edge. Rows
        may be numbers, vectors, categories, text or sparse.
    edges : iterable of pairs
        Of variables, without a cycle. Order and repeats do not matter.
    kernels : Kernel or mapping, optional
        For all variables or for some. The default is a Gaussian on standardised columns, whose
        bandwidth is tuned. A leaf with several columns learns a metric, if that clearly predicts
        its neighbour better. Give ``Delta()`` to numbers that are labels.
    ridge : float, "auto" or mapping
        λ in K + mλI, for all edges or for some.
    rank : int, "auto" or None
        The most pivots at each end of an edge. ``"auto"`` takes up to 400, or 2,048 for text,
        labels and sparse rows, and merges close rows into 256 cells where that loses little. None
        gives the exact m × m messages, at O(m³) an edge.
    combine : {"product", "sum"} or mapping, optional
        What a hidden variable passes on: the product of its clipped messages, or 1 + Σ (m − 1).
        The sum is the default for text, sparse rows and over 32 columns, where products vanish.
    normalize : bool
        Make the regression's weights sum to one, so that the constant 1 maps to itself and beliefs
        without evidence are the marginals. False gives the messages as published.
    shared : bool or "auto"
        Whether edges share one link, learnt from 8,192 of all their pairs, each in the order of
        its edge. ``"auto"`` shares among 32 or more whose pairs look alike, unless `kernels` are
        given or `ridge` is a mapping. A chain then takes O(m) time an edge.
    nan_policy : {"keep", "omit", "raise"}
        ``"keep"`` learns each edge from the rows that have both its ends. If that is under half,
        it also tries completing the rest by expectation-maximisation. ``"omit"`` drops every row
        that has a gap.
    rng : int or numpy.random.Generator, optional
    progress : bool, optional

    Returns
    -------
    Tree

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> a, b, e, f = rng.normal(size=(4, 2000))
    >>> samples = {("x", "y"): (a, a + 0.2 * e), ("y", "z"): (b, b**2 + 0.2 * f)}
    >>> tree = mm.bp.learn_tree(samples, list(samples), rng=rng)
    >>> tree.infer({"x": [0, -1]})["z"].mean().round()
    array([0., 1.])
    """
    check_policy(nan_policy, "keep")
    read = read_samples(by_variable(samples, "samples"), edges, nan_policy)
    if rank not in ("auto", None):
        rank = _checks.count(rank, "rank (a number, 'auto' or None)")
    chosen, rules = (
        _for_each(kernels, read.rows, "kernels"),
        _for_each(combine, read.rows, "combine"),
    )
    for rule in rules.values():
        _checks.one_of(rule, "combine", ("product", "sum"))
    ridges, rng = _ridges(ridge, read.pairs), np.random.default_rng(rng)
    with Control("learn_tree", progress) as control:
        groups = []
        if isinstance(shared, str):
            _checks.one_of(shared, "shared", ("auto",))
            if (
                not (chosen or rank is None or isinstance(ridge, Mapping))
                and len(ridges) >= FEWEST_EDGES
            ):
                groups = alike_edges(read, rng, control.part(0, 1, 20))
        elif shared and ridges:
            _require_alike(read, isinstance(kernels, Mapping) or isinstance(ridge, Mapping))
            groups = [list(read.pairs)]
        fitted = Edges(read, groups, chosen, ridges, rank, rng, control.part(1, 1, 20))
        fitted.select(control.part(1, 5, 10))
        fitted.complete_gaps(control.part(6, 1, 10))
        states, links = fitted.links(normalize, control.part(7, 3, 10))
    variables = fitted.variables
    supports = {variable: variable.support() for variable in set(variables.values())}
    defaults = {variable: _default_rule(variable) for variable in supports}
    return Tree(
        links,
        {name: defaults[own] for name, own in variables.items()} | rules,
        states,
        {name: supports[own] for name, own in variables.items()},
        tuple(fitted.notes),
        frozenset(
            n for n, own in variables.items() if normalize and n not in chosen and own.textual
        ),
    )


def _require_alike(samples: Samples, differ: bool) -> None:
    if differ:
        raise ValueError("shared=True takes one kernel and one ridge, not a mapping")
    first = next(iter(samples.pairs))
    for edge in samples.pairs:
        for name, other in zip(edge, first, strict=True):
            if layout(samples.rows[name]) != layout(samples.rows[other]):
                raise ValueError(
                    f"shared=True needs the same columns at the same end of every edge, but those "
                    f"of {name!r} and {other!r} differ"
                )


def _for_each(
    setting: T | Mapping[Any, T] | None, variables: Mapping[Hashable, Sample], name: str
) -> dict[Hashable, T]:
    if not isinstance(setting, Mapping):
        return {} if setting is None else dict.fromkeys(variables, setting)
    for variable in setting:
        require_variable(variable, variables, name)
    return dict(setting)


def _ridges(ridge: Ridge | Mapping[Edge, Ridge], edges: Iterable[Edge]) -> dict[Edge, Ridge]:
    if not isinstance(ridge, Mapping):
        return dict.fromkeys(edges, check_ridge(ridge))
    ridges = {(a, b): check_ridge(ridge.get((a, b), ridge.get((b, a), "auto"))) for a, b in edges}
    for key in ridge:
        if not isinstance(key, tuple) or not (key in ridges or key[::-1] in ridges):
            raise ValueError(f"ridge names {key!r}, which is not one of the edges")
    return ridges


def _default_rule(variable: Variable) -> str:
    wide = variable.textual or variable.rows.width > _SUMMED_WIDTH
    return "sum" if wide and not variable.kernel._discrete else "product"
