"""Ctrl-C and its kin, which unwind the command so that it leaves no file behind."""

from __future__ import annotations

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
_PATIENCE = 0.2  # seconds


def interruptible(command: Callable[[], int], *, whole_process: bool = False) -> int:
    """The command's exit status, or 128 plus the number of the signal that ended it.

    A library may turn the interruption into an error of its own, or swallow it, as DuckDB does
    while it imports. So the signal is remembered, and repeated until the command has ended. The
    `whole_process` then exits at once, since a reader may still be at work in the background.
    """
    received: list[signal.Signals] = []
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_PATIENCE):
            _thread.interrupt_main(received[0])

    def interrupt(number: int, _: object) -> None:
        cleaning_up = bool(received) and sys.exception() is not None
        if not received:
            received.append(signal.Signals(number))
            threading.Thread(target=repeat, daemon=True).start()
        if not (cleaning_up or ended.is_set()):
            raise KeyboardInterrupt

    # A signal that is ignored, as under nohup, or that a caller handles, stays so.
    defaults = (signal.SIG_DFL, signal.default_int_handler)
    in_main = threading.current_thread() is threading.main_thread()
    before = {s: own for s in _SIGNALS if in_main and (own := signal.getsignal(s)) in defaults}
    try:
        for number in before:
            signal.signal(number, interrupt)
        status = command()
        ended.set()
    except BaseException as error:
        ended.set()
        if not (received or isinstance(error, KeyboardInterrupt)):
            raise
        status = 128 + signal.SIGINT
        if whole_process and received:
            os._exit(128 + received[0])
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return 128 + received[0] if received else status


def in_background(call: Callable[[], T], cancel: Callable[[], None] = lambda: None) -> T:
    """Wait for a library's long call, which would itself be deaf to signals."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # a panic in Rust is no Exception
            outcome.set_exception(error if isinstance(error, Exception) else RuntimeError(error))

    worker = threading.Thread(target=work, daemon=True)  # an executor would be awaited at exit
    worker.start()
    try:
        while worker.is_alive():
            worker.join(_PATIENCE)
    except KeyboardInterrupt:
        cancel()
        raise
    return outcome.result()
