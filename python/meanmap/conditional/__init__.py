"""Conditional distributions, and the sum, product and Bayes rules."""

from .fitting import conditional_embedding
from .model import ConditionalEmbedding

__all__ = ["ConditionalEmbedding", "conditional_embedding"]
