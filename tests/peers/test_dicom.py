"""DICOM output, as dcm2niix, dciodvfy, DCMTK and pydicom read it."""

import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from scanner import Scan, fft, header
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation
from tools import CORPUS, PROGRAM, larmor, nrmse, random_array, run, write_cfl
from twix_writer import Measurement, write

SIZE = (12, 10)
# A stored number is rounded, and 32767 stands for the greatest value.
QUANTISATION = 0.51 / 32767
CENTRE = np.array([11.0, -23.0, 37.0])
IDENTITY = {
    "subjectInformation": {
        "patientName": "Müller-Łęcka^Zoë=山田^花子",
        "patientID": "patient-4711",
        "patientBirthdate": "1961-07-23",
        "patientGender": "F",
        "patientWeight_kg": "63.125",
    },
    "studyInformation": {
        "studyDate": "2022-02-18",
        "studyTime": "11:59:45",
        "studyID": "study-0815",
        "accessionNumber": "90817263",
        "referringPhysicianName": "Watson^John",
        "studyDescription": "Knee after a fall",
        "studyInstanceUID": "1.2.826.0.1.3680043.8.498.1234",
    },
    "measurementInformation": {
        "seriesDate": "2022-02-19",
        "seriesTime": "12:03:07",
        "seriesDescription": "second try",
        "protocolName": "knee_protocol",
        "frameOfReferenceUID": "1.2.826.0.1.3680043.8.498.5678",
    },
    "acquisitionSystemInformation": {
        "systemVendor": "SIEMENS",
        "institutionName": "St Elsewhere",
        "stationName": "MRC99887",
    },
}
TIMING = "<TR>40</TR><TE>3.5</TE><TE>8.25</TE><TI>900</TI><flipAngle_deg>12</flipAngle_deg>"
# 12:03:07 in Siemens' ticks of 2.5 ms.
START = 400 * (12 * 3600 + 3 * 60 + 7)


def described(size, identity=IDENTITY):
    groups = "".join(
        f"<{group}>" + "".join(f"<{name}>{text}</{name}>" for name, text in fields.items()) + f"</{group}>"
        for group, fields in identity.items()
    )
    groups += f"<sequenceParameters>{TIMING}</sequenceParameters>"
    return header(size).replace("<encoding>", groups + "<encoding>").encode()


def plane(angles, height=0.0):
    read, phase, normal = Rotation.from_euler("xyz", angles, degrees=True).as_matrix().T
    vectors = {"position": CENTRE + height * normal, "read_dir": read, "phase_dir": phase, "slice_dir": normal}
    return {name: tuple(vector) for name, vector in vectors.items()}


def kspace(*shape):
    """Of images whose values are as small as a scanner's, with a last axis for one coil."""
    axes = tuple(range(len(shape)))
    return [fft(1e-7 * image[..., None], axes) for image in random_array((16, *shape))]


def save_stack(angles=(20, -15, 35), **counters):
    """Four interleaved slices, 4 mm thick and 5.5 mm apart, for each value of the one counter that may be given."""
    scan, images = Scan(), iter(kspace(*SIZE))
    [(counter, count)] = counters.items() or [("repetition", 1)]
    for value in range(count):
        for number, place in enumerate([0, 2, 1, 3]):
            stamps = {
                "acquisition_time_stamp": START + 800 * value + 10 * number,
                "physiology_time_stamp": (4 + 20 * value, 0, 0),
            }
            scan.add_lines(next(images), slice=number, **{counter: value}, **stamps, **plane(angles, 5.5 * place))
    scan.save(described(SIZE))


def save_slice(identity):
    Scan().add_lines(kspace(*SIZE)[0], **plane((0, 0, 0))).save(described(SIZE, identity))


def valid_files(folder="series", every=5):
    """The folder's files, of which dciodvfy has checked some, since it is slow to start."""
    paths = sorted(Path(folder).iterdir())
    for path in {*paths[::every], paths[-1]}:
        report = subprocess.run(["dciodvfy", path], capture_output=True).stderr.decode(errors="replace")
        assert "MRImage" in report and "Error" not in report, report
    return [pydicom.dcmread(path) for path in paths]


def converted(folder="series"):
    """What dcm2niix makes of the folder, by series and echo."""
    Path("nifti").mkdir()
    run("dcm2niix", "-f", "%s_%e", "-o", "nifti", folder)
    return [nibabel.load(path) for path in sorted(Path("nifti").glob("*.nii"))]


def assert_same_volume(theirs, values, affine):
    """Each of our voxels is one of theirs at the same place in the patient, and has the same value."""
    indices = np.indices(values.shape[:3]).reshape(3, -1)
    places = nibabel.affines.apply_affine(np.linalg.inv(theirs.affine) @ affine, indices.T).T
    assert np.abs(places - places.round()).max() < 1e-3 and places.min() > -0.5
    assert np.prod(theirs.shape) == values.size
    found = theirs.get_fdata()[tuple(places.round().astype(int))].reshape(values.shape)
    assert np.abs(found - values).max() <= QUANTISATION * theirs.dataobj.slope * 32767
    assert theirs.dataobj.slope * 32767 < 1.1 * np.abs(values).max()


def our_nifti(options=""):
    larmor(f"recon scan.h5 ours.nii {options}")
    return nibabel.load("ours.nii")


def pixel_places(file):
    across, down = np.reshape(file.ImageOrientationPatient, (2, 3))
    rows, columns = np.indices(file.pixel_array.shape)[..., None]
    return file.ImagePositionPatient + rows * file.PixelSpacing[0] * down + columns * file.PixelSpacing[1] * across


@pytest.mark.parametrize(
    ("angles", "usual"),
    [
        ((20, -15, 35), (1, 0, 0, 0, 1, 0)),
        ((100, 70, 10), (1, 0, 0, 0, 0, -1)),
        ((15, -80, 170), (0, 1, 0, 0, 0, -1)),
    ],
    ids=["transverse", "coronal", "sagittal"],
)
def test_an_oblique_interleaved_stack_is_our_nifti(angles, usual):
    save_stack(angles)
    larmor("recon scan.h5 series --dicom")
    files, ours = valid_files(), our_nifti()
    [theirs] = converted()
    assert_same_volume(theirs, ours.get_fdata(), ours.affine)
    assert {(file.SliceThickness, file.SpacingBetweenSlices) for file in files} == {(4, 5.5)}
    assert np.allclose(np.diff([file.SliceLocation for file in files]), 5.5, atol=1e-3)
    assert np.all(np.sum(np.reshape(np.multiply(files[0].ImageOrientationPatient, usual), (2, 3)), 1) > 0.7)


def test_a_volume_is_our_nifti():
    scan, volume = Scan(), kspace(*SIZE, 5)[0]
    for z in range(5):
        scan.add_lines(volume[:, :, z], z=z, **plane((70, 10, -20)))
    scan.save(described((*SIZE, 5)))
    larmor("recon scan.h5 series --dicom")
    ours = our_nifti()
    assert_same_volume(*converted(), ours.get_fdata(), ours.affine)
    assert [file.MRAcquisitionType for file in valid_files()] == 5 * ["3D"]


def test_echoes_are_our_nifti_and_have_their_times():
    save_stack(contrast=2)
    larmor("recon scan.h5 series --dicom")
    ours = our_nifti()
    for echo, theirs in zip(range(2), converted(), strict=True):
        assert_same_volume(theirs, ours.get_fdata()[..., echo], ours.affine)
    files = valid_files()
    assert [(file.EchoNumbers, file.EchoTime) for file in files] == 4 * [(1, 3.5)] + 4 * [(2, 8.25)]
    assert {(file.RepetitionTime, file.InversionTime, file.FlipAngle) for file in files} == {(40, 900, 12)}


@pytest.mark.parametrize("counter", ["repetition", "phase", "set"])
def test_a_streamed_series_is_our_nifti(counter):
    save_stack(**{counter: 3})
    larmor("recon scan.h5 series --dicom --max-memory 20K")
    ours = our_nifti()
    assert_same_volume(*converted(), ours.get_fdata(), ours.affine)

    files = valid_files()
    assert len({(file.SeriesInstanceUID, file.WindowCenter, file.WindowWidth) for file in files}) == 1
    first_slice = files[::4]
    assert [file.AcquisitionTime for file in first_slice] == ["120307", "120309", "120311"]
    assert [file.AcquisitionTime[6:] for file in files[:4]] == ["", ".050000", ".025000", ".075000"]
    positions = [file.get("TemporalPositionIdentifier") for file in first_slice]
    assert positions == (3 * [None] if counter == "set" else [1, 2, 3])
    assert [file.get("TriggerTime") for file in first_slice] == ([10, 60, 110] if counter == "phase" else 3 * [None])


def test_phases_without_an_ecg_have_no_trigger_time():
    """A real scanner's ticks since the last trigger then run on with its clock."""
    scan = Scan()
    for phase, lines in enumerate(kspace(*SIZE)[:2]):
        stamps = {"acquisition_time_stamp": START + 20 * phase, "physiology_time_stamp": (6_699_232 + 20 * phase, 0, 0)}
        scan.add_lines(lines, phase=phase, **stamps, **plane((0, 0, 0)))
    scan.save(described(SIZE))
    larmor("recon scan.h5 series --dicom")
    assert [(file.get("TriggerTime"), file.ScanOptions) for file in valid_files()] == 2 * [(None, "")]


def test_the_scans_of_a_session_without_a_study_uid_are_one_study():
    Path("scans").mkdir()
    for number, patient, session in [
        (107, "A", "1.2.34"),
        (112, "A", "1.2.34"),
        (3, "A", "1.2.56"),
        (4, "B", "1.2.56"),
    ]:
        scan = Measurement((*SIZE, 1))
        scan.parameters |= {"MeasUID": number, "PatientID": patient, "tFrameOfReference": session}
        scan.add_lines(fft(np.pad(random_array((*SIZE, 1, 1)), [(6, 6), (0, 0), (0, 0), (0, 0)])))
        write(f"scans/{number}.dat", scan)
    larmor("batch scans out --dicom")
    files = [valid_files(f"out/{number}")[0] for number in (107, 112, 3, 4)]
    assert [file.SeriesNumber for file in files] == [107, 112, 3, 4]
    studies = [file.StudyInstanceUID for file in files]
    assert studies[0] == studies[1] and len(set(studies)) == 3
    assert len({file.SeriesInstanceUID for file in files}) == 4


def test_each_slice_of_a_localiser_is_in_its_own_plane():
    scan, planes = Scan(), [plane((0, 0, 90), 8), plane((90, 0, 0), -5), plane((5, 85, 0), 3)]
    image = np.zeros((*SIZE, 1))
    image[9, 2] = 1
    for number, own in enumerate(planes):
        scan.add_lines(fft(image), slice=number, **own)
    scan.save(header(SIZE))
    assert "orientation" not in larmor("recon scan.h5 series --dicom")
    for file, own in zip(valid_files(every=1), planes, strict=True):
        # The dot is 3 pixels of 2 mm from the middle along the readout, and -3 of 3 mm along the phase encoding.
        expected = own["position"] + 6 * np.array(own["read_dir"]) - 9 * np.array(own["phase_dir"])
        assert np.allclose(pixel_places(file)[file.pixel_array > 100], [expected], atol=1e-3)
        assert "SpacingBetweenSlices" not in file


def test_a_complex_image_is_a_series_of_magnitudes_and_one_of_phases():
    save_stack()
    np.save("maps.npy", np.ones((*SIZE, 1, 1), np.complex64))
    options = "--complex --maps maps.npy"
    larmor(f"recon scan.h5 series --dicom {options}")
    files = valid_files()
    assert len({file.SeriesInstanceUID for file in files}) == 2 and len({file.StudyInstanceUID for file in files}) == 1
    # With maps, the slices of the NIfTI file go by their counter, and so it has no orientation.
    values = np.asarray(our_nifti(options).dataobj)[:, :, [0, 2, 1, 3]]
    magnitude, phase = converted()
    affine = our_nifti().affine
    assert_same_volume(magnitude, np.abs(values), affine)
    assert phase.get_filename().endswith("_ph.nii")
    slope = files[-1].RealWorldValueMappingSequence[0].RealWorldValueSlope
    assert np.allclose(np.sort(phase.get_fdata(), None), np.sort(np.angle(values), None), atol=0.51 * slope, rtol=0)


def test_the_patient_is_kept_or_is_nowhere():
    save_stack(repetition=2)
    larmor("recon scan.h5 series --dicom")
    file = valid_files()[0]
    keywords = (
        "PatientName PatientID PatientBirthDate PatientSex PatientWeight StudyDate StudyTime StudyID AccessionNumber "
        "ReferringPhysicianName StudyDescription StudyInstanceUID SeriesDate SeriesTime SeriesDescription ProtocolName "
        "FrameOfReferenceUID Manufacturer InstitutionName StationName"
    ).split()
    texts = [text for fields in IDENTITY.values() for text in fields.values()]
    kept = {keyword: str(file[keyword].value) for keyword in keywords}
    for (keyword, found), text in zip(kept.items(), texts, strict=True):
        if keyword.endswith(("Date", "Time")):
            text = text.replace("-", "").replace(":", "")
        assert found.removesuffix(" (larmor, research)") == text

    larmor("recon scan.h5 series --dicom --anonymise")
    files = valid_files()
    assert [file.AcquisitionTime for file in files[::4]] == ["000000", "000002"]
    assert files[0].PatientSex == "" and files[0].PatientIdentityRemoved == "YES"
    for file in files:
        content = Path(file.filename).read_bytes()
        # A new UID may have any short number among its digits.
        for uid in (file.SOPInstanceUID, file.SeriesInstanceUID, file.StudyInstanceUID, file.FrameOfReferenceUID):
            assert uid.startswith("2.25.")
            content = content.replace(uid.encode(), b"")
        assert {text for text in [*texts, *kept.values()] if text.encode() in content} <= {"F", "SIEMENS"}


def test_any_text_gives_a_valid_file():
    texts = {name: "é\\\t山^^^^^^===" * 30 for fields in IDENTITY.values() for name in fields}
    texts |= {"patientBirthdate": "1961-02-30", "studyTime": "25:00:00", "studyInstanceUID": "1.02.3"}
    save_slice({group: {name: texts[name] for name in fields} for group, fields in IDENTITY.items()})
    messages = larmor("recon scan.h5 series --dicom")
    assert "PatientName" in messages and "PatientBirthDate" in messages and "山" not in messages
    [file] = valid_files()
    assert file.PatientID.startswith("é/ 山^") and file.PatientBirthDate == file.StudyTime == ""
    assert file.StudyInstanceUID.startswith("2.25.")


def test_dcmtk_shows_the_image_in_its_window():
    save_slice(IDENTITY)
    larmor("recon scan.h5 series --dicom")
    run("dcm2pnm", "--use-window", "1", "series/0001.dcm", "shown.pgm")
    pixels = pydicom.dcmread("series/0001.dcm").pixel_array
    shown = np.frombuffer(Path("shown.pgm").read_bytes()[-pixels.size :], np.uint8).reshape(pixels.shape)
    assert np.abs(shown - 255.0 * pixels / pixels.max()).max() < 1.5


def test_a_bare_array_is_transverse():
    # BART's examples have no x.
    image = np.abs(random_array((1, *SIZE)))
    write_cfl("kspace", fft(image, (1, 2)))
    assert "1 mm" in larmor("recon kspace.cfl series --dicom")
    [file] = valid_files()
    assert nrmse(file.pixel_array / 32767, image[0].T / image.max()) < 1e-4

    np.save("kspace.npy", random_array((2, 3, *SIZE)))
    larmor("recon kspace.npy series --dicom --axes time,slice,x,y --voxel-size 2,3,5,0.25")
    files = valid_files()
    assert [file.ImagePositionPatient[2] for file in files] == 2 * [0, 5, 10]
    assert (files[0].Rows, files[0].PixelSpacing, files[0].TemporalResolution) == (10, [3, 2], 250)
    [theirs] = converted()
    assert theirs.shape == (*SIZE, 3, 2) and theirs.header.get_zooms() == (2, 3, 5, 0.25)


def test_an_array_is_converted_with_barts_axes_or_with_niftis():
    images = np.abs(random_array((*SIZE, 3, 2)))
    np.save("images.npy", images)
    write_cfl("images", images.reshape(*SIZE, 3, *7 * [1], 2))
    assert "taken to be x,y,z,time" in larmor("convert images.npy from_numpy --dicom")
    larmor("convert images.cfl from_bart --dicom")
    for folder in ("from_numpy", "from_bart"):
        files = valid_files(folder)
        assert [file.TemporalPositionIdentifier for file in files] == [1, 1, 1, 2, 2, 2]
        stored = np.reshape([file.pixel_array for file in files], images.T.shape).T
        assert np.abs(stored / 32767 - images / images.max()).max() <= QUANTISATION


def test_nifti_is_converted_with_its_signs():
    values = random_array((*SIZE, 3, 2), np.float32) - 60
    affine = nibabel.affines.from_matvec(Rotation.from_rotvec([1, -0.3, 0.5]).as_matrix() * [2, -3, 4], CENTRE)
    nibabel.save(nibabel.Nifti1Image(values, affine), "given.nii")
    larmor("convert given.nii series --dicom")
    valid_files()
    assert_same_volume(*converted(), values, affine)


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_a_real_scan_is_the_scanners_own_image():
    run(PROGRAM, "recon", f"{CORPUS}/mri/twix/paired.dat", "series", "--dicom")
    [ours], theirs = valid_files(), pydicom.dcmread(f"{CORPUS}/mri/twix/paired.dcm")
    assert np.allclose(ours.ImageOrientationPatient, theirs.ImageOrientationPatient, atol=1e-6)
    assert ours.FrameOfReferenceUID == theirs.FrameOfReferenceUID
    for keyword in ("RepetitionTime", "EchoTime", "FlipAngle", "SliceThickness", "PatientPosition", "AcquisitionDate"):
        assert ours[keyword].value == theirs[keyword].value

    across, down = np.reshape(ours.ImageOrientationPatient, (2, 3))
    offsets = pixel_places(theirs) - ours.ImagePositionPatient
    assert np.abs(offsets @ np.cross(across, down)).max() < 0.01
    places = [offsets @ down / ours.PixelSpacing[0], offsets @ across / ours.PixelSpacing[1]]
    sampled = map_coordinates(ours.pixel_array.astype(float), places, order=1, mode="nearest")
    reference = theirs.pixel_array.astype(float)
    assert nrmse(sampled * np.vdot(sampled, reference) / np.vdot(sampled, sampled), reference) < 0.05
