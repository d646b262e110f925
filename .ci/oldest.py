"""Print each requirement of the package, its extras and its build, pinned to its lower bound."""

import tomllib
from itertools import chain
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
project = settings["project"]
for requirement in chain(
    settings["build-system"]["requires"],
    project["dependencies"],
    *project["optional-dependencies"].values(),
):
    print(requirement.replace(">=", "=="))
