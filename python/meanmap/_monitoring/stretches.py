"""Binary segmentation of a series of features, by permutation tests of a multiscale scan.

The series is one of atoms: short runs of rows, which are exchangeable within a stretch. All the
stretches so far are tested together, by the largest standard score of any scale in any of them.
The search stops at the first test that does not reject, so its level bounds any false change.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._hypothesis.pvalues import Resampled
from .._linalg import contiguous
from .._native import core
from .._runtime import Control, draw_seed
from .._types import Floats

_FEWEST_ATOMS, _FEW_RESAMPLES = 4, 29
_ZOOMED_ATOMS = 64
_REFINED_ATOMS = 6  # on each side of a change, whose rows are looked at one by one


class Blocks(NamedTuple):
    #: The fewest that an atom may have.
    rows: int
    #: Of the autocorrelations: permuting atoms of l rows loses about reach / l of a sum's variance.
    reach: float = 0.0


class Series(NamedTuple):
    #: The mean features of each atom. Rows after the last whole one belong to none.
    atoms: Floats
    atom_rows: int
    blocks: Blocks
    size: int
    #: The features of the rows from one number up to another.
    of_rows: Callable[[int, int], Floats]

    def within(self, first: int, stop: int) -> tuple[int, int, Floats]:
        """The atoms between two rows, after their first row and length. Too few are cut finer."""
        length = max(self.blocks.rows, (stop - first) // _ZOOMED_ATOMS)
        if length >= self.atom_rows:
            start = -(-first // self.atom_rows)
            return (
                start * self.atom_rows,
                self.atom_rows,
                self.atoms[start : stop // self.atom_rows],
            )
        rows, count = self.of_rows(first, stop), (stop - first) // length
        return first, length, rows[: count * length].reshape(count, length, rows.shape[1]).mean(1)


class _Scan(NamedTuple):
    #: The largest standard score, for the observed order and then for each other.
    scores: Floats
    #: The rows that the observed one lies between.
    window: tuple[int, int]


def split(
    series: Series, level: float, resamples: int, rng: np.random.Generator, control: Control
) -> dict[int, float]:
    """The first row of each new stretch, in order, and its p-value."""

    def scan(first: int, stop: int, count: int = resamples, step: Control | None = None) -> _Scan:
        return _scan(series, first, stop, count, draw_seed(rng), step or Control())

    scans, found, pvalue = (
        {(0, series.size): scan(0, series.size, step=control.part(0, 1, 2))},
        {},
        0.0,
    )
    while True:
        largest = np.max([own.scores for own in scans.values()], axis=0)
        pvalue = max(pvalue, float(np.mean(largest >= largest[0] - 1e-9)))
        if pvalue > level:
            break
        first, stop = max(scans, key=lambda stretch: scans[stretch].scores[0])
        change = _locate(series, *scans.pop((first, stop)).window)
        found[change] = pvalue
        # How many changes there are is not known, so each takes less of the bar than the last.
        k = len(found) + 1
        parts = control.part(1 - 1 / k, 1 / k - 1 / (k + 1), 1).each(
            [(first, change), (change, stop)]
        )
        scans |= {own: scan(*own, step=step) for own, step in parts}
    return _settled(series, found, float(np.quantile(largest[1:], 0.5)), scan)


def _scan(
    series: Series, first: int, stop: int, resamples: int, seed: int, control: Control
) -> _Scan:
    start, length, atoms = series.within(first, stop)
    if len(atoms) < _FEWEST_ATOMS or (reach := np.ptp(atoms, axis=0).max(initial=0)) < 1e-9:
        return _Scan(np.zeros(resamples + 1), (first, stop))
    centred = contiguous((atoms - atoms.mean(axis=0)) / reach)
    largest, places = core.scan_changes(centred, len(atoms), resamples, seed, control.part(0, 3, 4))
    largest[:: resamples + 1] /= 1 + series.blocks.reach / length
    rounding = 1e-4 * largest.reshape(len(places), -1).max(axis=1)  # of float32
    scores = Resampled.of(largest, rounding, False).studentised(control.part(3, 1, 4))
    scale = int(scores[:, 0].argmax())
    low, high = np.clip(places[scale] + np.array([-1, 1]) * 2**scale, 0, len(atoms)) * length
    return _Scan(scores.max(axis=0), (start + int(low), start + int(high)))


def _settled(
    series: Series, found: dict[int, float], usual: float, scan: Callable[[int, int, int], _Scan]
) -> dict[int, float]:
    """Each change is placed anew between its neighbours, which a first window may have reached.

    One that the neighbours have made needless goes.
    """
    changes, settled = sorted(found), {}
    first = 0
    for change, stop in pairwise([*changes, series.size]):
        if len(changes) == 1 or scan(first, stop, _FEW_RESAMPLES).scores[0] > usual:
            settled[first := _locate(series, first, stop)] = found[change]
    return settled


def _locate(series: Series, first: int, stop: int) -> int:
    """The least-squares place of one step between two rows: to the atom, and then to the row."""
    start, length, atoms = series.within(first, stop)
    sums, size = np.cumsum(atoms, axis=0) * length, len(atoms) * length
    lengths = np.arange(1, len(atoms)) * length
    best = _best_step(sums[:-1], lengths, sums[-1], size)
    if length > 1:
        low, high = max(best - _REFINED_ATOMS, -1), min(best + _REFINED_ATOMS, len(atoms) - 1)
        ends = (np.array([low, high]) + 1) * length
        rows = series.of_rows(*(ends + start).tolist())[:-1]
        finer = np.cumsum(rows, axis=0) + (sums[low] if low >= 0 else 0)
        lengths = np.arange(ends[0] + 1, ends[1])
        best = _best_step(finer, lengths, sums[-1], size)
    return start + int(lengths[best])


def _best_step(sums: Floats, lengths: np.ndarray, total: Floats, size: int) -> int:
    """By the CUSUM statistic of each first part, from its sum and its length."""
    bridge = sums - lengths[:, None] / size * total
    return int(np.argmax(np.einsum("ij,ij->i", bridge, bridge) / (lengths * (size - lengths))))
