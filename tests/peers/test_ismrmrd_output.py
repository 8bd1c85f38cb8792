"""ISMRMRD output, as its Python package, its C++ tools and its schema take it."""

import shutil
from pathlib import Path

import ismrmrd
import nibabel
import numpy as np
import pytest
import xmlschema
from scanner import fft
from scipy.spatial.transform import Rotation
from tools import CORPUS, larmor, nrmse, random_array, run
from twix_writer import Measurement, write

SIZE = (12, 10, 1)
HEIGHTS = [0, 2, 1]
TURN = Rotation.from_euler("zxy", [25, 40, -15], degrees=True)
PHASE, READ, NORMAL = TURN.as_matrix().T
CENTRE = np.array([10.0, -20.0, 30.0])
IDENTITY = {
    "tPatientName": "Müller & Söhne^Zoë",
    "PatientID": "patient-4711",
    "PatientBirthDay": "19610723",
    "tFrameOfReference": "1.3.12.2.1107.5.2.32.35287.1.20240322090748296.0.0.0",
    "InstitutionName": "St Elsewhere",
    "tStudyDescription": "Knee after a fall",
}
# What a scanner's count of the ticks since a heartbeat has come to, when there is no ECG.
WITHOUT_ECG = 6_700_000


@pytest.fixture(scope="module")
def schema():
    """The one that is installed with ISMRMRD's tools."""
    prefix = Path(shutil.which("ismrmrd_test_xml")).parents[1]
    return xmlschema.XMLSchema(prefix / "share/ismrmrd/schema/ismrmrd.xsd")


def valid_header(path, schema):
    """The file's header, which the schema, the C++ library and the Python package have all taken."""
    with ismrmrd.Dataset(path, mode="r") as file:
        xml = file.read_xml_header()
    schema.validate(xml.decode())
    Path("header.xml").write_bytes(xml)
    run("ismrmrd_test_xml", "header.xml")
    return ismrmrd.xsd.CreateFromDocument(xml)


def readouts_in(path):
    with ismrmrd.File(path, "r") as file:
        return file["dataset"].acquisitions[:]


def images_in(path):
    with ismrmrd.Dataset(path, mode="r") as file:
        return [file.read_image("image_0", number) for number in range(file.number_of_images("image_0"))]


def oversampled_kspace(images):
    margin = len(images) // 2
    return fft(np.pad(images, [(margin, margin), (0, 0), (0, 0), (0, 0)]), (0, 1, 2))


def write_stack():
    """Writes meas.dat: noise in an adjustment, and then three oblique, interleaved slices with two echoes."""
    adjustment = Measurement((4, 4, 1), name="AdjCoilSens")
    adjustment.add(np.random.default_rng(0).normal(size=(2, 64)), ["NOISEADJSCAN"])
    scan = Measurement(SIZE)
    scan.parameters |= IDENTITY | {"tPatientPosition": "FFS", "lFrequency": 123_250_000}
    scan.settings |= {"lContrasts": 2, "alTE[0]": 2460, "alTE[1]": 4920, "alTR[0]": 40_000}
    images = random_array((2, len(HEIGHTS), *SIZE, 2))
    for echo, number in np.ndindex(images.shape[:2]):
        place = {"position": CENTRE + 5 * HEIGHTS[number] * NORMAL, "quaternion": np.roll(TURN.as_quat(), 1)}
        scan.add_lines(oversampled_kspace(images[echo, number]), Sli=number, Eco=echo, **place)
    for number, readout in enumerate(scan.readouts):
        readout.mdh.PMUTimeStamp = WITHOUT_ECG + 4 * number
    write("meas.dat", adjustment, scan)
    return adjustment.readouts + scan.readouts


def assert_same_reconstruction(options=""):
    """scan.mrd, which is made of meas.dat with `options`, gives the same image in the same place."""
    larmor(f"convert meas.dat scan.mrd {options}")
    larmor(f"recon meas.dat direct.nii --method rss --device cpu {options}")
    larmor("recon scan.mrd indirect.nii --method rss --device cpu")
    direct = nibabel.load("direct.nii")
    indirect = nibabel.load("indirect.nii")
    assert nrmse(indirect.get_fdata(), direct.get_fdata()) < 1e-5
    assert np.allclose(indirect.affine, direct.affine, atol=1e-4)


def test_python_reads_each_readout_of_a_twix_file_with_its_header(schema):
    theirs = write_stack()
    assert_same_reconstruction()
    ours = readouts_in("scan.mrd")
    assert [readout.is_flag_set(ismrmrd.ACQ_IS_NOISE_MEASUREMENT) for readout in ours] == [True] + 60 * [False]
    for readout, given in zip(ours, theirs, strict=True):
        assert np.array_equal(readout.data, given.data)
        counters = (readout.idx.kspace_encode_step_1, readout.idx.slice, readout.idx.contrast)
        assert counters == (given.cLin, given.cSlc, given.cEco)
        assert readout.is_flag_set(ismrmrd.ACQ_LAST_IN_SLICE) == (given.cLin == SIZE[1] - 1)
    for readout in ours[1:]:
        assert np.allclose(readout.position, CENTRE + 5 * HEIGHTS[readout.idx.slice] * NORMAL, atol=1e-5)
        assert np.allclose([readout.read_dir, readout.phase_dir, readout.slice_dir], [READ, PHASE, NORMAL], atol=1e-6)

    header = valid_header("scan.mrd", schema)
    [encoding] = header.encoding
    assert (encoding.encodedSpace.matrixSize.x, encoding.encodedSpace.fieldOfView_mm.x) == (24, 48)
    assert (encoding.reconSpace.matrixSize.x, encoding.reconSpace.fieldOfView_mm.x) == (12, 24)
    limits = encoding.encodingLimits
    assert (limits.kspace_encoding_step_1.center, limits.slice.maximum, limits.contrast.maximum) == (5, 2, 1)
    assert header.sequenceParameters.TE == [2.46, 4.92]
    assert header.subjectInformation.patientName == IDENTITY["tPatientName"]
    assert str(header.subjectInformation.patientBirthdate) == "1961-07-23"


def test_the_cpp_reconstruction_makes_the_image_and_adds_it_to_our_file():
    images = random_array((*SIZE, 3))
    scan = Measurement(SIZE)
    scan.add_lines(oversampled_kspace(images))
    write("meas.dat", scan)
    larmor("convert meas.dat scan.mrd")
    run("ismrmrd_recon_cartesian_2d", "scan.mrd")
    with ismrmrd.Dataset("scan.mrd", mode="r") as file:
        theirs = file.read_image("cpp", 0).data[0].T
    # Its transform is not normalised.
    assert nrmse(theirs / np.sqrt(2 * np.prod(SIZE)), np.linalg.norm(images, axis=-1)) < 1e-5


@pytest.mark.parametrize("options", ["", "--method combine --maps maps.npy --complex"])
def test_python_finds_each_voxel_of_our_images_where_our_nifti_has_it(options, schema):
    write_stack()
    np.save("maps.npy", np.full((*SIZE, 2), 1j, np.complex64))
    larmor("recon meas.dat placed.nii --device cpu")
    larmor(f"recon meas.dat values.npy --device cpu {options}")
    larmor(f"recon meas.dat image.mrd --device cpu {options}")
    assert valid_header("image.mrd", schema).subjectInformation.patientID == IDENTITY["PatientID"]

    affine = nibabel.load("placed.nii").affine
    values = np.load("values.npy")
    images = images_in("image.mrd")
    assert sorted((image.slice, image.contrast) for image in images) == list(np.ndindex(3, 2))
    for image in images:
        assert image.image_type == (ismrmrd.IMTYPE_COMPLEX if options else ismrmrd.IMTYPE_MAGNITUDE)
        assert nrmse(image.data[0, 0].T, values[:, :, image.slice, image.contrast]) < 1e-6
        assert float(image.meta["EchoTime"]) == [2.46, 4.92][image.contrast]
        for x, y in [(0, 0), (11, 2)]:
            along_read = (x / SIZE[0] - 0.5) * image.field_of_view[0] * np.array(image.read_dir)
            along_phase = (y / SIZE[1] - 0.5) * image.field_of_view[1] * np.array(image.phase_dir)
            expected = nibabel.affines.apply_affine(affine, [x, y, HEIGHTS[image.slice]]) * [-1, -1, 1]
            assert np.allclose(image.position + along_read + along_phase, expected, atol=1e-4)


@pytest.mark.parametrize(("command", "read"), [("convert", readouts_in), ("recon", images_in)])
def test_an_anonymised_file_has_neither_the_patient_nor_the_scanners_clocks(command, read, schema):
    write_stack()
    private = [b"hne^Zo", b"patient-4711", b"1961-07-23", b"35287.1.2024", b"2024-03-22", b"Elsewhere", b"Knee"]
    larmor(f"{command} meas.dat named.mrd --device cpu")
    assert all(text in Path("named.mrd").read_bytes().replace(b"&#246;", b"") for text in private)

    larmor(f"{command} meas.dat anonymous.mrd --anonymise --device cpu")
    assert not any(text in Path("anonymous.mrd").read_bytes() for text in private)
    header = valid_header("anonymous.mrd", schema)
    assert header.subjectInformation is None and header.studyInformation is None
    assert header.measurementInformation.patientPosition.value == "FFS"
    for item in read("anonymous.mrd"):
        assert item.acquisition_time_stamp < 4 * 60 and not any(item.physiology_time_stamp)


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
@pytest.mark.parametrize(
    ("name", "has_sequence"),
    [(name, False) for name in ("epi", "gre", "gre_repeated", "paired", "reflected", "xa61")]
    + [(name, True) for name in ("bipolar", "paired", "pulseq_epi", "radial", "reflected")],
)
def test_a_real_scan_gives_the_same_image_by_way_of_ismrmrd(name, has_sequence, schema):
    for extension in ("dat", "seq"):
        Path(f"meas.{extension}").symlink_to(CORPUS / f"mri/twix/{name}.{extension}")
    assert_same_reconstruction("--seq meas.seq" if has_sequence else "")
    header = valid_header("scan.mrd", schema)
    assert header.acquisitionSystemInformation.receiverChannels == readouts_in("scan.mrd")[-1].active_channels
