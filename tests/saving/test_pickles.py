"""What a release pickled loads, whole, and gives the answers that it gave."""

import pickle
import subprocess
import sys
from importlib import import_module

import pytest
from sklearn.linear_model import LogisticRegression

import meanmap as mm
from helpers import pickled, saved

FILES = sorted(pickled.FOLDER.glob("*/*.pickle"))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_answers(file):
    if file.stem == "target_shift" and hasattr(LogisticRegression(), "multi_class"):
        pytest.skip("this scikit-learn cannot use the LogisticRegression that a later one pickled")
    expected = saved.near(saved.kept_answers(file.parent)[file.stem], 1e-7)
    value = pickle.loads(file.read_bytes())
    assert saved.answers(file.stem, value, pickled.QUESTIONS) == expected
    assert (
        saved.answers(file.stem, pickle.loads(pickle.dumps(value)), pickled.QUESTIONS) == expected
    )


@pytest.mark.parametrize("kind", ["two_sample_test", "compressed_conditional", "pivoted_field"])
def test_in_a_process_that_has_not_imported_meanmap(kind, tmp_path):
    program = (
        "import pickle, sys; value = pickle.load(sys.stdin.buffer); import meanmap; "
        "meanmap.save(value, sys.argv[1]); assert not {'dask', 'sklearn'} & set(sys.modules)"
    )
    contents = (pickled.FOLDER / "81409ae" / f"{kind}.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", program, tmp_path / kind], input=contents, check=True)
    expected = saved.kept_answers(pickled.FOLDER / "81409ae")[kind]
    assert saved.answers(kind, mm.load(tmp_path / kind)) == saved.near(expected, 1e-7)


@pytest.mark.parametrize("parent", ["learn", "bp", "_kernels", "gone.too"])
def test_a_row_for_a_moved_module_leaves_its_parent_whole(parent):
    program = (
        f"import meanmap as mm; mm._moved.MOVED['{parent}.old'] = '_kernels.radial'\n"
        f"import meanmap.{parent}.old; assert mm.{parent}.old.Gaussian is mm.Gaussian\n"
        "mm.learn.DICA, mm.bp.Field, mm._kernels.GramMatrix"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_path_that_never_existed_is_not_found():
    with pytest.raises(ModuleNotFoundError):
        import_module("meanmap.kernels.nothing")
