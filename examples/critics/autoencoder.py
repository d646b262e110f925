"""An autoencoder whose codes match a normal prior: WAE-MMD (Tolstikhin et al., 2018).

Its encoder is random. A deterministic one leaves gaps between the digits, which `mmd_test` finds.
"""

import matplotlib.pyplot as plt
import torch
from torch import nn

import meanmap as mm

from .common import (
    Descent,
    main,
    mean_and_range,
    network,
    over_seeds,
    several_bandwidths,
    show_digits,
    split_digits,
    table,
)

WIDTH, BATCH, TESTED = 2, 400, 500


def train(real, steps, weight, blur):
    encoder = network(64, 128, 128, WIDTH)
    decoder = nn.Sequential(network(WIDTH, 128, 128, 64), nn.Sigmoid())
    descend = Descent([*encoder.parameters(), *decoder.parameters()], steps)
    mismatch = mm.torch.MMDLoss(kernel=several_bandwidths(torch.randn(1000, WIDTH)))

    def encode(rows):
        return encoder(rows) + blur * torch.randn(len(rows), WIDTH)

    for _ in range(steps):
        rows = real[torch.randperm(len(real))[:BATCH]]
        codes = encode(rows + 0.05 * torch.randn_like(rows))
        error = nn.functional.mse_loss(decoder(codes), rows)
        descend(error + weight * mismatch(codes, torch.randn(512, WIDTH)) if weight else error)
    encoder.requires_grad_(False)
    return encode, decoder.requires_grad_(False)


def run(seed, steps):
    (real, _), (held_out, labels) = split_digits(seed)
    found = {}
    for name, weight, blur in (("plain", 0, 0), ("WAE-MMD", 2, 0.23)):
        encode, decoder = train(real, steps, weight, blur)
        codes = encode(held_out)
        found[name] = {
            "error": nn.functional.mse_loss(decoder(codes), held_out).item(),
            "pvalues": [
                mm.mmd_test(some[:TESTED], torch.randn(TESTED, WIDTH), rng=seed).pvalue
                for some in (encode(real), codes)
            ],
            "picture": (codes, labels, decoder(torch.randn(36, WIDTH))),
        }
    return found


def report(seeds, steps=3000):
    runs = over_seeds(run, seeds, steps)
    rows = [
        [
            name,
            mean_and_range([r[name]["error"] for r in runs]),
            mean_and_range([r[name]["error"] / r["plain"]["error"] for r in runs], 2),
            *(", ".join(f"{r[name]['pvalues'][i]:.3f}" for r in runs) for i in (0, 1)),
        ]
        for name in runs[0]
    ]
    figure, panels = plt.subplots(1, 4, figsize=(12, 3.3), layout="constrained")
    for (left, right), (name, found) in zip(panels.reshape(2, 2), runs[0].items(), strict=True):
        codes, labels, decoded = found["picture"]
        left.scatter(*codes.T, c=labels, cmap="tab10", s=8)
        left.set_title(f"{name}: codes, by digit", fontsize=11)
        show_digits(right, decoded, "decoded draws from the prior")
    header = [
        "Autoencoder",
        "Squared error",
        "Over plain",
        "p, training codes",
        "p, held-out codes",
    ]
    return table(header, rows), figure


if __name__ == "__main__":
    main(report, "critic_autoencoder")
