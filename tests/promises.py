"""What the public API and the command promise their callers, and whether a change breaks that.

A promise is a fact about one parameter of one name. A change is compatible if every recorded fact
still holds and every new parameter is optional. `make freeze` adds to the record.
"""

import argparse
import dataclasses
import inspect
import json
import re
import sys
from pathlib import Path

import meanmap as mm
from meanmap.cli import parser

RECORD = Path(__file__).with_suffix(".json")
MODULES = (mm, mm.bp, mm.dask, mm.learn, mm.plot, mm.torch)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
}
_OPERATORS = re.compile(r"__(r?(add|sub|mul|matmul|truediv)|neg|len|iter|getitem)__")
_ROUTING = re.compile(r"set_\w+_request")  # made by scikit-learn


def of_function(function):
    promises = {}
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        facts = [f"at {place}"] * (p.kind <= p.VAR_POSITIONAL)
        facts += ["named"] * (p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            facts += ["optional", p.kind.description]
        elif p.default is not p.empty:
            facts += ["optional", f"= {p.default!r}"]
        if p.name != "self":
            promises[p.name] = facts
    return promises


def of_class(name, cls):
    """None stands for what is only read. Users build kernels and estimators, but not results."""
    built = issubclass(cls, mm.Kernel) or name.startswith(("meanmap.learn.", "meanmap.torch."))
    promises = {name: of_function(cls) if built else None}
    ours = [base for base in cls.__mro__ if base.__module__.startswith("meanmap.")]
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    for member in {*fields, *(m for base in ours for m in vars(base))}:
        value = None if member in fields else getattr(cls, member, None)
        if _OPERATORS.fullmatch(member):
            promises[f"{name}.{member}"] = None
        elif member == "__call__" or not (member.startswith("_") or _ROUTING.fullmatch(member)):
            promises[f"{name}.{member}"] = of_function(value) if callable(value) else None
    return promises


def of_command(name, command):
    promises, place = {name: {}}, 0
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subcommand in action.choices.items():
                promises |= of_command(f"{name} {word}", subcommand)
            continue
        facts = [f"takes {1 if action.nargs is None else action.nargs}"]
        facts += ["repeats"] * isinstance(action, argparse._AppendAction)
        facts += ["optional", f"= {action.default!r}"] * (not action.required)
        facts += [f"accepts {choice}" for choice in action.choices or ["anything"]]
        promises[name] |= dict.fromkeys(action.option_strings or [f"argument {place}"], facts)
        place += not action.option_strings
    return promises


def current():
    promises = of_command("$ meanmap", parser())
    for name, value in PUBLIC.items():
        promises |= of_class(name, value) if inspect.isclass(value) else {name: of_function(value)}
    return promises


def breaches(old, new):
    for name, before in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif (before is None) != ((now := new[name]) is None):
            yield f"{name} changed between an attribute and a callable"
        elif before is not None:
            yield from (f"{name}: {breach}" for breach in _of_parameters(before, now))


def _of_parameters(before, now):
    yield from (f"{p} is gone" for p in before if p not in now)
    for parameter, facts in now.items():
        for fact in before.get(parameter, ["optional"]):
            if fact not in facts and not (
                fact.startswith("accepts") and "accepts anything" in facts
            ):
                yield f"{parameter} must be {fact!r}, but is {facts}"


def recorded():
    return json.loads(RECORD.read_text())


if __name__ == "__main__":
    promises = current()
    if broken := list(breaches(recorded(), promises)):
        sys.exit("\n".join(["These changes would break callers:", *broken]))
    lines = (f"{json.dumps(name)}: {json.dumps(promises[name])}" for name in sorted(promises))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
