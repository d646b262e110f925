"""The outcome of an independence test."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from ..._kernels import Kernel
from ..._printing import View, brief, brief_columns
from ..._samples import Sample
from ..result import TestResult
from .witness import JointWitness


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndependenceResult(TestResult):
    """A `TestResult` that also shows where the dependence lies.

    Attributes
    ----------
    size : int
        The pairs of rows used.
    kernel_y : Kernel
    columns_y : dict
        As `kernel` and `columns`, for `y`.
    witness : JointWitness

    Examples
    --------
    >>> x = np.linspace(-1, 1, 40)
    >>> mm.hsic_test(x, x**2, rng=0)
    Independence test (HSIC) of 40 pairs of rows
      verdict    The variables depend on each other, at the 5% level.
      p-value    0.001: ...
    """

    size: int
    kernel_y: Kernel
    columns_y: Mapping[Hashable, str]
    witness: JointWitness
    #: The pairs of rows kept for plots.
    _rows: tuple[Sample, Sample]

    def _view(self) -> View:
        conditional = self.method == "conditional"
        return self._summary(
            f"{'Conditional i' if conditional else 'I'}ndependence test (HSIC) of {self.size:,} "
            "pairs of rows",
            "The variables depend on each other" + " beyond what is given" * conditional,
            "No dependence was found",
            {
                "x kernel": brief(self.kernel),
                "y kernel": brief(self.kernel_y),
                "x columns": brief_columns(self.columns),
                "y columns": brief_columns(self.columns_y),
            },
        )
