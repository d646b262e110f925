"""alibi-detect as a peer. It needs NumPy 1, so its `jobs` run in an environment of their own."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

PYTHON = Path(__file__).parents[2] / "build" / "alibi" / "bin" / "python"


def ask(job, *arrays):
    if not PYTHON.exists():
        raise FileNotFoundError("alibi-detect is not installed: run make build/alibi/ready")
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *arrays)
        printed = subprocess.check_output(
            [PYTHON, "-P", Path(__file__).with_name("jobs.py"), job, file.name]
        )
    return json.loads(printed.splitlines()[-1])
