"""The maximum mean discrepancy between two samples."""

from .bounds import mmd2_bounds
from .estimators import Estimate, mmd2, mmd2_estimate
from .result import TwoSampleResult
from .screening import mmd_screen
from .testing import mmd_test

__all__ = [
    "Estimate",
    "TwoSampleResult",
    "mmd2",
    "mmd2_bounds",
    "mmd2_estimate",
    "mmd_screen",
    "mmd_test",
]
