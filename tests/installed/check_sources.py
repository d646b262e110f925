"""Installs that compile, each in pip's own isolated build, for `make test-sources`."""

import os
import sys

from environments import ROOT, Environment, run

# The wheel has every instruction set. One, unoptimised, shows that nothing is missing.
SETTINGS = [
    "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0",
    "-Cbuild-dir=build/one",
    "-Ccmake.define.MEANMAP_ISA=baseline",
    f"-Ccmake.define.MEANMAP_WERROR={'ON' if os.environ.get('CI') else 'OFF'}",
]


def test_sdist(tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (sdist,) = tmp_path.glob("*.tar.gz")
    assert sdist.stat().st_size < 5e6
    installed = Environment(tmp_path / "env", *SETTINGS, sdist)
    assert installed.test_real_data() == "baseline"


def test_git_url(tmp_path):
    """It installs the last commit, whatever has changed since."""
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    installed = Environment(tmp_path, *SETTINGS, f"git+{ROOT.as_uri()}@{commit}")
    assert installed.test_real_data() == "baseline"
    assert "The samples differ" in installed.run_tutorial()
