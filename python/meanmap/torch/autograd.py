"""The bridge between tensors and the core, which finds a loss and its gradients in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
import torch

from .. import _checks
from .._kernels import Kernel
from .._samples import Sample
from .._types import Data, Floats


class Operand:
    """One argument of a loss: its rows as the core reads them, and any gradient by them."""

    def __init__(self, data: Data, name: str, wanted: bool) -> None:
        self.rows = _as_array(data, name)
        self._wanted = wanted
        self._gradient: Floats | None = None

    def reserve(self, sample: Sample, kernel: Kernel) -> Floats | None:
        """Zeros for the core to add the gradient to, unless none is wanted."""
        if self._wanted:
            if (pullback := kernel._pullback(sample)) is None:
                raise ValueError(
                    f"{sample.name} requires a gradient, but {kernel!r:.200} has no derivative: "
                    f"choose another kernel, or detach {sample.name}"
                )
            self._sample, self._kernel, self._to_rows = sample, kernel, pullback.to_rows
            self._gradient = np.zeros((len(sample), pullback.width))
        return self._gradient

    def gradient(self) -> torch.Tensor | None:
        """In the argument's own shape and type. Omitted rows get zeros."""
        if self._gradient is None:
            return None
        values = kept = self._to_rows(self._gradient)
        if self._sample.omitted:
            values = np.zeros((len(self.rows), self._sample.width))
            values[self._sample.row_numbers] = kept
        with np.errstate(over="ignore"):
            typed = values.astype(self.rows.dtype, copy=False)
        _checks.no_overflow(typed, self._kernel)
        return torch.from_numpy(typed.reshape(self.rows.shape))


#: Finds the value of a loss, and fills the gradients that it reserves in its two operands.
Evaluate: TypeAlias = Callable[[Operand, Operand], float]


def loss(evaluate: Evaluate, x: Data, y: Data) -> torch.Tensor:
    """The value as a 0-d tensor, in the autograd graph of `x` and `y`."""
    x, y = _widened(x), _widened(y)
    value: torch.Tensor = _Loss.apply(evaluate, torch.is_grad_enabled(), x, y)  # type: ignore[no-untyped-call]
    return value


def constant(data: Data, name: str) -> Data:
    """An argument that no gradient flows to."""
    if isinstance(data, torch.Tensor) and data.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name} are constants, but they require a gradient: detach them")
    return _as_array(_widened(data), name)


def _widened(data: Data) -> Data:
    """Half precision, which autocast makes, is computed in float32."""
    narrow = isinstance(data, torch.Tensor) and data.is_floating_point() and data.itemsize < 4
    return data.float() if narrow else data


def _as_array(data: Data, name: str) -> Any:
    """A view of a tensor's memory. Other samples stay as they are."""
    if not isinstance(data, torch.Tensor):
        return data
    if not data.is_cpu:
        raise ValueError(
            f"{name} must be on the CPU, not on {data.device}: .cpu() moves a tensor, and "
            "gradients flow back through it"
        )
    if data.layout != torch.strided:
        raise TypeError(f"{name} must be dense, not {data.layout}: .to_dense() converts a tensor")
    return data.numpy(force=True)


def _result_type(arguments: Sequence[Data]) -> torch.dtype:
    types = {a.dtype for a in arguments if isinstance(a, torch.Tensor) and a.is_floating_point()}
    return torch.float32 if types == {torch.float32} else torch.float64


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, evaluate: Evaluate, recording: bool, x: Data, y: Data) -> torch.Tensor:
        wanted = [recording and needed for needed in ctx.needs_input_grad[2:]]
        a, b = Operand(x, "x", wanted[0]), Operand(y, "y", wanted[1])
        value = evaluate(a, b)
        ctx.save_for_backward(
            a.gradient(), b.gradient(), x if wanted[0] else None, y if wanted[1] else None
        )
        return torch.scalar_tensor(value, dtype=_result_type((x, y)), device="cpu")

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        *gradients, x, y = ctx.saved_tensors
        if torch.is_grad_enabled():  # create_graph=True
            gradients = [g if g is None else _Gradient.apply(g, x, y) for g in gradients]  # type: ignore[no-untyped-call]
        return None, None, *(g if g is None else g * upstream for g in gradients)


class _Gradient(torch.autograd.Function):
    """Ties a gradient to the rows that it depends on, lest a second derivative pass for zero."""

    @staticmethod
    def forward(ctx: Any, gradient: torch.Tensor, *rows: torch.Tensor | None) -> torch.Tensor:
        return gradient.view_as(gradient)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> NoReturn:
        raise NotImplementedError("meanmap.torch has first derivatives only, not second ones")
