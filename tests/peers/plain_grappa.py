"""A textbook GRAPPA in double precision, and the best that it does with a grid of windows and Tikhonov weights.

K-space has any number of axes of space, and then the coils. A window has an odd length on each axis of space.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tools import Array, nrmse

Window = tuple[int, ...]


def rss(kspace: Array) -> Array:
    axes = tuple(range(kspace.ndim - 1))
    images = np.fft.fftshift(np.fft.ifftn(np.fft.ifftshift(kspace, axes), axes=axes, norm="ortho"), axes)
    return np.asarray(np.linalg.norm(images, axis=-1))


def padded(array: Array, window: Window) -> Array:
    return np.pad(array, [(side // 2, side // 2) for side in window] + [(0, 0)] * (array.ndim - len(window)))


def patches(array: Array, window: Window) -> Array:
    """A view of the window at each place where it fits, as places, then the window, then any coils."""
    view = sliding_window_view(array, window, tuple(range(len(window))))
    return np.moveaxis(view, len(window), -1) if array.ndim > len(window) else view


def filled(kspace: Array, usable: Array, calibration: Array, window: Window, weights: Sequence[float]) -> list[Array]:
    """`kspace` filled with each of the `weights`, which are scaled as pygrappa's `lamda` is.

    `usable` marks the sources, and reaches half a window beyond the matrix. Each arrangement of them gets its own kernel.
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


def errors(
    full: Array, steps: tuple[int, int], shift: int, block: tuple[slice, ...], windows: Sequence[Window]
) -> Iterator[float]:
    """The NRMSE of the image for each window and each weight, if `full` has a lattice and a reference `block`."""
    kspace, expected = undersampled(full, steps, shift, block), rss(full)
    for window in windows:
        usable = lattice(padded(full[..., 0], window).shape, steps, shift)
        for result in filled(kspace, usable, full[block], window, list(10.0 ** np.arange(-7, 1))):
            yield nrmse(rss(result), expected)


def undersampled(full: Array, steps: tuple[int, int], shift: int, block: tuple[slice, ...]) -> Array:
    mask = lattice(full.shape[:-1], steps, shift).copy()
    mask[block] = True
    return np.asarray(full * mask[..., None])
