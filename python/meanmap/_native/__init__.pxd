# The functions of cpp/bindings/cython.cpp, in whichever core the loader chose.
# Compiled programs depend on this layout: to change it, rename the struct.

cdef extern from *:
    """
    typedef struct {
        const void *data;
        Py_ssize_t item_size, rows, cols, row_stride, col_stride;
    } meanmap_matrix;
    """
    ctypedef struct Matrix "meanmap_matrix":
        const void *data
        Py_ssize_t item_size, rows, cols, row_stride, col_stride

cdef int gram(object, Matrix, Matrix, Matrix, int) except -1 nogil
cdef double mmd2(object, Matrix, Matrix, int, int) except? -1 nogil
cdef double hsic(object, object, Matrix, Matrix, int, int) except? -1 nogil
