"""The larger calls from many Python threads, at any thread count, and in a forked child."""

import copy
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from helpers.reference import run_python

#: Wide enough for the norm expansion, and long enough to run in parallel.
X, NOISE, Z = np.random.default_rng(0).normal(size=(3, 400, 5))
Y = np.sin(X) + NOISE / 2
TABLE = pd.DataFrame({"size": np.where(X[:, 0] > 1.5, np.nan, X[:, 0]), "kind": Y[:, 1] > 0})
CHAIN = mm.bp.grid_edges((400,))
FEW = {"n_resamples": 39, "rng": 0}


def conditional():
    model = mm.conditional_embedding(X[:200, :2], Y[:200, 0], rng=0)
    return model.quantile(0.2, Z[:9, :2] / 2), model.sample(3, Z[:9, :2] / 2, 0), model.relevance


def field():
    hidden = np.sin(np.arange(400) / 9)
    observed = hidden[:, None] + NOISE[:, :2]
    return mm.bp.learn_field(hidden, observed, CHAIN, states=8, rng=0).infer(observed, CHAIN).mean()


def monitor():
    own = mm.reference(X, rng=0).monitor(run_length=100)
    return own._charts.thresholds, [alarm.to_dict() for alarm in own.update(Z[:50] + 1)]


CALLS = {
    "default mmd_test": lambda: mm.mmd_test(X, Y, **FEW).null_distribution,
    "default hsic_test": lambda: mm.hsic_test(X, Y, **FEW).null_distribution,
    "gaps": lambda: mm.mmd_test(TABLE[:200], TABLE[200:], nan_policy="keep", **FEW).statistic,
    "context": lambda: (
        mm.mmd_test(X[:80], Y[:80], given=(Z[:80, 0], Z[80:160, 0]), **FEW).statistic
    ),
    "moments": lambda: mm.hsic_screen(X, Y[:, 0], method="moments", rng=0).pvalues,
    "ksample_test": lambda: mm.ksample_test([X, Y, Z], **FEW).null_distribution,
    "relative_mmd_test": lambda: mm.relative_mmd_test(X, Y, Z, rng=0).pvalue,
    "joint": lambda: mm.joint_independence_test([X, Y, Z], **FEW).null_distribution,
    "ksd_test": lambda: mm.ksd_test(X, score=-X, **FEW).null_distribution,
    "thin": lambda: mm.thin(X, 30, rng=0),
    "change_points": lambda: mm.change_points(np.r_[X, Z + 1], **FEW).to_dict(),
    "compare": lambda: mm.reference(X, rng=0).compare(Y, n_resamples=39).to_dict(),
    "monitor": monitor,
    "conditional": conditional,
    "field": field,
}


def bits(call, threads):
    with mm.threads(threads):
        return pickle.dumps(call())


def assert_same_from_threads(call):
    with ThreadPoolExecutor(3) as pool:
        together = set(pool.map(bits, [call] * 3, [1, 2, 5]))
    assert together == {bits(call, 1)}


@pytest.mark.parametrize("name", CALLS)
def test_same_bits_from_python_threads_at_any_thread_count(name):
    assert_same_from_threads(CALLS[name])


def test_trained_kernels_share_no_generator():
    assert_same_from_threads(
        lambda: mm.torch.deep_kernel_test(X[:80], Y[:80], steps=20, **FEW).null_distribution
    )


def test_threads_share_a_reference():
    batches = np.split(Y, 4)
    alone, shared = (mm.reference(X, period=20, rng=0) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda batch: shared.track(batch).to_dict(), batches))
    assert found == [alone.track(batch).to_dict() for batch in batches]


def test_threads_fill_the_caches_of_one_model_alike():
    def ask(model):
        return model.quantile([0.1, 0.9], Z[:9, 0] / 2).tolist(), model.relevance

    shared = mm.conditional_embedding(X[:200, 0], Y[:200, 0], rng=0)
    expected = ask(copy.deepcopy(shared))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ask, [shared] * 3)) == [expected] * 3


def test_copies_of_a_monitor_go_their_own_ways_in_threads():
    def watch(shift):
        own = copy.copy(first)
        return [alarm for rows in np.split(Z + shift, 40) for alarm in own.update(rows)]

    first, shifts = mm.reference(X, rng=0).monitor(run_length=100), [0, 0.5, 1, 2]
    first.update(Y[:5])
    expected = list(map(watch, shifts))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(watch, shifts)) == expected
    assert expected[-1]
    assert first.rows == 5


def test_each_thread_keeps_its_own_notes():
    def notes(lost):
        x = np.where(np.arange(400)[:, None] < lost, np.nan, X)
        return mm.hsic_test(x, Z, kernel=mm.Gaussian(), nan_policy="omit", **FEW).notes

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(notes, range(1, 9)))
    assert found == [
        (f"Rows omitted whole for their missing values: {lost} of x.",) for lost in range(1, 9)
    ]


def differing_in_a_child():
    """The parent's OpenMP threads, which do not survive a fork, have run by then."""
    expected = {name: bits(call, 2) for name, call in CALLS.items()}
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.map(bits_of, CALLS)
    return [name for name, own in zip(CALLS, found, strict=True) if own != expected[name]]


def bits_of(name):
    return bits(CALLS[name], 2)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_gives_its_parent_s_bits():
    done = run_python(f"""
        import sys
        sys.path[:0] = {sys.path!r}
        from test_processes import differing_in_a_child
        print(differing_in_a_child())
    """, timeout=120)  # fmt: skip
    assert done.stdout == "[]\n", done.stderr
