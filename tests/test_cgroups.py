"""Limits of control groups, in folders laid out as Linux lays out its own."""

import sys
from math import inf

import numpy as np
import pytest

import meanmap as mm
from meanmap._native import cpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has them")

GB = 10**9
V1_UNLIMITED = 2**63 - 4096


def mount(point, controllers=None, top="/"):
    kind = "cgroup2 cgroup2 rw" if controllers is None else f"cgroup cgroup rw,{controllers}"
    return f"36 27 0:32 {top} {point} rw,nosuid shared:9 master:2 - {kind}"


def v2(cores=None, memory="max", used=0):
    return {
        "cpu.max": f"{'max' if cores is None else int(cores * 50_000)} 50000",
        "memory.max": memory,
        "memory.stat": f"anon_thp 1\nanon {used}\nfile {GB}",
    }


def v1(cores=None, memory=V1_UNLIMITED, used=0):
    return {
        "cpu.cfs_quota_us": -1 if cores is None else int(cores * 50_000),
        "cpu.cfs_period_us": 50_000,
        "memory.limit_in_bytes": memory,
        "memory.stat": f"cache {GB}\nrss 1\ntotal_cache {GB}\ntotal_rss {used}",
    }


@pytest.fixture
def limits(tmp_path):
    def read(membership, mounts, groups):
        others = ["22 1 8:1 / / rw - ext4 /dev/cgroup rw,cpu,memory"]
        own = {"cgroup": "\n".join(membership), "mountinfo": "\n".join(others + mounts)}
        for folder, files in ({"proc/self": own} | groups).items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (tmp_path / folder / name).write_text(f"{text}\n")
        return cpu.cgroup_limits(str(tmp_path))

    return read


@pytest.mark.parametrize("tightest", range(4))
@pytest.mark.parametrize("version", [v1, v2])
def test_the_tightest_ancestor_counts(limits, version, tightest):
    line = ["cg", "cg/slurm", "cg/slurm/job", "cg/slurm/job/step"]
    groups = dict.fromkeys(line, version(8, 9 * GB)) | {line[tightest]: version(1.5, 2 * GB)}
    groups |= dict.fromkeys(["cg/slurm/jo", "cg/slurm/job/step/child", "."], version(1, GB))
    controllers = "cpu,memory" if version is v1 else None
    membership = [f"0:{controllers or ''}:/slurm/job/step"]
    assert limits(membership, [mount("/cg", controllers)], groups) == (1.5, 2 * GB)


def test_each_controller_has_its_own_path_and_mount(limits):
    membership = ["12:cpuset:/b", "4:memory:/b", "3:cpuacct,cpu:/a", "1:name=systemd:/c", "0::/c"]
    mounts = [mount("/set", "cpuset"), mount("/c", "cpu,cpuacct"), mount("/m", "memory")]
    groups = dict.fromkeys(["set/a", "set/b", "c/b", "c/c", "m/a", "m/c"], v1(1, GB))
    groups |= {"c/a": v1(3), "m/b": v1(memory=4 * GB)}
    assert limits(membership, [*mounts, mount("/unified")], groups) == (3, 4 * GB)


@pytest.mark.parametrize(
    ("path", "top", "expected"),
    [
        ("/", "/", 4),  # a container with a namespace of its own
        ("/docker/a", "/docker/a", 4),  # one without
        ("/docker/a/inner", "/docker/a", 2),
        (r"/a\x2db c:d/inner", r"/a\134x2db\040c:d", 2),
        ("/docker/ab", "/docker/a", inf),  # the mount shows some other group
        ("/../inner", "/", inf),
    ],
)
def test_a_mount_of_part_of_the_hierarchy(limits, path, top, expected):
    groups = {"my groups": v2(4), "my groups/inner": v2(2), "inner": v2(1)}
    assert limits([f"0::{path}"], [mount(r"/my\040groups", top=top)], groups) == (expected, inf)


@pytest.mark.parametrize(("version", "controllers"), [(v1, "memory"), (v2, None)])
@pytest.mark.parametrize(("used", "left"), [(7 * GB, GB), (9 * GB, 0)])
def test_what_other_processes_hold_is_not_free(limits, version, controllers, used, left):
    groups = {"cg/job": version(memory=8 * GB, used=used), "cg/job/step": version(memory=4 * GB)}
    membership = [f"0:{controllers or ''}:/job/step"]
    assert limits(membership, [mount("/cg", controllers)], groups) == (inf, left)


def test_no_limits(limits, tmp_path):
    assert cpu.cgroup_limits(str(tmp_path)) == (inf, inf)
    groups = {"cg/a": v2(), "cg": {"cpu.max": "", "memory.max": "?"}, "cpu": v1()}
    mounts = [mount("/cg"), mount("/cpu", "cpu"), "", " - cgroup "]
    assert limits(["0::/a", "1:cpu:/", "?"], mounts, groups) == (inf, inf)


def test_a_result_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(cpu, "cgroup_limits", lambda: (inf, 0.1 * GB))
    with pytest.raises(MemoryError, match=r"needs 0\.2 GB, but 0\.1 GB are available"):
        mm.gram(np.arange(5000), kernel=mm.Linear())
