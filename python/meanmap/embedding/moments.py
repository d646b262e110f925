"""The squared norm of a cross-covariance operator, which is HSIC, in all its estimates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .. import _checks
from .._native import core
from ..kernels import Kernel
from ..kernels.encoding import Encoder, Spec, Tables
from ..runtime import Control
from ..samples import Sample


class Moments(NamedTuple):
    biased: float
    unbiased: float
    normalized: float
    #: Of the biased estimator, over all permutations.
    null_mean: float
    null_variance: float


def moments(
    kernel_x: Kernel,
    x: Sample,
    kernel_y: Kernel,
    y: Sample,
    control: Control,
    *,
    single: bool = True,
) -> Moments:
    (spec_x,), (spec_y,), tables, all_single = encode_pair([kernel_x], x, [kernel_y], y)
    result = Moments(*core.hsic(spec_x, spec_y, tables, single and all_single, control))
    _checks.no_overflow(result.biased, "the kernel")
    return result


def encode_pair(
    kernels_x: Sequence[Kernel], x: Sample, kernels_y: Sequence[Kernel], y: Sample
) -> tuple[list[Spec], list[Spec], Tables, bool]:
    """Both variables' kernels, on one list of tables, and whether float32 tiles will do."""
    first = Encoder(x)
    specs_x = [kernel._describe(first) for kernel in kernels_x]
    second = Encoder(y, first_table=len(first.tables[0]))
    specs_y = [kernel._describe(second) for kernel in kernels_y]
    return specs_x, specs_y, first.tables[0] + second.tables[0], first.single and second.single
