# distutils: extra_compile_args = -fopenmp
# distutils: extra_link_args = -fopenmp
"""Where does a series change? Build with `cythonize -i windows.pyx`. The flags are for prange."""

cimport cython
cimport meanmap
from cython.parallel cimport prange

import numpy as np


@cython.boundscheck(False)
def change_scores(const double[:, :] series, Py_ssize_t width, kernel):
    """MMD² between the `width` rows from each row on, and the `width` rows after those."""
    cdef object prepared = meanmap.prepare(kernel, series)
    cdef double[::1] scores = np.empty(series.shape[0] - 2 * width + 1)
    cdef Py_ssize_t t
    for t in prange(scores.shape[0], nogil=True):
        scores[t] = meanmap.mmd2(prepared, series[t : t + width], series[t + width : t + 2 * width])
    return np.asarray(scores)
