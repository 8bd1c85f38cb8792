"""The iterative workloads in any NumPy-like library, on random data: 50 iterations, as larmor does them.

`xp` is NumPy, CuPy or PyTorch. They agree on the order of arguments but not on their names, so none is named.
No value is read back or uploaded, so that each workload can be captured as a CUDA graph.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

Operator = Callable[[Any], Any]
Random = Callable[[tuple[int, ...]], Any]

ITERATIONS = 50
L2_WEIGHT = 0.001
WAVELET_WEIGHT = 0.002
TV_WEIGHT = 0.005
WAVELET_LEVELS = 5
IMAGE_AXES = (-2, -1)
# Daubechies' filters of four taps.
LOW = [0.48296291, 0.8365163, 0.22414387, -0.12940952]
HIGH = [LOW[3], -LOW[2], LOW[1], -LOW[0]]


def dot(a: Any, b: Any) -> Any:
    """The real part of the inner product of each slice, in a shape that broadcasts over the slices."""
    return (a.conj() * b).sum(IMAGE_AXES).real[..., None, None]


def conjugate_gradients(xp: Any, normal: Operator, target: Any) -> Any:
    """Solves `normal(x) + L2_WEIGHT * x = target`, with step lengths of its own for each slice."""
    x = xp.zeros_like(target)
    residual = target
    direction = target
    residual_norm_sq = dot(residual, residual)
    for _ in range(ITERATIONS):
        product = normal(direction) + L2_WEIGHT * direction
        step_length = residual_norm_sq / dot(direction, product)
        x = x + step_length * direction
        residual = residual - step_length * product

        previous_norm_sq = residual_norm_sq
        residual_norm_sq = dot(residual, residual)
        direction = residual + residual_norm_sq / previous_norm_sq * direction
    return x


def split_bands(xp: Any, x: Any) -> tuple[Any, Any]:
    """The low and the high band of the rows of `x`, both transposed, so that the next split takes the other axis."""
    even = x[..., 0::2, :]
    odd = x[..., 1::2, :]
    next_even = xp.roll(even, -1, -2)
    next_odd = xp.roll(odd, -1, -2)
    low = LOW[0] * even + LOW[1] * odd + LOW[2] * next_even + LOW[3] * next_odd
    high = HIGH[0] * even + HIGH[1] * odd + HIGH[2] * next_even + HIGH[3] * next_odd
    return low.swapaxes(-2, -1), high.swapaxes(-2, -1)


def merge_bands(xp: Any, low: Any, high: Any) -> Any:
    """The inverse of `split_bands`."""
    low = low.swapaxes(-2, -1)
    high = high.swapaxes(-2, -1)
    previous_low = xp.roll(low, 1, -2)
    previous_high = xp.roll(high, 1, -2)
    even = LOW[0] * low + HIGH[0] * high + LOW[2] * previous_low + HIGH[2] * previous_high
    odd = LOW[1] * low + HIGH[1] * high + LOW[3] * previous_low + HIGH[3] * previous_high
    return xp.stack((even, odd), -2).reshape((*low.shape[:-2], -1, low.shape[-1]))


def soft_threshold(xp: Any, x: Any) -> Any:
    return x * (1 - WAVELET_WEIGHT / xp.clip(abs(x), WAVELET_WEIGHT, None))


def shrink_wavelet(xp: Any, x: Any, levels: int) -> Any:
    """Soft-thresholds the coefficients of each slice in Daubechies' periodic wavelet."""
    if levels == 0:
        return soft_threshold(xp, x)
    low, high = split_bands(xp, x)
    coarse, low_high = split_bands(xp, low)
    high_low, high_high = split_bands(xp, high)

    low = merge_bands(xp, shrink_wavelet(xp, coarse, levels - 1), soft_threshold(xp, low_high))
    high = merge_bands(xp, soft_threshold(xp, high_low), soft_threshold(xp, high_high))
    return merge_bands(xp, low, high)


def fista(xp: Any, normal: Operator, target: Any) -> Any:
    """Least squares with an l1 penalty on the wavelet, with cycle spinning. `normal` has a norm of at most 1."""
    x = xp.zeros_like(target)
    extrapolated = x
    for count in range(ITERATIONS):
        descended = extrapolated - normal(extrapolated) + target
        shifted = xp.roll(descended, (count, count // 2), IMAGE_AXES)
        shrunk = shrink_wavelet(xp, shifted, WAVELET_LEVELS)

        previous = x
        x = xp.roll(shrunk, (-count, -(count // 2)), IMAGE_AXES)
        momentum = min(0.9, count / (count + 3))
        extrapolated = x + momentum * (x - previous)
    return x


def primal_dual(xp: Any, normal: Operator, target: Any) -> Any:
    """Least squares with periodic total variation along the first axis. `normal` has a norm of at most 1."""
    average = xp.zeros_like(target)
    primal = average
    dual = average
    dual_adjoint = average
    for count in range(ITERATIONS):
        share = max(0.05, 2 / (count + 2))
        gradient = normal((1 - share) * average + share * primal) - target
        descended = primal - gradient / share

        for dual_step in (1.1, 3.0):
            primal = descended - dual_adjoint / share
            dual = dual + dual_step * share / 4 * (primal - xp.roll(primal, 1, 0))
            dual = dual * (TV_WEIGHT / xp.clip(abs(dual), TV_WEIGHT, None))
            dual_adjoint = dual - xp.roll(dual, -1, 0)

        primal = descended - dual_adjoint / share
        average = (1 - share) * average + share * primal
    return average


def sense_normal(xp: Any, maps: Any, weights: Any, lengths: tuple[int, ...]) -> Operator:
    """The normal operator of SENSE. The last axes are padded to `lengths`, transformed and weighted."""
    axes = tuple(range(-len(lengths), 0))
    rows, columns = maps.shape[-2:]
    # Done once here, these spare each iteration two passes over the coil images.
    conjugate_maps = xp.conj(maps) + 0
    scaled_weights = weights / math.prod(lengths)

    def normal(x: Any) -> Any:
        kspace = xp.fft.fftn(maps * x, lengths, axes)
        coil_images = xp.fft.ifftn(scaled_weights * kspace, lengths, axes, "forward")
        return (conjugate_maps * coil_images[..., :rows, :columns]).sum(0)

    return normal


@dataclass(frozen=True)
class Workload:
    solver: Callable[[Any, Operator, Any], Any]
    image: tuple[int, ...]
    # The coils come first.
    maps: tuple[int, ...]
    weights: tuple[int, ...]
    # One length where whole lines are sampled; twice the image for the Toeplitz form of a trajectory.
    fft_lengths: tuple[int, ...]


WORKLOADS = {
    "SENSE": Workload(conjugate_gradients, (320, 320), (16, 320, 320), (320,), (320,)),
    "wavelet": Workload(fista, (320, 320), (16, 320, 320), (320,), (320,)),
    "cine": Workload(primal_dual, (20, 160, 160), (8, 1, 160, 160), (20, 1, 160), (160,)),
    "radial": Workload(conjugate_gradients, (256, 256), (8, 256, 256), (512, 512), (512, 512)),
    "SENSE 16 slices": Workload(conjugate_gradients, (16, 320, 320), (16, 16, 320, 320), (320,), (320,)),
    "wavelet 16 slices": Workload(fista, (16, 320, 320), (16, 16, 320, 320), (320,), (320,)),
}


def prepare(xp: Any, random: Random, workload: Workload) -> Callable[[], Any]:
    """Returns the iterations of `workload`. Its set-up is left out of them, as it is of larmor's row of the same name.

    `random` gives complex numbers with both parts between 0 and 1.
    """
    coils = workload.maps[0]
    # With even maps, conjugate gradients would converge so fast that the residual underflows and the result is NaN.
    brightness = random(workload.maps[1:]).real
    maps = random(workload.maps) * brightness / math.sqrt(2 * coils)
    weights = random(workload.weights).real

    normal = sense_normal(xp, maps, weights, workload.fft_lengths)
    return partial(workload.solver, xp, normal, random(workload.image))
