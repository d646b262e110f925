"""The repaired wheel as its users meet it, for `make test-wheel`."""

import itertools
import shutil
import zipfile

import pytest
from environments import HERE, ROOT, Environment, the_wheel

from meanmap._native import cpu


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    no_compiler = {"CC": "false", "CXX": "false"}
    folder = tmp_path_factory.mktemp("wheel")
    return Environment(folder, "--only-binary=:all:", the_wheel(), **no_compiler)


def test_contents():
    names = zipfile.ZipFile(the_wheel()).namelist()
    assert "manylinux" in the_wheel().name
    assert any(name.startswith("meanmap.libs/libgomp") for name in names)
    assert any(name.endswith("LICENSES/eigen.txt") for name in names)
    assert {"meanmap/_html/report.html", "meanmap/_html/report.css"} < set(names)
    assert all(name.startswith("meanmap") for name in names)


def test_real_data(installed):
    assert installed.test_real_data() == cpu.instruction_sets()[0]


def test_tutorial(installed):
    assert "The samples differ" in installed.run_tutorial()


def test_cython_on_every_instruction_set(installed):
    for source in ("wrappers.pyx", "cython_calls.py", ROOT / "examples/cython/windows.pyx"):
        shutil.copy(HERE / source, installed.folder)
    cythonize = "from Cython.Build.Cythonize import main; main(['-i', '*.pyx'])"
    installed.run_borrowing(cythonize, CFLAGS="-O0")
    for isa in cpu.instruction_sets():
        test = "import pytest; sys.exit(pytest.main(['cython_calls.py']))"
        installed.run_borrowing(test, MEANMAP_ISA=isa, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


#: Each imports a library, works on its OpenMP threads and checks the result.
WORK = {
    "meanmap": """
import meanmap as mm
assert np.allclose(mm.gram(x, kernel=mm.Linear()), x @ x.T)
""",
    "sklearn": """
from sklearn.metrics import pairwise_distances_argmin
assert (pairwise_distances_argmin(x, x) == np.arange(len(x))).all()
""",
    "torch": """
import torch
assert np.allclose(torch.tensor(x @ x.T).tanh().numpy(), np.tanh(x @ x.T))
""",
}


@pytest.mark.parametrize("order", list(itertools.permutations(WORK)), ids="-".join)
def test_beside_other_openmp_runtimes(installed, order):
    program = f"""
import numpy as np
x = np.random.default_rng(0).normal(size=(1000, 5))
{"".join(WORK[library] for library in 2 * order)}
import threadpoolctl
print(mm._native.core.default_threads())
with threadpoolctl.threadpool_limits(1):
    print(mm._native.core.default_threads())
print(*(pool["filepath"] for pool in threadpoolctl.threadpool_info()))
"""
    default, limited, libraries = installed.run_borrowing(program, OMP_NUM_THREADS="2").splitlines()
    assert (default, limited) == ("2", "1")
    assert libraries.count("libgomp") > 1
