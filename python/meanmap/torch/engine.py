"""What autograd's engine will ask for: which gradients, and whether a third derivative."""

from __future__ import annotations

from typing import Any, NoReturn

import torch


def will_run(node: Any) -> bool:
    """Whether this backward pass needs the gradient that goes to a node.

    `needs_input_grad` says only whether some pass might.
    """
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # it is a leaf whose gradient `autograd.grad` returns
        return True


def refuse_third() -> NoReturn:
    raise NotImplementedError("meanmap.torch has first and second derivatives, but no third one")


class _ThirdDerivative(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor) -> torch.Tensor:
        ctx.guards = True
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> NoReturn:
        refuse_third()


def guard(tensor: torch.Tensor | None) -> torch.Tensor | None:
    """Marks an input of a second derivative. The engine comes to it only if it needs a third."""
    if tensor is None or not (tensor.requires_grad and torch.is_grad_enabled()):
        return tensor
    return _ThirdDerivative.apply(tensor)  # type: ignore[no-untyped-call, no-any-return]


def is_guarded(tensor: torch.Tensor | None) -> bool:
    """A traced graph has lost its guards."""
    return tensor is None or not tensor.requires_grad or hasattr(tensor.grad_fn, "guards")
