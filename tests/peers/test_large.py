"""Memory while loading and streaming, and batches under MPI."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from tools import PROGRAM, larmor, nrmse, random_array, run

MB = 1_000_000


def peak_bytes(arguments):
    """GNU time starts it, since a child of this process would inherit our own peak."""
    return 1024 * int(run("/usr/bin/time", "-f", "%M", PROGRAM, *arguments.split()).split()[-1])


def rss(kspace):
    images = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(kspace, (-2, -1)), norm="ortho"), (-2, -1))
    return np.linalg.norm(images, axis=-3)


def test_loading_takes_little_more_than_the_array():
    array = np.tile(random_array((500, 100, 1), "c16"), 250)
    scipy.io.savemat("split.mat", {"a": array})
    scipy.io.savemat("deflated.mat", {"a": array}, do_compression=True)
    with h5py.File("chunked.h5", "w") as file:
        file.create_dataset("a", data=array, chunks=(10, 20, 250), compression=1)
    for name in ("split.mat", "deflated.mat", "chunked.h5"):
        assert peak_bytes(f"convert {name} out.npy --threads 2") <= 1.1 * array.nbytes + 32 * MB, name
        np.testing.assert_array_equal(np.load("out.npy", mmap_mode="r"), array)


def test_a_gigabyte_streams_within_256_megabytes():
    slices, first = 160, random_array((8, 320, 320))
    with h5py.File("scan.h5", "w") as file:
        scan = file.create_dataset("kspace", (slices, *first.shape), np.complex64, chunks=(1, 2, 320, 320))
        for index in range(slices):
            scan[index] = first * (index + 1)
    cases = [
        ("convert scan.h5 out.npy", first),
        ("fft scan.h5 out.npy --axes 2,3", np.fft.fft2(first.astype(complex))),
        ("recon scan.h5 out.npy --axes slice,coil,y,x", rss(first.astype(complex))),
        ("convert scan.h5 out.cfl", first),
    ]
    for command, expected in cases:
        assert peak_bytes(f"{command} --max-memory 128M --device cpu --threads 2") < 256 * MB, command
        shape = (slices, *expected.shape)
        result = (
            np.load("out.npy", "r") if "npy" in command else np.memmap("out.cfl", "c8", "r", shape=shape, order="F")
        )
        assert result.shape == shape
        assert max(nrmse(result[index] / (index + 1), expected) for index in (0, 1, 77, slices - 1)) < 1e-6, command
    for path in Path().iterdir():
        path.unlink()


def spokes(count, size):
    angles, radii = np.arange(count) * 1.9416, np.arange(-size, size) / 2
    return np.stack([np.outer(np.cos(angles), radii), np.outer(np.sin(angles), radii)], -1).astype(np.float32)


def scattered(shape, size):
    return np.random.default_rng(0).uniform(-size / 2, size / 2, (*shape, 3)).astype(np.float32)


RADIAL = "k.npy out.npy --traj t.npy --axes"


@pytest.mark.parametrize(
    ("command", "shape", "points"),
    [
        ("maps k.npy out.npy --axes coil,y,x", (96, 64, 64), None),
        ("maps k.npy out.npy --axes coil,z,y,x --calibration-size 12", (8, 96, 128, 128), None),
        ("fft k.npy out.npy --axes 0", (3_000_017,), None),
        ("fft k.npy out.npy --axes 0", (1 << 21, 8), None),
        ("recon k.npy out.npy --axes time,coil,y,x --iters 2", (24, 8, 192, 192), None),
        (f"recon {RADIAL} coil,shot,sample --method rss", (4, 6000, 256), spokes(6000, 128)),
        (f"recon {RADIAL} slice,coil,shot,sample --iters 2", (3, 8, 400, 1024), spokes(400, 512)),
        (f"recon {RADIAL} shot,sample --iters 2", (100, 200), scattered((100, 200), 128)),
        ("nufft k.npy out.npy --traj t.npy --adjoint", (1, 200, 100, 6), scattered((100, 200), 160).T),
    ],
)
def test_the_least_limit_that_is_accepted_holds_and_is_not_far_too_high(command, shape, points):
    np.save("k.npy", random_array(shape))
    if points is not None:
        np.save("t.npy", points)
    command += " --device cpu --threads 2 --max-memory"
    limit = int(re.search(r"needs (\d+) bytes", larmor(f"{command} 16M", status=1))[1])
    assert limit / 2 < peak_bytes(f"{command} {limit}") < limit + 60 * MB


def test_a_non_cartesian_volume_above_320_cubed_is_solved():
    """Samples on whole cycles are orthonormal waves, so the least-squares image of least norm is their sum."""
    size, count = 330, 24
    points = np.round(scattered((count,), size - 2))
    data = random_array((count,))
    np.save("k.npy", data)
    np.save("t.npy", points)
    larmor(f"recon {RADIAL} sample --size {size},{size},{size} --method sense --iters 2 --device cpu")
    x, y, z = np.exp(2j * np.pi * points.T[:, :, None] * (np.arange(size) - size // 2) / size)
    expected = np.einsum("s,sx,sy,sz->xyz", data, x[:, ::47], y[:, ::47], z[:, ::47]) / size**1.5
    assert nrmse(np.load("out.npy", "r")[::47, ::47, ::47], expected) < 1e-3


@pytest.mark.parametrize("is_killed", [False, True])
def test_mpi_ranks_make_each_output_once(is_killed):
    Path("in").mkdir()
    kspace, count = random_array((8, 200, 200)), 90
    for number in range(count):
        np.save(f"in/{number}.npy", kspace[: 1 + number % 8])
    command = ["mpirun.mpich", "-n", "3", PROGRAM, *"batch in out --axes coil,y,x --method rss --device cpu".split()]
    if is_killed:
        job = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not any(Path("out").glob("*.npy")):
            assert job.poll() is None
            time.sleep(0.001)
        kill_ranks()
        job.wait()
    before = {path: path.stat().st_mtime_ns for path in Path("out").glob("*.npy")}
    assert (0 < len(before) < count) == is_killed
    summaries = [line.split() for line in run(*command).splitlines()]
    assert len(summaries) == 3 and sum(int(words[3]) for words in summaries) == count - len(before)
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(f"{number}.npy" for number in range(count))
    assert all(path.stat().st_mtime_ns == written for path, written in before.items())
    expected = [rss(kspace[: 1 + coils].astype(complex)) for coils in range(8)]
    assert max(nrmse(np.load(f"out/{number}.npy"), expected[number % 8]) for number in range(count)) < 1e-6
    assert "0 done" in larmor("batch in out --axes coil,y,x")


def kill_ranks():
    """Those in this test's folder. Each leads a process group of its own, so killing the launcher's would miss them."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").readlink() == Path(PROGRAM) and (process / "cwd").readlink() == Path.cwd():
                os.kill(int(process.name), signal.SIGKILL)
        except OSError:
            continue
