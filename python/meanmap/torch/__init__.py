"""Kernel losses for PyTorch on CPU tensors, with derivatives from the core in linear memory.

`functions` check their `arguments`, apply `scales`, and call custom `operators`, which work with
autograd's `engine` and under `tracing`. Inside those, `evaluations` read the `operands` and call
the core. `modules`, `critics` and the `deep` kernel's test are built on the functions.
"""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        "meanmap.torch needs PyTorch, the 'torch' extra: pip install torch"
    ) from error

from .critics import gradient_penalty, repulsive_loss, scaled_mmd2, witness_distance
from .deep import deep_kernel_test
from .functions import hsic, kernel_means, mmd2, mmd2_variance, witness
from .modules import HSICLoss, MMDLoss

__all__ = [
    "HSICLoss",
    "MMDLoss",
    "deep_kernel_test",
    "gradient_penalty",
    "hsic",
    "kernel_means",
    "mmd2",
    "mmd2_variance",
    "repulsive_loss",
    "scaled_mmd2",
    "witness",
    "witness_distance",
]


def __dir__() -> list[str]:
    return __all__
