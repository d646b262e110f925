"""The rows of the comparison table. Each `race_` function yields some."""

from . import engine, independence, lowrank

MODULES = (engine, lowrank, independence)
