"""Low rank beside NumPy's SVD and BART's pics."""

import numpy as np
import pytest
import scipy.io
from scanner import fft
from tools import CORPUS, Array, bart, larmor, nrmse, read_cfl, write_cfl


def thresholded(series: Array, side: int, threshold: float) -> Array:
    """The series is time, x, y, and the side divides its image."""
    frames, size, _ = series.shape
    count = size // side
    blocks = series.reshape(frames, count, side, count, side).transpose(1, 3, 0, 2, 4)
    u, values, vh = np.linalg.svd(blocks.reshape(count, count, frames, -1), full_matrices=False)
    shrunk = (u * np.maximum(values - threshold, 0)[..., None, :]) @ vh
    return np.asarray(shrunk.reshape(blocks.shape).transpose(2, 0, 3, 1, 4).reshape(series.shape))


@pytest.mark.parametrize(("name", "side"), [("llr", 5), ("llr8", 8), ("glr", 40)])
def test_a_fully_sampled_series_is_thresholded_as_by_numpy(name, side):
    random = np.random.default_rng(0)
    series = np.exp(-np.linspace(0, 3, 16)[:, None, None] * random.uniform(0.5, 2, (40, 40))) * np.exp(0.3j)
    series += 0.001 * (random.normal(size=series.shape) + 1j * random.normal(size=series.shape))
    np.save("k.npy", fft(series[:, None], (2, 3)).astype(np.complex64))
    np.save("maps.npy", np.ones((1, 1, 40, 40), np.complex64))
    larmor(f"recon k.npy image.npy --axes time,coil,x,y --maps maps.npy --reg {name}:0.0008 --no-scale --no-spin")
    assert nrmse(np.load("image.npy"), thresholded(series, side, 0.0008 * (side + 4))) < 5e-6


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
@pytest.mark.parametrize(("sigma", "weights"), [(0.002, (0.000125, 0.00025, 0.0005)), (0.02, (0.0035, 0.007, 0.014))])
def test_the_default_is_as_good_as_barts_best_on_a_real_cine(sigma, weights):
    """The series is the middle of OpenCLIPER's half-scan cine, which the defaults were not chosen on."""
    series = scipy.io.loadmat(f"{CORPUS}/mri/opencliper/recon_halfScan.mat")["XData"][48:112, 48:112, ::3]
    # Its sign alternates from pixel to pixel, which would put the echo at the edge of k-space.
    series = series * (-1) ** np.add.outer(range(64), range(64))[..., None]
    truth = (series / abs(series).max()).reshape(64, 64, *[1] * 8, 10)
    larmor("phantom k.cfl --size 64 --coils 6 --frames 10 --acceleration 4 --noise 0.1 --maps maps.cfl")
    random, sampled = np.random.default_rng(0), read_cfl("k") != 0
    noise = sigma * (random.normal(size=sampled.shape) + 1j * random.normal(size=sampled.shape)) / np.sqrt(2)
    write_cfl("k", (fft(truth * read_cfl("maps").reshape(64, 64, 1, 6, *[1] * 7), (0, 1)) + noise) * sampled)

    larmor("recon k ours.cfl --maps maps --reg llr --device cpu")
    ours, theirs = nrmse(read_cfl("ours"), truth), []
    for weight in weights:
        bart(f"pics -w 1 -R L:7:7:{weight} -i 100 k maps theirs")
        theirs.append(nrmse(read_cfl("theirs"), truth))
    print(f"noise {sigma}: larmor {ours:.4f}, BART {np.round(theirs, 4)}")
    assert min(theirs) == theirs[1], "the weights must lie on both sides of the best"
    assert ours <= 1.05 * min(theirs)
