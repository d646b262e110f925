"""Damaged arguments never crash or hang the core. `make test-sanitizers` sees stray accesses."""

import contextlib
import copy
import itertools
import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from meanmap._kernels.encoding import DOT, PRODUCT, SQUARED_EUCLIDEAN, SUPPLIED, Metric, Spec, leaf
from meanmap._native import core

EXAMPLES = int(os.environ.get("MEANMAP_FUZZ_EXAMPLES", "30"))
# pybind11 reports a failed cast as RuntimeError.
REFUSALS = (ValueError, TypeError, RuntimeError, MemoryError, TimeoutError)


class Impatient:
    """A control that stops whatever valid arguments have made long."""

    threads = 2

    def poll(self, done):
        raise TimeoutError


def values(*shape):
    return np.random.default_rng(0).uniform(0.1, 1, shape)


def ints(*numbers):
    return np.array(numbers, np.int64)


K = leaf(Metric(SQUARED_EUCLIDEAN, 0, (0, 1)), "matern", (1.5,), (1.0, 2.0))
DOTS = Spec(PRODUCT, parts=[leaf(Metric(DOT, 0), "polynomial", (2.0, 1.0, 1.0))] * 2)
LINEAR = leaf(Metric(DOT, 0, (0, 1)), "polynomial", (1.0, 1.0, 1.0))
TABLE = leaf(Metric(SUPPLIED, 0, supplied=np.eye(3)), "identity")
X, Y, PIVOTS = (values(6, 2),), (values(4, 2),), (values(3, 2),)
SPARSE = ((values(4), ints(0, 2, 1, 3), ints(0, 2, 2, 4), 4),)
SPLITS = ([(4, 2), (2, 1)], np.arange(6))
SHUFFLES = (np.arange(6), ints(0, 2, 4, 5, 6), ints(0, 2, 4))
BINS = ints(0, 1, 0, 1, 0, 1)
UNITS = (values(6, 3), values(6), values(6), values(6))
TRANSITION = (2, values(3, 2), values(2, 3))
MESSAGE = (TRANSITION, values(2, 2))
TEXTS = (np.array([1, 2, 1, 0, 2], np.uint32), ints(0, 3, 3, 5))
CHARTS = (ints(2, 1), ints(2, 8), values(2), values(3))
SCORING = (values(4, 2), 1.0, values(2), values(2), values(3, 1), ints(0, 1), values(6))
VARIABLES = (X, values(6, 2), (values(6, 2),), False), (Y, values(4, 2), (), True)
BITS = np.uint64([[7, 0]])
FORM = (values(6), values(4), values(6), values(4))

#: A valid call of each function, less its control. A suffix tells apart two calls of one.
CALLS = {
    "add_bin_sums": ([K], PIVOTS, X, BINS, 2, values(2, 3)),
    "add_cross_product": (values(4, 2), values(4, 3), 4, values(2, 3)),
    "add_curve_sums": (2, np.sort(values(2, 3)), values(2, 3, 2), *X, BINS, values(2, 4)),
    "add_pair_sums": (2, ints(0), ints(1), values(1), *X, BINS, values(2, 1)),
    "add_matrix_product": (values(2, 4), values(4, 3), 4, values(2, 3)),
    "bilinear_gradient": (K, *VARIABLES, [FORM, FORM], False),
    "bilinear_gradient within": (DOTS, VARIABLES[0], None, [FORM[:1] * 4], True),
    "block_errors": ([K, K], X, ints(2, 6), values(6, 2), 0.1, values(6, 2), True, values(6, 2)),
    "count_substrings": (*TEXTS, 1, 3, True),
    "count_words": (*TEXTS, np.array([0, 1, 1], np.uint8), True),
    "cover": (K, X, 3),
    "factor_gram": (K, X, 0.1, values(6, 6)),
    "factor_symmetric": (np.eye(3), 3),
    "feature_covariance": (K, PIVOTS, np.eye(3), X, values(6), values(3, 3)),
    "feature_neighbours": (K, Y, X, 2, np.zeros((4, 2), np.int64), values(4, 2)),
    "find_cells": (np.sort(values(2, 3)), 2, values(4, 2), np.zeros((4, 2), np.int64)),
    "gram": (K, X, Y, values(6, 4)),
    "gram precomputed": (TABLE, (ints(0, 2, 1)[:, None],), None, values(3, 3)),
    "gram sparse": (DOTS, SPARSE, None, values(3, 3)),
    "gram shifted": (leaf(Metric(DOT, 0, origin=(1.0, 2.0)), "identity"), X, Y, values(6, 4)),
    "gram_diagonal": (K, X),
    "gram_product": (K, X, Y, values(4, 2), 2, values(6, 2), False),
    "herd": (K, X, values(6), 3),
    "hsic": (K, DOTS, X, False),
    "hsic_feature_permutations": (values(6, 3), [1, 2], values(6, 2), [2], SHUFFLES, 3, 0),
    "hsic_permutations": ([K], [K, DOTS], X, SHUFFLES, 3, 0, True),
    "hsic_sign_flips": (values(6, 3), [1, 2], values(6, 2), np.arange(6) // 2, values(3, 2), 3, 0),
    "incomplete_cholesky": (K, X, 3, 0.0, False, 0, values(3, 6)),
    "inverse_diagonal": (np.eye(3), 3),
    "largest_contrasts": ([values(6, 1), values(6, 2)], values(3), (SPLITS[0], None), 3, 0),
    "leave_one_out": (values(6, 2), values(2), values(6, 3), values(2)),
    "make_cumulative": (values(2, 3), 3),
    "mmd2": (K, X, Y, 0, values(6), values(4), 1, False),
    "mmd2 blocks": (K, X, Y, 4, None, None, 2, True),
    "mmd2 linear": (LINEAR, X, Y, 1, None, None, 1, False),
    "mmd2_gradient": (K, *VARIABLES, 1, None, None, 1, False),
    "mmd2_variance_gradient": (K, (X, None, (), False), VARIABLES[1], True),
    "mmd2_estimate": (K, X, Y, False),
    "mmd2_feature_permutations": (values(6, 3), [1, 2], SPLITS, 3, 0),
    "mmd2_permutations": ([K], X, SPLITS, 3, 0),
    "mmd2_rounded_share": ([K], [(0.5, 1e-3, 1820)], [(X, BITS)], ints(3), 6, True),
    "mmd2_terms": (K, X, Y, False),
    "nearest_rows": (K, X, Y, 2),
    "pivot_features": (K, PIVOTS, np.eye(3), X, True, values(6, 3)),
    "positive_quantiles": (K, X, True, [0.5]),
    "project_mean": (K, PIVOTS, X, 1e-12),
    "propagate_field": (
        *(3, 1e-6, [(ints(0, 1), TRANSITION, TRANSITION)], values(2), values(2, 3), 1.0),
        *(values(1, 3), ints(0, 1), (3, 0.3, 1e-8), values(2, 3)),
    ),
    "propagate_tree": (
        [
            (3, 1e-6, False, [MESSAGE], -1, None, None, values(2, 3)),
            (3, 1e-6, True, [], 0, MESSAGE, MESSAGE, values(2, 3)),
        ],
        2,
    ),
    "ratio_losses": (values(6, 2), values(6, 3), 6, ints(3, 6), values(2)),
    "scan_changes": (values(6, 2), 6, 3, 0),
    "score_rows": (SCORING, 4, values(4, 3), np.array([[0, np.nan]] * 4), values(4, 6)),
    "shuffled_places": (9, 0, 2, ints(0, 0, 0)),
    "simulate_charts": (CHARTS, values(6, 3), 2, 3, 4, 0),
    "solve_rows": (np.eye(3), 3, False, values(2, 3)),
    "studentised_shuffles": (
        UNITS,
        values(6, 2),
        (np.arange(6), np.arange(7), ints(0, 4, 6)),
        3,
        0,
    ),
    "studentised_splits": (UNITS, (SPLITS[0], None), 3, 0),
    "add_trend_sums": (X, values(2), values(2), values(6), values(2, 6)),
    "add_trend_sums sparse": (SPARSE, values(4), values(4), values(3), values(4, 6)),
    "column_laws": (SPARSE, values(3), 2, 1e-3, (values(4, 1), None, ints(0, 0, 0, 0))),
    "dhsic_permutations": (values(2, 6, 6, 4), 2, 4, SHUFFLES, 3, 0),
    "exchange": (np.eye(4), values(4), 1, 2),
    "feature_laws": (values(6, 3), [1, 2], (values(6, 2), values(6), ints(0, 0, 0, 0, 1, 1))),
    "halve": (K, X, np.arange(6), 4, 0),
    "mmd2_pair_permutations": ([K], [], [Y, PIVOTS], [(0, 1, ([(7, 4)], None))], 3, 0),
    "mmd2_pair_permutations rounded": (
        [K],
        [(0.5, 1e-3, 910)],
        [(values(20, 2),)],
        [(0, 0, ([(4, 2), (18, 18), (18, 0)], None))],  # few splits, however many are asked for
        3,
        0,
    ),
    "watch": (CHARTS, values(4), values(6, 3), values(2, 3)),
    "bag_gram": (K, X, ints(0, 2, 6), Y, ints(0, 1, 4), values(2, 2), False),
    "bag_gram within": (DOTS, SPARSE, ints(0, 1, 3), None, None, values(2, 2), True),
    "bag_gram_diagonal": (K, X, ints(0, 2, 6), False),
    "draw_labels": (SPLITS, 6, 1, 4, 3, 0),
    "hsic_gradient": (K, DOTS, X, 0, False, [values(6, 2)]),
    "hsic_pile_permutations": ([(values(2, 3, 2, 2), 2)] * 2, [1, 2], [2], np.arange(8) % 2),
    "hsic_share": (K, DOTS, (0.5, 0.5), X, Y, False),
    "hsic_share within": (K, DOTS, (0.5, 0.5), X, None, True),
    "kernel_constants": ([K, DOTS], X),
    "mmd2_permutation_share": ([K], [0.5], [(X, BITS), (Y, BITS)], ints(3), 10),
    "mmd2_share": (
        K,
        [(X, False, 0, values(6), (6, 3.0, 7.0)), (Y, True, 0, None, (4, 4.0, 12.0))],
        *(0, 1, False),
    ),
    "mmd2_share blocks": (K, [(X, False, 2, None, (8, 8.0, 56.0))], 4, 2, True),
}
#: These are over too soon to take a control.
BRIEF_CALLS = {
    "are_small_and_finite": (*X, *Y, 64, 1000),
    "diagonalise": (np.eye(3), 3),
    "hsic_from_totals": ((1.0, 2.0, 3.0), (6.0,) * 25, (0.5, 0.5), False),
    "hsic_margins": (values(2, 6), values(2, 6)),
    "is_sortable": (K, X),
    "mass_of": (6, values(6)),
    "mmd2_from_shares": (values(2, 3), [1.0, 2.0], [0.5, 0.5], 6, False),
    "prepare": (K, 2),
}
CALLS |= BRIEF_CALLS


def call(name, arguments):
    control = () if name in BRIEF_CALLS else (Impatient(),)
    return getattr(core, name.split()[0])(*copy.deepcopy(arguments), *control)


def parts(value, path=()):
    """Everything that nested tuples and lists hold, with the way to it."""
    for i, part in enumerate(value if isinstance(value, (tuple, list)) else ()):
        yield (*path, i), part
        yield from parts(part, (*path, i))


def replaced(value, path, new):
    if not path:
        return new
    return tuple(replaced(v, path[1:], new) if i == path[0] else v for i, v in enumerate(value))


def near_misses(value):
    if isinstance(value, np.ndarray):
        shapes = [value[1:], value[:0], value[..., :0], value[::-1], value.T, np.tile(value, 2)]
        entries = [
            np.put(changed := value.copy(), at, np.array(new).astype(value.dtype)) or changed
            for at in ([0, -1] if value.size else [])
            for new in near_misses(value.item(at))[1:]
        ]
        return [None, value.astype(np.float32), *(np.array(s) for s in shapes), *entries]
    if isinstance(value, (tuple, list)):
        return [None, (), value[1:], (*value, *value)]
    if isinstance(value, float):
        return [None, 0.0, -1.0, 1e300, np.inf, np.nan]
    if isinstance(value, int):  # eight times 2**61 wraps round to zero
        near = [value - 1, value + 1, 2**61 + value] if abs(value) < 100 else []
        return [None, 0, -1, *near, 2**61, 2**63 - 1, -(2**63)]
    return [None, ""]


def test_every_function_that_can_refuse_has_a_call():
    functions = {name for name in dir(core) if callable(getattr(core, name)) and name[0] != "_"}
    assert functions - {name.split()[0] for name in CALLS} == {
        "all_finite",
        "build_info",
        "default_threads",
    }


@pytest.mark.parametrize("name", CALLS)
def test_each_single_damage(name):
    with contextlib.suppress(TimeoutError):
        call(name, CALLS[name])
    refused = 0
    for path, part in parts(CALLS[name]):
        for new in near_misses(part):
            try:
                call(name, replaced(CALLS[name], path, new))
            except REFUSALS:
                refused += 1
    assert refused > 0


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=EXAMPLES)
@given(st.randoms(use_true_random=True))
def test_several_damages(name, random):
    arguments = CALLS[name]
    for _ in range(random.randint(2, 3)):
        path, part = random.choice(list(parts(arguments)))
        with np.errstate(all="ignore"):
            arguments = replaced(arguments, path, random.choice(near_misses(part)[1:]))
    with contextlib.suppress(*REFUSALS):
        call(name, arguments)


SYMBOLS = st.sampled_from([0, 1, 1, 2, 0xD800, 0x10FFFF])
TEXT_LISTS = st.lists(st.lists(SYMBOLS, max_size=40).map(tuple), max_size=6)


def assert_counts(counter, texts, options, expected):
    symbols = np.array([symbol for text in texts for symbol in text], np.uint32)
    starts = np.cumsum([0, *map(len, texts)])
    control = Impatient()
    control.poll = lambda done: None
    *entries, width = counter(symbols, starts, *options, False, control)
    counts = csr_array(tuple(entries), shape=(len(texts), width))
    assert counts.has_canonical_format
    assert_allclose(
        (counts @ counts.T).toarray().ravel(),
        [sum(a[key] * b[key] for key in a) for a in expected for b in expected],
    )


@settings(max_examples=3 * EXAMPLES)
@given(TEXT_LISTS, st.integers(1, 6), st.sampled_from([0, 1, 5, 994]))
def test_substring_counts(texts, shortest, more):
    lengths = range(shortest, min(shortest + more, 40) + 1)
    expected = [
        Counter(t[i : i + n] for n in lengths for i in range(len(t) - n + 1)) for t in texts
    ]
    assert_counts(core.count_substrings, texts, (shortest, shortest + more), expected)


@settings(max_examples=3 * EXAMPLES)
@given(TEXT_LISTS, st.lists(st.booleans(), max_size=4))
def test_word_counts(texts, in_word):
    letters = set(np.flatnonzero(in_word))
    expected = [
        Counter(
            tuple(run) for is_word, run in itertools.groupby(t, letters.__contains__) if is_word
        )
        for t in texts
    ]
    assert_counts(core.count_words, texts, (np.array(in_word, np.uint8),), expected)
