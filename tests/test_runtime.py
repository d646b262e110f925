import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_limits

import meanmap as mm
from meanmap import _native, runtime
from reference import peak_growth, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or forks")

LONG_CALLS = [
    "mm.conditional_embedding(x[:20_000], x[:20_000], ridge=1e-3, kernel=mm.Gaussian(), rank=None)",
    "mm.embed(x[:9], kernel=mm.Gaussian()).herd(10**6, candidates=x)",
    "mm.incomplete_cholesky(x[:60_000], kernel=mm.Laplace(), rank=8000)",
    "mm.mmd2_bounds(x, x + 1, tol=1e-9)",
    "mm.mmd_test(x, x, method='lowrank', rank=2000)",
    "mm.hsic(x, x)",
    "mm.hsic_test(x[:20_000], x[:20_000], method='permutation')",
    "mm.hsic_screen(x[:100_000], n_resamples=9999)",
    "mm.mmd2(x, x)",
    "mm.mmd_test(x[:50_000], x[:50_000], method='permutation')",
    "mm.gram_operator(x, kernel=mm.Gaussian()) @ x",
]


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_call_and_leaves_the_library_usable(call):
    done = run_python(f"""
        import signal, threading, time
        x = np.random.default_rng(0).normal(size=(10**6, 8))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped", round(mm.mmd2([0, 1], [2, 3], kernel=mm.Gaussian(1.0)), 6))
    """, timeout=30)  # fmt: skip
    assert done.stdout == "stopped 0.768906\n", done.stderr


@linux_only
def test_a_forked_child_runs_in_parallel_after_its_parent():
    done = run_python("""
        import os
        x, y = np.random.default_rng(0).normal(size=(2, 2000, 3))
        with mm.threads(2):
            value = mm.mmd2(x, y)
            if os.fork() == 0:
                os._exit(mm.mmd2(x, y) != value)
            print(os.wait()[1], mm.mmd2(x, y) == value)
    """, timeout=30)  # fmt: skip
    assert done.stdout == "0 True\n", done.stderr


@linux_only
def test_threads_are_really_started():
    done = run_python("""
        import os
        before = len(os.listdir("/proc/self/task"))
        with mm.threads(7):
            mm.mmd2(np.arange(3000), np.arange(3000))
        print(len(os.listdir("/proc/self/task")) - before)
    """)
    assert done.stdout == "6\n", done.stderr


def test_default_threads_follow_openmp():
    with threadpool_limits(1):
        assert _native.core.default_threads() == 1
    done = run_python("mm.show_config()", env=os.environ | {"OMP_NUM_THREADS": "3"})
    assert "threads 3" in " ".join(done.stdout.split())


@pytest.mark.parametrize("n", [0, -1, 1.5, 10**6])
def test_bad_thread_counts(n):
    with pytest.raises((ValueError, TypeError), match="number of threads"), mm.threads(n):
        pass


def test_calls_from_many_python_threads(rng):
    x, y = rng.normal(size=(2, 800, 3))
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: mm.mmd2(x, y), range(24))) == {mm.mmd2(x, y)}


def test_an_exception_in_a_custom_kernel_comes_through():
    with pytest.raises(ZeroDivisionError):
        mm.mmd2(range(2000), range(2000), kernel=mm.Custom(lambda a, b: 1 / 0))


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [(True, False, True), (False, True, False), (None, True, True), (None, False, False)],
)
def test_progress_bar(progress, terminal, shown, capsys, monkeypatch):
    def slow(a, b):
        time.sleep(0.06)  # longer than the core waits between polls
        return a @ b.T

    monkeypatch.setattr(runtime, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    mm.mmd2([0, 1], [2, 3], kernel=mm.Custom(slow), progress=progress)
    assert ("mmd2" in capsys.readouterr().err) == shown


@linux_only
@pytest.mark.parametrize(
    "call", ["mm.mmd2(x[:100], x)", "mm.mmd_test(x[:100], x, kernel=mm.Gaussian(), n_resamples=99)"]
)
def test_no_square_allocation(call):
    assert peak_growth("x = np.random.default_rng(0).normal(size=(100_000, 2))", call) < 100e6


def test_import_loads_nothing_heavy():
    done = run_python("import sys; print(*sys.modules)")
    assert "meanmap" in done.stdout
    assert not {"scipy", "sklearn", "matplotlib", "pandas", "narwhals", "tqdm"} & set(
        done.stdout.split()
    )


def test_the_instruction_set_is_the_one_asked_for():
    bits = {"baseline": "128", "avx2": "256", "avx512": "512"}
    assert _native.isa == os.environ.get("MEANMAP_ISA", _native.isa)
    assert _native.core.build_info()["vector bits"] == bits[_native.isa]
    assert sum(name.endswith(".core") for name in sys.modules if name.startswith("meanmap")) == 1


def test_an_instruction_set_that_the_cpu_lacks_is_refused():
    lacking = next(isa for isa in ("avx512", "sve") if isa not in _native.cpu.instruction_sets())
    assert (
        "but this CPU runs only" in run_python("", env=os.environ | {"MEANMAP_ISA": lacking}).stderr
    )
