"""The command's flags and exit statuses."""

from __future__ import annotations

import argparse
import io
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeAlias

MISTAKE, REJECTED = 2, 3

_STATUSES = (
    f"Exit status: 0 if the test ran, {MISTAKE} for a mistake in the command or a file, and "
    f"{REJECTED} for a rejection under --fail-on-reject."
)
_COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
_FLAGS = {
    "nan_policy='keep'": "--missing keep",
    "nan_policy='omit'": "--missing drop",
    "method='moments'": "--method moments",
    "method='permutation'": "--method permutation",
    "block_length='auto'": "--block-length auto",
    "convert it to dates": "name their unit with --epoch",
    **{f"{name}=": f"--{name}" for name in ("given", "groups", "strata", "time", "period")},
}

Add: TypeAlias = Callable[..., object]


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
        prog="meanmap",
        description="Kernel tests on CSV, TSV, JSON Lines, Parquet, Feather, xlsx and .npy files.",
    )
    top.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = top.add_subparsers(dest="command", required=True)

    about = "Test whether samples come from one distribution, and find the columns that differ."
    compare = commands.add_parser("compare", help=about, description=about)
    compare.add_argument("files", nargs="+", metavar="FILE", help="two files, or one with --by")
    add = compare.add_argument_group("columns").add_argument
    add("--by", metavar="COLUMN", help="split one file by the values of this column")
    add("--between", nargs=2, metavar="VALUE", help="compare only these two values of --by")
    add("--control", metavar="VALUE", help="compare each other value of --by with this one")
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
    _add_watching(commands)
    return top


def _add_watching(commands: Any) -> None:
    about = "Fit a reference to a table and save it, for check and track."
    fit = commands.add_parser("reference", help=about, description=about)
    fit.add_argument("files", nargs=1, metavar="FILE")
    fit.add_argument("-o", "--output", required=True, metavar="REFERENCE", help="the file to write")
    add = fit.add_argument_group("columns").add_argument
    add("--columns", **_COLUMNS, help="watch only these")
    _add_choices(add)
    _add_periods(add)
    add(
        "--time-zone",
        metavar="NAME",
        help="whose days they are, if times have offsets (default: UTC)",
    )
    add(
        "--missing",
        choices=("error", "drop", "keep"),
        default="keep",
        help="stop at an empty cell, drop its row, or watch where they are too (the default)",
    )
    _add_running(fit.add_argument_group("the fit").add_argument, "drawn, and printed")
    _add_output(fit)
    _add_reading(fit)

    for name, about, files in (
        ("check", "Measure how far each table lies from a reference, and where.", "+"),
        ("track", "Measure each period of a table against a reference.", 1),
    ):
        command = commands.add_parser(name, help=about, description=about)
        command.add_argument("reference", metavar="REFERENCE", help="from 'meanmap reference'")
        command.add_argument("files", nargs=files, metavar="FILE")
        if name == "track":
            _add_periods(command.add_argument_group("if not the reference's own").add_argument)
        add = command.add_argument_group("the test").add_argument
        add("--margin", type=_margin, default=0.0, help="the MMD² that matters (default: 0)")
        _add_level(add)
        _add_running(add, "the reference's")
        add = _add_output(command)
        add("--report", metavar="FILE", help="write one page of HTML")
        _add_failing(add)
        _add_reading(command)


def _add_periods(add: Add) -> None:
    add("--time", metavar="COLUMN", help="the column of times")
    add("--period", type=_period, help="such as day, 6h or month; without --time, a number of rows")


def _add_choices(add: Add) -> None:
    add("--drop", **_COLUMNS, help="leave these out")
    add("--category", **_COLUMNS, help="read these as labels, whatever they look like")


def _add_level(add: Add) -> None:
    add("--level", type=_level, default=0.05, help="reject up to this p-value (default: 0.05)")
    add("--resamples", type=_whole(1), default=999, metavar="N", help="default: 999")


def _add_running(add: Add, seed: str) -> None:
    add("--seed", type=_whole(0), metavar="N", help=f"repeat a run (default: {seed})")
    add("--threads", type=_whole(1), metavar="N", help="default: all that are available")


def _add_output(command: argparse.ArgumentParser) -> Add:
    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show it on standard error (default: in a terminal, if the command takes a while)",
    )
    return add


def _add_failing(add: Add) -> None:
    add("--fail-on-reject", action="store_true", help=f"exit with {REJECTED} if the test rejects")


def _add_shared(command: argparse.ArgumentParser, add: Add) -> None:
    _add_choices(add)
    add("--groups", **_COLUMNS, help="names groups of rows, such as subjects, that move whole")
    add("--strata", **_COLUMNS, help="names strata, such as batches, that rows move within")

    add = command.add_argument_group("the test").add_argument
    _add_level(add)
    add(
        "--method",
        choices=("auto", "permutation", "lowrank", "moments"),
        default="auto",
        help="all pairs of rows, near-linear time, or very small p-values (default: by the size)",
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
    _add_running(add, "drawn, and printed")

    add = _add_output(command)
    add("--plot", metavar="FILE", help="draw the result, as .png, .pdf or .svg")
    _add_failing(add)
    _add_reading(command)


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group(
        "reading", "Give one of the first eight again to set it for each file in turn."
    ).add_argument
    each: dict[str, Any] = {"action": "append", "default": []}
    add("--sheet", **each, metavar="NAME", help="a workbook's sheet, by its name or from 1")
    add("--encoding", type=_encoding, **each, help="such as cp1252 or utf-16 (default: utf-8)")
    add("--delimiter", type=_delimiter, **each, metavar="CHAR", help="or 'tab' or 'space'")
    add("--decimal", choices=("point", "comma"), **each, help="the decimal mark")
    add("--date-order", choices=("dmy", "mdy"), **each, help="how to read 01/02/2024")
    add("--clock", choices=("h:mm", "m:ss"), **each, help="how to read 59:30")
    add("--header", type=_whole(0), **each, metavar="LINE", help="the line of names, or 0 for none")
    add("--skip-lines", type=_whole(1), nargs="+", **each, metavar="LINE", help="pass over these")
    add("--no-quotes", action="store_true", help='take " as ordinary text')
    add("--na", **each, metavar="TEXT", help="a further spelling of a missing value")
    add("--unit", **each, metavar="TEXT", help="text beside numbers to ignore, such as kg, $ or %%")
    add("--ignore-case", action="store_true", help="take Red and red as one label")
    units = ("d", "h", "min", "s", "ms", "us", "ns")
    for flag, what, own in (
        ("--epoch", "dates, counted from 1970", (*units, "excel")),
        ("--duration", "durations", units),
    ):
        about = f"these numbers are {what}, in {', '.join(own)}"
        add(flag, type=_counted(own), **each, metavar="COLUMN=UNIT", help=about)


def _counted(units: tuple[str, ...]) -> Callable[[str], tuple[str, str]]:
    def read(text: str) -> tuple[str, str]:
        name, _, unit = text.rpartition("=")
        if not name or unit not in units:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not COLUMN=UNIT, with a unit among {', '.join(units)}"
            )
        return name, unit

    return read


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


def _margin(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (margin := float(text.replace(",", "."))) < math.inf:
            return margin
    raise argparse.ArgumentTypeError(f"{text!r} is no number of at least 0")


def _period(text: str) -> str | float:
    with suppress(ValueError):
        return int(text) if text.isdecimal() else float(text)
    return text


def with_flags(text: str) -> str:
    """A message of the library, with its keywords as the command spells them."""
    for keyword, flag in _FLAGS.items():
        text = re.sub(rf"(?<![\w'\"-]){re.escape(keyword)}", flag, text)
    return text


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
