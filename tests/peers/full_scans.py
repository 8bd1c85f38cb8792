"""Fully sampled scans to leave lines out of, by name. K-space has x, y, perhaps z, and then the coils."""

from typing import Any

import numpy as np
import pytest
import scipy.io
import twixtools
from scanner import fft, ifft, resized
from tools import CORPUS, Array, bart, larmor, read_cfl

MADE = ["bart's phantom", "our phantom", "volume"]


def case(name: str, *values: Any) -> Any:
    """A test's parameters for the scan `name`, which may be in the corpus."""
    is_absent = name not in MADE and not CORPUS
    return pytest.param(name, *values, marks=pytest.mark.skipif(is_absent, reason="LARMOR_CORPUS is not set"))


def space(array: Array) -> tuple[int, ...]:
    return tuple(range(array.ndim - 1))


def rss(kspace: Array) -> Array:
    """The image of `kspace`."""
    return np.asarray(np.linalg.norm(ifft(kspace, space(kspace)), axis=-1))


def noisy(kspace: Array, noise: float, seed: int = 0) -> Array:
    """`noise` is the root mean square that is added to each sample, as a share of the image's 99th percentile."""
    unit = np.random.default_rng(seed).normal(size=(*kspace.shape, 2)) @ [1, 1j] / np.sqrt(2)
    return np.asarray(kspace + noise * np.percentile(rss(kspace), 99) * unit)


def seen_by_loops(image: Array, coils: int) -> Array:
    """The k-space of `image` from a ring of coils around its last two axes, which in a volume are staggered along x."""
    grid = np.meshgrid(*(np.arange(side) / side - 0.5 for side in image.shape), indexing="ij")
    images = []
    for coil in range(coils):
        across = grid[-2] + 1j * grid[-1] - 0.7 * np.exp(2j * np.pi * coil / coils)
        along = grid[0] - 0.25 * (-1) ** coil if image.ndim == 3 else 0
        images.append(image * across / abs(across) / (abs(across) ** 2 + along**2 + 0.04))
    return fft(np.stack(images, -1), tuple(range(image.ndim)))


def twix(name: str) -> Array:
    packets = twixtools.read_twix(f"{CORPUS}/mri/twix/{name}.dat", parse_geometry=False, verbose=False)[-1]["mdb"]
    packets = [packet for packet in packets if packet.is_image_scan()]
    lines = [packet.data.T for packet in packets if packet.mdh.Counter.Rep == packets[-1].mdh.Counter.Rep]
    return np.stack(lines, axis=1)


def full_scan(name: str) -> Array:
    if name == "bart's phantom":
        bart("phantom -k -s8 -x64 full")
        return read_cfl("full")[:, :, 0]
    if name == "our phantom":
        larmor("phantom full.cfl --size 128,96 --coils 6 --noise 0.005 --seed 1")
        return read_cfl("full")[:, :, 0]
    if name == "volume":
        bart("phantom -3 -x36 image")
        x, y, z = np.indices((36, 36, 36)) / 36 - 0.5
        return resized(seen_by_loops(read_cfl("image") * np.exp(2j * (x + 3 * y * z)), 8), (12, 36, 32))
    if name == "head":
        return np.asarray(scipy.io.loadmat(f"{CORPUS}/mri/larson/se_t1_sag_data.mat")["data"][..., None])
    if name == "head in 8 coils":
        return seen_by_loops(ifft(resized(full_scan("head"), (80, 96)))[..., 0], 8)
    if name == "heart":
        # The sign of these images alternates from pixel to pixel.
        image = scipy.io.loadmat(f"{CORPUS}/mri/opencliper/recon_halfScan.mat")["XData"][..., 17:18]
        return fft(image * (-1) ** np.indices(image.shape).sum(0))
    return twix(name)
