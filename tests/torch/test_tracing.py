"""Traced and compiled graphs follow their inputs and their kernels."""

import gc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import meanmap as mm
from helpers.tensors import UNIT, assert_same, with_gradients
from meanmap.torch import tracing

LABELS = ["a", "b", "b", "c", "a", "c"]
FIXED = np.arange(8.0).reshape(4, 2) / 4
MODULE = mm.torch.MMDLoss(kernel=UNIT + 2 * mm.Laplace().on(1), scale=[1.0, 2.0])
LOSSES = {
    "median": lambda x, y, s: mm.torch.mmd2(x, y, scale=s),
    "made inside": lambda x, y, s: mm.torch.mmd2(
        x, y, kernel=mm.Gaussian(1.5) + 0.5 * mm.Matern(2.5, 2) * mm.Linear().on(0), scale=s
    ),
    "module": lambda x, y, s: MODULE(x, y * s, weights=(y[:, 0].exp(), None)),
    "array": lambda x, y, s: mm.torch.mmd2(x + y, FIXED, kernel=UNIT, scale=s),
    "labels": lambda x, y, s: mm.torch.hsic(x * y, LABELS, kernel_y=mm.Delta(), scale=s),
    "witness": lambda x, y, s: mm.torch.witness_distance(x, y, x[:3] + 1, kernel=UNIT, scale=s),
    "means": lambda x, y, s: mm.torch.repulsive_loss(x, y, kernel=UNIT, scale=s),
    "variance": lambda x, y, s: mm.torch.mmd2_variance(x, y, scale=s),
}
# PyTorch hides this one itself, at a graph break, unless warnings are errors.
pytestmark = pytest.mark.filterwarnings("ignore:The .grad attribute")
compiled = partial(torch.compile, backend="aot_eager")
#: An older compiler cannot follow all our Python. It breaks the graph, and must still be right.
ONE_GRAPH = torch.__version__ >= "2.13"


@pytest.fixture
def inputs(draw):
    torch.compiler.reset()
    return lambda n=6: (draw(n, 2), draw(n, 2), draw(2).exp().detach().requires_grad_())


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("mode", ["real", "symbolic"])
def test_make_fx(name, mode, inputs):
    loss, fresh = LOSSES[name], inputs()
    forward = make_fx(loss, tracing_mode=mode)(*(z.detach() for z in inputs()))
    whole = make_fx(lambda *z: with_gradients(loss, *z), tracing_mode=mode)(*inputs())
    gc.collect()
    expected = with_gradients(loss, *fresh)
    assert_same(with_gradients(forward, *fresh), expected)
    assert_same(whole(*fresh), expected)


@pytest.mark.parametrize("name", LOSSES)
def test_compile_in_one_graph(name, inputs):
    loss = compiled(LOSSES[name], fullgraph=ONE_GRAPH)
    for fresh in (inputs(), inputs()):
        assert_same(with_gradients(loss, *fresh), with_gradients(LOSSES[name], *fresh))


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_compiled_loss_follows_its_kernel_and_sizes(dynamic, inputs):
    def loss(x, y, s, kernel):
        return mm.torch.mmd2(x, y, kernel=kernel, scale=s) + mm.torch.witness(x, y, x / 2).sum()

    fast = compiled(loss, fullgraph=ONE_GRAPH, dynamic=dynamic)
    for n, kernel in enumerate([UNIT, mm.Gaussian(2.0), mm.Gaussian(3.0), mm.Laplace(3.0)], 5):
        fresh = inputs(n)
        assert_same(*(with_gradients(f, *fresh, kernel=kernel) for f in (fast, loss)))


def test_other_constants_break_the_graph_and_stay_right(inputs):
    def loss(x, y, s, frame):
        return mm.torch.mmd2(x + y, frame, scale=s).exp()

    fast = compiled(loss)
    for frame in (pd.DataFrame(FIXED), pd.DataFrame(2 * FIXED), FIXED.tolist()):
        fresh = inputs()
        assert_same(*(with_gradients(f, *fresh, frame=frame) for f in (fast, loss)))


def test_a_traced_second_derivative(inputs):
    def step(x, y, s):
        values = mm.torch.witness(x, y, at := x + 1, kernel=UNIT, scale=s)
        (slopes,) = torch.autograd.grad(values.sum(), at, create_graph=True)
        return torch.autograd.grad(slopes.square().sum(), (x, y, s))

    traced, fresh = make_fx(step)(*inputs()), inputs()
    assert_same(traced(*fresh), step(*fresh))
    with pytest.raises(NotImplementedError, match="no third"):
        traced(*fresh)[0].sum().backward()


def test_a_compiled_step_with_a_penalty(inputs):
    def loss(x, y, s):
        torch.manual_seed(0)
        penalty = mm.torch.gradient_penalty(x, y, critic=torch.sin, kernel=UNIT, scale=s)
        return penalty - mm.torch.scaled_mmd2(x, y, critic=torch.sin, kernel=UNIT, scale=s)

    fresh = inputs()
    assert_same(with_gradients(compiled(loss), *fresh), with_gradients(loss, *fresh))


def test_a_compiled_loss_follows_a_scale_that_is_no_tensor(inputs):
    fast, (x, y, _) = compiled(LOSSES["median"], fullgraph=ONE_GRAPH), inputs()
    for scale in (1.0, 2.0, 3.0, [1.0, 2.0], [2.0, 3.0], np.array([2.0, 1.0])):
        assert_same([fast(x, y, scale)], [LOSSES["median"](x, y, scale)])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_jit_trace(inputs):
    traced, fresh = torch.jit.trace(LOSSES["median"], inputs(), check_trace=False), inputs()
    assert_same(with_gradients(traced, *fresh), with_gradients(LOSSES["median"], *fresh))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "trace",
    [
        lambda f, z: f,
        lambda f, z: make_fx(f)(*z),
        lambda f, z: make_fx(f, pre_dispatch=True)(*z),
        partial(torch.jit.trace, check_trace=False),
    ],
    ids=["eager", "make_fx", "pre_dispatch", "jit"],
)
def test_lists_of_tensors_are_no_constants(trace, inputs):
    def loss_of(given):
        return lambda x, y, s: mm.torch.mmd2(given(x * s), y, weights=(None, given(y[:, 0].exp())))

    traced, fresh = trace(loss_of(list), tuple(z.detach() for z in inputs())), inputs()
    assert_same(with_gradients(traced, *fresh), with_gradients(loss_of(torch.clone), *fresh))


@pytest.mark.parametrize("transform", [torch.func.functionalize, torch.func.grad, torch.vmap])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
def test_transforms_are_refused(transform, mode, inputs):
    with pytest.raises(NotImplementedError, match=r"x is under a transform of torch\.func"):
        transform(mode()(lambda x: mm.torch.mmd2(x, x + 1)))(inputs()[0].detach())


@pytest.mark.skipif(torch.__version__ < "2.5", reason="the exported graph returns a fake tensor")
def test_export(inputs):
    exported = torch.export.export(MODULE, inputs()[:2], strict=False).module()
    x, y, _ = inputs()
    assert_same(with_gradients(exported, x, y), with_gradients(MODULE, x, y))


def test_a_traced_graph_checks_each_scale(inputs):
    x, y, s = inputs()
    with pytest.raises(ValueError, match="scale must be positive"):
        make_fx(LOSSES["median"])(x, y, s)(x, y, -s)


def test_the_operators_pass_pytorchs_checks(inputs):
    fresh = inputs()
    for loss in LOSSES.values():
        graph = make_fx(lambda *z, loss=loss: with_gradients(loss, *z))(*fresh)
        calls = []

        class Recorder(torch.fx.Interpreter):
            def call_function(self, target, args, kwargs, calls=calls):
                if getattr(target, "namespace", "") == "meanmap":
                    calls.append((target, args))
                return super().call_function(target, args, kwargs)

        with torch.no_grad():
            Recorder(graph).run(*(z.detach() for z in fresh))
        assert calls
        for call in calls:
            torch.library.opcheck(*call, test_utils=("test_schema", "test_faketensor"))


def test_eager_calls_keep_no_settings(inputs):
    before = len(tracing._registered)
    for width in range(1, 9):
        mm.torch.mmd2(*inputs()[:2], kernel=mm.Gaussian(width)).backward()
    assert len(tracing._registered) == before
