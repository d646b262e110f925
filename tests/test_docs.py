"""Every public name is documented, and every example runs."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import meanmap as mm

ROOT = Path(__file__).parents[1]
MODULES = (mm, mm.bp, mm.dask, mm.learn, mm.plot, mm.torch)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
}


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name):
    assert "Examples\n" in PUBLIC[name].__doc__
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for examples in doctest.DocTestFinder().find(PUBLIC[name], name, globs={"mm": mm, "np": np}):
        runner.run(examples)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_snippets_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for target in re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"(?s)```.*?```", "", text)):
        assert (page.parent / target).exists(), target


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


def test_large_files(example):
    assert "lowrank" in example("large_files.py", 50_000)


def test_filtering(example):
    linear, kalman, nonlinear, fitted_kalman, _ = errors_in(example("filtering.py"))
    assert linear < 1.15 * kalman
    assert nonlinear < fitted_kalman


def test_simulator(example):
    ours, *rejection, ignored, updated = errors_in(example("simulator.py"))
    assert ours < min(rejection)
    assert updated < ignored
