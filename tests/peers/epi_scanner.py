"""Simulates EPI by exact Fourier sums, at positions that come from integrating the gradient numerically."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import h5py
import numpy as np
from ismrmrd.hdf5 import acquisition_dtype
from scanner import header
from tools import Array

N = 32
"""The image's usual side. Readouts are oversampled twice, and a pixel is 2 mm wide."""
CALIBRATION, REVERSED, PHASE_CORRECTION = 20, 22, 24


def coil_images(coils: int = 4, depth: int = 1, shift: float = 0, side: int = N) -> Array:
    """A lopsided object with a phase, as x, y, z, coil. `shift` moves it along y, in fields of view."""
    x, y, z = np.meshgrid(*[(np.arange(n) - n // 2) / n for n in (side, side, depth)], indexing="ij")

    def blob(at: tuple[float, float], radius: float) -> Array:
        distance = np.sqrt((x - at[0]) ** 2 + (y - at[1] - shift) ** 2 + (z / 2) ** 2) / radius
        return np.asarray(1 / (1 + np.exp(np.minimum(50, 15 * (distance - 1)))))

    magnitude = blob((0, 0), 0.36) + 0.8 * blob((0.12, -0.1), 0.1) - 0.6 * blob((-0.15, 0.08), 0.13)
    image = magnitude * np.exp(1j * (x + y))
    maps = []
    for turn in 2 * np.pi * (np.arange(coils) + 0.25) / coils:
        gain = np.exp(-3 * ((x - np.cos(turn) / 2) ** 2 + (y - np.sin(turn) / 2) ** 2))
        maps.append(gain * np.exp(1j * (turn + 2 * x * np.sin(turn) - 2 * y * np.cos(turn))))
    return np.stack([image * sensitivity for sensitivity in maps], -1)


def rss(images: Array) -> Array:
    return np.asarray(np.squeeze(np.sqrt((abs(images) ** 2).sum(-1))))


def parameter(kind: str, name: str, value: float) -> str:
    return f"<userParameter{kind}><name>{name}</name><value>{value}</value></userParameter{kind}>"


@dataclass
class Flaws:
    """What one shot suffers from."""

    delay: float = 0
    """Microseconds by which the gradient is late."""
    phase: float = 0
    """Radians between the two directions."""
    shot_phase: float = 0
    drift: float = 0
    """Radians from one navigator to the next."""
    coil_slopes: Any = 0
    """Each receiver's logarithmic gain at a frequency of one field of view, which may be complex."""


@dataclass
class Epi:
    """A scan that is measured readout by readout. Its times are in microseconds."""

    side: int = N
    ramp: float = 120
    flat_top: float = 200
    start: float = 28
    has_sine_ramps: bool = False
    off_centre: float = 0
    """Millimetres along the readout, which are made up for by a constant frequency."""
    noise: float = 0
    rows: list[dict[str, Any]] = field(default_factory=list)
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def duration(self) -> float:
        return 2 * self.ramp + self.flat_top

    @property
    def dwell_time(self) -> float:
        return (self.duration - 2 * self.start) / (2 * self.side)

    @property
    def times(self) -> Array:
        return self.start + (np.arange(2 * self.side) + 0.5) * self.dwell_time

    @cached_property
    def areas(self) -> tuple[Array, Array]:
        """Many times, and the area under the gradient from its middle to each."""
        fine = np.linspace(0, self.duration, 20001)
        gradient = np.minimum(1, np.minimum(fine, self.duration - fine) / self.ramp)
        area = np.cumsum(np.sin(gradient * np.pi / 2) if self.has_sine_ramps else gradient)
        return fine, area - (area[0] + area[-1]) / 2

    def kx(self, times: Array) -> Array:
        """Cycles per field of view of a forward readout. They span the side while it is sampled."""
        at_edge = np.interp(self.duration - self.start, *self.areas)
        return np.asarray(np.interp(times, *self.areas) / at_edge * self.side / 2)

    def add(self, images: Array, kx: Array, ky: float, kz: float = 0, **members: Any) -> None:
        """One readout of `images`, with the counters and other `members` of its header."""
        x, y, z = ((np.arange(n) - n // 2) / n for n in images.shape[:3])
        line = np.einsum("xyzc,yz->xc", images, np.exp(-2j * np.pi * np.add.outer(ky * y, kz * z)))
        samples = np.exp(-2j * np.pi * np.outer(kx, x)) @ line / np.sqrt(2 * images[..., 0].size)
        samples += self.noise * (self.random.normal(size=samples.shape) + 1j * self.random.normal(size=samples.shape))
        self.rows.append({"samples": samples, "flags": (), "position": (self.off_centre, 0, 0)} | members)

    def echo(self, images: Array, ky: float, kz: float, is_reversed: bool, flaws: Flaws, **members: Any) -> None:
        sign = -1 if is_reversed else 1
        x = (np.arange(self.side) - self.side // 2)[:, None, None, None] / self.side
        seen = images * np.exp(sign * x * flaws.coil_slopes + 1j * (flaws.shot_phase - sign * flaws.phase / 2))
        kx = sign * self.kx(self.times - flaws.delay)
        self.add(seen, kx, ky, kz, points=np.c_[sign * self.kx(self.times), np.full(2 * self.side, ky)], **members)

        row = self.rows[-1]
        row["flags"] += (REVERSED,) * is_reversed
        middle = np.array([self.duration / 2])
        steady = sign * (self.kx(middle + 1) - self.kx(middle)) * (self.times - middle)
        row["samples"] *= np.exp(2j * np.pi * self.off_centre / (2 * self.side) * (steady - kx)).conj()[:, None]

    def navigators(self, images: Array, flaws: Flaws, **members: Any) -> None:
        """Three, which are counted as Siemens counts them unless there is a segment."""
        for number in range(3):
            counters = {"y": self.side // 2, "segment": 1 - number % 2, "average": number // 2} | members
            counters["flags"] = (PHASE_CORRECTION, *members.get("flags", ()))
            self.echo(images * np.exp((1j * flaws.drift - 0.02) * number), 0, 0, number != 1, flaws, **counters)

    def lines(self, images: Array, flaws: Flaws, ys: Any = None, z: int = 0, **members: Any) -> None:
        for number, y in enumerate(range(self.side) if ys is None else ys):
            counters = {"y": y, "z": z, "segment": number % 2} | members
            self.echo(images, y - self.side // 2, z - images.shape[2] // 2, number % 2 == 1, flaws, **counters)

    def shot(self, images: Array, flaws: Flaws, ys: Any = None, z: int = 0, **members: Any) -> None:
        self.navigators(images, flaws, **{name: value for name, value in members.items() if name != "average"})
        self.lines(images, flaws, ys, z, **members)

    def description(self, more: str = "") -> str:
        times = {"rampUpTime": self.ramp, "rampDownTime": self.ramp, "flatTopTime": self.flat_top}
        times |= {"acqDelayTime": self.start, "sineRamps": int(self.has_sine_ramps)}
        listed = "".join(parameter("Long", name, value) for name, value in times.items())
        return f"<trajectoryDescription><identifier>ConventionalEPI</identifier>{listed}{more}</trajectoryDescription>"

    def header(self, depth: int = 1, more: str = "") -> str:
        side = self.side
        centres = (side // 2, depth // 2)
        return header((2 * side, side, depth), (side, side, depth), None, centres, "epi", self.description() + more)

    def save(self, xml: str | None = None, columns: int = 0, scale: Any = 1) -> None:
        """Writes scan.h5, with so many `columns` of the positions, times `scale`."""
        table = np.zeros(len(self.rows), acquisition_dtype)
        head = table["head"]
        for number, row in enumerate(self.rows):
            members = dict(row)
            samples = np.ascontiguousarray(members.pop("samples").T, np.complex64)
            points = (members.pop("points", np.zeros((0, 0)))[:, :columns] * scale).astype(np.float32)
            table["data"][number] = samples.view(np.float32).ravel()
            table["traj"][number] = points.ravel()
            members["flags"] = sum(1 << flag - 1 for flag in members["flags"])
            members["kspace_encode_step_1"] = members.pop("y")
            members["kspace_encode_step_2"] = members.pop("z", 0)
            members["active_channels"], members["number_of_samples"] = samples.shape
            members["trajectory_dimensions"] = points.shape[1]
            usual = {"center_sample": samples.shape[1] // 2, "read_dir": (1, 0, 0)}
            for name, value in (usual | members).items():
                (head if name in (head.dtype.names or ()) else head["idx"])[name][number] = value
        with h5py.File("scan.h5", "w") as file:
            file.create_dataset("dataset/xml", data=[(xml or self.header()).encode()], dtype=h5py.string_dtype("ascii"))
            file.create_dataset("dataset/data", data=table)
