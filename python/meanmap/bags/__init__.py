"""Kernels between bags: whole samples, each of which counts as one example."""

from .grouping import make_bags
from .matrices import bag_features, bag_gram, bag_mmd2

__all__ = ["bag_features", "bag_gram", "bag_mmd2", "make_bags"]
