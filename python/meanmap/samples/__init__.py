"""All handling of input: whatever a user passes becomes a `Sample` here."""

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
from .sample import Block, Column, Host, Reads, Sample, beside, gather, magnitude, pool, subsample

__all__ = [
    "Block",
    "Column",
    "Host",
    "Reads",
    "Sample",
    "beside",
    "count_rows",
    "gather",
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
