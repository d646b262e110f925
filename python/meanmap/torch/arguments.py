"""Outside an operator: its arguments are checked, and their rows divided by any scale.

The division is PyTorch's own, so a scale has every derivative that the rows have.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch.autograd import forward_ad

from .. import _checks
from .._samples import Sample
from .._samples.matching import in_order
from .._samples.reading import read_unchecked
from .._types import Data

Scale: TypeAlias = "torch.Tensor | float | Sequence[float] | np.ndarray[Any, Any] | None"


class Argument(NamedTuple):
    data: Data
    name: str
    scale: Scale = None
    #: Whether it may have missing values that are no error.
    gaps: bool = False
    scale_name: str = "scale"
    #: Whether it is a sample. Weights are not.
    rows: bool = True

    @property
    def is_array(self) -> bool:
        return isinstance(self.data, (torch.Tensor, np.ndarray))


class Prepared(NamedTuple):
    """For each argument: what is no tensor, the tensor, and that before its division."""

    constants: tuple[Data, ...]
    inputs: list[torch.Tensor | None]
    undivided: list[torch.Tensor | None]
    dtype: torch.dtype


def prepare(arguments: Sequence[Argument]) -> Prepared:
    given = [checked(a.data, a.name) for a in arguments]
    types = [
        data.dtype
        for a, data in zip(arguments, given, strict=True)
        if a.rows and isinstance(data, torch.Tensor) and data.is_floating_point()
    ]
    dtype = torch.float32 if types and torch.float64 not in types else torch.float64
    constants: list[Data] = []
    inputs: list[torch.Tensor | None] = []
    undivided: list[torch.Tensor | None] = []
    scales: dict[str, torch.Tensor] = {}
    for a, data in zip(arguments, _read_scaled(arguments, given), strict=True):
        tensor = data if isinstance(data, torch.Tensor) else None
        constants.append(data if tensor is None else None)
        undivided.append(None)
        if a.scale is not None:
            if a.scale_name not in scales:
                scales[a.scale_name] = _checked_scale(a.scale, a.scale_name)
            tensor = torch.tensor(data.dense(), dtype=dtype) if tensor is None else tensor
            undivided[-1] = tensor
            tensor = _divided(
                tensor if tensor.is_floating_point() else tensor.to(dtype), scales[a.scale_name], a
            )
        inputs.append(tensor)
    return Prepared(tuple(constants), inputs, undivided, dtype)


def divide(rows: torch.Tensor, scale: Scale) -> torch.Tensor:
    return (
        rows
        if scale is None
        else _divided(rows, _checked_scale(scale, "scale"), Argument(rows, "x"))
    )


def checked(data: Data, name: str) -> Data:
    """Half precision, which autocast makes, is computed in float32."""
    if isinstance(data, np.ndarray) and torch.compiler.is_dynamo_compiling():
        return torch.from_numpy(data)
    if not isinstance(data, torch.Tensor):
        return data
    if data.device.type != "cpu":
        raise ValueError(
            f"{name} must be on the CPU, not on {data.device}: .cpu() moves a tensor, and "
            "gradients flow back through it"
        )
    if data.layout != torch.strided:
        raise TypeError(f"{name} must be dense, not {data.layout}: .to_dense() converts a tensor")
    if not torch.compiler.is_compiling() and forward_ad.unpack_dual(data).tangent is not None:
        raise NotImplementedError(f"{name} has a tangent, but meanmap.torch has no forward mode")
    return data.float() if data.is_floating_point() and data.element_size() < 4 else data


def _read_scaled(arguments: Sequence[Argument], given: list[Data]) -> list[Data]:
    """Samples in place of the scaled arguments that are no tensors. Names order their columns."""
    read = list(given)
    for scale_name in ("scale", "scale_y"):
        others = [
            i
            for i, a in enumerate(arguments)
            if a.scale is not None and a.scale_name == scale_name
            if not isinstance(given[i], torch.Tensor)
        ]
        if others:
            samples = in_order([read_unchecked(given[i], arguments[i].name) for i in others])
            for i, sample in zip(others, samples, strict=True):
                read[i] = _numbers(sample, scale_name)
    return read


def _numbers(sample: Sample, scale_name: str) -> Sample:
    if sample.has_labels or sample.sparse:
        found = "is sparse" if sample.sparse else "holds text or categories"
        raise TypeError(f"{scale_name} divides dense numbers, but {sample.name} {found}")
    return sample


def _checked_scale(scale: Any, name: str) -> torch.Tensor:
    if not isinstance(scale, torch.Tensor):
        many = isinstance(scale, (list, tuple, np.ndarray)) or getattr(scale, "ndim", 0) > 0
        if many and any(isinstance(s, torch.Tensor) and s.requires_grad for s in scale):
            raise TypeError(
                f"{name} must be one tensor, not a list of them: torch.stack joins them"
            )
        values = (
            [_checks.positive(s, name) for s in scale] if many else _checks.positive(scale, name)
        )
        return torch.tensor(values, dtype=torch.float64, device="cpu")
    if scale.dtype == torch.bool or scale.is_complex():
        raise TypeError(f"{name} must hold real numbers, not {scale.dtype}")
    positive: torch.Tensor = _positive(checked(scale, name), name)
    return positive


@torch.library.custom_op("meanmap::positive", mutates_args=())
def _positive(scale: torch.Tensor, name: str) -> torch.Tensor:
    """An operator, so that a traced graph checks each new value."""
    _checks.all_positive(scale.numpy(force=True).ravel(), name)
    return scale.clone()


_positive.register_fake(lambda scale, name: scale.clone())
_positive.register_autograd(lambda ctx, upstream: (upstream, None))


def _divided(rows: torch.Tensor, scale: torch.Tensor, argument: Argument) -> torch.Tensor:
    width = rows.shape[-1] if rows.ndim > 1 else 1
    if scale.ndim > 1 or (scale.ndim == 1 and scale.shape[0] != 1 and scale.shape[0] != width):
        raise ValueError(
            f"{argument.scale_name} must be one number or one for each column, but it has shape "
            f"{tuple(scale.shape)} and {argument.name} has {width} columns"
        )
    scale = scale.to(rows.dtype)
    if not (scale.requires_grad and argument.gaps):
        return rows / scale
    # A missing value has a gradient of zero, which must not reach the scale as 0 × NaN.
    return torch.where(rows.isfinite(), rows.nan_to_num(0, 0, 0) / scale, rows)
