"""Features that tell digits apart, and that HSIC keeps free of which scanner read them.

The second scanner is simulated: it smears each line of pixels and lowers the contrast. Every
training digit is read by both, and each held-out one by either.
"""

import matplotlib.pyplot as plt
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.svm import SVC
from torch import nn

import meanmap as mm

from .common import Descent, main, mean_and_range, network, over_seeds, split_digits, table

WIDTH, BATCH = 32, 256


def scanned(rows, scanners):
    smeared = nn.functional.avg_pool1d(rows.reshape(-1, 8, 8), 3, 1, 1).flatten(1)
    return torch.where(scanners[:, None] == 1, 0.15 + 0.7 * smeared, rows)


def train(rows, digits, scanners, steps, weight):
    # Features of fixed spread cannot escape the penalty by shrinking or growing.
    features = nn.Sequential(network(64, 128, 128, WIDTH), nn.BatchNorm1d(WIDTH, affine=False))
    head = nn.Linear(WIDTH, 10)
    descend = Descent([*features.parameters(), *head.parameters()], steps)
    kernel = sum(mm.Gaussian(share * WIDTH**0.5) for share in (0.25, 0.5, 1))
    dependence = mm.torch.HSICLoss(kernel=kernel, kernel_y=mm.Delta())
    for _ in range(steps):
        batch = torch.randperm(len(rows))[:BATCH]
        z = features(rows[batch] + 0.05 * torch.randn(BATCH, 64))
        error = nn.functional.cross_entropy(head(z), digits[batch])
        descend(error + weight * dependence(z, scanners[batch]))
    return features.eval().requires_grad_(False), head


def run(seed, steps):
    (real, digits), (held_out, answers) = split_digits(seed)
    both, either = torch.arange(2).repeat_interleave(len(real)), torch.randint(2, answers.shape)
    found = {}
    for name, weight in (("plain", 0), ("with HSIC", 100)):
        features, head = train(
            scanned(real.repeat(2, 1), both), digits.repeat(2), both, steps, weight
        )
        z = features(scanned(held_out, either))
        pair = z.numpy(), either.numpy()
        found[name] = {
            "task": (head(z).argmax(1) == answers).float().mean().item(),
            "probe": cross_val_score(SVC(C=10), *pair).mean(),
            "scores": cross_val_predict(
                LinearDiscriminantAnalysis(), *pair, method="decision_function"
            ),
            "scanners": pair[1],
        }
        found[name]["linear probe"] = ((found[name]["scores"] > 0) == pair[1]).mean()
    return found


def report(seeds, steps=2000):
    runs = over_seeds(run, seeds, steps)
    rows = [
        [
            name,
            *(
                mean_and_range([r[name][key] for r in runs])
                for key in ("task", "probe", "linear probe")
            ),
        ]
        for name in runs[0]
    ]
    figure, panels = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
    for ax, (name, found) in zip(panels, runs[0].items(), strict=True):
        by_scanner = [found["scores"][found["scanners"] == scanner] for scanner in (0, 1)]
        ax.hist(by_scanner, 30, histtype="stepfilled", alpha=0.6, label=["scanner 1", "scanner 2"])
        ax.set(title=name, xlabel="the linear probe's log odds", ylabel="held-out digits")
    panels[1].legend()
    return table(
        ["Features", "Digit right", "Scanner right, by an SVM", "By a linear probe"], rows
    ), figure


if __name__ == "__main__":
    main(report, "critic_nuisance")
