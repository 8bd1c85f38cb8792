"""Times larmor on a GPU beside CuPy and PyTorch, where they are installed. Needs only Python itself otherwise."""

import importlib
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import iterative
from common import FFTS, Seconds, fft_name, larmor_seconds, median_seconds, print_table

LAUNCHES = 4
# For the work whose names start with each key, the options that are tried in place of the defaults.
SWEEPS = {
    "expression": ["--expression-threads 64", "--expression-threads 128"],
    "fft": ["--fft-threads 64", "--fft-threads 256", "--fft-threads 512", "--fft-lines 8", "--fft-lines 32"],
    "cine": ["--fft-threads 64", "--fft-threads 256", "--fft-lines 8"],
}


@dataclass
class Peer:
    """A NumPy-like library on the GPU."""

    module: Any
    random: Callable[[tuple[int, ...]], Any]
    synchronize: Callable[[], object]
    copy: Callable[[Any, Any], object]
    upload: Callable[[Any, Any], object]
    download: Callable[[Any, Any], object]
    to_host: Callable[[Any], Any]


def cupy() -> Peer:
    cp = importlib.import_module("cupy")
    cp.zeros(1)
    return Peer(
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
    torch.zeros(1, device="cuda")
    return Peer(
        module=torch,
        random=lambda shape: torch.rand(shape, dtype=torch.complex64, device="cuda"),
        synchronize=torch.cuda.synchronize,
        copy=torch.Tensor.copy_,
        upload=torch.Tensor.copy_,
        download=torch.Tensor.copy_,
        to_host=torch.Tensor.cpu,
    )


def cases(peer: Peer, mebibytes: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """The work of benches/report.rs. Each must be run before the next is taken."""
    fft = peer.module.fft

    def data(*lengths: int) -> Any:
        return peer.random((max(1, (mebibytes << 20) // (8 * math.prod(lengths))), *lengths))

    for _, lengths in FFTS:
        x, axes = data(*lengths), tuple(range(1, len(lengths) + 1))
        yield fft_name(lengths), lambda: fft.fftn(x, None, axes)  # noqa: B023
    a, b, c = (data(16, 256 * 256) for _ in range(3))
    yield "expression a*conj(b)+c", lambda: a * b.conj() + c
    yield "expression sum(a*conj(b)+c)", lambda: (a * b.conj() + c).sum(1)
    yield "expression copy", lambda: peer.copy(c, a)
    side = 128 * math.isqrt(mebibytes)
    matrix = peer.random((side, side))
    real = matrix.real + 0
    yield f"matmul f32 {side}", lambda: real @ real
    yield f"matmul c32 {side}", lambda: matrix @ matrix
    kspace = data(16, 256, 256)
    maps, space = kspace[0].conj(), (2, 3)
    yield (
        "direct",
        lambda: (fft.fftshift(fft.ifftn(fft.ifftshift(kspace, space), None, space, "ortho"), space) * maps).sum(1),
    )
    yield from iterative.cases(peer.module, peer.random)
    host = peer.to_host(a)
    yield "upload", lambda: peer.upload(a, host)
    yield "download", lambda: peer.download(host, a)


def measure(peer: Peer, mebibytes: int) -> Seconds:
    def seconds(work: Callable[[], object]) -> float:
        def launch_and_wait() -> None:
            for _ in range(LAUNCHES):
                work()
            peer.synchronize()

        return median_seconds(launch_and_wait) / LAUNCHES

    return {name: seconds(work) for name, work in cases(peer, mebibytes)}


def main() -> None:
    report, device, mebibytes = sys.argv[1:]
    command = [report, device, "--mib", mebibytes]
    name, checked = larmor_seconds(command)
    ours = {"larmor": checked, "larmor, unchecked": larmor_seconds([*command, "--unchecked"])[1]}
    peers = {}
    for label, open_peer in [("CuPy", cupy), ("PyTorch", pytorch)]:
        try:
            peers[label] = measure(open_peer(), int(mebibytes))
        except Exception as error:  # Each library has its own errors for a missing card or driver.
            print(f"{label} is left out: {type(error).__name__}: {error}")
    print(f"\n{name}, {mebibytes} MiB an array, milliseconds\n")
    print_table(ours, peers)
    print("\nThe same with other workgroups; the last column is the best of those over the default\n")
    swept: dict[str, Seconds] = {}
    for only, choices in SWEEPS.items():
        for choice in choices:
            swept.setdefault(choice, {}).update(larmor_seconds([*command, "--only", only, *choice.split()])[1])
    print_table({"default": {name: time for name, time in checked.items() if name.split()[0] in SWEEPS}}, swept)


if __name__ == "__main__":
    main()
