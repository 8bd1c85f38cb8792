"""Whole reconstructions by larmor's CPU back end and by BART, on the same files: time, peak memory and error.

workloads.py LARMOR RUNS usual|sizes|scaling [NAME ...]
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WORST_ERROR_RATIO = 1.03
LARGE_RUNS = 3
Commands = list[list[str]]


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


# For each workload: a smaller size, one with an odd axis, and about ten times the data.
SIZES = {
    "direct": ("192,160", "243,256", "810"),
    "SENSE": ("256,192", "320,243", "1024"),
    "wavelet": ("256,192", "320,243", "1024"),
    "cine": ("192,128", "135,147", "512"),
    "volume": ("96,112,64", "96,105,75", "288,280,192"),
    "radial": ("192", "225", "810"),
    "ESPIRiT": ("256,192", "320,243", "1024"),
}


def at_size(workload: Workload, size: str) -> Workload:
    """The number of spokes stays half of the side."""
    phantom = re.sub(r"--size \S+", f"--size {size}", workload.phantom)
    return replace(workload, phantom=phantom.replace("--shots 128", f"--shots {int(size.split(',')[0]) // 2}"))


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
    # Not `linalg.norm`: OpenBLAS's threads spin for a while after it, and would take a core from the next run.
    return float(np.sqrt(np.sum(abs(result - truth) ** 2) / np.sum(abs(truth) ** 2)))


def timed(commands: Commands, folder: Path) -> tuple[float, float]:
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


def commands_of(workload: Workload, larmor: str) -> dict[str, Commands]:
    return {
        "larmor": [[larmor, *workload.larmor.split(), "--device", "cpu"]],
        "BART": [["bart", *command.split()] for command in workload.bart],
    }


def measure(workload: Workload, larmor: str, runs: int, sides: dict[str, Commands]) -> dict[str, Result]:
    """The sides run in turn, so that a busy moment of the machine hits all alike."""
    samples: dict[str, list[tuple[float, float, float]]] = {side: [] for side in sides}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        phantom = f"phantom k.cfl {workload.phantom} --noise 0.002 --maps maps.cfl --truth truth.cfl --device cpu"
        subprocess.run([larmor, *phantom.split()], cwd=folder, check=True)
        for _ in range(runs):
            for side, commands in sides.items():
                samples[side].append((*timed(commands, folder), 0.0 if side == "floor" else error(workload, folder)))
    return {
        side: Result([run[0] for run in own], max(run[1] for run in own), statistics.median(run[2] for run in own))
        for side, own in samples.items()
    }


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row("---", *["---:"] * (len(cells) - 1))


def report(larmor: str, runs: int, workloads: list[Workload]) -> None:
    """The floor is a process that only reads the inputs."""
    print_heading(*"workload,size,larmor,range,over the floor,BART,speed-up,SigPy,NRMSE,BART's,MB,BART's".split(","))
    worse = []
    for workload in workloads:
        inputs = [word for word in workload.larmor.split() if word.endswith(".cfl") and word != "out.cfl"]
        sides = commands_of(workload, larmor) | {"floor": [["sh", "-c", f"cat {' '.join(inputs)} >/dev/null"]]}
        if workload in WORKLOADS and workload.name in ("SENSE", "wavelet", "ESPIRiT"):
            sides["SigPy"] = [
                [sys.executable, "-B", str(Path(__file__).resolve().with_name("with_sigpy.py")), workload.name]
            ]
        results = measure(workload, larmor, runs, sides)
        ours, theirs, size = results["larmor"], results["BART"], workload.phantom.split()[1]
        seconds = {side: statistics.median(result.seconds) for side, result in results.items()}
        print_row(
            *(workload.name, size, f"{seconds['larmor']:.2f}", f"{min(ours.seconds):.2f} to {max(ours.seconds):.2f}"),
            *(f"{seconds['larmor'] / seconds['floor']:.0f}", f"{seconds['BART']:.1f}"),
            *(f"{seconds['BART'] / seconds['larmor']:.1f}", f"{seconds['SigPy']:.1f}" if "SigPy" in seconds else ""),
            *(f"{ours.error:.4f}", f"{theirs.error:.4f}", f"{ours.megabytes:.0f}", f"{theirs.megabytes:.0f}"),
        )
        if ours.error > WORST_ERROR_RATIO * theirs.error:
            worse.append(workload.name)
    if worse:
        sys.exit(f"larmor's result is worse than BART's: {', '.join(worse)}")


def beside_example(larmor: str, runs: int) -> None:
    """Both look for a GPU first, as they do by default."""
    workload, example = WORKLOADS[1], str(Path(larmor).with_name("examples") / "sense")
    sides = {"larmor recon": [[larmor, *workload.larmor.split()]], "example": [[example, "k", "maps", "out.cfl"]]}
    print_heading("SENSE by", "seconds", "NRMSE")
    for side, result in measure(workload, larmor, runs, sides).items():
        print_row(side, f"{statistics.median(result.seconds):.2f}", f"{result.error:.4f}")


def scaling(larmor: str, runs: int, workloads: list[Workload]) -> None:
    """With 20 iterations where they would be left to the data, since their number does not follow from the size."""
    print_heading("workload", "1 thread over 2", "larger size", "data", "n log n", "time", "memory")
    for workload in workloads:
        iterations = ["--iters", "20"] if "--method cs" in workload.larmor else []
        command, large = commands_of(workload, larmor)["larmor"][0], at_size(workload, SIZES[workload.name][2])
        sides = {str(count): [[*command, "--threads", str(count)]] for count in (1, 2)}
        one, two, fixed = measure(workload, larmor, runs, sides | {"fixed": [command + iterations]}).values()
        grown = measure(large, larmor, LARGE_RUNS, {"fixed": [command + iterations]})["fixed"]
        sizes = [[int(side) for side in each.phantom.split()[1].split(",")] for each in (workload, large)]
        small, big = (np.prod(size) ** (1 + (len(size) == 1)) for size in sizes)
        alone, shared, short, long = (statistics.median(result.seconds) for result in (one, two, fixed, grown))
        ratios = (big / small, big * np.log(big) / small / np.log(small), long / short)
        cells = [f"{ratio:.1f}" for ratio in (*ratios, grown.megabytes / fixed.megabytes)]
        print_row(workload.name, f"{alone / shared:.2f}", SIZES[workload.name][2], *cells)


if __name__ == "__main__":
    program, count, table, *names = sys.argv[1:]
    chosen = [each for each in WORKLOADS if not names or each.name in names]
    if table == "sizes":
        chosen = [at_size(each, size) for each in chosen for size in SIZES[each.name][:2]]
    (scaling if table == "scaling" else report)(str(Path(program).resolve()), int(count), chosen)
