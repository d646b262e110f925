"""Dask collections, whose rows may come in another order each time that they are computed."""

from __future__ import annotations

import sys
from typing import Any

from .._types import Data

#: The tasks of Dask's shuffles on disk and between workers, in which the first row to arrive leads.
_RACING_TASKS = ("zpartd-", "shuffle-transfer-", "hash-join-transfer-")


def is_dask(data: Data) -> bool:
    """Some types, such as xarray's, have the protocol whether or not Dask holds their values."""
    possible = hasattr(type(data), "__dask_graph__") and "dask" in sys.modules
    return possible and sys.modules["dask"].is_dask_collection(data)


def computed(data: Data, name: str) -> Data:
    if hasattr(type(data), "columns") and data.ndim == 2:
        raise TypeError(f"{name} is a lazy frame: collect it first, or use meanmap.dask")
    if not hasattr(type(data), "ndim"):
        raise TypeError(f"{name} is a {type(data).__name__}: compute it first, or use meanmap.dask")
    return data.compute()


def shuffles_of(data: Data) -> frozenset[str]:
    """The names of the steps that leave the order of its rows to chance."""
    names = {key[0] if isinstance(key, tuple) else key for key in _graph_of(data)}
    return frozenset(name for name in names if str(name).startswith(_RACING_TASKS))


def _graph_of(data: Data) -> Any:
    return data.__dask_graph__() if is_dask(data) else ()


def require_one_order(arguments: dict[str, Data]) -> None:
    """Refuse paired collections that would each run a shuffle, even if computed in one graph.

    Dask plans frames and series together. An array made from one keeps a plan of its own.
    """
    arrays = {name: shuffles_of(a) for name, a in arguments.items() if not _has_plan(a)}
    orders = {shuffles: name for name, shuffles in arrays.items() if shuffles}
    if orders:
        frames = (name for name, a in arguments.items() if _has_plan(a) and shuffles_of(a))
        if len(names := [*orders.values(), *frames]) > 1:
            raise _apart(" and ".join(sorted(names, key=list(arguments).index)) + " each come")


def _has_plan(data: Data) -> bool:
    return hasattr(type(data), "expr")


def require_fixed_order(data: Data, name: str) -> None:
    """For an argument with a value for each row of a sample that was read already."""
    if shuffles_of(data):
        raise _apart(f"{name} comes")


def _apart(subject: str) -> ValueError:
    return ValueError(
        f"{subject} from a Dask shuffle, sort, merge or new index, which may order the rows anew "
        "whenever it runs: persist() the frame before you take its columns"
    )


def computed_together(arguments: dict[str, Data]) -> dict[str, Data]:
    """Paired arguments, of which the shuffled ones are computed in one graph."""
    shuffled = {name: data for name, data in arguments.items() if shuffles_of(data)}
    if len(shuffled) < 2:
        return arguments
    require_one_order(shuffled)
    kept = sys.modules["dask"].persist(*shuffled.values())
    return arguments | dict(zip(shuffled, kept, strict=True))
