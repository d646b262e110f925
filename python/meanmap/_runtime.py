"""How calls run: their threads, progress bars and memory."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Self, TypeVar

import numpy as np

from . import _checks, _native
from ._types import Seed

T = TypeVar("T")

#: The most values of a temporary matrix, where rows are worked through in chunks.
CHUNK_VALUES = 2**22

_threads = ContextVar("meanmap_threads", default=0)

_MOST_THREADS = 4096  # OpenMP ends the process if it cannot start a thread
_QUIET_SECONDS = 1.0


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Use `n` threads for the calls that this Python thread makes inside the block.

    Without it, meanmap follows ``OMP_NUM_THREADS``, threadpoolctl, the CPU affinity at import and
    the cgroups' CPU quotas. Results have the same bits at any number of threads.

    Parameters
    ----------
    n : int
        The number of threads, at least 1.

    Examples
    --------
    >>> with mm.threads(1):
    ...     value = mm.mmd2([0, 1], [2, 3])
    """
    if _checks.count(n, "the number of threads") > _MOST_THREADS:
        raise ValueError(f"the number of threads must be at most {_MOST_THREADS}, not {n}")
    token = _threads.set(int(n))
    try:
        yield
    finally:
        _threads.reset(token)


def show_config() -> None:
    """Print the version, the instruction set in use, the threads and the compiler.

    Examples
    --------
    >>> mm.show_config()
    meanmap ...
    instruction set ...
    """
    from importlib.metadata import version

    facts = {
        "meanmap": version("meanmap"),
        "instruction set": _native.isa,
        "CPU supports": ", ".join(_native.cpu.instruction_sets()),
        "threads": _threads.get() or _native.core.default_threads(),
        **_native.core.build_info(),
        "Python": sys.version.split()[0],
        "NumPy": np.__version__,
    }
    for name, value in facts.items():
        print(f"{name:16} {value}")


class _Bar:
    """A progress bar that is drawn only once it is wanted."""

    def __init__(self, label: str, progress: bool | None) -> None:
        self._label = label
        self._progress = progress
        self._start = time.monotonic()
        self._drawn: Any = None
        self.done = 0.0

    def show(self, done: float) -> None:
        if self._drawn is None and self._wanted():
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            # With no miniters, tqdm stops redrawing when a quick stage gives way to a slow one.
            self._drawn = tqdm(
                desc=self._label, total=1, initial=done, leave=False, bar_format=layout, miniters=0
            )
        if self._drawn is not None:
            self._drawn.update(min(done, 1) - self._drawn.n)

    def close(self) -> None:
        if self._drawn is not None:
            self._drawn.close()
        self._drawn, self._progress = None, False

    def _wanted(self) -> bool:
        if self._progress is not None:
            return self._progress
        return time.monotonic() - self._start > _QUIET_SECONDS and (
            "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        )


_current_bar: ContextVar[_Bar | None] = ContextVar("meanmap_bar", default=None)


class Control:
    """What the core consults during a call: the threads to use, and where to report progress.

    One with no bar of its own keeps that of the call around it drawn, without advancing it.
    """

    def __init__(self, label: str = "", progress: bool | None = False) -> None:
        self.threads = _threads.get()
        self._bar = None if progress is False else _Bar(label, progress)
        self._from, self._share = 0.0, 1.0
        _redraw()  # the core never polls in a short step, of which there may be thousands

    def poll(self, done: float) -> None:
        if self._bar is None:
            _redraw()
        else:
            self._bar.done = self._from + done * self._share
            self._bar.show(self._bar.done)

    def part(self, before: float, share: float, whole: float) -> Control:
        """A control for a step that fills `share` of this bar from `before`, out of `whole`."""
        step = Control()
        step._bar = self._bar
        step._from = self._from + self._share * before / whole
        step._share = self._share * share / whole
        step.poll(0)
        return step

    def each(self, items: Collection[T]) -> Iterator[tuple[T, Control]]:
        """Each item, with a control for its equal share of this bar."""
        return ((item, self.part(done, 1, len(items))) for done, item in enumerate(items))

    def __enter__(self) -> Self:
        self._outer = _current_bar.get()
        _current_bar.set(self._bar or self._outer)
        return self

    def __exit__(self, *exception: object) -> None:
        _current_bar.set(self._outer)
        if self._bar is not None:
            self._bar.close()


def _redraw() -> None:
    if (bar := _current_bar.get()) is not None:
        bar.show(bar.done)


def draw_seed(rng: Seed) -> int:
    """A seed for the core's own generator."""
    return int(np.random.default_rng(rng).integers(2**64, dtype=np.uint64))


def available_memory() -> float:
    """The bytes that this process may still take, as far as the system tells."""
    if sys.platform == "win32":
        import ctypes

        # MEMORYSTATUSEX: its own size, the physical memory and its free part, then what can be
        # committed and its free part. Windows refuses more than that.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return float(min(status[1], status[4]))
    limits = [float("inf")]
    with suppress(ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if sys.platform == "linux":
        import resource
        from pathlib import Path

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            with suppress(OSError):
                pages = int(Path("/proc/self/statm").read_text().split()[0])
                limits.append(max(cap - pages * resource.getpagesize(), 0))
        with suppress(OSError, IndexError):
            report = Path("/proc/meminfo").read_text()
            limits.append(1024 * int(report.split("MemAvailable:")[1].split()[0]))
        limits.append(_native.cpu.cgroup_limits()[1])
    return min(limits)


def require_memory(size: float, what: str, alternative: str) -> None:
    """Refuse `size` bytes at once, where the system might grant them and kill the process later."""
    if size > 2**26 and size > (available := available_memory()):
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB are available: "
            f"{alternative}"
        )
