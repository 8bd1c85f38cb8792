"""Motion compensation on real cine images, with simulated coils, breathing and undersampling."""

import numpy as np
import pytest
import scipy.io
from scanner import fft
from tools import CORPUS, Array, larmor, nrmse


def simulate(name: str, shift: float) -> Array:
    """Writes k.npy and maps.npy, and returns the true series as time, x, y."""
    series = scipy.io.loadmat(f"{CORPUS}/mri/opencliper/{name}.mat")["XData"].transpose(2, 1, 0)
    # Their sign alternates from pixel to pixel, which would put the echo at the edge of k-space.
    series, frames = series * (-1) ** np.add.outer(range(160), range(160)), len(series)
    shifts = shift * np.sin(2 * np.pi * np.arange(frames) / frames)
    series = np.fft.ifft(np.fft.fft(series) * np.exp(-2j * np.pi * np.fft.fftfreq(160) * shifts[:, None, None]))
    truth = series / abs(series).max()
    larmor(f"phantom k.npy --size 160 --frames {frames} --acceleration 8 --noise 0.002 --maps maps.npy")
    random, sampled = np.random.default_rng(0), np.load("k.npy") != 0
    noise = 0.002 * (random.normal(size=sampled.shape) + 1j * random.normal(size=sampled.shape)) / np.sqrt(2)
    np.save("k.npy", ((fft(truth[:, None] * np.load("maps.npy"), (2, 3)) + noise) * sampled).astype(np.complex64))
    return np.asarray(truth)


def error(method: str, truth: Array) -> float:
    larmor(f"recon k.npy {method}.npy --axes time,coil,x,y --maps maps.npy --method {method} --reg tv-time:0.005")
    return nrmse(np.load(f"{method}.npy"), truth)


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
@pytest.mark.parametrize("name", ["recon_fullySampled", "recon_halfScan"])
@pytest.mark.parametrize(("shift", "ratio"), [(3, 0.85), (0, 1.05)])
def test_compensation_lowers_the_error(name, shift, ratio):
    truth = simulate(name, shift)
    plain, compensated = error("cs", truth), error("mc", truth)
    print(f"{name}, shift {shift}: cs {plain:.4f}, mc {compensated:.4f}")
    assert compensated <= ratio * plain
