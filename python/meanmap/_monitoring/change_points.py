"""Where an ordered sample changes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _checks
from .._hypothesis.gaps import note_omissions
from .._hypothesis.order import alike_amid_changes
from .._hypothesis.series import BlockLength, block_length_amid_changes
from .._hypothesis.two_sample.features import add_bin_sums
from .._kernels import Kernel, check_kernel, reads_of
from .._linalg import covariance, eigh, product
from .._notes import collect_notes, note, warn
from .._printing import Shown, View, as_plain, with_notes
from .._runtime import CHUNK_VALUES, Control
from .._samples import Sample, require_rows, subsample
from .._samples.reading import check_policy, read_unchecked, screened
from .._types import Data, Floats, GapPolicy, Integers, Seed
from .lens import Lens
from .stretches import Blocks, Series, split

#: Of the largest variance: the ridge of a mild whitening, and the least of an axis that is kept.
_RIDGE, _LEAST_VARIANCE = 0.3, 0.01
_STUDIED_ROWS = 1000
_LEAST_RANK, _MOST_RANK = 64, 256
_FEWEST_ATOMS, _MOST_ATOMS, _ROWS_AN_ATOM = 2000, 8000, 16
#: Unasked, a series' blocks are at most so many rows, unless that would make too many blocks.
_LONGEST_UNASKED, _MOST_UNASKED = 100, 512
_JUDGED_ROWS = 4000
_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChangePoints(Shown):
    """The outcome of `change_points`. It prints as a table.

    Attributes
    ----------
    indices : ndarray of int
        The first row of each new stretch, in order. They are positions in the sample as given.
    pvalues : ndarray
        For each, the least level at which the search finds it.
    level : float
    size : int
        The rows given.
    kernel : Kernel
    block_length : int
        The fewest rows that were permuted together.
    notes : tuple of str

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=300) + 4 * (np.arange(300) >= 200)
    >>> mm.change_points(x, rng=0)
    1 change in 300 rows, at the 5% level
      first row  p
      200        0.005
    """

    indices: Integers
    pvalues: Floats
    level: float
    size: int
    kernel: Kernel
    block_length: int
    notes: tuple[str, ...]

    def stretches(self) -> list[slice]:
        """The rows of each stretch, such as for ``x[stretch]`` or ``frame.iloc[stretch]``."""
        return [slice(*ends) for ends in pairwise([0, *self.indices.tolist(), self.size])]

    def to_dict(self) -> dict[str, Any]:
        """The attributes, ready for ``json.dumps``. The kernel is text."""
        return dict(as_plain(vars(self)))

    def _view(self) -> View:
        count = len(self.indices)
        title = f"{count or 'No':} change{'s' * (count != 1)} in {self.size:,} rows"
        rows = [(str(i), f"{p:.3g}") for i, p in zip(self.indices, self.pvalues, strict=True)]
        return View(
            f"{title}, at the {100 * self.level:g}% level",
            with_notes(self.notes),
            [("first row", "p"), *rows[:_PRINTED]] * bool(count),
            f"and {count - _PRINTED:,} more: indices has them all" * (count > _PRINTED),
        )


def change_points(
    x: Data,
    *,
    level: float = 0.05,
    kernel: Kernel | None = None,
    block_length: BlockLength = None,
    n_resamples: int | None = None,
    nan_policy: GapPolicy = "keep",
    rng: Seed = None,
    progress: bool | None = None,
) -> ChangePoints:
    """Split an ordered sample into stretches that each have one distribution.

    It scans l r / (l + r) · MMD² between the l and r rows on the two sides of each place, for
    windows of every scale, on low-rank features. A permutation test says whether the largest is a
    change, and then the two parts are searched in turn. That takes O(n · rank · d) time, for a rank
    of 64 to 256, and a memory that does not grow with n. It streams memory maps.

    Parameters
    ----------
    x : sample
        Rows in their order. A column of times in that order is left out.
    level : float
        The chance of any false change.
    kernel : Kernel, optional
        The default is that of `reference`.
    block_length : int or "auto", optional
        For a time series: blocks of this many rows are permuted whole. ``"auto"`` chooses it from
        the autocorrelations. By default, if neighbouring rows are alike, there is a warning, and
        that choice is capped at 100 rows, or 1 / 512 of all if that is more.
    n_resamples : int, optional
        The default is 199, or 10 / `level` if that is more.
    nan_policy : {"keep", "omit", "raise"}
        Whether a missing value is a value, drops its row, or is an error.
    rng : int or numpy.random.Generator, optional
    progress : bool, optional
        Whether to show a bar. By default one appears after a second, if someone is watching.

    Returns
    -------
    ChangePoints

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(3000, 2))
    >>> x[1000:1800] *= 3
    >>> mm.change_points(x, rng=0).indices.round(-1)
    array([1000, 1800])
    """
    level, rng = _checks.level(level), np.random.default_rng(rng)
    resamples = max(199, math.ceil(10 / level) - 1) if n_resamples is None else n_resamples
    if 1 / (_checks.count(resamples, "n_resamples") + 1) > level or resamples > 10**6:
        raise ValueError(f"level={level:g} needs n_resamples from {1 / level - 1:.0f} to a million")
    check_policy(nan_policy, "keep")
    kernel = kernel if kernel is None else check_kernel(kernel)
    with collect_notes() as notes, Control("change_points", progress) as control:
        (rows,) = screened([read_unchecked(x, "x")], nan_policy, [reads_of(kernel)])
        require_rows([rows], 4, "a search for changes")
        note_omissions(rows)
        some = subsample([rows], _STUDIED_ROWS, rng)
        lens = Lens.fit(some, None, kernel, nan_policy, rng, control.part(0, 1, 10), stamps=note)
        some = lens.keep(some)
        blocks = _blocks(lens, rows, some, block_length, rng)
        series = _series(lens, rows, some, blocks, rng, control.part(1, 4, 10))
        found = split(series, level, resamples, rng, control.part(1, 1, 2))
    indices, pvalues = rows.row_numbers[list(found)], np.array(list(found.values()))
    indices.flags.writeable = pvalues.flags.writeable = False
    return ChangePoints(
        indices=indices,
        pvalues=pvalues,
        level=level,
        size=len(rows) + rows.omitted,
        kernel=lens.kernel.plain,
        block_length=blocks.rows,
        notes=tuple(notes),
    )


def _blocks(
    lens: Lens, rows: Sample, some: Sample, requested: BlockLength, rng: np.random.Generator
) -> Blocks:
    def read(first: int, stop: int) -> Sample:
        return lens.points(rows.take(np.arange(first, min(stop, len(rows)))))

    if requested not in (None, "auto"):
        length = _checks.count(requested, "block_length ('auto' or a number of rows)")
        if 4 * length > len(rows):
            raise ValueError(f"block_length={length} leaves fewer than four blocks of {rows.name}")
        return Blocks(length)
    start = read(0, _JUDGED_ROWS)
    kernels = None if lens.default else [lens.kernel.on(start)]
    if requested == "auto":
        return Blocks(*block_length_amid_changes(read, len(rows), kernels))
    if not alike_amid_changes(start, kernels):
        return Blocks(1)
    # Changes also make neighbours alike, but not within the stretches between them.
    head = _series(lens, rows.head(len(start)), some, Blocks(1), rng, Control())
    if not alike_amid_changes(start, kernels, list(split(head, 0.05, 99, rng, Control()))):
        return Blocks(1)
    wanted, reach = block_length_amid_changes(read, len(rows), kernels)
    length = max(min(wanted, _LONGEST_UNASKED), -(-len(rows) // _MOST_UNASKED))
    warn(
        f"Neighbouring rows are alike, as in a time series, so blocks of {length:,} rows were "
        "permuted, and shorter stretches are missed. If its memory is longer, some changes are "
        "false: pass block_length='auto'."
    )
    return Blocks(length, reach * min(_LONGEST_UNASKED / wanted, 1))


def _series(
    lens: Lens,
    rows: Sample,
    some: Sample,
    blocks: Blocks,
    rng: np.random.Generator,
    control: Control,
) -> Series:
    """On the principal axes of the features of `some` rows."""
    basis = lens.kernel.basis(some, int(np.clip(4 * some.depth, _LEAST_RANK, _MOST_RANK)), rng)
    wanted = np.clip(len(rows) // _ROWS_AN_ATOM, _FEWEST_ATOMS, _MOST_ATOMS)
    length = max(blocks.rows, -(-len(rows) // int(wanted)))
    sums = np.zeros((1, len(rows) // length, basis.rank))
    for chunk in rows.chunks(CHUNK_VALUES // 4 // math.ceil(some.depth or 1)):
        points = lens.points(rows.take(chunk))
        add_bin_sums([basis.kernel], basis.points, points, chunk // length, sums, Control())
        control.poll((chunk[-1] + 1) / len(rows))

    variances, axes = eigh(covariance(basis.features(lens.kernel.points(some))))
    largest = variances.max(initial=0)
    strong = variances >= _LEAST_VARIANCE * largest
    axes = axes[:, strong] / np.sqrt(variances[strong] + _RIDGE * largest + 1e-9)

    def of_rows(first: int, stop: int) -> Floats:
        points = lens.points(rows.take(np.arange(first, stop)))
        return product(basis.features(points), axes)

    return Series(product(basis.solve(sums[0] / length), axes), length, blocks, len(rows), of_rows)
