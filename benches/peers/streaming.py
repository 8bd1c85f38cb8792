"""A gigabyte through the program, in memory and within 128 MB: streaming.py LARMOR RUNS."""

import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from workloads import print_heading, print_row, timed

SHAPE = (160, 8, 320, 320)
COMMANDS = [
    "convert scan.h5 out.npy",
    "fft scan.h5 out.npy --axes 2,3",
    "recon scan.h5 out.npy --axes slice,coil,y,x",
    "convert scan.h5 out.cfl",
]


def main(larmor: str, runs: int, folder: Path) -> None:
    first = np.random.default_rng(1).random((*SHAPE[1:], 2), np.float32).view(np.complex64)[..., 0]
    with h5py.File(folder / "scan.h5", "w") as file:
        scan = file.create_dataset("kspace", SHAPE, np.complex64, chunks=(1, 2, *SHAPE[2:]))
        for index in range(SHAPE[0]):
            scan[index] = first
    print_heading("command", "in memory", "streamed", "ratio", "MB streamed")
    for command in COMMANDS:
        start = [larmor, *command.split(), "--device", "cpu", "--max-memory"]
        rounds = [[timed([[*start, limit]], folder) for limit in ("8G", "128M")] for _ in range(runs)]
        # The best, since a virtual machine is slow to give memory for the first time, which would favour streaming.
        whole, streamed = (min(sides[side][0] for sides in rounds) for side in (0, 1))
        peak = max(sides[1][1] for sides in rounds)
        print_row(f"`{command}`", f"{whole:.2f}", f"{streamed:.2f}", f"{streamed / whole:.2f}", f"{peak:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(str(Path(sys.argv[1]).resolve()), int(sys.argv[2]), Path(temporary))
