import contextlib
import io
from pathlib import Path
from typing import ClassVar

import duckdb

from meanmap.cli import main

from .common import normal


def write_tables(folder, rows, suffix):
    paths = [str(folder / f"{name}.{suffix}") for name in "ab"]
    for path, values in zip(paths, normal(rows, 10), strict=False):
        database = duckdb.connect()
        database.register("cells", {f"x{j}": column.copy() for j, column in enumerate(values.T)})
        getattr(database.table("cells"), f"write_{suffix}")(path)
    return paths


class Command:
    params: ClassVar = ["parquet", "csv"]
    param_names: ClassVar = ["format"]
    timeout = 300

    def setup_cache(self):
        return {suffix: write_tables(Path.cwd(), 10**6, suffix) for suffix in self.params}

    def time_compare(self, paths, suffix):
        with contextlib.redirect_stdout(io.StringIO()):
            main(["compare", *paths[suffix], "--seed", "0"])

    peakmem_compare = time_compare
