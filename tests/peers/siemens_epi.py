"""Lays simulated EPI out as Siemens' product sequences do, in a twix file or as siemens_to_ismrmrd converts that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from epi_scanner import CALIBRATION, PHASE_CORRECTION, REVERSED, Epi, Flaws, parameter
from scanner import space
from tools import Array
from twix_writer import Measurement, write

NOISE, NAVIGATION, FEEDBACK = 19, 23, 28
TWIX_FLAGS = {
    NOISE: "NOISEADJSCAN",
    CALIBRATION: "PATREFSCAN",
    REVERSED: "REFLECT",
    NAVIGATION: "RTFEEDBACK",
    PHASE_CORRECTION: "PHASCOR",
    FEEDBACK: "RTFEEDBACK",
}
TWIX_COUNTERS = {"y": "Lin", "slice": "Sli", "repetition": "Rep", "segment": "Seg", "average": "Ave"}
PIXEL = 2.0
THICKNESS = 4.0
REFERENCE_LINES = 24


@dataclass
class ProductEpi:
    """A protocol of ep2d_bold and its like. The slices are transverse, and are read from left to right."""

    epi: Epi
    acceleration: int = 1
    reference: str | None = None
    """One of "single shot", "segmented" and "flash"."""
    eighths: int = 8
    """How much partial Fourier measures. It leaves out the first lines, and the counter starts after them."""
    slices: int = 1
    repetitions: int = 1
    contrasts: int = 1

    @property
    def skipped(self) -> int:
        return self.epi.side * (8 - self.eighths) // 8

    @property
    def centre_line(self) -> int:
        return self.epi.side // 2 - self.skipped

    def measure(self, images_of: Callable[[int, int], Array], flaws: Flaws) -> None:
        """Measures `images_of(slice, repetition)`. The `flaws` drift, and differ from slice to slice."""
        side = self.epi.side
        for _ in range(8 if self.epi.noise else 0):
            self.epi.add(0 * images_of(0, 0), np.zeros(512), 0, y=0, flags=(NOISE,))

        central = range((side - REFERENCE_LINES) // 2, (side + REFERENCE_LINES) // 2)
        shots = {"single shot": 1, "segmented": self.acceleration}.get(self.reference or "", 0)
        for shot, number in np.ndindex(shots, self.slices):
            own = replace(flaws, phase=flaws.phase - 0.3, shot_phase=0.5 * shot)
            self.shot(images_of(number, 0), own, central[shot::shots], central.start, (CALIBRATION,), slice=number)
        for number in range(self.slices if self.reference == "flash" else 0):
            for y in central:
                members: dict[str, Any] = {"y": y - central.start, "slice": number, "flags": (CALIBRATION,)}
                self.epi.add(images_of(number, 0), np.arange(-side, side) / 2, y - side // 2, **members)
                self.epi.rows[-1]["centre_line"] = REFERENCE_LINES // 2

        ys = range(self.skipped + self.centre_line % self.acceleration, side, self.acceleration)
        for repetition, number in np.ndindex(self.repetitions, self.slices):
            own = replace(flaws, phase=flaws.phase + 0.1 * repetition, delay=flaws.delay - 0.2 * number)
            self.shot(images_of(number, repetition), own, ys, self.skipped, (), slice=number, repetition=repetition)

    def shot(self, images: Array, flaws: Flaws, ys: range, first: int, flags: tuple[int, ...], **counters: int) -> None:
        """Three navigators and the lines `ys`, whose counter is 0 at the line `first`."""
        start = len(self.epi.rows)
        self.epi.shot(images, flaws, ys, flags=flags, **counters)
        for row in self.epi.rows[start:]:
            row["y"] -= first
            row["centre_line"] = self.epi.side // 2 - first
            if PHASE_CORRECTION in row["flags"]:
                row["flags"] += (NAVIGATION, FEEDBACK)

    def position(self, row: dict[str, Any]) -> tuple[float, float, float]:
        return (-self.epi.off_centre, 30, THICKNESS * row.get("slice", 0))

    def save_twix(self, name: str = "ep2d_bold") -> None:
        """Writes scan.dat."""
        epi = self.epi
        scan = Measurement((epi.side, epi.side, 1), (PIXEL, PIXEL, THICKNESS), name)
        scan.settings |= {
            "ucSequenceType": 4,
            "lContrasts": self.contrasts,
            "lRepetitions": self.repetitions - 1,
            "sSliceArray.lSize": self.slices,
            "sPat.lAccelFactPE": self.acceleration,
            "sPat.ucRefScanMode": 4 if self.reference else 1,
            "sRXSPEC.alDwellTime[0]": round(1000 * epi.dwell_time),
        }
        scan.parameters |= {
            "iNoOfFourierLines": epi.side - self.skipped,
            "alRegridMode": 2,
            "alRegridRampupTime": int(epi.ramp),
            "alRegridRampdownTime": int(epi.ramp),
            "alRegridFlattopTime": int(epi.flat_top),
            "alRegridDelaySamplesTime": int(epi.start),
            "aflRegridADCDuration": float(epi.duration - 2 * epi.start),
        }
        for row in epi.rows:
            counters = {theirs: row[ours] for ours, theirs in TWIX_COUNTERS.items() if ours in row}
            centre = (len(row["samples"]) // 2, row.get("centre_line", 0), 0)
            flags = [TWIX_FLAGS[flag] for flag in row["flags"]]
            scan.add(row["samples"].T, flags, centre, self.position(row), **counters)
        write("scan.dat", scan)

    def save_converted(self, style_sheet: str) -> None:
        """Writes scan.h5 by the "default" style sheet, or by that for "epi". With that, FLASH has its own space."""
        side = self.epi.side
        if style_sheet == "default":
            encodings = self.encoding("cartesian", 2 * side, side // 2)
        else:
            encodings = self.encoding("epi", side, self.centre_line)
        has_own_space = style_sheet != "default" and self.reference == "flash"
        if has_own_space:
            encodings += self.encoding("cartesian", 2 * side, self.centre_line, is_described=False)

        rows = []
        for row in self.epi.rows:
            members = {name: value for name, value in row.items() if name != "centre_line"}
            members |= {"position": self.position(row), "sample_time_us": self.epi.dwell_time}
            members |= {"read_dir": (-1, 0, 0), "phase_dir": (0, 1, 0), "slice_dir": (0, 0, 1)}
            members["user"] = (0, 0, 0, 0, 0, row.get("centre_line", 0), 0, 0)
            members["encoding_space_ref"] = int(has_own_space and CALIBRATION in row["flags"])
            rows.append(members)
        vendor = "<acquisitionSystemInformation><systemVendor>SIEMENS</systemVendor></acquisitionSystemInformation>"
        replace(self.epi, rows=rows).save(f"<ismrmrdHeader>{vendor}{encodings}</ismrmrdHeader>")

    def encoding(self, trajectory: str, columns: int, centre_line: int, is_described: bool = True) -> str:
        side = self.epi.side
        sampling = parameter("Long", "numSamples", 2 * side) + parameter("Double", "dwellTime", self.epi.dwell_time)
        return (
            f"<encoding><trajectory>{trajectory}</trajectory>{self.epi.description(sampling) if is_described else ''}"
            f"{space('encodedSpace', (columns, side), (PIXEL * columns, PIXEL * side, THICKNESS))}"
            f"{space('reconSpace', (side, side), (PIXEL * side, PIXEL * side, THICKNESS))}"
            "<encodingLimits><kspace_encoding_step_1><minimum>0</minimum>"
            f"<maximum>{side - self.skipped - 1}</maximum><center>{centre_line}</center>"
            "</kspace_encoding_step_1></encodingLimits><parallelImaging><accelerationFactor>"
            f"<kspace_encoding_step_1>{self.acceleration}</kspace_encoding_step_1></accelerationFactor>"
            f"<calibrationMode>{'separate' if self.reference else 'other'}</calibrationMode></parallelImaging>"
            "</encoding>"
        )
