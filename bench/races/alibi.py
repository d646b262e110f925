"""Print alibi-detect's least time on a file's two samples. It needs NumPy 1, so it runs apart."""

import sys
import timeit

import numpy as np
from alibi_detect.cd import MMDDrift

x, y = np.load(sys.argv[1])
print(min(timeit.repeat(lambda: MMDDrift(x, backend="pytorch").predict(y), number=1, repeat=3)))
