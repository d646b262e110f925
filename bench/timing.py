"""Races: meanmap and its peers, timed in turn, with their results checked."""

import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass

import numpy as np

ROUNDS = 5
PATIENCE = 4  # seconds that one contender may take over all rounds, once it has had two
LONG = 20  # seconds of one round, beside which warming up and noise are small


@dataclass
class Row:
    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""

    def __str__(self):
        return f"| {self.work} | {self.ours} | {self.peer} | {self.theirs} | {self.ratio} |"


def seconds(value):
    unit, scale = next((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 0)) if value >= s)
    return f"{float(f'{value / (scale or 1e-6):.3g}'):,g} {unit}"


def best_times(contenders, *, calls=1):
    """Each contender's least time and last result. The first round also compiles and warms up."""
    times = {name: [] for name in contenders}
    results = {}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            if sum(times[name]) * calls > (PATIENCE if len(times[name]) >= 2 else LONG):
                continue
            results.pop(name, None)
            time.sleep(0.2)  # the last contender's threads spin for a while
            start = time.perf_counter()
            for _ in range(calls):
                results[name] = run()
            times[name].append((time.perf_counter() - start) / calls)
    return {name: min(taken) for name, taken in times.items()}, results


def equal(ours, theirs):
    np.testing.assert_allclose(theirs, ours, rtol=1e-7, atol=1e-11)


def race(work, ours, peers, *, check=equal, calls=1):
    """A row for each peer. `check` raises unless a peer's result agrees with ours."""
    times, results = best_times({"meanmap": ours, **peers}, calls=calls)
    for index, name in enumerate(peers):
        if check:
            check(results["meanmap"], results[name])
        first = (work, seconds(times["meanmap"])) if index == 0 else ("", "")
        yield Row(*first, name, seconds(times[name]), f"{times[name] / times['meanmap']:.3g}×")


def memory(work, setup, call):
    """The private memory that a call takes in a new interpreter (Linux)."""
    program = f"""
import threading, time, numpy as np, meanmap as mm
def resident(field="RssAnon:"):
    return 1024 * int(open("/proc/self/status").read().split(field)[1].split()[0])
def watch():
    while True:
        seen.append(resident())
        time.sleep(0.002)
{textwrap.dedent(setup)}
open("/proc/self/clear_refs", "wb", buffering=0).write(b"5")  # resets the peak
seen = [resident()]
threading.Thread(target=watch, daemon=True).start()
start = time.perf_counter()
{call}
# The watcher misses what is taken and freed while the GIL is held.
seen.append(resident("VmHWM:") - resident("RssFile:"))
print(max(seen) - seen[0], time.perf_counter() - start)
"""
    output = subprocess.check_output([sys.executable, "-c", program])
    growth, taken = map(float, output.split()[-2:])  # a peer may print as it is imported
    return Row(f"{work}: memory beyond the input", f"{growth / 1e6:.0f} MB, in {seconds(taken)}")
