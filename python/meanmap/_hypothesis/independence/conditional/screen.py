"""The conditional test of each column of x: against y, or against each other column."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...._regression.residuals import Residuals
from ...._runtime import CHUNK_VALUES, Control
from ...._samples import Sample
from ...._samples.gaps import gap_flags
from ...._types import Floats
from ...designs import Shuffles
from ...pvalues import Resampled, Stack, screened_at_once
from ...study import Statistics, Study
from ..base import IndependenceScreen
from . import features
from .confounders import Conditioning, Confounders
from .diagnostics import Diagnostics
from .features import Targets
from .flips import Flips
from .sides import Side, Tested, lead

#: Of a number's four features. A screen has one statistic for a column, so the simplest count most.
_EMPHASIS = np.array([1, 0.7, 0.45, 0.35])
_CHECKED = 5  # of the strongest entries
_FEWEST_ROWS = 10


class _Column(NamedTuple):
    block: Residuals
    fit: Floats


class ConditionalScreen(IndependenceScreen):
    def draw_resamples(self, study: Study[Shuffles]) -> Conditioning:
        return Conditioning.of(study)

    def statistics(
        self, study: Study[Shuffles], given: Conditioning, control: Control
    ) -> Statistics:
        columns = _ResidualColumns(study, given, control.part(0, 1, 3))
        flips = given.flips(study.options.n_resamples)
        resampled = columns.resample(flips, control.part(1, 2, 3))
        return Statistics(resampled=resampled, estimator=flips.estimator)


class _ResidualColumns:
    def __init__(self, study: Study[Shuffles], given: Conditioning, control: Control) -> None:
        table, kernels, default = study.choices[0]
        self._x, self._chosen, self._given = study.samples[0].by_columns(), not default, given
        self._kernels = dict(zip(table.tested, kernels, strict=True))
        y = Tested.of(study, 1) if len(study.samples) == 2 else None
        leads = [] if y is None else [lead(y, given.rng)]
        self._confounders = given.confounders(leads, control.part(0, 2, 3))
        self._diagnostics = Diagnostics(given, self._confounders)
        self._diagnostics.of_confounders()
        self._target = None if y is None else self._as_column(y, control.part(2, 1, 3))

    def resample(self, flips: Flips, control: Control) -> Resampled:
        stack, strongest = Stack(tallied=True), []
        for columns, other, step in self._batches(screened_at_once(flips.n_resamples), control):
            part = flips.resample([column.block for column in columns], other.block, step).tallied()
            stack.add(part)
            assert part.tally is not None
            scores = part.tally.scores
            strongest += [(s, column, other) for s, column in zip(scores, columns, strict=True)]
            strongest = sorted(strongest, key=lambda entry: -entry[0])[:_CHECKED]
        for _, column, other in strongest:
            self._diagnostics.of_residuals(column.block, other.block, [column.fit, other.fit])
        return stack.result()

    def _batches(
        self, most: int, control: Control
    ) -> Iterator[tuple[list[_Column], _Column, Control]]:
        positions = list(self._kernels)
        size = max(min(CHUNK_VALUES // (4 * len(self._x)), most), 8)
        every: list[_Column] = []
        for first in range(0, len(positions), size):
            some = positions[first : first + size]
            step = control.part(first, len(some), len(positions) * (1 + (self._target is None)))
            columns = self._columns(some, step.part(0, 4, 5))
            if self._target is None:
                every += columns
            else:
                yield columns, self._target, step.part(4, 1, 5)
        for j in range(1, len(every)):
            yield every[:j], every[j], control.part(len(every) + j, 1, 2 * len(every))

    def _columns(self, positions: Sequence[int], control: Control) -> list[_Column]:
        flags = gap_flags(self._x)
        whole = [j for j in positions if j not in flags]
        made = self._residualise(self._x, whole, self._confounders, self._diagnostics, control)
        return [made[j] if j in made else self._with_gaps(j, flags[j]) for j in positions]

    def _with_gaps(self, j: int, flag: int) -> _Column:
        """From the rows that have a value, since what fills the others does not follow z."""
        rows, n = np.flatnonzero(self._x.values[:, flag] == 0), len(self._x)
        if len(rows) < _FEWEST_ROWS:
            return _Column(Residuals(np.zeros((n, 1)), np.ones((n, 1)), np.zeros(1)), np.zeros(n))
        given = self._given.on_rows(rows)
        confounders = given.confounders([], Control())
        diagnostics = Diagnostics(given, confounders)
        own = self._residualise(self._x.take(rows), [j], confounders, diagnostics, Control())[j]
        shape = n, own.block.width
        values, shares, fit = np.zeros(shape), np.ones(shape), np.zeros(n)
        values[rows], shares[rows], fit[rows] = own.block.values, own.block.shares, own.fit
        return _Column(Residuals(values, shares, own.block.excess), fit)

    def _residualise(
        self,
        x: Sample,
        positions: Sequence[int],
        confounders: Confounders,
        diagnostics: Diagnostics,
        control: Control,
    ) -> dict[int, _Column]:
        rng = self._given.rng
        trends = features.detrend(x, positions, confounders, control.part(0, 1, 2))
        diagnostics.of_columns(x, positions, trends)
        targets = [
            Targets(features.of_kernel(self._kernels[j], x.column_alone(j), rng))
            if self._chosen
            else features.of_column(x, j, self._kernels[j], trends.get(j), rng)
            for j in positions
        ]
        blocks = features.residualise(targets, confounders, control.part(1, 1, 2))
        return {
            j: _Column(
                block if self._chosen or x.column(j).levels is not None else _emphasised(block),
                trends[j].fit if j in trends else own.values[:, 0] - block.values[:, 0],
            )
            for j, own, block in zip(positions, targets, blocks, strict=True)
        }

    def _as_column(self, y: Tested, control: Control) -> _Column:
        side = Side.of(y, self._confounders, self._diagnostics, self._given.rng, control)
        first, last = side.blocks[0], side.blocks[-1]
        if y.by_columns:
            first = _emphasised(last) if len(y.columns) == 1 else Residuals.join([first, last])
        return _Column(first, side.fits[0])


def _emphasised(block: Residuals) -> Residuals:
    return replace(block, values=block.values * _EMPHASIS[: block.width])
