"""What larmor writes is read back equal by each peer, and the reverse."""

import json
import re
from pathlib import Path

import h5py
import hdf5storage
import nibabel
import numpy as np
import pytest
import scipy.io
from PIL import Image
from skimage import metrics
from tools import bart, larmor, loaded, random_array, read_cfl, run

SHAPES = [(5,), (3, 4), (2, 5, 3), (4, 2, 3, 5), (2, 3, 1, 4, 5), (3, 2, 4, 2, 5, 3)]
REAL_TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
ARRAYS = [random_array(shape, dtype) for shape in SHAPES for dtype in ("c8", "c16")]
ARRAYS += [random_array((3, 4), dtype) for dtype in REAL_TYPES]
every_array = pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype}{array.shape}")


def assert_same(actual, expected):
    assert (actual.shape, actual.dtype.newbyteorder("=")) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)


def saved(array, output):
    np.save("source.npy", array)
    larmor(f"convert source.npy {output}")


def matrix(array):
    return array[:, None] if array.ndim == 1 else array


@every_array
def test_numpy(array):
    for variant in (array, np.asfortranarray(array), array.astype(array.dtype.newbyteorder(">"))):
        np.save("a.npy", variant)
        assert_same(loaded("a.npy"), array)


@every_array
@pytest.mark.parametrize("version", ["5", "7"])
def test_scipy(array, version):
    saved(array, f"ours.mat:first --mat-version {version}")
    saved(array[::-1], "ours.mat:second")
    ours = scipy.io.loadmat("ours.mat")
    assert_same(ours["first"], matrix(array))
    assert_same(ours["second"], matrix(array[::-1]))
    cell = np.array(["text", None], object)
    cell[1] = {"data": array}
    scipy.io.savemat("theirs.mat", {"a": array, "c": cell}, do_compression=version == "7", oned_as="column")
    for name in ("a", "c{2}.data"):
        assert_same(loaded(f"theirs.mat:{name}"), matrix(array))


def test_scipy_version_4():
    arrays = {"z": random_array((3, 4), "c16"), "s": random_array((2, 3), "i2")}
    scipy.io.savemat("a.mat", arrays | {"text": "hello"}, format="4")
    assert_same(loaded("a.mat:z"), arrays["z"])
    assert_same(loaded("a.mat:s"), arrays["s"].astype(float))


@every_array
@pytest.mark.parametrize("options", ["", "--deflate 4"])
def test_hdf5storage(array, options):
    saved(array, f"ours.mat:a --mat-version 7.3 {options}")
    assert_same(hdf5storage.loadmat("ours.mat")["a"], matrix(array))
    nested = {"a": matrix(array), "s": {"cell": ["text", matrix(array)]}}
    hdf5storage.savemat(
        "theirs.mat", nested, store_python_metadata=False, compress_size_threshold=1 if options else 1 << 30
    )
    saved(array, "theirs.mat:added")
    for name in ("a", "s.cell{2}", "added"):
        assert_same(loaded(f"theirs.mat:{name}"), matrix(array))


@pytest.mark.parametrize("version", ["5", "7", "7.3"])
def test_empty_matrices(version):
    array = np.zeros((3, 0, 2), np.float32)
    saved(array, f"a.mat --mat-version {version}")
    assert_same(hdf5storage.loadmat("a.mat")["data"], array)
    assert_same(loaded("a.mat"), array)


@pytest.mark.parametrize(("version", "flag"), [("5", "-v6"), ("7", "-v7")])
def test_octave(version, flag):
    """Octave weights each element by its place in what it loaded, and saves that."""
    for number, array in enumerate(ARRAYS):
        saved(array, f"ours.mat:a{number} --mat-version {version}")
    script = f"""s = load('ours.mat');
        for [a, name] = s; t.(name) = double(a) .* reshape(1:numel(a), size(a)); end
        save('{flag}', 'theirs.mat', 's', 't');"""
    run("octave", "--no-gui", "--quiet", "--norc", "--eval", script)
    for number, array in enumerate(map(matrix, ARRAYS)):
        assert_same(loaded(f"theirs.mat:s.a{number}"), array)
        weights = np.arange(1.0, array.size + 1).reshape(array.shape, order="F")
        assert_same(loaded(f"theirs.mat:t.a{number}"), array * weights)


@every_array
def test_h5py(array):
    storages = {
        "plain": {},
        "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True, "chunks": (2,) + array.shape[1:]},
        "lzf": {"compression": "lzf"},
        "big": {"dtype": array.dtype.newbyteorder(">")},
    }
    with h5py.File("a.h5", "w") as file:
        for name, storage in storages.items():
            file.create_dataset(f"theirs/{name}", data=array, **storage).attrs.update(unit="µs", scale=[0.5, 2])
    chunk = ",".join("2" * array.ndim)
    larmor("convert a.h5:/theirs/plain a.h5:/ours/plain")
    larmor(f"convert a.h5:/theirs/gzip a.h5:/ours/gzip --chunk {chunk} --deflate 5")
    for name in storages:
        assert_same(loaded(f"a.h5:/theirs/{name}"), array)
    with h5py.File("a.h5") as file:
        for dataset in file["ours"].values():
            assert_same(dataset[()], array)
            assert (dataset.attrs["unit"], list(dataset.attrs["scale"])) == ("µs", [0.5, 2])
        assert (len(file["ours"]), file["ours/gzip"].compression) == (2, "gzip")


def test_h5py_oddities():
    values = random_array((40, 30), "f4")
    with h5py.File("other.h5", "w") as file:
        file["far"] = values
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file.create_dataset("szip", data=values, compression="szip")
        file["half"] = values.astype(">f2")
        file["long"] = values.astype(np.longdouble)
        file["pairs"] = np.rec.fromarrays([values, -values], names="RE,Im")
        file["outside"] = h5py.ExternalLink("other.h5", "/far")
        file.create_dataset("unwritten", (40, 30), "f4", fillvalue=3)
        file.create_dataset("null", dtype="f4")
        file.create_dataset("cut", data=values, external=[("cut.bin", 0, values.nbytes)])
        for name in ("other", "absent"):
            layout = h5py.VirtualLayout(values.shape, "f4")
            layout[:] = h5py.VirtualSource(f"{name}.h5", "far", values.shape)
            file.create_virtual_dataset(name, layout)
        filtered = file.create_dataset("zstd", (4,), "u1", chunks=(4,), compression=32015, allow_unknown_filter=True)
        filtered.id.write_direct_chunk((0,), b"abcd")
    expected = {
        "szip": values,
        "half": values.astype("f2").astype("f4"),
        "long": values.astype("f8"),
        "outside": values,
    }
    expected |= {"other": values, "cut": values, "pairs": values - 1j * values, "unwritten": np.full_like(values, 3)}
    for name, array in expected.items():
        assert_same(loaded(f"a.h5:{name}"), array)
    Path("cut.bin").write_bytes(b"short")
    assert "cut.bin" in larmor("convert a.h5:cut b.npy", status=1)
    assert "absent.h5" in larmor("convert a.h5:absent b.npy", status=1)
    assert "zstd" in larmor("convert a.h5:zstd b.npy", status=1)
    assert "null" in larmor("convert a.h5:null b.npy", status=1)


@every_array
@pytest.mark.parametrize("extension", ["nii", "nii.gz"])
def test_nibabel(array, extension):
    saved(array, f"ours.{extension}")
    assert_same(np.asarray(nibabel.load(f"ours.{extension}").dataobj), array)
    kinds = [
        (nibabel.Nifti1Image, "nii"),
        (nibabel.Nifti2Image, "nii"),
        (nibabel.Nifti1Pair, "img"),
        (nibabel.Nifti2Pair, "hdr"),
    ]
    for kind, own in kinds:
        name = "theirs." + extension.replace("nii", own)
        nibabel.save(kind(array, np.eye(4), dtype=array.dtype), name)
        assert_same(loaded(name), array)


@pytest.mark.parametrize("seed", range(8))
def test_nifti_geometry_and_scaling(seed):
    affine = np.eye(4)
    affine[:3] = np.c_[
        np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0] * [(-1) ** seed, 2, 3], [4, 5, 6]
    ]
    image = nibabel.Nifti1Image(random_array((4, 3, 2), "f8"), None, dtype=np.int16)
    (image.set_qform if seed < 4 else image.set_sform)(affine, "scanner")
    image.header.set_zooms((1, 2, 3))
    nibabel.save(image, "theirs.nii")
    larmor("convert theirs.nii ours.nii.gz" + " --squeeze --voxel-size 1,2,3" * (seed % 2))
    ours = nibabel.load("ours.nii.gz")
    np.testing.assert_allclose(ours.get_fdata(), nibabel.load("theirs.nii").get_fdata(), rtol=1e-12)
    for form, code in (ours.get_qform(coded=True), ours.get_sform(coded=True)):
        assert code == 1
        np.testing.assert_allclose(form, affine, atol=1e-4)
    assert json.loads(larmor("info ours.nii.gz --json"))["arrays"][0]["voxel_size"] == [1, 2, 3]


@pytest.mark.parametrize("shape", SHAPES)
def test_bart(shape):
    array = random_array(shape)
    saved(array, "ours.cfl")
    bart("flip 1 ours theirs")
    assert_same(read_cfl("theirs"), array[::-1])
    assert_same(loaded("theirs.cfl"), array[::-1])


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16", "P"])
def test_png(mode):
    colour = Image.fromarray(random_array((9, 14, 3), "u1"))
    picture = Image.fromarray(random_array((9, 14), "u2") * 600) if mode == "I;16" else colour.convert(mode)
    picture.save("theirs.png")
    pixels = np.asarray(picture.convert("RGB") if mode == "P" else picture)
    assert_same(loaded("theirs.png"), pixels)
    saved(pixels, "ours.png")
    assert_same(np.asarray(Image.open("ours.png")), pixels)


@pytest.mark.parametrize(("mode", "progressive"), [("L", False), ("RGB", False), ("RGB", True), ("CMYK", False)])
def test_jpeg(mode, progressive):
    rows, columns = np.mgrid[:45, :70]
    smooth = np.stack([rows * 5, columns * 3, rows + columns], -1).astype("u1")
    Image.fromarray(smooth).convert(mode).save("a.jpg", quality=90, progressive=progressive)
    expected = np.asarray(Image.open("a.jpg").convert("L" if mode == "L" else "RGB"))
    # The standard lets decoders round, and enlarge the colour planes, in their own ways.
    np.testing.assert_allclose(loaded("a.jpg").astype(int), expected, atol=4)
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes()[:-60])
    assert "truncated" in larmor("convert a.jpg b.npy", status=1)


def test_gif():
    frames = random_array((3, 9, 14), "u1")
    saved(frames, "a.gif")
    with Image.open("a.gif") as animation:
        assert (animation.n_frames, animation.info["loop"]) == (3, 0)
        for number, frame in enumerate(frames):
            animation.seek(number)
            assert_same(np.asarray(animation.convert("L")), frame)


def test_compare_agrees_with_scikit_image():
    truth = random_array((40, 30), "f8").cumsum(0)
    noisy = truth + np.random.default_rng(1).normal(0, 60, truth.shape)
    np.save("truth.npy", truth)
    np.save("noisy.npy", noisy)
    expected = [
        metrics.normalized_root_mse(truth, noisy),
        metrics.peak_signal_noise_ratio(truth, noisy, data_range=truth.max()),
        metrics.structural_similarity(truth, noisy, data_range=np.ptp(truth)),
    ]
    printed = re.findall(r"\d+\.\d+", larmor("compare noisy.npy truth.npy"))
    assert [float(text) for text in printed] == [
        round(value, digits) for value, digits in zip(expected, (7, 2, 6), strict=True)
    ]
