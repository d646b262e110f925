"""Dependence between two variables, by the Hilbert–Schmidt independence criterion."""

from .estimators import hsic
from .result import IndependenceResult
from .screening import hsic_screen
from .testing import hsic_test
from .witness import JointWitness

__all__ = ["IndependenceResult", "JointWitness", "hsic", "hsic_screen", "hsic_test"]
