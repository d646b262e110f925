"""The ``meanmap`` command.

`arguments` parses the options. A `source` is opened by one of the `formats` as a `table`, in which
`columns` finds names and from which `rows` makes samples. `commands` tests those, and `report` and
`picture` show the outcome. `watching` has the commands on a reference.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence

from .arguments import INTERRUPTED, MISTAKE, parser, with_flags

__all__ = ["main", "parser"]

_EXTRA = ("duckdb", "matplotlib", "xopen")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = parser().parse_args(arguments)
        from .commands import run

        return run(options)
    except KeyboardInterrupt:
        return INTERRUPTED
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        problem = f"the command needs the 'cli' extra: pip install {' '.join(_EXTRA)}"
    except (ValueError, TypeError, OverflowError, MemoryError, OSError) as error:
        problem = with_flags(str(error) or type(error).__name__)
    print("meanmap:", *problem.splitlines(), file=sys.stderr)
    return MISTAKE
