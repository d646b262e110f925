"""Diagnostics on the order of the rows: serial correlation, and columns that are times."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._kernels import GramMatrix, Kernel
from .._kernels.base import columns_read
from .._linalg import midranks
from .._notes import note, warn
from .._runtime import CHUNK_VALUES, Control
from .._samples import Sample, match, pool
from .._samples.kinds import judge_column
from .._types import Array, Floats, Integers
from .pvalues import normal_tail

_FALSE_ALARMS = 0.002  # of each look at all the columns
_ROWS, _COLUMNS = 1000, 16
_FEWEST_ROWS = 10


def note_alike_neighbours(
    samples: Sequence[Sample],
    kernels: Sequence[Sequence[Kernel] | None],
    strata: Sequence[Integers | None],
    *,
    paired: bool,
) -> None:
    """Note serial correlation. Paired variables need it in two, or the test is still exact."""
    if min(map(len, samples)) < _FEWEST_ROWS:
        return
    series = [
        leading_ranks(sample, own, _ROWS, _COLUMNS, codes)
        for sample, own, codes in zip(samples, kernels, strata, strict=True)
    ]
    if paired:
        alike = sum(_alike([own]) for own in series) >= min(len(series), 2)
    else:
        alike = _alike(series, each=True)
    if alike:
        note(
            "Neighbouring rows are alike, as in a time series or a sorted table. If they are not "
            "independent, the p-value is too small: pass block_length='auto' or groups=."
        )


def neighbours_are_alike(values: Floats) -> bool:
    return _alike([leading_ranks(Sample(values, ""), None, _ROWS, _COLUMNS)])


def _alike(series: Sequence[Floats], *, each: bool = False) -> bool:
    looks = [series, *([own] for own in series if each)]
    return bool(significant(np.concatenate(list(map(lag_one_scores, looks)))).any())


def leading_ranks(
    sample: Sample,
    kernels: Sequence[Kernel] | None,
    rows: int,
    columns: int,
    stratum_of_row: Integers | None = None,
) -> Floats:
    """Standardised ranks of the first rows, in some of the columns that are read.

    Labels count as whether they are the commonest. A user's own kernel gives four columns.
    """
    if supplied := [kernel for kernel in kernels or () if kernel._supplied and kernel.resolved]:
        start = sample.head(rows)
        probes = start.take(np.linspace(0, len(start) - 1, 4).astype(np.int64))
        values = GramMatrix(supplied[0], start, probes).store(Control()).T
    else:
        read, first = columns_read(kernels, sample), np.arange(min(rows, len(sample)))
        # Very wide rows are never copied all at once.
        pieces = min(int(len(first) * sample.depth) // CHUNK_VALUES + 1, len(first))
        some = read[:: (len(read) - 1) // columns + 1]
        start = pool([sample.take(own).select(some) for own in np.array_split(first, pieces)])
        values = start.dense().T.copy()
        for column, codes in zip(start.columns, values, strict=False):
            if column.levels is not None:
                codes[:] = codes == np.bincount(codes.astype(np.intp)).argmax()
    ranks = midranks(values)
    if stratum_of_row is not None:
        codes = np.unique(stratum_of_row[: len(start)], return_inverse=True)[1]
        ranks -= [(np.bincount(codes, own) / np.bincount(codes))[codes] for own in ranks]
    ranks -= ranks.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.mean(ranks**2, axis=1))
    return np.asarray(ranks.T / np.where(spreads > 1e-9, spreads, np.inf))


def lag_one_scores(series: Sequence[Floats]) -> Floats:
    """For each column of standardised series, the standard score of its lag-one autocorrelation."""
    products = np.concatenate([own[1:] * own[:-1] for own in series])
    # Large products inflate the variance, so two adjacent outliers do not count as correlation.
    variances = len(products) + np.sum(np.maximum(np.abs(products) - 3, 0) ** 2, axis=0)
    return np.asarray((products.sum(axis=0) + len(series)) / np.sqrt(np.maximum(variances, 1)))


def significant(scores: Floats) -> Array:
    """One-sided, by Bonferroni."""
    return np.array([normal_tail(score) for score in scores]) < _FALSE_ALARMS / len(scores)


def warn_of_time_columns(samples: Sequence[Sample], kernels: Sequence[Kernel] | None) -> None:
    """Dates, or numbers that only rise, with all of one sample before all of the other."""
    first = samples[0]
    if first.sparse or min(map(len, samples)) < _FEWEST_ROWS // 2:
        return
    read = columns_read(kernels, first)
    suspects = [j for j in read if first.column(j).kind == "date"]
    if len(read) > 1 and min(map(len, samples)) >= _FEWEST_ROWS:
        suspects += _rising(samples, read)
    if not suspects:
        return
    spaced = match([_spaced(sample, 20 * _ROWS) for sample in samples])
    if kernels is None:  # `infer_kinds` warns of row numbers
        suspects = [j for j in suspects if not judge_column(pool(spaced), j)[1]]
    x, y = (sample.values[:, suspects] for sample in spaced)
    low, high = np.fmin.reduce, np.fmax.reduce  # which pass over gaps
    apart = (high(x) < low(y)) | (high(y) < low(x))
    for j in np.compress(apart, suspects).tolist():
        warn(
            f"Column {first.title(j)!r} looks like a time, and its ranges in {first.name} and "
            f"{samples[1].name} do not overlap, so it tells them apart by itself: drop it, unless "
            "that is the question."
        )


def times_in_order(rows: Sample) -> list[int]:
    """The columns of dates that rise or fall with the rows, but for a little disorder."""
    dates = [j for j, column in enumerate(rows.columns) if column.kind == "date"]
    if not dates or len(rows) < _FEWEST_ROWS:
        return []
    ranks = midranks(_spaced(rows, _ROWS).values[:, dates].T)
    ranks -= ranks.mean(axis=1, keepdims=True)
    places = np.linspace(-1, 1, ranks.shape[1])
    sizes = np.sqrt(np.sum(ranks**2, axis=1) * np.sum(places**2))
    return [j for j, r, s in zip(dates, ranks, sizes, strict=True) if abs(r @ places) > 0.95 * s]


def rows_are_alike(sample: Sample, kernels: Sequence[Kernel] | None) -> bool:
    return len(sample) >= _FEWEST_ROWS and _alike([leading_ranks(sample, kernels, _ROWS, _COLUMNS)])


def alike_amid_changes(
    sample: Sample, kernels: Sequence[Kernel] | None, changes: Sequence[int] = ()
) -> bool:
    """By the lag-one autocorrelation of ranks and their squares, centred within each stretch."""
    if len(sample) < 2 * _FEWEST_ROWS:
        return False
    ranks = leading_ranks(sample, kernels, len(sample), _COLUMNS)
    parts = np.split(np.hstack([ranks, ranks**2]), changes)
    centred = np.vstack([part - part.mean(axis=0) for part in parts])
    products = centred[1:] * centred[:-1]
    # Stretches may differ in variance, so the sum is self-normalised.
    scores = products.sum(axis=0) / np.sqrt(np.sum(products**2, axis=0) + 1e-9)
    return bool(significant(scores).any())


def _rising(samples: Sequence[Sample], read: list[int]) -> list[int]:
    """The columns of numbers that are in order in both samples, up or down."""
    some = [_spaced(sample, 16).values for sample in samples]
    ups = sum(np.sum(v[1:] > v[:-1], axis=0) for v in some)
    downs = sum(np.sum(v[1:] < v[:-1], axis=0) for v in some)
    ordered = (np.minimum(ups, downs) == 0) & (np.maximum(ups, downs) >= _FEWEST_ROWS)
    found = np.flatnonzero(ordered).tolist()
    return [j for j in found if j in read and samples[0].column(j).kind == "number"]


def _spaced(sample: Sample, rows: int) -> Sample:
    return sample.take(np.linspace(0, len(sample) - 1, min(rows, len(sample))).astype(np.int64))
