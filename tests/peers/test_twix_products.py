"""Scans like those of Siemens' own sequences, written by twixtools, and reconstructed at default settings."""

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tools import larmor, nrmse
from twix_writer import Measurement, write

RANDOM = np.random.default_rng(0)
COILS = 8
PIXEL = 4.0
OBLIQUE = Rotation.from_euler("zxy", [25, 70, -15], degrees=True)
PHASE, READ, NORMAL = OBLIQUE.as_matrix().T
CENTRE = np.array([10.0, -20.0, 30.0])
PLACE = {"position": CENTRE, "quaternion": np.roll(OBLIQUE.as_quat(), 1)}


def anatomy(points):
    """A head with two spots in it and no symmetry, at `points` in the patient."""
    x, y, z = np.moveaxis((points - CENTRE) @ np.stack([READ, PHASE, NORMAL], axis=1), -1, 0)

    def blob(at, radii):
        distance = np.sqrt(sum(((u - u0) / radius) ** 2 for u, u0, radius in zip((x, y, z), at, radii, strict=True)))
        return 1 / (1 + np.exp(np.minimum(8 * (distance - 1), 50)))

    return blob((0, 0, 0), (48, 40, 24)) + blob((20, 12, 8), (14, 14, 12)) - 0.6 * blob((-16, -14, -6), (16, 12, 12))


def signal(grid, thickness=PIXEL, centre=CENTRE):
    """The k-space of x, y, z, coil on `grid`, with Siemens' Fourier sign. The coils' sum of squares is 1."""
    steps = [
        (np.arange(length) - length // 2) * side for length, side in zip(grid, (PIXEL, PIXEL, thickness), strict=True)
    ]
    x, y, z = (part[..., None] for part in np.meshgrid(*steps, indexing="ij"))
    angles = 2 * np.pi * np.arange(COILS) / COILS
    along, across, up = 70 * np.cos(angles), 70 * np.sin(angles), 30 * (-1) ** np.arange(COILS)
    maps = np.exp(1j * (angles + (x * across - y * along) / 9000))
    maps /= 2000 + (x - along) ** 2 + (y - across) ** 2 + (z - up) ** 2
    maps /= np.linalg.norm(maps, axis=-1, keepdims=True)
    images = anatomy(centre + x * READ + y * PHASE + z * NORMAL)[..., None] * maps
    return np.fft.fftshift(np.fft.ifftn(np.fft.ifftshift(images, (0, 1, 2)), axes=(0, 1, 2), norm="ortho"), (0, 1, 2))


def noise(samples):
    return 0.0005 * (RANDOM.normal(size=(COILS, samples)) + 1j * RANDOM.normal(size=(COILS, samples)))


def add(scan, line, flags=(), **others):
    """Adds a `line` of samples x coils, with noise."""
    scan.add(line.T + noise(len(line)), flags, **(PLACE | others))


def after_adjustment(scan):
    """Writes `scan` as scanners since VD do: after a measurement of the coils' noise and sensitivities."""
    adjustment = Measurement((8, 8, 1), name="AdjCoilSens")
    for line in range(8):
        adjustment.add(noise(512), ["NOISEADJSCAN"], Lin=line)
        adjustment.add(noise(16), Lin=line, Set=0)
        adjustment.add(noise(16)[:2], Lin=line, Set=1)
    write("meas.dat", adjustment, scan)


def reference_flags(line, band, acceleration):
    """The flags of an accelerated scan's `line`, which is counted from the centre, or None if it is skipped."""
    is_image = line % acceleration == 0
    if -band // 2 <= line < band // 2:
        return ["PATREFSCAN", "PATREFANDIMASCAN"] if is_image else ["PATREFSCAN"]
    return [] if is_image else None


def errors(options=""):
    """The error of each volume of the NIfTI file against the anatomy at its voxels, with its shape and the messages."""
    messages = larmor(f"recon meas.dat out.nii --device cpu {options}")
    image = nibabel.load("out.nii")
    indices = np.moveaxis(np.indices(image.shape[:3]), 0, -1)
    truth = anatomy(nibabel.affines.apply_affine(image.affine, indices) * [-1, -1, 1])
    volumes = np.moveaxis(abs(np.asarray(image.dataobj)).reshape(*truth.shape, -1), -1, 0)
    found = [nrmse(volume * np.vdot(volume, truth) / np.vdot(volume, volume), truth) for volume in volumes]
    print(options, np.round(found, 4), messages)
    assert "warning" not in messages and "protocol states" not in messages
    return max(found), image.shape


@pytest.mark.parametrize("options", ["", "--method grappa"])
def test_mprage(options):
    """GRAPPA 2, 6/8 of the lines and 7/8 of the partitions, 25% of slice oversampling, 80% of slice resolution."""
    kspace = signal((64, 32, 20))
    scan = Measurement((32, 32, 16), (PIXEL,) * 3, name="tfl")
    scan.settings |= {"sKSpace.dSliceOversamplingForDialog": 0.25, "sKSpace.lPartitions": 16}
    scan.settings |= {"sPat.lAccelFactPE": 2, "sPat.ucRefScanMode": 2}
    scan.parameters |= {"iNoOfFourierLines": 23, "iNoOfFourierPartitions": 14}
    add(scan, np.zeros((512, COILS)), ["NOISEADJSCAN"])
    for line in range(-8, 16):
        scan.add_physiology()
        if (flags := reference_flags(line, 16, 2)) is not None:
            for z in range(-6, 8):
                add(scan, kspace[:, 16 + line, 10 + z], flags, centre=(32, 8, 6), Lin=8 + line, Par=6 + z)
    after_adjustment(scan)
    error, shape = errors(options)
    assert shape == (32, 32, 16)
    assert error < 0.05


@pytest.mark.parametrize("options", ["", "--method grappa"])
def test_volume_with_caipirinha_and_a_separate_reference(options):
    """As VIBE: two partial echoes that run both ways, and a reference with short readouts and its own counters."""
    kspace = signal((64, 32, 16))
    scan = Measurement((32, 32, 16), (PIXEL,) * 3, name="fl3d_vibe")
    scan.settings |= {"sPat.lAccelFactPE": 2, "sPat.lAccelFact3D": 2, "sPat.ucRefScanMode": 4, "lContrasts": 2}
    for line, z in np.ndindex(20, 12):
        add(scan, 0.5j * kspace[8:56, 6 + line, 2 + z], ["PATREFSCAN"], centre=(24, 10, 6), Lin=line, Par=z)
    for line in range(0, 32, 2):
        for z in range(line // 2 % 2, 16, 2):
            counters = {"centre": (22, 16, 8), "Lin": line, "Par": z}
            add(scan, kspace[10:, line, z], **counters)
            add(scan, 0.8j * kspace[:9:-1, line, z], ["REFLECT"], Eco=1, **counters)
    after_adjustment(scan)
    error, shape = errors(options)
    assert shape == (32, 32, 16, 2)
    assert error < 0.05


@pytest.mark.parametrize("options", ["", "--method grappa"])
def test_turbo_spin_echo(options):
    """Interleaved slices with gaps, phase-correction echoes, two averages, 50% of phase oversampling, and GRAPPA 2."""
    scan = Measurement((32, 28, 1), (PIXEL, PIXEL, 3), name="tse")
    scan.settings |= {"sKSpace.lPhaseEncodingLines": 36, "sKSpace.dPhaseOversamplingForDialog": 0.48}
    scan.settings |= {"sPat.lAccelFactPE": 2, "sPat.ucRefScanMode": 2, "sSliceArray.lSize": 5, "ucSequenceType": 8}
    scan.parameters |= {"phaseOversampling": 0.5, "iNoOfFourierLines": 35}
    for counter, height in enumerate([-2, 0, 2, -1, 1]):
        position = CENTRE + 6 * height * NORMAL
        kspace = signal((64, 42, 1), centre=position)[:, :, 0]
        place = {"centre": (32, 18, 0), "position": position, "Sli": counter}
        for echo in range(4):
            add(scan, kspace[:, 21], ["PHASCOR"], Lin=18, Seg=echo, **place)
        for average, line in np.ndindex(2, 36):
            if (flags := reference_flags(line - 18, 16, 2)) is not None:
                add(scan, kspace[:, 3 + line], flags, Lin=line, Seg=line // 9, Ave=average, **place)
    after_adjustment(scan)
    error, shape = errors(options)
    assert shape == (32, 28, 5)
    assert error < 0.05


def test_retrospectively_gated_cine():
    """Each heartbeat has four lines, and as many phases as it has time for. The heart's signal falls during each."""
    kspace = signal((64, 32, 1))[:, :, 0]
    scan = Measurement((32, 32, 1), (PIXEL, PIXEL, 8), name="CV")
    scan.settings |= {"sPhysioImaging.lMethod1": 8, "sPhysioImaging.lRetroGatedImages": 25}
    for beat, readouts in enumerate([42, 48, 41, 52, 40, 46, 50, 43]):
        scan.add_physiology()
        for number in range(readouts):
            line = 4 * beat + number % 4
            strength = 1 - 0.5 * number / readouts
            add(scan, strength * kspace[:, line], centre=(32, 16, 0), Lin=line, Phs=number // 4, Seg=number % 4)
    after_adjustment(scan)
    error, shape = errors()
    assert shape == (32, 32, 1, 10)
    assert error < 0.05
