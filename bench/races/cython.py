"""The cost of a call from Cython, beside that of one from Python."""

import importlib
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import meanmap as mm

from ..suite.common import normal
from ..timing import Row, best_times, equal, seconds

EXAMPLE = Path(__file__).parents[2] / "examples/cython/windows.pyx"


def compiled_example():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", EXAMPLE.name]
        shutil.copy(EXAMPLE, folder)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        sys.path.append(folder)
        return importlib.import_module(EXAMPLE.stem)


def python_scores(series, width, kernel):
    return [
        mm.mmd2(series[t : t + width], series[t + width : t + 2 * width], kernel=kernel)
        for t in range(len(series) - 2 * width + 1)
    ]


def race_windows(calls=20_000):
    compiled_scores = compiled_example().change_scores
    for width in (8, 32, 128):
        series, _, kernel = normal(calls + 2 * width - 1, 4)
        arguments = series, width, kernel
        times, scores = best_times(
            {
                "prange": partial(compiled_scores, *arguments),
                "loop": partial(python_scores, *arguments),
            }
        )
        equal(scores["prange"], scores["loop"])
        yield Row(
            f"Cython `mmd2` in `prange`, {width} rows a side, d = 4: each of {calls:,} calls",
            seconds(times["prange"] / calls),
            "`mm.mmd2` in a Python loop",
            seconds(times["loop"] / calls),
            f"{times['loop'] / times['prange']:.3g}×",
        )
