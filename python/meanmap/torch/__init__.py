"""MMD² and HSIC as PyTorch losses on CPU tensors, with gradients from the core in linear memory."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        "meanmap.torch needs PyTorch, the 'torch' extra: pip install torch"
    ) from error

from .functions import hsic, mmd2
from .modules import HSICLoss, MMDLoss

__all__ = ["HSICLoss", "MMDLoss", "hsic", "mmd2"]
