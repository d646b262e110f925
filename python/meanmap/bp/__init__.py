"""Kernel belief propagation: inference in graphical models that are learnt from samples alone."""

from .beliefs import Beliefs, Convergence
from .field import Field
from .field_fitting import learn_field
from .graphs import grid_edges
from .links import Link
from .tree import Tree
from .tree_fitting import learn_tree

__all__ = [
    "Beliefs",
    "Convergence",
    "Field",
    "Link",
    "Tree",
    "grid_edges",
    "learn_field",
    "learn_tree",
]
