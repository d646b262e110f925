"""Three jobs in one picture: compare two samples, watch days for drift, and predict a distribution.

The data is generated. Usage: python examples/overview.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import meanmap as mm

rng = np.random.default_rng(0)
figure, (compare, watch, predict) = plt.subplots(1, 3, figsize=(13, 3.5), layout="constrained")

# Each column has one distribution in both samples. Only the correlation differs.
before, after = (
    pd.DataFrame(rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 400), columns=["u", "v"])
    for r in (0.7, -0.3)
)
result = mm.mmd_test(before, after, rng=rng)
mm.plot.witness(result, labels=("before", "after"), ax=compare)
compare.set_title("Where do two samples differ?")

# For three days, a third of the totals are in cents.
time = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.uniform(0, 151, 50_000), "D")
orders = pd.DataFrame({"time": time, "total": rng.lognormal(3, 0.5, len(time))})
faulty = orders.time.between("2024-05-22", "2024-05-25") & (rng.random(len(orders)) < 1 / 3)
orders.loc[faulty, "total"] *= 100
early = orders.time < "2024-05-01"
reference = mm.reference(orders[early], time="time", period="day", rng=rng)
mm.plot.history(reference.track(orders[~early], margin=0.01), ax=watch)
watch.get_legend().set_loc("upper left")
watch.set_title("On which days did the data drift?")

x = rng.uniform(0, 6, 1000)
y = np.sin(x) + (0.05 + x / 12) * rng.gamma(3, 0.6, 1000)
mm.plot.conditional(mm.conditional_embedding(x, y, rng=rng), ax=predict)
predict.set_title("What is y likely to be, given x?")

figure.savefig(Path(*sys.argv[1:], "overview.png"), dpi=100)
