"""Simulates blipped-CAIPI EPI as a Siemens scanner measures it, by Fourier sums over an oblique stack."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from multiband import from_siemens, save
from scanner import Scan, space
from scipy.spatial.transform import Rotation
from tools import Array
from twix_writer import Measurement, write

VOXEL = (2, 2, 4)
TILT = Rotation.from_euler("zx", [70, 15], degrees=True)
PHASE, READ, NORMAL = TILT.as_matrix().T
# The gradient's times, in microseconds.
RAMP, FLAT_TOP, DELAY = 120, 200, 28
ISMRMRD_FLAGS = {"PATREFSCAN": 20, "REFLECT": 22, "PHASCOR": 24}


@dataclass
class MultibandEpi:
    """A protocol. Its readouts are made when it is."""

    factor: int = 2
    groups: int = 2
    # The blips rewind after so many measured lines.
    period: int = 2
    acceleration: int = 1
    partial_fourier: float = 1
    # CMRR's references have the blips too and no flag, and its sequence undoes the phase of each group's lowest slice.
    is_cmrr: bool = False
    # The radians by which the ghost's phase changes over the stack. Its delay changes by 10 µs for each.
    ghost_spread: float = 0
    size: int = 32
    coils: int = 8
    repetitions: int = 2
    noise: float = 0.002

    def __post_init__(self) -> None:
        self.slices = self.factor * self.groups
        self.heights = VOXEL[2] * (np.arange(self.slices) - self.slices / 2 + 1.8)
        self.skipped = round(self.size * (1 - self.partial_fourier))
        self.random = np.random.default_rng(0)
        self.rows: list[dict[str, Any]] = []
        steps = (np.arange(self.size) - self.size // 2)[:, None]
        plane = steps[:, None] * VOXEL[0] * READ + steps * VOXEL[1] * PHASE
        self.images = [self.coil_images(plane + height * NORMAL) for height in self.heights]
        # Slices are interleaved, and their counter goes by time.
        self.order = [*range(1, self.slices, 2), *range(0, self.slices, 2)]
        self.measure()

    def coil_images(self, points: Array) -> Array:
        """What each coil sees of a lopsided ellipsoid at `points`, which are in millimetres and LPS."""
        x, y = (points @ axis / (side * self.size / 2) for axis, side in zip((READ, PHASE), VOXEL, strict=False))
        z = 1.2 * (points @ NORMAL - self.heights.mean()) / np.ptp(self.heights)
        inside = 1 / (1 + np.exp(12 * ((x / 0.8) ** 2 + (y / 0.75) ** 2 + z**2 / 2 - 1)))
        tissue = np.sin(7 * x + 5 * z) * np.cos(5 * y + 3 * z) + 2 * np.exp(-30 * ((x - 0.2) ** 2 + (y - z / 2) ** 2))
        image = inside * (1 + 0.4 * tissue) * np.exp(1j * (x * z + y * y))
        coil = np.arange(self.coils)
        across = (x + 1j * y)[..., None] - 1.2 * np.exp(2j * np.pi * coil / self.coils)
        distance_sq = abs(across) ** 2 + (z[..., None] - 0.5 * (-1) ** coil) ** 2
        return np.asarray(image[..., None] * np.exp(1j * np.angle(across)) / distance_sq)

    def truth(self, points: Array) -> Array:
        return np.asarray(np.linalg.norm(self.coil_images(points), axis=-1))

    def kx(self, lateness: float) -> Array:
        """Cycles per field of view along a forward readout, whose gradient is late by so many microseconds."""
        duration = 2 * RAMP + FLAT_TOP
        fine = np.linspace(0, duration, 4001)
        area = np.cumsum(np.minimum(1, np.minimum(fine, duration - fine) / RAMP))
        area -= area[-1] / 2
        times = DELAY + (np.arange(2 * self.size) + 0.5) * (duration - 2 * DELAY) / (2 * self.size)
        return np.asarray(
            np.interp(times - lateness, fine, area) / np.interp(duration - DELAY, fine, area) * self.size / 2
        )

    def echo(self, number: int, ky: int, kz: float, sign: int) -> Array:
        """Samples x coils of slice `number`, with Siemens' Fourier sign."""
        spread = self.ghost_spread * (number / (self.slices - 1) - 0.5)
        along = (np.arange(self.size) - self.size // 2) / self.size
        height = self.heights[number] - self.is_cmrr * self.heights[number % self.groups]
        profile = np.exp(2j * np.pi * (ky * along + kz * height)) @ self.images[number]
        transform = np.exp(2j * np.pi * sign * np.outer(self.kx(4 + 10 * spread), along))
        return np.asarray(transform @ profile * np.exp(0.5j * sign * (0.3 + spread)) / (self.size * np.sqrt(2)))

    def shot(self, numbers: Any, kys: range, has_blips: bool, flags: list[str], repetition: int = 0) -> None:
        """Three navigators and an echo train, of the slices `numbers` together. Repetition r is 1 + r / 2 as bright."""
        kz_step = has_blips / (self.period * self.groups * VOXEL[2])
        echoes = [(0, 0.0, sign, ["PHASCOR"]) for sign in (-1, 1, -1)]
        for echo, ky in enumerate(kys):
            echoes.append((ky, kz_step * ((ky // kys.step + 1) % self.period - 1), (-1) ** echo, []))
        for ky, kz, sign, own_flags in echoes:
            samples = (1 + repetition / 2) * np.sum([self.echo(number, ky, kz, sign) for number in numbers], 0)
            samples += self.noise * (self.random.normal(size=(*samples.shape, 2)) @ [1, 1j])
            row = {"samples": samples, "flags": flags + own_flags + ["REFLECT"] * (sign < 0), "repetition": repetition}
            row |= {"line": ky + self.size // 2 - self.skipped, "slice": self.order.index(numbers[0])}
            self.rows.append(row | {"segment": int(sign < 0), "position": self.heights[numbers[0]] * NORMAL})

    def measure(self) -> None:
        first = -((self.size // 2 - self.skipped) // self.acceleration) * self.acceleration
        kys = range(first, self.size // 2, self.acceleration)
        if self.acceleration > 1:
            for number in self.order:
                self.shot([number], range(-8, 8), False, ["PATREFSCAN"])
        for number in self.order:
            self.shot([number], kys, self.is_cmrr, [] if self.is_cmrr else ["SLICE_ACCEL_REFSCAN"])
        for repetition in range(self.repetitions):
            for group in (number for number in self.order if number < self.groups):
                self.shot(range(group, self.slices, self.groups), kys, True, [], repetition)

    def save_twix(self) -> None:
        """Writes scan.dat."""
        scan = Measurement((self.size, self.size, 1), VOXEL, "cmrr_mbep2d_bold" if self.is_cmrr else "ep2d_bold")
        scan.parameters |= {"alRegridMode": 2, "alRegridRampupTime": RAMP, "alRegridRampdownTime": RAMP}
        scan.parameters |= {"alRegridFlattopTime": FLAT_TOP, "alRegridDelaySamplesTime": DELAY}
        scan.parameters["aflRegridADCDuration"] = float(2 * (RAMP - DELAY) + FLAT_TOP)
        scan.settings |= {"sSliceArray.lSize": self.slices, "lRepetitions": self.repetitions - 1}
        scan.settings |= {
            "sPat.lAccelFactPE": self.acceleration,
            "sPat.ucRefScanMode": 4 if self.acceleration > 1 else 1,
        }
        scan.settings["sSliceAcceleration.lMultiBandFactor"] = 1 if self.is_cmrr else self.factor
        scan.settings["sSliceAcceleration.lFOVShiftFactor"] = 1 if self.is_cmrr else self.period
        scan.settings["sWipMemBlock.alFree[13]"] = self.factor if self.is_cmrr else 7
        centre = (self.size, self.size // 2 - self.skipped, 0)
        quaternion = np.roll(TILT.as_quat(), 1).tolist()
        for row in self.rows:
            counters = {"Lin": row["line"], "Sli": row["slice"], "Rep": row["repetition"], "Seg": row["segment"]}
            scan.add(row["samples"].T, row["flags"], centre, row["position"], quaternion, **counters)
        write("scan.dat", scan)

    def save_ismrmrd(self) -> None:
        """Writes scan.h5 as siemens_to_ismrmrd would, which has no flag for single-band references."""
        scan = Scan()
        directions: dict[str, Any] = {"read_dir": tuple(READ), "phase_dir": tuple(PHASE), "slice_dir": tuple(NORMAL)}
        for row in self.rows:
            flags = tuple(ISMRMRD_FLAGS[name] for name in row["flags"] if name in ISMRMRD_FLAGS)
            counters = {name: row[name] for name in ("slice", "repetition", "segment")}
            scan.add(row["samples"], flags, y=row["line"], position=tuple(row["position"]), **counters, **directions)
        save(scan, self.xml())

    def xml(self) -> str:
        times = {"rampUpTime": RAMP, "rampDownTime": RAMP, "flatTopTime": FLAT_TOP, "acqDelayTime": DELAY}
        listed = (
            f"<userParameterLong><name>{k}</name><value>{v}</value></userParameterLong>" for k, v in times.items()
        )
        sides = np.multiply((self.size, self.size, 1), VOXEL)
        encoding = (
            space("encodedSpace", (2 * self.size, self.size), tuple(sides * [2, 1, 1]))
            + space("reconSpace", (self.size, self.size), tuple(sides))
            + f"<encodingLimits><kspace_encoding_step_1><center>{self.size // 2 - self.skipped}</center>"
            "</kspace_encoding_step_1></encodingLimits><trajectory>epi</trajectory>"
            f"<trajectoryDescription><identifier>ConventionalEPI</identifier>{''.join(listed)}</trajectoryDescription>"
        )
        return from_siemens(f"<ismrmrdHeader><encoding>{encoding}</encoding></ismrmrdHeader>", self.slices)
