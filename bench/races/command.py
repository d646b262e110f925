"""The command, as a new process, beside a warm interpreter that reads and tests by itself."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

import meanmap as mm

from ..suite.command import write_tables
from ..timing import equal, race


def race_parquet(rows=10**6):
    def command():
        arguments = [sys.executable, "-m", "meanmap", "compare", *paths, "--json", "--seed", "0"]
        return json.loads(subprocess.check_output(arguments))["statistic"]

    def library(screen):
        x, y = (np.array(list(duckdb.read_parquet(path).fetchnumpy().values())).T for path in paths)
        if screen:
            mm.mmd_screen(x, y, rng=0)
        return mm.mmd_test(x, y, rng=0).statistic

    with TemporaryDirectory() as folder:
        paths = write_tables(Path(folder), rows, "parquet")
        yield from race(
            f"`meanmap compare`, two Parquet files of {rows:,} rows, d = 10",
            command,
            {
                "DuckDB and `mmd_test`": lambda: library(screen=False),
                "DuckDB, `mmd_test` and `mmd_screen`": lambda: library(screen=True),
            },
            check=equal,
        )
