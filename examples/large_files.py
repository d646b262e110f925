"""Test two memory-mapped files of ten million rows each, with a progress bar.

The second has a spread 0.2% larger. The files take 800 MB together, in a temporary folder.
Usage: python examples/large_files.py [rows]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import meanmap as mm

rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10**7
rng = np.random.default_rng(0)


def write(path, spread):
    values = np.lib.format.open_memmap(path, "w+", np.float32, (rows, 10))
    rng.standard_normal(dtype=np.float32, out=values)
    values *= spread
    values.flush()
    return np.load(path, mmap_mode="r")


with tempfile.TemporaryDirectory() as folder:
    x, y = write(Path(folder, "x.npy"), 1), write(Path(folder, "y.npy"), 1.002)
    print(mm.mmd_test(x, y, kernel=mm.Gaussian(), rng=rng, progress=True))
