"""A line that says what the command is doing, and for how long. The library's bars go below it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from .._printing import printable

_QUIET_SECONDS, _TICK_SECONDS = 1.0, 0.25  # Python's start takes up to a second more


@dataclass
class _Step:
    text: str


_step: ContextVar[_Step] = ContextVar("meanmap_step")


def doing(text: str) -> None:
    _step.get(_Step("")).text = printable(text)


@contextmanager
def status_line(text: str, progress: bool | None) -> Iterator[None]:
    """A thread draws it, so it also moves while a reader or a pipe keeps the command waiting."""
    if sys.stderr is None or not (sys.stderr.isatty() if progress is None else progress):
        yield
        return
    from tqdm import tqdm

    step, ended = _Step(text), threading.Event()
    delay = 0 if progress else _QUIET_SECONDS
    layout = "meanmap: {desc} [{elapsed}]"

    def tick() -> None:
        with suppress(OSError), line:
            while not ended.wait(_TICK_SECONDS):
                line.set_description_str(step.text, refresh=False)
                line.update(0)

    line = tqdm(desc=text, bar_format=layout, delay=delay, leave=False, miniters=0)
    clock, token = threading.Thread(target=tick, daemon=True), _step.set(step)
    try:
        clock.start()
        yield
    finally:
        ended.set()
        clock.join(4 * _TICK_SECONDS)
        _step.reset(token)
