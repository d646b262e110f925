"""Tests of whether two samples come from one distribution.

`base` has the steps of every two-sample test. `mmd` sums `all_pairs` in `quadratic`, after any
`rounding`, or takes the `near_linear` form, and adds the best of the single `columns`, which
`screen` tests one by one. `features` are averaged over `bins`, which the `resampler` permutes.
"""
