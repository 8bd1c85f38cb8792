"""Pulseq files against pypulseq, and scans that are simulated at pypulseq's positions."""

import re
from pathlib import Path

import nibabel
import numpy as np
import pypulseq as pp
import pytest
import scanner
import sequences as made
from scipy.spatial.transform import Rotation
from sequences import LINES, SIZE, WIDTH, new
from tools import CORPUS, larmor, loaded, nrmse

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# Gaussian blobs without any symmetry, as their centres in metres and their heights.
BLOBS = [((0.05, 0.02, 0.01), 1.0), ((-0.04, 0.05, -0.01), 0.6), ((0.0, -0.06, 0.0), 0.3)]
SIGMA = 0.012
DIRECTIONS = {"read_dir": (0, 1, 0), "phase_dir": (0, 0, 1), "slice_dir": (1, 0, 0), "position": (5, 6, 7)}


def short_spiral(sequence):
    """One arbitrary gradient that starts and ends at 0, which every version can hold."""
    made.excite(sequence)
    wave = 2e5 * np.sin(np.pi * (np.arange(200) + 0.5) / 200) ** 2 * np.exp(0.1j * np.arange(200))
    gradients = [
        pp.make_arbitrary_grad(axis, part, first=0, last=0)
        for axis, part in zip("xy", (wave.real, wave.imag), strict=True)
    ]
    sequence.add_block(*gradients, pp.make_adc(500, dwell=3.7e-6, delay=5e-5))
    return sequence


def pulse_in_the_readouts_block(sequence):
    pulse = pp.make_block_pulse(0.1, duration=2e-5, delay=3e-4, use="excitation")
    for amplitude in (1e5, -2e5):
        gradient = pp.make_trapezoid("y", amplitude=amplitude, flat_time=1e-3)
        sequence.add_block(pulse, gradient, pp.make_adc(16, dwell=2e-5, delay=4e-4))
    return sequence


ALL = ("1.3", "1.4", "1.5")
SEQUENCES = {
    "gradient echo": (lambda: made.gradient_echo(new(), LINES[::5], echoes=2, offsets=(0, 0.01)), ALL),
    "volume": (lambda: made.gradient_echo(new(), LINES[::9], "yzx", partitions=range(-2, 2)), ALL),
    "turbo spin echo": (lambda: made.turbo_spin_echo(new(), 12), ALL),
    "epi": (lambda: made.echo_planar(new(), True, 3), ALL),
    "radial": (lambda: made.radial(new(), 5), ALL),
    "arbitrary": (lambda: short_spiral(new()), ALL),
    "spiral": (lambda: made.spiral(new()), ALL[1:]),
    "oversampled spiral": (lambda: made.spiral(new(), is_oversampled=True), ALL[2:]),
    "pulse in the block": (lambda: pulse_in_the_readouts_block(new()), ALL[1:]),
}


@pytest.mark.parametrize("name, version", [(name, v) for name, (_, versions) in SEQUENCES.items() for v in versions])
def test_positions_are_those_of_pypulseq(name, version):
    expected = made.save(SEQUENCES[name][0](), "a.seq", version).calculate_kspace()[0]
    assert np.abs(expected).max() > 20
    # That is a 4000th of a step.
    assert np.abs(loaded("a.seq") - expected).max() < 1e-3


@pytest.mark.parametrize("version", ALL)
def test_labels_are_those_of_pypulseq(version):
    sequence = new()
    adc = pp.make_adc(4, dwell=1e-5)
    for number in range(9):
        sequence.add_block(adc, pp.make_label("LIN", "INC", 2), *made.labels(REV=number % 2, SLC=number // 3))
        sequence.add_block(pp.make_trigger("physio1", duration=1e-4), pp.make_label("REP", "INC", -1))
        if number == 4:
            sequence.add_block(*made.labels(LIN=-3, NAV=1))
    expected = made.save(sequence, "a.seq", version).evaluate_labels(evolution="adc")
    assert len(expected) == 5
    for name, values in expected.items():
        assert loaded(f"a.seq:{name}").tolist() == values.tolist()
    assert "no label 'ECO', only LIN, NAV" in larmor("convert a.seq:ECO a.npy", status=1)


def test_a_sequence_in_place_of_a_scan_is_named():
    made.save(short_spiral(new()), "a.seq")
    assert "a Pulseq sequence; give it with --seq" in larmor("recon a.seq a.npy", status=1)


def test_a_rotation_turns_the_gradients_of_its_blocks():
    """pypulseq reads no rotations, so they are added to the text."""
    sequence = new()
    made.excite(sequence)
    gradient, adc = made.readout()
    sequence.add_block(made.lobe("x", -50), made.lobe("y", 20))
    sequence.add_block(gradient, made.lobe("z", 10), adc)
    plain = made.save(sequence, "a.seq").calculate_kspace()[0]

    rotation = Rotation.from_rotvec([0.3, -0.8, 1.1])
    x, y, z, w = rotation.as_quat()
    text = re.sub(r"^([34]( +\d+){6}) +0$", r"\1 1", Path("a.seq").read_text(), flags=re.M)
    tables = f"[EXTENSIONS]\n1 7 1 0\n\nextension ROTATIONS 7\n1 {w} {x} {y} {z}\n\n[SHAPES]"
    Path("a.seq").write_text(text.replace("[SHAPES]", tables))
    assert np.abs(loaded("a.seq") - rotation.as_matrix() @ plain).max() < 1e-2


@pytest.mark.skipif(not CORPUS, reason="needs LARMOR_CORPUS")
@pytest.mark.parametrize("name", ["paired", "radial", "pulseq_epi"])
def test_positions_of_files_from_matlab(name):
    sequence = pp.Sequence()
    sequence.read(f"{CORPUS}/mri/twix/{name}.seq")
    assert np.abs(loaded(f"{CORPUS}/mri/twix/{name}.seq") - sequence.calculate_kspace()[0]).max() < 1e-3


def measure(sequence, gains=lambda number: 1, rows=slice(None), segments=1, noise=0):
    """Writes a.seq, and scan.h5 with the blobs' signal and a header that says nothing true of the encoding."""
    sequence = made.save(sequence, "a.seq")
    positions, *_, times = sequence.calculate_kspace()
    signal = sum(height * np.exp(-2j * np.pi * np.dot(centre, positions)) for centre, height in BLOBS)
    signal *= np.exp(-2 * (np.pi * SIGMA) ** 2 * (positions**2).sum(0))
    count = len(sequence.adc_times()[1]) * segments
    readouts = list(zip(np.split(signal, count), np.split(times, count), strict=True))

    scan = scanner.Scan()
    for _ in range(noise):
        scan.add(np.random.default_rng(0).normal(size=(64, 1)) * 1e-6, (19,))
    for number, (samples, moments) in enumerate(readouts[rows]):
        stamp = 1000 + round(moments[0] / 2.5e-3)
        scan.add(gains(number) * samples[:, None], y=number, acquisition_time_stamp=stamp, **DIRECTIONS)
    return scan


def write(scan, vendor=""):
    system = f"<acquisitionSystemInformation><systemVendor>{vendor}</systemVendor></acquisitionSystemInformation>"
    with scanner.ismrmrd.Dataset("scan.h5", mode="w") as file:
        file.write_xml_header(scanner.header((64, 64)).replace("<encoding>", system + "<encoding>"))
        for readout in scan.readouts:
            file.append_acquisition(readout)


def reconstruct(options="--method rss"):
    remarks = larmor(f"recon scan.h5 image.nii --seq a.seq --device cpu {options}")
    return nibabel.load("image.nii"), remarks


def error_in_the_patient(image, values=None):
    """Against the blobs where the header's directions put them, after the best scaling. A slice is their projection."""
    values = image.get_fdata() if values is None else values
    values = values.reshape((*values.shape, 1)[:3])
    indices = np.indices(values.shape).reshape(3, -1).T
    lps = nibabel.affines.apply_affine(image.affine, indices) * [-1, -1, 1] - DIRECTIONS["position"]
    frame = np.array([DIRECTIONS[name] for name in ("read_dir", "phase_dir", "slice_dir")])
    points = lps @ frame.T / 1000
    is_encoded = np.ptp(points, axis=0) > 1e-6
    truth = sum(h * np.exp(-(((points - c) * is_encoded) ** 2).sum(1) / (2 * SIGMA**2)) for c, h in BLOBS)
    found = values.ravel()
    return nrmse(found * (found @ truth) / (found @ found), truth)


VOLUME = (WIDTH, WIDTH, 0.08)
ON_A_GRID = {
    "plain": lambda: made.gradient_echo(new()),
    "lines from the top": lambda: made.gradient_echo(new(), [-line for line in LINES]),
    "lines between the points": lambda: made.gradient_echo(new(), np.array(LINES) + 0.5),
    "readout along y": lambda: made.gradient_echo(new(), axes="yxz"),
    "readout along z": lambda: made.gradient_echo(new((0.005, WIDTH, WIDTH)), axes="zyx"),
    "oversampled": lambda: made.gradient_echo(new(), np.arange(-18, 18) / 1.5, oversampling=2),
    "no field of view": lambda: made.gradient_echo(new(None)),
    "field of view in mm": lambda: made.gradient_echo(new((240, 240, 5))),
    "partial Fourier": lambda: made.gradient_echo(new(), LINES[:-3], skipped=3),
    "navigators": lambda: made.gradient_echo(new(), has_navigator=True),
    "turbo spin echo": lambda: made.turbo_spin_echo(new()),
    "epi": lambda: made.echo_planar(new(), False),
    "epi with a sample at the centre": lambda: made.echo_planar(new(), False, late=0.5),
    "epi with ramps": lambda: made.echo_planar(new(), True, 3, -1),
    "oversampled epi with ramps": lambda: made.echo_planar(new(), True, oversampling=2),
}


@pytest.mark.parametrize("name", ON_A_GRID)
def test_a_scan_on_a_grid_lands_where_its_object_is(name):
    write(measure(ON_A_GRID[name](), noise=2))
    image, remarks = reconstruct()
    assert "of a grid" in remarks or "on a grid" in remarks
    assert "warning" not in remarks and "units" not in remarks
    assert ("taken for navigators" in remarks) == (name in ("navigators", "epi with ramps"))
    assert image.shape[:2] == (SIZE, SIZE) and np.prod(image.shape) == SIZE**2
    assert image.header.get_zooms()[:2] == pytest.approx((10, 10), rel=1e-4)
    assert image.header.get_zooms()[2] == pytest.approx(5, rel=0.05)
    assert error_in_the_patient(image) < 0.01


def test_a_volume_on_a_grid():
    write(measure(made.gradient_echo(new(VOLUME), LINES[2:-2], partitions=range(-4, 4))))
    image, _ = reconstruct()
    assert image.shape == (SIZE, 20, 8)
    # The blobs' tails wrap around in the slab.
    assert error_in_the_patient(image) < 0.05


OFF_GRID = {
    "radial": (lambda: made.radial(new(), 80), 1, (SIZE, SIZE, 1)),
    "spiral in segments": (lambda: made.spiral(new()), 4, (SIZE, SIZE, 1)),
    "stack of stars": (lambda: made.radial(new(VOLUME), 31, partitions=range(-4, 4)), 1, (SIZE, SIZE, 8)),
}


@pytest.mark.parametrize("name", OFF_GRID)
def test_a_scan_off_the_grid_lands_where_its_object_is(name):
    make, segments, shape = OFF_GRID[name]
    write(measure(make(), segments=segments))
    image, remarks = reconstruct()
    assert "on no grid" in remarks and "warning" not in remarks
    assert (*image.shape, 1)[:3] == shape and np.prod(image.shape) == np.prod(shape)
    assert error_in_the_patient(image) < 0.1


def test_slices_echoes_and_repetitions_are_told_apart_without_labels():
    sequence = new((WIDTH, WIDTH, 0.015))
    for _ in range(2):
        made.gradient_echo(sequence, echoes=2, offsets=(0.006, -0.006, 0))
    write(measure(sequence, lambda n: (1 + n % 2) * (5, 1, 3)[n // 2 % 3] * (1, 7)[n // (6 * SIZE)]))
    image, remarks = reconstruct()
    assert all(words in remarks for words in ("3 frequencies", "at 2 times", "k-space 2 times"))
    # The axes are slice, repetition and echo.
    values = image.get_fdata()
    gains = np.einsum("s,r,e->sre", [1, 3, 5], [1, 7], [1, 2])
    assert nrmse(values, values[:, :, :1, :1, :1] * gains) < 1e-3
    centres = nibabel.affines.apply_affine(image.affine, [(12, 12, 0), (12, 12, 2)]) * [-1, -1, 1]
    assert np.allclose(centres, [(-1, 6, 7), (11, 6, 7)], atol=1e-2)


def test_echoes_off_the_grid_and_opposite_blips():
    write(measure(made.radial(new(), echoes=2), lambda n: 1 + n % 2))
    values = reconstruct()[0].get_fdata().squeeze()
    assert nrmse(values[..., 1], 2 * values[..., 0]) < 1e-2

    write(measure(made.echo_planar(made.echo_planar(new(), False), False, direction=-1), lambda n: 1 + n // SIZE))
    image, remarks = reconstruct()
    values = image.get_fdata().squeeze()
    assert "repetitions" in remarks and nrmse(values[..., 1], 2 * values[..., 0]) < 1e-2


def test_labels_give_the_counters_and_the_flags():
    sequence = new()
    sequence.add_block(made.readout()[1], *made.labels(NOISE=1))
    made.gradient_echo(sequence, range(-4, 4), label=lambda line: {"NOISE": 0, "REF": 1})
    for number in range(4):
        made.gradient_echo(sequence, LINES[::2], label=lambda line, n=number: {"REF": 0, "SET": n // 2, "AVG": n % 2})
    write(measure(sequence))
    described = larmor("info scan.h5 --seq a.seq")
    for words in ("24 x 24 x 1", "average 2, set 2", "50% of the lines", "1 for noise", "8 for calibration only"):
        assert words in described
    larmor("convert scan.h5 kspace.npy --seq a.seq")
    is_sampled = np.abs(np.load("kspace.npy")).reshape(SIZE, SIZE, -1).sum((0, 2)) > 0
    assert is_sampled.tolist() == [True, False] * (SIZE // 2)


def test_only_the_clock_lets_a_scan_have_other_readouts_than_its_sequence():
    sequence = made.gradient_echo(new())
    write(measure(sequence, rows=slice(20)), "Siemens")
    image, remarks = reconstruct()
    assert "ends after 20 of the sequence's 24 readouts" in remarks and image.shape[:2] == (SIZE, SIZE)
    write(measure(sequence, rows=slice(20)))
    assert "it has 24 readouts, and the scan 20" in larmor("recon scan.h5 a.npy --seq a.seq", status=1)

    write(measure(made.gradient_echo(made.gradient_echo(new()))), "Siemens")
    made.save(sequence, "a.seq")
    assert "runs through its sequence 2 times" in reconstruct()[1]
    for other, fault in [
        (made.gradient_echo(new(), echoes=3), "s apart in the scan"),
        (made.gradient_echo(new(), LINES[1:]), "it has 23 readouts, and the scan 48"),
        (made.gradient_echo(new(), oversampling=2), "has 48 samples, and the scan's has 24"),
    ]:
        made.save(other, "a.seq")
        assert fault in larmor("recon scan.h5 a.npy --seq a.seq", status=1)


def test_half_pulses_are_added():
    write(measure(made.half_pulses(new())))
    image, remarks = reconstruct()
    assert np.prod(image.shape) == SIZE**2 and "warning" not in remarks
    assert image.header.get_zooms()[2] == pytest.approx(5) and error_in_the_patient(image) < 0.01


def test_bipolar_echoes_with_a_sample_at_the_centre_keep_their_matrix():
    write(measure(made.gradient_echo(new(), echoes=2, late=0.5)))
    image, remarks = reconstruct()
    values = image.get_fdata().squeeze()
    assert values.shape == (SIZE, SIZE, 2) and "warning" not in remarks
    assert max(error_in_the_patient(image, values[..., echo]) for echo in range(2)) < 0.01


def measure_with_modulated_pulse(modulation):
    """`modulation` is a function of the time from the pulse's centre, and of its gradient."""
    pulse, selection, rephaser = made.EXCITATIONS[made.THICKNESS]
    modulated = type(pulse)(**vars(pulse))
    modulated.signal = pulse.signal * modulation(pulse.t - pulse.center, selection.amplitude)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(made.EXCITATIONS, made.THICKNESS, (modulated, selection, rephaser))
        write(measure(made.gradient_echo(new())))


def test_several_slices_at_once_are_refused_and_other_pulses_are_not():
    measure_with_modulated_pulse(lambda times, gradient: np.cos(2 * np.pi * 0.015 * gradient * times))
    assert "multi-band" in larmor("recon scan.h5 a.npy --seq a.seq", status=1)
    measure_with_modulated_pulse(lambda times, _: np.exp(2j * np.pi * 3e7 * times**2))
    assert "warning" not in reconstruct()[1]
    # Before version 1.4, a pulse that ends abruptly is followed by zeros while the coil rings down.
    measure_with_modulated_pulse(lambda times, _: times < 1e-5)
    assert "warning" not in reconstruct()[1]
