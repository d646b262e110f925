"""Kernel ridge regression, for conditioning, belief propagation, tests and estimators.

A `variable` is rows with a kernel whose bandwidth may be free, and its `support` flags far queries.
`tuning` picks the bandwidth, ridge and rank by leave-one-out error, and fits a `smoother`: a linear
map from any targets to a `prediction`. `metric` learns a kernel from the targets, where `evidence`
shows a gain, and `transforms` removes a column's skew. For tests, `residuals` regresses many
targets, each on the model that suits it, of which `stretching` makes some.
"""
