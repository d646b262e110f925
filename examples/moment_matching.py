"""A generative moment matching network (Li, Swersky and Zemel, 2015) on 8 × 8 digits.

A generator learns to turn noise into digits by descending MMD: once between pixels, and once
between the features that an autoencoder has learned. Both are scored on held-out digits, beside
a Gaussian fit. The digits are scikit-learn's copy of Alpaydin and Kaynak's, from UCI.
Usage: python examples/moment_matching.py [folder for the picture] [steps]
"""

import sys
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import meanmap as mm

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 3000
NOISE, BATCH, DRAWS = 10, 256, 2000

torch.manual_seed(0)
rng = np.random.default_rng(0)
digits = torch.tensor(rng.permutation(load_digits().data) / 16, dtype=torch.float32)
train, held_out = digits[:1200], digits[1200:]


def network(*widths):
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def minimise(loss, model):
    """Descend loss(batch) over random batches of the training digits."""
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(train[torch.randperm(len(train))[:BATCH]]).backward()
        optimiser.step()
        schedule.step()
    model.requires_grad_(False)


def several_bandwidths(rows):
    median = mm.Gaussian().resolve(rows).bandwidth
    return sum(mm.Gaussian(median * share) for share in (1 / 8, 1 / 4, 1 / 2, 1))


def learn_features():
    encoder, decoder = network(64, 128, 32), nn.Sequential(network(32, 128, 64), nn.Sigmoid())
    autoencoder = nn.Sequential(nn.Dropout(0.1), encoder, decoder)
    minimise(lambda real: nn.functional.binary_cross_entropy(autoencoder(real), real), autoencoder)
    return encoder, decoder


def generate(features, to_pixels, width):
    generator = network(NOISE, 64, 256, width)
    mmd2 = mm.torch.MMDLoss(kernel=several_bandwidths(features(train)), estimator="biased")

    def draw(count):
        return to_pixels(generator(2 * torch.rand(count, NOISE) - 1))

    # The root keeps the gradient alive as the loss nears zero. The biased estimate is positive.
    minimise(lambda real: mmd2(features(draw(BATCH)), features(real)).sqrt(), generator)
    return draw(DRAWS)


mean, covariance = train.numpy().mean(axis=0), np.cov(train.numpy().T)
samples = {
    "training digits": train.numpy(),
    "Gaussian fit": rng.multivariate_normal(mean, covariance, DRAWS).clip(0, 1),
    "network, on pixels": generate(nn.Identity(), nn.Sigmoid(), 64).numpy(),
    # Left free, a generator fills what the features ignore with noise. So it draws by the decoder.
    "network, on features": generate(*learn_features(), 32).numpy(),
}

kernel = several_bandwidths(train)
figure, panels = plt.subplots(1, len(samples), figsize=(12, 3.7), layout="constrained")
figure.get_layout_engine().set(wspace=0.1)
for ax, (name, rows) in zip(panels, samples.items(), strict=True):
    estimate = mm.mmd2_estimate(rows, held_out, kernel=kernel)
    score = f"held-out MMD² {estimate.value:.4f} ± {estimate.standard_error:.4f}"
    print(f"{name:22} {score}")
    images = np.pad(rows[:36].reshape(6, 6, 8, 8), [(0, 0), (0, 0), (1, 1), (1, 1)])
    ax.imshow(images.swapaxes(1, 2).reshape(60, 60), cmap="gray_r", vmin=0, vmax=1)
    ax.set_title(f"{name}\n{score}", fontsize=11)
    ax.set_axis_off()
folder.mkdir(parents=True, exist_ok=True)
figure.savefig(folder / "moment_matching.png", dpi=90)
