"""The rows of the comparison table. Each `race_` function yields some."""

from . import conditioning, cython, engine, independence, lowrank

MODULES = (engine, lowrank, independence, conditioning, cython)
