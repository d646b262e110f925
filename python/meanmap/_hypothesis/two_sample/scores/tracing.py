"""From the strongest score back to the columns and rows that it is about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...._samples import Block, Sample, gather, host_of, match, pool
from ...._types import Floats, Integers
from ...finding import RARE, Finding, finding_of
from ..base import KeptRows
from .contrasts import Lead, in_chunks

#: Of a rare score's rows: those that join the kept rows, and those that the finding names.
_SOUGHT, _NAMED = 100, 5


class Trace(NamedTuple):
    finding: Finding
    #: The positions of its columns.
    columns: list[int]
    kept: KeptRows
    #: For each kept row: the score's variable, and the row's rank, which is high if it is like x.
    scores: Floats


def trace(lead: Lead, samples: Sequence[Sample], kept: KeptRows) -> Trace:
    side = 0 if lead.larger_in_x else 1
    if lead.family.kind in RARE and len(kept.rows) < sum(map(len, samples)):
        kept = _with_highest(lead, samples, side, kept)
    score, variable = _scored(lead, Block(kept.rows, 0, 0))
    ranks = np.argsort(_ascending(lead, score, variable)) * (1 - 2 * side)
    among, text = lead.family.describe(lead.score, samples[side].name)
    columns = lead.reader.units.positions[list(among)].tolist()
    finding = finding_of(lead.family.kind, kept.rows, columns, text)
    if lead.family.kind in RARE:
        own = np.split(np.arange(len(score)), [kept.from_x])[side]
        best = own[_ascending(lead, score[own], variable[own])[::-1][:_NAMED]]
        rows = tuple(kept.rows.row_numbers[best[score[best] > 0]].tolist())
        finding = replace(finding, rows=((), rows) if side else (rows, ()))
    return Trace(finding, columns, kept, np.column_stack([variable, ranks]))


def _scored(lead: Lead, block: Block) -> tuple[Floats, Floats]:
    parts = (lead.family.follow(lead.score, rows) for _, rows in in_chunks(lead.reader, block))
    scores, variables = zip(*parts, strict=True)
    return np.concatenate(scores), np.concatenate(variables)


def _ascending(lead: Lead, score: Floats, variable: Floats) -> Integers:
    """A ramp's rows tie at its two ends."""
    return np.lexsort((np.abs(variable) if lead.family.kind == "gross values" else variable, score))


def _with_highest(lead: Lead, samples: Sequence[Sample], side: int, kept: KeptRows) -> KeptRows:
    """A random few rows would lack the rare ones, so those are sought among all."""
    own = samples[side : side + 1]
    parts = host_of(own).collect(partial(_highest_of, lead), own)
    places, score, variable = map(np.concatenate, zip(*parts, strict=True))
    highest = gather(own, np.sort(places[_ascending(lead, score, variable)[-_SOUGHT:]]))
    sides = [kept.rows.take(part) for part in np.split(np.arange(len(kept.rows)), [kept.from_x])]
    new = highest.take(np.flatnonzero(~np.isin(highest.row_numbers, sides[side].row_numbers)))
    sides.insert(side + 1, new)
    return KeptRows(pool(match(sides)), kept.from_x + len(new) * (side == 0))


def _highest_of(lead: Lead, block: Block) -> tuple[Integers, Floats, Floats]:
    score, variable = _scored(lead, block)
    least = np.partition(score, -_SOUGHT)[-_SOUGHT] if len(score) > _SOUGHT else 0
    places = np.flatnonzero((score >= least) & (score > 0))
    places = places[_ascending(lead, score[places], variable[places])[-_SOUGHT:]]
    return block.first + places, score[places], variable[places]
