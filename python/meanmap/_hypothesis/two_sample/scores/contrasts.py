"""Each kind of score's largest difference in means, under every split."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ...._linalg import principal_axes, spans
from ...._native import core
from ...._runtime import CHUNK_VALUES, Control
from ...._samples import Block, host_of
from ...._types import Floats
from ...designs import Splits
from ...moments.laws import Target
from ...moments.tails import Laws
from ...pvalues import Resampled
from ...reference import Numbers, Reader, read_reference
from ...study import Study
from ..bins import Bins
from ..resampler import RandomSplits, Resampler
from .columns import Columns, GrossValues
from .family import Family
from .rare import OddRows, RareDirections
from .relations import Axes, Pairs
from .weights import weigh

#: A studentised score is slow, so among unequal groups only those of some prior weight are tried.
_MOST_UNEVEN_PENALTY = 2.4


class Lead(NamedTuple):
    """A family's statistic, and the score behind its observed value."""

    #: The largest z² / 2 − penalty, for each split.
    values: Floats
    enumerated: bool
    reader: Reader
    family: Family
    score: int
    larger_in_x: bool
    #: As from `Family.by_column`.
    strengths: dict[int, float]
    weight: float = 1.0
    #: By moments: the laws of z², and the penalties, for each part of the family.
    laws: tuple[tuple[Laws, Floats], ...] = ()

    @property
    def resampled(self) -> Resampled:
        if not self.laws:
            return Resampled(self.values[None], np.array([1e-9]), self.enumerated)
        # Bonferroni's bound on the chance that any score reaches the observed value.
        tails = (own.square_tails(2 * (self.values[0] + penalties)) for own, penalties in self.laws)
        least = min(own.pvalues().min() for own, _ in self.laws)
        return Resampled.of_pvalue(max(sum(own.sum() for own in tails), least))

    @property
    def peers(self) -> list[int]:
        """The table's columns that differ nearly as much as the strongest, that one first."""
        beyond_chance = np.log(len(self.strengths) or 1) + 4
        strong = [
            j for j, own in self.strengths.items() if own >= max(self.values[0] / 2, beyond_chance)
        ]
        strong.sort(key=lambda j: -self.strengths[j])
        return list(self.reader.units.positions[strong].tolist())


def resample_scores(study: Study[Splits], splits: RandomSplits, control: Control) -> list[Lead]:
    """One for each kind of score that varies, the simplest explanations first."""
    rng, table = np.random.default_rng([splits.seed, 1]), study.choices[0].table
    read = partial(read_reference, standardize=study.options.standardize, rng=rng)
    if (reference := read(table)) is None:
        return []
    of_columns = [*GrossValues.learn(reference), *Columns.learn(reference)]
    if splits.bins.uneven is None:
        joint, weights = _learn_jointly(reference, of_columns, rng)
        leads = list(_on_all_rows(reference.reader, of_columns + joint, study, splits, control))
    else:
        # What is learnt from many columns fits the large groups better than the small ones. One
        # random row of each unit is exchangeable.
        units, rows = splits.bins.uneven
        singles = rows.take(units.singles)
        alone = read(replace(table, rows=singles))
        assert alone is not None
        joint, weights = _learn_jointly(alone, [], rng)
        numbers, bins = (
            alone.reader.read(singles),
            replace(splits.bins, counts=np.sign(splits.bins.counts)),
        )
        leads = [
            *_on_all_rows(reference.reader, of_columns, study, splits, control.part(0, 3, 4)),
            *_contrast(
                alone.reader,
                joint,
                [own.at(numbers) for own in joint],
                bins,
                splits,
                control.part(3, 1, 4),
            ),
        ]
    kinds = groupby(leads, lambda lead: lead.family.kind)
    return [reduce(_joined, parts)._replace(weight=weights[kind]) for kind, parts in kinds]


def _learn_jointly(
    reference: Numbers, of_columns: Sequence[Family], rng: np.random.Generator
) -> tuple[list[Family], dict[str, float]]:
    """The families that read several columns, and the weights of all kinds."""
    spectrum = principal_axes(reference.points, rng)
    joint = [
        *Pairs.learn(reference, spectrum),
        *Axes.learn(reference, spectrum, rng),
        *RareDirections.learn(reference, spectrum, rng),
        *OddRows.learn(reference),
    ]
    return joint, weigh(reference, spectrum, [*of_columns, *joint])


def _on_all_rows(
    reader: Reader,
    families: Sequence[Family],
    study: Study[Splits],
    splits: RandomSplits,
    control: Control,
) -> Iterator[Lead]:
    bins, count = splits.bins, splits.bins.counts.shape[1]
    for some, step in control.each(_in_passes(families, 3 * CHUNK_VALUES // count)):
        shapes = [(count, len(family.penalties)) for family in some]
        add = partial(_add_block, reader, some, bins)
        sums = host_of(study.samples).accumulate(add, study.samples, shapes, step.part(0, 1, 2))
        if splits.by_moments:
            yield from _fit(reader, some, sums, splits)
        elif bins.uneven is None:
            yield from _contrast(reader, some, sums, bins, splits, step.part(1, 1, 2))
        else:
            yield from _studentise(reader, some, sums, splits, step.part(1, 1, 2))


def _in_passes(families: Sequence[Family], most_scores: int) -> list[list[Family]]:
    passes: list[list[Family]] = []
    room = 0
    for family in families:
        if len(family.penalties) > room:
            passes.append([])
            room = most_scores
        passes[-1].append(family)
        room -= len(family.penalties)
    return passes


def in_chunks(reader: Reader, block: Block) -> Iterator[tuple[int, Numbers]]:
    """A block's rows, a few at a time, after the number of the first."""
    for some in block.rows.chunks(CHUNK_VALUES // 4 // (len(reader.units.positions) + 64)):
        yield int(some[0]), reader.read(block.rows.take(some))


def _add_block(
    reader: Reader,
    families: Sequence[Family],
    bins: Bins,
    block: Block,
    sums: list[Floats],
    control: Control,
) -> None:
    bin_of_row = bins.of(block)
    for first, rows in in_chunks(reader, block):
        for family, own in zip(families, sums, strict=True):
            family.add(rows, bin_of_row[first : first + len(rows)], own)
        control.poll((first + len(rows)) / len(block.rows))


def _contrast(
    reader: Reader,
    families: Sequence[Family],
    sums: Sequence[Floats],
    bins: Bins,
    splits: RandomSplits,
    control: Control,
) -> Iterator[Lead]:
    if not families:
        return
    widths = [len(family.penalties) for family in families]
    penalties = np.concatenate([family.penalties for family in families])
    draws = (bins.strata, None), splits.count, splits.seed
    largest, z, enumerated = core.largest_contrasts(list(sums), penalties, *draws, control)
    each = families, sums, largest.reshape(len(widths), -1), spans(widths)
    for family, of_bins, values, own in zip(*each, strict=True):
        if np.isfinite(values[0]):
            strengths = z[own] ** 2 / 2 - family.penalties
            score = int(np.where(z[own] == 0, -np.inf, strengths).argmax())
            found = *_explained(family, score, of_bins, bins), family.by_column(strengths)
            yield Lead(values, enumerated, reader, family, *found)


def _fit(
    reader: Reader, families: Sequence[Family], sums: Sequence[Floats], splits: RandomSplits
) -> Iterator[Lead]:
    bins, by_family = splits.bins, dict(zip(families, sums, strict=True))
    target = Target.of_units(bins.strata)._replace(discounts=None)  # so the statistic is a square
    for lead in _contrast(reader, families, sums, bins, replace(splits, count=1), Control()):
        scores = bins.centred(by_family[lead.family] / bins.counts.sum(axis=0)[:, None])
        laws = target.laws(scores, [1] * scores.shape[1], Control())
        yield lead._replace(laws=((laws, lead.family.penalties),))


def _studentise(
    reader: Reader,
    families: Sequence[Family],
    sums: Sequence[Floats],
    splits: RandomSplits,
    control: Control,
) -> Iterator[Lead]:
    assert splits.bins.uneven is not None
    resampler, rows = Resampler(splits), reader.read(splits.bins.uneven[1])
    for (family, stage), own in zip(control.each(families), sums, strict=True):
        of_bins = own / splits.bins.counts.sum(axis=0)[:, None]
        varies = np.abs(splits.bins.centred(of_bins - of_bins[0])).max(axis=0) > 1e-9
        likely = family.penalties <= family.penalties.min() + _MOST_UNEVEN_PENALTY
        if len(tried := np.flatnonzero(varies & likely)):
            at_rows = family.at(rows)
            each = Resampled.stack(
                [
                    resampler.studentise(of_bins[:, [j]], at_rows[:, [j]], step)
                    for j, step in stage.each(tried.tolist())
                ]
            )
            # A standard score of z² is (z² − 1) / √2.
            values = each.studentised() / np.sqrt(2) - family.penalties[tried, None]
            score = int(tried[values[:, 0].argmax()])
            found = _explained(family, score, own, splits.bins)
            yield Lead(values.max(axis=0), each.enumerated, reader, family, *found, {})


def _explained(family: Family, score: int, sums: Floats, bins: Bins) -> tuple[int, bool]:
    """The score to report, and whether it is larger in x.

    A small sample that only moved has large squares too. Its shift is then the better account.
    """

    def means(j: int) -> Floats:
        sizes = bins.counts.sum(axis=0)
        centred = bins.centred(sums[:, [j]] / sizes[:, None])[:, 0]
        return np.asarray(np.sum(bins.counts * centred, axis=1) / bins.counts.sum(axis=1))

    x, y = means(score)
    if (root := family.root_of(score)) is not None:
        a, b = means(root)
        if (a**2 - b**2) * np.sign(x - y) > abs(x - y) / 2:
            return root, bool(a > b)
    return score, bool(x > y)


def _joined(a: Lead, b: Lead) -> Lead:
    """Two parts of one family."""
    stronger = a if a.values[0] >= b.values[0] else b
    return stronger._replace(
        values=np.maximum(a.values, b.values),
        strengths=a.strengths | b.strengths,
        laws=a.laws + b.laws,
    )
