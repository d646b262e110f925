"""Tests of whether two samples come from one distribution.

`base` has the steps of every two-sample test. `mmd` runs the `kernel_test`, which is `quadratic`
(`all_pairs`, after any `rounding`) or `near_linear`. The `default` adds the `scores` of single
rows. Given a `context`, it is a conditional test. `screen` tests `columns` one by one. `features`
are averaged over `bins`, which the `resampler` permutes.
"""
