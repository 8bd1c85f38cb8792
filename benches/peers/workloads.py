"""Whole reconstructions by larmor's CPU back end and by BART, on the same files: time, peak memory and error."""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WORST_ERROR_RATIO = 1.03


@dataclass(frozen=True)
class Workload:
    name: str
    phantom: str
    larmor: str
    bart: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    seconds: list[float]
    megabytes: float
    error: float


def recon(options: str) -> str:
    return f"recon k.cfl out.cfl --maps maps.cfl {options}"


def pics(options: str) -> tuple[str]:
    return (f"pics -w 1 {options} k maps out",)


WORKLOADS = [
    Workload(
        "direct",
        "--size 256 --coils 16 --frames 24",
        recon("--method combine"),
        ("fft -u -i 7 k coils", "fmac -C -s 8 coils maps out"),
    ),
    Workload(
        "SENSE",
        "--size 320 --coils 16 --acceleration 4",
        recon("--method sense --reg l2:0.001 --iters 50 --no-scale"),
        pics("-l2 -r 0.001 -i 50"),
    ),
    Workload(
        "wavelet",
        "--size 320 --coils 16 --acceleration 4",
        recon("--method cs --reg wavelet:0.002 --no-scale"),
        pics("-l1 -r 0.002 -i 100"),
    ),
    Workload(
        "cine",
        "--size 160 --coils 8 --frames 20 --acceleration 8",
        recon("--method cs --reg tv-time:0.005 --no-scale"),
        pics("-R T:1024:0:0.005 -u 0.05 -i 100"),
    ),
    Workload(
        "volume",
        "--size 128,128,96 --coils 8 --acceleration 6",
        recon("--method cs --reg wavelet:0.002 --no-scale"),
        pics("-l1 -r 0.002 -i 30"),
    ),
    Workload(
        "radial",
        "--size 256 --coils 8 --sampling radial --shots 128 --traj traj.cfl",
        recon("--traj traj.cfl --method sense --reg l2:0.001 --iters 50 --no-scale"),
        pics("-l2 -r 0.001 -i 50 -t traj"),
    ),
    Workload("ESPIRiT", "--size 320 --coils 16", "maps k.cfl out.cfl", ("ecalib -m 1 k out",)),
]


def read(path: Path) -> NDArray[np.complex128]:
    """Without its axes of length 1."""
    shape = [int(length) for length in path.with_suffix(".hdr").read_text().splitlines()[1].split()]
    return np.fromfile(path, np.complex64).reshape(shape, order="F").squeeze().astype(np.complex128)


def error(workload: Workload, folder: Path) -> float:
    """The NRMSE against the truth. For maps, it is the share of the coil images that lies outside their span."""
    result, truth = read(folder / "out.cfl"), read(folder / "truth.cfl")
    if workload.name == "ESPIRiT":
        kspace = np.fft.ifftshift(read(folder / "k.cfl"), (0, 1))
        truth = np.fft.fftshift(np.fft.ifft2(kspace, axes=(0, 1)), (0, 1)).astype(np.complex128)
        result = result * np.sum(result.conj() * truth, -1, keepdims=True)
    return float(np.linalg.norm(result - truth) / np.linalg.norm(truth))


def timed(commands: list[list[str]], folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes. GNU time starts each, since a child of this process would inherit our own peak."""
    for made in [*folder.glob("out.*"), *folder.glob("coils.*")]:
        made.unlink()
    started, peak = time.perf_counter(), 0.0
    for command in commands:
        done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{command} failed: {done.stderr}")
        peak = max(peak, int(done.stderr.split()[-1]) * 1024 / 1e6)
    return time.perf_counter() - started, peak


def measure(workload: Workload, larmor: str, runs: int) -> dict[str, Result]:
    """The two run in turn, so that a busy moment of the machine hits both alike."""
    sides = {
        "larmor": [[larmor, *workload.larmor.split(), "--device", "cpu"]],
        "BART": [["bart", *command.split()] for command in workload.bart],
    }
    samples: dict[str, list[tuple[float, float, float]]] = {side: [] for side in sides}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        phantom = f"phantom k.cfl {workload.phantom} --noise 0.002 --maps maps.cfl --truth truth.cfl --device cpu"
        subprocess.run([larmor, *phantom.split()], cwd=folder, check=True)
        for _ in range(runs):
            for side, commands in sides.items():
                samples[side].append((*timed(commands, folder), error(workload, folder)))
    return {
        side: Result([run[0] for run in own], max(run[1] for run in own), statistics.median(run[2] for run in own))
        for side, own in samples.items()
    }


def report(larmor: str, runs: int, names: list[str]) -> None:
    print("| workload | larmor, s | range | BART, s | speed-up | NRMSE | BART's | MB | BART's |")
    print("| --- |" + " ---: |" * 8)
    worse = []
    for workload in (each for each in WORKLOADS if not names or each.name in names):
        ours, theirs = measure(workload, larmor, runs).values()
        own, other = statistics.median(ours.seconds), statistics.median(theirs.seconds)
        times = f"{own:.2f} | {min(ours.seconds):.2f} to {max(ours.seconds):.2f} | {other:.1f} | {other / own:.1f}"
        rest = f"{ours.error:.4f} | {theirs.error:.4f} | {ours.megabytes:.0f} | {theirs.megabytes:.0f}"
        print(f"| {workload.name} | {times} | {rest} |", flush=True)
        if ours.error > WORST_ERROR_RATIO * theirs.error:
            worse.append(workload.name)
    if worse:
        sys.exit(f"larmor's result is worse than BART's: {', '.join(worse)}")


if __name__ == "__main__":
    report(str(Path(sys.argv[1]).resolve()), int(sys.argv[2]), sys.argv[3:])
