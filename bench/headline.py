"""The README's table of speeds, which repeats some rows of the races that the manual has."""

import re

from .experiments.common import DOCS, markdown

#: The call, its input, how its race's row starts, and what to call some of that race's peers.
ROWS = [
    (
        "`mmd_test(x, y)`: many kernels, and what differs",
        "2,000 × 10 a side",
        "`mmd_test`, no options, 2,000 a side, d = 10,",
        {"alibi-detect": "alibi-detect's one-kernel default"},
    ),
    (
        "`mmd_test(x, y, kernel=k)`",
        "the same",
        "`mmd_test`, 2,000 a side, d = 10, 999",
        {"NumPy": "NumPy"},
    ),
    (
        "`mmd2(x, y, kernel=k)`",
        "10,000 × 10 a side",
        "`mmd2`, 10,000 a side, d = 10 ",
        {"scikit-learn": "scikit-learn", "tiled NumPy": "hand-tiled NumPy"},
    ),
    (
        "`hsic_test(x, y, kernel=k)`",
        "2,000 × 4",
        "`hsic_test`, 2,000 rows, d = 4, 999",
        {"NumPy": "NumPy"},
    ),
    (
        '`mmd_screen(x, y, method="moments")`',
        "5,000 × 20,000 a side, sparse",
        '`mmd_screen(method="moments")`, 20,000 sparse',
        {"SciPy": "SciPy's `mannwhitneyu`"},
    ),
    (
        "`monitor.update(batch)`, for each of its rows",
        "20 columns, one thread",
        "a row of a monitor",
        {"alibi-detect": "alibi-detect"},
    ),
    (
        "`conditional_embedding(x, y, kernel=k, ridge=r, rank=300)`",
        "10⁶ × 10",
        "rank-300 fit",
        {"`Nystroem`": "scikit-learn's `Nystroem` with `Ridge`"},
    ),
    (
        "`torch.mmd2(x, y, kernel=k).backward()`",
        "4,096 × 16 a side, float32",
        "MMD² and its gradient, 4,096",
        {"plain PyTorch": "PyTorch"},
    ),
]


def headline():
    pages = "".join(page.read_text("utf-8") for page in sorted(DOCS.glob("*.md")))
    tables = dict(re.findall(r"<!-- races\.(\w+) -->\n(.*?)<!-- end -->", pages, re.DOTALL))
    del tables["avx2"]  # it repeats rows, under a handicap
    races = "".join(tables.values())
    rows = []
    for call, size, work, peers in ROWS:
        (race,) = re.findall(rf"^\| {re.escape(work)}.*\n(?:\|  \|.*\n)*", races, re.MULTILINE)
        cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in race.splitlines()]
        ratios = [
            f"{name} {next(ratio for *_, peer, _, ratio in cells if peer.startswith(start))}"
            for start, name in peers.items()
        ]
        rows.append([call, size, cells[0][1], ", ".join(ratios)])
    return markdown(["Call", "Rows × columns", "Time", "Faster than"], rows)
