"""Whether a batch differs from a reference at all, and in which columns."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._hypothesis.finding import Finding
from .._hypothesis.two_sample.mmd import mmd_test
from .._runtime import Control
from .._samples import Sample, match, pool
from .._samples.gaps import flag_title
from .._types import Floats
from .baseline import Baseline
from .cells import OTHER, Cells, count
from .distance import Distance
from .lens import Lens
from .novelty import strangers
from .summary import Summary

LEVEL = 0.05
_MOST_ALL_PAIRS = 2000  # pooled rows of the permutation test; beyond them it runs on features
_SHARE_OF_ALL_ROWS = 0.1  # of the level, for each of two tests that need no kept rows
_FEWEST_FOR_MOMENTS = 200
_SERIES_ADVICE = "pass block_length='auto' or groups=."
_PERIOD_ADVICE = "give the reference time= and period=."


class Verdict(NamedTuple):
    pvalue: float
    #: Those that moved, the strongest first.
    columns: tuple[Hashable, ...]
    finding: Finding | None = None
    notes: tuple[str, ...] = ()


class Pooled(NamedTuple):
    """The kept rows of both sides, in cells that know nothing of the sides."""

    rows: Sample
    from_x: int
    cells: Cells

    @classmethod
    def of(cls, lens: Lens, x: Summary, y: Summary) -> Pooled:
        rows, positions = pool(match([x.rows, y.rows])), lens.cells.positions
        texts = [positions[i] for i in lens.cells.texts]
        with Control("compare", None) as control:
            return cls(rows, len(x.rows), Cells.of(rows, positions, texts, control))

    def counts(self) -> Floats:
        in_y = np.arange(len(self.rows)) >= self.from_x
        return count(self.cells.find(self.cells.readings(self.rows)), in_y * 1, 2)


def among_periods(lens: Lens, baseline: Baseline, x: Summary, y: Summary) -> Verdict:
    pvalue, scores, pvalues = baseline.rank(x, y, strangers(lens, x.rows, y.rows))
    level, order = max(LEVEL, baseline.least_pvalue), np.argsort(-scores, stable=True)
    if pvalue > level:
        return Verdict(pvalue, ())
    least = np.min(scores[pvalues <= level], initial=0.8 * scores.max())
    return Verdict(pvalue, lens.titles(order[scores[order] >= least]))


def among_rows(
    lens: Lens,
    x: Summary,
    y: Summary,
    pooled: Pooled,
    distance: Distance,
    resamples: int,
    seed: int,
) -> Verdict:
    """By a permutation test of the kept rows. Two tests of all rows join it, if those are more."""
    quadratic = len(pooled.rows) <= _MOST_ALL_PAIRS
    result = mmd_test(
        replace(x.rows, origin=None, omitted=0),
        replace(y.rows, origin=None, omitted=0),
        kernel=None if lens.default else lens.kernel.plain,
        method="auto" if quadratic or not lens.default else "lowrank",
        rank=int(np.clip(len(y.rows) // 16, 64, 256)) if lens.default else None,
        n_resamples=resamples,
        rng=seed,
        nan_policy="keep",
    )
    pvalue, evidence = result.pvalue, pooled.cells.evidence(*pooled.counts())
    if not (x.whole and y.whole) and min(x.size, y.size) >= _FEWEST_FOR_MOMENTS:
        # Cells that were picked for being common in the reference would seem rarer in any batch.
        fair = lens.cells.ordered | (x.counts[:, OTHER] == 0)
        of_all = np.where(fair, lens.cells.evidence(x.counts, y.counts), -np.inf)
        least = min(distance.pvalue(0), len(of_all) * math.exp(-of_all.max(initial=0)))
        pvalue = min(pvalue / (1 - 2 * _SHARE_OF_ALL_ROWS), least / _SHARE_OF_ALL_ROWS, 1)
        if pooled.cells.positions == lens.cells.positions:
            evidence = np.maximum(evidence, of_all)
    if pvalue > LEVEL:
        return Verdict(pvalue, (), None, _notes(result.notes))

    order = np.argsort(-evidence, stable=True)
    strong = order[evidence[order] > math.log(len(order) / LEVEL)]
    titles = [pooled.rows.title(pooled.cells.positions[i]) for i in (*strong, order[0])]
    columns, finding = titles[:-1], result.finding if result.pvalue <= LEVEL else None
    if finding is not None:
        flags = {flag_title(title): title for title in lens.kinds}
        if finding.kind in ("column", "gross values", "relation") or not columns:
            columns += [flags.get(str(title), title) for title in finding.columns]
        of_x, of_y = (
            tuple(side.rows.row_numbers[list(own)].tolist())
            for side, own in zip((x, y), finding.rows, strict=True)
        )
        finding = replace(finding, text=_in_our_words(finding.text), rows=(of_x, of_y))
    if not columns and evidence.max() > math.log(len(order)):
        columns = titles[-1:]
    return Verdict(pvalue, tuple(dict.fromkeys(columns)), finding, _notes(result.notes))


def _notes(of_test: tuple[str, ...]) -> tuple[str, ...]:
    """Without those on how the test ran, which is not the user's to choose."""
    own = ("The statistic uses", "Gaps are values", "A random ")
    return tuple(
        n.replace(_SERIES_ADVICE, _PERIOD_ADVICE) for n in of_test if not n.startswith(own)
    )


def _in_our_words(text: str) -> str:
    sides = {"x": "the reference", "y": "the batch"}
    return re.sub(r"(?<= (?:in|of) )[xy](?=[ .,])", lambda side: sides[side[0]], text)
