"""Siemens twix files of 2 GB, read by twixtools and by larmor: twix.py LARMOR RUNS. It needs tests/peers on its path."""

import statistics
import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from tools import Array
from twix_writer import Measurement, write
from workloads import print_heading, print_row, timed

OPEN = "import twixtools; scans = twixtools.read_twix('meas.dat', verbose=False)\n"
# The least that twixtools can do: it decodes each readout, and keeps none.
EACH_READOUT = OPEN + "for readout in scans[-1]['mdb']: readout.data"
KSPACE = OPEN + "twixtools.map_twix(scans, verbose=False)[-1]['image'][:]"


@dataclass
class Scan:
    name: str
    matrix: tuple[int, int, int]
    coils: int
    slices: int = 1
    repetitions: int = 1


SCANS = [
    Scan("60 slices of 256², 32 coils", (256, 256, 1), 32, slices=60),
    Scan("256 × 224 × 136, 16 coils", (256, 224, 136), 16),
    Scan("60 times 32 slices of 64², 16 coils", (64, 64, 1), 16, slices=32, repetitions=60),
]


def line_of_box(samples: int, coils: int) -> Array:
    """Coils x samples through the centre of the k-space of a box."""
    gains = np.exp(2j * np.pi * np.arange(coils) / coils)
    return np.asarray(gains[:, None] * np.sinc((np.arange(samples) - samples // 2) / 3), np.complex64)


def make(scan: Scan, path: Path) -> None:
    columns, lines, partitions = scan.matrix
    measurement = Measurement(scan.matrix)
    central_line = line_of_box(2 * columns, scan.coils)
    centre = (columns, lines // 2, partitions // 2)
    counters = product(range(scan.repetitions), range(lines), range(partitions), range(scan.slices))
    for repetition, line, partition, index in counters:
        level = float(np.sinc((line - centre[1]) / 1.7) * np.sinc((partition - centre[2]) / 1.7))
        position = (0, 0, 3 * index)
        samples = central_line * level
        measurement.add(samples, (), centre, position, Lin=line, Par=partition, Sli=index, Rep=repetition)
    write(str(path), measurement)


def main(larmor: str, runs: int, folder: Path) -> None:
    sides = {
        "twixtools, each readout": [sys.executable, "-c", EACH_READOUT],
        "twixtools, k-space": [sys.executable, "-c", KSPACE],
        "`convert`": [larmor, *"convert meas.dat out.cfl --device cpu --max-memory 128M".split()],
        "`recon`": [larmor, *"recon meas.dat out.nii --device cpu --max-memory 128M".split()],
    }
    print_heading("scan", *sides, "MB of `recon`")
    for scan in SCANS:
        make(scan, folder / "meas.dat")
        rounds = [[timed([command], folder) for command in sides.values()] for _ in range(runs)]
        seconds = [statistics.median(results[side][0] for results in rounds) for side in range(len(sides))]
        peak = max(results[-1][1] for results in rounds)
        print_row(scan.name, *[f"{time:.2f}" for time in seconds], f"{peak:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(str(Path(sys.argv[1]).resolve()), int(sys.argv[2]), Path(temporary))
