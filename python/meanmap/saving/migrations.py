"""The steps from each version of the format to the next.

To change a type in `schema`, append a step here, and run ``python tests/saved.py`` to keep files of
the new version beside the old ones. A step gets each object's tag and fields, whose own objects are
already current, and returns them as the next version has them.
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

#: The first turns version 1 into version 2.
STEPS: list[Callable[[str, Fields], tuple[str, Fields]]] = []


def current_version() -> int:
    return 1 + len(STEPS)


def migrate(tag: str, fields: Fields, version: int) -> tuple[str, Fields]:
    for step in STEPS[version - 1 :]:
        tag, fields = step(tag, fields)
    return tag, fields
