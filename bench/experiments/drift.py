"""A reference on real data: the flights' days, faults in one segment, and what `compare` sees."""

import warnings

import numpy as np
import pandas as pd

import meanmap as mm

from .. import data
from . import faults
from .common import markdown, pvalue_of, rejections

_END, _DAYS = pd.Timestamp("2013-01-29"), 60


def flights():
    """1 to 28 January, and the next 60 days."""
    table = data.table("flights/flights.csv.gz")
    table = table.assign(time=pd.to_datetime(table.time))
    later = (table.time >= _END) & (table.time < _END + pd.Timedelta(days=_DAYS))
    return table[table.time < _END], table[later]


def experiment_days():
    before, after = flights()
    rows = []
    for seed in range(3):
        history = mm.reference(before, time="time", period="day", rng=seed).track(after)
        largest = sorted(history, key=lambda day: -day.mmd2)[:3]
        rows.append(
            [
                seed,
                ", ".join(f"{day.period.day} {day.period:%b}" for day in history.flagged()),
                ", ".join(f"{d.period.day} {d.period:%b} {d.mmd2:.3f}" for d in largest),
                f"{np.median([day.mmd2 for day in history]):.4f}",
            ]
        )
    return markdown(["Seed", "Flagged of 60", "Largest MMD²", "Median"], rows)


#: Each gives a column and its new values.
SEGMENT_FAULTS = {
    "departures 45 minutes later": lambda rows: ("dep_delay", rows.dep_delay + 45),
    "arrivals 30 minutes later": lambda rows: ("arr_delay", rows.arr_delay + 30),
    "air times in hours": lambda rows: ("air_time", rows.air_time / 60),
    "distances in kilometres": lambda rows: ("distance", rows.distance * 1.609),
    "delays lost": lambda rows: ("arr_delay", np.nan * rows.arr_delay),
}


def shared_segments(rows):
    """Carriers at airports that have 3% of the flights, where the carrier flies from others too."""
    counts = rows.groupby(["carrier", "origin"]).size()
    elsewhere = counts.groupby("carrier").transform("sum") - counts
    return list(counts.index[(counts > 0.03 * len(rows)) & (elsewhere >= 10)])


def with_fault(batch, fault, rng):
    """The rows, and the conditions that pick the spoilt ones."""
    segments = shared_segments(batch)
    carrier, origin = segments[rng.integers(len(segments))]
    column, values = fault(batch)
    inside = (batch.carrier == carrier) & (batch.origin == origin)
    spoilt = batch.assign(**{column: batch[column].astype(float).mask(inside, values)})
    return spoilt, {("carrier", "=", carrier), ("origin", "=", origin)}


def named_segments(reference, batches, fault, draws):
    """How often a segment has just the two conditions, and how often that is the first."""
    named = []
    for rng in map(np.random.default_rng, range(draws)):
        batch, wanted = with_fault(batches(rng), fault, rng)
        found = [set(own.conditions) for own in reference.compare(batch).segments()]
        named.append([wanted in found, wanted in found[:1]])
    return "{:.2f} ({:.2f})".format(*np.mean(named, axis=0))


def experiment_segments():
    before, after = flights()
    reference = mm.reference(before, time="time", period="day", rng=0)
    days = [rows for _, rows in after.groupby(after.time.dt.date)]
    batches = {
        "In 3,000 random flights": lambda rng: after.sample(3000, random_state=rng),
        "In a random week": lambda rng: pd.concat(days[rng.integers(len(days) - 6) :][:7]),
        "In a random day": lambda rng: days[rng.integers(len(days))],
    }
    rows = [
        [name, *(named_segments(reference, own, fault, 40) for own in batches.values())]
        for name, fault in SEGMENT_FAULTS.items()
    ]
    return markdown(["Fault", *batches], rows)


def experiment_compare_beside_test():
    def compare(x, y, rng):
        return mm.reference(x, rng=rng).compare(y).pvalue

    problems = faults.table_problems() | faults.table_families()
    problems |= {name: own[0] for name, own in faults.embedding_problems(*faults.TUNED).items()}
    with warnings.catch_warnings(action="ignore"):
        tests = [compare, pvalue_of(mm.mmd_test)]
        rows = [[name, *rejections(draw, tests, 40)] for name, draw in problems.items()]
    return markdown(["Fault in the batch", "`compare`", "`mmd_test`"], rows)
