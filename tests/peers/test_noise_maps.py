"""Noise maps against true repetitions, and g-factors against closed forms. `-s` shows the figures."""

from pathlib import Path

import multiband
import nibabel
import numpy as np
import pydicom
import pytest
from epi_scanner import Epi, Flaws, coil_images
from scanner import Scan, fft, header, ifft
from tools import CORPUS, larmor
from twix_writer import Measurement, write

SIDE = 48
COILS = 8
NOISE = 19
X, Y = np.meshgrid(*[np.arange(SIDE) * 2 / SIDE - 1] * 2, indexing="ij")
INSIDE = (X / 0.8) ** 2 + (Y / 0.9) ** 2 < 1
OBJECT = INSIDE * (1 + 0.3 * np.sin(7 * X) * np.cos(5 * Y) + ((X - 0.2) ** 2 + Y**2 < 0.05)) * np.exp(1j * X * Y)
TO_COILS = X + 1j * Y - 1.5 * np.exp(2j * np.pi * np.arange(COILS) / COILS)[:, None, None]
MAPS = np.exp(1j * np.angle(TO_COILS)) / abs(TO_COILS) ** 1.5
KSPACE = fft(MAPS * OBJECT, (1, 2))


def white(shape, seed):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)


MIXING = np.diag(np.linspace(0.6, 1.4, COILS)) + 0.2 * white((COILS, COILS), 1)


def correlated(shape, seed, level=0.01):
    """The coils are along the third axis from the end."""
    return level * np.einsum("ij,...jxy->...ixy", MIXING, white(shape, seed))


def lines(step, reference=0):
    offsets = np.arange(SIDE) - SIDE // 2
    return (offsets % step == 0) | (abs(offsets + 0.5) < reference / 2)


def save(**arrays):
    for name, array in arrays.items():
        np.save(name, array.astype(np.complex64))


def measured(arguments, option="--noise-map"):
    said = larmor(f"recon {arguments} image.npy {option} map.npy --device cpu")
    return np.load("map.npy"), said


def ratio(name, found, expected):
    """The root mean square of a map's ratio to what is expected."""
    value = np.sqrt(np.mean((found / expected) ** 2))
    print(f"{name}: {value:.3f}")
    return value


def power_ratio(name, found, repeated):
    """The ratio of two maps' root mean squares, which chance in the repetitions does not bias."""
    return ratio(name, np.linalg.norm(found), np.linalg.norm(repeated))


def closed_form(step, covariance, whitens):
    """The g-factor of least squares, weighted or not, over that of the same without skipped lines."""
    weight = np.linalg.inv(covariance) if whitens else np.eye(COILS)

    def variances(maps):
        adjoint = maps.conj().swapaxes(-1, -2)
        unfolding = np.linalg.solve(adjoint @ weight @ maps, adjoint @ weight)
        return np.einsum("...ic,cd,...id->...i", unfolding, covariance, unfolding.conj()).real

    folded = variances(MAPS.reshape(COILS, SIDE, step, -1).transpose(1, 3, 0, 2)).transpose(0, 2, 1)
    return np.sqrt(folded.reshape(SIDE, SIDE) / variances(MAPS.transpose(1, 2, 0)[..., None])[..., 0])


@pytest.mark.parametrize(("step", "is_correlated"), [(3, True), (4, False)])
def test_the_g_factor_of_regular_sense_has_its_closed_form_at_default_settings(step, is_correlated):
    samples = correlated((COILS, 1, 2000), 2)[:, 0]
    noise = correlated(KSPACE.shape, 3) if is_correlated else 0.01 * white(KSPACE.shape, 3)
    save(k=(KSPACE + noise) * lines(step), maps=MAPS, noise=samples)
    options = "--noise noise.npy" if is_correlated else ""
    found, said = measured(f"--axes coil,x,y --method sense --maps maps.npy {options} k.npy", "--gfactor")

    expected = closed_form(step, samples @ samples.conj().T if is_correlated else np.eye(COILS), True)
    highest = expected > np.quantile(expected, 0.95)
    print(f"greatest g {expected.max():.1f}, error in a pixel {np.std(found / expected):.3f}")
    assert ratio("all", found, expected) == pytest.approx(1, abs=0.01)
    assert ratio("the highest twentieth", found[highest], expected[highest]) == pytest.approx(1, abs=0.025)
    assert np.std(found / expected) < 0.055
    assert ("converged solution" in said) == ("stopped at its limit" in said)


def test_the_g_factor_without_prewhitening_has_its_closed_form():
    samples = correlated((COILS, 1, 1000), 2)[:, 0]
    scan = Scan().add_lines((KSPACE + correlated(KSPACE.shape, 3)).transpose(1, 2, 0), range(0, SIDE, 2))
    scan.add(samples.T, (NOISE,))
    scan.save(header((SIDE, SIDE), centres=(SIDE // 2,)))
    save(maps=MAPS.transpose(1, 2, 0))
    found, _ = measured("--method sense --maps maps.npy --no-whiten --replicas 50 scan.h5", "--gfactor")
    expected = closed_form(2, samples @ samples.conj().T, False)
    assert ratio("not whitened", found, expected) == pytest.approx(1, abs=0.01)
    assert np.std(found / expected) < 0.08


RANDOM_LINES = lines(SIDE, 12) | (np.random.default_rng(4).random(SIDE) < 0.3)


@pytest.mark.parametrize(
    ("options", "sampled", "level", "tolerance"),
    [
        ("--method rss", lines(1), 0.01, 0.02),
        ("--method combine --maps maps.npy --magnitude", lines(1), 0.01, 0.02),
        ("--method sense --maps maps.npy --compress 5", lines(2), 0.01, 0.02),
        ("--method sense --maps maps.npy", RANDOM_LINES, 0.01, 0.05),
        ("--method rss --partial-fourier pocs", np.arange(SIDE) >= 14, 0.01, 0.05),
        ("--method grappa", lines(3, 20), 0.01, 0.05),
        ("--method nlinv --magnitude", lines(2, 6), 0.03, 0.2),
        ("--method cs --maps maps.npy", RANDOM_LINES, 0.15, 0.2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_noise_map_is_the_spread_of_true_repetitions(options, sampled, level, tolerance):
    repetitions = (KSPACE + correlated((16, *KSPACE.shape), 5, level)) * sampled
    save(all=repetitions, one=repetitions[0], maps=MAPS, noise=correlated((COILS, 1, 4000), 2, level)[:, 0])
    larmor(f"recon all.npy images.npy --axes rep,coil,x,y --noise noise.npy {options} --device cpu")
    repeated = np.load("images.npy").std(0, ddof=1)
    found, _ = measured(f"--axes coil,x,y --noise noise.npy {options} --replicas 16 one.npy")

    power_ratio("background", found[~INSIDE], repeated[~INSIDE])
    assert power_ratio(options, found[INSIDE], repeated[INSIDE]) == pytest.approx(1, abs=tolerance)


def radial(images, spokes):
    """Saves traj.npy, and gives its points as kx + i ky, and the direct sum of `images` at those."""
    points = np.exp(1j * np.pi * np.arange(spokes) / spokes)[:, None] * (np.arange(2 * SIDE) - SIDE + 0.5) / 2
    np.save("traj.npy", np.stack([points.real, points.imag], -1).astype(np.float32))
    along_x, along_y = (np.exp(-1j * np.pi * np.outer(k, X[:, 0])) for k in (points.real, points.imag))
    return points, (along_x @ images * along_y).sum(-1).reshape(*images.shape[:-2], *points.shape) / SIDE


@pytest.mark.parametrize("options", ["--method combine", "--method sense --reg l2:0.01"])
def test_radial_noise_is_the_spread_of_true_repetitions(options):
    _, samples = radial(MAPS * OBJECT, 40)
    repetitions = samples + 0.01 * white((12, *samples.shape), 6)
    save(all=repetitions, one=repetitions[0], maps=MAPS)
    options += " --traj traj.npy --maps maps.npy"
    larmor(f"recon all.npy images.npy --axes rep,coil,shot,sample {options} --device cpu")
    found, _ = measured(f"--axes coil,shot,sample {options} --noise-level 0.01 --replicas 12 one.npy")
    assert power_ratio(options, found, np.load("images.npy").std(0, ddof=1)) == pytest.approx(1, abs=0.03)


def test_the_g_factor_of_gridding_is_the_cost_of_its_weights_whatever_their_scale():
    points, samples = radial(OBJECT, 76)
    save(k=samples)
    np.save("ramp.npy", 1000 * abs(points).astype(np.float32))
    options = f"--axes shot,sample --traj traj.npy --weights ramp.npy --size {SIDE},{SIDE} --noise-level 0.01"
    found, _ = measured(f"--method rss {options} --replicas 30 k.npy", "--gfactor")
    # A ramp costs 4/3 in power, and a disc has π/4 of the square's samples, in π/4 of its band.
    # The ramp also brightens the image a little, as it overweights the centre.
    along_x, along_y = (np.exp(1j * np.pi * np.outer(k, X[:, 0])) for k in (points.real, points.imag))
    gridded = (along_x.T * (abs(points) * np.pi / 76 / 2 * samples).ravel()) @ along_y / SIDE
    expected = np.sqrt(4 / 3) * np.pi / 4 * np.linalg.norm(OBJECT) / np.linalg.norm(gridded)
    assert ratio("ramp", found[INSIDE], expected) == pytest.approx(1, abs=0.03)


def test_the_g_factor_of_coefficients_does_not_depend_on_the_scale_of_their_curves():
    basis = np.array([[1, 1, 1, 1], [30, 10, -10, -30]]).T
    save(k=KSPACE * basis.sum(1)[:, None, None, None] + 0.01 * white((4, *KSPACE.shape), 7), maps=MAPS, basis=basis)
    options = "--axes echo,coil,x,y --method sense --maps maps.npy --basis basis.npy --noise-level 0.01"
    found, _ = measured(f"{options} --replicas 10 k.npy", "--gfactor")
    assert [ratio("coefficient", each, 1) for each in found] == pytest.approx([1, 1], abs=0.02)


def filtered(shape, seed, level):
    """Samples x coils from a receiver whose filter passes the middle 70% of its band, where the noise has `level`."""
    passed = abs(np.arange(shape[0]) / shape[0] - 0.5) < 0.35
    return level * fft(ifft(white(shape, seed), (0,)) * passed[:, None], (0,))


def oversampled_scan(averages_of_line):
    """At 4 µs a sample, with noise of 0.01, and noise readouts at 1 µs."""
    kspace = fft(np.pad((MAPS * OBJECT)[:2].transpose(1, 2, 0), [(SIDE // 2,) * 2, (0, 0), (0, 0)]))
    scan = Scan()
    for line in range(SIDE):
        for average in range(averages_of_line(line)):
            noise = filtered((2 * SIDE, 2), len(scan.readouts), 0.01)
            scan.add(kspace[:, line] + noise, y=line, average=average, sample_time_us=4)
    return scan, header((2 * SIDE, SIDE), (SIDE, SIDE), centres=(SIDE // 2,))


@pytest.mark.parametrize("is_noise_apart", [False, True])
def test_dwell_times_the_receivers_filter_oversampling_and_averages_are_allowed_for(is_noise_apart):
    scan, xml = oversampled_scan(lambda line: 4 if line % 3 == 0 else 1)
    with_noise = Scan() if is_noise_apart else scan
    for number in range(24):
        with_noise.add(filtered((256, 2), 1000 + number, 0.02), (NOISE,), sample_time_us=1)
    with_noise.save(xml, "noise.h5")
    scan.save(xml)

    found, _ = measured("--noise noise.h5 scan.h5" if is_noise_apart else "scan.h5")
    expected = 0.01 * np.sqrt((1 / 4 + 1 + 1) / 3 / 2)
    assert found.shape == (SIDE, SIDE)
    assert ratio("scanner", found[INSIDE], expected) == pytest.approx(1, abs=0.03)


def test_a_fully_sampled_scan_has_a_g_factor_of_one_with_averages_and_margins():
    scan, xml = oversampled_scan(lambda line: 2 if 6 <= line < SIDE - 6 else 0)
    scan.save(xml)
    found, _ = measured("--method combine --noise-level 0.01 scan.h5", "--gfactor")
    assert ratio("full", found[INSIDE], 1) == pytest.approx(1, abs=0.015)


def test_twix_noise_of_an_adjustment_has_its_own_dwell_time_and_the_maps_go_to_dicom():
    adjustment = Measurement((SIDE, SIDE, 1), name="AdjCoilSens")
    for number in range(16):
        adjustment.add(0.02 * white((2, 256), number), ["NOISEADJSCAN"])
    scan = Measurement((SIDE, SIDE, 1))
    scan.settings["sRXSPEC.alDwellTime[0]"] = 20_000
    kspace = fft(np.pad((MAPS * OBJECT)[:2].transpose(1, 2, 0), [(SIDE // 2,) * 2, (0, 0), (0, 0)]))
    scan.add_lines((kspace + 0.01 * white(kspace.shape, 99))[:, :, None])
    write("scan.dat", adjustment, scan)

    larmor("recon scan.dat image --dicom --noise-map noise --gfactor g.nii --device cpu")
    image, noise = (pydicom.dcmread(next(Path(folder).iterdir())) for folder in ("image", "noise"))
    slope = noise.RealWorldValueMappingSequence[0].RealWorldValueSlope
    is_bright = image.pixel_array > 0.1 * image.pixel_array.max()
    assert ratio("twix", slope * noise.pixel_array[is_bright], 0.01 / np.sqrt(2)) == pytest.approx(1, abs=0.03)
    assert noise.ImagePositionPatient == image.ImagePositionPatient
    assert noise.SeriesDescription.startswith("noise") and noise.SeriesNumber == image.SeriesNumber + 2
    assert nibabel.load("g.nii").header.get_zooms()[:2] == (2, 2)
    assert "folder that holds no other" in larmor("recon scan.dat image --dicom --noise-map image/n.npy", status=1)


def test_regridding_epi_is_allowed_for():
    images = coil_images()
    epi = Epi(noise=0.01 / np.sqrt(2), ramp=200, flat_top=40)
    for repetition in range(8):
        epi.shot(images, Flaws(), repetition=repetition)
    epi.save()
    found, _ = measured("--no-ghost-correction --noise-level 0.01 --replicas 8 scan.h5")
    repetitions = np.load("image.npy")
    inside = repetitions.mean(-1) > 0.2 * repetitions.max()
    repeated = repetitions.std(-1, ddof=1)[inside]
    ratio("without the regridding", 0.01 / np.sqrt(2), np.sqrt(np.mean(repeated**2)))
    assert power_ratio("EPI", found[inside, 0], repeated) == pytest.approx(1, abs=0.05)


def test_the_separation_of_multi_band_slices_is_allowed_for():
    kspace = multiband.head(32, 3, 8)
    protocol = multiband.Protocol(kspace, 3, noise=0.01)
    scan = Scan()
    protocol.add(scan, kspace, range(4, 28), (20,))
    for repetition in range(8):
        protocol.add(scan, protocol.collapsed(), protocol.lines, repetition=repetition)
    multiband.save(scan, protocol.header())

    found, _ = measured("--noise-level 0.01 --replicas 8 scan.h5")
    repetitions = np.load("image.npy")
    inside = repetitions.mean(-1) > 0.2 * repetitions.max()
    repeated = repetitions.std(-1, ddof=1)[inside]
    assert ratio("amplified", np.sqrt(np.mean(repeated**2)), 0.01 / np.sqrt(2)) > 1.2
    assert power_ratio("multi-band", found[inside, 0], repeated) == pytest.approx(1, abs=0.05)
    assert "multi-band" in larmor("recon scan.h5 image.npy --noise-map map.npy", status=1)


@pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")
def test_the_estimated_noise_of_a_real_scan_is_that_of_its_two_repetitions():
    found, said = measured(f"--replicas 20 {CORPUS}/mri/twix/gre_repeated.dat")
    repetitions = np.load("image.npy")
    inside = repetitions.mean(-1) > 0.3 * repetitions.max()
    repeated = np.diff(repetitions)[inside, 0] / np.sqrt(2)
    assert "estimated" in said
    assert power_ratio("real", found[inside, 0], repeated - repeated.mean()) == pytest.approx(1, abs=0.15)
