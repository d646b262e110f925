"""Outside an operator: its arguments are checked, and their rows divided by any scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad

from .._samples import Sample
from .._samples.matching import in_order
from .._samples.reading import read_unchecked
from .._types import Data
from .scales import Scale, divided, read_scale


@dataclass  # PyTorch 2.10 cannot compile a named tuple's property
class Argument:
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

    constants: list[Data]
    inputs: list[torch.Tensor | None]
    undivided: list[torch.Tensor | None]
    dtype: torch.dtype


def prepare(arguments: Sequence[Argument], *, lasting: bool) -> Prepared:
    """If `lasting`, constants are copied: autograd would not notice a later change to them."""
    given = [checked(_stacked(a.data, a.name), a.name) for a in arguments]
    types = [
        data.dtype
        for a, data in zip(arguments, given, strict=True)
        if a.rows and isinstance(data, torch.Tensor) and data.is_floating_point()
    ]
    dtype = torch.float32 if types and torch.float64 not in types else torch.float64
    prepared = Prepared([], [], [], dtype)
    scales: dict[tuple[str, torch.dtype], torch.Tensor] = {}
    for a, data in zip(arguments, _read_scaled(arguments, given), strict=True):
        tensor, constant = (data, None) if isinstance(data, torch.Tensor) else (None, data)
        if lasting and constant is not None:
            constant = read_unchecked(constant, a.name).copy()
        undivided = None
        if a.scale is not None:
            undivided = torch.from_numpy(np.array(data.values)) if tensor is None else tensor
            rows = undivided if undivided.dtype == torch.float32 else undivided.double()
            if (key := (a.scale_name, rows.dtype)) not in scales:
                scales[key] = read_scale(checked(a.scale, a.scale_name), *key)
            tensor = divided(rows, scales[key], (a.name, a.scale_name), gaps=a.gaps)
        prepared.constants.append(constant)
        prepared.inputs.append(tensor)
        prepared.undivided.append(undivided)
    return prepared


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
    if not torch.compiler.is_compiling():
        _refuse_transforms(data, name)
    return data.float() if data.is_floating_point() and data.element_size() < 4 else data


def _refuse_transforms(tensor: torch.Tensor, name: str) -> None:
    if forward_ad.unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
        raise NotImplementedError(f"{name} has a tangent, but meanmap.torch has no forward mode")
    # Such a tensor holds no values, and yet under `functionalize` it lends NumPy some memory.
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise NotImplementedError(
            f"{name} is under a transform of torch.func, which meanmap.torch cannot serve: use "
            "torch.autograd, or a loop"
        )


def _stacked(data: Data, name: str) -> Data:
    """A list of tensors as one. As a constant it would have no gradient, and a trace freeze it."""
    if not (isinstance(data, (list, tuple)) and _holds_tensors(data)):
        return data
    rows = [torch.as_tensor(_stacked(row, name)) for row in data]
    if any(row.shape != rows[0].shape for row in rows):
        raise ValueError(f"{name} is ragged: its tensors differ in shape")
    return torch.stack(rows)


def _holds_tensors(data: Data) -> bool:
    if not isinstance(data, (list, tuple)) or not data:
        return False
    return any(map(torch.is_tensor, data)) or _holds_tensors(data[0])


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
