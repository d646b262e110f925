"""Which columns depend on a target, or on each other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._notes import keeps_notes, note
from .._types import Data, Floats, GapPolicy, Seed
from ..kernels import Kernel, check_kernel
from ..kernels.base import Sum
from ..matrices import warn_of_distances
from ..runtime import Control, draw_seed, require_memory
from ..samples import Sample
from ..testing.defaults import Scalable, column_kernel
from ..testing.designs import Shuffles, Structure
from ..testing.gaps import flag_kernels, without_flags
from ..testing.pvalues import Resampled, check_resamples
from ..testing.reading import Argument, given_argument, read_variables
from ..testing.screening import Screening
from ..testing.series import BlockLength
from ..testing.survey import survey
from .conditional import ConditionalScreen, Conditioning, Tested
from .features import centred_features, resample_features
from .methods import estimator_of

_SCALE = 0.5  # of a column's interquartile range, or of the target's median distance


@keeps_notes
def hsic_screen(
    x: Data,
    y: Data = None,
    *,
    given: Data = None,
    kernel: Kernel | None = None,
    kernel_y: Kernel | None = None,
    kernel_given: Kernel | None = None,
    groups: Data = None,
    strata: Data = None,
    block_length: BlockLength = None,
    n_resamples: int = 999,
    rng: Seed = None,
    nan_policy: GapPolicy = "raise",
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
    given : sample, optional
        Paired rows to condition on. Each column then gets the conditional test of `hsic_test`,
        with one statistic, on models of `given` that are made once.
    kernel : Kernel, optional
        For each column alone, which resolves its own bandwidth. By default a numeric column gets a
        Gaussian of half its interquartile range, a category `Delta` and a text `Spectrum`.
    kernel_y : Kernel, optional
        For the target. The default is `kernel`, or else one that suits its columns.
    kernel_given, groups, strata, block_length, n_resamples, rng, nan_policy, progress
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
    >>> proxy, target = x[:, 0] + x[:, 3] / 2, x[:, 0] + x[:, 4] / 2
    >>> mm.hsic_screen(np.c_[proxy, x[:, 4]], target, given=x[:, 0], rng=0).significant()
    [1]
    """
    of_y, name = (kernel, "kernel") if kernel_y is None else (kernel_y, "kernel_y")
    chosen = None if of_y is None else [check_kernel(of_y, name)]
    arguments = {"x": Argument(x, None)} | ({} if y is None else {"y": Argument(y, chosen)})
    arguments |= given_argument(given, kernel_given)
    rng, structure = np.random.default_rng(rng), Structure(groups, strata, block_length)
    samples, design = read_variables(arguments, "screening", structure, nan_policy, rng)
    rows = samples[0]
    n_resamples = check_resamples(
        n_resamples, 48 * (rows.width**2 / 2 if y is None else rows.width)
    )
    table = survey([rows], rng)
    rows = rows.by_columns()
    kernels = {j: column_kernel(table, j, _SCALE, chosen=kernel) for j in table.tested}
    target = None if y is None else _target(samples[1], chosen, rng)
    if target is None:
        if len(kernels) < 2:
            raise ValueError("screening all pairs needs two columns of x, or else pass y")
        require_memory(
            8 * 16 * len(rows) * len(kernels),
            "screening all pairs of these columns",
            "take fewer rows or columns",
        )

    features = (centred_features(k, rows.column_alone(j), design, rng) for j, k in kernels.items())
    with Control("hsic_screen", progress) as control:
        if given is not None:
            z = Conditioning.of(samples[-1], kernel_given, design, None, rng)
            screen = ConditionalScreen(
                rows, kernels, kernel is not None, target, z, control.part(0, 1, 3)
            )
            resampled = screen.resample(n_resamples, control.part(1, 2, 3))
        elif target is not None:
            other = centred_features(target.kernels[0], target.sample, design, rng)
            resampled = resample_features(
                features, len(kernels), other, design, n_resamples, draw_seed(rng), control
            )
        else:
            parts = _resample_pairs(list(features), design, n_resamples, rng, control)
            resampled = Resampled.stack(list(parts))
            exact = "Each pair's p-value is exact. " * design.exact
            note(f"{exact}The adjustment across pairs holds as the rows grow.")

    labels: list[Any] = [rows.title(j) for j in kernels]
    kinds: list[Any] = [table.kinds[j] for j in kernels]
    used: list[Any] = list(kernels.values())
    if target is None:
        pairs = [(i, j) for j in range(len(kernels)) for i in range(j)]
        labels, used, kinds = ([(of[i], of[j]) for i, j in pairs] for of in (labels, used, kinds))
    else:
        used = [(own, target.kernels[0]) for own in used]
    estimator = estimator_of(design, conditional=given is not None)
    return Screening._of(resampled, labels, used, kinds, estimator, design)


def _target(y: Sample, chosen: list[Kernel] | None, rng: np.random.Generator) -> Tested:
    """With one kernel."""
    if chosen is None:
        table = survey([y], rng)
        return Tested(y, [Scalable.of(table, True, rng).at(_SCALE)], table)
    own = without_flags(chosen[0], y)._resolve_on([y])
    warn_of_distances(own, [y])
    return Tested(y, [Sum.of(own, *flag_kernels(y))], None)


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
