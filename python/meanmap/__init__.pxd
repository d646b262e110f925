# What `cimport meanmap` gives. Samples have a row for each observation, and any strides.
# With threads=1 a call stays on its own thread, as suits prange; 0 takes the default number.

cimport cython

from meanmap cimport _native

ctypedef fused real:
    float
    double


cdef inline object prepare(object kernel, object sample):
    """A Python kernel, for rows as wide as those of `sample`, which settles its medians."""
    from meanmap._cython import prepare
    return prepare(kernel, sample)


cdef inline _native.Matrix _matrix(const real[:, :] x) noexcept nogil:
    cdef _native.Matrix matrix
    with cython.boundscheck(False), cython.wraparound(False):
        matrix.data = &x[0, 0]
    matrix.item_size = sizeof(real)
    matrix.rows, matrix.cols = x.shape[0], x.shape[1]
    matrix.row_stride, matrix.col_stride = x.strides[0], x.strides[1]
    return matrix


cdef inline int gram(
    object kernel, const real[:, :] x, const real[:, :] y, real[:, ::1] out, int threads=1
) except -1 nogil:
    """out[i, j] = k(x[i], y[j])."""
    return _native.gram(kernel, _matrix(x), _matrix(y), _matrix[real](out), threads)


cdef inline double mmd2(
    object kernel, const real[:, :] x, const real[:, :] y, bint unbiased=True, int threads=1
) except? -1 nogil:
    """The squared maximum mean discrepancy."""
    return _native.mmd2(kernel, _matrix(x), _matrix(y), unbiased, threads)


cdef inline double hsic(
    object kernel, object kernel_y, const real[:, :] x, const real[:, :] y,
    bint unbiased=True, int threads=1
) except? -1 nogil:
    """The Hilbert-Schmidt independence criterion between paired rows."""
    return _native.hsic(kernel, kernel_y, _matrix(x), _matrix(y), unbiased, threads)
