"""Distributions as values: mean embeddings, and the operators between them."""

from .estimation import embed
from .operators import CovarianceOperator, covariance_operator
from .value import Embedding

__all__ = ["CovarianceOperator", "Embedding", "covariance_operator", "embed"]
