"""Partial Fourier beside `bart homodyne` and zero filling, on fully sampled scans that are cut down.

An error is the NRMSE of a root sum of squares against that of the whole scan. `pytest -s` prints them.
"""

import numpy as np
import pytest
import scipy.io
from full_scans import case, full_scan, noisy, rss
from scanner import Scan, fft, header, ifft
from tools import bart, larmor, nrmse, read_cfl, write_cfl

WORST_RATIO = 1.05
# Where a side holds nothing but noise, zero filling cannot be beaten.
WORST_HARM = 1.02
# BART's default is the full ramp, 0. With 1 it is a step.
RAMPS = [0, 0.5, 1]


def cut(kspace, axis, fraction):
    part = kspace.copy()
    part.swapaxes(0, axis)[int(fraction * kspace.shape[axis]) :] = 0
    return part


def mirrored(array, axis):
    return np.roll(np.flip(array, axis), 1, axis)


def save(stem, kspace):
    write_cfl(stem, kspace if kspace.ndim == 4 else kspace[:, :, None])


def ours(options):
    larmor(f"recon k ours.cfl {options}")
    return abs(read_cfl("ours"))


def barts(kspace, axis, fraction, ramp):
    save("for_bart", kspace)
    bart(f"homodyne -C -r {ramp} {axis} {fraction} for_bart theirs")
    return np.linalg.norm(read_cfl("theirs").reshape(kspace.shape), axis=-1)


@pytest.mark.parametrize(
    ("name", "noise", "axis", "fraction", "missing", "device"),
    [
        case("gre", 0, 1, 5 / 8, "start", "gpu"),
        case("gre", 0, 0, 6 / 8, "end", "cpu"),
        case("xa61", 0, 1, 6 / 8, "start", "cpu"),
        case("reflected", 0, 0, 5 / 8, "start", "cpu"),
        case("reflected", 0, 1, 7 / 8, "end", "cpu"),
        case("head in 8 coils", 0.02, 1, 5 / 8, "end", "cpu"),
        case("volume", 0.005, 2, 6 / 8, "start", "gpu"),
        case("volume", 0.005, 1, 6 / 8, "end", "cpu"),
        # The constants were chosen on these scans, with the end missing.
        case("bart's phantom", 0, 1, 5 / 8, "start", "cpu"),
        case("our phantom", 0, 0, 6 / 8, "start", "cpu"),
        case("paired", 0, 1, 5 / 8, "start", "cpu"),
        case("gre_repeated", 0, 1, 7 / 8, "start", "cpu"),
        case("head", 0, 0, 6 / 8, "start", "cpu"),
        case("heart", 0, 1, 5 / 8, "start", "cpu"),
    ],
)
def test_the_error_is_as_small_as_barts_and_as_that_of_zero_filling(name, noise, axis, fraction, missing, device):
    # BART can only fill the end of an axis, so it gets the mirror image of a scan that lacks its start.
    def turned(array):
        return mirrored(array, axis) if missing == "start" else array

    full = noisy(full_scan(name), noise)
    truth = rss(full)
    for_bart = cut(turned(full), axis, fraction)
    part = turned(for_bart)
    save("k", part)

    zero_filled = nrmse(rss(part), truth)
    theirs = [nrmse(turned(barts(for_bart, axis, fraction, ramp)), truth) for ramp in RAMPS]
    default = nrmse(ours(f"--device {device}"), truth)
    homodyne = nrmse(ours(f"--device {device} --partial-fourier homodyne"), truth)
    print(
        f"{name}, {fraction} of axis {axis}: zero {zero_filled:.4f}, BART {theirs[0]:.4f}, at best {min(theirs):.4f}, "
        f"homodyne {homodyne:.4f}, default {default:.4f}"
    )
    assert default <= WORST_RATIO * min(theirs)
    assert homodyne <= WORST_RATIO * theirs[0]
    assert default <= WORST_HARM * zero_filled


@pytest.mark.parametrize(("name", "method"), [case("head in 8 coils", method) for method in ["grappa", "sense", "cs"]])
def test_pocs_helps_an_undersampled_scan(name, method):
    full = noisy(full_scan(name), 0.003)
    line = np.arange(96) - 48
    save("k", full * ((line >= -12) & ((line % 2 == 0) | (line < 12)))[:, None])
    errors = {}
    for way in ["zero", "homodyne", "pocs"]:
        errors[way] = nrmse(ours(f"--device cpu --method {method} --partial-fourier {way}"), rss(full))
    print(method, errors)
    assert errors["pocs"] < errors["zero"]
    assert errors["pocs"] <= WORST_RATIO * errors["homodyne"]


def test_a_scanners_file_with_an_oversampled_partial_echo_is_filled_along_both_axes():
    full = full_scan("our phantom")
    kspace = fft(np.pad(ifft(full), [(64, 64), (0, 0), (0, 0)]))
    scan = Scan()
    for line in range(30, 96):
        scan.add(kspace[80:, line], y=line - 30, center_sample=48)
    scan.save(header((256, 96), recon=(128, 96), centres=(18,)))

    assert "along x and y: the missing side is filled by pocs" in larmor("recon scan.h5 filled.npy --device cpu")
    assert "filled by" not in larmor("recon scan.h5 zero.npy --method rss --device cpu")
    assert nrmse(np.load("filled.npy"), rss(full)) < 0.8 * nrmse(np.load("zero.npy"), rss(full))


@pytest.mark.parametrize("echo", ["at index 0", "in the middle"])
def test_openclipers_origin_is_allowed_for(echo):
    centred = full_scan("our phantom")[..., 0]
    shift = np.fft.ifftshift if echo == "at index 0" else np.asarray
    truth = np.fft.ifft2(shift(centred))
    part = shift(cut(centred, 0, 5 / 8))
    dims = np.array([[2, 1, 1, 1, 1, 96, 128]], np.uint32)
    scipy.io.savemat("scan.mat", {"Dims": dims, "KData": part, "SensitivityMaps": np.ones_like(part)})

    assert "filled by pocs" in larmor("recon scan.mat image.npy --device cpu")
    assert nrmse(np.load("image.npy").squeeze(), truth) < 0.6 * nrmse(np.fft.ifft2(part), truth)
