"""`compare` and `depend`: from options to a library call, and on to the output."""

from __future__ import annotations

import json
import secrets
import sys
import warnings
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._hypothesis.independence.hsic import hsic_test
from .._hypothesis.independence.screen import hsic_screen
from .._hypothesis.several.ksample import ksample_test
from .._hypothesis.two_sample.mmd import mmd_test
from .._hypothesis.two_sample.screen import mmd_screen
from .._kernels.radial import Delta
from .._native import core
from .._runtime import threads
from .._samples import Sample, pool
from . import watching
from .arguments import REJECTED
from .columns import Columns
from .formats import opened
from .output import Outcome, check_destination, show, write
from .report import Report
from .rows import Rows, read_rows, side_name
from .source import listed, sources
from .status import status_line


def run(options: Namespace) -> int:
    if options.seed is None and options.command not in ("check", "track"):
        options.seed = secrets.randbelow(10**9)
    options.threads = options.threads or core.default_threads()
    for flag in ("output", "plot", "report"):
        if getattr(options, flag, None) is not None:
            check_destination(options, flag)
    with threads(options.threads), warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", UserWarning)
        with status_line("starting", options.progress):
            tests = options.command in ("compare", "depend")
            outcome = _test(options, doubts) if tests else watching.run(options)
        show(outcome.text + "\n", sys.stdout)
        if outcome.illustrate:
            with status_line("drawing", options.progress):
                write(options.plot if tests else options.report, outcome.illustrate())
    return REJECTED if outcome.rejected and options.fail_on_reject else 0


def _test(options: Namespace, doubts: list[warnings.WarningMessage]) -> Outcome:
    _check(options)
    if options.plot is not None:
        from . import picture

        form = picture.format_of(options.plot)
    report = (_compare if options.command == "compare" else _depend)(options)
    report.rows.notes += [str(d.message) for d in doubts if d.category is UserWarning]
    text = json.dumps(report.facts(), allow_nan=False) if options.json else str(report)
    draw = None if options.plot is None else partial(picture.draw, report, form)
    return Outcome(text, report.rejected, draw)


def _check(options: Namespace) -> None:
    """Refuse what is wrong whatever the files hold."""
    if options.method != "moments" and options.level < 1 / (options.resamples + 1):
        raise ValueError(
            f"{options.resamples:,} resamples can never reach --level {options.level:g}: pass "
            f"--resamples {10 / options.level - 1:.0f} or so"
        )
    if options.block_length and (options.groups or options.strata):
        raise ValueError("--block-length cannot be combined with --groups or --strata")
    if options.command == "depend":
        if options.given and (options.strata or options.block_length or options.method != "auto"):
            raise ValueError("--given cannot be combined with --method, --strata or --block-length")
    elif len(options.files) != (2 if options.by is None else 1):
        raise ValueError("compare takes two files, or one file and --by COLUMN")
    elif options.by is None and (options.between or options.control is not None):
        raise ValueError(f"--{'between' if options.between else 'control'} needs --by")


def _compare(options: Namespace) -> Report:
    by = [] if options.by is None else [options.by]
    rows = _read(options, {"compared": options.columns, "by": by}, options.between)
    if len(rows.samples) > 2 or options.control is not None:
        return _compare_several(options, rows)
    x, y = rows.of("compared")
    keywords = _keywords(options)
    keywords |= {role: tuple(rows.of(role)) or None for role in ("groups", "strata")}
    for one, two in zip(*(side.columns for side in rows.of("strata")), strict=True):
        if not set(one.levels) & set(two.levels):
            raise ValueError(
                f"--strata: column {one.name!r} has no value in both {x.name} and {y.name}, so no "
                "row can change sides: spell them alike"
            )
    result = mmd_test(x, y, method=options.method, **keywords)
    if finding := result.finding:  # its rows, by their places in the files
        of_x, of_y = (
            tuple(side.row_numbers[list(own)].tolist())
            for side, own in zip(rows.samples, finding.rows, strict=True)
        )
        result = replace(result, finding=replace(finding, rows=(of_x, of_y)))
    screening = mmd_screen(x, y, method=_screen_method(options), **keywords)
    return Report(result, screening, rows, options.level, options.seed)


def _compare_several(options: Namespace, rows: Rows) -> Report:
    """A column differs among the samples if it depends on their labels."""
    by = rows.of("by")
    prefix = side_name(column := by[0].label(0), "")
    values = [sample.name.removeprefix(prefix) for sample in rows.samples]
    if lone := [value for value, own in zip(values, by, strict=True) if len(own) < 2]:
        raise ValueError(
            f"--by: each value needs two rows, but column {column!r} has one row only for "
            f"{listed(lone)}: leave those out, or name two values with --between"
        )
    control = None if options.control is None else rows.label(options.control)
    if control is not None and control not in values:
        raise ValueError(
            f"--control: column {column!r} has no usable row with {control!r}, only with "
            f"{listed(values)}"
        )
    samples, keywords = rows.of("compared"), _keywords(options)
    designs: dict[str, Any] = {role: rows.of(role) or None for role in ("groups", "strata")}
    named = dict(zip(values, samples, strict=True))
    result = ksample_test(named, control=control, method=options.method, **keywords, **designs)

    order = np.argsort(np.concatenate([sample.row_numbers for sample in rows.samples]))

    def as_in_file(sides: list[Sample]) -> Sample:
        return replace(pool(sides).take(order), origin=None)

    keywords |= {role: sides and as_in_file(sides) for role, sides in designs.items()}
    if not (options.groups or options.block_length):
        keywords["method"] = _screen_method(options)
    screening = hsic_screen(as_in_file(samples), as_in_file(by), kernel_y=Delta(), **keywords)
    return Report(result, screening, rows, options.level, options.seed)


def _screen_method(options: Namespace) -> Any:
    return "auto" if options.method == "lowrank" else options.method


def _depend(options: Namespace) -> Report:
    rows = _read(options, {"x": options.x, "y": options.y, "given": options.given})
    x, y, given, groups, strata = (
        next(iter(rows.of(role)), None) for role in ("x", "y", "given", "groups", "strata")
    )
    keywords = _keywords(options)
    keywords |= {"groups": groups, "strata": strata, "given": given}
    result = hsic_test(x, y, method=options.method, **keywords)
    keywords["method"] = _screen_method(options)
    screening = hsic_screen(x, y, **keywords) if len(result.columns) > 1 else None
    return Report(result, screening, rows, options.level, options.seed)


def _keywords(options: Namespace) -> dict[str, Any]:
    return {
        "n_resamples": options.resamples,
        "rng": options.seed,
        "block_length": options.block_length,
        "nan_policy": "keep" if options.missing == "keep" else "raise",
        "progress": options.progress,
    }


def _read(
    options: Namespace, typed: dict[str, list[str]], between: list[str] | None = None
) -> Rows:
    with opened(sources(options), options.threads) as columns:
        typed = typed | {"groups": options.groups, "strata": options.strata}
        roles = _roles(columns, typed, options.drop)
        categories = columns.find(options.category, "--category")
        return read_rows(columns, roles, categories, options.missing, between)


def _roles(columns: Columns, typed: dict[str, list[str]], dropped: list[str]) -> dict[str, str]:
    """The role of each column in use. The first role defaults to all columns without another."""
    main = next(iter(typed))
    flag = {role: "--columns" if role == "compared" else f"--{role}" for role in typed}
    roles: dict[str, str] = {}
    for role, texts in typed.items():
        for name in columns.find(texts, flag[role]):
            if roles.setdefault(name, role) != role:
                raise ValueError(f"column {name!r} is in both {flag[roles[name]]} and {flag[role]}")
    if not typed[main]:
        roles = dict.fromkeys(columns.others(roles), main) | roles
    for name in columns.find(dropped, "--drop"):
        if (role := roles.pop(name, main)) != main:
            raise ValueError(f"column {name!r} is in both {flag[role]} and --drop")
    if main not in roles.values():
        raise ValueError("no column is left to test")
    if list(roles.values()).count("by") > 1:
        raise ValueError("--by takes one column")
    return roles
