"""The conditional independence test: covariances of features, once z is regressed out of them.

If x and y are independent given z, the products of their residuals have mean zero, and flipping
their signs gives the null distribution. That holds as far as the regressions have no bias in
common. `confounders` offers models of z, `regression` picks one for each feature, `features` makes
those of x and y, `covariances` tests them, and `doubts` looks for what the regressions left behind.
"""

from .confounders import Conditioning
from .screening import ConditionalScreen
from .testing import Tested, conditional_test

__all__ = ["ConditionalScreen", "Conditioning", "Tested", "conditional_test"]
