"""Rows over a scale. The division is PyTorch's, so a scale has every derivative that rows have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from .. import _checks

Scale: TypeAlias = "torch.Tensor | float | Sequence[float] | np.ndarray[Any, Any] | None"


def read_scale(scale: Any, name: str, dtype: torch.dtype) -> torch.Tensor:
    """Checked, and in the type of the rows that it will divide."""
    if isinstance(scale, (int, float)) and not isinstance(scale, bool):
        scale = scale * torch.ones((), dtype=torch.float64, device="cpu")  # may stay symbolic
    elif not isinstance(scale, torch.Tensor):
        if isinstance(scale, (list, tuple)) and any(torch.is_tensor(s) for s in scale):
            raise TypeError(
                f"{name} must be one tensor, not a list of them: torch.stack joins them"
            )
        values = np.array(scale)
        if not torch.compiler.is_dynamo_compiling() and values.dtype.kind not in "fiu":
            raise TypeError(f"{name} must hold real numbers, not {scale!r:.60}")
        scale = torch.from_numpy(values)
    if scale.dtype == torch.bool or scale.is_complex():
        raise TypeError(f"{name} must hold real numbers, not {scale.dtype}")
    positive: torch.Tensor = _positive(scale, name, dtype)
    return positive


@torch.library.custom_op(
    "meanmap::positive",
    mutates_args=(),
    # PyTorch 2.4 cannot infer it from annotations that are strings.
    schema="(Tensor scale, str name, ScalarType dtype) -> Tensor",
)
def _positive(scale: torch.Tensor, name: str, dtype: torch.dtype) -> torch.Tensor:
    """An operator, so that a traced graph checks each new value."""
    values = _checks.all_positive(scale.double().numpy(force=True).ravel(), name)
    limits = torch.finfo(dtype)
    if values and not limits.tiny <= min(values) <= max(values) <= limits.max:
        raise ValueError(f"{name} lies outside the range of {dtype}, which the rows have")
    return scale.to(dtype, copy=True)


_positive.register_fake(lambda scale, name, dtype: scale.to(dtype, copy=True))
_positive.register_autograd(lambda ctx, upstream: (upstream, None, None))


def divided(
    rows: torch.Tensor, scale: torch.Tensor, names: tuple[str, str], *, gaps: bool = False
) -> torch.Tensor:
    width = rows.shape[-1] if rows.ndim > 1 else 1
    if scale.ndim > 1 or (scale.ndim == 1 and scale.shape[0] != 1 and scale.shape[0] != width):
        raise ValueError(
            f"{names[1]} must be one number or one for each column, but it has shape "
            f"{tuple(scale.shape)} and {names[0]} has {width} columns"
        )
    if not (scale.requires_grad and gaps):
        return rows / scale
    # A missing value has a gradient of zero, which must not reach the scale as 0 × NaN.
    return torch.where(rows.isfinite(), rows.nan_to_num(0, 0, 0) / scale, rows)
