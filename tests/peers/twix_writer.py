"""Making twix files with twixtools' writer. It needs no real file: the protocol has only what is set here."""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import twixtools
from tools import Array
from twixtools.hdr_def import MrParcRaidFileEntry
from twixtools.mdb import Mdb_local
from twixtools.mdh_def import set_dma_len

# The quaternion of a transverse slice, with the scalar first.
TRANSVERSE = (0.5**0.5, 0.0, 0.0, 0.5**0.5)


def as_text(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value)


class Payload(bytes):
    """A synchronisation packet's bytes. twixtools takes only bytes for them, and writes only what has this method."""

    def tobytes(self) -> bytes:
        return bytes(self)


class Measurement:
    """A protocol and its readouts. `settings` are the lines of MeasYaps, and `parameters` those of Meas."""

    def __init__(self, matrix: Sequence[int], voxel: Sequence[float] = (2, 2, 3), name: str = "gre") -> None:
        """`matrix` is the image's x, y and z. Readouts are oversampled twice, as a scanner's are."""
        columns, lines, partitions = matrix
        self.name = name
        self.readouts: list[Any] = []
        self.parameters: dict[str, object] = {"flReadoutOSFactor": 2.0, "SoftwareVersions": "syngo MR E11"}
        self.settings: dict[str, object] = {
            "tSequenceFileName": f"%SiemensSeq%\\{name}",
            "tProtocolName": name,
            "sKSpace.lBaseResolution": columns,
            "sKSpace.lPhaseEncodingLines": lines,
            "sKSpace.lPartitions": partitions,
            "sKSpace.lImagesPerSlab": partitions,
            "sKSpace.ucDimension": 4 if partitions > 1 else 2,
            "sKSpace.ucTrajectory": 1,
            "sSliceArray.asSlice[0].dReadoutFOV": columns * voxel[0],
            "sSliceArray.asSlice[0].dPhaseFOV": lines * voxel[1],
            "sSliceArray.asSlice[0].dThickness": partitions * voxel[2],
        }

    def add(
        self,
        samples: Array,
        flags: Iterable[str] = (),
        centre: Sequence[int] | None = None,
        position: Sequence[float] = (0, 0, 0),
        quaternion: Sequence[float] = TRANSVERSE,
        **counters: int,
    ) -> None:
        """Adds coils x samples. `flags` and `counters` have twixtools' names, such as NOISEADJSCAN and Lin."""
        readout = Mdb_local(np.asarray(samples, np.complex64))
        header = readout.mdh
        header.CenterCol, header.CenterLin, header.CenterPar = centre or (samples.shape[-1] // 2, 0, 0)
        header.SliceData.SlicePos.Sag, header.SliceData.SlicePos.Cor, header.SliceData.SlicePos.Tra = position
        header.SliceData.Quaternion[:] = quaternion
        header.TimeStamp = 14_400_000 + 4 * len(self.readouts)
        for name, value in counters.items():
            setattr(header.Counter, name, value)
        for flag in flags:
            readout.add_flag(flag)
        self.readouts.append(readout)

    def add_lines(self, kspace: Array, lines: Iterable[int] | None = None, **others: Any) -> None:
        """Adds `lines`, or all, of each partition of x, y, z, coil, whose centre is in the middle."""
        centre = [length // 2 for length in kspace.shape[:3]]
        for line in range(kspace.shape[1]) if lines is None else lines:
            for partition in range(kspace.shape[2]):
                self.add(kspace[:, line, partition].T, centre=centre, Lin=line, Par=partition, **others)

    def add_physiology(self) -> None:
        """Adds a synchronisation packet, as the scanner puts between readouts every few milliseconds."""
        packet = Mdb_local()
        packet.add_flag("SYNCDATA")
        packet.data = Payload(struct.pack("<I52s", 104, b"PMUData") + bytes(range(104)))
        set_dma_len(packet.mdh, 192 + len(packet.data))
        self.readouts.append(packet)

    def protocol(self) -> bytes:
        settings = "".join(f"{name}\t = \t{as_text(value)}\n" for name, value in self.settings.items())
        kinds = {str: "String", int: "Long", float: "Double"}
        parameters = "<XProtocol>\n{\n"
        for name, value in self.parameters.items():
            parameters += f'<Param{kinds[type(value)]}."{name}">  {{ {as_text(value)}  }}\n'
        parts = dict.fromkeys(["Config", "Dicom", "Meas"], parameters + "}\n")
        parts["MeasYaps"] = f"### ASCCONV BEGIN ###\n{settings}### ASCCONV END ###\n"
        body = b""
        for name, text in parts.items():
            body += name.encode() + b"\0" + struct.pack("<I", len(text)) + text.encode("latin-1")
        body += bytes(-(len(body) + 8) % 32)
        return struct.pack("<II", len(body) + 8, len(parts)) + body


def write(path: str, *measurements: Measurement) -> None:
    """Writes a file in the layout of VD, VE and XA."""
    scans = []
    for measurement in measurements:
        entry = np.zeros(1, MrParcRaidFileEntry)[0]
        entry["protName_"] = measurement.name.encode("latin-1")
        protocol = np.frombuffer(measurement.protocol(), "S1")
        scans.append({"hdr_str": protocol, "mdb": measurement.readouts, "raidfile_hdr": entry})
    Path(path).unlink(missing_ok=True)
    twixtools.write_twix(scans, path)
