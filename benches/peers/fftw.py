"""The system's single-precision FFTW. The one in pyFFTW's wheels is years older."""

import ctypes
import ctypes.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORWARD = -1
MEASURE = 0

library = ctypes.CDLL(ctypes.util.find_library("fftw3f"), ctypes.RTLD_GLOBAL)
threads = ctypes.CDLL(ctypes.util.find_library("fftw3f_threads"))
threads.fftwf_init_threads()
library.fftwf_plan_many_dft.restype = ctypes.c_void_p
library.fftwf_plan_many_dft_r2c.restype = ctypes.c_void_p
VERSION = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, "fftwf_version"))).decode()


def aligned_like(array: NDArray[Any]) -> NDArray[Any]:
    padded = np.empty(array.nbytes + 64, np.uint8)
    return padded[-padded.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)


def measured_plan(data: NDArray[Any], like_result: NDArray[Any], cores: int) -> Callable[[], NDArray[Any]]:
    """Transforms all axes of the real or complex `data` but the first, out of place."""
    source = aligned_like(data)
    target = aligned_like(like_result)
    batch, *lengths = data.shape
    layouts = [(ctypes.c_void_p(array.ctypes.data), None, 1, array[0].size) for array in (source, target)]
    problem = (len(lengths), (ctypes.c_int * len(lengths))(*lengths), batch, *layouts[0], *layouts[1])

    threads.fftwf_plan_with_nthreads(cores)
    if np.iscomplexobj(data):
        plan = library.fftwf_plan_many_dft(*problem, FORWARD, MEASURE)
    else:
        plan = library.fftwf_plan_many_dft_r2c(*problem, MEASURE)
    # Planning overwrites both arrays.
    source[...] = data

    return partial(execute, plan, source, target)


def execute(plan: int, _source: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
    """Runs `plan`. It holds only the addresses of its two arrays, which therefore have to be kept alive."""
    library.fftwf_execute(ctypes.c_void_p(plan))
    return target
