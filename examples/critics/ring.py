"""A ring of eight narrow Gaussians, on which generators tend to drop modes or to blur them."""

import matplotlib.pyplot as plt
import torch

import meanmap as mm

from .common import Descent, main, mean_and_range, network, over_seeds, table

NOISE, BATCH, DEVIATION = 16, 512, 0.02
ANGLES = torch.arange(8) * torch.pi / 4
MODES = 2 * torch.stack([ANGLES.cos(), ANGLES.sin()], 1)


def ring(count):
    return MODES[torch.randint(8, (count,))] + DEVIATION * torch.randn(count, 2)


def generate(steps, with_critic):
    generator, critic = network(NOISE, 64, 64, 64, 2), network(2, 32, 32, 2)
    descend = Descent(generator.parameters(), steps, 1e-2)
    descend_critic = Descent(critic.parameters(), steps // 4, 3e-3, adversary=True)
    # A wide kernel finds the modes, and a narrow one sharpens them.
    fixed = mm.torch.MMDLoss(kernel=sum(map(mm.Gaussian, (0.03, 0.2, 1.5))), estimator="biased")

    def learnt(x, y):
        return mm.torch.scaled_mmd2(x, y, critic=critic, kernel=mm.Gaussian(1.0))

    for step in range(steps):
        x, y = ring(BATCH), generator(torch.randn(BATCH, NOISE))
        if with_critic and step % 4 == 0:
            descend_critic(-learnt(x, y.detach()))
        descend(fixed(x, y).sqrt() + (3 * learnt(x, y) if with_critic else 0))
    return generator(torch.randn(10_000, NOISE)).detach()


def scores(draws):
    """The share of the draws within three deviations of the emptiest mode, and of any."""
    shares = (torch.cdist(draws, MODES) < 3 * DEVIATION).float().mean(0)
    return shares.min().item(), shares.sum().item()


def run(seed, steps):
    return {
        "the ring": ring(10_000),
        "fixed kernels": generate(steps, False),
        "with a scaled-MMD critic": generate(steps, True),
    }


def report(seeds, steps=8000):
    runs = over_seeds(run, seeds, steps)
    rows = [
        [name, *map(mean_and_range, zip(*(scores(r[name]) for r in runs), strict=True))]
        for name in runs[0]
    ]
    figure, panels = plt.subplots(
        1, 3, figsize=(10, 3.6), sharex=True, sharey=True, layout="constrained"
    )
    for ax, (name, draws) in zip(panels, runs[0].items(), strict=True):
        ax.scatter(*draws[:3000].T, s=4, alpha=0.4, linewidths=0)
        ax.set(title=name, aspect="equal", xlim=(-2.5, 2.5), ylim=(-2.5, 2.5))
    return table(["Draws", "Share of the emptiest mode", "Share of all modes"], rows), figure


if __name__ == "__main__":
    main(report, "critic_ring")
