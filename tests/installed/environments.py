"""Clean environments outside the checkout, and programs run in them."""

import os
import re
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
TUMOURS = Path(find_spec("sklearn").origin).parent / "datasets/data/breast_cancer.csv"


def run(*command, cwd=None, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=1800
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def the_wheel():
    (wheel,) = ROOT.glob("dist/*.whl")
    return wheel


class Environment:
    """A new virtual environment, with what one `pip install` puts in it."""

    def __init__(self, folder, *arguments, **variables):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin/python"
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        run(*pip, "install", "--no-compile", *arguments, cwd=folder, **variables)

    def test_real_data(self, *emulator):
        """The instruction set that ran the test."""
        program = [self.python, "-I", HERE / "real_data.py", TUMOURS]
        return run(*emulator, *program, cwd=self.folder, PATH=os.defpath).strip()

    def run_tutorial(self):
        """What its blocks of code print."""
        page = (ROOT / "docs/tutorial.md").read_text("utf-8")
        blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        ours = f"assert mm.__file__.startswith({str(self.folder)!r})"
        return self.run_borrowing("\n".join([*blocks, ours]), MPLBACKEND="agg")

    def run_borrowing(self, code, **variables):
        """Run code that also finds the developer's packages, after the environment's own."""
        packages = str(TUMOURS.parents[3])
        program = f"import sys; sys.path.append({packages!r})\n{code}"
        return run(self.python, "-c", program, cwd=self.folder, **variables)
