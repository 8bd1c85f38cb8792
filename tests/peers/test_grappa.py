"""GRAPPA at its default settings, against a textbook one that is tuned for each case.

An error is the NRMSE of a root sum of squares against that of the whole scan. `pytest -s` prints them.
"""

import h5py
import numpy as np
import pygrappa
import pytest
from full_scans import case, full_scan, noisy, rss
from plain_grappa import filled, lattice, least_error, padded
from scanner import Scan, header, resized
from tools import larmor, nrmse, run

WORST_RATIO = 1.1
SEPARATE = "<parallelImaging><calibrationMode>separate</calibrationMode></parallelImaging>"
ONLY_CALIBRATION = 20
# A software adapter is slow.
ON_GPU_TOO = ["paired", "volume"]


def central_block(shape, lines):
    return (slice(None), *(slice(side // 2 - lines // 2, side // 2 + lines // 2) for side in shape[1:-1]))


def save_with_separate_reference(kspace, calibration):
    scan = Scan()
    for data, flags in [(calibration, (ONLY_CALIBRATION,)), (kspace, ())]:
        for line in np.argwhere(data.any((0, -1))):
            scan.add(data[:, *line], flags, **dict(zip("yz", line, strict=False)))
    shape = kspace.shape[:-1]
    scan.save(header(shape, centres=tuple(side // 2 for side in shape[1:]), more=SEPARATE))


def test_the_textbook_grappa_is_pygrappas():
    full = resized(full_scan("our phantom"), (24, 30)).astype(complex)
    window = (5, 5)
    calibration = full[central_block(full.shape, 12)]
    kspace = full * lattice((24, 30), (1, 3), 0)[..., None]
    [plain] = filled(kspace, padded(kspace.any(-1), window), padded(calibration, window), window, [0.01])
    assert nrmse(plain, pygrappa.grappa(kspace, calibration, window, lamda=0.01)) < 1e-12


@pytest.mark.parametrize(
    ("name", "steps", "shift", "lines", "reference", "noise"),
    [
        case("paired", (1, 2), 0, 24, "separate", 0),
        case("paired", (1, 3), 0, 24, "embedded", 0),
        case("gre", (1, 2), 0, 32, "separate", 0),
        case("xa61", (1, 2), 0, 16, "embedded", 0),
        case("head in 8 coils", (1, 2), 0, 24, "embedded", 0.05),
        case("head in 8 coils", (1, 3), 0, 24, "separate", 0.04),
        case("head in 8 coils", (1, 4), 0, 32, "embedded", 0.005),
        case("bart's phantom", (1, 3), 0, 24, "embedded", 0),
        case("bart's phantom", (1, 4), 0, 24, "separate", 0.01),
        case("volume", (2, 2), 0, 16, "embedded", 0.005),
        case("volume", (2, 2), 1, 16, "separate", 0.03),
    ],
)
def test_the_error_is_near_that_of_a_tuned_grappa(name, steps, shift, lines, reference, noise):
    clean = full_scan(name)
    clean = resized(clean, tuple(min(side, 128) for side in clean.shape[:-1]))
    full = noisy(clean, noise)
    block = central_block(full.shape, lines)
    kspace = full * lattice(full.shape[:-1], steps, shift)[..., None]
    calibration = np.zeros_like(full)
    if reference == "separate":
        calibration[block] = noisy(clean, noise, seed=1)[block]
        save_with_separate_reference(kspace, calibration)
        scan = "scan.h5"
    else:
        calibration[block] = kspace[block] = full[block]
        np.save("scan.npy", kspace.astype(np.complex64))
        scan = "scan.npy --axes " + ("x,y,coil" if full.ndim == 3 else "x,y,z,coil")

    two_lines = 2 * steps[1] - 1
    four_lines = 4 * steps[1] - 1
    windows = [(5, two_lines), (7, two_lines), (5, four_lines)] if full.ndim == 3 else [(3, 3, 3), (3, 5, 5)]
    truth = rss(full)
    tuned = least_error(kspace, calibration[block], steps, shift, windows, truth)
    for device in ["cpu", "gpu"] if name in ON_GPU_TOO else ["cpu"]:
        messages = larmor(f"recon {scan} image.npy --method grappa --device {device}")
        ours = nrmse(np.load("image.npy"), truth)
        print(f"{name}, {steps}, {reference}, {device}: tuned {tuned:.4f}, ours {ours:.4f}, ratio {ours / tuned:.3f}")
        assert "warning" not in messages
        assert ours <= WORST_RATIO * tuned


@pytest.mark.parametrize("options", ["-a 2 -w 24 -r 2", "-a 3 -w 16", "-a 2 -w 0 -r 2"])
def test_ismrmrds_accelerated_scans_come_out_unfolded(options):
    run("ismrmrd_generate_cartesian_shepp_logan", *f"-o scan.h5 -m 64 -c 8 -C -n 0.005 {options}".split())
    with h5py.File("scan.h5") as file:
        coils = file["dataset/coil_images"][0].view(np.complex64)
    truth = resized(np.linalg.norm(coils, axis=0).T, (64, 64))
    larmor("recon scan.h5 series.npy --method grappa --no-whiten")
    for image in np.moveaxis(np.load("series.npy"), 2, 0):
        assert nrmse(image, truth) < 0.08
