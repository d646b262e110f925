"""Saved values come back with their bits, old files stay readable, and bad ones are refused."""

import dataclasses
import enum
import io
import os
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import meanmap as mm
from helpers import saved
from helpers.forged import NEWEST, forge, opened, places
from helpers.saved import assert_same_bits
from meanmap._saving import migrations, records, schema

GAUSSIAN = mm.Gaussian(1.0)
LISTED = [r for r in schema.BY_TAG.values() if r.cls not in schema.PLAIN_KERNELS]


@pytest.fixture(scope="module")
def values():
    return saved.make_values()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saving") / "value.meanmap"


def restored(value, path):
    mm.save(value, path)
    return mm.load(path)


def holding(value, *objects):
    return {"version": 1, "value": value, "objects": objects}


class TestRoundTrip:
    @pytest.mark.parametrize("kind", saved.KINDS)
    def test_every_kind_keeps_its_bits_and_its_answers(self, kind, values, path):
        expected = saved.answers(kind, values[kind])  # so that its caches are full when it is saved
        found = restored(values[kind], path)
        assert_same_bits(found, values[kind])
        assert saved.answers(kind, found) == expected
        assert repr(found) == repr(values[kind])
        first = path.read_bytes()
        mm.save(found, path)
        assert path.read_bytes() == first

    def test_a_conditional_tunes_its_quantiles_and_rules_alike(self, values, path):
        def tuned(c):
            prior = mm.embed(saved.ROWS, kernel=GAUSSIAN)
            return [*c.quantile(0.3, saved.ROWS, column=0), *c.posterior(prior, [0, 0]).weights]

        model = values["conditional"]
        assert tuned(restored(model, path)) == tuned(model)

    @pytest.mark.parametrize(
        "make",
        [
            lambda x, y: mm.mmd_test(x, y, method="lowrank", rank=5, n_resamples=19),
            lambda x, y: mm.mmd_test(x, y, kernel=mm.Energy(), n_resamples=19),
            lambda x, y: mm.mmd_screen(x, y > 0, n_resamples=19),
            lambda x, y: mm.hsic_screen(x, y, n_resamples=19),
            lambda x, y: mm.hsic_test(x, y, method="gamma", kernel=GAUSSIAN),
            lambda x, y: mm.hsic_test(x, y, method="lowrank", n_resamples=19),
            lambda x, y: mm.hsic_test(x[:, 0], y[:, 0], given=x[:, 1], n_resamples=19),
            lambda x, y: mm.hsic_test(x, y, kernel=mm.Energy(), n_resamples=19),
            lambda x, y: mm.incomplete_cholesky(0 * x, kernel=mm.Linear()),
            lambda x, y: mm.incomplete_qr(sparse.csr_array(x), kernel=GAUSSIAN.on([1, 0])),
            lambda x, y: mm.embed(np.where(x > 2, np.nan, x), kernel=GAUSSIAN, nan_policy="omit"),
            lambda x, y: mm.embed(x.astype(np.int8), kernel=mm.Delta()),
            lambda x, y: mm.embed(pd.Series(pd.cut(x[:, 0], 3)), kernel=mm.Delta()),
            lambda x, y: mm.embed(range(9), kernel=mm.Precomputed((x @ x.T)[::2, ::2])),
            lambda x, y: mm.covariance_operator(x, y, kernel=GAUSSIAN, centered=np.False_).adjoint,
            lambda x, y: mm.conditional_embedding(0 * x, y, kernel=mm.Linear()),
            lambda x, y: mm.conditional_embedding(sparse.csr_array(x), y[:, 0] > 0),
            lambda x, y: mm.conditional_embedding([f"a b {v:.1f} c d" for v in x[:, 0]], y),
            lambda x, y: mm.bp.learn_tree({"a": x, "b": y, "c": y}, [("a", "b")], normalize=False),
            lambda x, y: mm.bp.learn_tree({(0, 1): (x, y), (1, 2): (x, x)}, [(1, 0), (1, 2)]).infer(
                {}
            ),
        ],
    )
    @pytest.mark.filterwarnings("ignore:.*gamma approximation")
    def test_other_ways_to_make_them(self, make, rng, path):
        value = make(*rng.normal(size=(2, 60, 2)))
        assert_same_bits(restored(value, path), value)

    def test_what_was_shared_is_shared_and_stored_once(self, rng, path):
        p = mm.embed(rng.normal(size=(1000, 20)), kernel=GAUSSIAN)
        one, other = restored([p, 2 * p], path)
        assert path.stat().st_size < 1.25 * p.points.nbytes
        assert len((one + other).weights) == 1000
        assert not one.points.flags.writeable

    def test_labels_keep_their_meaning(self, path):
        class Colour(enum.StrEnum):
            RED = "red"

        labels = [np.str_("a"), np.int8(3), Colour.RED, pd.Timestamp("2024-05-01", tz="Asia/Tokyo")]
        assert restored(labels, path) == labels

    def test_arrays_of_another_byte_order_are_read(self, path):
        document, arrays = opened("tree")
        forge(path, document, [a.astype(a.dtype.newbyteorder(">")) for a in arrays])
        assert_same_bits(mm.load(path), mm.load(NEWEST / "tree.meanmap"))

    def test_a_new_process_needs_no_extra(self):
        program = (
            "import sys, meanmap; print(meanmap.load(sys.argv[1]).notes); "
            "assert not {'dask', 'pandas', 'sklearn'} & set(sys.modules)"
        )
        file = NEWEST / "compressed_conditional.meanmap"
        assert b"is compressed" in subprocess.check_output([sys.executable, "-c", program, file])


class TestFormat:
    @pytest.mark.parametrize("version", range(1, migrations.current_version() + 1))
    def test_files_of_every_version_give_their_answers(self, version):
        folder = saved.FOLDER / str(version)
        for kind, expected in saved.kept_answers(folder).items():
            found = saved.answers(kind, mm.load(folder / f"{kind}.meanmap"))
            assert found == saved.near(expected, 1e-7), kind

    def test_the_kept_files_hold_every_tag(self):
        """So a change without a migration fails the test above. Kernels have their promises."""
        keys = {key for kind in saved.KINDS for _, key in places(opened(kind)[0])}
        assert {record.tag for record in LISTED} <= keys

    @pytest.mark.parametrize("record", schema.BY_TAG.values(), ids=schema.BY_TAG)
    def test_the_schema_has_every_field(self, record):
        """If this fails, docs/saving.md says what to do."""
        arguments = set(record.cls.__init__.__annotations__) - {"return", "_kept"}
        assert arguments == set(record.types)

    def test_the_schema_has_every_public_class(self):
        public = [getattr(module, name) for module in (mm, mm.bp) for name in module.__all__]
        unsaved = {cls for cls in public if isinstance(cls, type)} - set(schema.BY_CLASS)
        assert unsaved == {mm.Custom, mm.Kernel, mm.TestResult}

    def test_a_migration_gets_old_files_and_not_new_ones(self, monkeypatch, path):
        @dataclasses.dataclass
        class Bell:
            variance: float

        def step(tag, fields):
            return (
                ("bell", {"variance": fields["bandwidth"] ** 2})
                if tag == "gaussian"
                else (tag, fields)
            )

        mm.save([mm.Gaussian(3.0), mm.Linear()], path)
        monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, step])
        monkeypatch.setitem(schema.BY_TAG, "bell", records.Record("bell", Bell, variance=float))
        assert mm.load(path) == [Bell(9.0), mm.Linear()]
        assert restored(GAUSSIAN, path) == GAUSSIAN

    def test_an_added_field_has_its_default_in_old_files_and_pickles(self, monkeypatch, path):
        old = mm.mmd2_estimate(range(5), range(3, 9))
        mm.save(old, path)
        file, pickled, released = path.read_bytes(), pickle.dumps(old), schema.BY_TAG["estimate"]

        @dataclasses.dataclass(frozen=True)
        class Later(mm.Estimate):
            level: float = 0.95

        later = records.Record("estimate", Later, **released.types, level=records.Added(float))
        with monkeypatch.context() as patch:
            patch.setattr(sys.modules[mm.Estimate.__module__], "Estimate", Later)
            patch.setitem(schema.BY_TAG, "estimate", later)
            patch.setitem(schema.BY_CLASS, Later, later)
            assert mm.load(path) == pickle.loads(pickled) == Later(**vars(old), level=0.95)
            mm.save(Later(**vars(old)), path)
            assert path.read_bytes() == file
            assert restored(Later(**vars(old), level=0.5), path).level == 0.5
        with pytest.raises(ValueError, match=r"newer release.*fields: \['level'\]. Upgrade"):
            mm.load(path)

    def test_a_later_release_s_tag_is_refused_by_name(self, path):
        forge(path, holding([{"linear": {}}, {"object": 0}], {"future": {"bandwidth": 1.0}}))
        with pytest.raises(ValueError, match=r"newer release.*unknown entry 'future'. Upgrade"):
            mm.load(path)

    def test_the_manual_has_every_tag_and_field(self):
        page = (Path(__file__).parents[2] / "docs" / "saving.md").read_text()
        for record in LISTED:
            (row,) = re.findall(rf"^\|[^|]*`{record.tag}`[^|]*\|(.*)", page, re.MULTILINE)
            assert {name.lstrip("_") for name in record.types} <= set(re.findall(r"`(\w+)`", row))


class TestSavingFails:
    @pytest.mark.parametrize(
        ("value", "message"),
        [
            (
                {"p": mm.embed([1], kernel=GAUSSIAN + mm.Custom(np.minimum))},
                r"value\['p'\].kernel.parts\[1\] is the Custom kernel of 'minimum'",
            ),
            (type("Mine", (mm.Linear,), {})(), "type Mine, which cannot be saved"),
            (
                mm.embed([enum.Enum("Suit", "A").A], kernel=mm.Delta()),
                r"levels\[0\] is of the type Suit",
            ),
            (pd.Timestamp(1), "type Timestamp"),
            (np.ma.masked_array([1.0], [True]), "type MaskedArray"),
        ],
    )
    def test_by_naming_what_cannot_be_saved(self, value, message, tmp_path):
        with pytest.raises(TypeError, match=message):
            mm.save(value, tmp_path / "new")
        assert not list(tmp_path.iterdir())

    @pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left")])
    def test_and_leaves_the_old_file(self, failure, values, tmp_path, monkeypatch):
        def fail(_):
            raise failure

        mm.save(GAUSSIAN, path := tmp_path / "model")
        monkeypatch.setattr(os, "fsync", fail)
        with pytest.raises(type(failure)):
            mm.save(values["tree"], path)
        assert list(tmp_path.iterdir()) == [path]
        assert mm.load(path) == GAUSSIAN

    def test_on_a_wrong_path(self, tmp_path):
        with pytest.raises(FileNotFoundError, match=r"absent.model'"):
            mm.save(GAUSSIAN, tmp_path / "absent" / "model")
        with pytest.raises(ValueError, match="is a folder"):
            mm.save(GAUSSIAN, tmp_path)
        with pytest.raises(TypeError, match="the value and then a path"):
            mm.save("model", GAUSSIAN)


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_overwriting_keeps_links_and_permissions(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    mm.save(GAUSSIAN, link)
    assert (mm.load(private), private.stat().st_mode & 0o777) == (GAUSSIAN, 0o600)


def npy_declaring(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return buffer.getvalue() + bytes(8)


class TestLoadingRefuses:
    def test_a_truncated_file(self, path):
        whole = (NEWEST / "embedding.meanmap").read_bytes()
        for length in [*range(2, len(whole), 29), len(whole) - 1]:
            path.write_bytes(whole[:length])
            with pytest.raises(ValueError, match="is truncated or damaged"):
                mm.load(path)

    def test_a_foreign_file(self, path):
        np.savez(archive := io.BytesIO(), weights=np.ones(3))
        for contents in (b"a,b\n1,2\n", b"\x80\x04K\x01.", archive.getvalue(), b""):
            path.write_bytes(contents)
            with pytest.raises(
                ValueError, match="not a file that meanmap" if contents else "empty"
            ):
                mm.load(path)

    def test_a_newer_file(self, path):
        with pytest.raises(ValueError, match=r"has version 99 of the format.*upgrade meanmap"):
            mm.load(forge(path, {"version": 99}, [b"anything"]))

    def test_a_file_that_could_expand(self, path):
        with pytest.raises(ValueError, match="was compressed"):
            mm.load(forge(path, holding(1), compression=zipfile.ZIP_DEFLATED))
        with zipfile.ZipFile(forge(path, holding(1)), "a") as archive:
            archive.writestr("0.npy", npy_declaring((2**37,)))
            archive.getinfo("0.npy").file_size = 2**40 + 128
        with pytest.raises(ValueError, match="declares more than its"):
            mm.load(path)

    @pytest.mark.parametrize(
        ("document", "arrays", "message"),
        [
            (holding({"array": 0}), [npy_declaring((10**9, 10**9))], "but holds 8 bytes"),
            (holding({"array": 0}), [np.array([print])], "holds object, not numbers"),
            (holding({"builtins.print": {"end": "!"}}), [], "unknown entry"),
            (holding(1, {"object": 0}), [], "unknown entry"),
            (holding({"linear": {"scale": 1}}), [], r"too many fields: \['scale'\]"),
            (holding({"gaussian": {}}), [], r"too few fields: \['bandwidth'\]"),
            (holding({"gaussian": {"bandwidth": -1}}), [], "bandwidth must be positive"),
            (holding({"gaussian": {"bandwidth": [1]}}), [], "list as its bandwidth"),
            (holding(1, {"sum": {"parts": {"tuple": [{"linear": {}}]}}}), [], "shares a Sum"),
            pytest.param("[" * 10**5, [], "RecursionError", id="deep"),
            (
                holding({"sparse": [{"array": 0}, {"array": 0}, {"array": 1}, 3]}),
                [np.arange(0), np.array([0, 99, 0])],
                "indices out of range",
            ),
        ],
    )
    def test_an_absurd_file(self, document, arrays, message, path):
        with pytest.raises(ValueError, match=message):
            mm.load(forge(path, document, arrays))

    @pytest.mark.parametrize("kind", saved.KINDS)
    def test_any_array_that_lacks_a_row_and_any_index_out_of_range(self, kind, path):
        document, arrays = opened(kind)

        def numbers_of(*names):
            found = (node[key] for node, key in places(document) if key in names)
            return {document["objects"][ref["object"]]["array"] for ref in found if ref}

        # Nothing else has the length of the first, nor is indexed by the second.
        any_length, any_values = numbers_of("null_distribution"), numbers_of("origin")
        if kind in ("cholesky", "qr"):
            any_length = numbers_of("factor")
        if kind in ("pivoted_field", "field_beliefs"):
            any_length = numbers_of("picks")
        if kind == "text_beliefs":
            any_length = {i for i, array in enumerate(arrays) if array.shape == (20, 21)}
        for i, array in enumerate(arrays):
            changes = [array[1:]] * (i not in any_length and len(array) > 0)
            changes += [array + 10**6] * (array.dtype.kind == "i" and i not in any_values)
            for changed in changes:
                with pytest.raises(ValueError, match="damaged"):
                    mm.load(forge(path, document, [*arrays[:i], changed, *arrays[i + 1 :]]))
