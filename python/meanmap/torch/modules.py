"""The losses as modules, which hold their settings and any scale."""

from __future__ import annotations

from typing import Literal

import torch

from .._kernels import Kernel, check_kernel
from .._kernels.radial import DEFAULT_KERNEL
from .._types import Data
from .arguments import checked
from .functions import hsic, mmd2
from .scales import Scale, read_scale


class _Loss(torch.nn.Module):
    def _hold(self, **scales: Scale) -> None:
        """A parameter is the module's own. Another tensor is a buffer, and so is saved with it."""
        for name, scale in scales.items():
            if isinstance(scale, torch.Tensor) and not scale.is_leaf:
                raise ValueError(
                    f"{name} is computed from a parameter, and a module would keep its first "
                    "value: pass it to the function at each step"
                )
            if scale is not None:
                read_scale(checked(scale, name), name, torch.float64)
            if isinstance(scale, torch.Tensor) and not isinstance(scale, torch.nn.Parameter):
                self.register_buffer(name, scale)
            else:
                setattr(self, name, scale)

    def _scale(self, name: str) -> Scale:
        return getattr(self, name, None)  # older pickles have none


class MMDLoss(_Loss):
    """`mmd2` as a module: ``loss(x, y)``, or ``loss(x, y, weights=(u, v))``.

    Parameters
    ----------
    kernel, scale, estimator, block_size
        As for `mmd2`. A median bandwidth is found anew for each pair of batches. A scale that is a
        ``Parameter`` is among the module's parameters.

    Examples
    --------
    >>> import torch
    >>> loss = mm.torch.MMDLoss(kernel=mm.Gaussian(1.0) + mm.Gaussian(4.0))
    >>> loss(torch.tensor([0.0, 1.0]), torch.tensor([2.0, 3.0]))
    tensor(0.9628)
    """

    def __init__(
        self,
        *,
        kernel: Kernel = DEFAULT_KERNEL,
        scale: Scale = None,
        estimator: Literal["unbiased", "biased", "paired", "linear", "block"] = "unbiased",
        block_size: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel = check_kernel(kernel)
        self.estimator = estimator
        self.block_size = block_size
        self._hold(scale=scale)

    def forward(
        self, x: Data, y: Data, *, weights: tuple[Data, Data] | None = None
    ) -> torch.Tensor:
        return mmd2(
            x,
            y,
            kernel=self.kernel,
            scale=self._scale("scale"),
            estimator=self.estimator,
            weights=weights,
            block_size=self.block_size,
        )

    def extra_repr(self) -> str:
        return f"kernel={self.kernel!r}, estimator={self.estimator!r}"


class HSICLoss(_Loss):
    """`hsic` as a module: ``loss(x, y)``.

    Parameters
    ----------
    kernel, kernel_y, scale, scale_y, estimator
        As for `hsic`. A median bandwidth is found anew for each batch. A scale that is a
        ``Parameter`` is among the module's parameters.

    Examples
    --------
    >>> import torch
    >>> loss = mm.torch.HSICLoss(estimator="normalized")
    >>> round(loss(torch.arange(5.0), 1 - 3 * torch.arange(5.0)).item(), 4)
    1.0
    """

    def __init__(
        self,
        *,
        kernel: Kernel = DEFAULT_KERNEL,
        kernel_y: Kernel | None = None,
        scale: Scale = None,
        scale_y: Scale = None,
        estimator: Literal["unbiased", "biased", "normalized", "debiased"] = "unbiased",
    ) -> None:
        super().__init__()
        self.kernel = check_kernel(kernel)
        self.kernel_y = None if kernel_y is None else check_kernel(kernel_y, "kernel_y")
        self.estimator = estimator
        self._hold(scale=scale, scale_y=scale_y)

    def forward(self, x: Data, y: Data) -> torch.Tensor:
        return hsic(
            x,
            y,
            kernel=self.kernel,
            kernel_y=self.kernel_y,
            scale=self._scale("scale"),
            scale_y=self._scale("scale_y"),
            estimator=self.estimator,
        )

    def extra_repr(self) -> str:
        return f"kernel={self.kernel!r}, kernel_y={self.kernel_y!r}, estimator={self.estimator!r}"
