"""Reconstructions beside BART's."""

import sys
from pathlib import Path

import numpy as np
import pytest
from tools import CORPUS, PROGRAM, bart, larmor, nrmse, read_cfl, write_cfl

sys.path.append(str(Path(__file__).parents[2] / "benches" / "peers"))
import workloads  # noqa: E402


@pytest.mark.parametrize("workload", workloads.WORKLOADS, ids=lambda workload: workload.name)
def test_each_workloads_error_is_as_small_as_barts(workload):
    results = workloads.measure(workload, PROGRAM, 1, workloads.commands_of(workload, PROGRAM))
    assert results["larmor"].error <= workloads.WORST_ERROR_RATIO * results["BART"].error


@pytest.mark.parametrize("iterations", [5, 30])
@pytest.mark.parametrize("size", ["96,128", "32,40,24"])
def test_conjugate_gradients_follow_barts(size, iterations):
    larmor(f"phantom k.cfl --size {size} --acceleration 3 --noise 0.002 --maps maps.cfl")
    larmor(f"recon k ours.cfl --maps maps --method sense --reg l2:0.001 --iters {iterations} --no-scale")
    bart(f"pics -w 1 -l2 -r 0.001 -i {iterations} k maps theirs")
    assert nrmse(read_cfl("ours"), read_cfl("theirs")) < 1e-3


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_a_real_brain_is_as_barts_at_any_scale():
    kspace = np.load(f"{CORPUS}/mri/sigpy/cartesian_ksp.npy")
    write_cfl("k", kspace.transpose(1, 2, 0)[None])
    bart("ecalib -m1 k maps")
    bart("pics -S -l1 -r0.005 -i100 k maps theirs")
    images = []
    for factor in (1, 1e14, 1e-14):
        np.save("k.npy", kspace * np.float32(factor))
        larmor("recon k.npy ours.npy --axes coil,y,x")
        images.append(np.load("ours.npy").astype(complex) / factor)
    assert nrmse(abs(images[0]), abs(read_cfl("theirs")[0])) < 0.03
    assert max(nrmse(image, images[0]) for image in images) < 1e-3
