"""Hypothesis tests: one driver, what its steps share, and a folder for each kind of test.

A public function puts its keywords in `options` and calls `driver.run`. `reading` gives the samples
and one of the `designs`, which says what may be rearranged; `gaps`, `order`, `series` and `uneven`
serve those two. `kernels` takes the user's or the defaults. The test then computes its statistics
under each arrangement, by one of two `methods`. `pvalues` combines them, and a `result` or a
`screening` explains the outcome. The default tests also learn `curves` from a `reference` of pooled
rows, and name their `finding`.
"""
