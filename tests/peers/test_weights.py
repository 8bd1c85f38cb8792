"""The default weights beside fixed ones, on real data that they were not tuned on, with noise added."""

import json
from pathlib import Path

import numpy as np
import pytest
from scanner import fft
from test_cine import simulate
from tools import CORPUS, Array, larmor, nrmse

pytestmark = pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")


def add_noise(kspace: Array, sigma: float) -> None:
    random = np.random.default_rng(1)
    noise = sigma * (random.normal(size=kspace.shape) + 1j * random.normal(size=kspace.shape)) / np.sqrt(2)
    np.save("k.npy", (kspace + noise * (kspace != 0)).astype(np.complex64))


def error(options: str, truth: Array) -> float:
    larmor(f"recon k.npy image.npy --maps maps.npy --device cpu {options}")
    return nrmse(np.load("image.npy"), truth)


@pytest.mark.parametrize("times", [2, 4, 8])
def test_a_noisier_brain_comes_close_to_its_best_weight(times):
    """The reference is the image of the scan as it is, at the usual weight."""
    scan = f"{CORPUS}/mri/sigpy/cartesian_ksp.npy"
    larmor(f"maps {scan} maps.npy --axes coil,y,x")
    larmor(f"recon {scan} image.npy --axes coil,y,x --maps maps.npy --stats stats.json")
    own_noise = json.loads(Path("stats.json").read_text())["pieces"][0]["noise"]
    larmor(f"recon {scan} truth.npy --axes coil,y,x --maps maps.npy --reg wavelet:0.003")
    truth = np.load("truth.npy")

    add_noise(np.load(scan), own_noise * np.sqrt(times**2 - 1))
    default = error("--axes coil,y,x", truth)
    fixed = [error(f"--axes coil,y,x --reg wavelet:{0.003 * 2**step}", truth) for step in range(7)]
    print(f"brain, {times} times the noise: default {default:.3f}, usual {fixed[0]:.3f}, best {min(fixed):.3f}")
    assert default <= 1.15 * min(fixed)


@pytest.mark.parametrize("sigma", [0.005, 0.02])
def test_a_series_gains_from_the_spatial_term(sigma):
    truth = simulate("recon_halfScan", 0)
    add_noise(np.load("k.npy"), sigma)
    axes = "--axes time,coil,x,y"
    default = error(axes, truth)
    in_time_alone = [error(f"{axes} --reg tv-time:{0.005 * 3**step}", truth) for step in range(3)]
    print(f"cine, noise {sigma}: default {default:.3f}, usual {in_time_alone[0]:.3f}, best {min(in_time_alone):.3f}")
    assert default <= min(in_time_alone)


@pytest.mark.parametrize("sigma", [0.005, 0.04])
def test_generalised_variation_comes_close_to_its_best_weight(sigma):
    """The first frame of the real cine, with simulated coils and 3-fold undersampling."""
    truth = simulate("recon_halfScan", 0)[0]
    larmor("phantom k.npy --size 160 --acceleration 3 --maps maps.npy")
    add_noise(fft(truth * np.load("maps.npy"), (1, 2)) * (np.load("k.npy") != 0), sigma)
    default = error("--axes coil,x,y --reg tgv --stats stats.json", truth)
    weight = json.loads(Path("stats.json").read_text())["pieces"][0]["regularisers"][0]["lambda"]
    best = min(error(f"--axes coil,x,y --reg tgv:{weight * factor}", truth) for factor in (0.25, 0.5, 1, 2))
    plain = error("--axes coil,x,y --reg tv", truth)
    print(f"cine's frame, noise {sigma}: tgv {default:.3f}, at its best {best:.3f}, tv {plain:.3f}")
    assert default <= 1.15 * best
