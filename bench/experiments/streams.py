"""A monitor's run lengths and delays."""

import numpy as np
import pandas as pd

import meanmap as mm

from .. import data
from ..calibration import independent
from .common import markdown, with_error
from .faults import wines

REFERENCE_ROWS = 2000
RUN_LENGTHS = 500, 2000, 10_000
#: Of a stream after its change. A delay is cut off there.
CHANGED_ROWS = 1000


def rows_of(table, picks):
    return table.iloc[picks] if isinstance(table, pd.DataFrame) else table[picks]


def passes(table, rows, rng):
    """So many rows, in reshuffled passes over a table."""
    picks = [rng.permutation(len(table)) for _ in range(rows // len(table) + 1)]
    return rows_of(table, np.concatenate(picks)[:rows])


def of_table(load):
    """A family: a reference from a real table, and streams from its other rows."""

    def family(rng, size):
        table = load()
        first, others = np.split(rng.permutation(len(table)), [size])
        return rows_of(table, first), lambda rows: passes(rows_of(table, others), rows, rng)

    return family


def of_law(law):
    def family(rng, size):
        draw = law(rng)
        return draw(size), draw

    return family


def shuffled_flights():
    return data.table("flights/flights.csv.gz").drop(columns="time")


FAMILIES = {
    "white wines": of_table(lambda: wines("white").to_numpy()),
    "flights, shuffled": of_table(shuffled_flights),
    **{
        law.__name__.replace("_", " "): of_law(law)
        for law in (
            independent.normal,
            independent.skewed,
            independent.heavy_tails,
            independent.counts,
            independent.mixed_columns,
            independent.gaps,
        )
    },
}


def realised(family, run_length, seed, size=REFERENCE_ROWS, alarms=40):
    """Over what was asked for, in a stream that should raise so many alarms."""
    rng = np.random.default_rng([seed, run_length])
    reference, stream = family(rng, size)
    monitor = mm.reference(reference, rng=rng).monitor(run_length=run_length)
    # One more alarm in the divisor makes this nearly unbiased for an exponential run.
    return alarms / (len(monitor.update(stream(alarms * run_length))) + 1)


def experiment_run_lengths():
    rows = [
        [name, *(with_error([realised(f, n, seed) for seed in range(16)], 2) for n in RUN_LENGTHS)]
        for name, f in FAMILIES.items()
    ]
    return markdown(["Reference of 2,000 rows", *(f"{n:,}" for n in RUN_LENGTHS)], rows)


def wine_changes():
    """Each takes a stream of white wines, and changes it in place."""
    red, spreads = wines("red").to_numpy(), wines("white").std().to_numpy()
    density, acidity = 7, 8

    def mixed(share):
        def change(rows, rng):
            some = rng.random(len(rows)) < share
            rows[some] = passes(red, some.sum(), rng)

        return change

    def shifted(column, deviations):
        def change(rows, rng):
            rows[:, column] += deviations * spreads[column]

        return change

    return {
        "all red wine": mixed(1.0),
        "20% red": mixed(0.2),
        "pH + 0.5 deviations": shifted(acidity, 0.5),
        "density + 0.3 deviations": shifted(density, 0.3),
        "density shuffled": lambda rows, rng: rng.shuffle(rows[:, density]),
    }


def changed_streams(stream, change, rng, count, calm=200):
    """Each starts with some calm rows, so that a detector is in its steady state."""
    for _ in range(count):
        rows = stream(calm + CHANGED_ROWS)
        change(rows[calm:], rng)
        yield rows[:calm], rows[calm:]


def delay(monitor, calm, changed):
    """The changed rows up to the first alarm, and that alarm."""
    monitor.update(calm)
    first = monitor.rows
    for part in np.split(changed, 10):
        if alarms := monitor.update(part):
            return alarms[0].row - first + 1, alarms[0]
    return len(changed), None
