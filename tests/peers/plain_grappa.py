"""A textbook GRAPPA in double precision, and the best that it does with a grid of windows and Tikhonov weights.

K-space has any number of axes of space, and then the coils. A window has an odd length on each axis of space.
"""

from collections.abc import Sequence

import numpy as np
from full_scans import rss
from numpy.lib.stride_tricks import sliding_window_view
from tools import Array, nrmse

Window = tuple[int, ...]
WEIGHTS = [1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]


def padded(array: Array, window: Window) -> Array:
    return np.pad(array, [(side // 2, side // 2) for side in window] + [(0, 0)] * (array.ndim - len(window)))


def patches(array: Array, window: Window) -> Array:
    """A view of the window at each place where it fits, as places, then the window, then any coils."""
    view = sliding_window_view(array, window, tuple(range(len(window))))
    return np.moveaxis(view, len(window), -1) if array.ndim > len(window) else view


def filled(kspace: Array, usable: Array, calibration: Array, window: Window, weights: Sequence[float]) -> list[Array]:
    """`kspace` filled with each of the `weights`, which are scaled as pygrappa's `lamda` is.

    `usable` marks the sources, and reaches half a window beyond the matrix. Each arrangement of them has a kernel.
    """
    kspace = kspace.astype(complex)
    coils, middle = kspace.shape[-1], int(np.prod(window)) // 2
    examples = patches(calibration.astype(complex), window).reshape(-1, 2 * middle + 1, coils)
    skipped = np.argwhere(~kspace.any(-1))
    arrangements = patches(usable, window)[*skipped.T].reshape(len(skipped), -1)
    _, firsts, numbers = np.unique(np.packbits(arrangements, 1), axis=0, return_index=True, return_inverse=True)
    offsets, around = np.argwhere(np.ones(window)), padded(kspace, window)

    results = [kspace.copy() for _ in weights]
    for number, present in enumerate(arrangements[firsts]):
        if not present.any():
            continue
        sources = examples[:, present].reshape(len(examples), -1)
        gram, cross = sources.conj().T @ sources, sources.conj().T @ examples[:, middle]
        places = skipped[numbers.ravel() == number]
        rows = around[*np.moveaxis(places[:, None] + offsets[present], -1, 0)].reshape(len(places), -1)
        for weight, result in zip(weights, results, strict=True):
            tikhonov = weight * np.linalg.norm(gram) / len(gram) * np.eye(len(gram))
            result[*places.T] = rows @ np.linalg.solve(gram + tikhonov, cross)
    return results


def lattice(shape: Sequence[int], steps: tuple[int, int], shift: int) -> Array:
    """The lines through the centre of the last two axes, which move on by `shift` along the last with each step."""
    u, v = np.meshgrid(*(np.arange(side) - side // 2 for side in shape[-2:]), indexing="ij")
    return np.broadcast_to((u % steps[0] == 0) & ((v - shift * (u // steps[0])) % steps[1] == 0), shape)


def least_error(
    kspace: Array, calibration: Array, steps: tuple[int, int], shift: int, windows: Sequence[Window], truth: Array
) -> float:
    """The NRMSE of the image of `kspace`, which is sampled on a lattice, with the best window and the best weight."""
    errors = []
    for window in windows:
        usable = lattice(padded(kspace[..., 0], window).shape, steps, shift)
        for result in filled(kspace, usable, calibration, window, WEIGHTS):
            errors.append(nrmse(rss(result), truth))
    return min(errors)
