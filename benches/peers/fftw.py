"""The system's single-precision FFTW. The one in pyFFTW's wheels is years older."""

import ctypes
import ctypes.util
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

FORWARD = -1
MEASURE = 0

library = ctypes.CDLL(ctypes.util.find_library("fftw3f"), ctypes.RTLD_GLOBAL)
threads = ctypes.CDLL(ctypes.util.find_library("fftw3f_threads"))
threads.fftwf_init_threads()
library.fftwf_plan_many_dft.restype = ctypes.c_void_p
VERSION = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, "fftwf_version"))).decode()


def aligned_like(array: NDArray[np.complex64]) -> NDArray[np.complex64]:
    padded = np.empty(array.nbytes + 64, np.uint8)
    return padded[-padded.ctypes.data % 64 :][: array.nbytes].view(np.complex64).reshape(array.shape)


def measured_plan(data: NDArray[np.complex64], cores: int) -> Callable[[], NDArray[np.complex64]]:
    """Transforms all axes of `data` but the first, out of place."""
    source, target = aligned_like(data), aligned_like(data)
    batch, *lengths = data.shape
    layouts = [(ctypes.c_void_p(array.ctypes.data), None, 1, data[0].size) for array in (source, target)]
    threads.fftwf_plan_with_nthreads(cores)
    sizes = (ctypes.c_int * len(lengths))(*lengths)
    plan = library.fftwf_plan_many_dft(len(lengths), sizes, batch, *layouts[0], *layouts[1], FORWARD, MEASURE)
    # Planning overwrites both arrays.
    source[...] = data

    def execute() -> NDArray[np.complex64]:
        library.fftwf_execute_dft(ctypes.c_void_p(plan), *(ctypes.c_void_p(a.ctypes.data) for a in (source, target)))
        return target

    return execute
