"""Rerun experiments from their seeds. Arguments pick them by a part of their name."""

import sys
import time

from . import (
    changes,
    conditioning,
    confounding,
    contexts,
    depth,
    drift,
    faults,
    few_labels,
    graphs,
    independence,
    learning,
    lending,
    levels,
    near_linear,
    regression,
    retrieval,
    several,
    simulators,
    sizes,
    streams,
    tails,
    training,
    two_sample,
)
from .common import publish

MODULES = (
    levels,
    two_sample,
    faults,
    drift,
    sizes,
    streams,
    changes,
    contexts,
    independence,
    near_linear,
    tails,
    several,
    conditioning,
    regression,
    simulators,
    lending,
    confounding,
    graphs,
    few_labels,
    retrieval,
    depth,
    learning,
    training,
)


def main(wanted):
    for module in MODULES:
        for full_name, function in list(vars(module).items()):
            name = full_name.removeprefix("experiment_")
            if name != full_name and (
                not wanted or any(part in f"{module.__name__}.{name}" for part in wanted)
            ):
                start = time.perf_counter()
                try:
                    table = function()
                except FileNotFoundError as error:
                    print(f"\n{name}: skipped, since {error}")
                    continue
                publish(name, table)
                print(f"\n{name} ({time.perf_counter() - start:.0f} s)\n{table}", flush=True)


main(sys.argv[1:])
