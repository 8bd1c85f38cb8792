"""Times one of larmor's peers on a GPU: peer.py cupy|pytorch|pytorch-graph MIB SECONDS_PER_CASE [CASE ...].

It prints what benches/report prints: `# device`, and then `name<TAB>seconds` for each case.
"""

import faulthandler
import importlib
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import iterative
import library
from common import FFTS, fft_name, median_seconds, real_fft_name

Work = Callable[[], Any]

# As in benches/report, several launches go together to hide their latency.
LAUNCHES = 4
TIMED_SECONDS = 0.3
COIL_IMAGES = (16, 256, 256)
# A replay runs the same kernels as the eager work, so it may differ only by the order of a sum.
REPLAY_TOLERANCE = 1e-3


@dataclass
class Peer:
    """A NumPy-like library on the GPU."""

    description: str
    module: Any
    random: iterative.Random
    synchronize: Callable[[], object]
    # Each of these three takes the destination first.
    copy: Callable[[Any, Any], object]
    upload: Callable[[Any, Any], object]
    download: Callable[[Any, Any], object]
    to_host: Callable[[Any], Any]

    def batch(self, mebibytes: int, lengths: tuple[int, ...]) -> Any:
        """As many random arrays of shape `lengths` as fill `mebibytes`."""
        count = (mebibytes << 20) // (8 * math.prod(lengths))
        return self.random((max(1, count), *lengths))


def cupy() -> Peer:
    cp = importlib.import_module("cupy")
    card = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return Peer(
        description=f"CuPy {cp.__version__} on {card}",
        module=cp,
        random=lambda shape: cp.random.random((*shape, 2), cp.float32).view(cp.complex64).reshape(shape),
        synchronize=cp.cuda.runtime.deviceSynchronize,
        copy=cp.copyto,
        upload=lambda device, host: device.set(host),
        download=lambda host, device: device.get(out=host),
        to_host=cp.asnumpy,
    )


def pytorch() -> Peer:
    torch = importlib.import_module("torch")
    return Peer(
        description=f"PyTorch {torch.__version__} on {torch.cuda.get_device_name(0)}",
        module=torch,
        random=lambda shape: torch.rand(shape, dtype=torch.complex64, device="cuda"),
        synchronize=torch.cuda.synchronize,
        copy=torch.Tensor.copy_,
        upload=torch.Tensor.copy_,
        download=torch.Tensor.copy_,
        to_host=torch.Tensor.cpu,
    )


def reconstruction(workload: iterative.Workload, peer: Peer) -> Work:
    return iterative.prepare(peer.module, peer.random, workload)


def fft(mebibytes: int, lengths: tuple[int, ...], peer: Peer) -> Work:
    axes = tuple(range(1, len(lengths) + 1))
    return partial(peer.module.fft.fftn, peer.batch(mebibytes, lengths), None, axes)


def real_fft(mebibytes: int, lengths: tuple[int, ...], peer: Peer) -> Work:
    axes = tuple(range(1, len(lengths) + 1))
    # The sum makes the real parts contiguous.
    return partial(peer.module.fft.rfftn, peer.batch(mebibytes, lengths).real + 0, None, axes)


def copy(mebibytes: int, peer: Peer) -> Work:
    source = peer.batch(mebibytes, COIL_IMAGES)
    return partial(peer.copy, peer.module.zeros_like(source), source)


def expression(mebibytes: int, peer: Peer) -> Work:
    coils, rows, columns = COIL_IMAGES
    a, b, c = (peer.batch(mebibytes, (coils, rows * columns)) for _ in range(3))
    return lambda: a * b.conj() + c


def summed_expression(mebibytes: int, peer: Peer) -> Work:
    terms = expression(mebibytes, peer)
    return lambda: terms().sum(1)


def sum_of_rows(mebibytes: int, peer: Peer) -> Work:
    return partial(peer.batch(mebibytes, (math.prod(COIL_IMAGES[1:]),)).sum, 1)


def norm(mebibytes: int, peer: Peer) -> Work:
    return partial(peer.module.linalg.norm, peer.batch(mebibytes, COIL_IMAGES).ravel())


def real_matmul(side: int, peer: Peer) -> Work:
    # The sum makes the real parts contiguous.
    matrix = peer.random((side, side)).real + 0
    return lambda: matrix @ matrix


def complex_matmul(side: int, peer: Peer) -> Work:
    matrix = peer.random((side, side))
    return lambda: matrix @ matrix


def direct(mebibytes: int, peer: Peer) -> Work:
    transforms = peer.module.fft
    kspace = peer.batch(mebibytes, COIL_IMAGES)
    conjugate_maps = peer.random(COIL_IMAGES)
    axes = (2, 3)

    def combine() -> Any:
        coil_images = transforms.ifftn(transforms.ifftshift(kspace, axes), None, axes, "ortho")
        return (transforms.fftshift(coil_images, axes) * conjugate_maps).sum(1)

    return combine


def upload(mebibytes: int, peer: Peer) -> Work:
    array = peer.batch(mebibytes, COIL_IMAGES)
    return partial(peer.upload, array, peer.to_host(array))


def download(mebibytes: int, peer: Peer) -> Work:
    array = peer.batch(mebibytes, COIL_IMAGES)
    return partial(peer.download, peer.to_host(array), array)


def cases(mebibytes: int) -> dict[str, Callable[[Peer], Work]]:
    """The work of benches/report, the most important first. Each makes its own data, so that it can fail alone."""
    side = 128 * math.isqrt(mebibytes)
    return {
        **{name: partial(reconstruction, workload) for name, workload in iterative.WORKLOADS.items()},
        **{fft_name(lengths): partial(fft, mebibytes, lengths) for _, lengths in FFTS},
        **{real_fft_name(lengths): partial(real_fft, mebibytes, lengths) for _, lengths in FFTS},
        "expression copy": partial(copy, mebibytes),
        "expression a*conj(b)+c": partial(expression, mebibytes),
        "expression sum(a*conj(b)+c)": partial(summed_expression, mebibytes),
        "expression sum of rows": partial(sum_of_rows, mebibytes),
        "expression norm": partial(norm, mebibytes),
        "direct": partial(direct, mebibytes),
        "upload": partial(upload, mebibytes),
        "download": partial(download, mebibytes),
        f"matmul f32 {side}": partial(real_matmul, side),
        f"matmul c32 {side}": partial(complex_matmul, side),
    }


def library_work(name: str, mebibytes: int, peer: Peer) -> Work:
    modules = library.Library(peer.module, importlib.import_module("cupyx.scipy.ndimage"))
    return library.CASES[name](library.sizes_for(mebibytes), modules)


def cupy_cases(mebibytes: int) -> dict[str, Callable[[Peer], Work]]:
    """All of `cases`, and the work for which PyTorch has other functions or none."""
    return cases(mebibytes) | {name: partial(library_work, name, mebibytes) for name in library.CASES}


def eager_seconds(peer: Peer, work: Work) -> float:
    def launch_and_wait() -> None:
        for _ in range(LAUNCHES):
            work()
        peer.synchronize()

    return median_seconds(launch_and_wait, TIMED_SECONDS) / LAUNCHES


def graph_seconds(peer: Peer, work: Work) -> float:
    """The time of `work` replayed as a CUDA graph. Raises if the replay's result is not the eager one.

    For PyTorch only: CuPy does not promise that a graph keeps the temporaries that its memory pool lent to the capture.
    """
    cuda = peer.module.cuda
    expected = work()

    # A capture may not plan an FFT or compile a kernel, so the work first runs on the stream that will be captured.
    stream = cuda.Stream()
    stream.wait_stream(cuda.current_stream())
    with cuda.stream(stream):
        work()
    peer.synchronize()

    graph = cuda.CUDAGraph()
    with cuda.graph(graph, stream=stream):
        result = work()
    seconds = eager_seconds(peer, graph.replay)

    # Checked after many replays, and from zeros, so that neither a graph that drifts nor an empty one passes.
    result.zero_()
    graph.replay()
    error = float(abs(result - expected).max() / abs(expected).max())
    if math.isnan(error) or error > REPLAY_TOLERANCE:
        raise ArithmeticError(f"the replay differs from the eager result by {error:.2g} of its peak")
    return seconds


def main() -> int:
    side, mebibytes, case_seconds, *names = sys.argv[1:]
    open_peer = {"cupy": cupy, "pytorch": pytorch, "pytorch-graph": pytorch}[side]
    measure = graph_seconds if side == "pytorch-graph" else eager_seconds

    # Each library has its own errors for a missing card, a missing driver or a lack of memory.
    try:
        peer = open_peer()
    except Exception as error:
        print(f"left out: {type(error).__name__}: {error}")
        return 1
    print(f"# {peer.description}", flush=True)

    known = (cupy_cases if side == "cupy" else cases)(int(mebibytes))
    status = 0
    for name in names or known:
        # This ends the process even inside a call to the driver, and says where it hung.
        faulthandler.dump_traceback_later(float(case_seconds), exit=True)
        try:
            seconds = measure(peer, known[name](peer))
            print(f"{name}\t{seconds:.9f}", flush=True)
        except Exception as error:
            print(f"# {name} failed: {type(error).__name__}: {error}", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
