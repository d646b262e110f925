"""The one step of the Cython API that runs in Python (see __init__.pxd)."""

from __future__ import annotations

import numpy as np

from ._native import core
from ._types import Data
from .kernels import Kernel, check_kernel
from .kernels.encoding import Encoder
from .samples import read


def prepare(kernel: Kernel, sample: Data) -> object:
    """The kernel, resolved on `sample`, in a form that the core can read without the GIL."""
    if check_kernel(kernel)._given or kernel._counts:
        raise TypeError(f"nogil functions need a kernel on rows of numbers, not {kernel!r:.60}")
    rows = read(np.asarray(sample, float), "sample")
    return core.prepare(kernel._resolve_on([rows])._describe(Encoder(rows)), rows.width)
