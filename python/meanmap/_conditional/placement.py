"""Where a conditional law lies and how wide it is, at queries and at held-out rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._regression.prediction import Regression
from .._runtime import Control
from .._samples import Sample
from .._types import Floats

_BLUR, _LARGEST_BLURRED_LEVERAGE = 6, 0.05
_LEAST_ROOT = 0.2  # of its mean


class Places(NamedTuple):
    """For each row, the conditional means of some columns, and one factor for their spreads."""

    means: Floats
    spreads: Floats


class HeldOut(NamedTuple):
    """A regression's predictions at some of its rows."""

    #: Each without its own row.
    predictions: Floats
    #: For finding rows that are alike. Where rows tie in x, or all are equally far apart, the
    #: predictions differ only by the rows' own targets times their leverages. So that is blurred.
    keys: Floats

    @classmethod
    def of(
        cls, targets: Floats, errors: Floats, leverages: Floats, rng: np.random.Generator
    ) -> HeldOut:
        blurs = _BLUR * np.minimum(leverages, _LARGEST_BLURRED_LEVERAGE)[:, None]
        return cls(targets - errors, targets - errors + blurs * rng.permutation(errors))


#: Regresses a column of targets at some of the rows, unless x says nothing about it.
FitSpread = Callable[[Floats], tuple[Regression, HeldOut] | None]


@dataclass(frozen=True, eq=False)
class Placement:
    mean: Regression
    #: Of the root of the residuals' size, which heavy tails sway little. None if that is even.
    root: Regression | None

    @classmethod
    def of(
        cls, mean: Regression, held: HeldOut, values: Floats, fit_spread: FitSpread
    ) -> tuple[Placement, Places, Places]:
        """With the rows' held-out places, and their keys."""
        sizes = np.abs(values - held.predictions)
        sizes = np.mean(sizes / np.where((usual := sizes.mean(axis=0)) > 0, usual, 1), axis=1)
        roots = np.sqrt(sizes)[:, None]
        ones = np.ones_like(roots)
        fitted = fit_spread(roots / roots.mean()) if roots.any() else None
        root, of_roots = fitted or (None, HeldOut(ones, ones))
        places = (Places(m, _spreads(r)) for m, r in zip(held, of_roots, strict=True))
        return cls(mean, root), next(places), next(places)

    def __call__(self, queries: Sample) -> Places:
        roots = np.ones((len(queries), 1)) if self.root is None else self.root(queries, Control())
        return Places(self.mean(queries, Control()), _spreads(roots))


def _spreads(roots: Floats) -> Floats:
    return np.maximum(roots, _LEAST_ROOT) ** 2
