"""Which columns differ between two samples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from .._notes import keeps_notes, note
from .._types import Data, Floats, GapPolicy, Seed
from ..kernels import Kernel
from ..lowrank.basis import COLUMN_RANK, COLUMN_TOL, Basis, factorise
from ..runtime import Control, draw_seed
from ..samples import Block, Sample, subsample
from ..testing.defaults import column_kernel
from ..testing.designs import Splits, Structure
from ..testing.pvalues import Resampled, check_resamples
from ..testing.reading import read_two_samples
from ..testing.screening import Screening
from ..testing.series import BlockLength
from ..testing.survey import Survey, survey
from .binned import Bins, Features, add_bin_sums

_PIVOT_ROWS = 2000
_MOST_UNBINNED = 20_000
_PASS_VALUES = 2**22  # of sums, for the columns that share a pass over the rows


@keeps_notes
def mmd_screen(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    groups: tuple[Data, Data] | None = None,
    strata: tuple[Data, Data] | None = None,
    block_length: BlockLength = None,
    n_resamples: int = 999,
    rng: Seed = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> Screening:
    """Test each column alone for a difference, with p-values adjusted for looking at them all.

    A numeric column gets a Gaussian kernel as wide as its interquartile range, a category `Delta`
    and a text `Spectrum`. The statistic is the unbiased MMD² on that kernel's leading features (to
    0.1% of its trace, and at most 64), so the cost is O((m + n) · d · B). Above 20,000 rows,
    random bins of rows are permuted, and it is O((m + n) · d).

    Parameters
    ----------
    kernel : Kernel, optional
        For each column alone, which resolves its own bandwidth, in place of those above.
    x, y, groups, strata, block_length, n_resamples, rng, nan_policy, progress
        As for `mmd_test`.

    Returns
    -------
    Screening

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> mm.mmd_screen(x, y * [1, 3, 1], rng=0)
    1 of 3 stand out at the 5% level, after 999 resamples
      column  read as  unbiased MMD²  p      adjusted p
      1       number   ...            0.001  0.001
    ...
    """
    rng = np.random.default_rng(rng)
    structure = Structure(groups, strata, block_length)
    samples, design = read_two_samples(x, y, None, structure, nan_policy, rng)
    m, n = map(len, samples)
    n_resamples = check_resamples(
        n_resamples, min(m + n, _MOST_UNBINNED) / 8 + 48 * samples[0].width
    )
    table = survey(samples, rng)
    many = sum(size for size, _ in design.strata) > _MOST_UNBINNED
    if dealt := Bins.dealt(design, m, rng) if many else None:
        note(f"Rows were permuted in {dealt.counts.shape[1]:,} random bins.")
    bins = (dealt or Bins.of_units(design, m)).studentised(design, samples, rng)
    with Control("mmd_screen", progress) as control:
        kernels, resampled = resample_columns(
            table, samples, bins, n_resamples, draw_seed(rng), rng, control, kernel
        )
    labels, kinds = [table.rows.title(j) for j in kernels], [table.kinds[j] for j in kernels]
    return Screening._of(
        resampled, labels, list(kernels.values()), kinds, estimator_of(design), design
    )


def estimator_of(design: Splits) -> str:
    return "MMD² of groups' means" if design.uneven else "unbiased MMD²"


def resample_columns(
    table: Survey,
    samples: Sequence[Sample],
    bins: Bins,
    n_resamples: int,
    seed: int,
    rng: np.random.Generator,
    control: Control,
    kernel: Kernel | None = None,
) -> tuple[dict[int, Kernel], Resampled]:
    """The kernel of each column by position, and a row of statistics for each."""
    kernels = {j: column_kernel(table, j, chosen=kernel) for j in table.tested}
    rows = subsample([table.rows], _PIVOT_ROWS, rng).by_columns()
    samples = [sample.by_columns() for sample in samples]
    sizes = bins.counts.sum(axis=0)
    step = max(_PASS_VALUES // (COLUMN_RANK * len(sizes)), 1)

    def basis_of(j: int) -> Basis:
        column = rows.column_alone(j)
        centred = kernels[j]._centred([column])
        return factorise(centred, column, rank=COLUMN_RANK, tol=COLUMN_TOL, rng=rng).basis

    def features() -> Iterator[Features]:
        for done in range(0, len(kernels), step):
            bases = {j: basis_of(j) for j in table.tested[done : done + step]}
            sums = samples[0].host.accumulate(
                partial(_add_columns, bases, bins),
                samples,
                [(1, len(sizes), basis.rank) for basis in bases.values()],
                control.part(done, len(bases), len(kernels)),
            )
            for (j, basis), (own,) in zip(bases.items(), sums, strict=True):
                yield Features(basis.solve(own / sizes[:, None]), partial(_of_column, basis, j))

    return kernels, bins.resample(features(), n_resamples, seed)


def _of_column(basis: Basis, j: int, rows: Sample) -> Floats:
    return basis.features(rows.column_alone(j))


def _add_columns(
    bases: dict[int, Basis], bins: Bins, block: Block, sums: list[Floats], control: Control
) -> None:
    rows, bin_of_row = block.rows.by_columns(), bins.of(block)
    for done, (j, basis) in enumerate(bases.items()):
        stage = control.part(done, 1, len(bases))
        add_bin_sums(
            [basis.kernel], basis.points, rows.column_alone(j), bin_of_row, sums[done], stage
        )
