"""The command, run in this process, which spares each test an interpreter's start."""

import json
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meanmap.cli import commands, main, parser


class Done(NamedTuple):
    status: int
    out: str
    err: str


class Shell:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, command, *more):
        return Done(main([*shlex.split(command), *map(str, more)]), *self._capsys.readouterr())

    def json(self, command, *more):
        done = self.run(command, *more, "--json", "--seed=1", "--resamples=99")
        assert (done.status, done.err) == (0, "")
        return json.loads(done.out)

    def mistake(self, command, *more):
        done = self.run(command, *more)
        assert (done.status, done.out) == (2, "")
        (line,) = done.err.splitlines()
        return line


def write(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def rows_of(*arguments):
    options = parser().parse_args(["compare", *arguments, "--threads=1"])
    return commands._read(options, {"compared": options.columns})


def values_of(*arguments):
    return np.asarray(rows_of(*arguments).samples[0].export()).tolist()


def column(cells, *options, delimiter=";"):
    lines = [f"v{delimiter}w", *(f'"{cell}"{delimiter}{i}' for i, cell in enumerate(cells))]
    return [row[0] for row in values_of(write("\n".join(lines)), *options)]
