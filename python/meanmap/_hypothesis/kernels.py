"""The kernels of a test: the user's, with notes on what they miss, or else its defaults."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._kernels import Kernel, check_kernel
from .._kernels.base import Sum, resolve_together
from .._kernels.defaults import column_kernels, flag_kernels, without_flags
from .._kernels.supplied import warn_of_distances
from .._notes import note
from .._runtime import Control
from .._samples import Sample
from .._samples.gaps import gap_flags
from .._samples.kinds import ColumnKinds, declared_kinds, infer_kinds
from .options import Options


class Choice(NamedTuple):
    """The kernels for one variable. In a screen there is one for each tested column."""

    table: ColumnKinds
    kernels: list[Kernel]
    #: Whether they are the test's own, and not the user's.
    default: bool

    def summed(self) -> Choice:
        """For a test of one kernel, which any on the flags of gaps must join."""
        return self._replace(kernels=[Sum.of(*self.kernels)])


def listed_kernels(kernel: Kernel | Sequence[Kernel] | None, name: str) -> list[Kernel] | None:
    if kernel is None:
        return None
    kernels = list(kernel) if isinstance(kernel, (list, tuple)) else [kernel]
    if not kernels:
        raise ValueError(f"{name} must not be an empty sequence")
    return [check_kernel(k, name) for k in kernels]


def choose(
    samples: Sequence[Sample],
    requested: Sequence[Kernel] | None,
    defaults: Callable[[ColumnKinds], list[Kernel]],
    rng: np.random.Generator,
) -> Choice:
    """The defaults, or else the user's own, resolved, and then one for any flags of gaps."""
    if requested is None:
        table = infer_kinds(samples, rng)
        return Choice(table, defaults(table), True)
    kernels = [without_flags(kernel, samples[0]) for kernel in requested]
    _note_blind_spots(kernels, samples[0])
    kernels = resolve_together(kernels, samples, rng)
    for kernel in kernels:
        warn_of_distances(kernel, samples)
    return Choice(declared_kinds(samples[0]), kernels + flag_kernels(samples[0]), False)


def choose_for_columns(table: ColumnKinds, options: Options, scale: float = 1.0) -> Choice:
    with Control("bandwidths", options.progress) as control:
        kernels = column_kernels(table, scale, options.kernel, control)
    return Choice(table, kernels, options.kernel is None)


def _note_blind_spots(kernels: Sequence[Kernel], rows: Sample) -> None:
    """What the kernels that a user chose cannot see."""
    strong = [kernel for kernel in kernels if kernel.characteristic]
    width = rows.width - len(gap_flags(rows))
    if not strong:
        note(
            "The kernel is not known to be characteristic: there are effects that it may never "
            "find."
        )
    elif all(len(rows.among(kernel._reads)) < width for kernel in strong):
        note(f"The kernel is characteristic only on some of the columns of {rows.name}.")


def note_pooled_strata() -> None:
    note(
        "A kernel that you choose is summed over all strata at once, so an effect within them "
        "can be masked by a difference between them. The default kernels and method='lowrank' "
        "are not."
    )
