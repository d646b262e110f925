"""Every public name is documented, and every example runs."""

import doctest
import re
import runpy
import sys
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.preprocessing import normalize

import meanmap as mm
from examples.critics import autoencoder, digits, nuisance, ring, trained_test
from promises import PUBLIC

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])
#: A block of Python, and the block of its output if one follows.
SNIPPET = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name):
    assert "Examples\n" in PUBLIC[name].__doc__
    runner = doctest.DocTestRunner(optionflags=LOOSELY)
    for examples in doctest.DocTestFinder().find(PUBLIC[name], name, globs={"mm": mm, "np": np}):
        runner.run(examples)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in SNIPPET.findall(page.read_text("utf-8")):
        exec(code, names)
        printed = capsys.readouterr().out
        assert not shown or doctest.OutputChecker().check_output(shown, printed, LOOSELY), printed
    plt.close("all")


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_call_answers_a_question():
    named = re.findall(r"`([\w.]+)", prose(ROOT / "docs" / "choosing.md"))
    calls = {
        name.removeprefix("meanmap.")
        for name, value in PUBLIC.items()
        if not isinstance(value, type)
        or mm.Kernel in value.__mro__[1:]
        or name.split(".")[1] in ("learn", "torch")
    }
    assert calls - set(named) == set()


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   ~(\S+)$", (ROOT / "docs" / "api.rst").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(PUBLIC)


class TestImageScores:
    """The manual's own lines for KID and CMMD, against their published formulas."""

    @pytest.fixture
    def scores(self):
        text = (ROOT / "docs" / "torch.md").read_text("utf-8")
        lines = "\n".join(re.findall(r"^(?:kid|cmmd) = .*", text, re.MULTILINE))

        def of(x, y):
            names = {"mm": mm, "real": x, "fake": y, "real_clip": x, "fake_clip": y}
            exec(lines, names)
            return names["kid"], names["cmmd"]

        return of

    def test_formulas(self, scores, rng):
        x, y = normalize(rng.normal(size=(12, 64))), normalize(rng.normal(0.3, 1, (9, 64)))
        xx, yy = (polynomial_kernel(z)[np.triu_indices(len(z), 1)].mean() for z in (x, y))
        kid = xx + yy - 2 * polynomial_kernel(x, y).mean()
        xx, yy, xy = (rbf_kernel(*z, gamma=1 / 200).mean() for z in ([x], [y], [x, y]))
        assert scores(x, y) == pytest.approx((kid, 1000 * (xx + yy - 2 * xy)), rel=1e-9)

    def test_small_sets(self, scores, rng):
        """KID's mean over all subsets is its whole value, and CMMD has the bias that is stated."""
        x, y = rng.normal(size=(2, 4, 8))
        subsets = [list(rows) for rows in combinations(range(4), 2)]
        kids = [scores(x[a], y[b])[0] for a in subsets for b in subsets]
        assert np.mean(kids) == pytest.approx(scores(x, y)[0])
        null = [scores(*map(normalize, rng.normal(size=(2, 40, 64))))[1] for _ in range(100)]
        assert np.mean(null) == pytest.approx(0.5, abs=4 * np.std(null) / 10)


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments or [tmp_path])])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def errors_in(output):
    return [float(value) for value in re.findall(r"RMSE (\S+)", output)]


def test_demo(example, tmp_path):
    assert "The samples differ" in example("demo.py")
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_overview(example, tmp_path):
    example("overview.py")
    assert (tmp_path / "overview.png").exists()


def test_large_files(example):
    assert "lowrank" in example("large_files.py", 50_000)


def test_causal_graph(example):
    edges = example("causal_graph.py").splitlines()
    assert sorted(edges) == ["rain --> wet", "sprinkler --> wet", "wet --> slippery"]


def test_filtering(example):
    linear, kalman, nonlinear, fitted_kalman, _ = errors_in(example("filtering.py"))
    assert linear < 1.15 * kalman
    assert nonlinear < fitted_kalman


def test_simulator(example):
    ours, *rejection, ignored, updated = errors_in(example("simulator.py"))
    assert ours < min(rejection)
    assert updated < ignored


def test_moment_matching(example, tmp_path):
    def scores(steps):
        output = example("moment_matching.py", tmp_path, steps)
        return np.array(re.findall(r"MMD² (\S+)", output), float)

    (real, _, *untrained), (*_, on_pixels, on_features) = scores(4), scores(80)
    assert abs(real) < 0.005
    assert max(on_pixels, on_features) < min(untrained) / 2
    assert (tmp_path / "moment_matching.png").exists()


def test_retrieval(example, data, tmp_path):
    output = example("retrieval.py", data, tmp_path)
    english, _, four, _, _, through = map(float, re.findall(r"\d\.\d+", output))
    assert english >= 0.88
    assert four >= 0.95
    assert through >= 0.8


@pytest.fixture
def _letter_pairs(monkeypatch):
    """Their counts stand in for the network."""
    counts = HashingVectorizer(analyzer="char", ngram_range=(2, 2), n_features=384)
    model = SimpleNamespace(encode=lambda texts: counts.transform(texts).toarray())
    module = SimpleNamespace(SentenceTransformer=lambda name: model)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)


@pytest.mark.usefixtures("_letter_pairs")
def test_sentence_stream(example, data):
    row, start = map(int, re.search(r"row (\d+).* row (\d+)", example("stream.py", data)).groups())
    assert 950 < start <= row < 1300


def test_flights(example, data, tmp_path):
    printed = example("flights.py", data, tmp_path)
    assert re.match(r"[2-8] of 60 periods differ .* most of all 2013-02-0[89]", printed)
    assert "carrier = EV and origin = EWR" in printed.splitlines()[-1]
    assert "2013-02-08" in (tmp_path / "flights.html").read_text("utf-8")


@pytest.mark.usefixtures("_letter_pairs")
def test_sentences(example, data, tmp_path):
    printed = example("sentences.py", data, tmp_path)
    assert "The samples differ" in printed
    table = pd.read_csv(data / "europarl/segments.tsv", sep="\t", quoting=3, keep_default_na=False)
    for line in printed.splitlines()[-5:]:
        assert table.de.str.startswith(line[5:]).any()
    assert (tmp_path / "sentences.png").exists()


def test_citations(example, data, tmp_path):
    assert float(example("citations.py", data, tmp_path).split()[-1]) >= 0.79


class TestCritics:
    """One short run of each. The manual has the figures of whole ones."""

    @pytest.fixture(autouse=True)
    def _in_this_process(self):
        with parallel_config("sequential"):
            yield
        plt.close("all")

    def cells(self, example, *arguments):
        text, _ = example.report([0], *arguments)
        rows = [line.strip("| ").split(" | ") for line in text.splitlines()[2:]]
        return {name: [float(cell.split()[0]) for cell in cells] for name, *cells in rows}

    def test_digits(self):
        untrained, trained = (self.cells(digits, steps) for steps in (4, 60))
        assert abs(trained.pop("training digits")[0]) < 0.15
        assert all(trained[name][1] < untrained[name][1] / 2 for name in trained)

    def test_ring(self):
        shares = self.cells(ring, 500)
        assert shares.pop("the ring")[1] == pytest.approx(1 - np.exp(-4.5), abs=0.005)
        assert all(emptiest > 0 for emptiest, _ in shares.values())

    def test_autoencoder(self):
        found = self.cells(autoencoder, 300)
        assert found["WAE-MMD"][1] < 1.5
        assert found["plain"][2] == 0.001

    def test_nuisance(self):
        found = self.cells(nuisance, 300)
        assert found["with HSIC"][0] > 0.9
        assert found["with HSIC"][1] < 0.6 < found["plain"][1]

    def test_trained_test(self):
        assert self.cells(trained_test, 4, 1)["real against generated digits, 300"] == [1, 1]
