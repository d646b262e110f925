"""The models of z that a regression may choose from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...._kernels import Kernel
from ...._kernels.base import Product, Sum, columns_read
from ...._kernels.defaults import Scalable, beside_flags, column_kernel
from ...._kernels.dot import Linear
from ...._kernels.radial import Delta, Gaussian, Hamming, Matern
from ...._linalg import spans
from ...._lowrank.basis import factorise
from ...._regression import transforms
from ...._regression.metric import with_learnt_metric
from ...._regression.residuals import GroupedModel, Model, Residuals, Term, regress
from ...._regression.stretching import stretched
from ...._regression.tuning import tuning_rows
from ...._regression.variable import Variable
from ...._runtime import Control, require_memory
from ...._samples import Column, Sample
from ...._samples.kinds import NUMERIC, infer_kinds
from ...._types import Floats, Integers
from ...designs import Shuffles
from ...study import Study
from .flips import Flips

_MOST_CURVED = 50  # columns that get a curve each
_MOST_SCORED = 10
_LUMPY = 0.05  # mean square from the normal scores
_AXES = 16
_FEWEST_WEIGHED, _FEWEST_ROWS_TO_WEIGH = 8, 100
_ROWS_A_PAIR = 15  # of columns, whose interaction a fit may have to learn
_FEWEST_WORDS = 3  # of a text
_CURVES = Gaussian(2.0), Gaussian(0.8), Gaussian(0.25), Matern(2.5, 1.5), Matern(0.5, 2.0)
#: A weak effect may go unnoticed and still bias the test. Under these weights and this ridge,
#: every fit removes the labels' means and a linear trend.
_LABEL_WEIGHT, _LINEAR_WEIGHT, _MOST_RIDGE = 400.0, 9.0, 100.0

#: A kernel, and z in the coordinates that it reads.
_View = tuple[Kernel, Sample]


@dataclass(frozen=True)
class Confounders:
    """The models that are open to each regression on z, and z as they read it."""

    rows: Sample
    #: Whether the rows hold only labels, and numbers on a common scale.
    scaled: bool
    #: One smooth kernel on those rows.
    kernel: Kernel
    models: list[Model]
    #: The columns that are read.
    read: list[int]
    #: The columns of labels that have more of them than the rank.
    crowded: list[int]

    def residuals(self, blocks: Sequence[Floats], control: Control) -> list[Residuals]:
        if not blocks:
            return []
        joined = regress(self.models, np.hstack(blocks), control)
        return [joined[span] for span in spans(block.shape[1] for block in blocks)]

    def coordinates(self, rng: np.random.Generator) -> Floats:
        """Points whose distances follow those of the rows."""
        rows = self.rows
        if not self.scaled:
            return factorise(self.kernel, rows, rank=_AXES, tol=1e-6, rng=rng).factor
        # Each label is a random point, far from the others.
        columns = [
            values
            if (levels := rows.column(j).levels) is None
            else rng.normal(0, 100, len(levels))[values.astype(np.intp)]
            for j, values in zip(self.read, rows.values.T[self.read], strict=True)
        ]
        return np.column_stack(columns)


@dataclass(frozen=True)
class Conditioning:
    """What the user asked to condition on, and how."""

    z: Sample
    kernel: Kernel | None
    #: For each row, numbered in random order. None if the rows are independent.
    groups: Integers | None
    rank: int
    rng: np.random.Generator

    @classmethod
    def of(cls, study: Study[Shuffles]) -> Conditioning:
        z, design, rng = study.given, study.design, study.rng
        kernel, rank = study.options.kernel_given, study.options.rank
        assert z is not None
        rank = min(rank or (256 if len(z) <= 4000 else 400), len(z))  # more rows show more bias
        require_memory(400 * rank**2, f"rank={rank}", "lower it")
        if z.sparse and z.width <= _MOST_CURVED:
            z = replace(z, values=z.dense())
        groups = None
        if design.description:
            sizes, groups = np.diff(design.unit_starts), np.empty(len(z), np.int64)
            groups[design.rows] = np.repeat(rng.permutation(len(sizes)), sizes)
        if kernel is not None:
            kernel = beside_flags(kernel, z)
        return cls(z, kernel, groups, rank, rng)

    def flips(self, count: int) -> Flips:
        return Flips.of(len(self.z), self.groups, count, self.rng)

    def on_rows(self, rows: Integers) -> Conditioning:
        groups = self.groups
        groups = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        return replace(self, z=self.z.take(rows), groups=groups)

    def confounders(self, leads: Sequence[Floats], control: Control) -> Confounders:
        """Each of the `leads` adds a model, stretched along the directions that it follows."""
        z = self.z
        if self.kernel is None and not z.sparse:
            return self._default(leads, control)
        if self.kernel is None:
            family = Scalable.of(infer_kinds([z], self.rng), False, self.rng)
            kernels = [family.at(0.7), family.at(2), Linear()]
        else:
            kernels = [self.kernel._resolve_on([z])]
        kernels = [kernel._centred([z]) for kernel in kernels]
        models = [self._model([self._term(kernel, z)], math.inf) for kernel in kernels]
        return Confounders(z, False, kernels[0], models, columns_read(kernels, z), [])

    def _default(self, leads: Sequence[Floats], control: Control) -> Confounders:
        table = infer_kinds([self.z], self.rng)
        # Short strings are labels, however many. As texts, their means would not be removed.
        kinds = [
            "category" if k == "text" and _is_short(self.z.column(j)) else k
            for j, k in enumerate(table.kinds)
        ]
        table = replace(table, kinds=kinds)
        columns = _Columns(self.z, table.positions(*NUMERIC), table.positions("category"))
        texts = [column_kernel(table, j).on(j) for j in table.positions("text")]
        labels = [(_LABEL_WEIGHT * Delta().on(j), self.z) for j in columns.labels]
        views = [*labels, *((text, self.z) for text in texts), *columns.lines()]
        common = [self._term(*view) for view in views]
        views = columns.curves() + columns.stretched(leads, self.rng)
        views += columns.learnt(leads)
        models = [self._model(common, _MOST_RIDGE)]
        for done, view in enumerate(views):
            models.append(self._model([*common, self._term(*view)], _MOST_RIDGE))
            control.poll((done + 1) / len(views))
        crowded = [j for j in columns.labels if len(np.unique(self.z.values[:, j])) > self.rank]
        kernel = Sum.of(*columns.joint(Gaussian(columns.reach)), *texts)
        return Confounders(columns.smooth, not texts, kernel, models, table.tested, crowded)

    def _term(self, kernel: Kernel, rows: Sample) -> Term:
        return Term.of(kernel, rows, self.rank, self.rng)

    def _model(self, terms: Sequence[Term], most_ridge: float) -> Model:
        if self.groups is None:
            return Model(terms, most_ridge)
        return GroupedModel(terms, most_ridge, self.groups)


def rows_needed(columns: int) -> int:
    return _ROWS_A_PAIR * columns * (columns - 1) // 2


def _is_short(column: Column) -> bool:
    assert column.levels is not None
    words = [len(str(label).split()) for label in column.levels[:1000]]
    return bool(np.mean(words) < _FEWEST_WORDS)


class _Columns:
    """The numbers and labels of z, and the default kernels on them."""

    def __init__(self, z: Sample, numbers: list[int], labels: list[int]) -> None:
        control = Control()  # keeps the call's bar drawn between columns
        self._z, self._numbers, self.labels = z, numbers, labels
        self._raw = [transforms.raw(z.dense_column(j)) for j, _ in control.each(numbers)]
        self._smooth = [transforms.warped(raw) for raw, _ in control.each(self._raw)]
        self._changed = [
            raw for raw, new in zip(self._raw, self._smooth, strict=True) if (raw != new).any()
        ]
        scored = self._raw if len(numbers) <= _MOST_SCORED else []
        self._scores = [transforms.normal_scores(raw) for raw, _ in control.each(scored)]
        self.smooth = self._with_numbers(self._smooth)
        #: The root mean square distance from the centre.
        self.reach = math.sqrt(len(numbers) or 1)

    def lines(self) -> list[_View]:
        """A linear trend in every scale of every number."""
        if not (d := len(self._numbers)):
            return []
        scales = np.column_stack([*self._smooth, *self._changed, *self._scores])
        return [
            (_LINEAR_WEIGHT / d * Linear(), Sample(transforms.standardised(scales), self._z.name))
        ]

    def curves(self) -> list[_View]:
        """Sums of a curve for each number, from smooth to rough, and functions of all columns."""
        smooth: list[Kernel] = []
        raw: list[Kernel] = []
        if 0 < len(self._numbers) <= _MOST_CURVED:
            smooth += map(self._additive, _CURVES)
            raw += [self._additive(Matern(2.5, 1.5))]
        if len(self._numbers) + len(self.labels) > 1:
            wide, narrow = 2 * self.reach, 0.8 * self.reach
            for kernel in (Gaussian(wide), Gaussian(narrow), Matern(1.5, wide)):
                smooth += self.joint(kernel)
            raw += self.joint(Gaussian(1.5 * self.reach))
        views = [(kernel, self.smooth) for kernel in dict.fromkeys(smooth)]
        if self._changed:
            unwarped = self._with_numbers(self._raw)
            views += [(kernel, unwarped) for kernel in raw]
        # Ranks resolve what no warp spreads out, such as clusters and spikes.
        misfits = (np.mean((a - b) ** 2) for a, b in zip(self._scores, self._smooth, strict=False))
        if self._scores and (self._changed or max(misfits) > _LUMPY):
            ranked = self._with_numbers(self._scores)
            views += [(self._additive(kernel), ranked) for kernel in _CURVES[-2:]]
        return views

    def stretched(self, leads: Sequence[Floats], rng: np.random.Generator) -> list[_View]:
        if not 1 < len(self._numbers) <= _MOST_CURVED:
            return []
        rows = tuning_rows(len(self._z), None, rng)
        numbers = Variable.of(Sample(np.column_stack(self._smooth), self._z.name), None, "", rng)
        views = []
        for targets in leads:
            moved = stretched(numbers, rows, targets[rows], rng)
            assert isinstance(moved.family, Scalable)
            values = self._with_numbers(list(moved.rows.values.T / moved.family.median))
            views += [(kernel, values) for kernel in self.joint(Matern(2.5, 1.5))]
        return views

    def learnt(self, leads: Sequence[Floats]) -> list[_View]:
        """Where rows are too few for every pair of numbers, a metric may find those that count."""
        n, d = len(self._z), len(self._numbers)
        if not (leads and d >= _FEWEST_WEIGHED and _FEWEST_ROWS_TO_WEIGH <= n < rows_needed(d)):
            return []
        rows = Sample(np.column_stack(self._smooth), self._z.name)
        plain = Variable.of(rows, None, "", np.random.default_rng(0))
        found = (with_learnt_metric(plain, np.arange(len(rows)), targets) for targets in leads)
        return [(own.kernel, rows) for own in found if own is not plain]

    def joint(self, kernel: Kernel) -> list[Kernel]:
        """The kernel on all numbers, times one on all labels. Nothing, if there are neither."""
        parts = (kernel, self._numbers), (Hamming(2.0), self.labels)
        factors = [part.on(columns) for part, columns in parts if columns]
        return [Product.of(*factors)] if factors else []

    def _additive(self, kernel: Kernel) -> Kernel:
        return Sum.of(*(kernel.on(j) for j in self._numbers)) * (1 / len(self._numbers))

    def _with_numbers(self, columns: Sequence[Floats]) -> Sample:
        return transforms.with_columns(self._z, self._numbers, columns)
