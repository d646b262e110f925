"""The command among signals, pipes, terminals and disks that fail."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from helpers.shell import write
from meanmap.cli.signals import in_background, interruptible

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")


@pytest.fixture
def start(sh, tmp_path):
    """Starts the command, which must leave nothing in its temporary folder."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def heed_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    yield lambda command, **streams: subprocess.Popen(
        [sys.executable, "-m", "meanmap", *command.split()],
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=heed_signals,
        **{"stderr": subprocess.PIPE} | streams,
    )
    assert not list(scratch.iterdir())


@pytest.fixture
def table(sh, rng):
    arm = np.tile(["u", "v"], 30)
    pd.DataFrame({"arm": arm, "a": rng.normal(5.0 * (arm == "u"))}).to_csv("t.csv", index=False)


def test_ctrl_c_during_a_test(start, rng):
    np.save("x.npy", rng.normal(size=(30_000, 5)))
    with start("compare x.npy x.npy --progress --method=permutation") as running:
        shown = b""
        while b"mmd_test" not in shown:
            assert running.poll() is None
            shown += running.stderr.read1()
        running.send_signal(signal.SIGINT)
        assert b"Traceback" not in running.stderr.read()
    assert running.returncode == 130


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminal_shows_what_is_awaited_and_a_signal_leaves_no_copy(start, name):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with start("depend - --y=a", stdin=subprocess.PIPE, stderr=terminal) as running:
        os.close(terminal)
        running.stdin.write(b"a,b\n" + b"1,2\n" * 200_000)
        running.stdin.flush()
        shown = b""
        while b"reading standard input" not in shown:
            shown += os.read(screen, 1000)
        assert list(Path("scratch").glob("*/*/table"))
        running.send_signal(getattr(signal, name))
        assert running.wait() == 128 + getattr(signal, name)
    os.close(screen)


@pytest.mark.parametrize("library", ["disguises it", "swallows it", "is deaf"])
def test_a_signal_ends_the_command_whatever_a_library_does(library):
    def command():
        if library == "is deaf":
            in_background(lambda: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(60)))
        else:
            try:
                signal.raise_signal(signal.SIGTERM)
            except KeyboardInterrupt:
                if library == "disguises it":
                    raise ImportError("initialization failed") from None
            for _ in range(600):
                time.sleep(0.1)
        finished.append(True)

    finished = []
    assert (interruptible(command), finished) == (143, [])
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("command", "status"),
    [("compare t.csv --by=arm --fail-on-reject --plot=p.svg", 3), ("compare --help", 0)],
)
def test_a_closed_pipe_changes_nothing_else(start, table, command, status):
    reader, writer = os.pipe()
    os.close(reader)
    with start(command, stdout=writer) as running:
        os.close(writer)
        assert running.stderr.read() == b""
    assert (running.returncode, Path("p.svg").exists()) == (status, "--plot" in command)


@pytest.mark.parametrize(
    "command",
    [
        "compare t.csv --by=arm --plot=old.svg",
        "check ref t.csv --report=old.svg",
        "track ref t.csv --period=20 --report=old.svg",
        "reference t.csv -o old.svg",
    ],
)
def test_a_full_disk_leaves_the_old_file(sh, table, command):
    import resource

    sh.run("reference t.csv -o ref")
    write("the old one", "old.svg")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        done = sh.run(command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, "old.svg" in done.err) == (2, True)
    assert Path("old.svg").read_text() == "the old one"
    assert sorted(path.name for path in Path().iterdir()) == ["old.svg", "ref", "t.csv"]


def test_no_text_can_steer_the_terminal_or_break_a_picture(sh, rng):
    labels = np.array(["\x1b[31mred", "bell\x07\x9b", "\x1b]0;title\x07"])
    rows = {"two": labels[np.arange(60) % 2], "three": labels[np.arange(60) % 3]}
    name = "t\x1b[2J.csv"
    pd.DataFrame(rows | {"v\x1b[2J": rng.normal(size=60)}).to_csv(name, index=False)
    for command, status in [
        (f"compare {name} --by two --resamples 99 --plot p.svg", 0),
        (f"compare {name} --by three --resamples 99 --plot p.svg", 0),
        (f"depend {name} --x three --y two --resamples 99 --plot p.svg", 0),
        (f"reference {name} -o ref", 0),
        (f"check ref {name}", 0),
        (f"depend {name} --y absent", 2),
    ]:
        done = sh.run(command)
        assert done.status == status
        assert r"\x1b" in done.out + done.err
        assert (done.out + done.err).replace("\n", "").isprintable()
        ElementTree.parse("p.svg")
