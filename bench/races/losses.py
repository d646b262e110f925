"""MMD² and HSIC with their gradients, alone and inside a training loop."""

from functools import partial

import numpy as np
import torch

import meanmap as mm

from ..suite.common import normal
from ..timing import memory, race


def torch_gram(a, b, bandwidth):
    squares = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    return torch.exp(squares * (-0.5 / bandwidth**2))


def mmd_losses(kernel):
    """The biased MMD², which is the one that GeomLoss has, and halves: ours, and the peers'."""
    from geomloss import SamplesLoss

    gram = partial(torch_gram, bandwidth=kernel.bandwidth)
    half = SamplesLoss("gaussian", blur=kernel.bandwidth, backend="tensorized")
    return mm.torch.MMDLoss(kernel=kernel, estimator="biased"), {
        "plain PyTorch": lambda x, y: gram(x, x).mean() + gram(y, y).mean() - 2 * gram(x, y).mean(),
        "GeomLoss": lambda x, y: 2 * half(x, y),
    }


def close(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(b, a, atol=1e-2 * float(a.abs().max()))


def gradient_race(work, ours, peers, x, y):
    """The gradient is by x alone, as when y is the data."""
    x, y = torch.from_numpy(x).requires_grad_(), torch.from_numpy(y)

    def run(loss):
        value = loss(x, y)
        return value.detach(), *torch.autograd.grad(value, x)

    others = {name: partial(run, loss) for name, loss in peers.items()}
    return race(work, partial(run, ours), others, check=close)


def race_mmd_loss(n=4096):
    x, y, kernel = normal(n, 16, "float32")
    work = f"MMD² and its gradient, {n:,} a side, d = 16, float32"
    yield from gradient_race(work, *mmd_losses(kernel), x, y)


def race_hsic_loss(n=4096):
    x, y, kernel = normal(n, 16, "float32")

    def plain(a, b):
        k, m = (torch_gram(z, z, kernel.bandwidth) for z in (a, b))
        return (k * (m - m.mean(0) - m.mean(1)[:, None] + m.mean())).mean()

    yield from gradient_race(
        f"HSIC and its gradient, {n:,} rows, d = 16, float32",
        mm.torch.HSICLoss(kernel=kernel, estimator="biased"),
        {"plain PyTorch": plain},
        x,
        y,
    )


def race_training(sizes=(64, 256, 1024)):
    """Whole steps, in which PyTorch's threads and meanmap's take turns."""
    for n in sizes:
        noise, data, kernel = normal(n, 16, "float32")
        noise, data = torch.from_numpy(noise), torch.from_numpy(data)

        def trainer(loss, noise=noise, data=data):
            torch.manual_seed(0)
            layers = torch.nn.Linear(16, 256), torch.nn.ReLU(), torch.nn.Linear(256, 16)
            model = torch.nn.Sequential(*layers)
            optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
            values = []

            def step():
                optimiser.zero_grad()
                value = loss(model(noise), data)
                value.backward()
                optimiser.step()
                values.append(value.detach())
                return values[:10]  # contenders may take different numbers of steps

            return step

        ours, peers = mmd_losses(kernel)
        yield from race(
            f"a training step with MMD², {n:,} a side, d = 16",
            trainer(ours),
            {name: trainer(loss) for name, loss in peers.items()},
            check=close,
            calls=20_000 // n,
        )


def plain_witness(x, y, at, bandwidth):
    return torch_gram(at, x, bandwidth).mean(1) - torch_gram(at, y, bandwidth).mean(1)


def critic_step(n, *, plain, with_mmd2=True):
    """The gradients of a critic's loss by its features: all of a step that meanmap runs."""
    x, y, kernel = normal(n, 64, "float32")
    x, y, at = (torch.from_numpy(z).requires_grad_() for z in (x, y, (x + y) / 2))
    ours, peers = mmd_losses(kernel)
    mmd2 = peers["plain PyTorch"] if plain else ours
    witness = (
        partial(plain_witness, bandwidth=kernel.bandwidth)
        if plain
        else partial(mm.torch.witness, kernel=kernel)
    )

    def step():
        (slopes,) = torch.autograd.grad(witness(x, y, at).sum(), at, create_graph=True)
        loss = ((slopes.norm(dim=1) - 1) ** 2).mean() - (mmd2(x, y) if with_mmd2 else 0)
        return loss.detach(), *torch.autograd.grad(loss, (x, y, at))

    return step


def race_gradient_penalty(sizes=(4096, 64)):
    for n in sizes:
        for work, with_mmd2 in (
            ("MMD² with a gradient penalty", True),
            ("the penalty alone", False),
        ):
            ours, theirs = (critic_step(n, plain=p, with_mmd2=with_mmd2) for p in (False, True))
            work += f", {n:,} a side, d = 64, float32"
            yield from race(work, ours, {"plain PyTorch": theirs}, check=close, calls=8192 // n)


def race_learnt_scale(n=4096):
    x, y, kernel = normal(n, 64, "float32")
    scale = torch.ones(64, requires_grad=True)
    for work, moving in (("both samples", 2), ("one sample", 1)):
        rows = [torch.from_numpy(z).requires_grad_(i < moving) for i, z in enumerate((x, y))]

        def run(*scales, rows=rows, moving=moving):
            value = mm.torch.mmd2(*rows, kernel=kernel, scale=scales[0] if scales else None)
            return value.detach(), *torch.autograd.grad(value, [*rows[:moving], *scales])[:moving]

        work = f"MMD² and gradients by 64 scales and {work}, {n:,} a side"
        yield from race(work, partial(run, scale), {"meanmap, with no scale": run}, check=close)


def race_loss_memory(n=4096):
    for name, plain in (("meanmap", False), ("plain PyTorch", True)):
        yield memory(
            f"MMD² with a gradient penalty, {n:,} a side, d = 64, {name}",
            "from bench.races.losses import critic_step\n"
            f"critic_step(64, plain={plain})(); step = critic_step({n}, plain={plain})",
            "step()",
        )
    yield memory(
        "MMD² and both gradients, 50,000 a side, d = 16",
        "import torch, meanmap.torch; x, y = torch.randn(2, 50_000, 16, requires_grad=True)",
        "mm.torch.mmd2(x, y).backward()",
    )
