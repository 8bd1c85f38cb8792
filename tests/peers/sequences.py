"""Small sequences made with pypulseq, and their files in each version."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pypulseq as pp
from pypulseq.decompress_shape import decompress_shape
from pypulseq.Sequence import read_seq

WIDTH = 0.24
THICKNESS = 0.005
SIZE = 24
LINES = range(-SIZE // 2, SIZE // 2)


def new(widths: tuple[float, ...] | None = (WIDTH, WIDTH, THICKNESS)) -> Any:
    sequence = pp.Sequence()
    if widths:
        sequence.set_definition("FOV", list(widths))
    return sequence


def lobe(axis: str, area: float) -> Any:
    return pp.make_trapezoid(axis, area=area, duration=1e-3)


def selective(degrees: float, use: str, thickness: float) -> tuple[Any, Any, Any]:
    pulses: tuple[Any, Any, Any] = pp.make_sinc_pulse(
        np.deg2rad(degrees), duration=1e-3, slice_thickness=thickness, apodization=0.5, return_gz=True, use=use
    )
    return pulses


EXCITATIONS = {thickness: selective(20, "excitation", thickness) for thickness in (THICKNESS, 0.08)}


def excite(sequence: Any, offset: float = 0, axis: str = "z", thickness: float = THICKNESS) -> None:
    pulse, selection, rephaser = (type(event)(**vars(event)) for event in EXCITATIONS[thickness])
    selection.channel = rephaser.channel = axis
    pulse.freq_offset = offset * selection.amplitude
    sequence.add_block(pulse, selection)
    sequence.add_block(rephaser)


def readout(axis: str = "x", samples: int = SIZE, oversampling: int = 1) -> tuple[Any, Any]:
    gradient = pp.make_trapezoid(axis, flat_area=samples / WIDTH, flat_time=samples * 40e-6)
    return gradient, pp.make_adc(samples * oversampling, duration=gradient.flat_time, delay=gradient.rise_time)


def labels(**values: int) -> list[Any]:
    return [pp.make_label(name, "SET", int(value)) for name, value in values.items()]


def gradient_echo(
    sequence: Any,
    lines: Iterable[float] = LINES,
    axes: str = "xyz",
    echoes: int = 1,
    offsets: tuple[float, ...] = (0,),
    partitions: Iterable[int] | None = None,
    oversampling: int = 1,
    skipped: int = 0,
    has_navigator: bool = False,
    label: Any = lambda line: {},
    late: float = 0,
) -> Any:
    """The echoes are bipolar. `skipped` samples are missing at the start of each readout, and all are `late`."""
    gradient, adc = readout(axes[0], SIZE - skipped, oversampling)
    adc.delay += late * adc.dwell
    for line in lines:
        for partition in partitions or [0]:
            for offset in offsets:
                excite(sequence, offset, axes[2], 0.08 if partitions else THICKNESS)
                start = lobe(axes[0], (skipped / WIDTH - gradient.area) / 2)
                encodings = [lobe(axes[1], line / WIDTH), lobe(axes[2], partition / 0.08)]
                sequence.add_block(start, *encodings, *labels(**label(line)))
                for echo in range(echoes):
                    sequence.add_block(pp.scale_grad(gradient, (-1) ** echo), adc)
                if has_navigator:
                    sequence.add_block(lobe(axes[1], -line / WIDTH))
                    sequence.add_block(pp.scale_grad(gradient, -1), adc)
                sequence.add_block(lobe(axes[2], 800), pp.make_delay(5e-3))
    return sequence


def turbo_spin_echo(sequence: Any, train: int = 4) -> Any:
    gradient, adc = readout()
    pulse, selection, _ = selective(160, "refocusing", 2 * THICKNESS)
    for shot in range(SIZE // train):
        excite(sequence)
        sequence.add_block(lobe("x", gradient.area / 2))
        for line in LINES[shot :: SIZE // train]:
            sequence.add_block(lobe("z", 500))
            sequence.add_block(pulse, selection)
            sequence.add_block(lobe("z", 500), lobe("y", line / WIDTH))
            sequence.add_block(gradient, adc)
            sequence.add_block(lobe("y", -line / WIDTH))
    return sequence


def echo_planar(
    sequence: Any, has_ramps: bool, navigators: int = 0, direction: int = 1, oversampling: int = 1, late: float = 0
) -> Any:
    """The samples on a flat top are `late` by so many of their steps."""
    gradient, adc = readout(oversampling=oversampling)
    adc.delay += late * adc.dwell
    if has_ramps:
        gradient = pp.make_trapezoid("x", area=SIZE / WIDTH, rise_time=2e-4, duration=8e-4)
        adc = pp.make_adc(40 * oversampling, duration=8e-4)
    excite(sequence)
    sequence.add_block(lobe("x", -gradient.area / 2))
    for number in range(navigators + SIZE):
        if number == navigators:
            sequence.add_block(lobe("y", LINES[::direction][0] / WIDTH))
        sequence.add_block(pp.scale_grad(gradient, (-1) ** number), adc)
        if number >= navigators:
            sequence.add_block(pp.make_trapezoid("y", area=direction / WIDTH, duration=1e-4))
    return sequence


def radial(sequence: Any, spokes: int = 40, echoes: int = 1, partitions: Iterable[int] | None = None) -> Any:
    """The spokes go all round, so that each has its reverse among them."""
    gradient, adc = readout(oversampling=2)
    for partition in partitions or [0]:
        for angle in 2 * np.pi * np.arange(spokes) / spokes:
            excite(sequence, thickness=0.08 if partitions else THICKNESS)
            start = pp.rotate(lobe("x", -gradient.area / 2), angle=angle, axis="z")
            sequence.add_block(*start, lobe("z", partition / 0.08))
            for echo in range(echoes):
                sequence.add_block(*pp.rotate(gradient, angle=angle + np.pi * echo, axis="z"), adc)
    return sequence


def half_pulses(sequence: Any) -> Any:
    """Each line is measured twice, with opposite gradients under a pulse that ends at its peak."""
    gradient, adc = readout()
    pulse, selection, rephaser = pp.make_sinc_pulse(
        0.2, duration=1e-3, slice_thickness=THICKNESS, time_bw_product=2, center_pos=1, return_gz=True, use="excitation"
    )
    for line in LINES:
        for sign in (1, -1):
            sequence.add_block(pulse, pp.scale_grad(selection, sign))
            sequence.add_block(pp.scale_grad(rephaser, sign), lobe("x", -gradient.area / 2), lobe("y", line / WIDTH))
            sequence.add_block(gradient, adc)
    return sequence


def spiral(sequence: Any, arms: int = 3, is_oversampled: bool = False) -> Any:
    """Each arm is one arbitrary gradient on each axis, and ends with an extended trapezoid."""
    steps = 800
    shares = np.arange(1, 2 * steps)[:: 1 if is_oversampled else 2] / (2 * steps)
    radii = shares**2 * SIZE / 2 / WIDTH
    turning = 2j * np.pi * 1.5 * SIZE / 2 / arms * 2 * shares
    velocity = (2 * radii / shares + radii * turning) * np.exp(turning * shares / 2) / (steps * 1e-5)
    # pypulseq leaves out the edges of an oversampled gradient, and joins its first sample to the gradient before.
    velocity[0] = 0
    for arm in range(arms):
        turned = velocity * np.exp(2j * np.pi * arm / arms)
        excite(sequence)
        gradients = [
            pp.make_arbitrary_grad(axis, part, first=0, oversampling=is_oversampled)
            for axis, part in (("x", turned.real), ("y", turned.imag))
        ]
        sequence.add_block(*gradients, pp.make_adc(1600, dwell=5e-6))
        ends = [
            pp.make_extended_trapezoid(g.channel, np.array([g.last, 0]), times=np.array([0, 5e-4])) for g in gradients
        ]
        sequence.add_block(*ends)
    return sequence


def save(sequence: Any, path: str, version: str = "1.5") -> Any:
    """Writes `sequence`, and gives what pypulseq reads from that file."""
    sequence.write(path, check_timing=False, remove_duplicates=False, v141_compat=version != "1.5")
    if version == "1.3":
        Path(path).write_text(as_version_1_3(Path(path).read_text()))
    again = pp.Sequence()
    # pypulseq 1.5.0 fails on a list in a shape of version 1.3, and when it merges oversampled gradients.
    with mock.patch.object(read_seq, "decompress_shape", decompress_list):
        again.read(path, detect_rf_use=version != "1.5", remove_duplicates=False)
    return again


def decompress_list(shape: Any, force_decompression: bool) -> Any:
    shape.data = np.array(shape.data)
    return decompress_shape(shape, force_decompression)


def as_version_1_3(text: str) -> str:
    """A file of version 1.4 without time shapes. A block's duration becomes a delay, and each shape is compressed."""
    text = text.replace("minor 4", "minor 3").split("[SIGNATURE]")[0]
    parts = re.split(r"^(\[[A-Z]+\])\n", text, flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    durations = sorted({int(row.split()[1]) for row in sections["[BLOCKS]"].split("\n\n")[0].splitlines()} - {0})
    for heading, count in (("[RF]", 4), ("[GRADIENTS]", 3)):
        if heading in sections:
            sections[heading] = re.sub(rf"^( *\d+ +(?:\S+ +){{{count - 1}}})0 ", r"\1", sections[heading], flags=re.M)

    shapes = ""
    for shape in sections.pop("[SHAPES]", "").split("shape_id ")[1:]:
        number, _, samples, *values = shape.split()
        if len(values) == int(samples):
            differences = np.diff(np.array(values, float), prepend=0) + 1e-12 * (np.arange(len(values)) % 2)
            values = [repr(float(difference)) for difference in differences]
        shapes += f"shape_id {number}\nnum_samples {samples}\n" + "\n".join(values) + "\n\n"
    sections["[DELAYS]"] = "".join(f"{steps} {10 * steps}\n" for steps in durations) + "\n"
    if shapes:
        sections["[SHAPES]"] = "\n" + shapes
    return "".join(f"{heading}\n{body}" for heading, body in sections.items())
