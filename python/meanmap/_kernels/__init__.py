"""Kernels as immutable values, their defaults, and their Gram matrices.

`base` has the algebra of sums, products and columns, and `radial`, `dot`, `text` and `supplied` the
kernels themselves. `defaults` chooses some from the kinds of a sample's columns, and `learnt` holds
those that a regression fits. `encoding` turns kernels and samples into the plain data that the core
reads, and `gram` stores or applies a matrix.
"""

from .base import Kernel, check_kernel, reads_of
from .encoding import encode
from .gram import GramMatrix

__all__ = ["GramMatrix", "Kernel", "check_kernel", "encode", "reads_of"]
