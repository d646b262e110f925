"""Whether the parts of a value fit together, given that each has its type and is sound itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._conditional.compressed import Compressed
from .._conditional.model import ConditionalEmbedding
from .._conditional.pooling import nearness_kernels
from .._conditional.problem import Problem
from .._embedding import CovarianceOperator, Embedding
from .._hypothesis.screening import Screening
from .._hypothesis.several.result import KSampleResult
from .._hypothesis.two_sample.result import TwoSampleResult
from .._kernels import Kernel
from .._kernels.defaults import _Space
from .._kernels.learnt import Learnt
from .._lowrank.basis import Basis
from .._lowrank.factorisations import _Factors
from .._regression.smoother import Smoother
from .._regression.support import Support
from .._regression.variable import Variable
from .._runtime import require_memory
from .._samples import Column, Sample
from .._samples.reading import rows_to_omit
from .._types import Array
from ..bp import Beliefs, Field, Link, Tree
from ..bp.contrast import Contrast
from ..bp.graphs import read_forest
from ..bp.refined import Refined
from ..bp.refinement import Refinement
from ..bp.states import CellStates, PivotStates, States
from ..bp.summary import Neighbours, Summary


def are_indices(values: Array | Sequence[int], size: int) -> bool:
    array = np.asarray(values)
    return bool(np.all((array >= 0) & (array < size) & (array % 1 == 0)))


def lacks_or_has(array: Array | None, *shape: int) -> bool:
    return array is None or array.shape == shape


def are_finite(*values: Array | float, least: float = -np.inf) -> bool:
    return all(np.all(np.isfinite(own) & (own >= least)) for own in map(np.float64, values))


def is_count(value: int) -> bool:
    """Such as NumPy can add to."""
    return 0 <= value < 2**62


def _is_square(matrix: Array, size: int) -> bool:
    """And stored by rows, as the core takes it."""
    return matrix.shape == (size, size) and matrix.flags.c_contiguous


def _reads(kernel: Kernel, rows: Sample) -> bool:
    """Nothing in a file bounds the width of sparse rows, so those wait until they are used."""
    if len(rows) > 0:
        rows_to_omit(rows, "raise", kernel._reads)  # only unread columns may have gaps
    if kernel.resolved and len(rows) > 0 and not rows.sparse:
        kernel._check_fits(rows)
    return kernel.resolved


def column(c: Column) -> bool:
    if c.levels is None:
        return c.kind != "category"
    return c.kind == "category" and len(set(c.levels)) == len(c.levels)


def sample(s: Sample) -> bool:
    labelled = {j: len(c.levels) for j, c in enumerate(s.columns) if c.levels is not None}
    return (
        s.width > 0
        and s.values.dtype.char in "dfbBhHiIlLqQ?"
        and len(s.columns) in (0, s.width)
        and lacks_or_has(s.origin, len(s))
        and all(are_indices(s.column_alone(j).values, size) for j, size in labelled.items())
    )


def basis(b: Basis) -> bool:
    return _is_square(b.lower, len(b.points)) and _reads(b.kernel, b.points)


def factors(f: _Factors) -> bool:
    return f._factor.shape[1] == len(f.pivots) == f.rank and are_indices(f.pivots, len(f._factor))


def learnt(k: Learnt) -> bool:
    positions = [column for column, _ in k.flags if not isinstance(column, str)]
    return bool(k.fingerprints) and are_indices(positions, k.fingerprints[0].width)


def embedding(e: Embedding) -> bool:
    return (
        len(e.weights) == len(e._sample)
        and lacks_or_has(e._sharp, len(e.weights))
        and _reads(e.kernel, e._sample)
    )


def operator(c: CovarianceOperator) -> bool:
    m, n = len(c._x), len(c._y)
    if c._x.columns or c._y.columns:  # its witness lists the columns of both
        require_memory(256 * (c._x.width + c._y.width), "so wide an operator", "it may be damaged")
    paired = m == n > 0 if c._weights is None else c._weights.shape == (m, n)
    return paired and _reads(c.kernel, c._x) and _reads(c.kernel_y, c._y)


def two_sample_result(r: TwoSampleResult) -> bool:
    scored = r._scores is None or r._scores.shape == (len(r._rows), 2)
    return 0 <= r._from_x <= len(r._rows) and scored


def k_sample_result(r: KSampleResult) -> bool:
    labels, pairs = set(r.labels), r.pairs.columns
    known = all(
        isinstance(pair, tuple) and len(pair) == 2 and labels >= set(pair) for pair in pairs
    )
    kept = r._rows is None or (
        len(r._counts) == len(labels) and r._counts.min() >= 2 and r._counts.sum() == len(r._rows)
    )
    return len(labels) == len(r.labels) == len(r.sizes) and bool(pairs) and known and bool(kept)


def screening(s: Screening) -> bool:
    entries = s.statistics, s.scores, s.pvalues, s.adjusted_pvalues, s.kernels, s.kinds
    added = [entry for entry in (s.shifts, s.directions) if entry is not None]
    return len(added) != 1 and all(len(entry) == len(s.columns) for entry in [*entries, *added])


def space(s: _Space) -> bool:
    counts = len(s.spreads) == len(s.numbers) and len(s.gaps) == len(s.categories)
    return counts and are_indices(s.numbers + s.categories, s.rows.width)


def variable(v: Variable) -> bool:
    return len(v.rows) > 0 and _reads(v.kernel, v.rows)


def problem(p: Problem) -> bool:
    return (
        len(p.x.rows) == len(p.y.rows)
        and lacks_or_has(p.importance, len(p.x.rows))
        and all(n >= 0 for n in (p.ridge, p.rank, p.seed) if isinstance(n, (int, float)))
    )


def smoother(s: Smoother) -> bool:
    return (
        _is_square(s.system, len(s.centres))
        and s.centres.width == s.x.width
        and lacks_or_has(s.importance, len(s.x))
        and _reads(s.kernel, s.x)
    )


def compressed(s: Compressed) -> bool:
    return (
        smoother(s)
        and s.basis is not None
        and s.axes.shape == (len(s.x), len(s.mean_gaps))
        and s.coefficient_gaps.shape == (s.basis.rank, len(s.mean_gaps))
        and s.column_coefficients.shape == (s.basis.rank, len(s.column_means))
    )


def _are_shares(shares: Sequence[float], spaces: int) -> bool:
    """In each space, of neighbourhoods that double in size."""
    sizes, rest = divmod(len(shares), spaces)
    return rest == 0 and sizes < 32 and are_finite(np.array(shares), least=0) and sum(shares) <= 1


def conditional(c: ConditionalEmbedding) -> bool:
    s = c._smoother
    return (
        s.x.values.shape == c._x.values.shape
        and (not c._shares or _are_shares(c._shares, len(nearness_kernels(c._problem, s))))
        and c.rank == (None if s.basis is None else s.basis.rank)
        and (not isinstance(s, Compressed) or len(s.column_means) in (0, c._y.width))
        and _reads(c.kernel, c._x)
        and _reads(c.kernel_y, c._y)
    )


def support(s: Support) -> bool:
    return (
        len(s.x) > 0
        and are_indices(s.categories, s.x.width)
        and (s.kernel is None or _reads(s.kernel, s.x))
    )


def _states(s: States) -> bool:
    return len(s.picks) > 0 and are_indices(s.picks, len(s.rows)) and _reads(s.kernel, s.rows)


def cell_states(s: CellStates) -> bool:
    return _states(s) and len(s.cell_of_row) == len(s.rows) and are_indices(s.cell_of_row, s.size)


def pivot_states(s: PivotStates) -> bool:
    return _states(s) and s.basis.points.width == s.rows.width


def link(edge: Link) -> bool:
    sizes = tuple(rank + 1 for rank in edge.ranks)
    states = [0 if spread is None else spread.shape[1] for spread in edge._spreads]
    return edge._ratio.shape == sizes and all(
        lacks_or_has(edge._gathers[to], states[1 - to], sizes[to])
        and lacks_or_has(edge._spreads[to], sizes[to], states[to])
        for to in (0, 1)
    )


def _reaches(edge: Link, to: int, states: States) -> bool:
    spread = edge._spreads[to]
    width = edge._ends[to].basis.points.width
    return spread is not None and spread.shape[1] == states.size and width == states.rows.width


def _joins(edge: Link, *ends: States) -> bool:
    return all(_reaches(edge, to, ends[to]) and edge._gathers[to] is not None for to in (0, 1))


def summary(s: Summary) -> bool:
    features = s.model.width if s.basis is None else s.basis.rank
    return len(s.centre) == len(s.coefficients) == features


def neighbours(n: Neighbours) -> bool:
    return len(n.rows) == len(n.targets) > 0 and n.count > 0


def contrast(c: Contrast) -> bool:
    return c.measure.basis is None and c.measure.coefficients.shape == (c.model.width, 1)


def refinement(r: Refinement) -> bool:
    predicts = r.predictor is None or r.predictor.width == len(r.noise)
    return predicts and r.columns.shape == (5, len(r.noise))


def refined(r: Refined) -> bool:
    return r.means.shape == (len(r.moved), len(r.noise)) and r.bounds.shape == (2, len(r.noise))


def tree(t: Tree) -> bool:
    return (
        t._states.keys() == t.combine.keys() == t._supports.keys()
        and t._texts <= t._states.keys()
        and read_forest(t.links, t._states) == list(t.links)
        and all(_joins(edge, t._states[a], t._states[b]) for (a, b), edge in t.links.items())
    )


def field(f: Field) -> bool:
    observed = f._observed_support.x.width if f._summary is None else f._summary.width
    links: Mapping[Any, Link] = f.links if f._contrast is None else f._contrast.links
    grades = None if f._contrast is None else range(len(f._contrast.cuts) + 2)
    finer = f._refinement
    return (
        len(f.links) > 0
        and all(e == "degree" or 0 <= e <= 1 for e in (f.message_exponent, f.leaf_exponent))
        and f.directed <= set(f.links)
        and all(_joins(e, f._states, f._states) for e in (*f.links.values(), *links.values()))
        and (grades is None or set(links) == {(kind, g) for kind in f.links for g in grades})
        and (finer is None or finer.stiffnesses.keys() == links.keys())
        and (finer is None or len(finer.noise) == f._states.rows.width)
        and _reaches(f.leaf_link, 0, f._states)
        and f.leaf_link._ends[1].basis.points.width == observed
    )


def beliefs(b: Beliefs) -> bool:
    nodes, values = b._known or ((), ())
    widths = [coefficients.shape[1] for _, _, coefficients in b._messages or ()]
    return (
        b._products.shape == (len(b.outside), b._states.size)
        and (b._refined is None or b._refined.means.shape == (len(b), b._states.rows.width))
        and (b._typical is None or [own.shape[1] for own in b._typical] == widths)
        and len(nodes) == len(values)
        and are_indices(nodes, len(b))
        and all(
            to in (0, 1) and coefficients.shape == (len(b), edge.ranks[to] + 1)
            for edge, to, coefficients in b._messages or ()
        )
    )
