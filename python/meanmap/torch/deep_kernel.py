"""A Gaussian kernel on a network's features and on the rows, trained for a test's power."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from .._kernels import Kernel
from .._kernels.defaults import spreads_of
from .._kernels.encoding import Encoder, Positions, Spec
from .._kernels.radial import Gaussian
from .._runtime import Control, require_memory
from .._samples import Sample, match, pool
from .._samples.fingerprint import Fingerprint
from .._types import Floats
from .functions import mmd2, mmd2_variance

_UNIT = Gaussian(1.0)
_BATCH, _FIRST_BATCH = 256, 1000  # rows of each sample
_HIDDEN, _FEATURES = 64, 16
_MOST_LEVELS = 64
_FENCE = 100  # spreads, beyond which outliers are drawn in
_WIDTHS = 2.0 ** np.arange(1, -7, -1)  # times the median distance
_FAINT = 8  # how much wider the kernel on the untrained features starts
_NETWORK_RATE, _SCALE_RATE = 1e-3, 5e-2
# Without it the ratio is scale-free, and favours a narrow kernel on a few memorised pairs.
_VARIANCE_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Columns:
    """How rows become numbers: standardised, and with an indicator for each common label."""

    #: One row, whose names and codes others are matched to.
    model: Sample
    numbers: list[int]
    centre: Floats
    spread: Floats
    #: A column's position and a code, for each indicator.
    labels: list[tuple[int, float]]

    @classmethod
    def of(cls, rows: Sample) -> Columns:
        numbers = [j for j in range(rows.width) if rows.column(j).levels is None]
        labels = []
        for j in sorted(set(range(rows.width)) - set(numbers)):
            codes, counts = np.unique(rows.values[:, j], return_counts=True)
            labels += [(j, code) for code in codes[np.argsort(-counts, stable=True)[:_MOST_LEVELS]]]
        centre = np.median(rows.dense()[:, numbers], axis=0)
        return cls(rows.head(1), numbers, centre, spreads_of(rows)[numbers], labels)

    def read(self, rows: Sample) -> tuple[Floats, Floats]:
        """The rows as they were given, and as numbers."""
        require_memory(32 * len(rows) * rows.width, "a network's input", "pass fewer columns")
        given = match([self.model, rows])[1].dense()
        with np.errstate(over="ignore"):
            scores = np.clip((given[:, self.numbers] - self.centre) / self.spread, -1e300, 1e300)
        numbers = _FENCE * np.arcsinh(scores / _FENCE)
        return given, np.column_stack([numbers, *(given[:, j] == code for j, code in self.labels)])


class Features(nn.Module):
    """The network's features φ(x) beside the standardised rows, each divided by its learnt scale.

    A Gaussian on both is the product of a kernel on each. The second keeps it characteristic.
    """

    def __init__(
        self,
        columns: Columns,
        network: nn.Module | None,
        shape: Sequence[int],
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.columns = columns
        #: Of a row, as a user's network takes it.
        self.shape = None if network is None else tuple(shape)
        width = len(columns.numbers) + len(columns.labels)
        self.network = _perceptron(width, generator) if network is None else deepcopy(network)
        self.dtype = next((p.dtype for p in self.network.parameters()), torch.float32)
        self.log_widths = nn.Parameter(torch.zeros(2))
        self.log_scales = nn.Parameter(torch.zeros(width))

    def inputs(self, rows: Sample) -> tuple[torch.Tensor, torch.Tensor]:
        """For the network, and for the kernel on the rows."""
        given, numbers = self.columns.read(rows)
        own = numbers if self.shape is None else given.reshape(len(rows), *self.shape)
        return torch.tensor(own, dtype=self.dtype), torch.tensor(numbers, dtype=torch.float32)

    def parts(self, own: torch.Tensor, numbers: torch.Tensor) -> list[torch.Tensor]:
        features = self.network(own).reshape(len(own), -1).float()
        if not features.isfinite().all():
            raise ValueError("the network gives features that are not finite")
        widths = self.log_widths.exp()
        return [features / widths[0], numbers / (widths[1] * self.log_scales.exp())]

    def forward(self, own: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
        return torch.cat(self.parts(own, numbers), 1)


def _perceptron(width: int, generator: torch.Generator) -> nn.Module:
    def linear(inputs: int, outputs: int) -> nn.Module:
        """With PyTorch's usual starting values, which it would draw from the global generator."""
        layer = nn.Linear(inputs, outputs, device="meta").to_empty(device="cpu")
        for values in layer.parameters():
            nn.init.uniform_(values, -(inputs**-0.5), inputs**-0.5, generator)
        return layer

    return nn.Sequential(
        linear(width, _HIDDEN),
        nn.SiLU(),
        linear(_HIDDEN, _HIDDEN),
        nn.SiLU(),
        linear(_HIDDEN, _FEATURES),
    )


@dataclass(frozen=True, eq=False, repr=False)
class DeepKernel(Kernel):
    """exp(−‖z − z′‖² / 2) on the `Features` z of two rows."""

    features: Features
    #: Of the rows that it was trained on.
    fingerprint: Fingerprint | None = None

    @property
    def network(self) -> nn.Module:
        return self.features.network

    @property
    def characteristic(self) -> bool:
        return not self.features.columns.labels  # rare labels share their indicators

    @property
    def _bound(self) -> float:
        return 1.0

    @property
    def _maps(self) -> bool:
        return True

    def _has_seen(self, sample: Sample) -> bool:
        return self.fingerprint is not None and self.fingerprint.found_in(sample)

    def _describe(self, encoder: Encoder, columns: Positions = ()) -> Spec:
        def make(sample: Sample) -> Sample:
            rows = sample.select(columns) if columns else sample
            with torch.no_grad():
                parts = [
                    self.features(*self.features.inputs(rows.take(r))) for r in rows.chunks(1024)
                ]
            return Sample(torch.cat(parts).numpy(), sample.name)

        return _UNIT._describe(encoder.derived((self, columns), make))

    def __repr__(self) -> str:
        width = self.features.columns.model.width
        return f"DeepKernel({type(self.network).__name__}, columns={width})"


def train(
    x: Sample,
    y: Sample,
    network: nn.Module | None,
    shape: Sequence[int],
    steps: int,
    generator: torch.Generator,
    control: Control,
) -> list[DeepKernel]:
    """Ascend MMD² over its standard error.

    Training may overfit, so this gives the kernel before it, after a quarter and at its end.
    """
    features = Features(Columns.of(pool([x, y])), network, shape, generator)
    unused = deepcopy(features)  # a module that has run may hold a graph, which has no copy
    sides = [features.inputs(sample) for sample in (x, y)]

    def batch(size: int) -> tuple[list[torch.Tensor], int]:
        picks = [torch.randperm(len(own), generator=generator)[:size] for own, _ in sides]
        rows = ([t[pick] for t in side] for side, pick in zip(sides, picks, strict=True))
        return list(map(torch.cat, zip(*rows, strict=True))), len(picks[0])

    def snapshot() -> DeepKernel:
        copy = deepcopy(unused)
        copy.load_state_dict(features.state_dict())
        return DeepKernel(copy.eval().requires_grad_(False))

    _choose_widths(features.eval(), *batch(_FIRST_BATCH))
    kernels = [snapshot()]
    groups = [
        {"params": features.network.parameters(), "lr": _NETWORK_RATE},
        {"params": [features.log_widths, features.log_scales], "lr": _SCALE_RATE},
    ]
    optimiser = torch.optim.Adam(groups, maximize=True, fused=True)
    features.train()
    for step, _ in control.each(range(1, steps + 1)):
        inputs, m = batch(_BATCH)
        optimiser.zero_grad()
        _power(features(*inputs), m, _VARIANCE_RIDGE).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        if step in (steps // 4, steps):
            kernels.append(snapshot())
    return kernels


def _power(rows: torch.Tensor, m: int, ridge: float) -> torch.Tensor:
    """The criterion, between the first m rows and the others."""
    x, y = rows[:m], rows[m:]
    variance = mmd2_variance(x, y, kernel=_UNIT, progress=False) + ridge
    return mmd2(x, y, kernel=_UNIT, progress=False) * variance.rsqrt()


@torch.no_grad()
def _choose_widths(features: Features, inputs: Sequence[torch.Tensor], m: int) -> None:
    """Start from the best multiple of the median distances: a wide kernel is blind to detail."""
    medians = [Gaussian().resolve(part).bandwidth for part in features.parts(*inputs)]  # type: ignore[attr-defined]
    features.log_widths.copy_(torch.tensor([_FAINT * medians[0], medians[1]]).log())
    rows = features(*inputs)
    best = max(_WIDTHS, key=lambda width: _power(rows / width, m, 1e-12).item())
    features.log_widths.add_(math.log(best))
