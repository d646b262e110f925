"""A few German sentences in a batch that should be English, found from their embeddings alone.

The data is Europarl (Koehn, 2005). It needs sentence-transformers.
Usage: python examples/sentences.py DATA [folder for the plot]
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
rows = table.drop_duplicates("en").sample(600, random_state=rng)
before, after = rows.en[:300].tolist(), rows.en[300:].tolist()
for i in rng.choice(300, 15, replace=False):
    after[i] = rows.de.iloc[300 + i]

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
result = mm.mmd_test(model.encode(before), model.encode(after), rng=0)
print(result)
for i in result.typical_rows(5)[1]:
    print(f"{i:3}  {after[i]:.70}")
ax = mm.plot.witness(result, labels=("before", "after"))
ax.figure.savefig(Path(*sys.argv[2:], "sentences.png"), dpi=80)
