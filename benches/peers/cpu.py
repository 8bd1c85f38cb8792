"""Times larmor's CPU back end beside FFTW, SciPy, NumPy and BART, on all cores, and checks that the images agree."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import fftw
import numpy as np
import scipy
import workloads
from common import FFTS, Seconds, fft_name, larmor_seconds, median_seconds, print_table
from numpy.typing import NDArray

CORES = os.cpu_count() or 1
KERNEL_ROUNDS = 3
WORKLOAD_RUNS = 3


def random_complex(shape: tuple[int, ...]) -> NDArray[np.complex64]:
    return (np.random.default_rng(1).random((*shape, 2), np.float32) - 0.5).view(np.complex64)[..., 0]


def kernel_peers() -> dict[str, Seconds]:
    native: Seconds = {}
    python: Seconds = {}
    for batch, lengths in FFTS:
        data, axes = random_complex((batch, *lengths)), tuple(range(1, len(lengths) + 1))
        plan = fftw.measured_plan(data, CORES)
        np.testing.assert_allclose(plan()[-1], scipy.fft.fftn(data[-1]), atol=0.01)
        native[fft_name(lengths)] = median_seconds(plan)
        python[fft_name(lengths)] = median_seconds(partial(scipy.fft.fftn, data, axes=axes, workers=CORES))
    a, b, c = (random_complex((32, 16, 256 * 256)) for _ in range(3))
    python["expression copy"] = median_seconds(partial(np.copyto, np.empty_like(a), a))
    python["expression a*conj(b)+c"] = median_seconds(lambda: a * b.conj() + c)
    python["expression sum(a*conj(b)+c)"] = median_seconds(lambda: (a * b.conj() + c).sum(1))
    matrix = random_complex((1024, 1024))
    real = matrix.real.copy()
    python["matmul f32 1024"] = median_seconds(lambda: real @ real)
    python["matmul c32 1024"] = median_seconds(lambda: matrix @ matrix)
    return {"FFTW": native, "SciPy, NumPy": python}


def kernels(report: list[str]) -> None:
    """Each side's best of several rounds, taken in turn, since a shared machine's speed drifts."""
    best: dict[str, Seconds] = {}
    for _ in range(KERNEL_ROUNDS):
        for side, times in ({"larmor": larmor_seconds([*report, "cpu"])[1]} | kernel_peers()).items():
            best[side] = {name: min(value, best.get(side, times)[name]) for name, value in times.items()}
    print_table({"larmor": best.pop("larmor")}, best)


def main() -> None:
    larmor, *report = sys.argv[1:]
    bart = subprocess.run(["bart", "version"], check=True, capture_output=True, text=True).stdout.strip()
    print(f"{CORES} cores; BART {bart}, SciPy {scipy.__version__}, NumPy {np.__version__}, {fftw.VERSION}\n")
    kernels(report)
    print()
    workloads.report(str(Path(larmor).resolve()), WORKLOAD_RUNS, [])


if __name__ == "__main__":
    main()
