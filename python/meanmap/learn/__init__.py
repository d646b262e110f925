"""scikit-learn estimators that learn from rows, from bags, across domains and from pairs.

Each reads its input and chooses its kernel in `base`, makes low-rank features or a matrix of bags,
and hands that to a solver. Those are scikit-learn's and SciPy's, so results agree between thread
counts only to rounding, and Ctrl-C may wait for a solve.
"""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        "meanmap.learn needs scikit-learn, the 'learn' extra: pip install scikit-learn"
    ) from error

from .adaptation import KernelMeanMatching, TargetShiftClassifier
from .cause_effect import CauseEffectClassifier
from .dica import DICA
from .features import CholeskyFeatures, MeanFeatures
from .machines import GroupAnomalyDetector, SupportMeasureClassifier, SupportMeasureRegressor
from .regressor import ConditionalRegressor
from .transfer import MarginalTransferClassifier, MarginalTransferRegressor

__all__ = [
    "DICA",
    "CauseEffectClassifier",
    "CholeskyFeatures",
    "ConditionalRegressor",
    "GroupAnomalyDetector",
    "KernelMeanMatching",
    "MarginalTransferClassifier",
    "MarginalTransferRegressor",
    "MeanFeatures",
    "SupportMeasureClassifier",
    "SupportMeasureRegressor",
    "TargetShiftClassifier",
]


def __dir__() -> list[str]:
    return __all__
