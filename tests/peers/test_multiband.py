"""Multi-band scans from a NumPy simulation, against the single-band truth and against pygrappa."""

import nibabel
import numpy as np
import pytest
from multiband import THICKNESS, Protocol, from_siemens, head, rss, save
from scanner import Scan, fft, header
from tools import CORPUS, bart, larmor, nrmse, read_cfl, write_cfl

SIZE = 32
HEAD = head(SIZE, 6, 8)
CALIBRATION = (20,)
CENTRE = range(SIZE // 2 - 12, SIZE // 2 + 12)


def measure(protocol, references=None, lines=CENTRE, **members):
    scan = Scan()
    protocol.add(scan, protocol.kspace if references is None else references, lines, CALIBRATION, **members)
    protocol.add(scan, protocol.collapsed(), protocol.lines)
    return scan


def volume(options="", source="scan.h5"):
    said = larmor(f"recon {source} out.nii --device cpu {options}")
    image = nibabel.load("out.nii")
    # Slices that were measured from the top down stay in that order.
    return image.get_fdata()[:, :, :: -1 if image.affine[2, 2] < 0 else 1], said


def measured_part(protocol):
    """The image of the single-band lines that the protocol has."""
    return rss(protocol.kspace * np.isin(np.arange(protocol.size), protocol.lines)[:, None])


@pytest.mark.parametrize("are_references_shifted", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"factor": 2},
        {"factor": 2, "period": 2, "first_line": 7},
        {"factor": 3, "period": 3, "direction": -1},
        {"factor": 3, "period": 3, "start": 1, "compensates": False},
        {"factor": 2, "period": 2, "acceleration": 2},
        {"factor": 2, "period": 4, "start": 2, "direction": -1, "compensates": False},
    ],
    ids=str,
)
def test_every_slice_is_in_its_place(settings, are_references_shifted):
    protocol = Protocol(HEAD, **settings)
    references = protocol.blipped(HEAD) if are_references_shifted else HEAD
    save(measure(protocol, references), protocol.header())
    image, said = volume("--method rss")

    assert nrmse(image, measured_part(protocol)) < 0.05
    assert f"factor {protocol.factor}" in said
    assert ("warning" in said) == (are_references_shifted and protocol.period > 1), said
    assert np.allclose(nibabel.load("out.nii").affine[2, 2:], [THICKNESS, protocol.heights[0]])


def test_references_of_another_contrast_in_an_encoding_of_their_own_serve_in_plane_too():
    protocol = Protocol(HEAD, 2, period=2, acceleration=2, compensates=False)
    scan = Scan()
    # They have their own numbering too.
    protocol.add(scan, head(SIZE, 6, 8, contrast=1)[:, :, CENTRE], None, encoding_space_ref=1)
    protocol.add(scan, protocol.collapsed(), protocol.lines)
    save(scan, protocol.header(reference_encoding=1))
    image, said = volume("--method sense")
    assert nrmse(image, rss(HEAD)) < 0.1
    assert "warning" not in said


def test_the_data_win_over_a_wrong_shift_in_the_header():
    protocol = Protocol(HEAD, 3, period=3)
    save(measure(protocol), protocol.header(shift=1 / 2))
    image, said = volume()
    assert nrmse(image, rss(HEAD)) < 0.05
    assert "shift of 0.500 of the field of view, but the data show 0.333" in said


SIEMENS = from_siemens(header((SIZE, SIZE), centres=(SIZE // 2,)), slices=6)


@pytest.mark.parametrize("are_references_shifted", [False, True])
def test_a_converted_siemens_scan_is_recognised_by_its_counters(are_references_shifted):
    protocol = Protocol(HEAD, 3, period=3, start=1, compensates=False)
    scan = Scan()
    protocol.add(scan, protocol.blipped(HEAD) if are_references_shifted else HEAD, protocol.lines)
    for repetition in range(2):
        protocol.add(scan, protocol.collapsed() * (1 + repetition), protocol.lines, repetition=repetition)
    save(scan, SIEMENS)

    assert "multi-band factor 3" in larmor("info scan.h5")
    image, _ = volume()
    assert nrmse(image, rss(HEAD)[..., None] * [1, 2]) < 0.05
    larmor("convert scan.h5 copy.mrd")
    assert np.array_equal(volume(source="copy.mrd")[0], image)


def test_a_siemens_scan_without_references_is_suspected_and_an_aborted_one_is_not():
    protocol = Protocol(HEAD, 2)
    scan = Scan()
    protocol.add(scan, protocol.collapsed(), protocol.lines)
    save(scan, SIEMENS)
    assert "each image is 2 slices on top of one another" in volume()[1]

    scan = Scan()
    protocol.add(scan, HEAD, protocol.lines)
    protocol.add(scan, HEAD[:3], protocol.lines, repetition=1)
    save(scan, SIEMENS)
    image, said = volume()
    assert nrmse(image[..., 0], rss(HEAD)) < 1e-5
    assert "multi-band" not in said


def test_calibration_lines_of_every_slice_tell_a_multiband_scan_from_a_part_of_an_ordinary_one():
    protocol = Protocol(HEAD, 2, period=2)
    references = head(SIZE, 6, 8, contrast=1)
    save(measure(protocol, references), SIEMENS)
    assert nrmse(volume()[0], rss(HEAD)) < 0.05

    scan = Scan()
    protocol.add(scan, references, CENTRE, CALIBRATION)
    protocol.add(scan, HEAD[:3], protocol.lines)
    save(scan, SIEMENS)
    image, said = volume()
    assert nrmse(image, rss(HEAD[:3])) < 1e-5
    assert "multi-band" not in said


def test_an_ordinary_scan_that_follows_up_half_of_its_slices_is_not_taken_for_multiband():
    protocol = Protocol(HEAD, 2)
    later = head(SIZE, 6, 8, contrast=1)[:3]
    scan = Scan()
    protocol.add(scan, HEAD, protocol.lines)
    for repetition in (1, 2):
        protocol.add(scan, later, protocol.lines, repetition=repetition)
    save(scan, SIEMENS)
    image, said = volume("--method rss")
    assert nrmse(image[..., 0], rss(HEAD)) < 1e-5
    assert nrmse(image[:, :, :3, 2], rss(later)) < 1e-5
    assert "multi-band" not in said


def test_noise_does_not_make_an_aborted_scan_look_collapsed():
    protocol = Protocol(HEAD, 2)
    scan = Scan()
    protocol.add(scan, HEAD, protocol.lines)
    protocol.noise = 2 * HEAD.std()
    protocol.add(scan, HEAD[:3], protocol.lines, repetition=1)
    save(scan, SIEMENS)
    assert "multi-band" not in larmor("info scan.h5")


@pytest.mark.parametrize("slices_above_lowest", [(1.5, 1.5, 1.5), (3, 3, 3), (3, 0, 3)], ids=str)
def test_a_group_may_have_the_position_of_its_middle_or_of_any_band(slices_above_lowest):
    protocol = Protocol(HEAD, 2, period=2)
    scan = Scan()
    protocol.add(scan, HEAD, CENTRE, CALIBRATION)
    collapsed = protocol.collapsed()
    protocol.heights[:3] += THICKNESS * np.array(slices_above_lowest)
    protocol.add(scan, collapsed, protocol.lines)
    save(scan, protocol.header())
    assert nrmse(volume()[0], rss(HEAD)) < 0.05


def test_collapsed_calibration_lines_are_left_out():
    protocol = Protocol(HEAD, 2, period=2, acceleration=2)
    scan = measure(protocol, encoding_space_ref=1)
    protocol.add(scan, protocol.collapsed(), range(11, 21, 2), CALIBRATION)
    save(scan, protocol.header(reference_encoding=1))
    image, said = volume("--method sense")
    assert nrmse(image, rss(HEAD)) < 0.1
    assert "15 collapsed calibration lines are left out" in said


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no references", "no single-band reference"),
        ("one coil", "at least as many coils, and it has 1"),
        ("radial", "not Cartesian"),
        ("volume", "its reference is a volume"),
        ("missing reference", "references are of 5 slices and its images of 3 groups"),
        ("swapped groups", "match the references of other slices"),
        ("other subject", "unexplained"),
        ("random lines", "not evenly spaced"),
        ("few lines", "do not serve a kernel"),
    ],
)
def test_what_cannot_be_separated_is_refused_and_can_still_be_converted(fault, cause):
    protocol = Protocol(HEAD[..., :1] if fault == "one coil" else HEAD, 2, period=2)
    references = {
        "no references": HEAD[:0],
        "missing reference": HEAD[:5],
        "swapped groups": HEAD[[1, 2, 0, 4, 5, 3]],
        "other subject": np.random.default_rng(0).normal(size=HEAD.shape),
    }.get(fault)
    if fault == "random lines":
        protocol.lines = [0, 3, 4, 9, 13, 14, 15, 16, 17, 18, 23, 29, 31]
    xml = protocol.header(calibration="full3D" if fault == "volume" else "separable2D")
    scan = measure(protocol, references, range(13, 19) if fault == "few lines" else CENTRE)
    if fault == "radial":
        xml = xml.replace("cartesian", "radial")
        scan = Scan()
        for y, angle in enumerate(np.arange(48) * np.pi / 48):
            points = np.outer(np.arange(SIZE) - SIZE // 2, [np.cos(angle), np.sin(angle)])
            scan.add(HEAD[0, :, SIZE // 2], points=points, y=y)
    save(scan, xml)

    said = larmor("recon scan.h5 out.nii", status=1)
    assert "multi-band scan of factor 2" in said
    assert cause in said
    assert cause in larmor("convert scan.h5 k.npy")


def pygrappa_image(protocol, references, collapsed):
    """Split-slice GRAPPA of a scan with one group, with the best of several regularisations."""
    from pygrappa import splitslicegrappa

    calibration = np.moveaxis(protocol.blipped(references)[:, :, CENTRE], 0, -1)
    undoing = protocol.blipped(np.ones_like(references)).conj()
    images = []
    for weight in (1e-3, 1e-2, 1e-1):
        separated = splitslicegrappa(collapsed[0, ..., None], calibration, kernel_size=(5, 5), lamda=weight)
        images.append(rss(np.moveaxis(separated[..., 0, :], -1, 0) * undoing))
    return min(images, key=lambda image: nrmse(image, rss(protocol.kspace)))


def test_error_is_that_of_pygrappa_and_little_leaks():
    kspace = head(SIZE, 3, 8)
    protocol = Protocol(kspace, 3, period=3, noise=0.02)
    references = protocol.noisy(kspace)
    collapsed = protocol.noisy(protocol.collapsed())
    protocol.noise = 0
    scan = Scan()
    protocol.add(scan, references, CENTRE, CALIBRATION)
    protocol.add(scan, collapsed, protocol.lines)
    protocol.add(
        scan, protocol.collapsed(kspace * np.array([0, 1, 0])[:, None, None, None]), protocol.lines, repetition=1
    )
    save(scan, protocol.header())
    image, _ = volume()

    assert nrmse(image[..., 0], rss(kspace)) < 1.1 * nrmse(pygrappa_image(protocol, references, collapsed), rss(kspace))
    assert np.linalg.norm(image[:, :, ::2, 1]) < 0.04 * np.linalg.norm(image[:, :, 1, 1])


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_a_real_brain_is_separated_from_its_mirror_image():
    # The scan is undersampled, so BART completes it, with the coil maps that it measures.
    write_cfl("k", np.moveaxis(np.load(CORPUS / "mri/sigpy/cartesian_ksp.npy"), 0, -1)[83:147, 58:122, None])
    bart("ecalib -m1 k maps")
    bart("pics -S -l2 -r 0.001 k maps image")
    brain = read_cfl("maps")[:, :, 0] * read_cfl("image")[..., None]
    kspace = fft(np.stack([brain, brain[::-1]]), (1, 2))
    protocol = Protocol(kspace, 2, period=2, compensates=False)
    save(measure(protocol, lines=range(16, 48)), protocol.header())
    image, said = volume()
    assert nrmse(image, rss(kspace)) < 0.05
    assert "warning" not in said
