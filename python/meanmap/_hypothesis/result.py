"""What every test returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from .._kernels import Kernel
from .._printing import Shown, View, as_plain, with_notes
from .._types import Floats
from .finding import Finding
from .pvalues import Verdict
from .study import Statistics, Study

#: The methods whose null distribution is a fitted law's quantiles.
UNRESAMPLED = "gamma", "moments", "jackknife"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TestResult(Shown):
    """The outcome of a test. It prints as a summary, and unpacks as ``(statistic, pvalue)``.

    Attributes
    ----------
    statistic : float
        Larger is more extreme. With one kernel it is the `estimator`. With several it is −log of
        their least p-value, plus less than 1 / (B + 2) that breaks ties by standard score. A
        default test first divides each p-value by its statistic's weight. With ``"moments"``
        it is −log of their p-value combined by Simes' rule.
    pvalue : float
        (1 + b) / (1 + B), where b of the B resamples are at least as extreme. If `enumerated`,
        it is the share of all arrangements that are.
    null_distribution : ndarray
        The statistic under each resample, or else evenly spaced quantiles of its fitted law.
    kernel : Kernel
        The resolved kernel, or the strongest of several. If the `finding` is of one column or of
        two, it reads only those.
    n_kernels : int
        How many statistics were tested jointly.
    finding : Finding or None
        With the default kernels: what the strongest evidence is about.
    method, estimator : str
        What was computed.
    design : str
        What was rearranged, unless it was rows, freely.
    exact : bool
        Whether a theorem gives the test its level, under the null that its design states.
    enumerated : bool
        Whether every distinct arrangement was tried.
    columns : dict
        How each column of a table was read.
    notes : tuple of str
        Approximations and doubts that a reader of the result should know. Every warning of
        the call is among them.

    Examples
    --------
    >>> statistic, pvalue = mm.mmd_test([0.1, 0.2, 0.3], [0.4, 0.5, 0.6])
    >>> pvalue
    0.1
    """

    __test__ = False  # for pytest, in the test suites of users

    statistic: float
    pvalue: float
    null_distribution: Floats
    kernel: Kernel
    n_kernels: int
    method: str
    estimator: str
    design: str
    exact: bool
    enumerated: bool
    columns: Mapping[Hashable, str]
    notes: tuple[str, ...]
    finding: Finding | None = None

    def __post_init__(self) -> None:
        self.null_distribution.flags.writeable = False

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    def to_dict(self) -> dict[str, Any]:
        """The attributes, ready for ``json.dumps``. Kernels are text, and the witness is left out.

        So is the null distribution, of which ``"n_resamples"`` gives the size.

        Examples
        --------
        >>> mm.mmd_test([0.1, 0.2, 0.3], [0.4, 0.5, 0.6]).to_dict()["pvalue"]
        0.1
        """
        names = (field.name for field in fields(self) if not field.name.startswith("_"))
        facts = {n: getattr(self, n) for n in names if n not in ("witness", "null_distribution")}
        return dict(as_plain(facts), n_resamples=len(self.null_distribution))

    def _view(self) -> View:
        return self._summary("Test", "The null is rejected", "No effect was found", {})

    @property
    def _statistic_name(self) -> str:
        if self.n_kernels == 1:
            return self.estimator
        return f"-log of the least p-value of {self.n_kernels} kernels"

    def _summary(
        self, title: str, found: str, missed: str, facts: dict[str, str], level: float = 0.05
    ) -> View:
        count = len(self.null_distribution)
        resamples = f"all {count:,} arrangements" if self.enumerated else f"{count:,} resamples"
        resampled = self.method not in UNRESAMPLED
        at_floor = resampled and not self.enumerated and self.pvalue * (count + 1) < 1.5
        rows = {
            "verdict": f"{found}, at the {100 * level:g}% level."
            if self.pvalue <= level
            else f"{missed} at the {100 * level:g}% level. That does not prove that there is none.",
            "p-value": f"{self.pvalue:.3g}: how often luck alone gives so strong a result"
            + (f" ({resamples} cannot show less)" if at_floor else ""),
            "found": str(self.finding) if self.finding and self.pvalue <= level else "",
            "statistic": f"{self.statistic:.4g} ({self._statistic_name})",
            "method": self.method
            + (f", {resamples}" if resampled else "")
            + (f" of {self.design}" if self.design else ""),
            **facts,
        }
        return View(title, [*rows.items(), *with_notes(self.notes)])


def common_fields(study: Study[Any], statistics: Statistics, verdict: Verdict) -> dict[str, Any]:
    """Those of a `TestResult` but its kernel. The driver adds the notes."""
    fitted = statistics.resampled.fit is not None
    return {
        "statistic": verdict.statistic,
        "pvalue": verdict.pvalue,
        "null_distribution": verdict.null_distribution,
        "n_kernels": len(statistics.resampled.statistics),
        "method": statistics.method,
        "estimator": statistics.estimator,
        "design": study.design.description,
        "exact": study.design.exact and statistics.exact and not (study.circular or fitted),
        "enumerated": statistics.resampled.enumerated,
        "columns": study.choices[0].table.by_label(),
        "notes": (),
    }
