"""The ``meanmap`` command.

`arguments` parses the options. `formats` opens a `source` as a `table`, by way of `text`, `typed`,
`records` or `workbook`. `columns` finds names in tables, `rows` makes samples of them, and
`agreement` looks for what two files merely spell differently. `commands` tests the samples, and
`report` and `picture` show the outcome. `watching` has the commands on a reference, which measure
`batches`. What is printed or written passes through `output`, `status` shows progress, and
`signals` end it all.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from contextlib import suppress

from .arguments import MISTAKE, parser, with_flags
from .output import show
from .signals import interruptible

__all__ = ["main", "parser"]

_EXTRA = ("duckdb", "matplotlib", "pyarrow", "python_calamine", "xopen")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return interruptible(lambda: _run(arguments), whole_process=arguments is None)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        problem = f"the command needs the 'cli' extra: pip install {' '.join(_EXTRA)}"
    except (ValueError, TypeError, OverflowError, MemoryError, OSError) as error:
        problem = with_flags(str(error) or type(error).__name__)
    with suppress(OSError):
        show(" ".join(["meanmap:", *problem.splitlines()]) + "\n", sys.stderr)
    return MISTAKE


def _run(arguments: Sequence[str] | None) -> int:
    try:
        options = parser().parse_args(arguments)
    finally:
        show("", sys.stdout)  # --help may have written to a closed pipe
    from .commands import run

    return run(options)
