"""The rows of the comparison table. Each `race_` function yields some."""

from . import conditioning, engine, independence, lowrank

MODULES = (engine, lowrank, independence, conditioning)
