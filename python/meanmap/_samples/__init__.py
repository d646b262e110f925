"""All handling of input: whatever a user passes becomes a `Sample` here.

`containers` unwraps an argument, and `lazy` keeps Dask's in one order. `conversion` makes a matrix
of numbers of it, through `columns` and `times` for tables. `reading` applies the policy on missing
values; `gaps` keeps those as values. `matching` gives several samples the same columns and codes.
`kinds` infers what each column holds, for the default kernels. `hosts` reaches the rows, in this
process or on a cluster. A `fingerprint` knows some rows again.
"""

from .hosts import Block, Cluster, gather, host_of, subsample
from .matching import match, read_labels, read_matched, read_query
from .reading import (
    count_rows,
    read,
    read_paired,
    read_some,
    read_weights,
    read_whole,
    require_equal_rows,
    require_rows,
)
from .sample import Column, Reads, Sample, beside, magnitude, pool

__all__ = [
    "Block",
    "Cluster",
    "Column",
    "Reads",
    "Sample",
    "beside",
    "count_rows",
    "gather",
    "host_of",
    "magnitude",
    "match",
    "pool",
    "read",
    "read_labels",
    "read_matched",
    "read_paired",
    "read_query",
    "read_some",
    "read_weights",
    "read_whole",
    "require_equal_rows",
    "require_rows",
    "subsample",
]
