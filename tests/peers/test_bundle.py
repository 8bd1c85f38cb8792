"""The bundle's `./run` with mock programs and NumPy for the peers, and the algorithms that the peers are timed on."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches/peers"
sys.path.insert(0, str(PEERS))

import iterative  # noqa: E402
import library  # noqa: E402
import sides  # noqa: E402

SEES_GPU = "echo 'gpu:0  Mock card'; echo 'auto picks gpu:0'"
SEES_SOFTWARE = "echo 'gpu:0  llvmpipe'; echo 'auto picks cpu'"
SEES_NOTHING = "echo 'auto picks cpu'; [ -z \"$VK_LOADER_DEBUG\" ] || echo 'ERROR: Found no drivers' >&2"
REPORT = r"printf '# Mock card\nSENSE\t0.000002\n# a kernel\t0.5\ndispatch one\t0.000001234\n'"

# peer.py imports this as `cupy` or `torch`. It also shrinks the work, and causes the faults that a test asks for.
STAND_IN = """
import contextlib, os, signal, time
from types import SimpleNamespace as Namespace
import __main__ as peer, iterative, library
import numpy as np
from numpy import clip, complex64, conj, copyto, fft, float32, linalg, roll, zeros_like
from numpy import cumsum, exp, histogram, indices, sin, sort, tanh

__version__ = "0"
peer.TIMED_SECONDS = 0
peer.LAUNCHES = 1
peer.COIL_IMAGES = (2, 4, 4)
peer.Peer.batch = lambda self, mebibytes, lengths: self.random((2, *(min(4, length) for length in lengths)))
library.sizes_for = lambda mebibytes: library.Sizes(100, 20, 1, 3)
library.WARP_SIDE = 8
iterative.ITERATIONS = 2
iterative.WAVELET_LEVELS = 1
for name, workload in iterative.WORKLOADS.items():
    iterative.WORKLOADS[name] = iterative.Workload(workload.solver, (2, 4, 4), (3, 2, 4, 4), (4,), (4,))

def accident(*arguments):
    exec(os.environ["ACCIDENT"])

if "ACCIDENT" in os.environ:
    iterative.WORKLOADS["cine"] = iterative.Workload(accident, (4,), (2, 4, 4), (4,), (4,))

if "NAN" in os.environ:
    iterative.L2_WEIGHT = np.nan

erased = []

class Tensor(np.ndarray):
    def copy_(self, source): self[...] = source
    def set(self, source): self[...] = source
    def get(self, out): out[...] = self
    def cpu(self): return self.copy()
    def zero_(self):
        erased.append((self, self.copy()))
        self[...] = 0

def replay():
    while erased and "EMPTY_GRAPH" not in os.environ:
        np.copyto(*erased.pop())

def stack(arrays, axis=0):
    return np.stack(arrays, axis).view(Tensor)

def uniform(shape, dtype):
    return np.random.random(shape).astype(dtype).view(Tensor)

def rand(shape, dtype, device):
    return uniform((*shape, 2), float32).view(dtype)[..., 0]

asnumpy = np.array
random = Namespace(random=uniform, default_rng=np.random.default_rng)
cuda = Namespace(
    runtime=Namespace(deviceSynchronize=lambda: None, getDeviceProperties=lambda index: {"name": b"NumPy"}),
    get_device_name=lambda index: "NumPy",
    synchronize=lambda: None,
    current_stream=lambda: None,
    Stream=lambda: Namespace(wait_stream=lambda stream: None),
    stream=contextlib.nullcontext,
    CUDAGraph=lambda: Namespace(replay=replay),
    graph=lambda graph, stream: contextlib.nullcontext(),
)
"""


class Bundle:
    """A bundle in the current folder, on a host that has a card but neither peer."""

    def __init__(self):
        for folder in ("bundle/bin", "bundle/lib", "host", "driver"):
            Path(folder).mkdir(parents=True)
        carried = re.search(r'^scripts="(.*)"', (ROOT / "scripts/bundle.sh").read_text(), re.MULTILINE)
        for script in carried[1].split():
            shutil.copy(PEERS / script, "bundle")
        shutil.copy(ROOT / "scripts/bundle-run.sh", "bundle/run")
        for name in ("libm.so.6", "libabsent.so.1"):
            Path(f"bundle/lib/{name}.gz").write_bytes(gzip.compress(b"carried"))

        self.program("larmor", SEES_GPU)
        self.program("report", REPORT)
        self.program("tests", "true")
        executable("host/nvidia-smi", "echo 'Mock SMI'")
        executable("host/python3", f'exec "{sys.executable}" "$@"')
        for name in ("cupy", "torch"):
            write(f"host/{name}.py", "raise ImportError('not installed')")

    def program(self, name, script):
        executable(f"bundle/bin/{name}", f'echo {name} "$@" >>"{Path.cwd()}/calls"\n{script}')

    def install(self, name):
        write(f"host/{name}.py", STAND_IN)
        write("host/cupyx/scipy/ndimage.py", "from scipy.ndimage import *")

    def run(self, *arguments, **variables):
        environment = {
            "PATH": f"{Path.cwd()}/host:/usr/bin:/bin",
            "PYTHONPATH": f"{Path.cwd()}/host",
            "OPENBLAS_NUM_THREADS": "1",
            "LARMOR_DRIVER_ROOTS": f"{Path.cwd()}/driver",
            "LARMOR_RESULTS": "results",
            **variables,
        }
        return subprocess.run(["bundle/run", *arguments], env=environment, capture_output=True, text=True, timeout=60)

    def calls(self):
        return Path("calls").read_text().splitlines()

    def column(self, heading):
        """The cells of the first table that are not empty."""
        first = re.search(r"(^\|.*\n)+", Path("results/tables.md").read_text(), re.MULTILINE)[0]
        headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in first.splitlines())
        index = headings.index(heading)
        return {row[0]: row[index] for row in rows if row[index]}


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def executable(name, script):
    write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.fixture
def bundle():
    if sys.platform != "linux":
        pytest.skip("the bundle is for Linux")
    return Bundle()


def test_a_whole_run_has_every_column_and_tests_last(bundle):
    bundle.install("cupy")
    bundle.install("torch")
    done = bundle.run("gpu", "1")
    assert done.returncode == 0, done.stdout
    assert "incomplete" not in done.stdout
    assert Path("results/log.txt").read_text() == done.stdout
    assert "# a kernel\t0.5" in done.stdout

    assert bundle.column("larmor") == {"SENSE": "0.00200", "dispatch one": "0.00123"}
    assert list(bundle.column("PyTorch graph")) == list(iterative.WORKLOADS)
    assert {"SENSE 16 slices", "fft 320x320", "rfft 320x320", "direct", "download"} < bundle.column("CuPy").keys()
    assert library.CASES.keys() < bundle.column("CuPy").keys()
    sense = {heading: float(bundle.column(heading)["SENSE"]) for heading in ("CuPy", "PyTorch", "PyTorch graph")}
    eager = float(bundle.column("speed-up, eager")["SENSE"])
    graph = float(bundle.column("speed-up, graph")["SENSE"])
    assert eager == pytest.approx(min(sense["CuPy"], sense["PyTorch"]) / 0.002, rel=0.01)
    assert graph == pytest.approx(sense["PyTorch graph"] / 0.002, rel=0.01, abs=0.01)

    _, first, kernel_times, unchecked, *sweeps, last = bundle.calls()
    assert first == "report gpu --mib 1"
    assert kernel_times == f"{first} --kernel-times --only SENSE --only wavelet --only cine --only radial"
    assert unchecked == f"{first} --unchecked"
    assert f"{first} --only fft --fft-lines 8" in sweeps
    assert last == "tests --quiet"
    assert done.stdout.index("[CuPy]") < done.stdout.index("[larmor, kernel times]")


@pytest.mark.parametrize("devices", [SEES_NOTHING, SEES_SOFTWARE, "kill -KILL $$"])
def test_the_peers_are_timed_when_vulkan_misses_the_card(bundle, devices):
    bundle.program("larmor", devices)
    bundle.install("cupy")
    done = bundle.run("gpu", "1")
    assert done.returncode == 1
    assert "Mock SMI" in done.stdout
    assert ("Found no drivers" in done.stdout) == (devices == SEES_NOTHING)
    assert "| SENSE |" in done.stdout
    assert "SENSE" in bundle.column("CuPy")
    assert set(bundle.calls()) == {"larmor devices"}


def test_a_host_without_a_card_tries_small_arrays_in_software(bundle):
    bundle.program("larmor", SEES_SOFTWARE)
    executable("host/nvidia-smi", "false")
    assert bundle.run().returncode == 0
    assert "report gpu --mib 8" in bundle.calls()


def test_a_mounted_driver_is_found_and_only_missing_libraries_are_supplied(bundle):
    write("driver/share/vulkan/icd.d/nvidia_icd.json", "broken")
    write("driver/etc/vulkan/icd.d/nvidia_icd.json", "sound")
    write("driver/share/glvnd/egl_vendor.d/10_nvidia.json", "vendor")
    bundle.program("larmor", f'if grep -qs sound "$VK_DRIVER_FILES"; then {SEES_GPU}; else {SEES_NOTHING}; fi')
    bundle.program(
        "tests", 'echo has $(cat "$VK_DRIVER_FILES" "$__EGL_VENDOR_LIBRARY_FILENAMES"; ls $LD_LIBRARY_PATH).'
    )
    done = bundle.run()
    assert done.returncode == 0
    assert f"Vulkan driver: {Path.cwd()}/driver/etc/vulkan/icd.d/nvidia_icd.json" in done.stdout
    assert "has soundvendorlibabsent.so.1." in done.stdout


def test_a_driver_without_a_manifest_gets_one(bundle):
    for name in ("libGLX_nvidia.so.0", "libEGL_nvidia.so.0", "libnvidia-glsi.so.1", "libc.so.6"):
        write(f"driver/lib64/{name}", "")
    # As on a host without X11, where only the second library loads.
    bundle.program("larmor", f'if grep -qs libEGL_ "$VK_DRIVER_FILES"; then {SEES_GPU}; else {SEES_NOTHING}; fi')
    bundle.program("tests", 'python3 -m json.tool "$__EGL_VENDOR_LIBRARY_FILENAMES" && ls $LD_LIBRARY_PATH')
    done = bundle.run()
    assert done.returncode == 0
    assert re.search(r"No GPU with \S+libGLX_nvidia", done.stdout)
    assert "libnvidia-glsi.so.1" in done.stdout
    assert "libc.so.6" not in done.stdout


def test_a_crash_of_larmor_loses_only_its_own_row(bundle):
    crash = r"printf 'fft 8\t0.001\nfft 9\t0.2'; kill -KILL $$"
    bundle.program("report", rf"echo '# Mock'; case $* in *'only cine') printf 'cine\t0.003\n' ;; *) {crash} ;; esac")
    done = bundle.run()
    assert done.returncode == 1
    assert bundle.column("larmor") == {"fft 8": "1.00", "cine": "3.00"}
    assert "larmor is incomplete: killed by signal 9" in done.stdout
    assert bundle.calls()[-1] == "tests --quiet"


def test_a_hang_of_larmor_or_the_tests_ends_in_time(bundle):
    bundle.program("report", f'{REPORT}; [ "$*" != "gpu --mib 1024" ] || exec sleep 100')
    bundle.program("tests", "exec sleep 100")
    done = bundle.run(LARMOR_SECONDS="4")
    assert done.returncode == 1
    assert "larmor is incomplete: stopped after" in done.stdout
    assert "SENSE" in bundle.column("larmor")
    assert done.stdout.endswith("FAILED: larmor's timings and the tests\n")


def test_failed_tests_fail_the_run(bundle):
    bundle.program("tests", "false")
    done = bundle.run()
    assert done.returncode == 1
    assert done.stdout.endswith("FAILED: the tests\n")


@pytest.mark.parametrize("accident", ["raise MemoryError", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_failing_case_of_a_peer_loses_no_other(bundle, accident):
    bundle.install("cupy")
    done = bundle.run("gpu", "1", ACCIDENT=accident)
    assert done.returncode == 0
    assert "cine" not in bundle.column("CuPy")
    assert {"wavelet", "radial", "matmul c32 128"} < bundle.column("CuPy").keys()


def run_peer(monkeypatch, *arguments):
    write("torch.py", STAND_IN)
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    return sides.run("peer", [sys.executable, "-B", str(PEERS / "peer.py"), *arguments], 30)


def test_a_peer_ends_itself_when_a_case_hangs(monkeypatch):
    monkeypatch.setenv("ACCIDENT", "time.sleep(100)")
    outcome = run_peer(monkeypatch, "pytorch", "1", "0.5", "SENSE", "cine")
    assert list(outcome.seconds) == ["SENSE"]
    assert outcome.failure == "ended with status 1"


@pytest.mark.parametrize("fault", ["EMPTY_GRAPH", "NAN"])
def test_a_wrong_replay_has_no_figure(monkeypatch, capsys, fault):
    monkeypatch.setenv(fault, "1")
    outcome = run_peer(monkeypatch, "pytorch-graph", "1", "30", "SENSE")
    assert outcome.seconds == {}
    assert "SENSE failed: ArithmeticError: the replay differs" in capsys.readouterr().out


@pytest.fixture
def random():
    generator = np.random.default_rng(1)
    return lambda shape: generator.random((*shape, 2), np.float32).view(np.complex64)[..., 0]


def normal_matrix(maps, weights):
    """Of one slice, from the matrix of the DFT. `weights` cover the padded image."""
    rows = np.fft.fft(np.eye(weights.shape[0]), norm="ortho")[:, : maps.shape[1]]
    columns = np.fft.fft(np.eye(weights.shape[1]), norm="ortho")[:, : maps.shape[2]]
    encodings = [np.kron(rows, columns) * coil.ravel() for coil in maps]
    return sum(encoding.conj().T @ (weights.reshape(-1, 1) * encoding) for encoding in encodings)


@pytest.mark.parametrize("lengths", [(6,), (8, 12)])
def test_conjugate_gradients_solve_each_slice(random, lengths):
    maps = random((3, 2, 4, 6)).astype(complex)
    weights = random(lengths).real.astype(float)
    target = random((2, 4, 6)).astype(complex)
    result = iterative.conjugate_gradients(np, iterative.sense_normal(np, maps, weights, lengths), target)

    grid = weights if len(lengths) == 2 else np.tile(weights, (4, 1))
    for index in range(2):
        matrix = normal_matrix(maps[:, index], grid) + 0.001 * np.eye(24)
        np.testing.assert_allclose(result[index].ravel(), np.linalg.solve(matrix, target[index].ravel()), rtol=1e-6)


def test_each_slice_has_its_own_step_length(random, monkeypatch):
    monkeypatch.setattr(iterative, "ITERATIONS", 1)
    gains = np.array([1, 5]).reshape(2, 1, 1)
    target = random((2, 4, 4))
    result = iterative.conjugate_gradients(np, lambda x: gains * x, target)
    np.testing.assert_allclose(result, target / (gains + 0.001), rtol=1e-5)


def daubechies_matrix(length):
    """One level, with the low band first."""
    root = np.sqrt(3)
    low = np.array([1 + root, 3 + root, 3 - root, 1 - root]) / np.sqrt(32)
    high = low[::-1] * [1, -1, 1, -1]
    padded = [np.pad(taps, (0, length - 4)) for taps in (low, high)]
    return np.array([np.roll(taps, shift) for taps in padded for shift in range(0, length, 2)])


def shrunk_by_matrices(image, levels):
    rows, columns = (daubechies_matrix(length) for length in image.shape)
    bands = rows @ image @ columns.T
    shrunk = np.exp(1j * np.angle(bands)) * np.maximum(abs(bands) - 0.002, 0)
    if levels > 1:
        coarse = np.s_[: len(rows) // 2, : len(columns) // 2]
        shrunk[coarse] = shrunk_by_matrices(bands[coarse], levels - 1)
    return rows.T @ shrunk @ columns


def test_wavelet_shrinkage_matches_the_matrices(random):
    # About half of the coefficients are below the threshold.
    images = 0.005 * random((2, 16, 32))
    expected = [shrunk_by_matrices(image, 3) for image in images]
    np.testing.assert_allclose(iterative.shrink_wavelet(np, images, 3), expected, atol=1e-8)


def test_fista_with_full_sampling_is_one_shifted_shrinkage(random, monkeypatch):
    monkeypatch.setattr(iterative, "WAVELET_LEVELS", 2)
    image = 0.005 * random((16, 16))
    last_shift = np.array([49, 24])
    expected = np.roll(shrunk_by_matrices(np.roll(image, last_shift, (0, 1)), 2), -last_shift, (0, 1))
    np.testing.assert_allclose(iterative.fista(np, lambda x: x, image), expected, atol=1e-8)


def test_total_variation_lowers_a_step_by_its_known_amount():
    # Each plateau of four frames has two edges, and so moves by 2 / 4 of the weight.
    step = np.repeat([1.0, -1.0], 4).reshape(8, 1, 1) * 1j
    result = iterative.primal_dual(np, lambda x: x, step)
    np.testing.assert_allclose(result, step * (1 - 0.005 / 2), atol=1e-4)


@pytest.mark.parametrize("name", iterative.WORKLOADS)
def test_the_timed_workloads_stay_finite_in_single_precision(random, monkeypatch, name):
    monkeypatch.setattr(iterative, "WAVELET_LEVELS", 1)
    workload = iterative.WORKLOADS[name]
    shapes = {field: getattr(workload, field) for field in ("image", "maps", "weights", "fft_lengths")}
    smaller = {field: tuple(n // 16 if n > 100 else min(n, 4) for n in shape) for field, shape in shapes.items()}
    result = iterative.prepare(np, random, replace(workload, **smaller))()
    assert result.shape == smaller["image"]
    assert result.dtype == np.complex64
    assert np.isfinite(result).all()
