"""Times larmor's CPU back end beside FFTW, ducc0, MKL, FINUFFT, SciPy, h5py, SigPy and BART, on all cores."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import defaults
import ffts
import fftw
import finufft
import h5py
import library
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
    python: Seconds = {}
    for name, case in library.CASES.items():
        python[name] = median_seconds(case(library.Sizes(), library.Library(np, scipy.ndimage)))

    a, b, c = (random_complex((32, 16, 256 * 256)) for _ in range(3))
    python["expression copy"] = median_seconds(partial(np.copyto, np.empty_like(a), a))
    python["expression a*conj(b)+c"] = median_seconds(lambda: a * b.conj() + c)
    python["expression sum(a*conj(b)+c)"] = median_seconds(lambda: (a * b.conj() + c).sum(1))
    python["expression sum of rows"] = median_seconds(partial(a.sum, 2))
    python["expression norm"] = median_seconds(partial(np.linalg.norm, a.ravel()))
    matrix = random_complex((1024, 1024))
    real = matrix.real.copy()
    python["matmul f32 1024"] = median_seconds(lambda: real @ real)
    python["matmul c32 1024"] = median_seconds(lambda: matrix @ matrix)

    peers = ffts.times(CORES)
    peers["FFTW, FINUFFT"] = peers.pop("FFTW") | nufft_peer()
    return peers | {"SciPy, NumPy, h5py": python}


def nufft_peer() -> Seconds:
    """Planned once, with the better of its two oversamplings."""
    angles, radii = np.pi * np.arange(402)[:, None] / 402, np.pi * np.arange(-256, 256) / 256
    points = [(wave(angles) * radii).astype(np.float32).ravel() for wave in (np.cos, np.sin)]

    def seconds(kind: int, operand: NDArray[np.complex64], oversampling: float) -> float:
        plan = finufft.Plan(kind, (256, 256), 8, 1e-4, dtype="complex64", nthreads=CORES, upsampfac=oversampling)
        plan.setpts(*points)
        return median_seconds(partial(plan.execute, operand, plan.execute(operand)))

    cases = {"nufft forward": (2, random_complex((8, 256, 256))), "nufft adjoint": (1, random_complex((8, 402 * 512)))}
    return {name: min(seconds(*case, oversampling) for oversampling in (1.25, 2)) for name, case in cases.items()}


def file_peers(folder: Path) -> dict[Path, Callable[[], object]]:
    """Files of 100 MB that deflate to about half, each with its usual reader."""
    array = np.round(1000 * random_complex((48, 512, 512)))
    mat, hdf5, npy = (folder / name for name in ("deflated.mat", "deflated.h5", "plain.npy"))
    scipy.io.savemat(mat, {"a": array}, do_compression=True)
    with h5py.File(hdf5, "w") as file:
        file.create_dataset("a", data=array, chunks=(1, 256, 512), compression="gzip")
    np.save(npy, array)
    return {mat: partial(scipy.io.loadmat, mat), hdf5: lambda: h5py.File(hdf5)["a"][:], npy: partial(np.fromfile, npy)}


def kernels(report: list[str], folder: Path) -> None:
    """Each side's best of several rounds, taken in turn, since a shared machine's speed drifts."""
    best: dict[str, Seconds] = {}
    files = file_peers(folder)
    for _ in range(KERNEL_ROUNDS):
        reads = [word for path in files for word in ("--read", str(path))]
        sides = {"larmor": larmor_seconds([*report, "cpu", *reads])[1]} | kernel_peers()
        sides["SciPy, NumPy, h5py"] |= {f"read {path.name}": median_seconds(read) for path, read in files.items()}
        for side, times in sides.items():
            best[side] = {name: min(value, best.get(side, times)[name]) for name, value in times.items()}
    ours = best.pop("larmor")
    per_byte = ours["expression copy"] / (2 << 28)
    moved = {fft_name(lengths): 16 * batch * math.prod(lengths) for batch, lengths in FFTS}
    moved |= {"expression a*conj(b)+c": 4 << 28, "expression sum(a*conj(b)+c)": (3 << 28) + (1 << 24)}
    print_table({"larmor": ours, "a copy of its bytes": {name: per_byte * size for name, size in moved.items()}}, best)


def main() -> None:
    larmor, *report = sys.argv[1:]
    bart = subprocess.run(["bart", "version"], check=True, capture_output=True, text=True).stdout.strip()
    print(f"{CORES} cores; BART {bart}, SciPy {scipy.__version__}, NumPy {np.__version__}, {fftw.VERSION}\n")
    with tempfile.TemporaryDirectory() as folder:
        kernels(report, Path(folder))
    workloads.report(str(Path(larmor).resolve()), WORKLOAD_RUNS, workloads.WORKLOADS)
    defaults.report(str(Path(larmor).resolve()), WORKLOAD_RUNS, defaults.WORKLOADS)
    workloads.beside_example(str(Path(larmor).resolve()), 3 * WORKLOAD_RUNS)


if __name__ == "__main__":
    main()
