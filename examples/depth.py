"""Depth from one image: a grid of 86 × 107 patches, each with 273 features of texture and colour.

The data is the red kitchen of 7-Scenes (Shotton et al., 2013). Two runs of views are held out.
Usage: python examples/depth.py DATA [folder for the plot]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import meanmap as mm

SHAPE = (86, 107)
SWEEPS = 10
TEST_VIEWS = np.isin(np.arange(50) // 5, (2, 7))


def responses(image):
    """Nine Laws masks and six oriented edges of the brightness, and two channels of colour."""
    red, green, blue = np.moveaxis(image / np.float32(255), 2, 0)
    light, taps = 0.3 * red + 0.59 * green + 0.11 * blue, [(1, 2, 1), (-1, 0, 1), (-1, 2, -1)]
    laws = [ndimage.correlate(light, np.outer(a, b)) for a in taps for b in taps]
    across, down = (ndimage.gaussian_filter(light, 1, order) for order in ((0, 1), (1, 0)))
    turned = [np.cos(t) * across + np.sin(t) * down for t in np.arange(6) * np.pi / 6]
    return np.dstack(
        [np.log(np.abs(r) + 0.01) for r in laws + turned] + [red - light, blue - light]
    )


def features(image):
    """The responses at three scales, of the patch and four neighbours; their columns'; the row."""
    patches = responses(image).reshape(SHAPE[0], -1, SHAPE[1], len(image) // SHAPE[0], 17)
    patches, parts = patches.mean(axis=(1, 3)), []
    rows, cols = np.indices(SHAPE)
    for size in (1, 3, 9):
        pooled = ndimage.uniform_filter(patches, (size, size, 1))
        for i, j in size * np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]):
            parts.append(pooled[(rows + i).clip(0, SHAPE[0] - 1), (cols + j).clip(0, SHAPE[1] - 1)])
    parts += [patches.mean(axis=0)[cols], rows]
    return np.dstack(parts).reshape(-1, 273).astype(np.float32)


def logarithms(depths):
    """Zero means that there is no reading."""
    return np.log10(np.where(depths > 0, depths, np.nan), dtype=float).reshape(len(depths), -1)


def read_kitchen(data):
    views = np.load(Path(data) / "depth_7scenes" / "kitchen.npz")
    return np.array([features(image) for image in views["images"]]), logarithms(views["depth_mm"])


def learn(observed, depths, groups, **options):
    """Each argument has an entry for each image. Images of one group are held out together."""
    count, nodes = depths.shape
    edges = np.concatenate([mm.bp.grid_edges(SHAPE) + nodes * i for i in range(count)])
    return mm.bp.learn_field(
        depths.ravel(),
        observed.reshape(count * nodes, -1),
        edges,
        labelled=np.isfinite(depths.ravel()),
        groups=np.repeat(groups, nodes),
        states=32,
        iterations=SWEEPS,
        rng=0,
        **options,
    )


if __name__ == "__main__":
    observed, depths = read_kitchen(sys.argv[1])
    training = np.flatnonzero(~TEST_VIEWS)[::3]
    field = learn(observed[training], depths[training], training // 5)
    beliefs = field.infer(observed[37], mm.bp.grid_edges(SHAPE), iterations=SWEEPS)
    error = np.nanmean(np.abs(beliefs.mean() - depths[37]))
    print(field, f"mean error of log10 depth in one held-out view: {error:.3f}", sep="\n")

    figure, axes = plt.subplots(1, 3, figsize=(12, 2.8), layout="constrained")
    figure.colorbar(axes[0].imshow(depths[37].reshape(SHAPE)))
    axes[0].set(title="log10 of the measured depth in mm", xticks=[], yticks=[])
    mm.plot.field(beliefs, SHAPE, ax=axes[1:])
    figure.savefig(Path(*sys.argv[2:], "depth.png"), dpi=90)
