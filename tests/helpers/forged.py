"""Files whose checksums are right and whose contents are not, and what using them does.

In `tests`, ``python -m helpers.forged [KIND ...]`` tries every single damage to the kept files, and
lists those that load and then fail, or take long.
"""

import copy
import io
import json
import sys
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import meanmap as mm
from helpers import saved
from helpers.saved import ROWS, TABLE
from meanmap._saving import archive, document, migrations

NEWEST = saved.FOLDER / str(migrations.current_version())

RESHAPINGS = {
    "less a row": lambda a: a[:-1],
    "no rows": lambda a: a[:0],
    "less a column": lambda a: a[..., :-1],
    "no columns": lambda a: a[..., :0],
    "reversed": lambda a: a[::-1],
    "transposed": lambda a: a.T,
    "flat": lambda a: a.ravel(),
    "twice": lambda a: np.concatenate([a, a]),
    "single": lambda a: a.astype(np.float32),
    "whole": lambda a: a.astype(np.int64),
    "less one": lambda a: a - 1,
    "negated": lambda a: a * -1,
    "zero": lambda a: a * 0,
    "large": lambda a: a * 10**9,
    "huge": lambda a: a * 1e300,
    "nan": lambda a: a * np.nan,
}


def opened(kind):
    """A kept file's document and arrays, read with nothing of meanmap's."""
    with np.load(NEWEST / f"{kind}.meanmap") as members:
        arrays = [members[str(i)] for i in range(len(members) - 1)]
        return json.loads(members["meanmap.json"]), arrays


def forge(path, contents, arrays=(), compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr(
            "meanmap.json", contents if isinstance(contents, str) else json.dumps(contents)
        )
        for i, array in enumerate(arrays):
            if not isinstance(array, bytes):
                np.save(buffer := io.BytesIO(), array)
                array = buffer.getvalue()
            file.writestr(f"{i}.npy", array)
    return path


def places(node):
    """Each container in a JSON document, with each of its keys."""
    if isinstance(node, (dict, list)):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def _near_misses(node):
    """A node changed in one place, but so that it may keep its type."""
    if isinstance(node, bool):
        yield not node
    elif isinstance(node, int):
        yield from sorted({0, -1, node - 1, node + 1, 10**9, 10**30} - {node})
    elif isinstance(node, float):
        yield from (0.0, -1.0, 1e-300, 1e300, {"float": "nan"}, {"float": "inf"})
    elif isinstance(node, str):
        yield "other"
    elif isinstance(node, list) and node:
        yield from ([], node[:-1], node + node)
        yield from ([*node[:-1], last] for last in _near_misses(node[-1]))
        if len(node) > 1:
            yield from ([first, *node[1:]] for first in _near_misses(node[0]))
    elif isinstance(node, dict) and "object" not in node:
        for key, item in node.items():
            yield from (node | {key: new} for new in _near_misses(item))


def single_damages(contents, arrays):
    """The field that was damaged and how, and then the document and arrays."""
    objects = contents["objects"]
    tags = [next(iter(node)) for node in objects]
    for i, (tag, node) in enumerate(zip(tags, objects, strict=True)):
        for name, field in node[tag].items() if isinstance(node[tag], dict) else ():
            changes = [None, *_near_misses(field)]
            target = field.get("object") if isinstance(field, dict) else None
            if target is not None and tags[target] == "array":
                n = objects[target]["array"]
                for how, reshape in RESHAPINGS.items():
                    with np.errstate(all="ignore"):
                        changed = [*arrays[:n], np.array(reshape(arrays[n])), *arrays[n + 1 :]]
                    yield f"{tag}.{name}", how, contents, changed
            elif target is not None:  # another object of its type
                twins = [j for j in range(i) if tags[j] == tags[target] and j != target]
                changes += [{"object": j} for j in twins[-3:]]
            for new in changes:
                changed = [*objects[:i], {tag: node[tag] | {name: new}}, *objects[i + 1 :]]
                yield f"{tag}.{name}", f"{new!r:.90}", contents | {"objects": changed}, arrays


def decoded(contents, arrays):
    """As `load` does once it has read the archive. None if that refuses."""
    try:
        with archive.blaming("the file"):
            return document.decode(contents, arrays)
    except ValueError:
        return None


def _track(history):
    reference = history[0].reference
    days = pd.to_datetime(["2024-02-01", "2024-02-03"] * 3).tz_localize("Europe/Paris")
    later = reference.track(pd.concat([TABLE] * 2).assign(day=days))
    return history.report(), later.to_dict(), repr(reference), reference.to_dict()


#: What `saved.QUESTIONS` leaves unasked.
_MORE_USES = {
    "history": _track,
    "monitor": lambda m: copy.copy(m).update(pd.concat([TABLE.assign(size=9.0)] * 4)),
    "change_points": lambda c: c.stretches(),
    "screening_by_moments": lambda s: (s.significant(0.1, control="fdr"), s.effects),
    "k_sample_test": lambda r: r.mmd2,
    "learnt_conditional": lambda c: (
        c.relevance,
        c.sample(2, x := {"size": [0.5], "text": saved.TEXTS[:1]}, rng=0),
        c.outside(x),
    ),
    "conditional": lambda c: (c.relevance, c.sample(2, ROWS, rng=0)),
    "embedding": lambda p: (p.sample(2, rng=0), p.quantile(0.5, column=0)),
}


def use(kind, value):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        repr(value)
        saved.answers(kind, value)
        _MORE_USES.get(kind, repr)(value)
        for method in ("to_dict", "_repr_html_"):
            getattr(value, method, str)()


def failure(kind, value):
    """How using a value fails, unless by an error that the library itself words."""
    try:
        use(kind, value)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if Path(f.filename).is_relative_to(mm.__path__[0])]
        if not own or (own[-1] is frames[-1] and own[-1].line.startswith("raise ")):
            return None
        return f"{error!r:.100} in {Path(own[-1].filename).name}:{own[-1].lineno}"
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for kind in sys.argv[1:] or saved.KINDS:
        tried = loaded = 0
        for field, how, contents, arrays in single_damages(*opened(kind)):
            start, value = time.process_time(), decoded(contents, arrays)
            tried, loaded = tried + 1, loaded + (value is not None)
            if value is not None and (found := failure(kind, value)):
                print(f"{kind}: {field} = {how}: {found}", flush=True)
            if (seconds := time.process_time() - start) > 5:
                print(f"{kind}: {field} = {how}: {seconds:.0f} s", flush=True)
        print(f"{kind}: {loaded} of {tried} loaded", flush=True)
