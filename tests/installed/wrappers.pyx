"""Each function of `cimport meanmap`, called without the GIL. It needs no flags to build."""

cimport meanmap
from cython cimport floating


def prepare(kernel, sample):
    return meanmap.prepare(kernel, sample)


def gram(kernel, const floating[:, :] x, const floating[:, :] y, floating[:, ::1] out):
    with nogil:
        meanmap.gram(kernel, x, y, out)


def mmd2(kernel, const floating[:, :] x, const floating[:, :] y, bint unbiased, int threads=1):
    with nogil:
        value = meanmap.mmd2(kernel, x, y, unbiased, threads)
    return value


def hsic(kernel, kernel_y, const double[:, :] x, const double[:, :] y, bint unbiased):
    with nogil:
        value = meanmap.hsic(kernel, kernel_y, x, y, unbiased)
    return value
