"""NLINV beside `bart nlinv`, and the images that its maps give.

An error is that of the magnitude, after one factor is fitted.
"""

import numpy as np
import pytest
from full_scans import case, full_scan, noisy, rss
from scanner import fft, ifft, resized
from tools import CORPUS, Array, bart, larmor, nrmse, read_cfl, write_cfl

FALLBACK = "too small for ESPIRiT, so NLINV estimates the coil maps"


def error(image: Array, truth: Array) -> float:
    image, truth = abs(image).squeeze().astype(float), abs(truth).squeeze()
    return nrmse(image * np.vdot(image, truth) / np.vdot(image, image), truth)


def errors(truth: Array, ours: str = "", theirs: str = "") -> tuple[float, float]:
    """Those of larmor and of BART on k.cfl."""
    said = larmor(f"recon k.cfl ours.cfl --method nlinv --device cpu {ours}")
    assert "warning" not in said and "limit" not in said
    bart(f"nlinv -i 13 {theirs} k theirs")
    their_image = resized(read_cfl("theirs")[..., None], truth.shape)
    return error(read_cfl("ours"), truth), error(their_image, truth)


def small_scan(name: str) -> Array:
    """A full scan of at most 96 points a side, without the readout's oversampling."""
    kspace = full_scan(name)
    if name == "paired":
        kspace = fft(resized(ifft(kspace, (0,)), (len(kspace) // 2, kspace.shape[1])), (0,))
    return resized(kspace, (min(96, kspace.shape[0]), min(96, kspace.shape[1])))


@pytest.mark.parametrize(
    "name, acceleration, noise",
    [case("bart's phantom", 2, 0.002), case("head in 8 coils", 3, 0.005), case("paired", 2, 0.03)],
)
def test_five_central_lines_give_as_good_an_image_as_barts(name, acceleration, noise):
    """A real scan's reference has the scan's own noise, which an image is rewarded for keeping. So more is added."""
    full = small_scan(name)
    lines = np.arange(full.shape[1]) - full.shape[1] // 2
    is_sampled = (lines % acceleration == 0) | (abs(lines) <= 2)
    write_cfl("k", (noisy(full, noise) * is_sampled[:, None])[:, :, None])
    ours, theirs = errors(rss(full))
    assert FALLBACK in larmor("recon k.cfl default.cfl --device cpu")
    print(f"{name}: nlinv {ours:.4f}, default {error(read_cfl('default'), rss(full)):.4f}, BART {theirs:.4f}")
    assert ours <= 1.05 * theirs
    assert abs(np.linalg.norm(read_cfl("ours")) / np.linalg.norm(rss(full)) - 1) < 0.02


def test_barts_spokes_give_as_good_an_image_as_barts():
    bart("traj -r -x48 -o2 -y31 t")
    bart("phantom -k -s4 -t t k")
    bart("phantom -k -s4 -x48 full")
    ours, theirs = errors(rss(read_cfl("full")[:, :, 0]), "--traj t.cfl --size 48,48", "-t t")
    print(f"spokes: nlinv {ours:.4f}, BART {theirs:.4f}")
    assert ours <= 1.05 * theirs


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_a_real_brain_with_a_thinned_centre_is_as_with_espirits_maps():
    """Both images are of the same thinned data. ESPIRiT's maps are from the whole centre."""
    scan = f"{CORPUS}/mri/sigpy/cartesian_ksp.npy"
    options = "--axes coil,y,x --device cpu"
    larmor(f"maps {scan} maps.npy {options}")
    larmor(f"recon {scan} truth.npy {options}")
    kspace = np.load(scan)
    y, x = np.indices(kspace.shape[1:]) - np.array(kspace.shape[1:])[:, None, None] // 2
    reach = np.maximum(abs(y), abs(x))
    np.save("k.npy", kspace * ((reach <= 2) | (reach > 12) | ((x + y) % 2 == 0)))

    larmor(f"recon k.npy espirit.npy --maps maps.npy {options}")
    assert FALLBACK in larmor(f"recon k.npy nlinv.npy {options}")
    is_in_head = abs(np.load("maps.npy")).any(0)
    found = [error(np.load(f"{name}.npy") * is_in_head, np.load("truth.npy")) for name in ("nlinv", "espirit")]
    print(f"brain: {found}")
    assert found[0] < 0.06
