"""A kernel learnt from the targets: which columns count, how much, and on what scale.

`blocks` gives the leave-one-out errors of small regressions on nearby rows, with their slopes, at
a cost that is linear in the rows. `columns` lists what a metric may weigh. `candidates` are kernels
with parameters, which `descent` improves, and `selection` picks one on rows that it held out.
`rescaling` lends its metric to other methods.
"""

from .rescaling import with_learnt_metric
from .selection import Metric, learn_metric

__all__ = ["Metric", "learn_metric", "with_learnt_metric"]
