"""The command's flags and exit statuses."""

from __future__ import annotations

import argparse
import io
import math
from collections.abc import Callable
from typing import Any, NoReturn

MISTAKE, REJECTED, INTERRUPTED = 2, 3, 130

_STATUSES = (
    f"Exit status: 0 if the test ran, {MISTAKE} for a mistake in the command or a file, and "
    f"{REJECTED} for a rejection under --fail-on-reject."
)
_COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, epilog=_STATUSES, **settings)

    def error(self, message: str) -> NoReturn:
        if message.endswith("required: FILE"):
            message += ", before any option that lists columns"
        raise ValueError(f"{message} (see {self.prog} --help)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from .. import __version__

        print("meanmap", __version__)
        parser.exit()


def parser() -> argparse.ArgumentParser:
    """The parser of the command's arguments. It raises ValueError for a mistake."""
    top = _Parser(
        prog="meanmap", description="Kernel tests on tables in CSV, TSV, Parquet and .npy files."
    )
    top.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = top.add_subparsers(dest="command", required=True)

    about = "Test whether two tables come from one distribution, and find the columns that differ."
    compare = commands.add_parser("compare", help=about, description=about)
    compare.add_argument("files", nargs="+", metavar="FILE", help="two files, or one with --by")
    add = compare.add_argument_group("columns").add_argument
    add("--by", metavar="COLUMN", help="split one file by the values of this column")
    add("--between", nargs=2, metavar="VALUE", help="the two values of --by, if it has more")
    add("--columns", **_COLUMNS, help="test only these")
    _add_shared(compare, add)

    about = "Test whether some columns of a table depend on others."
    depend = commands.add_parser("depend", help=about, description=about)
    depend.add_argument("files", nargs=1, metavar="FILE")
    add = depend.add_argument_group("columns").add_argument
    add("--x", **_COLUMNS, help="one variable (default: all columns with no other part)")
    add("--y", **_COLUMNS, required=True, help="the other variable")
    add("--given", **_COLUMNS, help="test for dependence beyond what these explain")
    _add_shared(depend, add)
    return top


def _add_shared(command: argparse.ArgumentParser, add: Callable[..., object]) -> None:
    add("--drop", **_COLUMNS, help="leave these out")
    add("--category", **_COLUMNS, help="read these as labels, whatever they look like")
    add("--groups", **_COLUMNS, help="names groups of rows, such as subjects, that move whole")
    add("--strata", **_COLUMNS, help="names strata, such as batches, that rows move within")

    add = command.add_argument_group("the test").add_argument
    add("--level", type=_level, default=0.05, help="reject up to this p-value (default: 0.05)")
    add("--resamples", type=_whole(1), default=999, metavar="N", help="default: 999")
    add(
        "--method",
        choices=("auto", "permutation", "lowrank"),
        default="auto",
        help="all pairs of rows, or near-linear time (default: by the size)",
    )
    add(
        "--block-length",
        type=lambda text: text if text == "auto" else _whole(1)(text),
        metavar="N",
        help="for time series: move blocks of N rows, or 'auto'",
    )
    add(
        "--missing",
        choices=("error", "drop", "keep"),
        default="error",
        help="stop at an empty cell (the default), drop its row, or test where they are too",
    )
    add("--seed", type=_whole(0), metavar="N", help="repeat a run (default: drawn, and printed)")
    add("--threads", type=_whole(1), metavar="N", help="default: all that are available")

    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", metavar="FILE", help="draw the result, as .png, .pdf or .svg")
    add("--fail-on-reject", action="store_true", help=f"exit with {REJECTED} if the test rejects")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="a bar on standard error (default: after two seconds, in a terminal)",
    )

    add = command.add_argument_group(
        "reading", "Give one of the first six twice to set it for each of two files."
    ).add_argument
    each: dict[str, Any] = {"action": "append", "default": []}
    add("--encoding", type=_encoding, **each, help="such as cp1252 or utf-16 (default: utf-8)")
    add("--delimiter", type=_delimiter, **each, metavar="CHAR", help="or 'tab' or 'space'")
    add("--decimal", choices=("point", "comma"), **each, help="the decimal mark")
    add("--date-order", choices=("dmy", "mdy"), **each, help="how to read 01/02/2024")
    add("--header", type=_whole(0), **each, metavar="LINE", help="the line of names, or 0 for none")
    add("--skip-lines", type=_whole(1), nargs="+", **each, metavar="LINE", help="pass over these")
    add("--no-quotes", action="store_true", help='take " as ordinary text')
    add("--na", **each, metavar="TEXT", help="a further spelling of a missing value")
    add("--unit", **each, metavar="TEXT", help="text beside numbers to ignore, such as kg, $ or %%")


def _whole(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is no whole number of at least {least}")
        return int(text)

    return read


def _level(text: str) -> float:
    try:
        level = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        level = math.nan
    if not 0 < level < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1, as 0.05 and 5% are")
    return level


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is no known text encoding") from None
    return name


def _delimiter(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character that can part fields")
    return character
