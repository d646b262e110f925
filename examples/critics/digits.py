"""Generators of 8 × 8 digits: plain moment matching, and the same with a critic under each loss.

Every generator descends the root of MMD² between pixels (Li, Swersky and Zemel, 2015). A critic
adds a term on features that it learns meanwhile. Neither score is trained on.
"""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm

import meanmap as mm

from .common import (
    Descent,
    in_parallel,
    main,
    mean_and_range,
    network,
    several_bandwidths,
    show_digits,
    split_digits,
    table,
)

NOISE, BATCH, DRAWS = 10, 256, 5000
REAL, LONGER = "training digits", "plain, twice the steps"


def critic_network(features, **options):
    return network(64, 128, 128, features, activation=partial(nn.LeakyReLU, 0.2), **options)


# Each gives the critic's parameters, its loss, and the generator's term, on (real, generated).


def gradient_penalty(real):
    critic, kernel = critic_network(16), mm.Gaussian(1.0)

    def distance(x, y):
        return mm.torch.mmd2(critic(x), critic(y), kernel=kernel)

    def loss(x, y):
        return 0.1 * mm.torch.gradient_penalty(x, y, critic=critic, kernel=kernel) - distance(x, y)

    return critic.parameters(), loss, lambda x, y: 0.05 * distance(x, y)


def scaled_mmd(real):
    critic = critic_network(2)
    distance = partial(mm.torch.scaled_mmd2, critic=critic, kernel=mm.Gaussian(1.0))
    return critic.parameters(), lambda x, y: -distance(x, y), lambda x, y: 3 * distance(x, y)


def repulsive(real):
    critic, kernel = network(64, 128, 64, wrap=spectral_norm), mm.Gaussian(1 / 6)

    def on_features(loss, x, y):
        return loss(*critic(torch.cat([x, y])).chunk(2), kernel=kernel)

    loss = partial(on_features, mm.torch.repulsive_loss)
    return critic.parameters(), loss, lambda x, y: 0.6 * on_features(mm.torch.mmd2, x, y)


def witness_points(real):
    critic, points = critic_network(16, wrap=spectral_norm), nn.Parameter(real[:128].clone())

    def distance(x, y):
        features = critic(torch.cat([x, y, points])).split(BATCH)
        return mm.torch.witness_distance(*features, kernel=mm.Gaussian(1 / 4))

    return (
        [*critic.parameters(), points],
        lambda x, y: -distance(x, y),
        lambda x, y: 0.2 * distance(x, y),
    )


CRITICS = {
    "gradient penalty": gradient_penalty,
    "scaled MMD": scaled_mmd,
    "repulsive loss": repulsive,
    "witness points": witness_points,
}


def train_generator(real, steps, make_critic=None):
    """A function that draws so many digits."""
    generator = nn.Sequential(network(NOISE, 64, 256, 64), nn.Sigmoid())
    on_pixels = mm.torch.MMDLoss(kernel=several_bandwidths(real), estimator="biased")
    descend = Descent(generator.parameters(), steps)
    if make_critic:
        parameters, critic_loss, term = make_critic(real)
        descend_critic = Descent(parameters, steps // 2, 3e-3, adversary=True)

    def draw(count):
        return generator(2 * torch.rand(count, NOISE) - 1)

    for step in range(steps):
        x, y = real[torch.randperm(len(real))[:BATCH]], draw(BATCH)
        if make_critic and step % 2 == 0:
            descend_critic(critic_loss(x, y.detach()))
        # The root keeps the gradient alive as the loss nears zero. The biased estimate is positive.
        descend(on_pixels(x, y).sqrt() + (term(x, y) if make_critic else 0))
    generator.requires_grad_(False)
    return draw


def classifier_distance(rows, held_out):
    """2 × accuracy − 1 of an SVM that tells the two apart, which bounds their total variation."""
    n = len(held_out)
    scores = [
        cross_val_score(
            SVC(C=10), np.r_[rows[first : first + n], held_out], np.arange(2 * n) < n, cv=3
        )
        for first in range(0, len(rows) - n + 1, n)
    ]
    return 2 * np.mean(scores) - 1


def frechet_distance(rows, held_out, judge):
    """As in FID, on the hidden layer of a network that classifies digits."""
    a, b = (np.maximum(z @ judge.coefs_[0] + judge.intercepts_[0], 0) for z in (rows, held_out))
    first, second = np.cov(a.T), np.cov(b.T)
    roots = np.sqrt(np.linalg.eigvals(first @ second).real.clip(0))
    return np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(first + second) - 2 * roots.sum()


def run(seed, name, steps):
    (real, labels), (held_out, _) = split_digits(seed)
    judge = MLPClassifier((64,), max_iter=1000, random_state=seed).fit(real.numpy(), labels.numpy())
    steps *= 2 if name == LONGER else 1
    rows = real if name == REAL else train_generator(real, steps, CRITICS.get(name))(DRAWS)
    pair = rows.numpy(), held_out.numpy()
    return classifier_distance(*pair), frechet_distance(*pair, judge), pair[0][:36]


def report(seeds, steps=3000):
    jobs = [(seed, name, steps) for name in (REAL, "plain", LONGER, *CRITICS) for seed in seeds]
    runs = {}
    for (_, name, _), found in zip(jobs, in_parallel(run, jobs), strict=True):
        runs.setdefault(name, []).append(found)
    rows = [
        [name, *(mean_and_range([found[i] for found in own], 2) for i in (0, 1))]
        for name, own in runs.items()
    ]
    figure, panels = plt.subplots(2, 3, figsize=(9, 6.6), layout="constrained")
    figure.get_layout_engine().set(wspace=0.1, hspace=0.05)
    for ax, name in zip(panels.flat, [REAL, "plain", *CRITICS], strict=True):
        show_digits(ax, runs[name][0][2], name)
    return table(["Rows", "Classifier's distance", "Fréchet distance"], rows), figure


if __name__ == "__main__":
    main(report, "critic_digits")
