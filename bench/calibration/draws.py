"""One seeded draw of a case, and what is recorded of it."""

import warnings
import zlib
from typing import NamedTuple

import numpy as np

import meanmap as mm

LEVEL = 0.05


class Outcome(NamedTuple):
    #: For a screen, the least adjusted one.
    pvalue: float
    warned: bool
    #: Warned, or has a note that the p-value may be too small.
    doubted: bool


def draw(case, family, seed):
    rng = np.random.default_rng([zlib.crc32(f"{case.name} {family.__name__}".encode()), seed])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = case.call(family, rng)
    for warning in caught:
        if str(warning.message) not in result.notes:
            raise AssertionError(f"a warning is not among the notes: {warning}")
    pvalue = result.adjusted_pvalues.min() if isinstance(result, mm.Screening) else result.pvalue
    doubted = any("too small" in note for note in result.notes)
    return Outcome(float(pvalue), bool(caught), bool(caught) or doubted)


def unwarned_rejections(outcomes):
    pvalues, warned, _ = np.asarray(outcomes).T
    return (pvalues <= LEVEL) & (warned == 0)
