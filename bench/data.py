"""The real data sets. They are not in the repository: MEANMAP_DATA names their folder."""

import functools
import os
from pathlib import Path

import pandas as pd

FOLDER = Path(os.environ.get("MEANMAP_DATA", Path(__file__).parents[2] / "shared" / "data"))


@functools.cache
def table(name):
    path = FOLDER / name
    if not path.exists():
        raise FileNotFoundError(f"{name} is not in MEANMAP_DATA")
    if path.suffix == ".tsv":
        return pd.read_csv(path, sep="\t", quoting=3, keep_default_na=False)
    return pd.read_csv(path)


@functools.cache
def wine(quality):
    """The 11 measurements of the distinct wines of one quality, both colours."""
    rows = table("wine_quality/wine_quality.csv").drop_duplicates()
    return rows[rows.quality == quality].drop(columns=["quality", "colour"])


def extracts(name, language):
    """Lower-cased runs of five distinct Hansard sentences."""
    lines = table(f"hansard/{name}.tsv").drop_duplicates("en")[language].str.lower().tolist()
    return [" ".join(lines[i : i + 5]) for i in range(0, len(lines) - 4, 5)]
