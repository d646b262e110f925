"""The asv benchmarks: meanmap alone, from commit to commit."""
