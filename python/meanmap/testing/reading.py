"""A test's samples and its design, from the user's arguments, with any doubts that they raise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Data, GapPolicy
from ..kernels import Kernel, check_kernel
from ..kernels.base import reads_of
from ..samples import Sample, require_rows
from ..samples.matching import screened_and_matched
from ..samples.reading import check_policy, read_side_by_side, screened
from .designs import Shuffles, Splits, Structure, flipped_units, read_shuffles, read_splits
from .gaps import (
    fill_gaps,
    flag_gaps,
    note_omissions,
    warn_of_selective_losses,
    warn_of_unequal_losses,
    without_flags,
)
from .order import note_alike_neighbours, warn_of_time_columns

_REMEDY = "; nan_policy='omit' drops such rows, and 'keep' tests the gaps too"


class Argument(NamedTuple):
    data: Data
    #: The user's own, which say what columns are read.
    kernels: Sequence[Kernel] | None


def given_argument(given: Data, kernel: Kernel | None) -> dict[str, Argument]:
    if given is None and kernel is not None:
        raise ValueError("kernel_given needs given")
    kernels = None if kernel is None else [check_kernel(kernel, "kernel_given")]
    return {} if given is None else {"given": Argument(given, kernels)}


def read_two_samples(
    x: Data,
    y: Data,
    kernels: Sequence[Kernel] | None,
    structure: Structure,
    nan_policy: GapPolicy,
    rng: np.random.Generator,
) -> tuple[list[Sample], Splits]:
    check_policy(nan_policy, "keep")
    samples = screened_and_matched({"x": x, "y": y}, nan_policy, reads_of(kernels), _REMEDY)
    require_rows(samples, 2, "the test")
    note_omissions(*samples)
    labels = structure.read(samples)
    warn_of_unequal_losses([(s.name, len(s), s.omitted) for s in samples], labels.group_size)
    warn_of_time_columns(samples, kernels)
    if nan_policy == "keep":
        samples = fill_gaps(samples, reads_of(kernels), rng, labels.strata)
    kernels = _on_values(kernels, samples[0])
    if labels.rows_move_alone:
        strata = [None] * 2 if labels.strata is None else np.split(labels.strata, [len(samples[0])])
        note_alike_neighbours(samples, [kernels] * 2, strata, paired=False)
    return samples, read_splits(samples, kernels, labels)


def read_variables(
    arguments: dict[str, Argument],
    purpose: str,
    structure: Structure,
    nan_policy: GapPolicy,
    rng: np.random.Generator,
) -> tuple[list[Sample], Shuffles]:
    """The arguments are "x", and then any "y" and any "given"."""
    check_policy(nan_policy, "keep")
    if "given" in arguments and (
        structure.strata is not None or structure.block_length is not None
    ):
        raise ValueError("given cannot be combined with strata or block_length")
    wholes = read_side_by_side(purpose, {name: own.data for name, own in arguments.items()})
    reads = [reads_of(own.kernels) for own in arguments.values()]
    samples = dict(zip(arguments, screened(wholes, nan_policy, reads, _REMEDY), strict=True))
    x, conditional = samples["x"], "given" in samples
    require_rows([x], 10 if conditional else 2, purpose)
    note_omissions(x)
    labels = structure.read([x])
    if x.omitted:  # a choice of rows by what is given would do no harm
        read = [s.select(s.among(own)) for s, own in zip(wholes, reads, strict=True)]
        lost = ~np.isin(wholes[0].row_numbers, x.row_numbers)
        warn_of_selective_losses(read[: len(read) - conditional], lost, labels.group_size)
    for (name, sample), own in zip(samples.items(), reads, strict=True):
        if nan_policy == "keep" and name == "given":
            samples[name] = flag_gaps(sample, own)
        elif nan_policy == "keep":
            (samples[name],) = fill_gaps([sample], own, rng, labels.strata, labels.groups)
    tested = [sample for name, sample in samples.items() if name != "given"]
    kernels = [
        _on_values(own.kernels, s) for own, s in zip(arguments.values(), tested, strict=False)
    ]
    if labels.rows_move_alone and not conditional:
        note_alike_neighbours(tested, kernels, [labels.strata] * len(tested), paired=True)
    design = (
        flipped_units(len(x), labels) if conditional else read_shuffles(tested, kernels, labels)
    )
    return list(samples.values()), design


def _on_values(kernels: Sequence[Kernel] | None, sample: Sample) -> Sequence[Kernel] | None:
    return kernels and [without_flags(kernel, sample) for kernel in kernels]
