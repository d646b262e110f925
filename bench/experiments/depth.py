"""Depth from one image, beside other forms of belief propagation."""

from functools import partial
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import Ridge

import meanmap as mm
from examples import depth
from examples.depth import SHAPE, SWEEPS

from ..data import FOLDER
from ..rivals import Discrete, Mixtures, Particles
from .common import markdown, on_one_core

EDGES = mm.bp.grid_edges(SHAPE)
RIVALS = {"Discrete BP": Discrete, "Gaussian-mixture BP": Mixtures, "Particle BP": Particles}
EXPONENTS = [(0, 1), *product((0.17, 0.35, 0.5, 1), (1, 0.1, 0.03))]


def synthetic():
    """Features, hidden values, each image's group, and which images are for testing."""
    rng = np.random.default_rng(0)
    fields = gaussian_filter(rng.normal(size=(13, *SHAPE)), (0, 4, 4)).reshape(13, -1)
    fields /= fields.std(axis=1, keepdims=True)
    features = rng.standard_normal((*fields.shape, 273), np.float32)
    features += 0.06 * fields[..., None] * rng.normal(size=273)
    return features, fields, np.arange(13), np.arange(13) >= 10


def kitchen():
    views = np.flatnonzero(depth.TEST_VIEWS | (np.arange(50) % 2 == 0))
    features, depths = depth.read_kitchen(FOLDER)
    return features[views], depths[views], views // 5, depth.TEST_VIEWS[views]


def middlebury():
    scenes = np.load(FOLDER / "depth_middlebury" / "middlebury.npz")
    features = np.array([depth.features(image) for image in scenes["images"]])
    families = np.unique(scenes["family"], return_inverse=True)[1]
    centres = scenes["disparity"][:, 1::3, 1::3]
    return features, depth.logarithms(centres), families, families % 4 == 0


def ridge(features, hidden):
    known = np.isfinite(hidden)
    model = Ridge(100).fit(features[known][::5].astype(float), hidden[known][::5])
    return lambda image: model.predict(image).reshape(SHAPE)


def error(estimate, images, hidden):
    """Infinite if an estimate diverged."""
    with np.errstate(all="ignore"):
        errors = np.abs([estimate(image).ravel() for image in images] - hidden)
    return np.nan_to_num(errors[np.isfinite(hidden)].mean(), nan=np.inf)


def rivals(features, hidden, groups):
    """Each reads the ridge's prediction, with the exponents that do best on held-out images."""
    folds = np.unique(groups, return_inverse=True)[1] % 5
    predicted = np.empty((len(hidden), *SHAPE))
    for fold in np.unique(folds):
        fit = ridge(features[folds != fold], hidden[folds != fold])
        predicted[folds == fold] = [fit(image) for image in features[folds == fold]]

    def learn(rival, images):
        pairs, known = hidden[images][:, EDGES].reshape(-1, 2), np.isfinite(hidden[images])
        pairs = pairs[np.isfinite(pairs).all(axis=1)]
        leaves = hidden[images][known], predicted[images].reshape(known.shape)[known]
        return partial(rival(*leaves, np.vstack([pairs, pairs[:, ::-1]])).means, sweeps=SWEEPS)

    predict = ridge(features, hidden)
    yield "Ridge regression", predict
    held = np.unique(folds, return_index=True)[1][::2]
    for name, rival in RIVALS.items():
        trial = learn(rival, ~np.isin(groups, groups[held]))
        errors = {
            (a, t): error(partial(trial, alpha=a, tau=t), predicted[held], hidden[held])
            for a, t in EXPONENTS
        }
        means, best = learn(rival, slice(None)), min(errors, key=errors.get)
        yield name, lambda image, means=means, best=best: means(predict(image), *best)


def ours(features, hidden, groups):
    for name, options in {"Kernel BP": {}, "No messages": {"message_exponent": 0}}.items():
        field = depth.learn(features, hidden, groups, **options)
        infer = partial(field.infer, edges=EDGES, iterations=0 if options else SWEEPS)
        yield name, lambda image, infer=infer: infer(image).mean()


def experiment_depth():
    errors, times = {}, {}
    for read in (synthetic, kitchen, middlebury):
        features, hidden, groups, test = read()
        for methods in (ours, rivals):
            for name, estimate in methods(features[~test], hidden[~test], groups[~test]):
                mean, taken = on_one_core(error, estimate, features[test], hidden[test])
                errors.setdefault(name, []).append(mean)
                times.setdefault(name, []).append(taken / test.sum())
    rows = [[name, *errors[name], f"{np.median(times[name]):.2f} s"] for name in errors]
    return markdown(["", "Synthetic", "Kitchen", "Middlebury", "An image, on one core"], rows)
