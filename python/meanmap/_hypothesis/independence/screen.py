"""Which columns depend on a target, or on each other."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..._kernels import Kernel
from ..._notes import note
from ..._runtime import Control
from ..._types import Data, Floats, GapPolicy, Seed
from ..designs import Shuffles
from ..driver import run
from ..options import Options
from ..pvalues import Resampled
from ..screening import Screening
from ..series import BlockLength
from ..study import Statistics, Study
from .base import IndependenceScreen, RandomShuffles
from .conditional.screen import ConditionalScreen
from .features import centred_features, resample_features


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
    options = Options(
        given=given,
        kernel=kernel,
        kernel_y=kernel_y,
        kernel_given=kernel_given,
        groups=groups,
        strata=strata,
        block_length=block_length,
        n_resamples=n_resamples,
        rng=rng,
        nan_policy=nan_policy,
        progress=progress,
    )
    return run(HsicScreen() if given is None else ConditionalScreen(), options, x, y)


class HsicScreen(IndependenceScreen):
    def statistics(
        self, study: Study[Shuffles], shuffles: RandomShuffles, control: Control
    ) -> Statistics:
        (table, kernels, _), rows = study.choices[0], study.samples[0].by_columns()
        of = partial(centred_features, design=study.design, rng=study.rng)
        features = map(of, kernels, map(rows.column_alone, table.tested))
        if len(study.samples) == 2:
            target = of(study.choices[1].kernels[0], study.samples[1])
            resampled = resample_features(features, len(kernels), target, shuffles.drawn(), control)
        else:
            resampled = Resampled.stack(list(_resample_pairs(list(features), shuffles, control)))
            exact = "Each pair's p-value is exact. " * (study.design.exact and not study.circular)
            note(f"{exact}The adjustment across pairs holds as the rows grow.")
        return Statistics(resampled=resampled, estimator=shuffles.estimator)


def _resample_pairs(
    features: list[Floats], shuffles: RandomShuffles, control: Control
) -> Iterator[Resampled]:
    """Each column, under permutations of its own, against all those before it."""
    pairs = len(features) * (len(features) - 1) // 2
    for j in range(1, len(features)):
        stage = control.part(j * (j - 1) // 2, j, pairs)
        yield resample_features(features[:j], j, features[j], shuffles.drawn(), stage)
