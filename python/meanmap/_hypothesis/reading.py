"""A test's samples and its design, from the user's arguments."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._kernels import Kernel, check_kernel, reads_of
from .._kernels.defaults import without_flags
from .._samples import Sample, require_rows
from .._samples.matching import screened_and_matched
from .._samples.reading import check_policy, read_side_by_side, screened
from .._types import Data
from .designs import Labels, Shuffles, Splits, flipped_units, read_shuffles, read_splits
from .gaps import (
    fill_gaps,
    flag_gaps,
    note_omissions,
    warn_of_selective_losses,
    warn_of_unequal_losses,
)
from .options import Options
from .order import note_alike_neighbours, warn_of_time_columns
from .precision import warn_of_rounding
from .study import Study

REMEDY = "; nan_policy='omit' drops such rows, and 'keep' tests the gaps too"
_DIAGNOSED = 8  # samples


class Argument(NamedTuple):
    data: Data
    #: The user's own, which say what columns are read.
    kernels: Sequence[Kernel] | None


def read_two_samples(
    data: Sequence[Data],
    kernels: Sequence[Kernel] | None,
    options: Options,
    rng: np.random.Generator,
) -> Study[Splits]:
    samples, labels, on_values = read_samples(
        dict(zip("xy", data, strict=True)), kernels, options, rng
    )
    return Study(options, rng, samples, read_splits(samples, on_values, labels), [kernels])


def read_samples(
    arguments: dict[str, Data],
    kernels: Sequence[Kernel] | None,
    options: Options,
    rng: np.random.Generator,
) -> tuple[list[Sample], Labels, Sequence[Kernel] | None]:
    """Samples of one variable, their design, and the kernels as kept from any flags of gaps."""
    check_policy(nan_policy := options.nan_policy, "keep")
    samples = screened_and_matched(arguments, nan_policy, reads_of(kernels), REMEDY)
    require_rows(samples, 2, "the test")
    note_omissions(*samples)
    labels = Labels.read(options, samples)
    warn_of_unequal_losses([(s.name, len(s), s.omitted) for s in samples], labels.group_size)
    warn_of_time_columns([samples[0], samples[-1]], kernels)
    if kernels is None:
        warn_of_rounding(samples[0], samples[-1])
    if nan_policy == "keep":
        samples = fill_gaps(samples, reads_of(kernels), rng, labels.strata)
    on_values = _on_values(kernels, samples[0])
    if labels.rows_move_alone:
        ends, some = np.cumsum([len(s) for s in samples]), samples[:_DIAGNOSED]
        strata = [None] * len(ends) if labels.strata is None else np.split(labels.strata, ends)
        note_alike_neighbours(some, [on_values] * len(some), strata[: len(some)], paired=False)
    return samples, labels, on_values


def by_label(arguments: Data, name: str) -> dict[Hashable, Data]:
    """Two or more samples or variables, by their keys or positions."""
    wanted = f"{name} must be a sequence or mapping of two or more"
    if len(shape := getattr(arguments, "shape", (0, 0, 0))) < 3:
        raise TypeError(f"{wanted}, not one table of shape {shape}: split it into its {name}")
    if (
        not isinstance(arguments, Iterable)
        or isinstance(arguments, str)
        or hasattr(arguments, "agg")
    ):
        raise TypeError(f"{wanted}, not a {type(arguments).__name__}")
    named = dict(arguments.items() if isinstance(arguments, Mapping) else enumerate(arguments))
    if len(named) < 2:
        raise ValueError(f"{wanted}, but it holds {len(named)}")
    if any(key != key for key in named):
        raise ValueError(f"a key of {name} is missing (NaN)")
    return {key.item() if isinstance(key, np.generic) else key: own for key, own in named.items()}


def read_variables(
    arguments: dict[str, Argument], purpose: str, options: Options, rng: np.random.Generator
) -> Study[Shuffles]:
    """The arguments are paired row by row."""
    requested = [own.kernels for own in arguments.values()]
    arguments, nan_policy = arguments | _given_argument(options), options.nan_policy
    check_policy(nan_policy, "keep")
    wholes = read_side_by_side(purpose, {name: own.data for name, own in arguments.items()})
    reads = [reads_of(own.kernels) for own in arguments.values()]
    samples = dict(zip(arguments, screened(wholes, nan_policy, reads, REMEDY), strict=True))
    x, conditional = next(iter(samples.values())), "given" in samples
    require_rows([x], 10 if conditional else 2, purpose)
    note_omissions(x)
    labels = Labels.read(options, [x])
    if len(x) < len(wholes[0]):  # a choice of rows by what is given would do no harm
        read = [s.select(s.among(own)) for s, own in zip(wholes, reads, strict=True)]
        lost = ~np.isin(wholes[0].row_numbers, x.row_numbers)
        warn_of_selective_losses(read[: len(read) - conditional], lost, labels.group_size)
    for (name, sample), own in zip(samples.items(), reads, strict=True):
        if nan_policy == "keep" and name == "given":
            samples[name] = flag_gaps(sample, own)
        elif nan_policy == "keep":
            (samples[name],) = fill_gaps([sample], own, rng, labels.strata, labels.groups)
    tested = [sample for name, sample in samples.items() if name != "given"]
    kernels = list(map(_on_values, requested, tested))
    if conditional:
        design = flipped_units(len(x), labels)
        return Study(options, rng, tested, design, requested, samples["given"])
    if labels.rows_move_alone:
        note_alike_neighbours(tested, kernels, [labels.strata] * len(tested), paired=True)
    return Study(options, rng, tested, read_shuffles(tested, kernels, labels), requested)


def _given_argument(options: Options) -> dict[str, Argument]:
    kernel = options.kernel_given
    if options.given is None:
        if kernel is not None:
            raise ValueError("kernel_given needs given")
        return {}
    kernels = None if kernel is None else [check_kernel(kernel, "kernel_given")]
    if options.strata is not None or options.block_length is not None:
        raise ValueError("given cannot be combined with strata or block_length")
    return {"given": Argument(options.given, kernels)}


def _on_values(kernels: Sequence[Kernel] | None, sample: Sample) -> Sequence[Kernel] | None:
    return kernels and [without_flags(kernel, sample) for kernel in kernels]
