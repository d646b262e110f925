"""The rows of the comparison table. Each `race_` function yields some."""

from . import (
    bags,
    cluster,
    command,
    conditioning,
    cython,
    engine,
    independence,
    losses,
    lowrank,
    messages,
)

MODULES = (
    engine,
    lowrank,
    independence,
    conditioning,
    messages,
    bags,
    losses,
    cython,
    command,
    cluster,
)
