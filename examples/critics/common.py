"""What the examples share: networks, the digits, a training loop, and runs over seeds."""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

import meanmap as mm

SEEDS = range(5)


def network(*widths, activation=nn.ReLU, wrap=lambda layer: layer):
    pairs = [(wrap(nn.Linear(*pair)), activation()) for pair in pairwise(widths)]
    return nn.Sequential(*[layer for pair in pairs for layer in pair][:-1])


def split_digits(seed):
    """1,200 training digits and 597 held out, each with labels. They are Alpaydin and Kaynak's."""
    pixels, labels = load_digits(return_X_y=True)
    parts = train_test_split(
        range(len(labels)), train_size=1200, stratify=labels, random_state=seed
    )
    return [
        (torch.tensor(pixels[p] / 16, dtype=torch.float32), torch.tensor(labels[p])) for p in parts
    ]


def several_bandwidths(rows):
    median = mm.Gaussian().resolve(rows).bandwidth
    return sum(mm.Gaussian(median * share) for share in (1 / 8, 1 / 4, 1 / 2, 1))


class Descent:
    """Adam under a schedule. Calling it with a loss takes a step in its own parameters alone."""

    def __init__(self, parameters, steps, rate=5e-3, *, adversary=False):
        self.parameters = list(parameters)
        betas = (0.5, 0.9) if adversary else (0.9, 0.999)
        self.optimiser = torch.optim.Adam(self.parameters, rate, betas, fused=True)
        self.schedule = (
            torch.optim.lr_scheduler.LinearLR(self.optimiser, 1, 0.02, steps)
            if adversary
            else torch.optim.lr_scheduler.OneCycleLR(self.optimiser, rate, total_steps=steps)
        )

    def __call__(self, loss):
        self.optimiser.zero_grad()
        loss.backward(inputs=self.parameters)
        self.optimiser.step()
        self.schedule.step()


def in_parallel(run, jobs):
    """run(seed, ...) for each job's arguments, with a process and a thread for each core."""

    def seeded(seed, *arguments):
        torch.manual_seed(seed)
        return run(seed, *arguments)

    return Parallel(-1)(delayed(seeded)(*job) for job in jobs)


def over_seeds(run, seeds, *arguments):
    return in_parallel(run, [(seed, *arguments) for seed in seeds])


def mean_and_range(values, digits=3):
    return f"{np.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def show_digits(ax, rows, title, shape=(6, 6)):
    images = np.asarray(rows[: np.prod(shape)]).reshape(*shape, 8, 8)
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)]).swapaxes(1, 2)
    ax.imshow(padded.reshape(10 * shape[0], -1), cmap="gray_r", vmin=0, vmax=1)
    ax.set_title(title, fontsize=11)
    ax.set_axis_off()


def main(report, name):
    """Prints the table of report(seeds, steps), and saves its picture."""
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    text, figure = report(SEEDS, *map(int, sys.argv[2:3]))
    print(text)
    figure.savefig(folder / f"{name}.png", dpi=90)
