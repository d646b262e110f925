import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_limits

import meanmap as mm
from helpers.long_calls import LONG_CALLS
from helpers.reference import peak_growth, run_python
from meanmap import _native, _runtime
from meanmap._kernels.encoding import SUPPLIED, Metric, leaf

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or forks")
unsanitized = pytest.mark.skipif(
    "asan" in os.environ.get("LD_PRELOAD", ""), reason="AddressSanitizer has its own allocator"
)

#: Each is large enough to run in parallel, and returns arrays or numbers.
ALGORITHMS = {
    "gram": lambda x, y, k: mm.gram(x, y, kernel=k),
    "product": lambda x, y, k: mm.gram_operator(x, kernel=k) @ y,
    "mmd2": lambda x, y, k: mm.mmd2(x, y, kernel=k),
    "mmd2_estimate": lambda x, y, k: mm.mmd2_estimate(x, y, kernel=k).standard_error,
    "mmd2_bounds": lambda x, y, k: mm.mmd2_bounds(x, y, kernel=k, tol=0.1, rng=0),
    "mmd_test": lambda x, y, k: (
        mm.mmd_test(x, y, kernel=k, n_resamples=19, rng=0).null_distribution
    ),
    "lowrank mmd_test": lambda x, y, k: (
        mm.mmd_test(x, y, kernel=k, method="lowrank", rank=30, rng=0).null_distribution
    ),
    "hsic": lambda x, y, k: mm.hsic(x, y, kernel=k),
    "hsic_test": lambda x, y, k: (
        mm.hsic_test(x, y, kernel=k, n_resamples=19, rng=0).null_distribution
    ),
    "cholesky": lambda x, y, k: mm.incomplete_cholesky(x, kernel=k, rank=100, rng=0).factor,
    "embedding": lambda x, y, k: mm.embed(x, kernel=k)(y),
    "conditional": lambda x, y, k: mm.conditional_embedding(
        x, y, kernel=k, ridge=1e-3, rank=None
    ).mean(y),
}


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_call_and_leaves_the_library_usable(call):
    done = run_python(f"""
        import signal, threading, time
        x = np.random.default_rng(0).normal(size=(10**6, 8))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        try:
            while True:  # on a fast machine, one call may be over in time
                {call}
        except KeyboardInterrupt:
            print("stopped", round(mm.mmd2([0, 1], [2, 3], kernel=mm.Gaussian(1.0)), 6))
    """, timeout=30)  # fmt: skip
    assert done.stdout == "stopped 0.768906\n", done.stderr


@linux_only
@pytest.mark.parametrize("setting", [{}, {"KMP_INIT_AT_FORK": "FALSE"}], ids=["plain", "sklearn"])
@pytest.mark.parametrize("swapped", [False, True], ids=["linked", "llvm as libgomp"])
def test_a_forked_child_works_after_its_parent(setting, swapped, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    if swapped:  # as conda has it
        if not (llvm := next(Path("/usr/lib").glob("*/libomp.so.5"), None)):
            pytest.skip("LLVM's OpenMP runtime is not installed")
        (tmp_path / "libgomp.so.1").symlink_to(llvm)
        env["LD_LIBRARY_PATH"] = str(tmp_path)
    done = run_python("""
        import os
        x, y = np.random.default_rng(0).normal(size=(2, 2000, 3))
        with mm.threads(2):
            value = mm.mmd2(x, y)
            if os.fork() == 0:
                os._exit(mm.mmd2(x, y) != value)
            print(os.wait()[1], mm.mmd2(x, y) == value)
    """, timeout=30, env=env | setting)  # fmt: skip
    assert done.stdout == "0 True\n", done.stderr


@linux_only
def test_a_fork_when_pytorch_has_loaded_its_own_openmp_first():
    program = textwrap.dedent("""
        import os, torch, numpy as np, meanmap as mm
        x, y = np.random.default_rng(0).normal(size=(2, 2000, 3))
        with mm.threads(2):
            value = mm.mmd2(x, y)
            if os.fork() == 0:
                os._exit(mm.mmd2(x, y) != value)
        print(os.wait()[1])
    """)
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"0\n"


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


@pytest.mark.skipif(
    sys.platform == "win32" and "GNU" in _native.core.build_info()["compiler"],
    reason="MinGW's OpenMP is linked statically, out of threadpoolctl's sight",
)
def test_threadpoolctl_limits_the_threads():
    with threadpool_limits(1):
        assert _native.core.default_threads() == 1


def test_default_threads_follow_openmp():
    done = run_python("mm.show_config()", env=os.environ | {"OMP_NUM_THREADS": "3"})
    assert "threads 3" in " ".join(done.stdout.split())


@linux_only
def test_affinity_counts_at_import_and_threadpoolctl_in_its_own_thread():
    program = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import meanmap"
    report = "; print(meanmap._native.core.default_threads())"
    env = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    assert int(subprocess.check_output([sys.executable, "-c", program + report], env=env)) == 1

    usual = _native.core.default_threads()
    with threadpool_limits(1), ThreadPoolExecutor(1) as pool:
        assert pool.submit(_native.core.default_threads).result() == usual


def test_available_memory_is_plausible():
    assert 10**7 < _runtime.available_memory() <= psutil.virtual_memory().total


@pytest.mark.parametrize("n", [0, -1, 1.5, 10**6])
def test_bad_thread_counts(n):
    with pytest.raises((ValueError, TypeError), match="number of threads"), mm.threads(n):
        pass


@pytest.mark.parametrize("name", ALGORITHMS)
def test_same_bits_from_many_python_threads_at_any_thread_count(name, rng):
    x, y = rng.normal(size=(2, 600, 5))  # wide enough for the norm expansion
    kernel = mm.Gaussian(2.0)

    def run(threads):
        with mm.threads(threads):
            return np.asarray(ALGORITHMS[name](x, y, kernel)).tobytes()

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(run, [1, 2, 17, 1, 2, 17])) == {run(1)}


@pytest.mark.parametrize("shape", [(3, 4, 4), (1, 4, 4), (9, 5, 1), (1, 40, 1), (2, 3, 11)])
def test_same_bits_wherever_arrays_lie_in_memory(shape, rng):
    def placed(values, offset):
        return np.append(np.zeros(offset), values)[offset:].reshape(values.shape)

    (m, k, n), results = shape, set()
    a, b = rng.normal(size=(m, k)), rng.normal(size=(k, n))
    for offset in range(32):
        left, right, out = (placed(v, offset) for v in (a, b, np.zeros((m, n))))
        _native.core.add_matrix_product(left, right, k, out, _runtime.Control())
        results.add(out.tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_exception_in_a_custom_kernel_comes_through(name, rng):
    x, y = rng.normal(size=(2, 300, 3))
    calls, failing_call = 0, None

    def block(a, b):
        nonlocal calls
        calls += 1
        if calls == failing_call:
            raise SystemExit("from the kernel")  # not even an Exception
        return np.exp(-((a[:, :1] - b[:, 0]) ** 2))

    with mm.threads(2):
        expected = ALGORITHMS[name](x, y, mm.Custom(block))
        for failing_call in (1, calls):  # noqa: B007
            calls = 0
            with pytest.raises(SystemExit, match="from the kernel"):
                ALGORITHMS[name](x, y, mm.Custom(block))
        np.testing.assert_array_equal(ALGORITHMS[name](x, y, mm.Custom(block)), expected)


def test_the_caller_s_code_keeps_its_subnormal_numbers(rng, monkeypatch):
    halves = {"kernel": set(), "progress": set()}

    def halve(where):
        halves[where].add(sys.float_info.min / 2)

    def kernel(a, b):
        halve("kernel")
        time.sleep(0.06)  # long enough for a poll
        return a @ b.T

    monkeypatch.setattr(mm._runtime._Bar, "show", lambda *_: halve("progress"))
    mm.mmd2(*rng.normal(size=(2, 50)), kernel=mm.Custom(kernel))
    mm.mmd2(*rng.normal(size=(2, 2000)))
    halve("kernel")
    assert halves == {"kernel": {2.0**-1023}, "progress": {2.0**-1023}}


def test_a_custom_kernel_may_call_the_library(rng):
    x, y = rng.normal(size=(2, 600, 3))
    nested = mm.Custom(lambda a, b: mm.gram(a, b, kernel=mm.Gaussian(1.0)))
    with mm.threads(2):
        assert mm.mmd2(x, y, kernel=nested) == pytest.approx(mm.mmd2(x, y, kernel=mm.Gaussian(1.0)))


@pytest.mark.parametrize("bad_rows", [[0], [-1], slice(None)])
def test_an_exception_in_a_worker_comes_through(bad_rows):
    rows = np.zeros((2000, 1))
    rows[bad_rows] = 1
    kernel = leaf(Metric(SUPPLIED, 0, supplied=np.ones((1, 1))), "identity")
    with mm.threads(5), pytest.raises(ValueError, match="outside the precomputed matrix"):
        _native.core.gram(kernel, (rows,), None, np.empty((2000, 2000)), _runtime.Control())


def test_joblib_workers():
    done = run_python("""
        from joblib import Parallel, delayed
        x, y = np.random.default_rng(0).normal(size=(2, 1000, 3))
        expected = mm.mmd_test(x, y, kernel=mm.Gaussian(), rng=0).null_distribution
        for backend in ("loky", "threading"):
            results = Parallel(2, backend=backend, max_nbytes=100)(  # read-only memory maps
                delayed(mm.mmd_test)(x, y, kernel=mm.Gaussian(), rng=0) for _ in range(3)
            )
            print(all(np.array_equal(result.null_distribution, expected) for result in results))
    """)
    assert done.stdout == "True\nTrue\n", done.stderr


@linux_only
def test_a_fork_while_another_thread_is_in_a_call():
    done = run_python("""
        import os, threading, time
        x = np.random.default_rng(0).normal(size=(10**6, 1))
        def mmd2(rows):
            with mm.threads(2):
                return mm.mmd2(x[:rows], x[-rows:], kernel=mm.Gaussian(1.0))
        value = mmd2(2000)
        threading.Thread(target=mmd2, args=[10**6], daemon=True).start()
        time.sleep(0.2)
        if os.fork() == 0:
            os._exit(mmd2(2000) != value)
        print(os.wait()[1])
    """, timeout=30)  # fmt: skip
    assert done.stdout == "0\n", done.stderr


@pytest.mark.parametrize("rows", [300, 10**6], ids=["returning", "polling"])
def test_python_exits_cleanly_while_a_daemon_thread_is_in_a_call(rows):
    done = run_python(f"""
        import sys, threading, time
        x = np.random.default_rng(0).normal(size={rows})
        def work():
            while True:
                mm.mmd2(x, x, kernel=mm.Gaussian(1.0))
        class SlowToExit:
            def __del__(self, lock=threading.Lock()):  # on Windows, time.sleep is gone by then
                lock.acquire(), lock.acquire(timeout=0.3)
        sys.modules["slow_to_exit"] = SlowToExit()
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """, timeout=30)  # fmt: skip
    assert (done.returncode, done.stderr) == (0, "")


@linux_only
@unsanitized
def test_a_cap_on_memory():
    done = run_python("""
        import resource
        x = np.random.default_rng(0).normal(size=10_000)
        texts = ["ab" * 10**7]
        mm.gram(["ab"], kernel=mm.Spectrum(2))
        value = mm.mmd2(x, x + 1)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 220 * 10**6, resource.RLIM_INFINITY))
        for sample, kernel in [(x, mm.Gaussian()), (texts, mm.Spectrum(2))]:
            try:
                mm.gram(sample, kernel=kernel)
            except MemoryError as error:
                print(error)
        print(mm.mmd2(x, x + 1) == value)
    """)
    foreseen, inside_the_core, usable = done.stdout.splitlines()
    assert "needs 0.8 GB, but 0.2 GB are available" in foreseen
    assert "bad_alloc" in inside_the_core
    assert usable == "True"


@linux_only
@unsanitized
def test_no_growth_over_many_calls():
    setup = """
import contextlib
x, y = np.random.default_rng(0).normal(size=(2, 5, 2))
kernel, failing = mm.Gaussian(1.0), mm.Custom(lambda a, b: 1 / 0)
def rounds(count):
    for _ in range(count):
        for _ in range(48):
            mm.mmd2(x, y, kernel=kernel), mm.gram(x, kernel=kernel)
        mm.hsic(x, y, kernel=kernel), mm.incomplete_cholesky(x, kernel=kernel, rank=2, rng=0)
        mm.gram(["ab", "b"], kernel=mm.Spectrum(2))
        with contextlib.suppress(ZeroDivisionError):
            mm.mmd2(x, y, kernel=failing)
rounds(50)"""
    assert peak_growth(setup, "rounds(1000)") < 500_000  # five bytes a call


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [(True, False, True), (False, True, False), (None, True, True), (None, False, False)],
)
def test_progress_bar(progress, terminal, shown, capsys, monkeypatch):
    def slow(a, b):
        time.sleep(0.06)  # longer than the core waits between polls
        return a @ b.T

    monkeypatch.setattr(_runtime, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    mm.mmd2([0, 1], [2, 3], kernel=mm.Custom(slow), progress=progress)
    assert ("mmd2" in capsys.readouterr().err) == shown


@linux_only
@pytest.mark.parametrize(
    "call", ["mm.mmd2(x[:100], x)", "mm.mmd_test(x[:100], x, kernel=mm.Gaussian(), n_resamples=99)"]
)
def test_no_square_allocation(call):
    assert peak_growth("x = np.random.default_rng(0).normal(size=(20_000, 2))", call) < 50e6


def test_import_loads_nothing_heavy():
    done = run_python("import sys; print(*sys.modules)")
    assert "meanmap" in done.stdout
    assert not {"scipy", "sklearn", "matplotlib", "pandas", "narwhals", "jinja2", "tqdm"} & set(
        done.stdout.split()
    )


def test_the_instruction_set_is_the_one_asked_for():
    bits = {"baseline": "128", "avx2": "256", "avx512": "512"}
    assert _native.isa == os.environ.get("MEANMAP_ISA", _native.isa)
    assert _native.core.build_info()["vector bits"] == bits[_native.isa]
    assert sum(name.endswith(".core") for name in sys.modules if name.startswith("meanmap")) == 1


@linux_only
def test_the_cpu_is_read_as_linux_reads_it():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    avx2 = {"avx2", "fma", "bmi1", "bmi2", "popcnt"}
    needs = {"avx512": avx2 | {f"avx512{part}" for part in ("f", "dq", "bw", "vl")}, "avx2": avx2}
    assert _native.cpu.instruction_sets() == (*(i for i in needs if needs[i] <= flags), "baseline")


def test_an_instruction_set_that_the_cpu_lacks_is_refused():
    lacking = next(isa for isa in ("avx512", "sve") if isa not in _native.cpu.instruction_sets())
    assert (
        "but this CPU runs only" in run_python("", env=os.environ | {"MEANMAP_ISA": lacking}).stderr
    )
