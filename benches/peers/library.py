"""The work of benches/report/library.rs, and its warp, for NumPy with SciPy or for CuPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

Work = Callable[[], Any]

SIGMA = 2.0
WARP_SIDE = 512


@dataclass(frozen=True)
class Sizes:
    vector_len: int = 1 << 24
    image_side: int = 4096
    warped_images: int = 16
    matrices: int = 65_536


def sizes_for(mebibytes: int) -> Sizes:
    """The sizes that the report's `--mib` gives."""
    return Sizes(mebibytes << 18, 512 * math.isqrt(mebibytes), max(1, mebibytes // 2), 64 * mebibytes)


@dataclass(frozen=True)
class Library:
    """`numpy` and `scipy.ndimage`, or their namesakes in CuPy."""

    xp: Any
    ndimage: Any

    def normal(self, *shape: int) -> Any:
        return self.xp.random.default_rng(1).standard_normal(shape, dtype=self.xp.float32)

    def complex_normal(self, *shape: int) -> Any:
        return self.normal(*shape, 2).view(self.xp.complex64).reshape(shape)


def of_vector(function: str, sizes: Sizes, library: Library) -> Work:
    return partial(getattr(library.xp, function), library.normal(sizes.vector_len))


def histogram(sizes: Sizes, library: Library) -> Work:
    return partial(library.xp.histogram, library.normal(sizes.vector_len), 256, (-4.0, 4.0))


def gaussian(sizes: Sizes, library: Library) -> Work:
    return partial(library.ndimage.gaussian_filter, library.normal(sizes.image_side, sizes.image_side), SIGMA)


def convolution(sizes: Sizes, library: Library) -> Work:
    return partial(library.ndimage.convolve, library.normal(sizes.image_side, sizes.image_side), library.normal(5, 5))


def warp(sizes: Sizes, library: Library) -> Work:
    """One call for each image, since `map_coordinates` has no batch."""
    xp = library.xp
    images = library.complex_normal(sizes.warped_images, WARP_SIDE, WARP_SIDE)
    rows, columns = xp.indices((WARP_SIDE, WARP_SIDE), xp.float32)
    places = xp.stack([rows + 4 * xp.sin(columns / 40), columns + 4 * xp.sin(rows / 40)])
    return lambda: [library.ndimage.map_coordinates(image, places, order=1, mode="nearest") for image in images]


def small_matrices(type_name: str, sizes: Sizes, library: Library) -> Any:
    draw = library.complex_normal if type_name == "c32" else library.normal
    return draw(sizes.matrices, 8, 8)


def svd(type_name: str, sizes: Sizes, library: Library) -> Work:
    return partial(library.xp.linalg.svd, small_matrices(type_name, sizes, library), full_matrices=False)


def eigh(type_name: str, sizes: Sizes, library: Library) -> Work:
    matrices = small_matrices(type_name, sizes, library)
    return partial(library.xp.linalg.eigh, matrices + matrices.swapaxes(1, 2).conj())


# Each makes its own data, and returns the work that is timed.
CASES: dict[str, Callable[[Sizes, Library], Work]] = {
    "vector exp": partial(of_vector, "exp"),
    "vector sin": partial(of_vector, "sin"),
    "vector tanh": partial(of_vector, "tanh"),
    "vector sort": partial(of_vector, "sort"),
    "vector cumulative sum": partial(of_vector, "cumsum"),
    "vector histogram": histogram,
    "filter Gaussian": gaussian,
    "filter 5x5": convolution,
    "warp": warp,
    "matrices svd f32": partial(svd, "f32"),
    "matrices svd c32": partial(svd, "c32"),
    "matrices eigh f32": partial(eigh, "f32"),
    "matrices eigh c32": partial(eigh, "c32"),
}
