"""What every test returns."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from .._types import Floats
from ..kernels import Kernel


@dataclass(frozen=True, eq=False, repr=False)
class TestResult:
    """The outcome of a test. It prints as a summary, and unpacks as ``(statistic, pvalue)``.

    Attributes
    ----------
    statistic : float
        Larger is more extreme.
    pvalue : float
        (1 + b) / (1 + B), where b of the B resamples are at least as extreme. If `enumerated`,
        it is the share of all arrangements that are.
    null_distribution : ndarray
        The statistic under each resample.
    kernel : Kernel
        The resolved kernel.
    method, estimator : str
        What was computed.
    enumerated : bool
        Whether every distinct arrangement was tried.
    notes : tuple of str
        Limits that a reader of the result should know.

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
    method: str
    estimator: str
    enumerated: bool
    notes: tuple[str, ...]

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    def _summary(self, title: str, found: str, not_found: str, facts: dict[str, str]) -> str:
        count = len(self.null_distribution)
        resamples = f"all {count:,} arrangements" if self.enumerated else f"{count:,} resamples"
        floor = not self.enumerated and self.pvalue * (count + 1) < 1.5
        facts = {
            "verdict": found if self.pvalue <= 0.05 else not_found,
            "p-value": f"{self.pvalue:.3g}: the chance of so strong a result by luck alone"
            + (f" (the least that {resamples} can show)" if floor else ""),
            "statistic": f"{self.statistic:.4g} ({self.estimator})",
            "method": f"{self.method}, {resamples}",
            **facts,
        }
        rows = [*facts.items(), *(("note", note) for note in self.notes)]
        lines = [
            textwrap.fill(text, 88, initial_indent=f"  {label:11}", subsequent_indent=" " * 13)
            for label, text in rows
        ]
        return "\n".join([title, *lines])


def brief(kernel: Kernel) -> str:
    """A kernel's description with short numbers and short lists."""
    text = re.sub(
        r"(?<![\w'.])\d+\.\d{4,}(e[+-]\d+)?", lambda number: f"{float(number[0]):.3g}", repr(kernel)
    )
    return textwrap.shorten(
        re.sub(r"((?:[^,()\[\]]+, ){4})[^()\[\]]+, [^,()\[\]]+", r"\1...", text),
        220,
        placeholder=" ...",
    )
