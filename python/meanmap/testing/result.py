"""What every test returns."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._notes import note, warn
from .._types import Floats
from ..kernels import Kernel, check_kernel
from ..samples import Sample
from ..samples.gaps import gap_flags
from .pvalues import Verdict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TestResult:
    """The outcome of a test. It prints as a summary, and unpacks as ``(statistic, pvalue)``.

    Attributes
    ----------
    statistic : float
        Larger is more extreme. With one kernel it is the `estimator`. With several it is −log of
        their least p-value, plus less than 1 / (B + 2) that breaks ties by standard score.
    pvalue : float
        (1 + b) / (1 + B), where b of the B resamples are at least as extreme. If `enumerated`,
        it is the share of all arrangements that are.
    null_distribution : ndarray
        The statistic under each resample.
    kernel : Kernel
        The resolved kernel, or the strongest of several.
    n_kernels : int
        How many were tested jointly.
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

    def __post_init__(self) -> None:
        self.null_distribution.flags.writeable = False

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    @property
    def _statistic_name(self) -> str:
        return (
            self.estimator
            if self.n_kernels == 1
            else f"−log of the least p-value of {self.n_kernels} kernels"
        )

    def _summary(
        self, title: str, found: str, missed: str, facts: dict[str, str], level: float = 0.05
    ) -> str:
        count = len(self.null_distribution)
        resamples = f"all {count:,} arrangements" if self.enumerated else f"{count:,} resamples"
        resampled = self.method != "gamma"
        at_floor = resampled and not self.enumerated and self.pvalue * (count + 1) < 1.5
        rows = {
            "verdict": f"{found}, at the {100 * level:g}% level."
            if self.pvalue <= level
            else f"{missed} at the {100 * level:g}% level. That does not prove that there is none.",
            "p-value": f"{self.pvalue:.3g}: how often luck alone gives so strong a result"
            + (f" ({resamples} cannot show less)" if at_floor else ""),
            "statistic": f"{self.statistic:.4g} ({self._statistic_name})",
            "method": self.method
            + (f", {resamples}" if resampled else "")
            + (f" of {self.design}" if self.design else ""),
            **facts,
        }
        return "\n".join(
            [title, *labelled([*rows.items(), *(("note", text) for text in self.notes)])]
        )


def fields_of(verdict: Verdict) -> dict[str, Any]:
    """Those that a verdict settles. `keeps_notes` adds the notes."""
    return {name: value for name, value in vars(verdict).items() if name != "strongest"} | {
        "notes": ()
    }


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [
        textwrap.fill(text, 88, initial_indent=f"  {label:11}", subsequent_indent=" " * 13)
        for label, text in rows
        if text
    ]


def brief(kernel: Kernel) -> str:
    """A kernel's description with short numbers and short lists."""
    text = re.sub(
        r"(?<![\w'.])\d+\.\d{4,}(e[+-]\d+)?", lambda n: f"{float(n[0]):.3g}", repr(kernel)
    )
    text = re.sub(r"(?<=[(\[])((?:[^,()\[\]]+, ){3})[^,()\[\]]+, [^()\[\]]+", r"\1...", text)
    return textwrap.shorten(text, 220, placeholder=" ...")


def brief_columns(columns: Mapping[Hashable, str]) -> str:
    by_kind = defaultdict(list)
    for label, kind in columns.items():
        by_kind[kind].append(str(label))
    return "; ".join(
        f"{kind}: {', '.join(labels[:6])}"
        + (f" and {len(labels) - 6:,} more" if len(labels) > 6 else "")
        for kind, labels in by_kind.items()
    )


def note_blind_spots(kernels: Sequence[Kernel], rows: Sample) -> None:
    """What the kernels that a user chose cannot see."""
    strong = [kernel for kernel in kernels if kernel.characteristic]
    width = rows.width - len(gap_flags(rows))
    if not strong:
        note(
            "The kernel is not known to be characteristic: there are effects that it may never "
            "find."
        )
    elif all(len(rows.among(kernel._reads)) < width for kernel in strong):
        note(f"The kernel is characteristic only on some of the columns of {rows.name}.")


def note_pooled_strata() -> None:
    note(
        "A kernel that you choose is summed over all strata at once, so an effect within them "
        "can be masked by a difference between them. The default kernels and method='lowrank' "
        "are not."
    )


def warn_of_quadratic_time(rows: int, cause: str) -> None:
    warn(f"{cause}, so the quadratic test runs on all {rows:,} rows: it may take long")


def listed_kernels(kernel: Kernel | Sequence[Kernel] | None, name: str) -> list[Kernel] | None:
    if kernel is None:
        return None
    kernels = list(kernel) if isinstance(kernel, (list, tuple)) else [kernel]
    if not kernels:
        raise ValueError(f"{name} must not be an empty sequence")
    return [check_kernel(k, name) for k in kernels]
