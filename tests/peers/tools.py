"""What the comparisons share: running programs, BART's files, and random data."""

import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PROGRAM = str(Path(os.environ.get("LARMOR_PROGRAM", "target/debug/larmor")).resolve())
CORPUS = os.environ.get("LARMOR_CORPUS") and Path(os.environ["LARMOR_CORPUS"]).resolve()


def run(*command: str, status: int = 0) -> str:
    """Standard output and then standard error."""
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, f"{command} gave {done.returncode}: {done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def larmor(arguments: str, status: int = 0) -> str:
    return run(PROGRAM, *arguments.split(), status=status)


def bart(arguments: str) -> str:
    return run("bart", *arguments.split())


def loaded(argument: str) -> Array:
    """What larmor reads, by way of a .npy file."""
    larmor(f"convert {argument} loaded.npy")
    return np.asarray(np.load("loaded.npy"))


def read_cfl(stem: str) -> Array:
    """Without the trailing axes of length 1."""
    shape = [int(length) for length in Path(f"{stem}.hdr").read_text().splitlines()[1].split()]
    while len(shape) > 1 and shape[-1] == 1:
        shape.pop()
    return np.fromfile(f"{stem}.cfl", np.complex64).reshape(shape, order="F")


def write_cfl(stem: str, array: Array) -> None:
    Path(f"{stem}.hdr").write_text("# Dimensions\n" + " ".join(map(str, array.shape)) + "\n")
    array.astype(np.complex64).ravel(order="F").tofile(f"{stem}.cfl")


def random_array(shape: tuple[int, ...], dtype: Any = np.complex64) -> Array:
    random = np.random.default_rng(len(shape))
    values = 100 * random.random(shape)
    return np.asarray(values - 1j * random.random(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def nrmse(array: Array, reference: Array) -> float:
    assert array.shape == reference.shape
    return float(np.linalg.norm(array.astype(np.complex128) - reference) / np.linalg.norm(reference.astype(complex)))
