"""Which columns depend on a target, or on each other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._notes import keeps_notes
from .._types import Data, Floats, NanPolicy, Seed
from ..kernels import Kernel, check_kernel
from ..runtime import Control, draw_seed, require_memory
from ..samples import read_paired, require_rows
from ..testing.defaults import Scalable, column_kernel
from ..testing.designs import Shuffles, read_shuffles
from ..testing.pvalues import Resampled, check_resamples
from ..testing.result import omission_notes
from ..testing.screening import Screening
from ..testing.series import BlockLength
from ..testing.survey import survey
from .features import centred_features, resample_features

_SCALE = 0.5  # of a column's interquartile range, or of the target's median distance


@keeps_notes
def hsic_screen(
    x: Data,
    y: Data = None,
    *,
    kernel: Kernel | None = None,
    kernel_y: Kernel | None = None,
    groups: Data = None,
    strata: Data = None,
    block_length: BlockLength = None,
    n_resamples: int = 999,
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> Screening:
    """Test each column of `x` for dependence on `y` or on each other, with adjusted p-values.

    The statistic is the biased HSIC on each kernel's leading features (to 0.1% of its trace, and at
    most 64), which are made once. The cost is O(n · d · B) with a target and O(n · d² · B) without.

    Parameters
    ----------
    x : sample
    y : sample, optional
        The target, of any width. Without it, all pairs of columns of `x` are tested.
    kernel : Kernel, optional
        For each column alone, which resolves its own bandwidth. By default a numeric column gets a
        Gaussian of half its interquartile range, a category `Delta` and a text `Spectrum`.
    kernel_y : Kernel, optional
        For the target. The default is `kernel`, or else one that suits its columns.
    groups, strata, block_length, n_resamples, rng, nan_policy, progress
        As for `hsic_test`.

    Returns
    -------
    Screening

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 5))
    >>> mm.hsic_screen(x, x[:, 3] ** 2, rng=0).significant()
    [3]
    >>> mm.hsic_screen(np.c_[x, np.abs(x[:, 1])], rng=0).significant()
    [(1, 5)]
    """
    rows, *target = read_paired(nan_policy, "screening", x=x, **({} if y is None else {"y": y}))
    require_rows([rows], 2, "screening")
    n_resamples = check_resamples(n_resamples, 48 * (rows.width if target else rows.width**2 / 2))
    design = read_shuffles(rows, target[0] if target else None, groups, strata, block_length)
    rng = np.random.default_rng(rng)
    table = survey([rows], rng)
    rows = rows.by_columns()
    kernels = [column_kernel(table, j, _SCALE, chosen=kernel) for j in table.tested]
    notes = table.notes + omission_notes(rows)
    labels, kinds = [rows.title(j) for j in table.tested], [table.kinds[j] for j in table.tested]
    features = (
        centred_features(k, rows.column_alone(j), design, rng)
        for j, k in zip(table.tested, kernels, strict=True)
    )

    with Control("hsic_screen", progress) as control:
        if target:
            chosen = kernel if kernel_y is None else check_kernel(kernel_y, "kernel_y")
            kernel_y = (
                chosen._resolve_on(target)
                if chosen
                else Scalable.of(survey(target, rng), True, rng).at(_SCALE)
            )
            other = centred_features(kernel_y, target[0], design, rng)
            resampled = resample_features(
                features, len(kernels), other, design, n_resamples, draw_seed(rng), control
            )
            return Screening._of(
                resampled,
                labels,
                [(k, kernel_y) for k in kernels],
                kinds,
                "biased HSIC",
                design,
                notes,
            )
        if len(kernels) < 2:
            raise ValueError("screening all pairs needs two columns of x, or else pass y")
        require_memory(
            8 * 16 * len(rows) * len(kernels),
            "screening all pairs of these columns",
            "take fewer rows or columns",
        )
        resampled = Resampled.stack(
            list(_resample_pairs(list(features), design, n_resamples, rng, control))
        )
    pairs = [(i, j) for j in range(len(kernels)) for i in range(j)]
    note = "Each pair's p-value is exact. The adjustment across pairs holds as the rows grow."
    by_pair: list[Any] = [[(of[i], of[j]) for i, j in pairs] for of in (labels, kernels, kinds)]
    return Screening._of(
        resampled, by_pair[0], by_pair[1], by_pair[2], "biased HSIC", design, [*notes, note]
    )


def _resample_pairs(
    features: list[Floats],
    design: Shuffles,
    n_resamples: int,
    rng: np.random.Generator,
    control: Control,
) -> Iterator[Resampled]:
    """Each column, under permutations of its own, against all those before it."""
    pairs = len(features) * (len(features) - 1) // 2
    for j in range(1, len(features)):
        stage = control.part(j * (j - 1) // 2, j, pairs)
        yield resample_features(
            features[:j], j, features[j], design, n_resamples, draw_seed(rng), stage
        )
