"""Which columns differ between two samples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from .._notes import keeps_notes
from .._types import Data, Floats, NanPolicy, Seed
from ..kernels import Kernel
from ..lowrank.basis import COLUMN_RANK, COLUMN_TOL, Basis, factorise
from ..runtime import Control, draw_seed
from ..samples import Block, Sample, read_matched, require_rows, subsample
from ..testing.defaults import column_kernel
from ..testing.designs import read_splits
from ..testing.pvalues import Resampled, check_resamples
from ..testing.result import omission_notes
from ..testing.screening import Screening
from ..testing.series import BlockLength
from ..testing.survey import Survey, survey
from .binned import Bins, add_bin_sums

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
    nan_policy: NanPolicy = "raise",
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
    samples = read_matched(nan_policy, x=x, y=y)
    require_rows(samples, 2, "the test")
    m, n = map(len, samples)
    n_resamples = check_resamples(
        n_resamples, min(m + n, _MOST_UNBINNED) / 8 + 48 * samples[0].width
    )
    design = read_splits(samples, groups, strata, block_length)
    rng = np.random.default_rng(rng)
    table = survey(samples, rng)
    dealt = (
        Bins.dealt(design, m, rng)
        if sum(size for size, _ in design.strata) > _MOST_UNBINNED
        else None
    )
    notes = (
        table.notes
        + omission_notes(*samples)
        + ([f"Rows were permuted in {dealt.counts.shape[1]:,} random bins."] if dealt else [])
    )
    with Control("mmd_screen", progress) as control:
        kernels, resampled = resample_columns(
            table,
            samples,
            dealt or Bins.of_units(design, m),
            n_resamples,
            draw_seed(rng),
            rng,
            control,
            kernel,
        )
    labels, kinds = [table.rows.title(j) for j in kernels], [table.kinds[j] for j in kernels]
    return Screening._of(
        resampled, labels, list(kernels.values()), kinds, "unbiased MMD²", design, notes
    )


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

    def features() -> Iterator[Floats]:
        for done in range(0, len(kernels), step):
            bases = {
                j: factorise(
                    kernels[j], rows.column_alone(j), rank=COLUMN_RANK, tol=COLUMN_TOL, rng=rng
                ).basis
                for j in table.tested[done : done + step]
            }
            sums = samples[0].host.accumulate(
                partial(_add_columns, bases, bins),
                samples,
                [(1, len(sizes), basis.rank) for basis in bases.values()],
                control.part(done, len(bases), len(kernels)),
            )
            for basis, (own,) in zip(bases.values(), sums, strict=True):
                yield basis.solve(own / sizes[:, None])

    return kernels, bins.resample(features(), n_resamples, seed)


def _add_columns(
    bases: dict[int, Basis], bins: Bins, block: Block, sums: list[Floats], control: Control
) -> None:
    rows, bin_of_row = block.rows.by_columns(), bins.of(block)
    for done, (j, basis) in enumerate(bases.items()):
        stage = control.part(done, 1, len(bases))
        add_bin_sums(
            [basis.kernel], basis.points, rows.column_alone(j), bin_of_row, sums[done], stage
        )
