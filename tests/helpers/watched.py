"""Tables for the tests of references."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-03-01")


def orders(rng, n):
    """Skewed, tied and labelled columns, two of which are related."""
    goods = rng.lognormal(size=n)
    return pd.DataFrame(
        {
            "goods": goods,
            "total": 1.2 * goods + rng.normal(0, 0.2, n),
            "items": rng.poisson(2, n),
            "shop": rng.choice(["north", "south", "east", "west"], n),
            "paid": rng.choice(["card", "cash", "voucher"], n, p=[0.5, 0.3, 0.2]),
        }
    )


def days_of_orders(rng, days, first=0, rows=100):
    """Each day has a level of its own, so rows of different days are not exchangeable."""
    table, day = orders(rng, days * rows), np.arange(days * rows) // rows
    table["total"] += rng.normal(0, 0.3, days)[day]
    return table.assign(time=START + pd.to_timedelta(first + day + rng.random(len(day)), "D"))


def at_most(rate, draws):
    """The count that a binomial passes by three standard deviations."""
    return draws * rate + 3 * np.sqrt(draws * rate * (1 - rate))
