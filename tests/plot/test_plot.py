import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import meanmap as mm
from helpers.reference import run_python


def test_null_distribution_shows_every_resample_and_the_observed_value(rng):
    result = mm.mmd_test(*rng.normal(size=(2, 30)), rng=0)
    ax = mm.plot.null_distribution(result)
    assert sum(bar.get_height() for bar in ax.patches) == 999
    assert ax.lines[0].get_xdata()[0] == result.statistic


def test_constant_data_can_be_drawn():
    result = mm.mmd_test([1.0] * 30, [1.0] * 30)
    assert sum(bar.get_height() for bar in mm.plot.null_distribution(result).patches) == 999
    assert_allclose(mm.plot.witness(result).lines[-1].get_ydata(), 0, atol=1e-15)


def test_the_curve_is_the_witness(rng):
    result = mm.mmd_test(rng.normal(size=80), rng.laplace(size=60), rng=0)
    grid, values = mm.plot.witness(result).lines[-1].get_data()
    assert_allclose(values, result.witness(grid))


def test_equal_weights_are_drawn_from_all_rows():
    dots = mm.plot.embedding(mm.embed(np.arange(8000.0), kernel=mm.Gaussian())).collections[0]
    quarters = np.histogram(dots.get_offsets()[:, 0], 4, (0, 8000))[0]
    assert_allclose(quarters, 500, atol=4 * np.sqrt(2000 * 3 / 16))


def test_names_stay_text(rng):
    names = [r"$\nonsense$", "cost in $ and $", "third"]
    x, y = (pd.DataFrame(rng.normal(size=(40, 3)), columns=names) for _ in range(2))
    result = mm.mmd_test(x, y, rng=0)
    ax = mm.plot.witness(result, columns=names[:2], labels=(r"$\a$", "_b"))
    ax.figure.savefig(io.BytesIO())
    assert [ax.get_xlabel(), ax.get_ylabel()] == names[:2]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"$\a$", "_b"]
    y[names[0]] *= np.where(np.arange(40) < 12, 1e4, 1)
    ax = mm.plot.witness(mm.mmd_test(x, y, rng=0))
    ax.figure.savefig(io.BytesIO())
    assert ax.get_xlabel() == names[0]
    with pytest.raises(ValueError, match="pass columns="):
        mm.plot.witness(result, columns=names)


def test_control_characters_are_escaped(rng):
    name, labels = "a\x1b[31m", ["b\x00", "c\x07"]
    x, y = (pd.DataFrame({name: rng.choice(labels, 40), "u": rng.random(40)}) for _ in range(2))
    for ax in (
        mm.plot.witness(mm.mmd_test(x, y, rng=0), columns=name, labels=labels),
        mm.plot.screening(mm.mmd_screen(x, y, rng=0)),
        mm.plot.distances(mm.ksample_test(dict(zip(labels, (x, y), strict=True)), rng=0)),
        mm.plot.relevance(mm.conditional_embedding(x, y.u, rng=0)),
    ):
        ax.figure.savefig(picture := io.BytesIO(), format="svg")
        assert ElementTree.fromstring(picture.getvalue()).tag.endswith("svg")
        assert b"\\x" in picture.getvalue()


def test_a_missing_matplotlib_is_explained():
    assert (
        "pip install" in run_python("import sys; sys.modules['matplotlib'] = None; mm.plot").stderr
    )


def test_dependence_and_screening_on_labels(rng):
    frame = pd.DataFrame({r"$\a$": rng.choice([r"$\b$", "c"], 80), "v": rng.normal(size=80)})
    result = mm.hsic_test(frame, frame["v"] ** 2, rng=0)
    ax = mm.plot.witness(result, columns=(r"$\a$", 0))
    ax.figure.savefig(io.BytesIO())
    assert {label.get_text() for label in ax.get_xticklabels()} == {r"$\b$", "c"}
    ax = mm.plot.screening(screened := mm.hsic_screen(frame, frame["v"] ** 2, rng=0))
    ax.figure.savefig(io.BytesIO())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["v", r"$\a$"]
    assert [bar.get_width() for bar in ax.patches] == sorted(screened.scores, reverse=True)


def test_the_surface_is_the_joint_witness(rng):
    x = rng.normal(size=100)
    result = mm.hsic_test(x, 5 * x**2, rng=0)
    mesh = mm.plot.witness(result).collections[0]
    corners = mesh.get_coordinates()
    centres = (corners[1:, 1:] + corners[:-1, :-1]).reshape(-1, 2) / 2
    assert_allclose(mesh.get_array().ravel(), result.witness(*centres.T), atol=1e-12)


def test_a_conditional_and_its_embedding(rng):
    x = rng.normal(size=300)
    c = mm.conditional_embedding(x, x + rng.normal(size=300), rng=0)
    ax = mm.plot.conditional(c, coverage=[0.8])
    grid, means = ax.lines[0].get_data()
    assert_allclose(means, c.mean(grid))
    assert_allclose(
        np.unique(ax.collections[1].get_paths()[0].vertices[:, 1]),
        np.unique(c.quantile([0.1, 0.9], grid)),
    )
    grid, values = mm.plot.embedding(c(0.5)).lines[0].get_data()
    assert_allclose(values, c(0.5)(grid))


def test_relevance_in_order_with_names_as_text(rng):
    x = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", r"$\oops$", "c"])
    c = mm.conditional_embedding(x, x.iloc[:, 1] + x.c / 2, rng=0)
    ax = mm.plot.relevance(c, count=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"$\oops$", "c"]
    assert [bar.get_width() for bar in ax.patches] == [1, c.relevance["c"]]
    ax.figure.savefig(io.BytesIO())


def test_distances_put_alike_samples_together(rng):
    shifts = {"a": 0, "$far$": 3, "b": 0, "near it": 3}
    result = mm.ksample_test({name: rng.normal(s, 1, 60) for name, s in shifts.items()}, rng=0)
    ax = mm.plot.distances(result, level=0.01)
    names = [label.get_text() for label in ax.get_xticklabels()]
    assert abs(names.index("a") - names.index("b")) == 1
    order = list(map(result.labels.index, names))
    assert np.array_equal(ax.images[0].get_array(), result.distances[np.ix_(order, order)])
    assert len(ax.collections[0].get_offsets()) == 8
    assert "q-values" in mm.plot.screening(result.pairs, control="fdr").get_title()
