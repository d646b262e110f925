"""The one step of the Cython API that runs in Python (see __init__.pxd)."""

from __future__ import annotations

import numpy as np

from ._kernels import Kernel, check_kernel, encode
from ._native import core
from ._samples import read
from ._types import Data


def prepare(kernel: Kernel, sample: Data) -> object:
    """The kernel, resolved on `sample`, in a form that the core can read without the GIL."""
    if check_kernel(kernel)._supplied or kernel._maps:
        raise TypeError(
            f"nogil functions need a kernel on rows of numbers as they are, not {kernel!r:.60}"
        )
    rows = read(np.asarray(sample, float), "sample")
    return core.prepare(encode([kernel._resolve_on([rows])], rows).specs[0], rows.width)
