"""Losses for a critic: a network whose features a kernel compares, and which is itself trained."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, TypeVar, cast

import torch

from .. import _checks
from .._kernels import Kernel
from .arguments import checked
from .functions import kernel_means, mmd2, witness
from .scales import Scale, divided, read_scale

Critic: TypeAlias = Callable[[torch.Tensor], torch.Tensor]
F = TypeVar("F", bound=Callable[..., torch.Tensor])


def _eager(function: F) -> F:
    """A compiled graph has no double backward, so `torch.compile` must leave these alone."""
    return cast("F", torch.compiler.disable(function))  # type: ignore[no-untyped-call]


@_eager
def gradient_penalty(
    x: torch.Tensor,
    y: torch.Tensor,
    *,
    critic: Critic,
    kernel: Kernel,
    scale: Scale = None,
    generator: torch.Generator | None = None,
) -> torch.Tensor:
    """E (‖∇f(T)‖ − 1)², for the witness f of the critic's features (Bińkowski et al., 2018).

    Each T is drawn uniformly from the line between a row of `x` and a row of `y`. The critic
    descends this less MMD², and the generator MMD². It costs O((m + n)² d) time and linear memory.

    Parameters
    ----------
    x, y : Tensor
        The critic's inputs, real and generated, of any shape after the first dimension.
    critic : callable
        Gives a row of features for each input. It must not mix them, as batch normalisation does.
    kernel, scale
        As for `witness`, on the features. The kernel must be smooth.
    generator : torch.Generator, optional
        Draws the points.

    Returns
    -------
    Tensor
        With no dimensions.

    Examples
    --------
    >>> import torch
    >>> x, y = torch.tensor([[3.0], [5.0]]), torch.tensor([[0.0], [2.0]])
    >>> penalty = mm.torch.gradient_penalty(x, y, critic=torch.nn.Identity(), kernel=mm.Linear())
    >>> penalty.item()
    4.0
    """
    _check_inputs(x, y)
    n = min(len(x), len(y))
    shares = torch.rand(n, *(x.ndim - 1) * [1], dtype=x.dtype, generator=generator)
    with _recording(x, y) as (x, y):
        at = (x[:n] + shares * (y[:n] - x[:n])).detach().requires_grad_()
        values = witness(critic(x), critic(y), critic(at), kernel=kernel, scale=scale)
        slopes = _slopes(values, at)
    return (slopes.norm(dim=1) - 1).square().mean()  # type: ignore[no-any-return]


@_eager
def scaled_mmd2(
    x: torch.Tensor,
    y: torch.Tensor,
    *,
    critic: Critic,
    kernel: Kernel,
    scale: Scale = None,
    strength: float = 10.0,
) -> torch.Tensor:
    """MMD² of the features φ, over 1 + strength · E ‖∇φ(X)‖² (Arbel et al., 2018).

    A critic cannot raise it by stretching its features. The critic ascends it, and the generator
    descends it. Beyond `mmd2`, it costs a backward pass of the critic for each feature.

    Parameters
    ----------
    x, y, critic
        As for `gradient_penalty`. The Frobenius norm is taken at `x`, the real inputs.
    kernel, scale
        As for `mmd2`. φ includes the scale. Give a number as the bandwidth: a median would follow
        the features as they shrink.
    strength : float
        Positive.

    Returns
    -------
    Tensor
        With no dimensions.

    Examples
    --------
    >>> import torch
    >>> x, y = torch.tensor([0.0, 1.0]), torch.tensor([2.0, 3.0])
    >>> loss = mm.torch.scaled_mmd2(x, y, critic=torch.nn.Identity(), kernel=mm.Gaussian(1.0))
    >>> round(11 * loss.item(), 4)
    0.7689
    """
    _check_inputs(x, y)
    strength = _checks.positive(strength, "strength")
    with _recording(x, y) as (x, y):
        inputs = x if x.requires_grad else x.detach().requires_grad_()
        features = critic(inputs)
        scaled = features
        if scale is not None:
            divisor = read_scale(checked(scale, "scale"), "scale", features.dtype)
            scaled = divided(features, divisor, ("the critic's output", "scale"))
        columns = scaled.reshape(len(x), -1).unbind(1)
        squares = torch.stack([_slopes(column, inputs).square().sum() for column in columns])
    return mmd2(features, critic(y), kernel=kernel, scale=scale) / (
        1 + strength * squares.sum() / len(x)
    )


def repulsive_loss(
    x: torch.Tensor, y: torch.Tensor, *, kernel: Kernel, scale: Scale = None
) -> torch.Tensor:
    """E k(X, X′) − E k(Y, Y′), for features of real rows `x` and generated `y` (Wang et al., 2019).

    A critic that descends it spreads the real rows out, where one that ascends MMD² draws them
    together. The generator descends MMD². Bound the critic's slope, as by spectral normalisation.
    It costs what `kernel_means` does.

    Parameters
    ----------
    x, y, kernel, scale
        As for `mmd2`.

    Returns
    -------
    Tensor
        With no dimensions.

    Examples
    --------
    >>> import torch
    >>> x, y = torch.tensor([0.0, 9.0]), torch.tensor([4.0, 4.0])
    >>> mm.torch.repulsive_loss(x, y, kernel=mm.Gaussian(1.0))
    tensor(-1.)
    """
    means = kernel_means(x, y, kernel=kernel, scale=scale)
    return means[0] - means[1]


def witness_distance(
    x: torch.Tensor, y: torch.Tensor, at: torch.Tensor, *, kernel: Kernel, scale: Scale = None
) -> torch.Tensor:
    """The mean square of the witness at a few points, which may be learnt (Mehrjou et al., 2019).

    The points and any critic ascend it, and the generator descends it. With l points it costs
    O(l (m + n) d), which is linear in the batch.

    Parameters
    ----------
    x, y, at, kernel, scale
        As for `witness`. With a number as the bandwidth, no median need be found.

    Returns
    -------
    Tensor
        With no dimensions.

    Examples
    --------
    >>> import torch
    >>> at = torch.tensor([0.0, 2.0])
    >>> mm.torch.witness_distance([0.0], [2.0], at, kernel=mm.Gaussian(1.0))
    tensor(0.7476)
    """
    return witness(x, y, at, kernel=kernel, scale=scale).square().mean()


def _check_inputs(x: torch.Tensor, y: torch.Tensor) -> None:
    for name, rows in (("x", x), ("y", y)):
        if not (isinstance(rows, torch.Tensor) and rows.is_floating_point() and rows.ndim > 0):
            raise TypeError(f"{name} must be a tensor of floats with a row for each input")
        checked(rows, name)
    if x.shape[1:] != y.shape[1:]:
        raise ValueError(
            f"the rows of x have shape {tuple(x.shape[1:])}, but those of y {tuple(y.shape[1:])}"
        )


@contextmanager
def _recording(*inputs: torch.Tensor) -> Iterator[list[torch.Tensor]]:
    """A slope needs a graph, even in a loop that only validates."""
    with torch.inference_mode(False), torch.enable_grad():
        yield [rows.clone() if rows.is_inference() else rows for rows in inputs]


def _slopes(values: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    """The gradient of each value by its own input, as a row."""
    (slopes,) = torch.autograd.grad(values.sum(), inputs, create_graph=True)
    return slopes.reshape(len(inputs), -1)
