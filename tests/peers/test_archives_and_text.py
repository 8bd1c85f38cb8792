"""NumPy's .npz, and text in MAT, HDF5 and .npz files, exchanged with NumPy, SciPy, h5py, hdf5storage and Octave."""

import io
import json
import warnings
import zipfile
from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.io
from tools import CORPUS, PROGRAM, larmor, loaded, random_array, run

ARRAYS = {
    "kspace": random_array((3, 4, 5)),
    "fortran": np.asfortranarray(random_array((3, 4, 2), "f8")),
    "big": random_array((2, 3), ">i2"),
    "scalar": np.float32(2.5),
    "empty": np.zeros((0, 3)),
    "µ 中/a:b.npy": np.arange(4),
}
TEXTS = {"ascii": ["plain"], "unicode": ["3 µs, 中文"], "rows": ["µs ", "中 b"], "astral": ["a😀b"], "nothing": [""]}
every_save = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])


def entries(name):
    return {entry["name"]: entry for entry in json.loads(run(PROGRAM, "info", str(name), "--json"))["arrays"]}


def texts(name):
    return {name.strip("/"): entry["text"] for name, entry in entries(name).items() if "text" in entry}


def assert_holds(name, arrays):
    assert zipfile.ZipFile(name).testzip() is None
    with np.load(name) as file:
        assert sorted(file.files) == sorted(arrays)
        for key, array in arrays.items():
            assert (file[key].shape, file[key].dtype) == (array.shape, array.dtype.newbyteorder("="))
            np.testing.assert_array_equal(file[key], array)


@every_save
@pytest.mark.parametrize("options", ["", "--deflate 6"])
def test_all_arrays_of_an_archive_go_through_hdf5_and_back(save, options):
    save("theirs.npz", **ARRAYS)
    larmor("convert theirs.npz between.h5")
    larmor(f"convert between.h5 ours.npz {options}")
    assert_holds("ours.npz", ARRAYS)
    assert {member.compress_type for member in zipfile.ZipFile("ours.npz").infolist()} == {8 if options else 0}

    assert "is named 'a_b_npy'" in larmor("convert theirs.npz all.mat")
    np.testing.assert_array_equal(scipy.io.loadmat("all.mat")["a_b_npy"].ravel(), np.arange(4))


@every_save
def test_other_kinds_are_listed_refused_and_kept(save):
    others = {
        "pickle": np.array([{"a": 1}, None], object),
        "table": np.zeros(2, [("shape", "i4"), ("descr", "f4")]),
        "day": np.datetime64("2020-01-01"),
        "names": np.asfortranarray(np.array([["a", "µb"], ["", "😀"]], ">U3")),
        "bytes": np.array(b"abc"),
    }
    save("a.npz", image=ARRAYS["kspace"], **others)
    kinds = [entry["type"] for entry in entries("a.npz").values()]
    assert kinds == ["c32", "pickled object", "records", "datetime", "string", "string"]
    assert texts("a.npz") == {"names": ["a", "µb", "", "😀"], "bytes": ["abc"]}
    assert "pickled" in larmor("convert a.npz:pickle b.npy", status=1)
    np.testing.assert_array_equal(loaded("a.npz"), ARRAYS["kspace"])

    larmor("fft a.npz:image a.npz:spectrum --axes 0")
    with np.load("a.npz", allow_pickle=True) as file:
        assert file.files == ["image", *others, "spectrum"]
        for name, array in others.items():
            np.testing.assert_array_equal(file[name], array)


@every_save
def test_zip64_records_and_an_archive_that_was_streamed(save, monkeypatch):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError("a pipe cannot seek")

    pipe = Pipe()
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100)
        save(pipe, a=ARRAYS["kspace"], b=ARRAYS["fortran"])
    assert b"PK\x06\x06" in pipe.getvalue() and b"PK\x07\x08" in pipe.getvalue()
    Path("a.npz").write_bytes(pipe.getvalue())
    larmor("convert a.npz:b a.npz:c")
    assert_holds("a.npz", {"a": ARRAYS["kspace"], "b": ARRAYS["fortran"], "c": ARRAYS["fortran"]})


def test_what_a_conversion_changes_or_cannot_read_is_named():
    np.savez("a.npz", a=np.eye(2), b=np.eye(2), grid=[["a", "b"], ["c", "d"]], binary=b"\xff")
    notes = larmor("convert a.npz b.h5")
    assert "list of 4 strings" in notes and "U+FFFD" in notes

    with zipfile.ZipFile("a.npz", "a") as archive:
        archive.writestr("cut.npy", b"\x93NUMPY")
    assert "'cut' cannot be read" in larmor("convert a.npz c.h5", status=1)
    assert not Path("c.h5").exists()


def test_an_empty_archive_is_listed_and_added_to():
    np.savez("a.npz")
    assert entries("a.npz") == {}
    np.save("a.npy", ARRAYS["kspace"])
    larmor("convert a.npy a.npz:first")
    assert_holds("a.npz", {"first": ARRAYS["kspace"]})


@pytest.mark.parametrize("compressed", [False, True])
def test_scipys_text_survives_each_format(compressed):
    variables = {name: np.array(rows) for name, rows in TEXTS.items()}
    cell = np.array(["in a céll", {"unit": "µT"}], object)
    scipy.io.savemat(
        "theirs.mat", variables | {"image": np.eye(2), "mask": np.eye(2), "c": cell}, do_compression=compressed
    )
    expected = TEXTS | {"c{1}": ["in a céll"], "c{2}.unit": ["µT"]}
    assert texts("theirs.mat") == expected
    assert '"3 µs, 中文"' in larmor("info theirs.mat")

    larmor("convert theirs.mat a.npz")
    with np.load("a.npz") as file:
        assert {name: file[name].ravel().tolist() for name in expected} == expected
    larmor("convert a.npz a.h5")
    with h5py.File("a.h5") as file:
        assert {name: np.ravel(file[name].asstr()[()]).tolist() for name in expected} == expected
    larmor(f"convert a.h5 ours.mat --mat-version {7 if compressed else 5}")
    ours = scipy.io.loadmat("ours.mat")
    assert {name: ours[name].tolist() or [""] for name in TEXTS} == TEXTS
    assert ours["c_2_unit"].tolist() == ["µT"]
    assert "hold text" in larmor("convert theirs.mat:ascii a.npy", status=1)


def test_text_of_version_4():
    scipy.io.savemat("a.mat", {"t": np.array(["µs ", "abc"])}, format="4")
    assert texts("a.mat") == {"t": ["µs ", "abc"]}


def test_hdf5storages_text():
    strings = {name: rows[0] for name, rows in TEXTS.items()}
    hdf5storage.savemat("theirs.mat", strings | {"s": {"cell": ["é"]}}, store_python_metadata=False)
    assert texts("theirs.mat") == {name: [string] for name, string in strings.items()} | {"s.cell{1}": ["é"]}
    larmor("convert theirs.mat:unicode ours.mat:t --mat-version 7.3")
    assert np.ravel(hdf5storage.loadmat("ours.mat")["t"]).tolist() == TEXTS["unicode"]


@pytest.mark.parametrize("flag", ["-v4", "-v6", "-v7"])
def test_octaves_text(flag):
    np.savez("source.npz", a="3 µs, 中文", b="a😀b", m=["ab", "c"])
    larmor("convert source.npz ours.mat")
    script = (
        f"""load('ours.mat'); a = [a '!']; b = [b '!']; m = [m; 'µ']; save('{flag}', 'theirs.mat', 'a', 'b', 'm');"""
    )
    run("octave", "--no-gui", "--quiet", "--norc", "--eval", script)
    assert texts("theirs.mat") == {"a": ["3 µs, 中文!"], "b": ["a😀b!"], "m": ["ab", "c ", "µ"]}


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_matlabs_own_text_is_what_scipy_reads():
    compared = 0
    for path in sorted(Path(CORPUS or "").glob("mat/**/*.mat")):
        ours = entries(path)
        assert all("text" in entry for entry in ours.values() if entry["type"] == "char"), path
        for name, entry in ours.items():
            if entry["type"] != "char" or not name.isidentifier() or len(entry["shape"]) > 2 or h5py.is_hdf5(path):
                continue
            # SciPy cannot read a character that takes two units of UTF-16.
            if any(ord(character) > 0xFFFF for character in "".join(entry["text"])):
                continue
            # Version 4 has no mark of its byte order, and takes no codec.
            codecs = {b"MI": {"uint16_codec": "utf-16-be"}, b"IM": {"uint16_codec": "utf-16-le"}}
            codec = codecs.get(path.read_bytes()[126:128], {})
            with warnings.catch_warnings(action="ignore"):
                theirs = scipy.io.loadmat(path, variable_names=[name], **codec)[name]
            assert "".join(entry["text"]) == "".join(theirs), (path, name)
            compared += 1
    assert compared > 5
