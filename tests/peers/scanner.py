"""Writes scans with the ismrmrd package, readout by readout and in shuffled order."""

from dataclasses import dataclass, field
from typing import Any

import ismrmrd
import numpy as np
from tools import Array

Triple = tuple[float, float, float]


def centred(transform: Any, array: Array, axes: tuple[int, ...]) -> Array:
    return np.asarray(np.fft.fftshift(transform(np.fft.ifftshift(array, axes), axes=axes, norm="ortho"), axes))


def fft(array: Array, axes: tuple[int, ...] = (0, 1)) -> Array:
    return centred(np.fft.fftn, array, axes)


def ifft(array: Array, axes: tuple[int, ...] = (0, 1)) -> Array:
    return centred(np.fft.ifftn, array, axes)


def resized(array: Array, shape: tuple[int, ...]) -> Array:
    """Padded or cropped about index N // 2 of its first axes."""
    for axis, length in enumerate(shape):
        padded = np.pad(array, [(length, length) if other == axis else (0, 0) for other in range(array.ndim)])
        array = padded.take(np.arange(length) + length + array.shape[axis] // 2 - length // 2, axis)
    return array


def space(name: str, matrix: tuple[int, ...], field_of_view: tuple[float, ...]) -> str:
    def triple(tag: str, values: tuple[float, ...]) -> str:
        return f"<{tag}>" + "".join(f"<{a}>{v}</{a}>" for a, v in zip("xyz", (*values, 1), strict=False)) + f"</{tag}>"

    return f"<{name}>{triple('matrixSize', matrix)}{triple('fieldOfView_mm', field_of_view)}</{name}>"


def header(
    encoded: tuple[int, ...],
    recon: tuple[int, ...] | None = None,
    field_of_view: tuple[float, ...] | None = None,
    centres: tuple[int, ...] = (),
    trajectory: str = "cartesian",
    more: str = "",
    spaces: int = 1,
) -> str:
    """The reconstructed pixels are 2 x 3 x 4 mm, and so are the encoded ones unless `field_of_view` is given."""
    recon = recon or encoded
    own, theirs = (tuple(n * step for n, step in zip((*m, 1), (2, 3, 4), strict=False)) for m in (encoded, recon))
    limits = "".join(
        f"<kspace_encoding_step_{step}><minimum>0</minimum><maximum>0</maximum><center>{centre}</center>"
        f"</kspace_encoding_step_{step}>"
        for step, centre in enumerate(centres, 1)
    )
    encoding = (
        f"<encoding>{space('encodedSpace', encoded, field_of_view or own)}{space('reconSpace', recon, theirs)}"
        f"<encodingLimits>{limits}</encodingLimits><trajectory>{trajectory}</trajectory>{more}</encoding>"
    )
    return (
        f'<?xml version="1.0"?><ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">{encoding * spaces}</ismrmrdHeader>'
    )


@dataclass
class Scan:
    readouts: list[Any] = field(default_factory=list)

    def add(self, samples: Array, flags: tuple[int, ...] = (), points: Array | None = None, **members: Any) -> None:
        """`samples` are samples x coils. `y` and `z` are the encoding steps."""
        readout = ismrmrd.Acquisition.from_array(
            np.ascontiguousarray(samples.T, np.complex64), None if points is None else points.astype(np.float32)
        )
        for name, value in ({"center_sample": len(samples) // 2} | members).items():
            name = {"y": "kspace_encode_step_1", "z": "kspace_encode_step_2"}.get(name, name)
            if hasattr(readout.idx, name):
                setattr(readout.idx, name, value)
            elif isinstance(value, tuple):
                getattr(readout, name)[:] = value
            else:
                setattr(readout, name, value)
        for flag in flags:
            readout.set_flag(flag)
        self.readouts.append(readout)

    def add_lines(self, kspace: Array, lines: Any = None, flags: tuple[int, ...] = (), **members: Any) -> "Scan":
        """`kspace` is x, y, coil."""
        for line in range(kspace.shape[1]) if lines is None else lines:
            self.add(kspace[:, line], flags, y=line, **members)
        return self

    def save(self, xml: str, path: str = "scan.h5") -> None:
        with ismrmrd.Dataset(path, mode="w") as file:
            file.write_xml_header(xml)
            for number in np.random.default_rng(0).permutation(len(self.readouts)):
                file.append_acquisition(self.readouts[number])
