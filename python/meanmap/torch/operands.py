"""Inside an operator: its arguments as the core reads them, and the gradients by them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from .. import _checks
from .._kernels import Kernel
from .._kernels.encoding import Tables
from .._samples import Sample
from .._samples.reading import surely_finite
from .._types import Array, Data, Floats


class Variable(NamedTuple):
    """As in meanmap/gradient.hpp."""

    tables: Tables
    gradient: Floats | None = None
    direction: Tables = ()
    for_scale: bool = False


class Operand:
    """One argument. It came as a tensor or as a `constant`, or as both if that was scaled."""

    def __init__(
        self,
        constant: Data,
        tensor: torch.Tensor | None,
        undivided: torch.Tensor | None,
        direction: torch.Tensor | None,
        wanted: bool,
    ) -> None:
        self._tensor = tensor
        self.rows: Any = constant if tensor is None else tensor.numpy(force=True)
        #: The rows before any scale, which set a median bandwidth.
        self.undivided: Any = self.rows if undivided is None else undivided.numpy(force=True)
        if tensor is not None and constant is not None:
            self.rows, self.undivided = replace(constant, values=self.rows), constant
        self.direction = None if direction is None else direction.numpy(force=True)
        self.wanted = wanted
        #: Whether its gradient goes to a scale alone.
        self.for_scale = False
        self._gradient: Floats | None = None

    def variable(self, sample: Sample, kernel: Kernel, tables: Tables = ()) -> Variable:
        """For the core, with zeros for it to add the gradient to, unless none is wanted."""
        if not self.wanted and self.direction is None:
            return Variable(tables)
        if (pullback := kernel._pullback(sample)) is None:
            raise ValueError(
                f"{sample.name} requires a gradient, but {kernel!r:.200} has no derivative: "
                f"choose another kernel, or detach {sample.name}"
            )
        gradient = self.reserve(sample, kernel, pullback.width)
        self._to_rows = pullback.to_rows
        if self.direction is None:
            return Variable(tables, gradient, (), self.for_scale and not kernel._maps)
        if kernel._maps:
            raise NotImplementedError(f"{kernel!r:.200} has first derivatives only")
        return Variable(tables, gradient, (self.at_rows(self.direction, sample),), self.for_scale)

    def reserve(self, sample: Sample, kernel: Kernel, width: int) -> Floats | None:
        if self.wanted:
            self._sample, self._kernel, self._to_rows = sample, kernel, np.asarray
            self._gradient = np.zeros((len(sample), width))
        return self._gradient

    @staticmethod
    def at_rows(values: Array, sample: Sample) -> Array:
        """As a matrix, without the rows that the sample omits."""
        matrix = values.reshape(len(values), -1)
        return matrix[sample.row_numbers] if sample.omitted else matrix

    def gradient(self) -> torch.Tensor | None:
        """In the argument's own shape and type. Omitted rows get zeros."""
        if self._gradient is None or self._tensor is None:
            return None
        values = kept = self._to_rows(self._gradient)
        if self._sample.omitted:
            values = np.zeros((len(self._tensor), kept.shape[1]))
            values[self._sample.row_numbers] = kept
        return as_result(values.reshape(self._tensor.shape), self._tensor.dtype, self._kernel)


def as_result(values: Floats | float, dtype: torch.dtype, source: object) -> torch.Tensor:
    with np.errstate(over="ignore"):
        typed = np.asarray(values, np.float32 if dtype == torch.float32 else np.float64, order="C")
    if not surely_finite(typed):
        _checks.no_overflow(typed, source)
    return torch.from_numpy(typed)
