"""Repetitions, tables and figures."""

import re
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

DOCS = Path(__file__).parents[2] / "docs"
LEVEL = 0.05


def rejections(draw, tests, repetitions, level=LEVEL):
    """How often each test rejects.

    Repetition i draws its data from seed i, and all tests see it.
    """
    rejected = np.zeros(len(tests))
    for seed in range(repetitions):
        samples = draw(np.random.default_rng(seed))
        rejected += [
            test(*samples, rng=np.random.default_rng([seed, 1])) <= level for test in tests
        ]
    return rejected / repetitions


def on_one_core(function, *arguments, **options):
    """The result, and the processor time that it took."""
    with threadpool_limits(1):
        start = time.process_time()
        return function(*arguments, **options), time.process_time() - start


def pvalue_of(test, **options):
    return lambda *samples, rng: test(*samples, rng=rng, **options).pvalue


def markdown(header, rows):
    def line(cells):
        return (
            "| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |"
        )

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def with_error(values, digits=3, unit=""):
    """The mean, and its standard error."""
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.{digits}f}{unit} ± {error:.{digits}f}"


def over_runs(columns, digits=3):
    """A table's rows, from each column's runs. A run maps each method to its figure."""
    names = dict.fromkeys(name for runs in columns for name in runs[0])
    return [
        [
            name,
            *(
                with_error([run[name] for run in runs], digits) if name in runs[0] else ""
                for runs in columns
            ),
        ]
        for name in names
    ]


def publish(name, table):
    """Replace what lies between the experiment's two markers, on whichever page has them."""
    between = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        if between.search(text := page.read_text("utf-8")):
            page.write_text(between.sub(lambda _: f"{table}\n", text, count=1), "utf-8")


def save(figure, name):
    (DOCS / "images").mkdir(exist_ok=True)
    figure.savefig(DOCS / "images" / f"{name}.png", dpi=90)
    return f"![{name.replace('_', ' ')}](images/{name}.png)"


def disjoint(rows, sizes, rng):
    """Samples of these sizes without a row in common."""
    picks = rng.choice(len(rows), sum(sizes), replace=False)
    return np.split(np.asarray(rows)[picks], np.cumsum(sizes)[:-1])
