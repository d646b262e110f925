"""A stream of English sentences, watched through their embeddings. Some turn German.

The data is Europarl (Koehn, 2005). It needs sentence-transformers.
Usage: python examples/stream.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

import meanmap as mm

path = Path(sys.argv[1], "europarl", "segments.tsv")
table = pd.read_csv(path, sep="\t", quoting=3, keep_default_na=False)
rng = np.random.default_rng(0)
rows = table.drop_duplicates("en").sample(3500, random_state=rng)
usual, later = rows.en[:2000].tolist(), rows[2000:]
german = (np.arange(len(later)) >= 1000) & (rng.random(len(later)) < 0.2)
stream = np.where(german, later.de, later.en).tolist()

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
reference = mm.reference(model.encode(usual), rng=0)
monitor = reference.monitor(run_length=10_000)
for first in range(0, len(stream), 50):
    if alarms := monitor.update(model.encode(stream[first : first + 50])):
        row, start = alarms[0].row, alarms[0].start
        print(f"Alarm at row {row}, for a change that began near row {start}")
        print(reference.compare(model.encode(stream[start : start + 300])))
        break
