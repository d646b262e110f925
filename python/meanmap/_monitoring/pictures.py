"""The geometry of a report's charts. Places are percentages, from the left and from the bottom."""

from __future__ import annotations

import math
from collections.abc import Hashable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from .._printing import spelled_value
from .._types import Floats
from .calendar import spelled
from .cells import MISSING, OTHER
from .verdicts import Pooled

_BINS, _LABELS, _TICKS = 30, 8, 5
_TAIL = 0.005  # of each side, beyond which values join the outer bins

Tick = tuple[float, str]


class Share(NamedTuple):
    label: str
    before: float
    after: float


class ColumnPicture(NamedTuple):
    """A histogram of its numbers, if it has any, and the shares of its labels and gaps."""

    title: str
    caption: str
    #: For each bin: its height in the reference and in the batch.
    bins: list[tuple[float, float]]
    ticks: list[Tick]
    shares: list[Share]


class Dot(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    #: "reference", "calm" or "flagged".
    kind: str
    tip: str


class Timeline(NamedTuple):
    dots: list[Dot]
    across: list[Tick]
    up: list[Tick]
    margin: float | None


def column_picture(pooled: Pooled, title: Hashable, caption: str = "") -> ColumnPicture | None:
    rows, cells = pooled.rows, pooled.cells
    if (
        i := next((i for i, j in enumerate(cells.positions) if rows.title(j) == title), None)
    ) is None:
        return None
    counts = pooled.counts()[:, i]
    before, after = counts / counts.sum(axis=1, keepdims=True)
    shares = [Share("(missing)", before[MISSING], after[MISSING])] * bool(counts[:, MISSING].any())
    name = title if isinstance(title, str) else f"column {title}"
    if i in cells.labels:
        moved = np.argsort(-np.abs(after - before)[: len(cells.labels[i])], stable=True)
        shown, rest = moved[:_LABELS], [*moved[_LABELS:], OTHER]
        listed = [Share(str(cells.labels[i][k]), before[k], after[k]) for k in shown]
        listed += [Share("(others)", before[rest].sum(), after[rest].sum())] * bool(
            counts[:, rest].any()
        )
        return ColumnPicture(name, caption, [], [], listed + shares)

    sides = [own[~np.isnan(own)] for own in np.split(cells.readings(rows)[:, i], [pooled.from_x])]
    kind = rows.column(cells.positions[i]).kind
    if len(distinct := np.unique(np.concatenate(sides))) <= _LABELS and i not in cells.texts:
        sizes = counts.sum(axis=1)
        listed = [
            Share(
                str(bool(value)) if kind == "boolean" else spelled_value(value, kind),
                *(np.sum(own == value) / size for own, size in zip(sides, sizes, strict=True)),
            )
            for value in distinct.tolist()
        ]
        return ColumnPicture(name, caption, [], [], listed + shares)
    name += " (its length)" * (i in cells.texts)
    return ColumnPicture(name, caption, *_histogram(sides, kind), shares)


def _histogram(sides: list[Floats], kind: str) -> tuple[list[tuple[float, float]], list[Tick]]:
    ends = [np.quantile(own, [_TAIL, 1 - _TAIL]) for own in sides if len(own)]
    low, high = float(np.min(ends)), float(np.max(ends))
    step = (high / _BINS - low / _BINS) or max(abs(low) * 1e-6, 1)
    if not any(np.any(own % 1) for own in sides):  # whole numbers would fill bins unevenly
        low, step = math.floor(low) - 0.5, math.ceil(step)
    count = math.floor(high / step - low / step) + 1
    bins = [(own / step - low / step).clip(0, count - 1).astype(int) for own in sides]
    heights = np.array([np.bincount(own, minlength=count) / max(len(own), 1) for own in bins])
    before, after = (100 * heights / heights.max()).tolist()
    return list(zip(before, after, strict=True)), _ticks(low, low + count * step, kind)


def _ticks(low: float, high: float, kind: str = "number") -> list[Tick]:
    """At 1, 2 or 5 times a power of ten: of days, if they are dates some days apart."""
    unit = 86_400 if kind == "date" and high - low > _TICKS * 86_400 else 1
    rough = (high / unit - low / unit) / (_TICKS if kind != "date" else 3)
    power = 10.0 ** math.floor(math.log10(rough))
    step = unit * next(power * k for k in (1, 2, 5, 10) if power * k >= rough)
    values = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(100 * (v - low) / (high - low), spelled_value(v, kind)) for v in values]


class Point(NamedTuple):
    period: Hashable
    mmd2: float
    interval: tuple[float, float]
    kind: str


def timeline(points: list[Point], margin: float) -> Timeline:
    """By time if every period has one, and else in their order."""
    periods = [point.period for point in points]
    places = np.arange(len(points), dtype=float)
    if all(isinstance(period, datetime) for period in periods):
        places = np.array(periods, "M8[s]").astype(float)
    places = 2 + 96 * (places - places.min()) / (np.ptp(places) or 1)
    bottom = min(0, *(point.mmd2 for point in points))
    top = 1.05 * max(margin, *(max(point.mmd2, point.interval[1]) for point in points)) or 1.0

    def height(value: float) -> float:
        return 100 * (value - bottom) / (top - bottom)

    def dot(x: float, point: Point) -> Dot:
        y, low, high = map(height, (point.mmd2, *point.interval))
        return Dot(x, y, low, high, point.kind, f"{spelled(point.period)}: {point.mmd2:.3g}")

    dots = list(map(dot, places.tolist(), points))
    named = {int(np.abs(places - x).argmin()) for x in np.linspace(2, 98, _TICKS)}
    across = [(float(places[i]), spelled(periods[i])) for i in sorted(named)]
    return Timeline(dots, across, _ticks(bottom, top), height(margin) if margin else None)
