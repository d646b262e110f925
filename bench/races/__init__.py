"""The rows of the comparison table. Each `race_` function yields some."""

from . import bags, command, conditioning, cython, engine, independence, losses, lowrank

MODULES = (engine, lowrank, independence, conditioning, bags, losses, cython, command)
