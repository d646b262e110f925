"""A short way to the core for a few rows of plain floats, where reading takes most of a call."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from .._native import core
from .._runtime import Control
from .._samples import Sample
from .._types import Data
from .base import Kernel
from .encoding import Spec, Tables, encode

#: So little work needs no other threads, and no progress bar.
SERIAL = Control()
SERIAL.threads = 1

_MOST_ROWS, _MOST_VALUES = 64, 2**14


def encode_small(
    kernel: Kernel, x: Data, y: Data, *, resolve: bool = False
) -> tuple[Spec, Tables, Tables, bool] | None:
    """As from `encode`, if reading would leave the arguments as they are and find no fault."""
    if type(x) is not np.ndarray or type(y) is not np.ndarray or not isinstance(kernel, Kernel):
        return None
    if x.ndim == y.ndim == 1:
        x, y = x[:, None], y[:, None]
    if not core.are_small_and_finite(x, y, _MOST_ROWS, _MOST_VALUES) or kernel._supplied:
        return None
    if resolve and not kernel.resolved:
        kernel = kernel._resolve(Sample(np.concatenate([x, y]), "x"))
    described = _describe(kernel, x.shape[1], x.itemsize)
    return described and (described[0], (x,), (y,), described[1])


@lru_cache(maxsize=64)
def _describe(kernel: Kernel, width: int, itemsize: int) -> tuple[Spec, bool] | None:
    if not kernel.resolved or kernel._maps or kernel._linear:
        return None
    rows = Sample(np.zeros((1, width), f"f{itemsize}"), "x")
    (spec,), _, single = encode([kernel], rows)
    return (spec, single) if single == (itemsize == 4) else None
