"""The variance of the samples' mean embeddings, Σ pₛ ‖μₛ − μ‖², as all their labels are permuted.

It is the HSIC of the rows and their labels, under the kernel δ / pₛ. With `Energy` it is the
between-sample dispersion of Rizzo and Székely's DISCO.
"""

from __future__ import annotations

import math

import numpy as np

from ..._bags.means import inner_products
from ..._bags.ragged import Bags
from ..._kernels import encode
from ..._kernels.supplied import Precomputed
from ..._linalg import product, side_by_side
from ..._native import core
from ..._notes import note
from ..._runtime import Control, draw_seed, require_memory
from ..._samples import Sample, pool
from ..designs import Shuffles
from ..moments.laws import Target
from ..pvalues import Resampled
from ..study import Study
from ..two_sample.bins import Bins
from .bins import features_by_sample
from .design import Comparisons

_BINS, _MOST_BINS = 1024, 2048


def resample_all(study: Study[Comparisons], on_features: bool, control: Control) -> Resampled:
    """A row for each kernel."""
    rows = np.array([len(sample) for sample in study.samples])
    size = min(math.ceil(rows.sum() / _BINS), rows.min() // 2)
    counts = rows // size
    while counts.sum() > _MOST_BINS and counts.max() > 2:
        counts = np.minimum(counts, counts.max() * 3 // 4)
    if size > 1 or counts.sum() < rows.sum():
        note(f"The overall test permutes {counts.sum():,} random bins, of size {size:,}.")
    sizes, kernels = [size] * len(rows), study.centred_kernels()
    labels, n = np.repeat(np.arange(len(rows)), counts), int(counts.sum())
    making, resampling = control.part(0, 1, 2), control.part(1, 1, 2)
    if on_features:
        features = list(map(np.vstack, features_by_sample(study, sizes, counts, making)))
    if study.by_moments:
        target = Target.of_features(np.diag(np.sqrt(n / counts))[labels], None)
        return target.fit(*side_by_side(features), resampling)

    require_memory(16 * len(kernels) * n**2, f"testing {len(rows):,} samples", "name a control")
    if on_features:
        grams = [product(own, own.T) for own in features]
    else:
        bins = Bins.of_samples(study.samples, sizes, counts, study.rng)
        bags = Bags.by_code(pool(study.samples), bins.of_pooled_rows)
        grams = [
            inner_products(k, bags, None, step, double=True) for k, step in making.each(kernels)
        ]
    of_bins = encode([Precomputed(gram) for gram in grams], Sample(np.arange(n)[:, None], "bins"))
    of_labels = [Precomputed(np.diag(n / counts))], Sample(labels[:, None], "labels")
    specs, (tables,), _ = encode(*of_labels, after=of_bins)
    draws = Shuffles.of_rows(n).arrays, study.options.n_resamples, draw_seed(study.rng)
    return Resampled.of(
        *core.hsic_permutations(specs[:-1], specs[-1:], tables, *draws, False, resampling)
    )
