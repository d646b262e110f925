"""The rows of the comparison table. Each `race_` function yields some."""

from . import (
    avx2,
    bags,
    cluster,
    command,
    conditioning,
    confounding,
    cython,
    defaults,
    engine,
    independence,
    long_calls,
    losses,
    lowrank,
    messages,
    monitoring,
    several,
)

MODULES = (
    engine,
    avx2,
    defaults,
    lowrank,
    independence,
    several,
    long_calls,
    conditioning,
    confounding,
    monitoring,
    messages,
    bags,
    losses,
    cython,
    command,
    cluster,
)
