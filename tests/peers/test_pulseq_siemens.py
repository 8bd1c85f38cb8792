"""Twix files with their Pulseq files: made ones, for where the image lies, and real ones."""

import re
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import sequences as made
import twix_writer
from scipy.ndimage import binary_dilation, map_coordinates
from scipy.spatial.transform import Rotation
from sequences import LINES, WIDTH, new
from tools import CORPUS, larmor, nrmse

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
needs_corpus = pytest.mark.skipif(not CORPUS, reason="needs LARMOR_CORPUS")
# The magnet's x, y and z in LPS, for a patient who lies head first and supine.
MAGNET = np.diag([1, -1, -1])
# The phase, read and slice directions of Siemens' three kinds of slice, in LPS.
PLANES = {
    "TRA": [(0, 1, 0), (-1, 0, 0), (0, 0, 1)],
    "SAG": [(0, 1, 0), (0, 0, 1), (1, 0, 0)],
    "COR": [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
}
# A point on the magnet's axes, in metres.
POINT = np.array([0.03, -0.02, 0.01])


def measure(sequence, plane="TRA", gains=lambda number: 1, rows=slice(None)):
    """Writes a.seq, and gives the scan of the point. It has Siemens' sign, and the gradients are the magnet's."""
    sequence = made.save(sequence, "a.seq")
    positions = sequence.calculate_kspace()[0]
    readouts = np.split(np.exp(2j * np.pi * POINT @ positions), len(sequence.adc_times()[1]))
    quaternion = np.roll(Rotation.from_matrix(np.transpose(PLANES[plane])).as_quat(), 1)
    scan = twix_writer.Measurement((60, 60, 1), (4, 4, 5), name="pulseq")
    scan.parameters["tSequenceVariant"] = re.findall(r"Hash (\w+)\s*$", Path("a.seq").read_text())[0]
    for number, samples in enumerate(readouts[rows]):
        scan.add(gains(number) * samples[None], quaternion=quaternion, Lin=number)
    twix_writer.write("meas.dat", scan)
    return scan


def brightest():
    """Where the brightest voxel is, on the magnet's axes and in metres, and what larmor says."""
    remarks = larmor("recon meas.dat image.nii --seq a.seq --device cpu --method rss")
    image = nibabel.load("image.nii")
    index = np.unravel_index(image.get_fdata().argmax(), image.shape)[:3]
    return MAGNET @ (nibabel.affines.apply_affine(image.affine, index) * [-1, -1, 1]) / 1000, remarks


@pytest.mark.parametrize("plane, axes", [("TRA", "xyz"), ("SAG", "zyx"), ("COR", "zxy"), ("TRA", "zxy")])
@pytest.mark.parametrize("is_volume", [False, True])
def test_a_point_is_found_where_the_magnets_gradients_put_it(plane, axes, is_volume):
    sequence = new(tuple(0.08 if axis == axes[2] else WIDTH for axis in "xyz"))
    if plane != "TRA":
        sequence.set_definition("OrientationMapping", plane)
    height = POINT["xyz".index(axes[2])]
    if is_volume:
        measure(made.gradient_echo(sequence, range(-3, 3), axes, partitions=range(-4, 4)), plane)
    else:
        measure(made.gradient_echo(sequence, LINES, axes, offsets=(height, -height, 0)), plane, lambda n: n % 3 == 0)
    found, remarks = brightest()
    # The volume's pixels are 40 mm along its lines.
    slack = [0.0201 if is_volume and axis == axes[1] else 1e-5 for axis in "xyz"]
    assert (np.abs(found - POINT) < slack).all() and f"'XYZ in {plane}'" in remarks


@pytest.mark.parametrize("reverses, counts_down, flips", [(1, 1, ""), (0, 1, "readout"), (1, 0, "lines")])
def test_labels_that_run_against_the_gradients_flip_the_image_with_a_warning(reverses, counts_down, flips):
    def label(line):
        return {"REV": reverses, "LIN": 11 - line if counts_down else 12 + line}

    measure(made.gradient_echo(new(), label=label))
    found, remarks = brightest()
    assert np.allclose(found[:2], POINT[:2] * [1 if reverses else -1, 1 if counts_down else -1], atol=1e-5)
    assert f"flipped in the patient along the {flips}\n" in remarks if flips else "warning" not in remarks


def test_the_signature_tells_a_scans_sequence():
    scan = measure(made.gradient_echo(new()), rows=slice(20))
    assert "ends after 20 of the sequence's 24 readouts" in brightest()[1]

    scan.settings["sSliceArray.asSlice[0].dReadoutFOV"] = 200
    twix_writer.write("meas.dat", scan)
    assert "240 mm in the sequence and 200 mm in the protocol" in brightest()[1]

    made.save(made.gradient_echo(new(), LINES[::-1]), "a.seq")
    assert "the scanner played" in larmor("recon meas.dat a.npy --seq a.seq", status=1)


def real(name, extension):
    return f"{CORPUS}/mri/twix/{name}.{extension}"


def reconstruct(name, output, options=""):
    return larmor(f"recon {real(name, 'dat')} {output} --seq {real(name, 'seq')} --device cpu {options}")


def canonical(path):
    return nibabel.as_closest_canonical(nibabel.load(path)).get_fdata()


def error_at_pixels_of(dicom, path):
    """The NRMSE of a NIfTI file's first image at the same positions in the patient, after the best scaling."""
    image = nibabel.load(path)
    along_row, along_column = np.reshape(dicom.ImageOrientationPatient, (2, 3)).astype(float)
    rows, columns = np.indices(dicom.pixel_array.shape)[..., None] * np.reshape(dicom.PixelSpacing, (2, 1, 1, 1))
    positions = np.array(dicom.ImagePositionPatient, float) + rows * along_column + columns * along_row
    indices = nibabel.affines.apply_affine(np.linalg.inv(image.affine), positions * [-1, -1, 1])
    assert abs(indices[..., 2]).max() < 0.01
    first = image.get_fdata().reshape(*image.shape[:2], -1)[..., 0]
    found = map_coordinates(first, [indices[..., 0], indices[..., 1]], order=1, mode="grid-wrap")
    expected = dicom.pixel_array.astype(float)
    return nrmse(found * (found * expected).sum() / (found**2).sum(), expected)


@needs_corpus
@pytest.mark.parametrize("name", ["paired", "reflected", "bipolar", "pulseq_epi", "radial"])
def test_a_real_scan_gives_one_image_as_nifti_and_as_dicom(name):
    remarks = reconstruct(name, "image.nii", "--method rss")
    assert ("warning" in remarks) == (name == "paired")
    reconstruct(name, "series", "--method rss --dicom")
    files = [pydicom.dcmread(path) for path in sorted(Path("series").iterdir())]
    assert len(files) == (3 if name == "bipolar" else 1)
    assert error_at_pixels_of(files[0], "image.nii") < 1e-3


@needs_corpus
def test_a_real_scan_with_labels_lies_where_the_scanners_own_image_does():
    assert "flipped in the patient along the readout and the lines" in reconstruct("paired", "image.nii")
    error = error_at_pixels_of(pydicom.dcmread(real("paired", "dcm")), "image.nii")
    print(f"NRMSE {error:.4f}")
    assert error < 0.05

    # radial.dat is of the same bottle, and has no labels to turn it upside down.
    reconstruct("radial", "radial.nii", "--method rss")
    assert np.corrcoef(canonical("radial.nii").ravel(), canonical("image.nii")[:, ::-1, ::-1].ravel())[0, 1] > 0.95


@needs_corpus
def test_a_real_scan_with_reflected_readouts_lands_as_without_its_sequence():
    reconstruct("reflected", "with.nii")
    larmor(f"recon {real('reflected', 'dat')} without.nii --device cpu")
    ours, theirs = (nibabel.as_closest_canonical(nibabel.load(path)) for path in ("with.nii", "without.nii"))
    # The pixel at the edge of an even matrix belongs to either side.
    shift = np.linalg.solve(theirs.affine, ours.affine)[:3, 3]
    assert np.allclose(ours.affine[:3, :3], theirs.affine[:3, :3], atol=1e-4)
    assert np.allclose(shift, shift.round(), atol=1e-2) and np.abs(shift).max() < 1.1
    assert nrmse(np.roll(ours.get_fdata(), shift.round().astype(int), (0, 1, 2)), theirs.get_fdata()) < 1e-4


@needs_corpus
def test_real_bipolar_echoes_lie_alike():
    reconstruct("bipolar", "image.nii")
    echoes = canonical("image.nii")
    assert echoes.shape == (256, 256, 1, 3) and np.corrcoef(echoes.reshape(-1, 3).T).min() > 0.9


@needs_corpus
def test_real_epi_is_regridded_and_loses_its_ghost():
    remarks = reconstruct("pulseq_epi", "image.npy")
    assert "regridded" in remarks and "ghosts are corrected" in remarks
    reconstruct("pulseq_epi", "ghostly.npy", "--no-ghost-correction")
    image, ghostly = (np.abs(np.load(path)) for path in ("image.npy", "ghostly.npy"))

    # The ghost is the mean where the object's copy falls outside the object, over the mean in the object.
    inside = image > 0.3 * np.percentile(image, 99)
    copy = np.roll(inside, image.shape[1] // 2, 1) & ~binary_dilation(inside, iterations=4)
    ghost, uncorrected = (values[copy].mean() / values[inside].mean() for values in (image, ghostly))
    print(f"ghost {ghost:.4f}, and {uncorrected:.4f} without correction")
    assert ghost < 0.05 < uncorrected


@needs_corpus
@pytest.mark.parametrize(
    "scan, sequence, sign",
    [
        ("paired", "bipolar", "s apart in the scan"),
        ("bipolar", "paired", "s apart in the scan"),
        ("xa61", "paired", "has 256 samples, and the scan's has 128"),
        ("paired", "reflected", "s apart in the scan"),
        ("paired", "radial", "warning"),
        ("radial", "paired", "warning"),
    ],
)
def test_a_real_scan_with_another_ones_sequence(scan, sequence, sign):
    said = larmor(f"convert {real(scan, 'dat')} a.npy --seq {real(sequence, 'seq')}", status=1)
    assert "is not the one of this scan: its signature is" in said

    Path("unsigned.seq").write_text(Path(real(sequence, "seq")).read_text().split("[SIGNATURE]")[0])
    said = larmor(f"convert {real(scan, 'dat')} a.npy --seq unsigned.seq", status=int(sign != "warning"))
    assert sign in said.replace("warning: the image lies", "")
