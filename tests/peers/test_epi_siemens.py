"""Simulated EPI as Siemens' product sequences lay it out, against the object that was measured."""

from dataclasses import replace

import numpy as np
import pytest
from epi_scanner import Epi, Flaws, N, coil_images, rss
from siemens_epi import ProductEpi
from tools import larmor, nrmse

IMAGES = coil_images(8)
FLAWS = Flaws(delay=2.0, phase=0.4, drift=0.3)
CLOSE = 0.01


def recon(arguments):
    """The magnitude, and what is said. Whitening would change the scale."""
    said = larmor(f"recon {arguments} out.npy --no-whiten --device cpu")
    assert "warning" not in said and "unused" not in said
    return abs(np.load("out.npy")), said


@pytest.mark.parametrize(
    ("acceleration", "reference", "eighths"),
    [(1, None, 6), (2, "single shot", 8), (3, "segmented", 6), (2, "flash", 6)],
)
def test_a_series_is_the_same_from_twix_and_from_either_converter(acceleration, reference, eighths):
    gains = np.array([[1, 1.05], [1.3, 1.35]])
    scan = ProductEpi(Epi(off_centre=20, noise=1e-4), acceleration, reference, eighths, slices=2, repetitions=2)
    scan.measure(lambda number, repetition: IMAGES * gains[number, repetition], FLAWS)
    scan.save_twix()
    truth = np.multiply.outer(rss(IMAGES), gains)
    method = "--method grappa" if reference else ""

    image, said = recon(f"scan.dat {method}")
    assert nrmse(image, truth) < CLOSE
    assert "from the navigators" in said and ("filled by pocs" in said) == (eighths < 8)
    assert nrmse(recon(f"scan.dat {method} --compress 6")[0], truth) < CLOSE
    assert nrmse(recon(f"scan.dat {method} --max-memory {'12M' if reference else '1M'}")[0], image) < 1e-5

    larmor("convert scan.dat scan.mrd")
    assert nrmse(recon(f"scan.mrd {method}")[0], image) < 1e-5
    scan.save_converted("default")
    assert nrmse(recon(f"scan.h5 {method}")[0], image) < 1e-5
    # This header leaves the oversampling out of the encoded matrix, on which the transform is unitary.
    scan.save_converted("epi")
    assert nrmse(recon(f"scan.h5 {method}")[0] * np.sqrt(2), truth) < CLOSE


@pytest.mark.parametrize("has_moved", [False, True])
def test_averages_that_would_cancel_are_kept_apart(has_moved):
    """The second repetition is weighted by diffusion, after its navigators. The noise is a tenth of its signal."""
    y = (np.arange(N)[:, None, None] - N // 2) / N
    scan = ProductEpi(Epi(noise=0.01), repetitions=2)
    for average, repetition in np.ndindex(2, 2):
        motion = np.exp(1j * has_moved * repetition * average * (1 + 6 * y))
        scan.epi.navigators(IMAGES, FLAWS, repetition=repetition)
        scan.epi.lines(IMAGES * motion / 3**repetition, FLAWS, repetition=repetition, average=average)
    scan.save_twix("ep2d_diff")

    image, said = recon("scan.dat")
    assert ("kept apart, which makes 4 repetitions" in said) == has_moved
    inside = rss(IMAGES) > 0.5
    gains = image[inside].mean(0) / rss(IMAGES)[inside].mean()
    assert np.allclose(gains, [1, 1 / 3] * (2 if has_moved else 1), rtol=0.02, atol=0)


@pytest.mark.parametrize("contrasts", [1, 3])
def test_echoes_without_a_counter_are_numbered_if_the_protocol_announces_them(contrasts):
    decay = np.array([1, 0.6, 0.3])
    scan = ProductEpi(Epi(), slices=2, contrasts=contrasts)
    for number in range(2):
        scan.epi.navigators(IMAGES[..., :4], FLAWS, slice=number)
        for echo, gain in enumerate(decay):
            flaws = replace(FLAWS, phase=FLAWS.phase + 0.1 * echo * (contrasts > 1))
            scan.epi.lines(gain * IMAGES[..., :4], flaws, slice=number)
    scan.save_twix()

    image, said = recon("scan.dat")
    assert ("are averaged with it" if contrasts == 1 else "its 3 echoes") in said
    gains = np.multiply.outer([1, 1], decay.mean() if contrasts == 1 else decay)
    assert nrmse(image, np.multiply.outer(rss(IMAGES[..., :4]), gains)) < CLOSE
