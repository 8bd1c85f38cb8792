"""ISMRMRD and fastMRI files from their own tools, against NumPy and ISMRMRD's reconstruction."""

import itertools
import json

import h5py
import ismrmrd
import nibabel
import numpy as np
import pytest
from scanner import Scan, fft, header, ifft, resized
from tools import larmor, nrmse, read_cfl, run

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.normal(size=shape) + 1j * RANDOM.normal(size=shape)


def image(options="--method combine"):
    """With one coil, `combine` keeps the phase."""
    larmor(f"recon scan.h5 out.npy {options}")
    return np.load("out.npy")


def phantom(size, coils=6):
    larmor(f"phantom k.npy --size {size} --coils {coils} --truth truth.npy --maps maps.npy")
    return np.load("truth.npy"), np.moveaxis(np.load("maps.npy"), 0, -1)


def best_nrmse(array, reference):
    return nrmse(array * (np.vdot(array, reference) / np.vdot(array, array)), reference)


@pytest.mark.parametrize("options", ["-m 128 -c 8", "-m 90 -c 3 -O 1 -C", "-m 45 -c 4 -k"])
def test_ismrmrds_phantom_matches_its_reconstruction(options):
    run("ismrmrd_generate_cartesian_shepp_logan", "-o", "scan.h5", *options.split())
    ours = image("--method rss --no-whiten")
    run("ismrmrd_recon_cartesian_2d", "scan.h5")
    with h5py.File("scan.h5") as file:
        theirs = file["dataset/cpp/data"][0, 0, 0].T
    assert best_nrmse(ours, theirs) < 1e-4
    assert abs(np.linalg.norm(image("")) / np.linalg.norm(ours) - 1) < 0.02


@pytest.mark.parametrize("options", ["-a 2 -w 24 -r 2", "-a 3 -w 16", "-a 2 -w 0 -r 2"])
def test_its_accelerated_scans_come_out_unaliased(options):
    run("ismrmrd_generate_cartesian_shepp_logan", *f"-o scan.h5 -m 96 -c 8 -C -n 0.01 {options}".split())
    with h5py.File("scan.h5") as file:
        coils = file["dataset/coil_images"][0].view(np.complex64)
    truth = resized(np.linalg.norm(coils, axis=0).T, (96, 96))
    series, aliased = abs(image("")), image("--method rss")
    assert series.ndim == 3
    for rep in range(series.shape[2]):
        assert nrmse(series[..., rep], truth) < 0.08 < 0.25 < best_nrmse(aliased[..., rep], truth)


def test_readouts_go_by_their_counters_and_only_image_data_count():
    truth, scan = noise(10, 7, 3, 2, 2, 2, 2), Scan()
    for index in itertools.product(*map(range, truth.shape[2:])):
        counters = dict(zip(["slice", "contrast", "phase", "repetition", "set"], index, strict=True))
        counters["slice"] += 4
        kspace, spread = fft(truth[..., *index])[..., None], noise(10, 7, 1)
        scan.add_lines(kspace + spread, range(4), **counters).add_lines(
            kspace - spread, range(4), average=1, **counters
        )
        scan.add_lines(kspace, range(4, 7), average=1, **counters)
    for flag in (19, 23, 24, 26, 27, 28, 29, 30, 31):
        scan.add(noise(12, 1), (flag,), y=3, slice=flag % 2 * 4)
    scan.add(noise(10, 2), y=3, slice=4)
    scan.save(header((10, 7)))
    assert nrmse(image(), truth) < 1e-6
    assert nrmse(image("--method combine --max-memory 32K"), truth) < 1e-6
    larmor("recon scan.h5 out.cfl --method combine")
    assert read_cfl("out").shape == (10, 7, 1, 1, 1, 2, 2, 1, 1, 1, 2, 2, 1, 3)
    assert nrmse(read_cfl("out").squeeze().transpose(0, 1, 6, 2, 4, 5, 3), truth) < 1e-6
    summary = json.loads(larmor("info scan.h5 --json"))["scan"]
    assert summary["counters"] == {"average": 2, "slice": 3, "contrast": 2, "phase": 2, "repetition": 2, "set": 2}
    assert (summary["matrix"], summary["field_of_view"], summary["coils"]) == ([10, 7, 1], [20, 21, 4], 1)


@pytest.mark.parametrize("packing", ["packed", "padded"])
def test_a_partial_oversampled_volume_is_centred_cropped_and_zero_filled(packing):
    kspace, scan = noise(24, 15, 8), Scan()
    kspace[:5], kspace[:, :3], kspace[:, :, 6:] = 0, 0, 0
    for y, z in itertools.product(range(3, 15), range(6)):
        samples = np.concatenate([noise(2), kspace[5:, y, z], noise(3)])[:, None]
        scan.add(samples, y=y - 3, z=z, center_sample=9, discard_pre=2, discard_post=3)
    scan.save(header((24, 15, 8), (12, 20, 6), (48, 75, 32), centres=(4, 4)))
    with h5py.File("scan.h5", "r+") as file:
        rows = file["dataset/data"][:]
        members = [(name, rows.dtype["head"][name]) for name in rows.dtype["head"].names]
        head = np.dtype(members, align=packing == "padded")
        del file["dataset/data"]
        file["dataset/data"] = rows.astype([("head", head), ("traj", rows.dtype["traj"]), ("data", rows.dtype["data"])])
    assert head.itemsize == {"packed": 340, "padded": 352}[packing]
    assert nrmse(image(), resized(ifft(resized(kspace, (24, 25, 8)), (0, 1, 2)), (12, 20, 6))) < 1e-6


@pytest.mark.parametrize(("width", "centre"), [(16, 7), (16, 8), (15, 7)])
def test_reversed_readouts_are_flipped_without_a_phase_ramp(width, centre):
    truth = noise(width, 9)
    kspace = fft(truth)[..., None]
    scan = Scan().add_lines(kspace, range(0, 9, 2)).add_lines(kspace[::-1], range(1, 9, 2), (22,), center_sample=centre)
    scan.save(header((width, 9), (8, 9)))
    assert nrmse(image(), resized(truth, (8, 9))) < 1e-6


def test_repeats_are_averaged_and_reported():
    first, second = noise(8, 6, 1), noise(8, 6, 1)
    Scan().add_lines(first).add_lines(second).save(header((8, 6)))
    assert "6 readouts have the counters of another" in larmor("recon scan.h5 out.npy --method combine")
    assert nrmse(np.load("out.npy"), ifft(first + second)[..., 0] / 2) < 1e-6


@pytest.mark.parametrize("is_separate", [False, True])
def test_calibration_lines_feed_the_maps_and_only_embedded_ones_the_image(is_separate):
    truth, maps = phantom("60,72")
    kspace, scan = fft(truth[..., None] * maps), Scan()
    scan.add_lines(kspace, range(0, 72, 2))
    if is_separate:
        scan.add_lines(1000 * fft(abs(truth[..., None]) ** 0.5 * maps)[14:46], range(24, 48), (20,), repetition=1)
    else:
        scan.add_lines(kspace, range(25, 48, 2), (20,))
    scan.save(header((60, 72)))
    assert nrmse(abs(image("")), abs(truth)) < 0.05
    kspace[:, [y for y in range(1, 72, 2) if is_separate or y not in range(25, 48)]] = 0
    assert nrmse(image("--method rss"), np.linalg.norm(ifft(kspace), axis=-1)) < 1e-6
    for name in ("maps.npy", "maps.cfl"):
        larmor(f"maps scan.h5 {name}")
        assert nrmse(image(f"--maps {name}"), image("")) < 1e-4


def test_whitening_lowers_the_noise_keeps_the_scale_and_streams():
    truth, maps = phantom("40,48")
    mixture, scan = 0.01 * noise(6, 6) * [5, 1, 1, 1, 1, 1], Scan()
    for number in range(4):
        scan.add(noise(200, 6) @ mixture, (19,))
        scan.add_lines(fft(truth[..., None] * np.roll(maps, number, -1)) + noise(40, 48, 6) @ mixture, slice=number)
    scan.save(header((40, 48)))
    white, plain = image(""), image("--no-whiten")
    assert white[truth == 0].std() < 0.7 * plain[truth == 0].std()
    assert abs(white[abs(truth) > 0.5].mean() / plain[abs(truth) > 0.5].mean() - 1) < 0.1
    assert nrmse(image("--max-memory 800K"), white) < 1e-5


@pytest.mark.parametrize(("units", "columns"), [("fov", 2), ("cycles", 3), ("radians", 2), ("cycles per metre", 3)])
def test_a_trajectorys_units_are_inferred_and_reported(units, columns):
    size, scan = np.array([24, 32]), Scan()
    x, y = np.ogrid[-12:12, -16:16]
    truth = np.exp(-((x - 3) ** 2 + (y + 5) ** 2 / 2) / 12 + 0.2j * y)
    factors = {"fov": size, "cycles": 1, "radians": 2 * np.pi, "cycles per metre": 1000 / np.array([2, 3])}[units]
    for rep, spoke in itertools.product(range(2), range(60)):
        angle = np.pi * (spoke + rep / 2) / 60
        k = np.arange(-32, 32 - 2 * (spoke == 7))[:, None] / 64 * [np.cos(angle), np.sin(angle)]
        samples = [np.sum(truth * np.exp(-2j * np.pi * (kx * x + ky * y))) / np.sqrt(truth.size) for kx, ky in k]
        points = np.pad(k * factors, [(1, 0), (0, columns - 2)])
        scan.add(np.r_[99, samples][:, None] * (rep + 1), points=points, y=spoke, repetition=rep, discard_pre=1)
    scan.save(header((24, 32), trajectory="radial"))
    assert f"taken to be {units}" in larmor("recon scan.h5 out.npy --method sense")
    assert nrmse(np.load("out.npy"), truth[..., None] * [1, 2]) < 0.01
    assert nrmse(image()[..., 0], truth) < 0.1
    if units == "radians":
        assert nrmse(image("--method sense --traj-units fov")[..., 0], truth) > 0.5
        assert "far outside" in larmor("recon scan.h5 out.npy --traj-units cycles", status=1)


@pytest.mark.parametrize("third", ["none", "z", "weights"])
def test_an_oversampled_stack_of_spokes_is_a_volume(third):
    x, y, z = np.ogrid[-8:8, -8:8, -2:2]
    truth, scan = np.exp(-((x - 2) ** 2 + y**2) / 8) * (z + 3 + 1j), Scan()
    for spoke, part in itertools.product(range(30), range(6)):
        k = np.arange(-16, 16)[:, None] / 32 * [np.cos(spoke * np.pi / 30), np.sin(spoke * np.pi / 30)]
        samples = [np.sum(truth * np.exp(-2j * np.pi * (a * x + b * y + (part - 3) * z / 6))) / 32 for a, b in k]
        points = {"none": k, "z": np.c_[32 * k, [part - 3] * 32], "weights": np.c_[k, np.hypot(*k.T)]}[third]
        scan.add(np.array(samples)[:, None], points=points, y=spoke, z=part)
    scan.save(header((32, 30, 6), (16, 16, 4), (64, 48, 24), (0, 3), "cartesian" if third == "none" else "radial"))
    assert best_nrmse(image("--method sense"), truth) < 0.02


RAMP = (
    "<trajectoryDescription><identifier>ConventionalEPI</identifier>"
    "<userParameterLong><name>rampUpTime</name><value>100</value></userParameterLong></trajectoryDescription>"
)


@pytest.mark.parametrize(
    ("xml", "members", "message"),
    [
        (header((8, 6), trajectory="epi", more=RAMP), {}, "ramp-sampled EPI"),
        (header((8, 6), trajectory="spiral"), {}, "'spiral'"),
        (header((8, 6), spaces=2), {"encoding_space_ref": 1}, "several encoding spaces"),
        (header((8, 6), centres=(40,)), {}, "outside the encoded matrix"),
        (header((8, 6))[:-20], {}, "XML header is damaged"),
        (header((0, 6)), {}, "matrixSize"),
    ],
)
def test_what_would_give_a_wrong_image_is_refused(xml, members, message):
    Scan().add_lines(noise(8, 6, 2), range(3)).add_lines(noise(8, 6, 2), range(3, 6), **members).save(xml)
    assert message in larmor("recon scan.h5 out.npy", status=1)
    assert "/dataset/data" in larmor("info scan.h5")


def test_nifti_has_the_voxels_where_the_scanner_had_them():
    read, phase, normal = np.array([[0, 0.6, 0.8], [0, -0.8, 0.6], [1, 0, 0]])
    directions = {"read_dir": tuple(read), "phase_dir": tuple(phase), "slice_dir": tuple(normal)}
    truth, scan, centre = noise(10, 7, 4, 2), Scan(), np.array([5.0, -20, 30])
    for (counter, place), frame in itertools.product(enumerate([0, 2, 1, 3]), range(2)):
        position, kspace = tuple(centre + 6 * place * normal), fft(truth[:, :, place, frame])[..., None]
        scan.add_lines(kspace, slice=counter, phase=frame, position=position, **directions)
    scan.save(header((10, 7)))
    larmor("recon scan.h5 out.nii.gz")
    volume = nibabel.load("out.nii.gz")
    assert nrmse(volume.get_fdata(), abs(truth)) < 1e-6
    np.testing.assert_allclose(volume.header.get_zooms()[:3], (2, 3, 6), 1e-6)
    expected = (centre + 2 * 2 * read - 3 * phase + 18 * normal) * [-1, -1, 1]
    for affine in (volume.get_sform(), volume.get_qform()):
        np.testing.assert_allclose(affine @ [7, 2, 3, 1], [*expected, 1], atol=1e-3)
    larmor("recon scan.h5 out.nii --method combine --complex")
    assert nrmse(np.asarray(nibabel.load("out.nii").dataobj), truth) < 1e-6


def test_images_go_by_their_counters_to_nifti():
    truth = RANDOM.random((10, 7, 3)).astype(np.float32)
    with ismrmrd.Dataset("images.h5") as file:
        for number in (2, 0, 1):
            one = ismrmrd.Image.from_array(truth[..., number].T.copy(), transpose=False, slice=number)
            one.field_of_view[:], one.position[:] = (20, 21, 4), (0, 0, 5 * number)
            one.read_dir[0] = one.phase_dir[1] = one.slice_dir[2] = 1
            file.append_image("series", one)
    larmor("convert images.h5 out.nii")
    volume = nibabel.load("out.nii")
    np.testing.assert_array_equal(volume.get_fdata(), truth)
    np.testing.assert_allclose(volume.affine, [[-2, 0, 0, 10], [0, -3, 0, 9], [0, 0, 5, 0], [0, 0, 0, 1]])
    assert "images, not k-space" in larmor("recon images.h5 out.npy", status=1)


@pytest.mark.parametrize("coils", [(), (3,)])
def test_fastmri_is_masked_and_cropped(coils):
    kspace, mask = noise(2, *coils, 40, 22), np.arange(22) % 3 != 1
    with h5py.File("scan.h5", "w") as file:
        file["kspace"], file["ismrmrd_header"] = kspace.astype(np.complex64), header((40, 22), (20, 18)).encode()
        file["mask"], file["reconstruction_rss"] = mask, np.zeros((2, 20, 18))
    expected = np.linalg.norm(ifft(kspace * mask, (-2, -1)).reshape(2, -1, 40, 22), axis=1)[:, 10:30, 2:20]
    assert nrmse(image("--method rss"), expected) < 1e-6
    larmor("recon scan.h5 out.nii --method rss")
    assert nrmse(nibabel.load("out.nii").get_fdata(), expected.transpose(1, 2, 0)) < 1e-6
    assert nibabel.load("out.nii").header.get_zooms() == (2, 3, 4)
    assert "15 of 22 lines" in larmor("info scan.h5")
