"""Reconstructions at larmor's defaults, beside BART at its best λ: time, peak memory and error.

defaults.py LARMOR RUNS usual|sizes [NAME ...]
"""

import math
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from workloads import print_heading, print_row, read, timed

WORST_ERROR_RATIO = 1.05
# The search for BART's best λ starts here, and goes by factors of 2 and then of √2.
FIRST_LAMBDA = 0.0005
SUBSPACE_ECHO_TIMES = np.arange(10, 201, 10)
COEFFICIENTS = 4


@dataclass(frozen=True)
class Workload:
    name: str
    phantom: str
    larmor: str
    bart: str
    error: Callable[[Path], float]
    other_sizes: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    seconds: float
    megabytes: float
    error: float


def nrmse(image: NDArray[Any], truth: NDArray[Any]) -> float:
    return float(np.sqrt(np.sum(abs(image - truth) ** 2) / np.sum(abs(truth) ** 2)))


def series_error(folder: Path) -> float:
    return nrmse(read(folder / "out.cfl"), read(folder / "truth.cfl"))


def echo_error(folder: Path) -> float:
    """The error of the echo images that the coefficients stand for."""
    echoes = np.einsum("...k,ek->...e", read(folder / "out.cfl"), read(folder / "basis.cfl"))
    return nrmse(echoes, read(folder / "truth.cfl"))


def magnitude_error(folder: Path) -> float:
    """The error of the magnitude at its best scale, since estimated maps leave the phase open, and BART the scale."""
    image = abs(read(folder / "out.cfl"))
    truth = abs(read(folder / "truth.cfl"))
    return nrmse(image * np.sum(image * truth) / np.sum(image**2), truth)


WORKLOADS = [
    Workload(
        "locally low rank",
        "--size 128 --coils 8 --acceleration 5 --model t2 --times 10,20,...,160 --along time",
        "--maps maps.cfl --reg llr",
        "pics -w 1 -R L:7:7:λ -i 100 k maps out",
        series_error,
        ("96,112", "176", "208"),
    ),
    Workload(
        "subspace",
        "--size 128 --coils 8 --acceleration 10 --model t2 --times 10,20,...,200",
        "--maps maps.cfl --basis basis.cfl",
        "pics -w 1 -B basis -R L:7:7:λ -i 100 k maps out",
        echo_error,
        ("96,112", "176"),
    ),
    Workload(
        "NLINV",
        "--size 192 --coils 12 --acceleration 2 --sampling regular --acs 5",
        "--method nlinv",
        "nlinv -i 13 k out",
        magnitude_error,
        ("128,160", "256"),
    ),
]


def at_size(workload: Workload, size: str) -> Workload:
    return replace(workload, phantom=re.sub(r"--size \S+", f"--size {size}", workload.phantom))


def write_basis(folder: Path) -> None:
    """The leading singular vectors of decays with T2 from 10 ms to 1 s, on BART's axes 5 and 6."""
    decays = np.exp(-SUBSPACE_ECHO_TIMES[:, None] / np.geomspace(10, 1000, 200))
    basis = np.linalg.svd(decays, full_matrices=False)[0][:, :COEFFICIENTS]
    (folder / "basis.hdr").write_text(f"# Dimensions\n1 1 1 1 1 {len(basis)} {COEFFICIENTS}\n")
    basis.astype(np.complex64).ravel(order="F").tofile(folder / "basis.cfl")


def bart_command(workload: Workload, weight: float) -> list[str]:
    return ["bart", *workload.bart.replace("λ", f"{weight:.3g}").split()]


def best_lambda(workload: Workload, folder: Path) -> float:
    """The λ at which BART's error is less than at its neighbours, which are a factor of √2 away."""
    errors: dict[int, float] = {}

    def weight_at(step: int) -> float:
        return FIRST_LAMBDA * math.sqrt(2) ** step

    def error_at(step: int) -> float:
        if step not in errors:
            timed([bart_command(workload, weight_at(step))], folder)
            errors[step] = workload.error(folder)
        return errors[step]

    best = 0
    for stride in (2, -2, 1, -1):
        while error_at(best + stride) < error_at(best):
            best += stride
    return weight_at(best)


def measure(workload: Workload, larmor: str, runs: int) -> tuple[Result, Result, str]:
    """The results of larmor and of BART, which run in turn, and BART's λ if it has one."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        phantom = f"phantom k.cfl {workload.phantom} --noise 0.002 --maps maps.cfl --truth truth.cfl --device cpu"
        subprocess.run([larmor, *phantom.split()], cwd=folder, check=True)
        write_basis(folder)
        weight = best_lambda(workload, folder) if "λ" in workload.bart else 0.0

        recon = [larmor, "recon", "k.cfl", "out.cfl", *workload.larmor.split(), "--device", "cpu"]
        ours: list[Result] = []
        theirs: list[Result] = []
        for _ in range(runs):
            ours.append(Result(*timed([recon], folder), workload.error(folder)))
            theirs.append(Result(*timed([bart_command(workload, weight)], folder), workload.error(folder)))
    return summary(ours), summary(theirs), f"{weight:.2g}" if weight else ""


def summary(runs: list[Result]) -> Result:
    seconds = statistics.median(run.seconds for run in runs)
    return Result(seconds, max(run.megabytes for run in runs), statistics.median(run.error for run in runs))


def report(larmor: str, runs: int, workloads: list[Workload]) -> None:
    print_heading(*"workload,size,larmor,BART,speed-up,NRMSE,BART's,ratio,BART's λ,MB,BART's".split(","))
    worse = []
    for workload in workloads:
        ours, theirs, weight = measure(workload, larmor, runs)
        print_row(
            *(workload.name, workload.phantom.split()[1]),
            *(f"{ours.seconds:.2f}", f"{theirs.seconds:.1f}", f"{theirs.seconds / ours.seconds:.1f}"),
            *(f"{ours.error:.4f}", f"{theirs.error:.4f}", f"{ours.error / theirs.error:.2f}", weight),
            *(f"{ours.megabytes:.0f}", f"{theirs.megabytes:.0f}"),
        )
        if ours.error > WORST_ERROR_RATIO * theirs.error:
            worse.append(workload.name)
    if worse:
        sys.exit(f"larmor's result is worse than BART's: {', '.join(worse)}")


if __name__ == "__main__":
    program, count, table, *names = sys.argv[1:]
    chosen = [each for each in WORKLOADS if not names or each.name in names]
    if table == "sizes":
        chosen = [at_size(each, size) for each in chosen for size in each.other_sizes]
    report(str(Path(program).resolve()), int(count), chosen)
