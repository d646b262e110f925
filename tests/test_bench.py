"""The benchmarks need peers that the tests lack, so nothing else would notice a stale import."""

import ast
from pathlib import Path

from bench.headline import headline

ROOT = Path(__file__).parents[1]


def test_the_benchmarks_import_only_what_exists():
    imports = [
        node
        for path in (ROOT / "bench").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(("meanmap", "tests"))
    ]
    assert imports
    for node in imports:
        exec(ast.unparse(node), {})


def test_the_readme_has_the_figures_of_the_races():
    assert headline() in (ROOT / "README.md").read_text("utf-8")
