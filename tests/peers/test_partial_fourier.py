"""Partial Fourier beside `bart homodyne` and zero filling, on fully sampled scans that are cut down.

An error is the NRMSE of a root sum of squares against that of the whole scan. `pytest -s` prints them.
"""

import numpy as np
import pytest
import scipy.io
import twixtools
from scanner import Scan, fft, header, ifft
from tools import CORPUS, Array, bart, larmor, nrmse, read_cfl, write_cfl

WORST_RATIO = 1.05
# Where a side holds nothing but noise, zero filling cannot be beaten.
WORST_HARM = 1.02
# BART's default is the full ramp, 0. With 1 it is a step.
RAMPS = [0, 0.5, 1]
needs_corpus = pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")


def rss(images: Array) -> Array:
    return np.asarray(np.sqrt((abs(images) ** 2).sum(-1)))


def twix(name: str) -> Array:
    packets = twixtools.read_twix(f"{CORPUS}/mri/twix/{name}.dat", parse_geometry=False, verbose=False)[-1]["mdb"]
    packets = [packet for packet in packets if packet.is_image_scan()]
    lines = [packet.data.T for packet in packets if packet.mdh.Counter.Rep == packets[-1].mdh.Counter.Rep]
    return np.stack(lines, axis=1)


def full_scan(name: str) -> Array:
    """k-space as x, y, coil."""
    if name == "bart's phantom":
        bart("phantom -k -s8 -x96 full")
    elif name == "our phantom":
        larmor("phantom full.cfl --size 128,96 --coils 6 --noise 0.005 --seed 1")
    elif name == "head":
        return np.asarray(scipy.io.loadmat(f"{CORPUS}/mri/larson/se_t1_sag_data.mat")["data"][..., None])
    elif name == "heart":
        # The sign of these images alternates from pixel to pixel.
        image = scipy.io.loadmat(f"{CORPUS}/mri/opencliper/recon_halfScan.mat")["XData"][..., 17:18]
        return fft(image * (-1) ** np.indices(image.shape).sum(0))
    else:
        return twix(name)
    return read_cfl("full")[:, :, 0]


def cut(kspace: Array, axis: int, fraction: float) -> Array:
    part = kspace.copy()
    part.swapaxes(0, axis)[int(fraction * kspace.shape[axis]) :] = 0
    return part


def ours(options: str = "") -> Array:
    larmor(f"recon k ours.cfl --device cpu {options}")
    return abs(read_cfl("ours"))


def barts(axis: int, fraction: float, ramp: float) -> Array:
    bart(f"homodyne -C -r {ramp} {axis} {fraction} k theirs")
    images = read_cfl("theirs")
    return rss(images.reshape(*images.shape[:2], -1))


REAL_SCANS = [pytest.param(name, marks=needs_corpus) for name in ["paired", "gre_repeated", "head", "heart"]]


@pytest.mark.parametrize(("axis", "fraction"), [(1, 5 / 8), (0, 6 / 8), (1, 7 / 8)])
@pytest.mark.parametrize("name", ["bart's phantom", "our phantom", *REAL_SCANS])
def test_the_error_is_as_small_as_barts_and_as_that_of_zero_filling(name, axis, fraction):
    # The constants were chosen with the last lines left out, and BART can only do that. So the first are made the last.
    full = np.roll(np.flip(full_scan(name), axis), 1, axis)
    truth = rss(ifft(full))
    part = cut(full, axis, fraction)
    write_cfl("k", part[:, :, None])

    zero_filled = nrmse(rss(ifft(part)), truth)
    theirs = [nrmse(barts(axis, fraction, ramp), truth) for ramp in RAMPS]
    default = nrmse(ours(), truth)
    homodyne = nrmse(ours("--partial-fourier homodyne"), truth)
    print(
        f"{name}, {fraction} of axis {axis}: zero {zero_filled:.4f}, BART {theirs[0]:.4f}, at best {min(theirs):.4f}, "
        f"homodyne {homodyne:.4f}, default {default:.4f}"
    )
    assert default <= WORST_RATIO * min(theirs)
    assert homodyne <= WORST_RATIO * theirs[0]
    assert default <= WORST_HARM * zero_filled


def test_a_scanners_file_with_an_oversampled_partial_echo_is_filled_along_both_axes():
    images = ifft(full_scan("our phantom"))
    kspace = fft(np.pad(images, [(64, 64), (0, 0), (0, 0)]))
    scan = Scan()
    for line in range(30, 96):
        scan.add(kspace[80:, line], y=line - 30, center_sample=48)
    scan.save(header((256, 96), recon=(128, 96), centres=(18,)))

    assert "along x and y: the missing side is filled by pocs" in larmor("recon scan.h5 filled.npy --device cpu")
    assert "filled by" not in larmor("recon scan.h5 zero.npy --method rss --device cpu")
    assert nrmse(np.load("filled.npy"), rss(images)) < 0.8 * nrmse(np.load("zero.npy"), rss(images))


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
