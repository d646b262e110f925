"""The settings for wheels, as cibuildwheel itself reads them, for `make test-cibuildwheel`."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from cibuildwheel.options import CommandLineArguments, Options

ROOT = Path(__file__).parents[2]

#: For each platform: an architecture, its wheels' tag and the variables that its builds get.
PLATFORMS = [
    ("linux", "x86_64", "manylinux_x86_64", {}),
    ("linux", "aarch64", "manylinux_aarch64", {}),
    *(
        ("macos", cpu, f"macosx_{cpu}", {"MACOSX_DEPLOYMENT_TARGET": "15.0"})
        for cpu in ("arm64", "x86_64")
    ),
    ("windows", "AMD64", "win_amd64", {"CXX": "clang++", "CMAKE_GENERATOR": "Ninja"}),
]


@pytest.mark.parametrize(("platform", "cpu", "tag", "variables"), PLATFORMS)
def test_settings(platform, cpu, tag, variables, tmp_path):
    command = ["cibuildwheel", "--print-build-identifiers", "--platform", platform, "--archs", cpu]
    builds = subprocess.check_output([sys.executable, "-m", *command], cwd=ROOT, text=True).split()
    assert builds == [f"cp3{minor}-{tag}" for minor in (11, 12, 13, 14)]

    # The command evaluates the variables only once it builds, on the platform itself.
    (tmp_path / "sw_vers").write_text("#!/bin/sh\necho 15.6.1")
    (tmp_path / "sw_vers").chmod(0o755)
    before = {"PATH": f"{tmp_path}:{os.defpath}"}
    options = Options(platform, replace(CommandLineArguments.defaults(), package_dir=ROOT), {})
    options.check_for_invalid_configuration(builds)
    for build in map(options.build_options, builds):
        assert build.environment.as_dictionary(before) == before | variables
        assert build.repair_command
        assert "pytest" in build.test_requires
