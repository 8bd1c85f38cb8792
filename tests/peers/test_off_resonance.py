"""Spirals off resonance, simulated by the direct sum in double precision, and field maps as others save them."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import scipy.io
from scanner import Scan, fft, header, ifft
from tools import CORPUS, Array, larmor, nrmse, random_array, write_cfl

READOUT = 12e-3
BARE = "--traj traj.npy --device cpu"


def grid(side: int) -> tuple[Array, Array]:
    """In fields of view from the centre."""
    along = (np.arange(side) - side // 2) / side
    return along[:, None], along[None, :]


def spiral(side: int, arms: int) -> Array:
    """Arms x samples of kx + i ky, at Nyquist's distance and a nearly even speed."""
    samples = int(1.3 * side * side / arms)
    radius = side / 2 * np.sqrt(np.arange(samples) / samples)
    return np.asarray(radius * np.exp(2j * np.pi * (radius + np.arange(arms)[:, None]) / arms))


def direct_sum(images: Array, hertz: Array, k: Array) -> Array:
    """`images` end with x and y, and the result with arms and samples."""
    x, y = grid(len(hertz))
    drift = np.exp(-2j * np.pi * hertz[..., None] * READOUT * np.arange(k.shape[1]) / k.shape[1])
    arms = []
    for arm in k:
        phases = np.exp(-2j * np.pi * x[..., None] * arm.real) * np.exp(-2j * np.pi * y[..., None] * arm.imag) * drift
        arms.append(np.tensordot(images, phases, 2) / len(hertz))
    return np.stack(arms, -2)


def field(side: int, x0: float, y0: float) -> Array:
    """A hill of 120 Hz, and a hollow opposite it."""
    x, y = grid(side)
    hertz = np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / 0.03) - 0.8 * np.exp(-((x + x0) ** 2 + (y + y0) ** 2) / 0.05)
    return np.asarray(120 * hertz / hertz.max())


def head(side: int, coils: int) -> tuple[Array, Array]:
    """An image, and maps of coil, x, y."""
    larmor(f"phantom unused.npy --size {side},{side} --coils {coils} --truth truth.npy --maps maps.npy --device cpu")
    return np.load("truth.npy").reshape(side, side), np.load("maps.npy")


def dwell(k: Array) -> str:
    return f"--dwell {READOUT / k.shape[1]}"


def test_a_spiral_off_resonance_comes_close_to_the_error_on_resonance():
    """The head is blurred to the spiral's disc of k-space, since what lies beyond would swamp the errors."""
    side = 48
    sharp, maps = head(side, 4)
    truth = ifft(fft(sharp) * np.clip((0.48 - np.hypot(*grid(side))) / 0.15, 0, 1))
    k = spiral(side, 4)
    hertz = field(side, 0.12, -0.15)
    random = np.random.default_rng(0)
    noise = 0.002 * random.normal(size=(4, *k.shape, 2)) @ [1, 1j] / np.sqrt(2)
    np.save("on.npy", direct_sum(maps * truth, 0 * hertz, k) + noise)
    np.save("off.npy", direct_sum(maps * truth, hertz, k) + noise)
    np.save("traj.npy", k)
    np.save("hertz.npy", hertz)

    def error(arguments: str) -> float:
        larmor(f"recon {arguments} image.npy --axes coil,shot,sample {BARE}")
        return nrmse(abs(np.load("image.npy")), abs(truth))

    uncorrected = error("off.npy --method sense --maps maps.npy")
    for options in ["--method cs", "--method sense --maps maps.npy"]:
        on_resonance = error(f"on.npy {options}")
        corrected = error(f"off.npy {options} --field-map hertz.npy {dwell(k)}")
        print(f"{options!r}: on resonance {on_resonance:.4f}, corrected {corrected:.4f}, uncorrected {uncorrected:.4f}")
        assert corrected < 1.2 * on_resonance
    assert uncorrected > 5 * corrected
    # Conjugate phase is less exact.
    gridding = "--method combine --maps maps.npy"
    assert error(f"off.npy {gridding} --field-map hertz.npy {dwell(k)}") < uncorrected / 5


def test_nlinv_estimates_the_maps_of_each_slice_with_its_field_map():
    """Every other arm is left out, so no region suits ESPIRiT."""
    side = 24
    truth, maps = head(side, 4)
    k = spiral(side, 4)[::2]
    hertz = np.stack([2 * field(side, 0.12, -0.15), 2 * field(side, -0.15, 0.1)])
    np.save("on.npy", direct_sum(maps * truth, np.zeros((side, side)), k)[None])
    np.save("off.npy", np.stack([direct_sum(maps * truth, of_slice, k) for of_slice in hertz]))
    np.save("traj.npy", k)
    np.save("hertz.npy", hertz)

    options = f"image.npy --axes slice,coil,shot,sample {BARE}"
    larmor(f"recon on.npy {options}")
    on_resonance = nrmse(abs(np.load("image.npy")[0]), abs(truth))
    assert "NLINV estimates" in larmor(f"recon off.npy {options} --field-map hertz.npy {dwell(k)}")
    for image in np.load("image.npy"):
        assert nrmse(abs(image), abs(truth)) < 1.2 * on_resonance


@pytest.fixture
def slices() -> tuple[Array, Array, Array]:
    """Saves three slices of one coil, each with its own field. Gives the truth, the hertz and the trajectory."""
    side = 24
    truth, _ = head(side, 1)
    k = spiral(side, 2)
    hertz = np.stack([field(side, *hill) for hill in [(0.2, 0.0), (0.0, 0.2), (-0.15, -0.1)]], -1)
    np.save("k.npy", np.stack([direct_sum(truth, hertz[..., index], k) for index in range(3)], -1))
    np.save("on.npy", np.stack([direct_sum(truth, np.zeros((side, side)), k)] * 3, -1))
    np.save("traj.npy", k)
    return truth, hertz, k


def test_each_format_of_field_map_gives_the_same_slices(slices):
    truth, hertz, k = slices
    options = f"--axes shot,sample,slice {BARE} --method sense --iters 8"

    def image_by(field_map: str) -> Array:
        larmor(f"recon k.npy image.npy {options} --field-map {field_map} {dwell(k)}")
        return np.load("image.npy")

    np.save("hertz.npy", hertz)
    image = image_by("hertz.npy")
    larmor(f"recon on.npy expected.npy {options}")
    for index in range(3):
        assert nrmse(image[..., index], truth) < 1.2 * nrmse(np.load("expected.npy")[..., index], truth)

    scipy.io.savemat("b0.mat", {"hertz": hertz, "mask": hertz > 0})
    write_cfl("hertz", hertz.reshape(24, 24, *[1] * 11, 3))
    nibabel.save(nibabel.Nifti1Image(hertz, np.eye(4), dtype=np.int16), "scaled.nii.gz")
    for name in ["b0.mat:hertz", "hertz.cfl", "scaled.nii.gz"]:
        assert nrmse(image_by(name), image) < 1e-3, name

    # What is outside the object is filled in from its edge.
    np.save("masked.npy", np.where(abs(truth)[..., None] > 0, hertz, np.nan))
    assert nrmse(image_by("masked.npy")[..., 0], truth) < 1.05 * nrmse(image[..., 0], truth)


def test_a_field_map_that_cannot_be_used_is_refused_and_never_overwritten(slices):
    _, hertz, k = slices
    np.save("hertz.npy", hertz)
    np.save("complex.npy", hertz * 1j)
    np.save("small.npy", hertz[::2, ::2])
    recon = f"recon k.npy image.npy --axes shot,sample,slice {BARE}"
    assert "--dwell" in larmor(f"{recon} --field-map hertz.npy", status=1)
    assert "--field-map" in larmor(f"{recon} {dwell(k)}", status=2)
    assert "complex" in larmor(f"{recon} --field-map complex.npy {dwell(k)}", status=1)
    assert "[24, 24, 3]" in larmor(f"{recon} --field-map small.npy {dwell(k)}", status=1)
    assert "Cartesian" in larmor(f"recon truth.npy image.npy --field-map hertz.npy {dwell(k)}", status=1)
    assert not Path("image.npy").exists()

    larmor(f"{recon.replace('image.npy', 'hertz.npy')} --field-map hertz.npy {dwell(k)}", status=1)
    assert np.array_equal(np.load("hertz.npy"), hertz)


def save_scanners_file(k: Array, parts: int = 1) -> None:
    """The slices of k.npy, with counters out of their positions' order. The image is cropped from 24 to 20."""
    scan = Scan()
    axial = {"read_dir": (1, 0, 0), "phase_dir": (0, 1, 0), "slice_dir": (0, 0, 1)}
    timing = {"sample_time_us": 1e6 * READOUT / k.shape[1], "center_sample": 0}
    for index, height in enumerate([0, 8, 4]):
        shots = np.load("k.npy")[..., index].reshape(len(k) * parts, -1)
        for shot, (samples, points) in enumerate(zip(shots, k.reshape(shots.shape), strict=True)):
            coordinates = np.stack([points.real, points.imag], -1)
            scan.add(
                samples[:, None], (), coordinates, y=shot, slice=index, position=(30, 0, height), **axial, **timing
            )
    scan.save(header((24, 24, 1), (20, 20, 1), trajectory="spiral"))


def test_a_scanners_file_gives_its_dwell_time_and_takes_a_map_as_its_own_image_lies(slices):
    _, hertz, k = slices
    save_scanners_file(k)
    options = "--method sense --iters 8 --magnitude --device cpu"
    np.save("whole.npy", hertz)
    larmor(f"recon k.npy bare.npy --axes shot,sample,slice --traj traj.npy {options} --field-map whole.npy {dwell(k)}")
    expected = np.load("bare.npy")[2:22, 2:22]

    larmor(f"recon scan.h5 image.nii {options} --field-map whole.npy")
    by_position = nibabel.load("image.nii")
    assert nrmse(by_position.get_fdata(), expected[..., [0, 2, 1]]) < 1e-3

    np.save("cropped.npy", hertz[2:22, 2:22])
    larmor(f"recon scan.h5 cropped_image.npy {options} --field-map cropped.npy")
    np.save("padded.npy", np.pad(hertz[2:22, 2:22], [(2, 2), (2, 2), (0, 0)], constant_values=np.nan))
    larmor(f"recon scan.h5 image.npy {options} --field-map padded.npy")
    assert nrmse(np.load("cropped_image.npy"), np.load("image.npy")) < 1e-5

    # A converter from DICOM swaps and flips axes, and says so in the affine.
    volume = nibabel.Nifti1Image(hertz[2:22, 2:22][..., [0, 2, 1]], by_position.affine)
    nibabel.save(volume.as_reoriented(np.array([[1, -1], [0, 1], [2, -1]])), "turned.nii")
    assert "warning" not in larmor(f"recon scan.h5 image.npy {options} --field-map turned.nii")
    assert nrmse(np.load("image.npy"), np.load("cropped_image.npy")) < 1e-4

    assert "the file states" in larmor(f"recon scan.h5 image.npy {options} --field-map whole.npy --dwell 1e-5")
    save_scanners_file(k, parts=2)
    assert "split spiral" in larmor(f"recon scan.h5 image.npy {options} --field-map whole.npy", status=1)


def real_spiral(options: str) -> Array:
    scan = f"{CORPUS}/mri/octopus/rawdata_spiral.mat --axes sample,shot,coil --size 204,204"
    assert "warning" not in larmor(f"recon {scan} image.npy {BARE} --magnitude {options}")
    return np.asarray(np.load("image.npy"))


def real_trajectory() -> Array:
    """Samples x arms, in cycles per field of view."""
    return np.asarray(0.384 * np.load(f"{CORPUS}/mri/octopus/ktraj.npy"))


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_maps_leave_no_dark_place_in_a_real_spiral_whose_echo_is_displaced():
    np.save("traj.npy", real_trajectory())
    gridded = real_spiral("--compress 6 --method rss")
    is_bright = (gridded > 0.4 * gridded.max()) & (np.hypot(*grid(204)) < 0.25)
    assert np.min(real_spiral("--compress 6 --method combine")[is_bright] / gridded[is_bright]) > 0.8


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_a_slope_of_the_field_is_undone_in_a_real_spiral():
    """A slope adds to the gradients. So on a trajectory that lacks its share, the real samples are off resonance."""
    k = real_trajectory()
    options = "--compress 3 --reg l2 --iters 8"
    np.save("traj.npy", k)
    expected = real_spiral(options)

    hertz_per_field_of_view = 480
    np.save("traj.npy", k - 1j * hertz_per_field_of_view * READOUT * np.arange(len(k))[:, None] / len(k))
    np.save("hertz.npy", np.broadcast_to(hertz_per_field_of_view * grid(204)[1], (204, 204)))
    uncorrected = nrmse(real_spiral(options), expected)
    corrected = nrmse(real_spiral(f"{options} --field-map hertz.npy {dwell(k.T)}"), expected)
    print(f"real spiral: uncorrected {uncorrected:.3f}, corrected {corrected:.3f}")
    assert corrected < uncorrected / 5


@pytest.mark.parametrize(("axis", "method"), [("slice", "sense --iters 3"), ("time", "rss")])
def test_streamed_blocks_get_their_own_part_of_the_field_map(axis, method):
    count, coils, side = 24, 16, 16
    k = spiral(side, 2)
    np.save("traj.npy", k)
    np.save("k.npy", random_array((count, coils, *k.shape)))
    np.save("maps.npy", random_array((1, coils, side, side)))
    np.save("hertz.npy", np.stack([field(side, 0.01 * index, 0.2) for index in range(count)]))
    scan = f"--axes {axis},coil,shot,sample {BARE} --maps maps.npy"
    options = f"{scan} --method {method} --field-map hertz.npy {dwell(k)}"
    larmor(f"recon k.npy whole.npy {options}")
    larmor(f"recon k.npy streamed.npy {options} --max-memory 2M --stats stats.json")
    assert json.loads(Path("stats.json").read_text())["blocks"] > 1
    assert nrmse(np.load("streamed.npy"), np.load("whole.npy")) < 1e-5
