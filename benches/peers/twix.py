"""Siemens twix files of 2 GB, beside twixtools: twix.py LARMOR RUNS REPORT...

REPORT is the command that runs benches/report. tests/peers must be on Python's path, for its writer.
"""

import statistics
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import twixtools
from common import larmor_seconds, median_seconds
from tools import Array
from twix_writer import Measurement, write
from workloads import print_heading, print_row, timed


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


def decode_each_readout(path: Path) -> None:
    """The least that twixtools can do with the samples: none is kept."""
    for readout in twixtools.read_twix(str(path), parse_geometry=False, verbose=False)[-1]["mdb"]:
        _ = readout.data


def read_kspace(path: Path) -> None:
    """With the oversampling left in, which spares twixtools two FFTs that larmor does."""
    scans = twixtools.read_twix(str(path), parse_geometry=False, verbose=False)
    _ = twixtools.map_twix(scans, verbose=False)[-1]["image"][:]


def main(larmor: str, runs: int, report: list[str], folder: Path) -> None:
    path = folder / "meas.dat"
    recon = [larmor, *"recon meas.dat out.nii --device cpu --max-memory 128M".split()]
    rows = []
    for scan in SCANS:
        make(scan, path)
        own = larmor_seconds([*report, "cpu", "--only", "scan", "--scan", str(path)])[1]["scan"]
        whole = median_seconds(partial(read_kspace, path))
        decoded = median_seconds(partial(decode_each_readout, path))
        recons = [timed([recon], folder) for _ in range(runs)]
        recon_seconds = statistics.median(seconds for seconds, _ in recons)
        peak = max(megabytes for _, megabytes in recons)
        figures = [f"{own:.2f}", f"{whole:.2f}", f"{whole / own:.1f}", f"{decoded:.2f}", f"{decoded / own:.1f}"]
        rows.append([scan.name, *figures, f"{recon_seconds:.2f}", f"{peak:.0f}"])

    print_heading("scan", "larmor", "twixtools", "speed-up", "twixtools, decoding only", "speed-up", "`recon`", "MB")
    for row in rows:
        print_row(*row)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(str(Path(sys.argv[1]).resolve()), int(sys.argv[2]), sys.argv[3:], Path(temporary))
