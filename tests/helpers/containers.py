"""Stand-ins for the libraries whose tables offer only an interface."""

import pyarrow as pa


class ArrowStream:
    def __init__(self, table):
        self._table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


class ArrayLike:
    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array


class LabelledArray(ArrayLike, ArrowStream):
    """As xarray's, whose Arrow table has a row for each entry."""

    def __init__(self, array):
        self._array, self._table, self.dtype = array, pa.table({"v": array.ravel()}), array.dtype
