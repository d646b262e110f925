"""The wheel under qemu, which refuses what its CPU lacks, for `make test-old-cpus`."""

import pytest
from environments import Environment, the_wheel


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("wheel"), the_wheel())


@pytest.mark.parametrize(("cpu", "isa"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_the_loader_picks_what_runs(installed, cpu, isa):
    assert installed.test_real_data("qemu-x86_64", "-cpu", cpu) == isa


def test_asking_for_avx2_without_it_is_an_error_and_no_crash(installed):
    with pytest.raises(AssertionError, match="this CPU runs only baseline"):
        installed.test_real_data("qemu-x86_64", "-cpu", "Nehalem", "-E", "MEANMAP_ISA=avx2")
