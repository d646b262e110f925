"""The steps of every two-sample test, but for its statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._embedding import Embedding
from ..._kernels import Kernel
from ..._kernels.defaults import two_sample_kernels
from ..._samples import Sample, match, pool, subsample
from ..._types import Data
from .. import methods
from ..designs import Splits
from ..driver import Test
from ..kernels import choose, listed_kernels
from ..options import Options
from ..pvalues import Verdict
from ..reading import read_two_samples
from ..result import common_fields
from ..study import Statistics, Study
from .resampler import RandomSplits
from .result import TwoSampleResult


class KeptRows(NamedTuple):
    """Pooled rows that a result keeps for plots. The first are from x."""

    rows: Sample
    from_x: int

    @classmethod
    def draw(cls, samples: Sequence[Sample], rng: np.random.Generator) -> KeptRows:
        kept = match([subsample([sample], methods.KEPT_ROWS, rng) for sample in samples])
        return cls(pool(kept), len(kept[0]))

    def witness(self, kernel: Kernel) -> Embedding:
        """The mean embedding of those from x, less that of the others."""
        m, n = self.from_x, len(self.rows) - self.from_x
        return Embedding(self.rows, np.repeat([1 / m, -1 / n], [m, n]), kernel)


@dataclass(frozen=True, eq=False, kw_only=True)
class Differences(Statistics):
    """Two-sample statistics, which start with a row for each chosen kernel."""

    #: By default some are drawn.
    kept: KeptRows | None = None
    #: The rows used from each sample, unless they are all.
    sizes: Sequence[int] = ()
    #: A kernel's witness, where there is a better one than that of the kept rows.
    witness: Callable[[Kernel], Embedding | None] | None = None


class TwoSampleTest(Test[TwoSampleResult]):
    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Splits]:
        return read_two_samples(data, listed_kernels(options.kernel, "kernel"), options, rng)

    def choose_kernels(self, study: Study[Splits]) -> Study[Splits]:
        defaults = partial(two_sample_kernels, standardize=study.options.standardize, rng=study.rng)
        choice = choose(study.samples, study.requested[0], defaults, study.rng)
        return replace(study, choices=[choice])

    def draw_resamples(self, study: Study[Splits]) -> RandomSplits:
        return RandomSplits.for_features(study)

    def explain(
        self, study: Study[Splits], statistics: Differences, verdict: Verdict
    ) -> TwoSampleResult:
        return self.result(study, statistics, verdict, study.choices[0].kernels[verdict.strongest])

    def result(
        self, study: Study[Splits], statistics: Differences, verdict: Verdict, kernel: Kernel
    ) -> TwoSampleResult:
        """With the witness of `kernel`."""
        kept = statistics.kept or KeptRows.draw(study.samples, study.rng)
        witness = statistics.witness(kernel) if statistics.witness else None
        m, n = statistics.sizes or map(len, study.samples)
        return TwoSampleResult(
            **common_fields(study, statistics, verdict),
            kernel=kernel,
            sizes=(m, n),
            witness=kept.witness(kernel) if witness is None else witness,
            _rows=kept.rows,
            _from_x=kept.from_x,
        )
