"""The two-sample test whose kernel is trained on some of the rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from .. import _checks
from .._hypothesis.two_sample.mmd import mmd_test
from .._hypothesis.two_sample.result import TwoSampleResult
from .._notes import collect_notes, note
from .._runtime import Control, draw_seed
from .._samples import Sample, pool, read_matched
from .._samples.fingerprint import Fingerprint
from .._samples.kinds import infer_kinds
from .._types import Data, NanPolicy, Seed
from .arguments import checked
from .deep_kernel import train


def deep_kernel_test(
    x: Data,
    y: Data,
    *,
    network: torch.nn.Module | None = None,
    train_size: float = 0.5,
    steps: int = 200,
    n_resamples: int = 999,
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
    progress: bool | None = None,
) -> TwoSampleResult:
    """Train a kernel on some rows of two samples, and run `meanmap.mmd_test` on the others.

    The kernel is a Gaussian on a network's features times a Gaussian on the standardised rows
    (Liu et al., 2020). The network and the scales ascend MMD² over the root of `mmd2_variance`. As
    training can overfit, the kernels before it, after a quarter and at its end are tested jointly.
    The level is exact for independent rows, whatever is learnt. Beside the network, a step costs
    O(b² d), for batches of b ≤ 256 rows a side.

    Parameters
    ----------
    x, y : sample
        Numbers and categories, but no free text. Arrays and tensors may have more dimensions, as
        images do. Each side needs four rows to train on and two to test.
    network : torch.nn.Module, optional
        Gives features for a batch of rows in their own shape and units, as floats. A copy is
        trained. It must not have seen these rows. The default is a small perceptron.
    train_size : float
        The share of each sample that is drawn for training.
    steps : int
        Of Adam.
    n_resamples, rng, progress
        As for `meanmap.mmd_test`. PyTorch's own generator is left as it was. A `network` of yours
        trains under it, so a seed then repeats only if no other thread draws from it meanwhile.
    nan_policy : {"raise", "omit"}

    Returns
    -------
    TwoSampleResult
        Of the tested rows. Its `kernel`, the strongest of the three, and its `witness` take rows
        like those of `x`, flattened. ``kernel.network`` is that kernel's network. The result
        pickles, but `meanmap.save` refuses it.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, y = rng.normal(size=(2, 300, 4))
    >>> y[:, 0] = np.abs(y[:, 0]) * np.sign(y[:, 1])
    >>> result = mm.torch.deep_kernel_test(x, y, steps=50, rng=rng)
    >>> result.pvalue, result.sizes
    (0.001, (150, 150))
    """
    if not 0 < (share := _checks.number(train_size, "train_size")) < 1:
        raise ValueError(f"train_size must be a share between 0 and 1, not {train_size}")
    steps = _checks.count(steps, "steps", least=0)
    _checks.count(n_resamples, "n_resamples")
    if network is not None and not isinstance(network, torch.nn.Module):
        raise TypeError(f"network must be a torch.nn.Module, not {network!r:.60}")
    rng = np.random.default_rng(rng)
    (x, shape), (y, y_shape) = _flattened(x, "x"), _flattened(y, "y")
    if shape and y_shape and shape != y_shape:
        raise ValueError(f"the rows of x have shape {shape}, but those of y {y_shape}")
    with collect_notes() as notes:
        samples = read_matched(nan_policy, x=x, y=y)
        _check_kinds(samples, network is not None)
        (a, tested_x), (b, tested_y) = (_split(sample, share, rng) for sample in samples)
        note(f"The kernel was trained on {len(a):,} other rows of x and {len(b):,} of y.")
    with (
        Control("deep_kernel_test", progress) as control,
        # A user's layers, such as dropout, draw from the generator that all threads share.
        torch.random.fork_rng(devices=[], enabled=network is not None),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        generator = torch.Generator() if network is None else torch.default_generator
        generator.manual_seed(draw_seed(rng))
        kernels = train(a, b, network, shape or y_shape or (a.width,), steps, generator, control)
    result = mmd_test(
        tested_x, tested_y, kernel=kernels, n_resamples=n_resamples, rng=rng, progress=progress
    )
    wary = replace(result.kernel, fingerprint=Fingerprint.of(pool([a, b])))  # type: ignore[type-var]
    return replace(result, kernel=wary, notes=(*notes, *result.notes))


def _flattened(data: Data, name: str) -> tuple[Data, tuple[int, ...]]:
    """With the shape of a row, if that has several dimensions."""
    if isinstance(data := checked(data, name), torch.Tensor):
        data = data.numpy(force=True)
    if isinstance(data, np.ndarray) and data.ndim > 2 and data.size:
        return data.reshape(len(data), -1), data.shape[1:]
    return data, ()


def _check_kinds(samples: list[Sample], own_network: bool) -> None:
    table = infer_kinds(samples, 0)
    for j in table.positions("text", "identifier", *(["category"] if own_network else [])):
        reader = (
            "your network takes numbers"
            if own_network
            else "the network takes numbers and categories"
        )
        raise TypeError(
            f"{reader}, but column {samples[0].label(j)!r} holds {table.kinds[j]!r} values: "
            "encode it or drop it"
        )


def _split(sample: Sample, share: float, rng: np.random.Generator) -> tuple[Sample, Sample]:
    count = round(share * len(sample))
    if count < 4 or len(sample) - count < 2:
        raise ValueError(
            f"train_size={share} leaves {count} rows of {sample.name} to train on and "
            f"{len(sample) - count} to test, but that takes four and two"
        )
    order = rng.permutation(len(sample))
    return sample.take(order[:count]), sample.take(np.sort(order[count:]))
