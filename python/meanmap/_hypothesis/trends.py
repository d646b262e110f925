"""Which way each number of a screen moves with a contrast: in its mean, or in its spread."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.defaults import quartile_spreads
from .._kernels.encoding import plain
from .._linalg import clear_rounding
from .._native import core
from .._runtime import CHUNK_VALUES, Control
from .._samples import Block, Sample, host_of
from .._samples.kinds import NUMERIC, ColumnKinds
from .._types import Floats, Integers
from .designs import centre_within

_SUMS = 6
_SCALED_ROWS = 2000


class Trends(NamedTuple):
    """For each tested column. Those of labels have NaN."""

    #: Of the winsorised values with the contrast.
    correlations: Floats
    #: The same for their squares, once made uncorrelated with the values themselves.
    widenings: Floats
    rows: int
    #: The rows, less one for each stratum.
    freedom: int
    #: Of the contrast, within strata.
    deviation: float

    @classmethod
    def of(
        cls,
        samples: Sequence[Sample],
        table: ColumnKinds,
        contrast: Floats,
        stratum_of_row: Integers | None,
    ) -> Trends:
        """`contrast` has a value for each pooled row."""
        c = centre_within((contrast - contrast.mean())[:, None], stratum_of_row)[:, 0]
        c /= (deviation := float(np.sqrt(np.mean(c**2))) or 1.0)
        if stratum_of_row is None:
            sums, strata = _sums(samples, table, c), 1
        else:
            step = max(CHUNK_VALUES // len(c), 1)
            chunks = [table.tested[j : j + step] for j in range(0, len(table.tested), step)]
            within = partial(_sums_within, c, stratum_of_row)
            sums = np.vstack(host_of(samples).by_columns(within, samples, chunks, Control()))
            strata = int(stratum_of_row.max()) + 1
        mean, t2, t3, t4, ct, ct2 = sums.T / len(c)
        variance = t2 - mean**2
        variance[variance <= 1e-12 * t2] = np.inf
        slope = (t3 - mean * t2) / variance  # of the squares on the values
        rest = t4 - t2**2 - slope * (t3 - mean * t2)
        rest[rest <= 1e-9 * t4] = np.inf
        known = np.where([table.kinds[j] in NUMERIC for j in table.tested], 1, np.nan)
        correlations = np.clip(ct / np.sqrt(variance), -1, 1)
        widenings = (ct2 - slope * ct) / np.sqrt(rest)
        return cls(known * correlations, known * widenings, len(c), len(c) - strata, deviation)

    @property
    def standardised_differences(self) -> Floats:
        """Cohen's d, if the contrast is 1 on one side and 0 on the other."""
        left = 1 - self.correlations**2
        within = np.where(left > 1e-12, left, 0) * self.rows / max(self.freedom - 1, 1)
        with np.errstate(divide="ignore"):
            return np.asarray(self.correlations / self.deviation / np.sqrt(within))

    def directions(self, scores: Floats, words: Sequence[str]) -> tuple[str, ...]:
        """`words` are for a rise and a fall of the mean, and then of the spread."""
        shift, spread = self.freedom * self.correlations**2, self.freedom * self.widenings**2
        wider = spread > np.maximum(shift, 4)
        chosen = np.where(wider, 2 + (self.widenings < 0), self.correlations < 0)
        chosen[np.maximum(shift, spread) < np.where(scores > 4, scores / 3, 0)] = 4
        chosen[~(shift + spread > 0) & ~(scores > 4) | np.isnan(shift)] = 5
        return tuple(np.array([*words, "in shape", ""], object)[chosen])


def winsorised(column: Sample) -> Floats:
    """In spreads from its median, as the core clips the columns."""
    values = column.dense()[:, 0]
    spread = quartile_spreads(column)[0]
    scaled: Floats = (values - np.median(values)) / spread
    return scaled.clip(-core.TREND_CLIP, core.TREND_CLIP)


def _sums(samples: Sequence[Sample], table: ColumnKinds, contrast: Floats) -> Floats:
    contrasts = np.split(contrast, np.cumsum([len(sample) for sample in samples])[:-1])
    rows = table.rows if len(table.rows) < _SCALED_ROWS else table.rows.thinned(_SCALED_ROWS)
    centres = np.quantile(rows.thinned(32).dense(), 0.5, axis=0, method="lower")
    add = partial(_add_block, centres, quartile_spreads(rows), contrasts)
    (sums,) = host_of(samples).accumulate(add, samples, [(table.rows.width, _SUMS)], Control())
    return np.asarray(sums[table.tested])


def _sums_within(
    contrast: Floats, stratum_of_row: Integers, columns: list[int], rows: Sample, control: Control
) -> Floats:
    """Of the values less their strata's means, whose spread is their standard deviation."""
    from scipy.sparse import csr_array

    values, n = rows.dense(), len(rows)
    sizes = np.bincount(stratum_of_row)
    averaging = csr_array((1 / sizes[stratum_of_row], (stratum_of_row, np.arange(n))))
    left = values - np.asarray(averaging @ values)[stratum_of_row]
    clear_rounding(left, values)
    largest, sums = np.abs(left).max(axis=0), np.zeros((len(columns), _SUMS))
    left /= np.where(largest > 0, largest, 1)
    spreads = np.sqrt(np.einsum("ij,ij->j", left, left) / n) + (largest == 0)
    core.add_trend_sums((left,), np.zeros(len(columns)), spreads, contrast, sums, control)
    return sums


def _add_block(
    centres: Floats,
    spreads: Floats,
    contrasts: Sequence[Floats],
    block: Block,
    sums: list[Floats],
    control: Control,
) -> None:
    own = contrasts[block.side][block.first : block.first + len(block.rows)]
    core.add_trend_sums((plain(block.rows.values),), centres, spreads, own, sums[0], control)
