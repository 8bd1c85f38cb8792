"""Siemens' twix files: real ones against twixtools and the scanner's image, and those of twixtools' writer."""

import json
import re
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
import twixtools
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation
from tools import CORPUS, larmor, nrmse, random_array
from twix_writer import Measurement, write

RANDOM = np.random.default_rng(0)
REAL_FILES = "bipolar epi fid gre gre_repeated paired pulseq_epi radial reflected xa61".split()
needs_corpus = pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")


def real(name):
    """A link to a real file, since the corpus's path may have spaces."""
    Path(name).symlink_to(Path(CORPUS or "") / "mri/twix" / name)
    return name


def readouts_in(path):
    scan = twixtools.read_twix(path, verbose=False, parse_prot=False, parse_pmu=False, parse_geometry=False)[-1]
    return scan["mdb"]


def noise(*shape):
    return RANDOM.normal(size=shape) + 1j * RANDOM.normal(size=shape)


def centred(transform, array, axes):
    return np.fft.fftshift(transform(np.fft.ifftshift(array, axes), axes=axes, norm="ortho"), axes)


def kspace_of(images):
    """The k-space of x, y, z, coil, with its readouts oversampled twice."""
    margin = images.shape[0] // 2
    return centred(np.fft.fftn, np.pad(images, [(margin, margin), (0, 0), (0, 0), (0, 0)]), (0, 1, 2))


def coil_images(size, coils):
    larmor(f"phantom k.npy --size {size} --coils {coils} --truth truth.npy --maps maps.npy")
    images = np.moveaxis(np.load("truth.npy") * np.load("maps.npy"), 0, -1)
    return images if images.ndim == 4 else images[:, :, None]


def recon(arguments):
    messages = larmor(f"recon {arguments} out.npy --device cpu")
    return abs(np.load("out.npy")), messages


def scaled_nrmse(array, reference):
    return nrmse(array * (np.vdot(array, reference) / np.vdot(array, array)), reference)


@needs_corpus
@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files_have_the_samples_and_the_counters_that_twixtools_reads(name):
    theirs = readouts_in(real(f"{name}.dat"))
    larmor(f"convert {name}.dat scan.mrd")
    with h5py.File("scan.mrd") as file:
        ours = file["dataset/data"][:]
    assert len(ours) == len(theirs)
    for row, readout in zip(ours, theirs, strict=True):
        assert row["data"].tobytes() == readout.data.tobytes()
        counters = row["head"]["idx"]
        assert counters["kspace_encode_step_1"] == readout.cLin
        assert (counters["repetition"], counters["segment"]) == (readout.cRep, readout.cSeg)
        assert row["head"]["acquisition_time_stamp"] == readout.mdh.TimeStamp


@needs_corpus
@pytest.mark.parametrize(("name", "size"), [("gre", 160), ("gre_repeated", 128), ("reflected", 256), ("xa61", 128)])
def test_real_images_are_those_of_twixtools_kspace(name, size):
    kspace = twixtools.map_twix(real(f"{name}.dat"), verbose=False)[-1]["image"][:]
    images = np.linalg.norm(centred(np.fft.ifftn, kspace, (-3, -1)), axis=-2).squeeze().T
    margin = (images.shape[0] - size) // 2
    assert nrmse(recon(f"{name}.dat")[0], images[margin : margin + size]) < 1e-5


@needs_corpus
@pytest.mark.parametrize(
    ("name", "cause"), [("fid", "spectroscopy"), ("radial", "--seq"), ("bipolar", "--seq"), ("pulseq_epi", "--seq")]
)
def test_real_readouts_without_places_are_converted_and_make_no_image(name, cause):
    theirs = np.stack([readout.data.T for readout in readouts_in(real(f"{name}.dat"))], axis=1)
    assert cause in larmor(f"recon {name}.dat out.npy", status=1)
    larmor(f"convert {name}.dat out.npy")
    assert np.array_equal(np.load("out.npy"), theirs.squeeze())


@needs_corpus
@pytest.mark.parametrize(("name", "flags_at"), [("paired", 20), ("gre", 40), ("xa61", 40)])
def test_real_protocols_have_the_factors_of_the_raw_data_correction(name, flags_at):
    """No real file has a readout that is flagged for it, so the first one is given the flag."""
    first, second = readouts_in(real(f"{name}.dat"))[:2]
    file = bytearray(Path(f"{name}.dat").read_bytes())
    file[int(first.mem_pos) + flags_at + 1] |= 1 << 2
    Path("flagged.dat").write_bytes(file)
    fields = re.findall(rb'{\s*"\w+"\s*}\s*{\s*\d+\.\d+\s*}\s*{([-\d.\s]*)}\s*{([-\d.\s]*)}', file)[: len(first.data)]
    factors = np.array([[complex(float(real_part), float(imaginary.strip() or 0))] for real_part, imaginary in fields])

    assert "1 readouts are scaled" in larmor("info flagged.dat")
    larmor("convert flagged.dat scan.mrd")
    with h5py.File("scan.mrd") as converted:
        ours = [row["data"].view(np.complex64).reshape(first.data.shape) for row in converted["dataset/data"][:2]]
    assert nrmse(ours[0], factors * first.data) < 1e-6
    assert np.array_equal(ours[1], second.data)


@needs_corpus
def test_the_image_lies_where_the_scanners_own_does():
    larmor(f"recon {real('paired.dat')} out.nii --device cpu")
    ours = nibabel.load("out.nii")
    theirs = pydicom.dcmread(real("paired.dcm"))
    along_row, along_column = np.reshape(theirs.ImageOrientationPatient, (2, 3)).astype(float)
    rows, columns = np.indices(theirs.pixel_array.shape)[..., None] * np.reshape(theirs.PixelSpacing, (2, 1, 1, 1))
    positions = np.array(theirs.ImagePositionPatient, float) + rows * along_column + columns * along_row
    indices = nibabel.affines.apply_affine(np.linalg.inv(ours.affine), positions * [-1, -1, 1])
    assert abs(indices[..., 2]).max() < 0.01
    sampled = map_coordinates(ours.get_fdata().squeeze(), [indices[..., 0], indices[..., 1]], order=1, mode="grid-wrap")
    error = scaled_nrmse(sampled, theirs.pixel_array.astype(float))
    print(f"NRMSE {error:.4f}")
    assert error < 0.05


def test_a_volume_after_an_adjustment_is_whitened_by_its_noise():
    images = noise(8, 6, 4, 3)
    mixing = np.eye(3) + 0.4 * noise(3, 3)
    adjustment = Measurement((4, 4, 1), name="AdjCoilSens")
    samples = mixing @ noise(3, 400)
    for part in np.split(samples, 4, axis=1):
        adjustment.add(part, ["NOISEADJSCAN"])
    adjustment.add_lines(kspace_of(images[:4, :4, :1]))
    scan = Measurement((8, 6, 4))
    scan.add_lines(kspace_of(images))
    write("meas.dat", adjustment, scan)

    assert json.JSONDecoder().raw_decode(larmor("info meas.dat --json"))[0]["measurements"] == ["AdjCoilSens", "gre"]
    assert nrmse(recon("meas.dat --no-whiten")[0], np.linalg.norm(images, axis=-1)) < 1e-5
    whitened = images @ np.linalg.inv(np.linalg.cholesky(samples @ samples.conj().T)).T
    image, messages = recon("meas.dat")
    assert scaled_nrmse(image, np.linalg.norm(whitened, axis=-1)) < 0.01
    assert "4 noise readouts are taken from its measurement 1" in messages
    assert nrmse(recon("meas.dat:AdjCoilSens --no-whiten")[0], np.linalg.norm(images[:4, :4, 0], axis=-1)) < 1e-5


@pytest.mark.parametrize("is_separate", [False, True])
def test_reference_lines_unfold_an_accelerated_scan(is_separate):
    images = coil_images("48,48", 6)
    kspace = kspace_of(images)
    scan = Measurement((48, 48, 1))
    scan.settings |= {"sPat.lAccelFactPE": 2, "sPat.ucRefScanMode": 4 if is_separate else 2}
    if is_separate:
        # It has another contrast, a shorter readout, and counters of its own.
        scan.add_lines(3j * kspace[16:80, 12:36], flags=["PATREFSCAN"])
        scan.add_lines(kspace, range(0, 48, 2))
    else:
        scan.add_lines(kspace, [*range(0, 12, 2), *range(36, 48, 2)])
        scan.add_lines(kspace, range(12, 36, 2), flags=["PATREFSCAN", "PATREFANDIMASCAN"])
        scan.add_lines(kspace, range(13, 36, 2), flags=["PATREFSCAN"])
    write("meas.dat", scan)

    truth = np.linalg.norm(images[:, :, 0], axis=-1)
    larmor("maps meas.dat found.npy --device cpu")
    for options in ["", "--maps found.npy"]:
        assert nrmse(recon(f"meas.dat --method sense {options}")[0], truth) < 0.02
    assert scaled_nrmse(recon("meas.dat --method rss")[0], truth) > 0.1


def test_a_point_in_an_oblique_interleaved_stack_is_found_where_it_was_put():
    """The signal has Siemens' sign, which the scanner's own image of `paired.dat` shows."""
    rotation = Rotation.from_euler("zxy", [25, 40, -15], degrees=True)
    phase, read, normal = rotation.as_matrix().T
    centre = np.array([10.0, -20.0, 30.0])
    point = centre + 6 * read - 4 * phase + 3 * 5 * normal
    kx, ky = np.meshgrid((np.arange(32) - 16) / 64, (np.arange(12) - 6) / 24, indexing="ij")
    signal = np.exp(2j * np.pi * (6 * kx - 4 * ky))[:, :, None, None]
    scan = Measurement((16, 12, 1))
    for counter, height in enumerate([0, 2, 4, 1, 3]):
        position = centre + 5 * height * normal
        quaternion = np.roll(rotation.as_quat(), 1)
        scan.add_lines(signal * (1 if height == 3 else 0.1), Sli=counter, position=position, quaternion=quaternion)
    write("meas.dat", scan)

    larmor("recon meas.dat out.nii --device cpu")
    image = nibabel.load("out.nii")
    brightest = np.unravel_index(image.get_fdata().argmax(), image.shape)
    assert np.allclose(nibabel.affines.apply_affine(image.affine, brightest) * [-1, -1, 1], point, atol=1e-3)


def test_names_keep_their_letters():
    measurement = Measurement((16, 16, 1), name="Schädel")
    measurement.parameters["tPatientName"] = "Müller^Zoë"
    measurement.add_lines(random_array((32, 16, 1, 2)))
    write("meas.dat", measurement)
    assert twixtools.read_twix("meas.dat", parse_geometry=False)[0]["hdr"]["Config"]["tPatientName"] == "Müller^Zoë"

    larmor("recon meas.dat:Schädel series --dicom --method rss --device cpu")
    image = pydicom.dcmread(next(Path("series").iterdir()))
    assert (image.PatientName, image.ProtocolName) == ("Müller^Zoë", "Schädel")
