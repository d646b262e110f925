"""Data watched against a fixed reference.

A `reference` freezes a `lens`: the `layout` of its columns, a `kernel` with low-rank features, and
each column's `cells`. Rows from `reading` pass through it into a `summary`. A `comparison` of two
summaries has their `distance` from `measuring`, any `novelty`, the `verdicts`, and the `segments`
where they differ. A `calendar` cuts rows into periods, which are judged against a `baseline` and
gathered in a `history`. `report` shows both as a page, with `pictures`.

A `monitor` follows `charts` of each row's `scoring`, and explains its `alarms`. `change_points`
needs no reference, and looks for `stretches` within one sample.
"""
