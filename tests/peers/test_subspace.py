"""Subspace reconstructions beside BART's, with its trajectories and its conventions for a basis."""

import numpy as np
import pytest
from tools import bart, larmor, nrmse, read_cfl, write_cfl

SIDE = 32
ECHOES = 12
COEFFICIENTS = 3


def decay_basis(is_complex):
    """Orthonormal curves of T2 decay, as echoes × coefficients. Complex ones also precess."""
    times = 10.0 * np.arange(1, ECHOES + 1)[:, None]
    rates = 1 / np.linspace(30, 300, 40) + (1j * np.linspace(0, 0.03, 40) if is_complex else 0)
    return np.linalg.svd(np.exp(-times * rates), full_matrices=False)[0][:, :COEFFICIENTS]


def write_scan(basis, is_radial):
    """Has BART make k-space from coefficients, as k.cfl with maps.cfl, basis.cfl and perhaps traj.cfl."""
    larmor(f"phantom unused.cfl --size {SIDE} --coils 4 --maps maps.cfl --truth head.cfl")
    head = read_cfl("head")
    ramp = np.linspace(-1, 1, SIDE)
    coefficients = np.stack([head, 0.4j * head * ramp, 0.2 * head * ramp[:, None]], axis=-1)
    write_cfl("coefficients", coefficients.reshape(SIDE, SIDE, 1, 1, 1, 1, COEFFICIENTS))
    write_cfl("basis", basis.reshape(1, 1, 1, 1, 1, ECHOES, COEFFICIENTS))
    bart("fmac -s 64 coefficients basis series")
    bart("fmac series maps coils")
    if is_radial:
        bart(f"traj -r -G -x {SIDE} -y {8 * ECHOES} spokes")
        write_cfl("traj", read_cfl("spokes").reshape(3, SIDE, 8, 1, 1, ECHOES, order="F"))
        bart("nufft traj coils k")
    else:
        bart("fft -u 3 coils full")
        lines = np.random.default_rng(0).random((1, SIDE, 1, 1, 1, ECHOES)) < 0.5
        write_cfl("k", read_cfl("full") * lines)


@pytest.mark.parametrize("is_radial", [False, True], ids=["cartesian", "radial"])
@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
def test_coefficients_and_their_axis_are_barts(is_complex, is_radial):
    write_scan(decay_basis(is_complex), is_radial)
    options = "--maps maps --basis basis --reg l2:0.01 --iters 40" + (" --traj traj" if is_radial else "")
    larmor(f"recon k ours.cfl {options}")
    bart(f"pics -w 1 -l2 -r 0.01 -i 40 -B basis {'-t traj' if is_radial else ''} k maps theirs")
    assert read_cfl("ours").shape == (SIDE, SIDE, 1, 1, 1, 1, COEFFICIENTS)
    # BART's NUFFT is not exactly unitary, nor as accurate.
    assert nrmse(read_cfl("ours"), read_cfl("theirs")) < (0.02 if is_radial else 1e-3)

    larmor(f"recon k echoes.cfl {options} --expand-basis")
    bart("fmac -s 64 ours basis expanded")
    assert nrmse(read_cfl("echoes"), read_cfl("expanded")) < 1e-5
