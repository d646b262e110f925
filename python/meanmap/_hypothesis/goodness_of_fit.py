"""Whether a sample follows a density that is known up to a constant."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._bags.means import inner_products
from .._bags.ragged import Bags
from .._kernels import GramMatrix, Kernel
from .._kernels.stein import Scored
from .._linalg import product
from .._native import core
from .._notes import note, warn
from .._printing import View, brief
from .._runtime import CHUNK_VALUES, Control
from .._samples import Sample, read, require_rows
from .._samples.kinds import declared_kinds
from .._types import Data, Floats, Integers, NanPolicy, Seed
from .designs import Design
from .driver import Test, run
from .gaps import note_omissions
from .kernels import Choice, listed_kernels
from .options import Options
from .order import note_alike_neighbours, rows_are_alike
from .pvalues import Resampled, Verdict
from .result import TestResult, common_fields
from .series import BlockLength, choose_block_length
from .study import Statistics, Study

_MOST_BLOCKS, _FEWEST_BLOCKS = 512, 12
_FEWEST_ROWS = 10
_BATCH_ROWS = 30_000


def ksd_test(
    x: Data,
    *,
    score: Data,
    kernel: Kernel | Sequence[Kernel] | None = None,
    block_length: BlockLength = "auto",
    n_resamples: int = 999,
    rng: Seed = None,
    standardize: bool = True,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> GoodnessOfFitResult:
    """Test whether a sample follows a density p, from the gradients of log p alone.

    The statistic is the unbiased squared kernel Stein discrepancy, the mean over i ≠ j of

    h(x, y) = s(x)·s(y) k + s(x)·∇ᵧk + s(y)·∇ₓk + ∇ₓ·∇ᵧk, with s = ∇ log p.

    Its p-value comes from a wild bootstrap, which flips the signs of up to 512 blocks of rows. It
    takes O(n² d) time and O(n d) memory. Above 30,000 rows, only pairs within interleaved batches
    of that size are summed.

    p must be smooth and must fade at the edge of its support, so transform bounded variables
    first. No score can tell the weights of modes that lie far apart.

    Parameters
    ----------
    x : sample
        Rows of numbers, at least ten. The draws of a Markov chain must be in their order.
    score : array_like or callable
        The gradient of log p at each row, or a function that gives those from an array of all
        the rows. p needs no normalising constant.
    kernel : Kernel or sequence of Kernel, optional
        `InverseMultiquadric`, `RationalQuadratic`, `Gaussian`, `Matern` with ν > 2, or a sum of
        them. The default is the first, at the median distance. Unlike a Gaussian, it cannot be
        fooled by rows that escape to the tails.
    block_length : int, "auto" or None
        The rows of a chain that flip together. ``"auto"`` chooses it from the autocorrelations, and
        warns if the chain is too short for its memory. None declares the rows independent.
    standardize : bool
        Whether the default kernel measures each column, and its score, in units of its spread.
    n_resamples, rng, progress
        As for `mmd_test`.
    nan_policy : {"raise", "omit"}
        Whether a row of `x` with a missing value is an error or is dropped.

    Returns
    -------
    GoodnessOfFitResult

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> mm.ksd_test(x, score=lambda x: -x, rng=0).pvalue > 0.05
    True
    >>> mm.ksd_test(x, score=lambda x: 0.5 - x, rng=0).pvalue
    0.001
    """
    options = Options(
        kernel=kernel,
        block_length=block_length,
        n_resamples=n_resamples,
        rng=rng,
        standardize=standardize,
        nan_policy=nan_policy,
        progress=progress,
    )
    return run(SteinTest(), options, x, score)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GoodnessOfFitResult(TestResult):
    """A `TestResult` of a sample against a density.

    Attributes
    ----------
    size : int
        The rows used.

    Examples
    --------
    >>> x = np.random.default_rng(0).laplace(size=500)
    >>> mm.ksd_test(x, score=-x, rng=0)
    Goodness-of-fit test (KSD) of 500 rows
      verdict    The sample does not follow the density, at the 5% level.
    ...
    """

    size: int

    def _view(self) -> View:
        return self._summary(
            f"Goodness-of-fit test (KSD) of {self.size:,} rows",
            "The sample does not follow the density",
            "No misfit was found",
            {"kernel": brief(self.kernel)},
        )


@dataclass(frozen=True)
class _Blocks(Design):
    #: The rows, block after block.
    order: Integers
    count: int
    #: Whether neighbouring blocks may be dependent, so that their pairs must not be flipped.
    chained: bool


class SteinTest(Test[GoodnessOfFitResult]):
    """The second sample is the first beside its scores, and its kernels are the Stein kernels."""

    name = "ksd_test"

    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[_Blocks]:
        kernels = listed_kernels(options.kernel, "kernel")
        x = read(data[0], "x", options.nan_policy)  # type: ignore[arg-type]
        require_rows([x], _FEWEST_ROWS, "the test")
        note_omissions(x)
        scored = Scored.read(x, data[1]).rows
        return Study(
            options, rng, [x, scored], _blocks(scored, options.block_length, rng), [kernels]
        )

    def choose_kernels(self, study: Study[_Blocks]) -> Study[_Blocks]:
        (x, scored), requested = study.samples, study.requested[0]
        standardize = study.options.standardize
        kernels: Sequence[Kernel | None] = requested or (None,)
        pairs = [Scored(scored).under(k, standardize, study.rng) for k in kernels]
        choices = [
            Choice(declared_kinds(x), list(own), not requested) for own in zip(*pairs, strict=True)
        ]
        return replace(study, choices=choices)

    def draw_resamples(self, study: Study[_Blocks]) -> Any:
        """A row of signs for each arrangement, in chunks."""
        count, width = study.options.n_resamples + 1, study.design.count
        sizes = np.diff([*range(0, count, CHUNK_VALUES // width), count])
        chunks = [1 - 2 * study.rng.integers(2, size=(n, width), dtype=np.int8) for n in sizes]
        chunks[0][0] = 1
        return chunks

    def statistics(self, study: Study[_Blocks], chunks: Any, control: Control) -> Statistics:
        design, parts = study.design, []
        for kernel, step in control.each(study.choices[1].kernels):
            shares = _block_shares(kernel, study.samples[1], design, step.part(0, 3, 4))
            apart = np.triu(shares, 1 + design.chained)
            flipped = 2 * np.concatenate(
                [np.sum(product(s, apart) * s, axis=1) for s, _ in step.part(3, 1, 4).each(chunks)]
            )
            rounding = core.TIE_ROUNDING * np.abs(apart).sum(keepdims=True)[0]
            parts.append(Resampled.of(shares.sum() - flipped[0] + flipped, rounding, False))
        return Statistics(
            resampled=Resampled.stack(parts),
            estimator="unbiased KSD²",
            method="wild bootstrap",
            exact=False,
        )

    def explain(
        self, study: Study[_Blocks], statistics: Statistics, verdict: Verdict
    ) -> GoodnessOfFitResult:
        kernel = study.choices[0].kernels[verdict.strongest]
        fields = common_fields(study, statistics, verdict)
        return GoodnessOfFitResult(**fields, kernel=kernel, size=len(study.samples[0]))


def _blocks(scored: Sample, requested: BlockLength, rng: np.random.Generator) -> _Blocks:
    n = len(scored)
    count = min(n, _MOST_BLOCKS)
    if requested is None:
        note_alike_neighbours([scored], [None], [None], paired=False)
        return _Blocks("", True, rng.permutation(n), count, False)
    if requested == "auto" and not rows_are_alike(scored, None):
        return _Blocks("", True, np.arange(n), count, True)
    length = choose_block_length(requested, [scored], [None], paired=False, fewest=_FEWEST_BLOCKS)
    if (count := min(n // length, count)) < 7:
        warn(f"The signs of {count} blocks are too few for the p-value ever to reach 0.05.")
    return _Blocks(
        f"{count:,} blocks of about {n // count:,} rows", True, np.arange(n), count, True
    )


def _block_shares(kernel: Kernel, rows: Sample, design: _Blocks, control: Control) -> Floats:
    """What the pairs of different rows of each two blocks add to the statistic."""
    n, count = len(rows), design.count
    block_of_place, sums, pairs = np.arange(n) * count // n, np.zeros((count, count)), 0
    if (batches := math.ceil(n / _BATCH_ROWS)) > 1:
        note(f"The statistic sums the pairs within {batches:,} interleaved batches of rows.")
    for first, step in control.each(range(batches)):
        some, blocks = rows.take(design.order[first::batches]), block_of_place[first::batches]
        bags = Bags(some, np.bincount(blocks))
        sums += inner_products(kernel, bags, None, step) * np.outer(bags.sizes, bags.sizes)
        sums -= np.diag(np.bincount(blocks, GramMatrix(kernel, some).diagonal()))
        pairs += len(some) * (len(some) - 1)
    return sums / pairs
