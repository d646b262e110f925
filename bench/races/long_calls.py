"""Inputs of awkward shapes, and how soon long calls show a bar and answer Ctrl-C."""

import subprocess
import sys

import numpy as np

from tests.helpers.long_calls import LONG_CALLS

from ..timing import Row, memory, seconds

#: A timer's handler runs only when Ctrl-C's would. After five seconds it interrupts the call.
WATCHED = """
import signal, time, numpy as np, meanmap as mm
x = np.random.default_rng(0).normal(size=(10**6, 8))
ticks, bars, clock = [], [], time.perf_counter
def tick(*_):
    ticks.append(clock())
    if ticks[-1] > ticks[0] + 5:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
def show(bar, done):
    if bar._label and time.monotonic() - bar._start > mm._runtime._QUIET_SECONDS:
        bars.append(clock())
mm._runtime._Bar.show = show
signal.signal(signal.SIGALRM, tick)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
try:
    tick()
    {}
    signal.setitimer(signal.ITIMER_REAL, 0)
except KeyboardInterrupt:
    pass
print(np.diff([*ticks, clock()]).max(), min([*bars, clock()]) - ticks[0])
"""


def waits(call):
    """The longest that Ctrl-C would wait, and the time until there is a bar or a result."""
    output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", WATCHED.format(call)])
    return list(map(float, output.split()))


def race_waits():
    deaf, blank = np.transpose([waits(call) for call in LONG_CALLS])
    for what, taken in (("the longest wait of Ctrl-C", deaf), ("the wait for a bar", blank)):
        work = f"{what}, in the first 5 s of {len(taken)} long calls"
        yield Row(work, f"median {seconds(np.median(taken))}, worst {seconds(taken.max())}")


def race_shapes():
    rows = "x, y = np.random.default_rng(0).normal(size=(2, {}, {})); units = np.arange(len(x))"
    for work, shape, call in [
        ("10⁵ matched pairs, d = 4", (10**5, 4), "mmd_test(x, y, strata=(units, units))"),
        ("10⁵ strata of four rows, d = 4", (4 * 10**5, 4), "hsic_test(x, y, strata=units // 4)"),
        ("20 × 150,000 a side", (20, 150_000), "mmd_test(x, y)"),
        ("20 × 200,000 a side", (20, 200_000), "mmd_screen(x, y)"),
        ("the same by permutation", (20, 200_000), "mmd_screen(x, y, method='permutation')"),
    ]:
        yield memory(f"`{call.partition('(')[0]}`, {work}", rows.format(*shape), f"mm.{call}")
    yield memory(
        "`learn_tree`, a chain of 10⁴ variables with 200 rows",
        "from scipy.signal import lfilter\n"
        "steps = np.random.default_rng(0).normal(size=(10**4, 200))\n"
        "chain = dict(enumerate(lfilter([0.6], [1, -0.8], steps, axis=0)))",
        "mm.bp.learn_tree(chain, [(i, i + 1) for i in range(10**4 - 1)], rng=0)",
    )
