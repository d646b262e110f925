"""Do benign and malignant tumours differ? A two-sample test on the Wisconsin breast cancer data.

The data (Wolberg, Street and Mangasarian, 1995) ships with scikit-learn.
Usage: python examples/demo.py [folder for the plots]
"""

import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer

import meanmap as mm

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

table, target = load_breast_cancer(return_X_y=True, as_frame=True)
malignant, benign = table[target == 0], table[target == 1]
labels = ("malignant", "benign")

mm.show_config()
print("\nMalignant against benign, on all 30 measurements")
result = mm.mmd_test(malignant, benign, rng=0)
print(result)
for label, rows, typical in zip(labels, (malignant, benign), result.typical_rows(3), strict=True):
    print(f"  most typical {label} cases:", *rows.index[typical])

print("\nOne random half of the benign cases against the other")
half = benign.sample(frac=0.5, random_state=0)
print(mm.mmd_test(half, benign.drop(half.index), rng=0))

plots = {"null": mm.plot.null_distribution(result)}
for name, columns in {"1d": ["mean radius"], "2d": ["mean radius", "mean texture"]}.items():
    part = mm.mmd_test(malignant[columns], benign[columns], rng=0)
    plots[f"witness_{name}"] = mm.plot.witness(part, labels=labels)
print()
for name, ax in plots.items():
    ax.figure.savefig(folder / f"{name}.png", dpi=110)
    print("wrote", folder / f"{name}.png")
