"""Times larmor's CPU back end beside FFTW, SciPy, NumPy and BART, on all cores, and checks that the images agree."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import fftw
import numpy as np
import scipy
from common import FFTS, Seconds, fft_name, larmor_seconds, median_seconds, print_table
from numpy.typing import NDArray

CORES = os.cpu_count() or 1
KERNEL_ROUNDS = 3
DIRECT_RUNS = 5
DIRECT_SCIPY = """
import numpy as np, scipy.fft as f
kspace = np.fromfile("k.cfl", np.complex64).reshape(24, 16, 256, 256)
maps = np.fromfile("maps.cfl", np.complex64).reshape(16, 256, 256)
coils = f.fftshift(f.ifft2(f.ifftshift(kspace, (2, 3)), norm="ortho", workers=-1, overwrite_x=True), (2, 3))
np.einsum("tcyx,cyx->tyx", coils, maps.conj()).tofile("image.cfl")
"""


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


def direct_workload(larmor: str) -> None:
    """Whole processes, from .cfl to .cfl, run in turn so that a busy moment of the machine hits all alike."""
    commands = {
        "larmor": [[larmor, *"recon k.cfl image.cfl --method combine --maps maps.cfl --device cpu".split()]],
        "BART": ["bart fft -u -i 7 k coils".split(), "bart fmac -C -s 8 coils maps image".split()],
        "SciPy": [[sys.executable, "-c", DIRECT_SCIPY]],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    errors = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        phantom = "phantom k.cfl --size 256 --coils 16 --frames 24 --noise 0.002 --maps maps.cfl --truth truth.cfl"
        subprocess.run([larmor, *phantom.split(), "--device", "cpu"], cwd=folder, check=True)
        truth = np.fromfile(folder / "truth.cfl", np.complex64)
        for _ in range(DIRECT_RUNS):
            for name, steps in commands.items():
                started = time.perf_counter()
                for step in steps:
                    subprocess.run(step, cwd=folder, check=True)
                seconds[name].append(time.perf_counter() - started)
                image = np.fromfile(folder / "image.cfl", np.complex64)
                errors[name] = float(np.linalg.norm(image - truth) / np.linalg.norm(truth))
                for made in [*folder.glob("image.*"), *folder.glob("coils.*")]:
                    made.unlink()
    print("| direct | seconds | range | over larmor's | NRMSE |\n| --- | ---: | ---: | ---: | ---: |")
    for name, runs in seconds.items():
        median, own = statistics.median(runs), statistics.median(seconds["larmor"])
        print(
            f"| {name} | {median:.3f} | {min(runs):.3f} to {max(runs):.3f} | {median / own:.1f} | {errors[name]:.5f} |"
        )
    if errors["larmor"] > 1.03 * errors["BART"]:
        sys.exit("larmor's image is worse than BART's")


def main() -> None:
    larmor, *report = sys.argv[1:]
    bart = subprocess.run(["bart", "version"], check=True, capture_output=True, text=True).stdout.strip()
    print(f"{CORES} cores; BART {bart}, SciPy {scipy.__version__}, NumPy {np.__version__}, {fftw.VERSION}\n")
    kernels(report)
    print()
    direct_workload(str(Path(larmor).resolve()))


if __name__ == "__main__":
    main()
