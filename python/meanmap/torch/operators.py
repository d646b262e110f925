"""A function of samples as a PyTorch custom operator, whose derivatives are calls of itself.

The operator gives f, and the gradients of ⟨upstream, f⟩ by the wanted inputs. With directions, the
derivative of f along them takes the place of f, and so the gradients are Hessian-vector products.
Those are the backward pass of the gradients, since the Hessian is symmetric.

Traced calls go through the dispatcher. Eager ones skip it, which halves the time of a small batch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch

from .._types import Floats
from . import tracing
from .arguments import Argument, prepare
from .engine import guard, is_guarded, refuse_third, will_run
from .operands import Operand, as_result
from .tracing import Settings

Tensors: TypeAlias = Sequence[Any]  # or None in place of any

_LIBRARY = torch.library.Library("meanmap", "FRAGMENT")  # type: ignore[no-untyped-call]


@dataclass
class _Call:
    """The operator's arguments. The sequences have an entry for each input."""

    inputs: Tensors
    undivided: Tensors
    directions: Tensors
    upstream: torch.Tensor | None
    settings: Settings
    wanted: Sequence[bool]

    @classmethod
    def of(cls, tensors: Tensors, settings: Settings, wanted: Sequence[bool]) -> _Call:
        n = len(wanted)
        inputs, undivided, directions = tensors[:n], tensors[n : 2 * n], tensors[2 * n : 3 * n]
        return cls(inputs, undivided, directions, tensors[3 * n], settings, wanted)

    @classmethod
    def of_dispatched(cls, flat: Sequence[Any]) -> _Call:
        return cls.of(flat, tracing.find(flat[-2]), [flag == 1 for flag in flat[-1]])

    @property
    def tensors(self) -> Tensors:
        return *self.inputs, *self.undivided, *self.directions, self.upstream

    @property
    def along(self) -> bool:
        return any(direction is not None for direction in self.directions)


class Operator:
    """Registers `evaluate`, which takes an `Operand` for each input, and the options.

    A vector function has a `length`, and takes the upstream too. The gradients by `fused` inputs
    are found with the value: any of a scalar, or one whose rows each move one entry of a vector.
    """

    def __init__(
        self,
        evaluate: Callable[..., Floats | float],
        inputs: Sequence[str],
        *,
        length: Callable[..., int] | None = None,
        fused: Sequence[str] = (),
        twice: bool = True,
    ) -> None:
        self._evaluate, self._length, self._twice = evaluate, length, twice
        self._fused = [length is None or one in fused for one in inputs]
        self._name = name = evaluate.__name__
        tensors = [f"{role}{one}" for role in ("", "undivided_", "along_") for one in inputs]
        _LIBRARY.define(  # type: ignore[no-untyped-call]
            f"{name}({''.join(f'Tensor? {tensor}, ' for tensor in tensors)}Tensor? upstream, "
            f"str settings, int[] wanted) -> (Tensor{', Tensor' * len(inputs)})"
        )
        _LIBRARY.impl(name, self._run_dispatched, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
        self._operator = getattr(torch.ops.meanmap, name).default
        torch.library.register_fake(self._operator, self._shapes, lib=_LIBRARY)
        torch.library.register_autograd(
            self._operator,
            lambda ctx, *given: (*self._backward(ctx, ctx.needs_input_grad, *given), None, None),
            setup_context=lambda ctx, inputs, output: self._remember(
                ctx, _Call.of_dispatched(inputs), output
            ),
            lib=_LIBRARY,
        )

    def __call__(self, *arguments: Argument, **options: Any) -> torch.Tensor:
        compiling = torch.compiler.is_dynamo_compiling()
        if compiling and not _can_compile(arguments, options):
            return self._uncompiled(*arguments, **options)  # type: ignore[no-any-return]
        constants, inputs, undivided, dtype = prepare(
            arguments, lasting=not compiling and torch.is_grad_enabled()
        )
        wanted = [
            fused and tensor is not None and tensor.requires_grad and torch.is_grad_enabled()
            for fused, tensor in zip(self._fused, inputs, strict=True)
        ]
        none = len(inputs) * [None]
        if compiling:
            key = tracing.register_parts(
                tracing.taken_apart((constants, tuple(options.items()), dtype))
            )
            flags = [int(flag) for flag in wanted]
            return self._operator(*inputs, *undivided, *none, None, key, flags)[0]  # type: ignore[no-any-return]
        call = _Call(inputs, undivided, none, None, Settings(constants, options, dtype), wanted)
        return self._apply(call)[0]  # type: ignore[no-any-return]

    _uncompiled = torch.compiler.disable(__call__)  # type: ignore[no-untyped-call]

    def _apply(self, call: _Call) -> Tensors:
        if tracing.is_on(call.inputs):
            key, wanted = tracing.register(call.settings), list(map(int, call.wanted))
            return self._operator(*call.tensors, key, wanted)  # type: ignore[no-any-return]
        if not torch.is_grad_enabled():
            return self._run(call)
        return _Eager.apply(*call.tensors, self, call)  # type: ignore[no-untyped-call, no-any-return]

    def _run(self, call: _Call, *, eager: bool = True) -> Tensors:
        if call.along and not self._twice:
            raise NotImplementedError(f"{self._name} has first derivatives only")
        constants, options, dtype = call.settings
        operands = list(
            map(Operand, constants, call.inputs, call.undivided, call.directions, call.wanted)
        )
        # The gradient by constant rows over a scale is summed into the scale's, so the core need
        # not find it row by row, unless each row still awaits its upstream. A traced graph cannot
        # tell which rows are constant.
        summed = eager and (self._length is None or call.upstream is not None)
        for operand, undivided in zip(operands, call.undivided, strict=True):
            operand.for_scale = summed and undivided is not None and not undivided.requires_grad
        upstream = None if call.upstream is None else call.upstream.numpy(force=True).astype(float)
        value = self._evaluate(*operands, *([] if self._length is None else [upstream]), **options)
        return as_result(value, dtype, options["kernel"]), *(o.gradient() for o in operands)

    def _run_dispatched(self, *flat: Any) -> Tensors:
        outputs = self._run(_Call.of_dispatched(flat), eager=False)
        return tuple(torch.empty(0, device="cpu") if t is None else t for t in outputs)

    def _shapes(self, *flat: Any) -> Tensors:
        call = _Call.of_dispatched(flat)
        given = [
            c if t is None else t for c, t in zip(call.settings.constants, call.inputs, strict=True)
        ]
        shape = () if self._length is None else (self._length(*given),)
        gradients = (
            tensor.new_empty(tensor.shape) if wanted else torch.empty(0, device="cpu")
            for tensor, wanted in zip(given, call.wanted, strict=True)
        )
        return torch.empty(shape, dtype=call.settings.dtype, device="cpu"), *gradients

    def _remember(self, ctx: Any, call: _Call, outputs: Tensors) -> None:
        ctx.set_materialize_grads(False)
        ctx.settings, ctx.wanted = call.settings, call.wanted
        ctx.guarded = call.along and all(map(is_guarded, (*call.inputs, call.upstream)))
        ctx.save_for_backward(*call.tensors, *(outputs[1:] if call.upstream is None else ()))

    def _backward(
        self, ctx: Any, needs: Sequence[bool], by_value: torch.Tensor | None, *by_gradients: Any
    ) -> Tensors:
        """`needs` and the result go as `_Call.tensors` do. The fused gradients were saved last."""
        n, saved = len(by_gradients), ctx.saved_tensors
        call, none = _Call.of(saved, ctx.settings, ctx.wanted), (None,) * n
        needed = _Call.of(needs, call.settings, call.wanted)
        if not call.along:
            found = saved[len(call.tensors) :]
            by_inputs, by_upstream = self._chain(call, needed.inputs, by_value, by_gradients, found)
            return *by_inputs, *none, *none, by_upstream if needed.upstream else None
        if not ctx.guarded:
            refuse_third()
        # The outputs are linear in the directions, with the coefficients of one order lower.
        plain = replace(call, directions=none)
        by_directions, _ = self._chain(plain, needed.directions, by_value, by_gradients, ())
        return *none, *none, *by_directions, None

    def _chain(
        self,
        call: _Call,
        needed: Sequence[bool],
        by_value: torch.Tensor | None,
        by_gradients: Tensors,
        found: Tensors,
    ) -> tuple[Tensors, torch.Tensor | None]:
        """The gradients of ⟨by_value, f⟩ + ⟨by_gradients, ∇⟩ by the inputs and by the upstream."""
        sums = (
            [None] * len(needed)
            if by_value is None
            else self._gradients(call, needed, by_value, found)
        )
        directions = [g if had else None for g, had in zip(by_gradients, call.wanted, strict=True)]
        if all(direction is None for direction in directions):
            return sums, None
        inputs, upstream = list(map(guard, call.inputs)), guard(call.upstream)
        by_upstream, *curvatures = self._apply(
            _Call(inputs, call.undivided, directions, upstream, call.settings, list(needed))
        )
        for i, curvature in enumerate(curvatures):
            if needed[i]:
                sums[i] = curvature if sums[i] is None else sums[i] + curvature
        return sums, by_upstream

    def _gradients(
        self, call: _Call, needed: Sequence[bool], by_value: torch.Tensor, found: Tensors
    ) -> list[Any]:
        """Those that were found in the forward pass are for an upstream of ones."""
        gradients: list[Any] = [None] * len(needed)
        missing = list(needed)
        for i, gradient in enumerate(found):
            if needed[i] and call.wanted[i]:
                factors = by_value[:, None] if gradient.ndim > by_value.ndim > 0 else by_value
                gradients[i], missing[i] = factors * gradient, False
        if any(missing):
            scalar = self._length is None
            again = replace(call, upstream=None if scalar else by_value, wanted=missing)
            for i, gradient in enumerate(self._apply(again)[1:]):
                if missing[i]:
                    gradients[i] = by_value * gradient if scalar else gradient
        return gradients


def _can_compile(arguments: Sequence[Argument], options: dict[str, Any]) -> bool:
    """Whether Dynamo can follow a call. It cannot read a sample, as a scale would need."""
    others = [a for a in arguments if not a.is_array]
    unscaled = all(a.scale is None for a in others)
    return unscaled and tracing.is_plain(([a.data for a in others], list(options.values())))


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *flat: Any) -> Tensors:
        ctx.operator, call = flat[-2:]
        outputs: Tensors = ctx.operator._run(call)
        ctx.operator._remember(ctx, call, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *given: Any) -> Tensors:
        needs = list(ctx.needs_input_grad)
        if given[0] is not None and not all(fused := ctx.operator._fused):
            # A gradient penalty's first pass needs the fused gradient alone.
            nodes = (node for node, _ in ctx.next_functions if node is not None)
            for i, is_fused in enumerate(fused):
                if needs[i]:
                    node = next(nodes)
                    needs[i] = is_fused or will_run(node)
        return *ctx.operator._backward(ctx, needs, *given), None, None
