"""The iterative workloads in any NumPy-like library, on random data: 50 iterations, as larmor does them."""

from collections.abc import Callable, Iterator
from typing import Any

ITERATIONS = 50
LOW = [0.48296291, 0.8365163, 0.22414387, -0.12940952]
HIGH = [LOW[3], -LOW[2], LOW[1], -LOW[0]]
Operator = Callable[[Any], Any]


def conjugate_gradients(normal: Operator, target: Any) -> Any:
    x, residual, direction, size = 0 * target, target, target, (target.conj() * target).real.sum()
    for _ in range(ITERATIONS):
        product = normal(direction) + 0.001 * direction
        step = size / (direction.conj() * product).real.sum()
        x, residual, before = x + step * direction, residual - step * product, size
        size = (residual.conj() * residual).real.sum()
        direction = residual + size / before * direction
    return x


def shrunk(np: Any, x: Any, levels: int) -> Any:
    """The soft threshold of Daubechies' wavelet. Each level halves the first axis, and passes on its transpose."""
    if levels == 0:
        return x * (1 - 0.002 / np.clip(abs(x), 0.002, None))
    rolled = [np.roll(x, -tap, 0)[::2] for tap in range(4)]
    low, high = (sum((taps[tap] * rolled[tap] for tap in (1, 2, 3)), taps[0] * rolled[0]) for taps in (LOW, HIGH))
    low, high = shrunk(np, low.T, levels - 1).T, shrunk(np, high.T, 1 - levels % 2).T
    halves = [sum(np.roll(LOW[tap] * low + HIGH[tap] * high, tap // 2, 0) for tap in (odd, odd + 2)) for odd in (0, 1)]
    return np.stack(halves, 1).reshape(x.shape)


def fista(np: Any, normal: Operator, target: Any) -> Any:
    x = ahead = 0 * target
    for count in range(ITERATIONS):
        moved = np.roll(ahead - normal(ahead) + target, (count, count // 2), (0, 1))
        before, x = x, np.roll(shrunk(np, moved, 10), (-count, -(count // 2)), (0, 1))
        ahead = x + min(0.9, count / (count + 3)) * (x - before)
    return x


def primal_dual(np: Any, normal: Operator, target: Any) -> Any:
    x = scout = dual = pull = 0 * target
    for count in range(ITERATIONS):
        share = max(0.05, 2 / (count + 2))
        descended = scout - (normal((1 - share) * x + share * scout) - target) / share
        for step in (1.1, 3.0):
            scout = descended - pull / share
            dual = dual + step * share / 4 * (scout - np.roll(scout, 1, 0))
            dual = dual * (0.005 / np.clip(abs(dual), 0.005, None))
            pull = dual - np.roll(dual, -1, 0)
        scout = descended - pull / share
        x = (1 - share) * x + share * scout
    return x


def cases(np: Any, random: Callable[[tuple[int, ...]], Any]) -> Iterator[tuple[str, Callable[[], object]]]:
    """Their set-up is left out, which larmor's times include."""

    def sense(maps: Any, weights: Any, lengths: tuple[int, ...]) -> Operator:
        axes, (rows, columns) = tuple(range(-len(lengths), 0)), maps.shape[-2:]

        def normal(x: Any) -> Any:
            filtered = np.fft.ifftn(weights * np.fft.fftn(maps * x, lengths, axes), lengths, axes)
            return (maps.conj() * filtered[..., :rows, :columns]).sum(0)

        return normal

    lines, image = sense(random((16, 320, 320)) / 6, abs(random((320,))) / 2, (320,)), random((320, 320))
    yield "SENSE", lambda: conjugate_gradients(lines, image)
    yield "wavelet", lambda: fista(np, lines, image)
    frames, series = sense(random((8, 1, 160, 160)) / 4, abs(random((20, 1, 160))) / 2, (160,)), random((20, 160, 160))
    yield "cine", lambda: primal_dual(np, frames, series)
    toeplitz, small = sense(random((8, 256, 256)) / 4, abs(random((512, 512))), (512, 512)), random((256, 256))
    yield "radial", lambda: conjugate_gradients(toeplitz, small)
