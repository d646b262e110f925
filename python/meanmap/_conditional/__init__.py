"""Conditional distributions, and the sum, product and Bayes rules.

`fitting` reads paired rows into a `problem`, which tunes a smoother for each use, and `learning`
gives it a metric. The `model` asks for those as it needs them, and for its columns' `relevance`. A
model fitted on a cluster is `compressed`, so that it needs few of the rows.

Quantiles and draws come from a `law`. It takes rows from `pooling`, moves them by `placement`, and
weighs them by `neighbourhoods`, which `scores` choose. `sharpening` lends those to embeddings.
"""
