"""`larmor fit` against SciPy's least squares and BART's signals, and its NIfTI files against NiBabel."""

import nibabel
import numpy as np
import pytest
from scipy.optimize import least_squares
from tools import bart, larmor, read_cfl, write_cfl

PIXELS = 24
ECHOES = np.array([40.0, 10, 20, 30, 160, 80, 120, 80])
MOLLI = np.array([100.0, 1100, 2100, 3100, 4100, 180, 1180, 2180])
LOOK_LOCKER = np.arange(1, 31) * 120.0


def listed(times):
    return ",".join(map(str, times))


def curve(model, times, time, amplitude, inversion):
    decay = np.exp(-times / time)
    return amplitude * decay if model == "t2" else amplitude - inversion * decay


def scipys_time(model, times, values, start):
    """From the true parameters. The amplitudes are complex if the values are."""

    def misfit(x):
        if np.isrealobj(values):
            return abs(curve(model, times, np.exp(x[0]), x[1], x[2])) - values
        return (curve(model, times, np.exp(x[0]), x[1] + 1j * x[3], x[2] + 1j * x[4]) - values).view(float)

    time, amplitude, inversion = start
    if np.isrealobj(values):
        amplitude, inversion = abs(amplitude), abs(inversion)
    first = [np.log(time), amplitude.real, inversion.real, amplitude.imag, inversion.imag]
    found = least_squares(misfit, first, method="lm", xtol=1e-12, ftol=1e-12)
    return np.exp(found.x[0]), np.linalg.norm(found.fun) / np.linalg.norm(values)


@pytest.mark.parametrize("kind", ["complex", "magnitude"])
@pytest.mark.parametrize("model, times", [("t2", ECHOES), ("t1-ir", MOLLI), ("t1-ir", LOOK_LOCKER)])
def test_noisy_pixels_get_scipys_times(model, times, kind):
    random = np.random.default_rng(1)
    true = np.geomspace(25, 400, PIXELS) if model == "t2" else np.geomspace(300, 2500, PIXELS)
    amplitude = random.uniform(0.5, 1, PIXELS) * np.exp(2j * np.pi * random.random(PIXELS))
    inversion = amplitude * random.uniform(1.6, 2, PIXELS)
    series = curve(model, times[:, None], true, amplitude, inversion)
    series += 0.01 * (random.normal(size=series.shape) + 1j * random.normal(size=series.shape))
    if kind == "magnitude":
        series = abs(series)
    np.save("series.npy", series)
    larmor(f"fit series.npy time.npy --axes echo,x --model {model} --times {listed(times)} --residual residual.npy")

    starts = zip(true, amplitude, inversion, strict=True)
    expected = [scipys_time(model, times, values.copy(), start) for values, start in zip(series.T, starts, strict=True)]
    expected_times, expected_residuals = np.transpose(expected)
    # With magnitudes, SciPy may stay at the true signs where others fit better.
    same = np.load("residual.npy") > expected_residuals - 1e-5
    assert same.sum() >= (PIXELS - 2 if (model, kind) == ("t1-ir", "magnitude") else PIXELS)
    np.testing.assert_allclose(np.load("time.npy")[same], expected_times[same], rtol=1e-4)
    np.testing.assert_allclose(np.load("residual.npy")[same], expected_residuals[same], atol=1e-5)


def test_barts_spin_echoes_give_their_t2():
    bart("signal -T -e 0.01 -n 16 -1 1:1:1 -2 0.02:0.22:5 signal")
    larmor("fit signal t2.cfl --model t2 --times 0,0.01,... --series echo")
    np.testing.assert_allclose(read_cfl("t2").ravel(), 0.02 + 0.04 * np.arange(5), rtol=1e-4)


def test_barts_look_locker_flash_gives_its_t1():
    bart("signal -F -I -r 0.005 -f 6 -n 600 -1 0.4:2.4:5 -2 1:1:1 signal")
    larmor("fit signal t1.cfl --model t1-ir --times 0,0.005,... --series echo --look-locker")
    np.testing.assert_allclose(read_cfl("t1").ravel(), 0.4 + 0.4 * np.arange(5), rtol=1e-3)


def test_a_basis_is_numpys_and_bart_takes_a_series_to_its_coefficients():
    times = np.arange(1, 13) * 10.0
    experiment = f"--model t2 --times {listed(times)} --range 20,400"
    larmor(f"basis basis.cfl {experiment} --coefficients 3")
    vectors = np.linalg.svd(np.exp(-times[:, None] / np.geomspace(20, 400, 128)))[0][:, :3]
    np.testing.assert_allclose(
        read_cfl("basis"), (vectors * np.sign(vectors[0])).reshape(1, 1, 1, 1, 1, 12, 3), atol=1e-6
    )

    true = np.geomspace(25, 300, 6).reshape(2, 3)
    write_cfl("series", 1j * np.exp(-times / true[:, :, None, None, None, None]))
    bart("fmac -C -s 32 series basis coefficients")
    larmor(f"fit coefficients t2.cfl --basis basis {experiment}")
    np.testing.assert_allclose(read_cfl("t2"), true, rtol=1e-4)


def test_a_nifti_series_keeps_its_geometry():
    affine = np.array([[0, -1.5, 0, 20], [1.2, 0, 0, -30], [0, 0, 4, 7], [0, 0, 0, 1]])
    true = np.linspace(400, 1800, 5 * 4 * 3).reshape(5, 4, 3)
    series = nibabel.Nifti1Image(abs(curve("t1-ir", MOLLI, true[..., None], 900, 1700)), affine)
    series.set_data_dtype(np.int16)
    nibabel.save(series, "series.nii.gz")
    np.savetxt("times.txt", MOLLI)
    larmor("fit series.nii.gz t1.nii.gz --model t1-ir --times times.txt --amplitude a.nii --max-memory 20K")

    for name, expected in [("t1.nii.gz", true), ("a.nii", np.full(true.shape, 900))]:
        image = nibabel.load(name)
        assert image.shape == true.shape and image.get_data_dtype() == np.float32
        np.testing.assert_allclose(image.affine, affine, atol=1e-5)
        np.testing.assert_allclose(image.get_fdata(), expected, rtol=2e-4)
