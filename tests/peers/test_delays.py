"""Gradient delays of radial scans: simulated by the direct sum, and by BART."""

import itertools
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from radial_scans import Radial, golden, kinds, uniform
from scanner import Scan, header
from tools import bart, larmor, nrmse, read_cfl

TOLERANCE = 0.05
BARE = "k.npy image.npy --traj t.npy --size 32,32 --method rss"


def estimated(arguments):
    larmor(f"recon {arguments} --delays auto --stats stats.json --device cpu")
    (found,) = json.loads(Path("stats.json").read_text())["delays"]
    return np.array([found["x"], found["y"], found["xy"]])


@pytest.mark.parametrize("oversampling", [1, 2])
@pytest.mark.parametrize("kind", kinds(1))
def test_delays_of_up_to_two_samples_are_found(kind, oversampling):
    scan = kinds(oversampling)[kind]
    random = np.random.default_rng([zlib.crc32(kind.encode()), oversampling])
    np.save("t.npy", scan.trajectory())
    # Delays that are the same in every direction are the hardest, as all the spokes then still cross at one point.
    for delays in (random.uniform(-2, 2, 3), random.uniform(-2, 2) * np.array([1, 1, 0])):
        np.save("k.npy", scan.kspace(delays, random))
        error = abs(estimated(f"{BARE} --axes time,shot,sample,coil") - delays).max()
        print(f"{kind}, oversampling {oversampling}: {error:.3f}")
        assert error < TOLERANCE


def test_echoes_with_other_delays_are_refused():
    scan, random = Radial(golden(13)), np.random.default_rng(0)
    np.save("t.npy", scan.trajectory()[0])
    np.save("k.npy", np.concatenate([scan.kspace(np.array([delay, delay, 0]), random) for delay in (0.3, -0.3)]))
    assert "disagree" in larmor(f"recon {BARE} --axes echo,shot,sample,coil --delays auto", status=1)


def test_a_stack_of_stars_in_an_oblong_field_of_view():
    """From an ISMRMRD file, with a spoke that is too short. The pixels are 2 x 3 mm, and a step is 1/96 per mm."""
    x, y, z = np.ogrid[-12:12, -8:8, -2:2]
    head = np.exp(-((x - 2) ** 2 / 20 + y**2 / 8)) + np.exp(-((x + 4) ** 2 + (y - 2) ** 2) / 3)
    truth = head * (z + 3 + 1j)
    coils = np.stack([truth * (1 + x / 24), truth * (1 - x / 24) * np.exp(0.1j * y)], axis=-1)
    delays, random, scan = np.array([-1.2, -0.7, 0.3]), np.random.default_rng(0), Scan()
    for (spoke, angle), partition in itertools.product(enumerate(uniform(30)[0]), range(4)):
        step = np.array([np.cos(angle), np.sin(angle)]) / 96
        nominal = np.arange(-16, 16 - 2 * (spoke == 7))[:, None] * step
        kx, ky = (nominal + delays[[[0, 2], [2, 1]]] @ step).T[..., None, None, None]
        waves = np.exp(-2j * np.pi * (2 * kx * x + 3 * ky * y + (partition - 2) * z / 4))
        samples = np.tensordot(waves, coils, 3) / np.sqrt(truth.size) + 0.01 * random.normal(size=(len(nominal), 2))
        scan.add(samples, points=nominal * [2, 3], y=spoke, z=partition)
    scan.save(header((24, 16, 4), trajectory="radial"))

    options = "scan.h5 image.npy --method cs --traj-units cycles --magnitude"
    assert abs(estimated(options) - delays).max() < TOLERANCE
    assert nrmse(np.load("image.npy"), np.linalg.norm(coils, axis=-1)) < 0.05


@pytest.mark.parametrize("readout", ["-x 32", "-x 32 -o 2", "-x 32 -o 2 -c"])
def test_barts_numbers_are_ours_with_the_first_two_exchanged(readout):
    bart(f"traj -r -G -y 21 {readout} nominal")
    bart(f"traj -r -G -y 21 {readout} -q 0.6:-0.3:0.2 -O moved")
    bart("phantom -k -s 4 -t moved k")
    assert abs(estimated("k.cfl image.cfl --traj nominal.cfl --method rss") - [-0.3, 0.6, 0.2]).max() < TOLERANCE

    options = "--size 34,34 --method rss"
    larmor(f"recon k.cfl ours.cfl --traj nominal.cfl --delays -0.3,0.6,0.2 {options}")
    larmor(f"recon k.cfl theirs.cfl --traj moved.cfl {options}")
    assert nrmse(read_cfl("ours"), read_cfl("theirs")) < 1e-3
    # RING needs an oversampled readout.
    if "-o 2" in readout:
        ring = [float(number) for number in bart("estdelay -R -r 3 nominal k").splitlines()[0].split(":")]
        assert ring == pytest.approx([0.6, -0.3, 0.2], abs=TOLERANCE)
