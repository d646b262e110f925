"""The rows of the comparison table. Each `race_` function yields some."""

from . import cluster, command, conditioning, cython, engine, independence, losses, lowrank

MODULES = (engine, lowrank, independence, conditioning, losses, cython, command, cluster)
