"""A function of samples as a PyTorch custom operator, whose derivatives are calls of itself.

The operator gives f, and the gradients of ⟨upstream, f⟩ by the wanted inputs. With directions, the
derivative of f along them takes the place of f, and so the gradients are Hessian-vector products.
Those are the backward pass of the gradients, since the Hessian is symmetric. A scalar f needs no
upstream, and so finds its gradients in the forward pass.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import torch

from .._types import Data, Floats
from . import settings as registry
from .arguments import Argument, prepare
from .operands import Operand, as_result
from .settings import Settings

Tensors: TypeAlias = Sequence[torch.Tensor | None]

_LIBRARY = torch.library.Library("meanmap", "FRAGMENT")  # type: ignore[no-untyped-call]


class _Call(NamedTuple):
    """The operator's arguments. The first three have an entry for each input."""

    inputs: Tensors
    undivided: Tensors
    directions: Tensors
    upstream: torch.Tensor | None
    key: str
    dtype: torch.dtype
    wanted: Sequence[bool]

    @classmethod
    def of(cls, flat: Sequence[Any]) -> _Call:
        n = len(flat[-1])
        return cls(flat[:n], flat[n : 2 * n], flat[2 * n : 3 * n], *flat[3 * n :])

    def flat(self) -> tuple[Any, ...]:
        return *self.inputs, *self.undivided, *self.directions, *self[3:]

    @property
    def along(self) -> bool:
        return any(direction is not None for direction in self.directions)


class Operator:
    """`evaluate` takes an `Operand` for each input, the options, and an upstream unless it is scalar.

    `length` gives the length of its value from the inputs, and is None for a scalar.
    """

    def __init__(
        self,
        evaluate: Callable[..., Floats | float],
        inputs: Sequence[str],
        *,
        length: Callable[..., int] | None = None,
        twice: bool = True,
    ) -> None:
        self._evaluate, self._length, self._twice = evaluate, length, twice
        self._name = name = evaluate.__name__
        tensors = [f"{role}{one}" for role in ("", "undivided_", "along_") for one in inputs]
        _LIBRARY.define(
            f"{name}({''.join(f'Tensor? {tensor}, ' for tensor in tensors)}Tensor? upstream, "
            f"str settings, ScalarType dtype, bool[] wanted) -> (Tensor{', Tensor' * len(inputs)})"
        )
        _LIBRARY.impl(name, self._run, "CompositeExplicitAutograd")
        self._operator = getattr(torch.ops.meanmap, name).default
        torch.library.register_fake(self._operator, self._shapes, lib=_LIBRARY)
        torch.library.register_autograd(
            self._operator, self._backward, setup_context=self._remember, lib=_LIBRARY
        )

    def __call__(self, *arguments: Argument, **options: Any) -> torch.Tensor:
        described = [a.data for a in arguments if not a.is_array], tuple(options.values())
        compiling = torch.compiler.is_dynamo_compiling()
        if compiling and not registry.is_plain(described):
            return self._uncompiled(*arguments, **options)  # type: ignore[no-any-return]
        constants, inputs, undivided, dtype = prepare(arguments)
        if compiling:
            key = registry.register_parts(registry.taken_apart((constants, tuple(options.items()))))
        else:
            settings = Settings(constants, options)
            key = registry.register(settings, lasting=torch.compiler.is_compiling())
        fused = self._length is None and torch.is_grad_enabled()
        wanted = [fused and t is not None and t.requires_grad for t in inputs]
        none = len(inputs) * [None]
        value: torch.Tensor = self._operator(*inputs, *undivided, *none, None, key, dtype, wanted)[
            0
        ]
        return value

    _uncompiled = torch.compiler.disable(__call__)

    def _run(self, *flat: Any) -> tuple[torch.Tensor, ...]:
        call = _Call.of(flat)
        settings = registry.find(call.key)
        if call.along and not self._twice:
            raise NotImplementedError(f"{self._name} has first derivatives only")
        operands = list(map(Operand, settings.constants, *call[:3], call.wanted))
        upstream = None if call.upstream is None else call.upstream.numpy(force=True).astype(float)
        more = () if self._length is None else (upstream,)
        value = self._evaluate(*operands, *more, **settings.options)
        result = as_result(value, call.dtype, settings.options["kernel"])
        return result, *(operand.gradient() for operand in operands)

    def _shapes(self, *flat: Any) -> tuple[torch.Tensor, ...]:
        call = _Call.of(flat)
        given: list[Data] = [
            constant if tensor is None else tensor
            for constant, tensor in zip(registry.find(call.key).constants, call.inputs, strict=True)
        ]
        shape = () if self._length is None else (self._length(*given),)
        gradients = (
            tensor.new_empty(tensor.shape) if wanted else torch.empty(0, device="cpu")
            for tensor, wanted in zip(given, call.wanted, strict=True)
        )
        return torch.empty(shape, dtype=call.dtype, device="cpu"), *gradients

    def _remember(self, ctx: Any, inputs: Sequence[Any], output: Sequence[torch.Tensor]) -> None:
        call = _Call.of(inputs)
        ctx.set_materialize_grads(False)
        ctx.settings, ctx.rest = registry.find(call.key), inputs[-3:]
        ctx.guarded = call.along and all(map(_is_guarded, (*call.inputs, call.upstream)))
        ctx.save_for_backward(*inputs[:-3], *(output[1:] if self._length is None else ()))

    def _backward(
        self, ctx: Any, by_value: torch.Tensor | None, *by_gradients: torch.Tensor | None
    ) -> tuple[torch.Tensor | None, ...]:
        n, saved = len(by_gradients), ctx.saved_tensors
        call, found = _Call.of((*saved[: 3 * n + 1], *ctx.rest)), saved[3 * n + 1 :]
        needs = _Call.of((*ctx.needs_input_grad[:-1], call.wanted))
        none = (None,) * n
        if not call.along:
            by_inputs, by_upstream = self._chain(call, needs.inputs, by_value, by_gradients, found)
            return (
                *by_inputs,
                *none,
                *none,
                by_upstream if needs.upstream else None,
                None,
                None,
                None,
            )
        if not ctx.guarded:
            _refuse_third()
        # The outputs are linear in the directions, with the coefficients of one order lower.
        plain = call._replace(directions=none)
        by_directions, _ = self._chain(plain, needs.directions, by_value, by_gradients, ())
        return *none, *none, *by_directions, None, None, None, None

    def _chain(
        self,
        call: _Call,
        needed: Sequence[Any],
        by_value: torch.Tensor | None,
        by_gradients: Tensors,
        found: Tensors,
    ) -> tuple[Tensors, torch.Tensor | None]:
        """The gradients of ⟨by_value, f⟩ + ⟨by_gradients, ∇⟩ by the inputs and by the upstream."""
        terms, by_upstream = [], None
        asked = call._replace(wanted=list(needed))
        if by_value is not None and self._length is not None:
            terms.append(self._operator(*asked._replace(upstream=by_value).flat())[1:])
        elif by_value is not None:
            if not found or any(need > had for need, had in zip(needed, call.wanted, strict=True)):
                found = self._operator(*asked.flat())[1:]
            terms.append(
                [by_value * g if need else g for g, need in zip(found, needed, strict=True)]
            )
        directions = [g if had else None for g, had in zip(by_gradients, call.wanted, strict=True)]
        if (asked := asked._replace(directions=directions)).along:
            guarded = asked._replace(
                inputs=list(map(_guard, call.inputs)), upstream=_guard(call.upstream)
            )
            by_upstream, *curvature = self._operator(*guarded.flat())
            terms.append(curvature)
        sums = [
            sum((term[i] for term in terms[1:]), terms[0][i]) if need and terms else None
            for i, need in enumerate(needed)
        ]
        return sums, by_upstream


def _refuse_third() -> NoReturn:
    raise NotImplementedError("meanmap.torch has first and second derivatives, but no third one")


class _ThirdDerivative(torch.autograd.Function):
    """Marks an input of a second derivative. Autograd comes here only if it needs a third."""

    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor) -> torch.Tensor:
        ctx.guards = True
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> NoReturn:
        _refuse_third()


def _guard(tensor: torch.Tensor | None) -> torch.Tensor | None:
    if tensor is None or not (tensor.requires_grad and torch.is_grad_enabled()):
        return tensor
    return _ThirdDerivative.apply(tensor)  # type: ignore[no-untyped-call, no-any-return]


def _is_guarded(tensor: torch.Tensor | None) -> bool:
    """A traced graph has lost its guards."""
    return tensor is None or not tensor.requires_grad or hasattr(tensor.grad_fn, "guards")
