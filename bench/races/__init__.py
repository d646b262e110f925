"""The rows of the comparison table. Each `race_` function yields some."""

from . import (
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

MODULES = (engine, lowrank, independence, conditioning, messages, losses, cython, command, cluster)
