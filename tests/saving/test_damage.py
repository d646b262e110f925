"""A damaged file is refused, or is safe to use. `helpers.forged` runs a longer campaign."""

import json
import os
import warnings
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meanmap as mm
from helpers import forged, saved
from helpers.forged import NEWEST, forge, opened, places

#: Raise it for a long run.
EXAMPLES = int(os.environ.get("MEANMAP_FUZZ_EXAMPLES", 60))

_ODD = st.sampled_from(
    [None, True, 0, 1, -1, 2, 2**31, 10**30, 1e300, -1e-300, "", "auto", "median", [], {}]
) | st.sampled_from([{"float": "nan"}, {"float": "inf"}, {"tuple": []}, {"dict": []}])
_RESHAPINGS = st.sampled_from(list(forged.RESHAPINGS.values()))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "value.meanmap"


@settings(max_examples=EXAMPLES)
@given(kind=st.sampled_from(saved.KINDS), data=st.data())
def test_changed_bytes_are_refused_or_change_nothing(kind, data, path):
    contents = bytearray((NEWEST / f"{kind}.meanmap").read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        contents[-data.draw(st.integers(1, len(contents)))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(contents)
    with suppress(ValueError):
        saved.assert_same_bits(mm.load(path), mm.load(NEWEST / f"{kind}.meanmap"))


@settings(max_examples=3 * EXAMPLES)
@given(kind=st.sampled_from(saved.KINDS), random=st.randoms(use_true_random=True), data=st.data())
def test_changed_contents_are_refused_or_safe_to_use(kind, random, data, path):
    document, arrays = opened(kind)
    spots = list(places(document))
    with warnings.catch_warnings(action="ignore"):
        for _ in range(random.choice([1, 1, 2])):
            (node, key), change = random.choice(spots), random.random()
            if arrays and change < 0.4:
                i = random.randrange(len(arrays))
                arrays[i] = data.draw(_RESHAPINGS)(arrays[i])
            elif change < 0.7:
                node[key] = data.draw(_ODD)
            else:  # what the same key holds elsewhere has the right type
                twin = random.choice([other for other, k in spots if k == key])
                node[key] = json.loads(json.dumps(twin[key]))
        try:
            value = mm.load(forge(path, document, arrays))
        except ValueError:
            return
    with suppress(Exception):  # its numbers may be nonsense, but the process must live
        forged.use(kind, value)


@pytest.mark.parametrize(
    ("kind", "tags"),
    [
        ("history", "reference calendar baseline rows_summary comparison distance basis"),
        ("monitor", "monitor scoring charts run lens layout cells frozen_kernel"),
        ("change_points", "change_points"),
        ("screening_by_moments", "screening"),
        ("k_sample_test", "k_sample_result"),
        ("relative_test", "relative_result"),
        ("joint_test", "joint_result"),
        ("goodness_of_fit_test", "goodness_of_fit_result"),
        ("test_with_finding", "two_sample_result finding"),
        ("compressed_conditional", "compressed_smoother"),
        ("refined_field", "field contrast refinement neighbours"),
        ("refined_beliefs", "refined"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_one_damage_is_refused_or_explained(kind, tags):
    forged.use(kind, forged.decoded(*opened(kind)))
    failures, refused = [], 0
    for field, how, *file in forged.single_damages(*opened(kind)):
        if field.partition(".")[0] not in tags.split():
            continue
        if (value := forged.decoded(*file)) is None:
            refused += 1
        elif found := forged.failure(kind, value):
            failures.append((field, how, found))
    assert refused > 0
    assert not failures


@pytest.mark.parametrize("shares", [(0.5, 0.2, 0.1), (-0.1, 0.1), (0.9, 0.9), (0.0,) * 200])
def test_shares_of_neighbourhoods_must_fit(shares, path):
    """No kept file has any. This model has two spaces."""
    model = mm.load(NEWEST / "learnt_conditional.meanmap")
    mm.save(replace(model, _shares=(0.25, 0.5)), path)
    with pytest.raises(ValueError, match="do not fit together"):
        mm.save(replace(model, _shares=shares), path)
