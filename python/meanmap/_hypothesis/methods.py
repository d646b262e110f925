"""What the quadratic and near-linear forms of all tests share, and the choice between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from .._kernels import Kernel
from .._notes import warn

T = TypeVar("T")

#: The least share of the rows that bins or piles must hold.
LEAST_DEALT = 0.9
#: Of each sample, for plots and typical rows, where a result does not keep all.
KEPT_ROWS = 5000
_PATIENCE_SECONDS = 10
#: With the user's kernel and small strata: the most rows and seconds of the quadratic test.
_MOST_PATIENT_ROWS, _MOST_PATIENT_SECONDS = 100_000, 120


def is_slow(rows: int, nanoseconds_a_pair: float, seconds: float = _PATIENCE_SECONDS) -> bool:
    """Judged by shapes alone, so that a seed gives the same result on every machine."""
    return rows**2 / 2 * nanoseconds_a_pair > 1e9 * seconds


def may_stack(rows: int, nanoseconds_a_pair: float, *, default: bool) -> bool:
    """Whether a slow test may stack small strata. That moves the result of a kernel and a seed."""
    if default or rows >= _MOST_PATIENT_ROWS:
        return True
    return is_slow(rows, nanoseconds_a_pair, _MOST_PATIENT_SECONDS)


def deal_or_warn(
    deal: Callable[[], T | None], kernels: Iterable[Kernel], rows: int, obstacle: str
) -> T | None:
    """The bins or piles of a near-linear test. None if the slow quadratic one has to run."""
    if not all(kernel.positive_definite for kernel in kernels):
        obstacle = "Energy has no low-rank features"
    elif (dealt := deal()) is not None:
        return dealt
    warn(f"{obstacle}, so the quadratic test runs on all {rows:,} rows: it may take long")
    return None
