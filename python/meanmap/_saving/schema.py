"""Every class that a file may hold.

Tags and fields are the format. A class may move or be renamed freely. A new class is a new tag, and
a new field is `Added`. Only a change to what a release has written needs a step in `migrations`.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import fields
from typing import Any, Literal, get_type_hints

import numpy as np
from scipy.sparse import csr_array

import meanmap

from .. import bp
from .._conditional.compressed import Compressed
from .._conditional.model import ConditionalEmbedding
from .._conditional.problem import Problem
from .._embedding import CovarianceOperator, Embedding
from .._hypothesis.finding import Finding, Kind
from .._hypothesis.goodness_of_fit import GoodnessOfFitResult
from .._hypothesis.independence.joint import JointResult
from .._hypothesis.independence.result import IndependenceResult
from .._hypothesis.independence.witness import JointWitness
from .._hypothesis.screening import Screening
from .._hypothesis.several.relative import RelativeResult
from .._hypothesis.several.result import KSampleResult
from .._hypothesis.two_sample.result import TwoSampleResult
from .._kernels import Kernel
from .._kernels.base import On, Product, Scaled, Sum
from .._kernels.defaults import Scalable, _Space
from .._kernels.learnt import Curve, Learnt, Mapped, TextGaussian
from .._kernels.supplied import Custom, Precomputed
from .._kernels.text import BagOfWords, Spectrum
from .._lowrank.basis import Basis
from .._lowrank.factorisations import IncompleteCholesky, IncompleteQR
from .._regression.smoother import Smoother
from .._regression.support import Support
from .._regression.variable import Variable
from .._samples import Column, Sample
from .._samples.fingerprint import Fingerprint
from .._statistics.mmd import Estimate
from ..bp.contrast import Contrast
from ..bp.links import End
from ..bp.refined import Refined
from ..bp.refinement import Refinement
from ..bp.states import CellStates, PivotStates, States
from ..bp.summary import Neighbours, Summary
from . import monitoring, shapes
from .records import INDICES, LABELS, MASK, MATRIX, TABLE, VECTOR, Added, Record

_BANDWIDTH = float | tuple[float, ...] | Literal["median"]
_AUTO = Literal["auto"]
_EXPONENT = float | Literal["degree"]


def _of_kernel(cls: type[Any]) -> Record:
    """A public kernel's name and arguments are promised, so they serve as its tag and fields."""
    types = get_type_hints(cls, localns={"Bandwidth": _BANDWIDTH})
    tag = re.sub("(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()
    return Record(tag, cls, **{field.name: types[field.name] for field in fields(cls)})


_KERNELS = (
    Record("precomputed", Precomputed, matrix=TABLE),
    Record("sum", Sum, lambda k: k.parts, parts=tuple[Kernel, ...]),
    Record("product", Product, lambda k: k.parts, parts=tuple[Kernel, ...]),
    Record("scaled", Scaled, lambda k: 0 < k.factor < np.inf, kernel=Kernel, factor=float),
    Record("on", On, lambda k: k.columns, kernel=Kernel, columns=tuple[int | str, ...]),
    Record(
        "curve",
        Curve,
        lambda c: c.half_spread > 0 and c.knee > 0,
        **{field.name: float for field in fields(Curve)},
    ),
    Record(
        "mapped",
        Mapped,
        lambda k: k.curves and {len(k.matrix), *map(len, k.matrix)} in ({0}, {len(k.curves)}),
        kernel=Kernel,
        curves=tuple[Curve, ...],
        matrix=tuple[tuple[float, ...], ...],
    ),
    Record(
        "text_gaussian",
        TextGaussian,
        lambda k: isinstance(k.kernel, (Spectrum, BagOfWords)) and 0 < k.bandwidth < np.inf,
        kernel=Kernel,
        bandwidth=float,
    ),
    Record(
        "fingerprint",
        Fingerprint,
        lambda f: f.width > 0 and f.chance >= 0,
        width=int,
        names=tuple[Hashable, ...],
        marks=tuple[int, ...],
        chance=float,
        total=int,
    ),
    Record(
        "learnt",
        Learnt,
        shapes.learnt,
        kernel=Kernel,
        fingerprints=tuple[Fingerprint, ...],
        plain=Kernel,
        flags=tuple[tuple[int | str, str | None], ...],
    ),
)

_FACTORS = {
    "_basis": Basis,
    "_factor": MATRIX,
    "pivots": INDICES,
    "trace_error": float,
    "stopped_by": Literal["rank", "tol", "exhausted", "memory"],
}
_EMBEDDINGS = (
    Record(
        "column",
        Column,
        shapes.column,
        kind=Literal["number", "boolean", "date", "duration", "category"],
        name=Hashable,
        levels=LABELS | None,
        declared=bool,
        title=Hashable,
        zone=Added(str | None),
        merged=Added(bool),
    ),
    Record(
        "sample",
        Sample,
        shapes.sample,
        values=TABLE | csr_array,
        name=str,
        columns=tuple[Column, ...],
        origin=INDICES | None,
        omitted=int,
        flat=bool,
    ),
    Record("basis", Basis, shapes.basis, kernel=Kernel, points=Sample, lower=MATRIX),
    Record("incomplete_cholesky", IncompleteCholesky, shapes.factors, **_FACTORS),
    Record("incomplete_qr", IncompleteQR, shapes.factors, **_FACTORS),
    Record(
        "embedding",
        Embedding,
        shapes.embedding,
        _sample=Sample,
        weights=VECTOR,
        kernel=Kernel,
        _empirical=bool,
        _sharp=Added(VECTOR | None),
    ),
    Record(
        "covariance_operator",
        CovarianceOperator,
        shapes.operator,
        kernel=Kernel,
        kernel_y=Kernel,
        centered=bool,
        _x=Sample,
        _y=Sample,
        _weights=MATRIX | None,
    ),
    Record("joint_witness", JointWitness, operator=CovarianceOperator),
)

_TEST = {
    "statistic": float,
    "pvalue": float,
    "null_distribution": VECTOR,
    "kernel": Kernel,
    "n_kernels": int,
    "method": str,
    "estimator": str,
    "design": str,
    "exact": bool,
    "enumerated": bool,
    "columns": dict[Hashable, str],
    "notes": tuple[str, ...],
    "finding": Added(Finding | None),
}
_RESULTS = (
    Record(
        "finding",
        Finding,
        kind=Kind,
        columns=tuple[Hashable, ...],
        text=str,
        rows=tuple[tuple[int, ...], tuple[int, ...]],
    ),
    Record(
        "estimate",
        Estimate,
        value=float,
        standard_error=float,
        kernel=Kernel,
        sizes=tuple[int, int],
        estimator=str,
    ),
    Record(
        "two_sample_result",
        TwoSampleResult,
        shapes.two_sample_result,
        **_TEST,
        sizes=tuple[int, int],
        witness=Embedding,
        unmatched=Added(tuple[int, int]),
        _rows=Sample,
        _from_x=int,
        _scores=Added(MATRIX | None),
    ),
    Record(
        "independence_result",
        IndependenceResult,
        lambda r: len(r._rows[0]) == len(r._rows[1]),
        **_TEST,
        size=int,
        kernel_y=Kernel,
        columns_y=dict[Hashable, str],
        witness=JointWitness,
        _rows=tuple[Sample, Sample],
    ),
    Record(
        "screening",
        Screening,
        shapes.screening,
        columns=tuple[Hashable, ...],
        statistics=VECTOR,
        scores=VECTOR,
        pvalues=VECTOR,
        adjusted_pvalues=VECTOR,
        kernels=tuple[Kernel | tuple[Kernel, Kernel], ...],
        kinds=tuple[str | tuple[str, str], ...],
        estimator=str,
        design=str,
        n_resamples=int,
        notes=tuple[str, ...],
        method=Added(str),
        shifts=Added(VECTOR | None),
        directions=Added(tuple[str, ...] | None),
    ),
    Record(
        "k_sample_result",
        KSampleResult,
        shapes.k_sample_result,
        **_TEST,
        labels=tuple[Hashable, ...],
        sizes=tuple[int, ...],
        control=Hashable,
        pairs=Screening,
        _rows=Sample | None,
        _counts=INDICES,
    ),
    Record(
        "relative_result",
        RelativeResult,
        **_TEST,
        mmd2=tuple[float, float],
        standard_error=float,
        sizes=tuple[int, int, int],
    ),
    Record(
        "joint_result",
        JointResult,
        lambda r: len(r.labels) == len(r.kernels),
        **_TEST,
        labels=tuple[Hashable, ...],
        kernels=tuple[Kernel, ...],
        size=int,
    ),
    Record("goodness_of_fit_result", GoodnessOfFitResult, **_TEST, size=int),
)

_SMOOTHER = {
    "kernel": Kernel,
    "x": Sample,
    "ridge": float,
    "basis": Basis | None,
    "system": MATRIX,
    "importance": VECTOR | None,
    "inverted": bool,
}
_CONDITIONALS = (
    Record(
        "space",
        _Space,
        shapes.space,
        rows=Sample,
        numbers=list[int],
        spreads=VECTOR,
        categories=list[int],
        gaps=VECTOR,
    ),
    Record(
        "scalable",
        Scalable,
        lambda s: s.space or s.texts,
        space=_Space | None,
        median=float,
        texts=tuple[Kernel, ...],
    ),
    Record("variable", Variable, shapes.variable, rows=Sample, family=Kernel | Scalable),
    Record(
        "problem",
        Problem,
        shapes.problem,
        x=Variable,
        y=Variable,
        ridge=float | _AUTO,
        rank=int | _AUTO | None,
        seed=int,
        importance=VECTOR | None,
        squared=bool,
        kept_from=int | None,
        learns=Added(bool),
        keeps_gaps=Added(bool),
    ),
    Record("smoother", Smoother, shapes.smoother, **_SMOOTHER),
    Record(
        "compressed_smoother",
        Compressed,
        shapes.compressed,
        **_SMOOTHER,
        axes=MATRIX,
        coefficient_gaps=MATRIX,
        mean_gaps=VECTOR,
        column_coefficients=MATRIX,
        column_means=VECTOR,
    ),
    Record(
        "conditional_embedding",
        ConditionalEmbedding,
        shapes.conditional,
        kernel=Kernel,
        kernel_y=Kernel,
        ridge=float,
        rank=int | None,
        held_out_error=float | None,
        _problem=Problem,
        _smoother=Smoother,
        _power=int,
        _optimism=Added(float),
        _shares=Added(tuple[float, ...] | None),
    ),
)

_STATES = {"rows": Sample, "kernel": Kernel, "picks": INDICES}
_BY_END = tuple[MATRIX | None, MATRIX | None]
_GRAPHS = (
    Record(
        "support",
        Support,
        shapes.support,
        x=Sample,
        kernel=Kernel | None,
        categories=tuple[int, ...],
    ),
    Record(
        "cell_states", CellStates, shapes.cell_states, **_STATES, cell_of_row=INDICES, exact=bool
    ),
    Record("pivot_states", PivotStates, shapes.pivot_states, **_STATES, basis=Basis),
    Record(
        "end",
        End,
        lambda e: shapes.lacks_or_has(e.unit, e.basis.rank),
        basis=Basis,
        unit=VECTOR | None,
    ),
    Record(
        "link",
        bp.Link,
        shapes.link,
        ridges=tuple[float, float],
        _ends=tuple[End, End],
        _ratio=MATRIX,
        _gathers=_BY_END,
        _spreads=_BY_END,
    ),
    Record(
        "summary",
        Summary,
        shapes.summary,
        model=Sample,
        basis=Basis | None,
        centre=VECTOR,
        coefficients=MATRIX,
    ),
    Record(
        "neighbours",
        Neighbours,
        shapes.neighbours,
        kernel=Kernel,
        rows=Sample,
        targets=MATRIX,
        count=int,
    ),
    Record(
        "contrast",
        Contrast,
        shapes.contrast,
        model=Sample,
        measure=Summary,
        cuts=VECTOR,
        links=dict[tuple[Hashable, int], bp.Link],
    ),
    Record(
        "refinement",
        Refinement,
        shapes.refinement,
        predictor=Summary | Neighbours | None,
        columns=MATRIX,
        stiffnesses=dict[Hashable, float],
        shared_errors=bool,
        share=float,
        scale=float,
        noise=VECTOR,
    ),
    Record(
        "refined",
        Refined,
        shapes.refined,
        moved=MASK,
        means=MATRIX,
        bounds=MATRIX,
        share=float,
        scale=float,
        noise=VECTOR,
    ),
    Record(
        "tree",
        bp.Tree,
        shapes.tree,
        links=dict[tuple[Hashable, Hashable], bp.Link],
        combine=dict[Hashable, Literal["product", "sum"]],
        _states=dict[Hashable, States],
        _supports=dict[Hashable, Support],
        notes=Added(tuple[str, ...]),
        _texts=Added(frozenset[Hashable]),
    ),
    Record(
        "field",
        bp.Field,
        shapes.field,
        links=dict[Hashable, bp.Link],
        directed=frozenset[Hashable],
        leaf_link=bp.Link,
        message_exponent=_EXPONENT,
        leaf_exponent=float,
        held_out_errors=dict[tuple[str, _EXPONENT, float], float],
        _states=States,
        _summary=Summary | Neighbours | None,
        _hidden_support=Support,
        _observed_support=Support,
        notes=Added(tuple[str, ...]),
        _contrast=Added(Contrast | None),
        _refinement=Added(Refinement | None),
        _predicted=Added(bool),
        _power=Added(float),
    ),
    Record("convergence", bp.Convergence, sweeps=int, change=float, unsettled=float),
    Record(
        "beliefs",
        bp.Beliefs,
        shapes.beliefs,
        outside=MASK,
        convergence=bp.Convergence | None,
        _states=States,
        _products=MATRIX,
        _messages=list[tuple[bp.Link, int, MATRIX]] | None,
        _known=tuple[INDICES, Sample] | None,
        _refined=Added(Refined | None),
        _typical=Added(list[MATRIX] | None),
    ),
)

_LISTED = {
    r.cls: r
    for r in (*_KERNELS, *_EMBEDDINGS, *_RESULTS, *_CONDITIONALS, *_GRAPHS, *monitoring.RECORDS)
}
#: Those that need no entry above.
PLAIN_KERNELS = {
    cls: _of_kernel(cls)
    for cls in (getattr(meanmap, name) for name in meanmap.__all__)
    if isinstance(cls, type) and issubclass(cls, Kernel) and cls not in (Kernel, Custom, *_LISTED)
}
BY_CLASS = PLAIN_KERNELS | _LISTED
BY_TAG = {record.tag: record for record in BY_CLASS.values()}
