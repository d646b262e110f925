"""`reference`, `check` and `track`: files fitted to a reference, or measured against one."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._monitoring.comparison import Comparison
from .._monitoring.history import History
from .._monitoring.reference import Reference, reference
from .._notes import collect_notes, note
from .._printing import View, as_plain
from .._samples import Column, Sample
from .._saving import load, save
from .agreement import (
    case_twins,
    check_guesses,
    doubts,
    in_one_case,
    require_same_kinds,
    rounded_alike,
)
from .arguments import with_flags
from .columns import Columns
from .formats import opened
from .output import Outcome
from .source import MISSING, Source, listed, sources
from .status import doing
from .table import as_label

_POLICIES: dict[str, Any] = {"error": "raise", "drop": "omit", "keep": "keep"}


def run(options: Namespace) -> Outcome:
    if options.command == "reference":
        return _fit(options)
    doing(f"reading {options.reference}")
    if not isinstance(frozen := load(options.reference), Reference):
        raise ValueError(f"{options.reference} holds no reference: 'meanmap reference' makes one")
    least = frozen._baseline.least_pvalue if frozen._baseline else 1 / (options.resamples + 1)
    if options.level < least:
        remedy = "fit it to more periods" if frozen._baseline else "pass more --resamples"
        raise ValueError(
            f"no p-value can be below {least:.2g}, so --level {options.level:g} is out of reach: "
            f"{remedy}, or raise it"
        )
    return (_check if options.command == "check" else _track)(frozen, options)


def _fit(options: Namespace) -> Outcome:
    with collect_notes() as notes, opened(sources(options), options.threads) as columns:
        times = columns.find([options.time] if options.time else [], "--time")
        names = columns.find(options.columns, "--columns") or columns.others(())
        unwanted = [*columns.find(options.drop, "--drop"), *times]
        labels = columns.categories()
        labels |= dict.fromkeys(columns.find(options.category, "--category"), True)
        rows = _read(columns, [name for name in names if name not in unwanted] + times, labels)
        if options.time_zone:
            rows = _in_zone(rows, options.time_zone, bool(times))
        elif times and rows.columns[-1].zone == "UTC":
            note("The times have offsets, so periods start in UTC: --time-zone names another.")
        doing("computing")
        frozen = reference(
            rows,
            time=times[0] if times else None,
            period=options.period,
            nan_policy=_POLICIES[options.missing],
            rng=options.seed,
            progress=options.progress,
        )
    frozen = replace(frozen, notes=(*notes, *frozen.notes))
    save(frozen, options.output)
    view = frozen._view()
    view = view._replace(facts=[*view.facts, ("seed", str(options.seed)), ("file", options.output)])
    return Outcome(_text(options, frozen.to_dict() | {"seed": options.seed}, [view]))


def _in_zone(rows: Sample, zone: str, timed: bool) -> Sample:
    if not timed or rows.columns[-1].zone is None:
        raise ValueError("--time-zone needs a --time column with offsets, as in 12:00+02:00")
    return replace(rows, columns=(*rows.columns[:-1], replace(rows.columns[-1], zone=zone)))


def _check(frozen: Reference, options: Namespace) -> Outcome:
    results = {}
    for source in sources(options):
        with collect_notes() as notes:
            result = frozen.compare(_batch(frozen, source, options)[0], **_keywords(options))
        results[str(source)] = replace(result, _notes=(*notes, *result._notes))
    files = [
        {"file": name, "rejected": own.pvalue <= options.level, **own.to_dict()}
        | {"verdict": own._sentence(options.level)}
        for name, own in results.items()
    ]
    rejected = any(own["rejected"] for own in files)
    views = {name: own._view(options.level) for name, own in results.items()}
    titled = [view._replace(title=f"{name}: {view.title}") for name, view in views.items()]
    text = _text(options, {"level": options.level, "rejected": rejected, "files": files}, titled)
    each = tuple(replace(own, period=name) for name, own in results.items())
    return Outcome(text, rejected, _page(History(each) if len(each) > 1 else result, options))


def _track(frozen: Reference, options: Namespace) -> Outcome:
    with collect_notes() as notes:
        own = frozen._calendar.column if frozen._calendar else None
        rows, time = _batch(frozen, sources(options)[0], options, options.time or own)
        history = frozen.track(rows, time=time, period=options.period, **_keywords(options))
    history = replace(history, notes=(*notes, *history.notes))
    flagged = history.flagged(options.level)
    facts = {
        "verdict": history._sentence(options.level),
        "level": options.level,
        "margin": options.margin,
        "least_pvalue": history.least_pvalue,
        "rejected": bool(flagged),
        "flagged": [each.period for each in flagged],
        "periods": history.to_dict(),
        "notes": history.notes,
    }
    text = _text(options, facts, [history._view(options.level, len(history))])
    return Outcome(text, bool(flagged), _page(history, options))


def _keywords(options: Namespace) -> dict[str, Any]:
    return {
        "margin": options.margin,
        "n_resamples": options.resamples,
        "rng": options.seed,
        "progress": options.progress,
    }


def _batch(
    frozen: Reference, source: Source, options: Namespace, time: Hashable = None
) -> tuple[Sample, Any]:
    """A file's rows, with its columns read as the reference's were; and the name of its time."""
    example, kept = frozen._lens.layout.example, frozen._summary.rows
    with opened([source], options.threads) as columns:
        if not example.names:
            return _read(columns, columns.tables[0].names, {}), time
        wanted = [*example.names, *([] if time is None else [time])]
        if absent := [name for name in wanted if not columns.has(str(name))]:
            raise ValueError(f"{source} has no column {listed(absent)}, which the reference needs")
        names = [columns.find([str(name)], "the reference")[0] for name in wanted]
        known = {str(name) for name in frozen._lens.layout.left_out.values()}
        if extra := [name for name in columns.others(names) if name not in known]:
            note(f"Columns that the reference lacks were left out: {listed(extra)}.")
        labels = {
            name: any(str(label).lower() in MISSING for label in column.levels)
            for name, column in zip(names, kept.columns, strict=False)
            if column.levels is not None and not isinstance(column.levels[0], Real)
        }
        rows = _read(columns, names, labels)
    guesses = columns.guesses(0)
    renamed = [replace(own, name=name) for own, name in zip(rows.columns, wanted, strict=True)]
    renamed[: kept.width] = map(_spelled_as, renamed, kept.columns)
    guessed = {
        own: guesses[name] for name, own in zip(names, wanted, strict=True) if name in guesses
    }
    model = replace(kept.select(range(example.width)), name="the reference")
    check_guesses(guessed, model)
    return _reconciled(replace(rows, columns=tuple(renamed)), model, source), time


def _reconciled(rows: Sample, model: Sample, source: Source) -> Sample:
    """The rows, whose first columns are the model's, as far as they differ from it in spelling."""
    if source.ignore_case:
        rows = in_one_case([model, rows])[1]
    rows, notes = rounded_alike(model, rows)
    filled = ~(
        np.isnan(model.values).all(axis=0) | np.isnan(rows.values).all(axis=0)[: model.width]
    )
    if plain := [j for j in np.flatnonzero(filled) if model.columns[j].levels is None]:
        require_same_kinds(model.select(plain), rows.select(plain))
    for text in (*notes, *case_twins([model, rows]), *doubts(model, rows)):
        note(text)
    return rows


def _spelled_as(column: Column, model: Column) -> Column:
    """A file's labels are tidied text, but those of a reference from Python need not be."""
    if column.levels is None or model.levels is None:
        return column
    spellings = {as_label(str(label)): label for label in model.levels}
    levels = [spellings.get(label, label) for label in column.levels]
    return replace(column, levels=np.fromiter(levels, object, len(levels)))


def _read(columns: Columns, names: Sequence[str], labels: Mapping[str, bool]) -> Sample:
    if not names:
        raise ValueError("no column is left to watch")
    (rows,) = columns.read(names, labels)
    for text in columns.notes + case_twins([rows]):
        note(text)
    return rows


def _text(options: Namespace, facts: dict[str, Any], views: Sequence[View]) -> str:
    if options.json:
        return json.dumps(as_plain(facts), allow_nan=False)
    flagged = (v._replace(facts=[(k, with_flags(t)) for k, t in v.facts]) for v in views)
    return "\n\n".join(map(str, flagged))


def _page(result: Comparison | History, options: Namespace) -> Callable[[], bytes] | None:
    if options.report is None:
        return None
    return lambda: result.report(level=options.level).encode("utf-8", "backslashreplace")
