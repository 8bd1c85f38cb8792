"""GRAPPA at its default settings, against a textbook one that is tuned for each case."""

import h5py
import numpy as np
import pygrappa
import pytest
from plain_grappa import errors, filled, padded, rss, undersampled
from scanner import resized
from tools import CORPUS, bart, larmor, nrmse, read_cfl, run

ALL = slice(None)


def central(count, length):
    return slice(length // 2 - count // 2, length // 2 + count // 2)


def phantom(size, coils, noise):
    larmor(f"phantom k.cfl --size {size} --coils {coils} --noise {noise}")
    return read_cfl("k").squeeze()


def assert_as_good_as_tuned(full, steps, shift, block, windows):
    np.save("scan.npy", undersampled(full, steps, shift, block).astype(np.complex64))
    axes = "x,y,coil" if full.ndim == 3 else "x,y,z,coil"
    messages = larmor(f"recon scan.npy image.npy --method grappa --axes {axes} --device cpu")
    assert "warning" not in messages
    assert nrmse(np.load("image.npy"), rss(full)) < 1.1 * min(errors(full, steps, shift, block, windows))


def assert_lines_as_good_as_tuned(full, step, lines):
    windows = [(5, 2 * step - 1), (7, 2 * step - 1), (5, 4 * step - 1)]
    assert_as_good_as_tuned(full, (1, step), 0, (ALL, central(lines, full.shape[1])), windows)


def test_the_textbook_grappa_is_pygrappas():
    full, window, block = phantom("24,30", 4, 0.01).astype(complex), (5, 5), (ALL, central(12, 30))
    kspace = undersampled(full, (1, 3), 0, block)
    [plain] = filled(kspace, padded(kspace.any(-1), window), padded(full[block], window), window, [0.01])
    assert nrmse(plain, pygrappa.grappa(kspace, full[block], window, lamda=0.01)) < 1e-12


@pytest.mark.parametrize("coils, step, lines, noise", [(4, 2, 16, 0.02), (8, 3, 24, 0), (8, 4, 24, 0.003)])
def test_lines_of_our_phantom(coils, step, lines, noise):
    assert_lines_as_good_as_tuned(phantom("64,70", coils, noise), step, lines)


def test_lines_of_barts_phantom():
    bart("phantom -k -s 8 -x 64 k")
    full = read_cfl("k").squeeze()
    noise = np.random.default_rng(0).normal(size=(*full.shape, 2)) @ [1, 1j]
    assert_lines_as_good_as_tuned(full + 0.003 * rss(full).max() * noise, 3, 24)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_volume_with_and_without_caipi(shift):
    block = (ALL, central(20, 36), central(20, 32))
    assert_as_good_as_tuned(phantom("12,36,32", 8, 0.005), (2, 2), shift, block, [(3, 3, 3), (3, 5, 5)])


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_lines_of_a_real_scan():
    larmor(f"convert {CORPUS}/mri/twix/paired.dat k.cfl")
    assert_lines_as_good_as_tuned(resized(read_cfl("k").squeeze(), (128, 128)), 3, 24)


@pytest.mark.parametrize("options", ["-a 2 -w 24 -r 2", "-a 3 -w 16", "-a 2 -w 0 -r 2"])
def test_ismrmrds_accelerated_scans_come_out_unfolded(options):
    run("ismrmrd_generate_cartesian_shepp_logan", *f"-o scan.h5 -m 64 -c 8 -C -n 0.005 {options}".split())
    with h5py.File("scan.h5") as file:
        coils = file["dataset/coil_images"][0].view(np.complex64)
    truth = resized(np.linalg.norm(coils, axis=0).T, (64, 64))
    larmor("recon scan.h5 series.npy --method grappa --no-whiten")
    for image in np.moveaxis(np.load("series.npy"), 2, 0):
        assert nrmse(image, truth) < 0.08
