"""What each operator computes. It reads its operands as its namesake does, and calls the core."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _checks
from .._kernels import Kernel, encode
from .._kernels.supplied import warn_of_distances
from .._native import core
from .._runtime import Control
from .._samples import Sample, match, read_matched, read_whole, require_rows
from .._statistics.hsic import ESTIMATORS, plan_hsic
from .._statistics.mmd_plan import plan_mmd2
from .._types import Floats, NanPolicy
from .means import Means
from .operands import Operand

_SIGNS = np.array([1.0, 1.0, -2.0])  # of the three means in MMD²


def mmd2(
    x: Operand,
    y: Operand,
    u: Operand,
    v: Operand,
    *,
    kernel: Kernel,
    estimator: str,
    weighted: bool,
    block_size: int | None,
    nan_policy: NanPolicy,
    progress: bool | None,
) -> float:
    rest: Any = estimator, (u.rows, v.rows) if weighted else None, block_size, nan_policy
    if _is_divided(x, y) and not kernel.resolved:
        kernel = plan_mmd2(x.undivided, y.undivided, kernel, *rest).kernel
    plan = plan_mmd2(x.rows, y.rows, kernel, *rest)
    with Control("mmd2", progress) as control:
        if any(w.wanted or w.direction is not None for w in (u, v)):
            # A row of weight zero, which the plan drops, has a gradient by its weight.
            whole = plan_mmd2(x.rows, y.rows, plan.kernel, estimator, None, None, nan_policy)
            means = Means((x, y), whole.samples, whole.centred, diagonal=estimator == "biased")
            value = float(_SIGNS @ means.weighted((u, v), _SIGNS, control))
        else:
            spec, first, second, code, of_x, of_y, runs, single = plan.encoded()
            (a, b), kernel = plan.samples, plan.kernel
            variables = x.variable(a, kernel, first), y.variable(b, kernel, second)
            value = core.mmd2_gradient(spec, *variables, code, of_x, of_y, runs, single, control)
    return plan.checked(value) if all(o.direction is None for o in (x, y, u, v)) else value


def hsic(
    x: Operand,
    y: Operand,
    *,
    kernel: Kernel,
    kernel_y: Kernel | None,
    estimator: str,
    nan_policy: NanPolicy,
    progress: bool | None,
) -> float:
    of_x, a, of_y, b, name = plan_hsic(
        x.undivided, y.undivided, kernel, kernel_y, estimator, nan_policy
    )
    if _is_divided(x, y):
        _, a, _, b, _ = plan_hsic(x.rows, y.rows, of_x, of_y, estimator, nan_policy)
    first = encode([of_x._centred([a])], a)
    (spec_x, spec_y), (tables,), single = encode([of_y._centred([b])], b, after=first)
    # A variable with a gradient has one table, and those of x come first.
    gradients = [
        x.variable(a, of_x).gradient,
        *(len(tables) - 2) * [None],
        y.variable(b, of_y).gradient,
    ]
    code = ESTIMATORS.index(name)
    with Control("hsic", progress) as control:
        value = core.hsic_gradient(spec_x, spec_y, tables, code, single, gradients, control)
    _checks.no_overflow(value, "the kernel")
    return value


def mmd2_variance(
    x: Operand, y: Operand, *, kernel: Kernel, nan_policy: NanPolicy, progress: bool | None
) -> float:
    (a, b), kernel = _read(x, y, kernel, nan_policy)
    require_rows((a, b), 4, "the variance")
    (spec,), (first, second), single = encode([kernel], a, b)
    variables = x.variable(a, kernel, first), y.variable(b, kernel, second)
    with Control("mmd2_variance", progress) as control:
        return core.mmd2_variance_gradient(spec, *variables, single, control)


def kernel_means(
    x: Operand,
    y: Operand,
    upstream: Floats | None,
    *,
    kernel: Kernel,
    nan_policy: NanPolicy,
    progress: bool | None,
) -> Floats:
    samples, kernel = _read(x, y, kernel, nan_policy)
    require_rows(samples, 2, "a mean over pairs")
    with Control("kernel_means", progress) as control:
        return Means((x, y), samples, kernel).plain(
            _SIGNS if upstream is None else upstream, control
        )


def witness(
    x: Operand,
    y: Operand,
    at: Operand,
    upstream: Floats | None,
    *,
    kernel: Kernel,
    nan_policy: NanPolicy,
    progress: bool | None,
) -> Floats:
    samples, kernel = _read(x, y, kernel, nan_policy)
    samples = match([*samples, read_whole(at.rows, "at", kernel._reads)], blanks=True)
    (spec,), tables, single = encode([kernel], *samples)
    of_x, of_y, of_at = map(Operand.variable, (x, y, at), samples, 3 * [kernel], tables)
    values = np.zeros(len(samples[2]))
    factors = np.ones(len(values)) if upstream is None else upstream
    with Control("witness", progress) as control:
        for (side, sample, sign), part in control.each(
            [(of_x, samples[0], 1), (of_y, samples[1], -1)]
        ):
            if at.direction is None and not side.direction and (of_x.direction or of_y.direction):
                continue  # only the other side moves
            form = factors, np.full(len(sample), sign / len(sample)), values, None
            core.bilinear_gradient(spec, of_at, side, [form], single, part)
    return values


def _is_divided(*operands: Operand) -> bool:
    return any(operand.rows is not operand.undivided for operand in operands)


def _read(
    x: Operand, y: Operand, kernel: Kernel, nan_policy: NanPolicy
) -> tuple[Sequence[Sample], Kernel]:
    reads = kernel._reads
    if _is_divided(x, y) and not kernel.resolved:
        kernel = kernel._resolve_on(read_matched(nan_policy, reads, x=x.undivided, y=y.undivided))
    samples = read_matched(nan_policy, reads, x=x.rows, y=y.rows)
    kernel = kernel._resolve_on(samples)
    warn_of_distances(kernel, samples)
    return samples, kernel
