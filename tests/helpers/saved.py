"""A small value of each kind that can be saved, and the answers that each gives.

`make freeze` runs this module, which writes a file for each kind that the current version of the
format has none of. Kept files are never rewritten: they stand for those that users hold.
"""

import copy
import datetime
import json
import uuid
import warnings
from dataclasses import fields, is_dataclass, replace
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import dask
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import meanmap as mm
from meanmap._saving.migrations import current_version
from meanmap.bp.contrast import Contrast
from meanmap.bp.summary import Neighbours, Summary

FOLDER = Path(__file__).parents[1] / "saved_files"

ROWS = np.array([[0.1, -0.4], [1.0, 0.3], [-0.7, 0.8]])
TABLE = pd.DataFrame(
    {
        "kind": ["b", "a", "c"],
        "size": [0.2, -0.3, 1.0],
        "day": pd.to_datetime(["2024-01-03", "2024-01-09", "2024-01-20"]),
    }
)
TEXTS = ["the red fox", "a red hen", "déjà vu"]
CHAIN = mm.bp.grid_edges((3,))
LABELS = [
    b"\x00\xff",
    datetime.date(2024, 2, 29),
    datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.UTC),
    datetime.time(1, 2),
    datetime.timedelta(-1, 2, 3),
    Decimal("0.10"),
    uuid.UUID(int=7),
    pd.Interval(0.5, 1),
    (1, "é", None),
    frozenset([True]),
    float("inf"),
    2**70,
]


def make_values():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 24, 2))
    y = np.sin(x) + 0.3 * noise
    table = pd.DataFrame(
        {
            "size": x[:, 0],
            "kind": np.array(list("abc"))[np.digitize(y[:, 0], [-0.3, 0.3])],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 30, 24), "D"),
        }
    )
    gaussian, few = mm.Gaussian(1.5), {"n_resamples": 19, "rng": 0}
    conditional = mm.conditional_embedding(x, y, rank=6, rng=0)
    with (
        dask.config.set(scheduler="synchronous"),
        patch.object(mm._regression.tuning, "_TUNED_ROWS", (12, 12)),
    ):
        compressed = mm.dask.conditional_embedding(x, y, kernel=gaussian, ridge=0.01, rank=5, rng=0)
    tree = mm.bp.learn_tree(
        {"x": x[:12], ("y", 1): y[:12, 0], 7: table["kind"][:12]},
        [("x", ("y", 1)), (("y", 1), 7)],
        ridge=0.01,
        rank=4,
        rng=0,
    )
    order, chain = np.argsort(x[:, 0]), mm.bp.grid_edges((24,))
    field = mm.bp.learn_field(table["kind"].iloc[order], y[order], chain, rng=0)
    pivoted = mm.bp.learn_field(
        x[order, 0],
        y[order],
        {"next": chain},
        kernels=(mm.Gaussian(4.0), mm.Linear()),
        directed="next",
        messages="qr",
        leaf="summary",
        states=4,
        ridge=0.01,
        message_exponent="degree",
        leaf_exponent=1,
        rng=0,
    )
    return {
        "learnt_conditional": _learnt_conditional(),
        **_learnt_graphs(),
        **_watchers(),
        **_other_tests(),
        "kernels": [
            mm.Gaussian([0.1, 3]) * mm.Laplace(2.0, "manhattan") + 0.3 * mm.Linear().on(1),
            mm.Matern(np.inf) + mm.InverseMultiquadric(2.0) + mm.RationalQuadratic(0.7),
            mm.Periodic(3.0) + mm.Hamming(1.0) + mm.Delta() + mm.Energy(1.5),
            mm.Polynomial(3, 0.5, 2.0) * mm.ExponentialDot(0.1),
        ],
        "text_kernel": mm.Spectrum(3, exact_length=True) + mm.BagOfWords(False, lowercase=False),
        "precomputed": mm.Precomputed(mm.gram(ROWS.astype(np.float32), kernel=gaussian)),
        "labels": LABELS,
        "estimate": mm.mmd2_estimate(x, y),
        "two_sample_test": mm.mmd_test(table[:12], table[12:], **few),
        "independence_test": mm.hsic_test(x, y, **few),
        "test_with_finding": mm.mmd_test(x, np.add(x, [9, 0]), n_resamples=99, rng=0),
        "screening": mm.hsic_screen(table, **few),
        "cholesky": mm.incomplete_cholesky(x, kernel=gaussian, rank=4, rng=0),
        "qr": mm.incomplete_qr(x, kernel=gaussian, rank=4, rng=0),
        "embedding": mm.embed(x.astype(np.float32), kernel=gaussian, weights=rng.uniform(size=24)),
        "sparse_embedding": mm.embed(sparse.csr_array(np.maximum(x, 0)), kernel=gaussian),
        "text_embedding": mm.embed(TEXTS[::2], kernel=mm.Spectrum(2)),
        "operator": mm.covariance_operator(x, y, kernel=gaussian, rank=4, rng=0),
        "conditional": conditional,
        "exact_conditional": mm.conditional_embedding(
            x[:9], y[:9], kernel=gaussian, ridge=0.1, rank=None, rng=0
        ),
        "reversed_conditional": conditional.reverse(
            mm.embed(ROWS, kernel=gaussian), form="original"
        ),
        "compressed_conditional": compressed,
        "tree": tree,
        "tree_beliefs": tree.infer({7: ["a", "c"]}),
        "field": field,
        "pivoted_field": pivoted,
        "field_beliefs": pivoted.infer(ROWS, CHAIN, known=([1], [0.5])),
    }


def _learnt_conditional():
    rng = np.random.default_rng(0)
    size, texts = rng.exponential(size=60) ** 2, [" ".join(rng.choice(TEXTS, 5)) for _ in range(60)]
    y = np.log(size) + [text.count("fox") for text in texts]
    size[:3] = np.nan
    x = pd.DataFrame({"size": size, "text": texts})
    return mm.conditional_embedding(x, y, rank=12, nan_policy="keep", rng=0)


def _learnt_graphs():
    rng, chain = np.random.default_rng(0), mm.bp.grid_edges((30,))
    hidden = np.sin(np.arange(30) / 3)
    field = mm.bp.learn_field(hidden, np.c_[hidden, hidden**2], chain, states=4, ridge=0.01, rng=0)
    # Parts that only far larger graphs would earn are put in by hand.
    rows = field._observed_support.x
    measure = Summary(rows.head(1), None, np.zeros(2), np.ones((2, 1)))
    links = {("edge", grade): field.links["edge"] for grade in range(3)}
    refinement = replace(
        field._refinement,
        predictor=Neighbours(mm.Gaussian(1.0), rows, hidden[:, None], 2),
        stiffnesses={key: 1.0 + key[1] for key in links},
    )
    contrast = Contrast(rows.head(1), measure, np.array([1.8]), links)
    field = replace(field, _contrast=contrast, _refinement=refinement, _power=0.8)
    words = sparse.csr_array(np.eye(20) + (rng.random((20, 20)) < 0.05))
    tree = mm.bp.learn_tree({"a": words, "b": words}, [("a", "b")], ridge=0.001, rng=0)
    beliefs = tree.infer({"a": words[:2]})["b"]
    return {
        "refined_field": field,
        "refined_beliefs": field.infer(ROWS / 2, CHAIN),
        "text_beliefs": replace(beliefs, _typical=[beliefs._typical[0][::26].copy()]),
    }


def _watchers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "kind": rng.choice(["a", "b", "c"], 200),
            "size": np.where(rng.random(200) < 0.1, np.nan, rng.integers(-2, 3, 200)),
            "day": pd.date_range("2024-01-01", periods=200, freq="144min", tz="Europe/Paris"),
        }
    )
    reference = mm.reference(table, time="day", period="day", rng=0)
    moved = table[:20].assign(size=9.0)
    history, monitor = reference.track(moved), reference.monitor(run_length=100)
    alarms = monitor.update(moved[:11])
    monitor.update(table[:3])
    x, z = rng.normal(size=(2, 2, 20))
    return {
        "history": history,
        "monitor": monitor,
        "alarms_and_segments": [alarms[0], reference.compare(moved).segments()[0]],
        "change_points": mm.change_points(np.r_[x[0], x[1] + 5], rng=0),
        "test_given_a_context": mm.mmd_test(*x, given=tuple(z), n_resamples=19, rng=0),
    }


def _other_tests():
    x, y, z = np.random.default_rng(0).normal(size=(3, 12, 2))
    few = {"n_resamples": 19, "rng": 0}
    return {
        "screening_by_moments": mm.mmd_screen(x, y + 2, method="moments"),
        "k_sample_test": mm.ksample_test({"x": x, "y": y, 3: z + 1}, control="x", **few),
        "relative_test": mm.relative_mmd_test(x, y, z + 1),
        "joint_test": mm.joint_independence_test([x, y, z], **few),
        "goodness_of_fit_test": mm.ksd_test(x, score=-x, **few),
    }


def _beliefs(beliefs):
    return [beliefs.mean(), beliefs.std(), beliefs.mode(), beliefs.outside, beliefs[1].weights]


def _test(result):
    return [*result, result.null_distribution, result.method, result.columns, result.notes]


def _conditional(c):
    return [c.mean(ROWS), c(ROWS[0])(ROWS), c.expect(np.cos, ROWS), c.outside(9 * ROWS), c.ridge]


QUESTIONS = {
    "kernels": lambda kernels: [mm.gram(ROWS, kernel=kernel) for kernel in kernels],
    "text_kernel": lambda kernel: mm.gram(TEXTS, kernel=kernel),
    "precomputed": lambda kernel: mm.gram([2, 0], kernel=kernel),
    "labels": lambda labels: labels == LABELS,
    "estimate": lambda e: [e.value, e.standard_error, e.sizes, e.kernel.bandwidth],
    "two_sample_test": lambda r: [_test(r), r.witness(TABLE), r.typical_rows(2)],
    "test_with_finding": lambda r: [_test(r), vars(r.finding), r.typical_rows(2)],
    "independence_test": lambda r: [_test(r), r.witness.grid(ROWS, ROWS), r.witness.norm()],
    "test_given_a_context": lambda r: [_test(r), r.witness([0, 1]), r.unmatched],
    "history": lambda h: [h.to_dict(), h[0].reference.compare(TABLE).mmd2, h[0].reference.columns],
    "monitor": lambda m: [
        m.rows,
        [alarm.row for alarm in copy.copy(m).update(pd.concat([TABLE.assign(kind="z")] * 4))],
    ],
    "alarms_and_segments": lambda found: [own.to_dict() for own in found],
    "change_points": lambda c: [c.indices, c.pvalues, c.size],
    "screening_by_moments": lambda s: [s.to_dict(extended=True), s.method],
    "k_sample_test": lambda r: [_test(r), r.distances, r.pairs.to_dict(), r.control, r.sizes],
    "relative_test": lambda r: [_test(r), r.mmd2, r.standard_error, r.sizes],
    "joint_test": lambda r: [_test(r), r.labels, list(map(repr, r.kernels)), r.size],
    "goodness_of_fit_test": lambda r: [_test(r), repr(r.kernel), r.size],
    "screening": lambda s: s.to_dict(),
    "cholesky": lambda f: [f.factor, f.pivots, f.trace_error, f.transform(ROWS)],
    "qr": lambda f: [f.r, f.q_weights, f.stopped_by, f.weights(ROWS)],
    "embedding": lambda p: [p(ROWS), p.norm(), p.mean(), p.confidence_radius(), p.points],
    "sparse_embedding": lambda p: [p(ROWS), p.norm(), p.mean()],
    "text_embedding": lambda p: [p(TEXTS), p.probabilities()],
    "operator": lambda c: [c.norm(), c(mm.embed(ROWS, kernel=c.kernel))(ROWS)],
    "conditional": _conditional,
    "learnt_conditional": lambda c: [
        c.mean({"size": [0.5, np.nan], "text": TEXTS[:2]}),
        mm.gram(pd.DataFrame({"size": [0.1, 1, 5], "text": TEXTS}), kernel=c.kernel),
    ],
    "exact_conditional": lambda c: [_conditional(c), c.quantile(0.4, ROWS, column=0)],
    "reversed_conditional": _conditional,
    "compressed_conditional": lambda c: [_conditional(c), c.quantile(0.4, ROWS, column=1), c.notes],
    "tree": lambda t: [
        _beliefs(t.infer({7: ["a", "b"]})["x"]),
        t.infer({"x": ROWS})[7].probabilities(),
    ],
    "tree_beliefs": lambda b: [_beliefs(b["x"]), b["y", 1].score([0, 1])],
    "field": lambda f: f.infer(ROWS, CHAIN, known=([0], ["a"])).probabilities(),
    "pivoted_field": lambda f: _beliefs(f.infer(ROWS, [*CHAIN, (2, 0)])),
    "refined_field": lambda f: [_beliefs(f.infer(ROWS / 2, CHAIN))[:4], f.notes],
    "refined_beliefs": lambda b: [_beliefs(b)[:4], b.quantile(0.9)],
    "text_beliefs": lambda b: b.score(sparse.csr_array(np.eye(3, 20))),
    "field_beliefs": lambda b: [
        _beliefs(b),
        b.quantile(0.4),
        b.score([0, 1]),
        b.convergence.sweeps,
    ],
}
KINDS = list(QUESTIONS)


def answers(kind, value, questions=QUESTIONS):
    """A flat list of numbers and strings."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*far outside the training data")
        return list(_flattened(questions[kind](value)))


def _flattened(value):
    if isinstance(value, (np.ndarray, np.generic)):
        yield from _flattened(value.tolist())
    elif isinstance(value, (list, tuple, dict)):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _flattened(item)
    else:
        yield value


def near(answers, error):
    return [pytest.approx(a, error, error) if isinstance(a, float) else a for a in answers]


def assert_same_bits(found, expected):
    assert type(found) is type(expected.item() if isinstance(expected, np.generic) else expected)
    if sparse.issparse(expected):
        assert_same_bits(*([m.shape, m.data, m.indices, m.indptr] for m in (found, expected)))
    elif isinstance(expected, np.ndarray) and expected.dtype != object:
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tobytes() == expected.tobytes()
    elif isinstance(expected, mm.JointWitness):
        assert_same_bits(found.operator, expected.operator)
    elif is_dataclass(expected):
        for name in {field.name for field in fields(expected)} - {"_kept"}:
            assert_same_bits(getattr(found, name), getattr(expected, name))
    elif isinstance(expected, dict):
        assert_same_bits(list(found.items()), list(expected.items()))
    elif isinstance(expected, (list, tuple, np.ndarray)):
        for one, other in zip(found, expected, strict=True):
            assert_same_bits(one, other)
    else:
        assert found == expected


def kept_answers(folder):
    files = sorted(folder.glob("*.json"))
    return {kind: found for file in files for kind, found in json.loads(file.read_text()).items()}


if __name__ == "__main__":
    folder = FOLDER / str(current_version())
    folder.mkdir(exist_ok=True)
    for kind, value in make_values().items():
        if kind not in kept_answers(folder):
            mm.save(value, folder / f"{kind}.meanmap")
            (folder / f"{kind}.json").write_text(json.dumps({kind: answers(kind, value)}) + "\n")
