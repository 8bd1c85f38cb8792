"""One of the workloads by SigPy, on the files in the current folder: with_sigpy.py SENSE|wavelet|ESPIRiT."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sigpy.mri import app
from workloads import read


def main() -> None:
    kspace, maps = (np.ascontiguousarray(read(Path(name)).T, np.complex64) for name in ("k.cfl", "maps.cfl"))
    problem: Callable[[], Any] = {
        "SENSE": lambda: app.SenseRecon(kspace, maps, 0.001, max_iter=50, show_pbar=False),
        "wavelet": lambda: app.L1WaveletRecon(kspace, maps, 0.002, max_iter=100, show_pbar=False),
        "ESPIRiT": lambda: app.EspiritCalib(kspace, show_pbar=False),
    }[sys.argv[1]]
    result = problem().run().astype(np.complex64)
    result.tofile("out.cfl")
    Path("out.hdr").write_text("# Dimensions\n" + " ".join(map(str, result.shape[::-1])) + "\n")


if __name__ == "__main__":
    main()
