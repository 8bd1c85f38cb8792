"""Simulates multi-band scans from the physics of blipped CAIPI, and writes them with the ismrmrd package."""

from dataclasses import dataclass
from typing import Any

import ismrmrd
import numpy as np
from scanner import Scan, fft, header, ifft
from tools import Array

THICKNESS = 4.0


def head(size: int, slices: int, coils: int, contrast: int = 0) -> Array:
    """K-space as slice, x, y, coil, of an ellipsoid in two rings of coils. `contrast` changes tissues and phase."""
    z, x, y = np.meshgrid(np.linspace(-0.6, 0.6, slices), *[np.arange(size) * 2 / size - 1] * 2, indexing="ij")
    inside = (x / 0.8) ** 2 + (y / 0.75) ** 2 + z**2 / 2 < 1
    tissue = np.sin(7 * x + 5 * z) * np.cos(5 * y + 3 * z) + ((x - 0.2) ** 2 + (y - z / 2) ** 2 < 0.05)
    image = (
        inside * (1 + (0.4, -0.25)[contrast] * tissue) * np.exp(1j * (x * z + y * y + contrast * (2 * y + x + 9 * z)))
    )
    sensitivities = []
    for coil in range(coils):
        across = x + 1j * y - 1.2 * np.exp(2j * np.pi * coil / coils)
        sensitivities.append(np.exp(1j * np.angle(across)) / (abs(across) ** 2 + (z - 0.5 * (-1) ** coil) ** 2))
    return fft(image[..., None] * np.stack(sensitivities, -1), (1, 2))


def rss(kspace: Array) -> Array:
    """The images of slice, x, y, coil, as x, y, slice."""
    return np.asarray(np.linalg.norm(ifft(kspace, (1, 2)), axis=-1)).transpose(1, 2, 0)


@dataclass
class Protocol:
    """How the slices of `kspace` are measured together."""

    kspace: Array
    factor: int
    # The blips rewind after so many measured lines, and the central line is `start` blips after that.
    period: int = 1
    start: int = 0
    direction: int = 1
    acceleration: int = 1
    first_line: int = 0
    # Whether the sequence undoes the phase that the blips give each group's lowest slice.
    compensates: bool = True
    noise: float = 0.0

    def __post_init__(self) -> None:
        self.slices, _, self.size, _ = self.kspace.shape
        self.groups = self.slices // self.factor
        self.lines = [y for y in range(self.first_line, self.size) if (y - self.size // 2) % self.acceleration == 0]
        self.heights = THICKNESS * (np.arange(self.slices) - self.slices / 2 + 1.3)
        # The counters go by the time at which slices are measured, and that is interleaved.
        self.counters = np.argsort([*range(1, self.slices, 2), *range(0, self.slices, 2)])
        self.random = np.random.default_rng(0)

    def blipped(self, kspace: Array) -> Array:
        steps = (np.arange(self.size) - self.size // 2) / self.acceleration
        kz = (
            self.direction * ((steps + self.start) % self.period - self.start) / (self.period * self.groups * THICKNESS)
        )
        heights = self.heights - self.compensates * self.heights[np.arange(self.slices) % self.groups]
        return np.asarray(kspace * np.exp(2j * np.pi * np.outer(heights, kz))[:, None, :, None])

    def collapsed(self, kspace: Array | None = None) -> Array:
        bands = self.blipped(self.kspace if kspace is None else kspace)
        return np.asarray(bands.reshape(self.factor, self.groups, *bands.shape[1:]).sum(0))

    def noisy(self, kspace: Array) -> Array:
        return np.asarray(kspace + self.noise * (self.random.normal(size=(*kspace.shape, 2)) @ [1, 1j]) / np.sqrt(2))

    def add(self, scan: Scan, kspace: Array, lines: Any, flags: tuple[int, ...] = (), **members: Any) -> None:
        """Adds the lowest slices, as many as `kspace` has."""
        directions = {"read_dir": (1, 0, 0), "phase_dir": (0, 1, 0), "slice_dir": (0, 0, 1)}
        for number in np.argsort(self.counters[: len(kspace)]):
            place = {"slice": self.counters[number], "position": (0, 0, self.heights[number])}
            scan.add_lines(self.noisy(kspace[number]), lines, flags, **place, **directions, **members)

    def header(self, shift: float | None = None, reference_encoding: int = 0, calibration: str = "separable2D") -> str:
        distance = self.groups * THICKNESS
        shift = (1 / self.period) % 1 if shift is None else shift
        offsets = "".join(f"<dZ>{band * distance}</dZ>" for band in range(self.factor))
        more = (
            f"<parallelImaging><accelerationFactor><kspace_encoding_step_1>{self.acceleration}</kspace_encoding_step_1>"
            "<kspace_encoding_step_2>1</kspace_encoding_step_2></accelerationFactor>"
            f"<multiband><spacing>{offsets}</spacing><deltaKz>{shift / distance}</deltaKz>"
            f"<multiband_factor>{self.factor}</multiband_factor><calibration>{calibration}</calibration>"
            f"<calibration_encoding>{reference_encoding}</calibration_encoding></multiband></parallelImaging>"
        )
        return header(self.kspace.shape[1:3], centres=(self.size // 2,), more=more, spaces=1 + reference_encoding)


def from_siemens(xml: str, slices: int) -> str:
    """An ISMRMRD header with the vendor and the number of slices added. siemens_to_ismrmrd says nothing of bands."""
    vendor = "<acquisitionSystemInformation><systemVendor>SIEMENS</systemVendor></acquisitionSystemInformation>"
    limit = f"<slice><minimum>0</minimum><maximum>{slices - 1}</maximum></slice>"
    return xml.replace("<encoding>", vendor + "<encoding>").replace("</encodingLimits>", limit + "</encodingLimits>")


def save(scan: Scan, xml: str) -> None:
    """Writes scan.h5 with the readouts in the sequence in which they were added."""
    with ismrmrd.File("scan.h5", "w") as file:
        file["dataset"].acquisitions = scan.readouts
    with ismrmrd.Dataset("scan.h5") as file:
        file.write_xml_header(xml)
