"""The two-sample test."""

from __future__ import annotations

from typing import Literal

import numpy as np

from .. import _checks
from .._native import core
from .._types import Data, NanPolicy, Seed
from ..embedding import Embedding
from ..kernels import Kernel, check_kernel
from ..kernels.encoding import Encoder
from ..runtime import Control, draw_seed
from ..samples import pool, read_matched, require_rows
from ..testing.defaults import default_kernel
from ..testing.pvalues import check_resamples, judge
from .result import TwoSampleResult


def mmd_test(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    method: Literal["auto", "permutation"] = "auto",
    n_resamples: int = 999,
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> TwoSampleResult:
    """Test whether two samples come from one distribution.

    Examples
    --------
    >>> mm.mmd_test([0.1, 0.2, 0.3], [0.4, 0.5, 0.6]).pvalue
    0.1
    """
    _checks.one_of(method, "method", ("auto", "permutation"))
    a, b = read_matched(nan_policy, x=x, y=y)
    require_rows((a, b), 2, "the test")
    m, n = len(a), len(b)
    n_resamples = check_resamples(n_resamples, (m + n) / 8 + 1024)
    rng = np.random.default_rng(rng)
    kernel = (
        default_kernel((a, b), rng)
        if kernel is None
        else check_kernel(kernel)._resolve_on((a, b), rng)
    )
    pooled = pool((a, b))
    encoder = Encoder(pooled)
    specs = [kernel._describe(encoder)]
    with Control("mmd_test", progress) as control:
        statistics, rounding, enumerated = core.mmd2_permutations(
            specs, encoder.tables[0], ([(m + n, m)], None), n_resamples, draw_seed(rng), control
        )
    _checks.no_overflow(statistics, kernel)
    verdict = judge(statistics.reshape(len(specs), -1), rounding, enumerated)
    witness = Embedding(pooled, np.repeat([1 / m, -1 / n], [m, n]), kernel)
    notes = (
        ()
        if kernel.characteristic
        else ("The kernel is not known to be characteristic: it may be blind to some differences.",)
    )
    return TwoSampleResult(
        verdict.statistic,
        verdict.pvalue,
        verdict.null_distribution,
        kernel,
        "permutation",
        "unbiased MMD²",
        enumerated,
        notes,
        (m, n),
        witness,
        pooled,
        m,
    )
