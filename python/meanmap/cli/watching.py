"""`reference`, `check` and `track`: files fitted to a reference, or measured against one."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .._monitoring.comparison import Comparison
from .._monitoring.history import History
from .._monitoring.reference import Reference, reference
from .._notes import collect_notes, note
from .._printing import View, as_plain
from .._samples import Sample
from .._saving import load, save
from .arguments import with_flags
from .batches import read_batch, read_noted
from .formats import opened
from .output import Outcome
from .source import sources
from .status import doing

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
        rows = read_noted(columns, [name for name in names if name not in unwanted] + times, labels)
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
            rows = read_batch(frozen, source, options.threads)
            result = frozen.compare(rows, **_keywords(options))
        results[rows.name] = replace(result, _notes=(*notes, *result._notes))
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
        time = options.time or (frozen._calendar.column if frozen._calendar else None)
        rows = read_batch(frozen, sources(options)[0], options.threads, time)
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


def _text(options: Namespace, facts: dict[str, Any], views: Sequence[View]) -> str:
    if options.json:
        return json.dumps(as_plain(facts), allow_nan=False)
    flagged = (v._replace(facts=[(k, with_flags(t)) for k, t in v.facts]) for v in views)
    return "\n\n".join(map(str, flagged))


def _page(result: Comparison | History, options: Namespace) -> Callable[[], bytes] | None:
    if options.report is None:
        return None
    return lambda: result.report(level=options.level).encode("utf-8", "backslashreplace")
