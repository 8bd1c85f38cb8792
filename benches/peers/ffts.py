"""Times the FFTs of FFTW, ducc0 and MKL. Each writes into an array that it was given, as larmor does."""

import importlib
import platform
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import ducc0
import fftw
import numpy as np
import scipy
from common import FFTS, Seconds, fft_name, median_seconds, real_fft_name
from numpy.typing import NDArray


def transforms(data: NDArray[Any], like_result: NDArray[Any], cores: int) -> dict[str, Callable[[], NDArray[Any]]]:
    """Each library's transform of all axes of the real or complex `data` but the first."""
    axes = tuple(range(1, data.ndim))
    is_complex = np.iscomplexobj(data)
    result = fftw.aligned_like(like_result)
    in_ducc = ducc0.fft.c2c if is_complex else ducc0.fft.r2c
    by_library: dict[str, Callable[[], NDArray[Any]]] = {
        "FFTW": fftw.measured_plan(data, like_result, cores),
        "ducc0": partial(in_ducc, data, axes=axes, out=result, nthreads=cores),
    }
    # MKL exists for no other processor.
    if platform.machine() == "x86_64":
        mkl = importlib.import_module("mkl_fft")
        by_library["MKL"] = partial(mkl.fftn if is_complex else mkl.rfftn, data, axes=axes, out=result)
    return by_library


def times(cores: int) -> dict[str, Seconds]:
    """The times of each library, which are taken once its result has been checked against SciPy's."""
    by_library: defaultdict[str, Seconds] = defaultdict(dict)
    for batch, lengths in FFTS:
        axes = tuple(range(1, len(lengths) + 1))
        pairs = np.random.default_rng(1).random((batch, *lengths, 2), np.float32) - 0.5
        complex_data = pairs.view(np.complex64)[..., 0]
        real_data = complex_data.real.copy()
        cases = [
            (fft_name(lengths), complex_data, scipy.fft.fftn(complex_data, axes=axes)),
            (real_fft_name(lengths), real_data, scipy.fft.rfftn(real_data, axes=axes)),
        ]
        for name, data, expected in cases:
            for library, transform in transforms(data, expected, cores).items():
                np.testing.assert_allclose(transform(), expected, atol=0.01)
                by_library[library][name] = median_seconds(transform)
    return dict(by_library)
