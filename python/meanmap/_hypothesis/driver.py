"""The steps of every hypothesis test, in their order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from .. import _checks
from .._notes import collect_notes, warn
from .._runtime import Control, require_memory
from .._types import Data, Floats
from .options import Options
from .pvalues import Verdicts, judge, judge_each
from .result import TestResult
from .screening import Screening
from .study import Statistics, Study

T = TypeVar("T", bound=TestResult | Screening)

_MOST_RESAMPLED = 5000
_BYTES_PER_ENTRY = 400  # of a screen: its label, kernel and verdicts


def run(test: Test[T], options: Options, *data: Data) -> T:
    with collect_notes() as notes, Control(test.name, options.progress) as control:
        study = test.read(data, options, np.random.default_rng(options.rng))
        study = replace(study, options=_checked(test, study))
        control.poll(0.01)
        study = test.choose_kernels(_with_circularity(study))
        control.poll(0.04)
        resamples = test.draw_resamples(study)
        statistics = test.statistics(study, resamples, control.part(5, 90, 100))
        verdict = test.combine(statistics, control.part(95, 4, 100))
        result = test.explain(study, statistics, verdict)
        study.design.report(statistics.resampled)
    return replace(result, notes=tuple(dict.fromkeys(notes)))


def _with_circularity(study: Study[Any]) -> Study[Any]:
    """A kernel that was fitted to these rows' targets favours the observed arrangement."""
    paired = len(study.requested) > 1
    for i, kernels in enumerate(study.requested):
        samples = [study.samples[i]] if paired else study.samples
        if any(kernel._has_seen(sample) for kernel in kernels or () for sample in samples):
            warn(
                "The level is in doubt: the kernel was learnt from some of these rows, so it may "
                "find again what it was fitted to. Learn it on other rows than those tested."
            )
            return replace(study, circular=True)
    return study


def _checked(test: Test[T], study: Study[Any]) -> Options:
    options = study.options
    count = _checks.count(options.n_resamples, "n_resamples")
    require_memory(count * test.bytes_per_resample(study), f"n_resamples={count}", "ask for fewer")
    if count < 19:
        warn(f"with n_resamples={count} the p-value can never reach 0.05; that takes 19 or more")
    rank = None if options.rank is None else _checks.count(options.rank, "rank")
    return replace(options, n_resamples=count, rank=rank)


class Test(ABC, Generic[T]):
    """A test's steps. `TwoSampleTest` and `IndependenceTest` have all of them but `statistics`."""

    #: For the progress bar.
    name: ClassVar[str]

    @abstractmethod
    def read(self, data: Sequence[Data], options: Options, rng: np.random.Generator) -> Study[Any]:
        """The samples and their design."""

    def bytes_per_resample(self, study: Study[Any]) -> float:
        """So that too many resamples are refused before any work."""
        return 4096

    @abstractmethod
    def choose_kernels(self, study: Study[Any]) -> Study[Any]:
        """The study with its `choices`. They must be the same under every arrangement."""

    @abstractmethod
    def draw_resamples(self, study: Study[Any]) -> Any:
        """The design's random arrangements, which all the statistics share."""

    @abstractmethod
    def statistics(self, study: Study[Any], resamples: Any, control: Control, /) -> Statistics:
        """Each statistic under each arrangement. Larger is more extreme."""

    def combine(self, statistics: Any, control: Control, /) -> Any:
        return judge(statistics.resampled, statistics.weights, control)

    @abstractmethod
    def explain(self, study: Study[Any], statistics: Any, verdict: Any) -> T:
        """The result, with the witness of the strongest statistic."""


class Screen(Test[Screening]):
    """A test with a verdict for each of its statistics: by default, one for each column."""

    #: Of its tallies, however many the entries.
    BYTES_PER_RESAMPLE = 1024

    def with_method(self, study: Study[Any], entries: float, servable: bool) -> Study[Any]:
        """Among very many entries, no p-value of 999 resamples could survive a q-value's factor."""
        options = study.options
        _checks.one_of(options.method, "method", ("auto", "permutation", "moments"))
        what = "columns" if len(study.samples) == 2 else "pairs of columns"
        remedy = "take fewer columns" + ", or pass y" * (len(study.samples) == 1)
        require_memory(_BYTES_PER_ENTRY * entries, f"screening {entries:,.0f} {what}", remedy)
        default = options.kernel is options.kernel_y is None and options.n_resamples == 999
        if options.method == "auto" and default and servable and entries > _MOST_RESAMPLED:
            return replace(study, options=replace(options, method="moments"))
        return study

    def combine(self, statistics: Statistics, control: Control) -> Verdicts:
        return judge_each(statistics.resampled)

    def entries(self, study: Study[Any]) -> list[tuple[Any, Any, Any]]:
        """The label, the kernel and the kind of column behind each statistic."""
        table, kernels, _ = study.choices[0]
        tested = zip(table.tested, kernels, strict=True)
        return [(table.rows.title(j), kernel, table.kinds[j]) for j, kernel in tested]

    def trends(self, study: Study[Any], verdict: Verdicts) -> tuple[Floats, tuple[str, ...]] | None:
        """The signed effect and the direction of each entry, if they have any."""
        return None

    def explain(self, study: Study[Any], statistics: Statistics, verdict: Verdicts) -> Screening:
        labels, kernels, kinds = zip(*self.entries(study), strict=True)
        resampled = statistics.resampled
        shifts, directions = self.trends(study, verdict) or (None, None)
        return Screening(
            columns=labels,
            **verdict._asdict(),
            kernels=kernels,
            kinds=kinds,
            estimator=statistics.estimator,
            design=study.design.description,
            n_resamples=resampled.arrangements - (not resampled.enumerated),
            notes=(),
            method="moments" if resampled.fit else "permutation",
            shifts=shifts,
            directions=directions,
        )
