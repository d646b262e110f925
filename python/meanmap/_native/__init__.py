"""Imports the one compiled core that suits this CPU.

`cpu` says which instruction sets run here. `core` takes plain arrays and encoded kernels, and keeps
no state; core.pyi lists its functions.
"""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from . import cpu

if TYPE_CHECKING:
    from types import ModuleType

__all__ = ["core", "cpu", "isa"]


def _load() -> "tuple[str, ModuleType]":
    if sys.platform == "win32":
        os.add_dll_directory(os.path.dirname(cpu.__file__))  # noqa: PTH120, as pathlib loads slowly
    supported = cpu.instruction_sets()
    wanted = os.environ.get("MEANMAP_ISA", "").strip().lower()
    if wanted and wanted not in supported:
        raise ImportError(
            f"MEANMAP_ISA is {wanted!r}, but this CPU runs only {', '.join(supported)}"
        )
    candidates = (wanted,) if wanted else supported
    for name in candidates:
        try:
            return name, import_module(f"{__name__}.{name}.core")
        except ModuleNotFoundError:  # a development build has only one
            continue
    raise ImportError(f"this build of meanmap has no core for {' or '.join(candidates)}")


if TYPE_CHECKING:
    from . import core

    isa: str
else:
    isa, core = _load()
    __pyx_capi__ = core.__pyx_capi__  # where Cython looks for what __init__.pxd declares
