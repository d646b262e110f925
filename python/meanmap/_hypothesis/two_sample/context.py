"""Two samples at equal values of a context z.

They agree there exactly if, among the pooled rows, a row's side is independent of its values given
z. So this is the conditional independence test, on the rows whose context both sides have.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from ... import _checks
from ..._embedding import Embedding
from ..._kernels import Kernel, encode, reads_of
from ..._kernels.defaults import Scalable
from ..._native import core
from ..._notes import collect_notes, note, warn
from ..._runtime import CHUNK_VALUES, Control
from ..._samples import Sample, match, pool, read_labels, require_rows, subsample
from ..._samples.gaps import with_flags
from ..._samples.kinds import infer_kinds
from ..._samples.matching import in_order
from ..._samples.reading import check_policy, read_side_by_side, screened
from ..._types import Array, Data, Floats
from ..designs import Shuffles
from ..driver import run
from ..gaps import note_omissions
from ..independence.conditional.hsic import ConditionalTest
from ..independence.result import IndependenceResult
from ..kernels import listed_kernels
from ..options import Options
from ..reading import REMEDY, Argument, read_variables
from ..result import TestResult
from ..study import Study
from .result import TwoSampleResult

_ANCHORS = 2000  # pooled rows that a row's neighbours are sought among
_FEWEST_ROWS = 5  # of each side
_FALSE_ALARMS = 0.01  # the chance that any row seems to lack overlap, if the contexts agree
#: A context is shared while the other side is at least this dense there, for its size.
_LEAST_RATIO = 0.25
_NOTABLE = 0.05  # of a side


class _SideTest(ConditionalTest):
    name = "mmd_test"

    def read(
        self, data: Sequence[Data], options: Options, rng: np.random.Generator
    ) -> Study[Shuffles]:
        (rows, side), kernels = data, listed_kernels(options.kernel, "kernel")
        arguments = {"x": Argument(rows, kernels), "y": Argument(side, None)}
        return read_variables(arguments, "the test", options, rng)


def given_context(x: Data, y: Data, options: Options) -> TwoSampleResult:
    if options.method != "auto" or options.strata is not None or options.block_length is not None:
        raise ValueError("given cannot be combined with method, strata or block_length")
    rng = np.random.default_rng(options.rng)
    with collect_notes() as notes:
        with Control("overlap of contexts", options.progress) as control:
            samples, contexts = _read(x, y, options)
            shared = _overlap(samples, contexts, rng, control)
        groups = None
        if options.groups is not None:
            codes, _ = read_labels(_checks.pair(options.groups, "groups"), samples, "groups")
            groups = codes[shared]
        picks = np.flatnonzero(shared)
        rows, z = (pool(own).take(picks) for own in (samples, contexts))
        in_x = picks < len(samples[0])
        side = Sample(in_x[:, None] * 1.0, "a row's side")
        given = replace(z, name="given", origin=None)
        inner = replace(options, given=given, groups=groups, rng=rng)
        found = run(_SideTest(), inner, replace(rows, name="the rows", origin=None), side)
    unmatched = (int(np.sum(~own)) for own in np.split(shared, [len(samples[0])]))
    return _as_two_samples(found, rows.row_numbers, in_x, tuple(unmatched), notes)


def _read(x: Data, y: Data, options: Options) -> tuple[list[Sample], list[Sample]]:
    check_policy(options.nan_policy, "keep")
    sides = [
        read_side_by_side("given", {name: rows, f"the context of {name}": z})
        for name, rows, z in zip("xy", (x, y), _checks.pair(options.given, "given"), strict=True)
    ]
    reads = [reads_of(listed_kernels(options.kernel, "kernel")), None]
    ordered = zip(*(in_order(own) for own in zip(*sides, strict=True)), strict=True)
    kept = [screened(own, options.nan_policy, reads, REMEDY) for own in ordered]
    samples, contexts = (match(own, blanks=True) for own in zip(*kept, strict=True))
    require_rows(samples, _FEWEST_ROWS, "a test given a context")
    note_omissions(*samples)
    return samples, contexts


def _overlap(
    samples: Sequence[Sample],
    contexts: Sequence[Sample],
    rng: np.random.Generator,
    control: Control,
) -> Array:
    """For each pooled row, whether its context is one that the other side has too."""
    z, m = with_flags(replace(pool(contexts), origin=None), None), len(contexts[0])
    with collect_notes():
        table = infer_kinds([z], rng)
        kernel = Scalable.of(table, True, rng).at(2.0)
    sides = [z.take(rows) for rows in np.split(np.arange(len(z)), [m])]
    anchors = [subsample([side], max(_ANCHORS * len(side) // len(z), 100), rng) for side in sides]
    # In `feature_neighbours`' terms: a bandwidth from the nearest, unless texts add to the kernel.
    far = np.inf if table.positions("text") else 1 - 2 * math.exp(-0.5)
    shared = []
    for i, step in control.each((0, 1)):
        side, others, own, other = sides[i], sides[1 - i], anchors[i], anchors[1 - i]
        # By chance, so many of a row's nearest neighbours are hardly ever all of its own side.
        share = len(own) / (len(own) + _LEAST_RATIO * len(other))
        run_length = math.ceil(math.log(_FALSE_ALARMS / len(z)) / math.log(share))
        rank = min(run_length + 1, len(own))
        reach = _distances(kernel, side, own, rank, step.part(0, 3, 4)).clip(max=far)
        near = _distances(kernel, side, other, 1, step.part(3, 1, 4)) <= reach + 1e-12
        known = [
            np.isin(side.values[:, j], others.values[:, j]) for j in table.positions("category")
        ]
        shared.append(np.logical_and.reduce([near, *known]))
    counts = [f"{np.sum(~own):,} of {s.name}" for own, s in zip(shared, samples, strict=True)]
    if min(own.sum() for own in shared) < _FEWEST_ROWS:
        raise ValueError(
            f"the contexts of x and y hardly overlap: that of {' and '.join(counts)} rows is on "
            "one side alone, so nothing is left to compare"
        )
    if (most := max(np.mean(~own) for own in shared)) > 0:
        (warn if most >= _NOTABLE else note)(
            f"Rows with no overlap in context were left out: {' and '.join(counts)}. The other "
            "side has no like context, so the test says nothing of them."
        )
    return np.concatenate(shared)


def _distances(
    kernel: Kernel, rows: Sample, anchors: Sample, rank: int, control: Control
) -> Floats:
    """From each row to the anchor that is `rank`-th nearest, in feature space."""
    found = []
    for some in rows.chunks(CHUNK_VALUES // rank):
        step = control.part(some[0], len(some), len(rows))
        (spec,), (queries, table), _ = encode([kernel], rows.take(some), anchors)
        numbers, distances = np.empty((len(some), rank), np.int64), np.empty((len(some), rank))
        core.feature_neighbours(spec, queries, table, rank, numbers, distances, step)
        found.append(distances.max(axis=1))
    return np.concatenate(found)


def _as_two_samples(
    found: IndependenceResult,
    row_numbers: Array,
    in_x: Array,
    unmatched: tuple[int, ...],
    notes: list[str],
) -> TwoSampleResult:
    """The witness is Cov(k(row, ·), side | z), scaled to a difference of means."""
    sides = Embedding(Sample(np.array([[1.0], [0.0]]), ""), np.array([0.5, -0.5]), found.kernel_y)
    witness = found.witness.operator.adjoint(sides) * (0.5 / sides.norm() ** 2 / in_x.var())
    kept = found._rows[0]
    shared = {field.name: getattr(found, field.name) for field in fields(TestResult)}
    shared["notes"] = tuple(dict.fromkeys([*notes, *found.notes]))
    return TwoSampleResult(
        **shared,
        sizes=(int(in_x.sum()), int(np.sum(~in_x))),
        witness=witness,
        unmatched=(unmatched[0], unmatched[1]),
        _rows=replace(kept, name="x", origin=row_numbers[kept.row_numbers]),
        _from_x=int(in_x[kept.row_numbers].sum()),
    )
