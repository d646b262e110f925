"""Bars move through every repeated step of a long call. Nothing here depends on a clock."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import meanmap as mm
from meanmap import _runtime
from meanmap._hypothesis import driver
from meanmap._hypothesis.designs import Shuffles
from meanmap._hypothesis.two_sample import all_pairs, columns
from meanmap._kernels import encode
from meanmap._monitoring import cells, comparison, stretches
from meanmap._native import core
from meanmap._regression.tuning import Tuner
from meanmap._samples import Sample
from meanmap.bp.tree_fitting.edges import Edges

UNIT = mm.Gaussian(1.0)

#: A call on rows x and y, and a step that it repeats.
REPEATED = {
    "batches of splits": (
        lambda x, y: mm.mmd_test(x[:20], y[:20], kernel=UNIT, n_resamples=50_000),
        (core, "mmd2_permutation_share"),
    ),
    "batches of a pair's splits": (
        lambda x, y: mm.ksample_test([x[:20], y[:20]], kernel=UNIT, n_resamples=50_000),
        (core, "mmd2_permutation_share"),
    ),
    "a screen's bases": (mm.mmd_screen, (columns, "_basis")),
    "a screen's features": (mm.hsic_screen, (core, "incomplete_cholesky")),
    "tuning": (
        lambda x, y: mm.conditional_embedding(x, np.sin(x), kernel=mm.Laplace(), rng=0),
        (Tuner, "attempt"),
    ),
    "a reference's cells": (lambda x, y: mm.reference(x), (cells, "_cuts")),
    "a history's tests": (
        lambda x, y: mm.reference(x).track(y, period=150, n_resamples=19).to_dict(),
        (comparison, "among_rows"),
    ),
    "scans": (lambda x, y: mm.change_points(np.r_[x, y + 3], rng=0), (stretches, "_scan")),
    "a tree's variables": (
        lambda x, y: mm.bp.learn_tree(dict(enumerate(x[:50].T)), [(0, 1), (1, 2), (2, 3)]),
        (Edges, "_variable"),
    ),
}


@pytest.fixture
def reports(monkeypatch):
    """What each bar was told, by its label."""
    told = {}
    monkeypatch.setattr(
        _runtime._Bar, "show", lambda bar, done: told.setdefault(bar._label, []).append(done)
    )
    return told


@pytest.mark.parametrize(("call", "step"), REPEATED.values(), ids=REPEATED)
def test_the_bar_moves_between_repeats(call, step, reports, monkeypatch, rng):
    original, seen = getattr(*step), []

    def watched(*arguments, **keywords):
        seen.append(sum(np.sum(np.diff(own) > 0) for label, own in reports.items() if label))
        return original(*arguments, **keywords)

    monkeypatch.setattr(*step, watched)
    call(*rng.normal(size=(2, 450, 4)))
    assert len(set(seen)) >= max(0.6 * len(seen), 3)


def test_a_test_s_bar_spans_its_kernels_and_its_verdict(reports, monkeypatch, rng):
    before = {}

    def watch(name):
        original = getattr(driver, name)

        def watched(*arguments):
            before[name] = max(reports["mmd_test"])
            return original(*arguments)

        monkeypatch.setattr(driver, name, watched)

    watch("_with_circularity")
    watch("judge")
    mm.mmd_test(*rng.normal(size=(2, 30, 2)))
    assert 0 < before["_with_circularity"] < before["judge"] < max(reports["mmd_test"]) <= 1


@pytest.mark.parametrize("rows", [20, 320], ids=["floats", "rounded"])
def test_batches_of_splits_give_the_same_statistics(rows, rng, monkeypatch):
    x, y = rng.normal(size=(2, rows, 2))
    whole = mm.mmd_test(x, y, rng=0)
    monkeypatch.setattr(all_pairs, "SPLITS_AT_ONCE", 300)
    assert_allclose(mm.mmd_test(x, y, rng=0).null_distribution, whole.null_distribution)


def test_batches_of_contrasts_against_the_plain_scores(rng):
    scores, splits = rng.normal(size=(40, 3)), ([(40, 15)], None)
    control = _runtime.Control()
    largest, _, _ = core.largest_contrasts([scores], np.zeros(3), splits, 20_000, 1, control)
    bits, _, _ = core.draw_labels(splits, 40, 0, 40, 20_000, 1, control)
    marks = np.unpackbits(bits.view(np.uint8), bitorder="little").reshape(20_001, -1)[:, :40]
    sums = marks @ ((scores - scores.mean(axis=0)) / scores.std(axis=0))
    assert_allclose(largest, np.max(sums**2, axis=1) / (2 * 15 * 25 / 39), atol=0.03)


def test_batches_of_permutations_against_the_features(rng):
    x, y = (own - own.mean(axis=0) for own in rng.normal(size=(2, 30, 2)))
    of_x = encode([mm.Linear()], Sample(x, "x"))
    specs, (tables,), _ = encode([mm.Linear()], Sample(y, "y"), after=of_x)
    draws = Shuffles.of_rows(30).arrays, 9000, 1
    found = core.hsic_permutations(specs[:1], specs[1:], tables, *draws, False, _runtime.Control())
    expected = core.hsic_feature_permutations(x, [2], y, [2], *draws, _runtime.Control())
    assert_allclose(found[0], expected[0], atol=1e-12)


def test_steps_with_no_bar_of_their_own_redraw_that_of_the_call(reports):
    with _runtime.Control("outer", True) as control:
        control.poll(0.25)
        _runtime.Control().poll(0.9)
    _runtime.Control().poll(0.9)
    assert reports == {"outer": [0.25] * 3}


def test_the_bar_is_drawn_while_texts_are_counted(reports, monkeypatch):
    count, drawn = core.count_substrings, []

    def watched(*arguments):
        drawn.append(list(reports))
        return count(*arguments)

    monkeypatch.setattr(core, "count_substrings", watched)
    mm.gram(["abc", "abd"], kernel=mm.Spectrum(2))
    assert drawn[0] == ["gram"]
