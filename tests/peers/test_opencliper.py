"""OpenCLIPER's files, written here with SciPy and NumPy."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
from tools import larmor, nrmse, random_array

HEIGHT, WIDTH, COILS, FRAMES = 9, 14, 3, 4


def scan(of_rows):
    kspace = random_array((HEIGHT, WIDTH, COILS, FRAMES)) - 50
    maps = random_array((HEIGHT, WIDTH, COILS)) / 100
    sampled = np.random.default_rng(1).random((HEIGHT, 1 if of_rows else WIDTH, 1, FRAMES)) < 0.7
    expected = np.sum(np.fft.ifft2(kspace * sampled, axes=(0, 1)) * maps.conj()[..., None], 2)
    mask = sampled.squeeze().astype(np.uint32) if of_rows else 255 * sampled.squeeze().astype(np.uint8)
    dims = np.array([[2, 1, COILS, 1, FRAMES, WIDTH, HEIGHT]], np.uint32)
    return {"Dims": dims, "KData": kspace, "SensitivityMaps": maps, "SamplingMasks": mask}, expected


def image(name):
    larmor(f"recon {name} out.npy --method combine")
    return np.load("out.npy")


@pytest.mark.parametrize("of_rows", [True, False])
def test_each_form_gives_numpys_image_and_is_written_back(of_rows):
    variables, expected = scan(of_rows)
    scipy.io.savemat("scan.mat", variables)
    assert nrmse(image("scan.mat"), expected) < 1e-6
    np.save("mask.npy", variables["SamplingMasks"].reshape(HEIGHT, -1, 1, FRAMES))
    assert nrmse(image("scan.mat --mask mask.npy"), expected) < 1e-6

    larmor("convert scan.mat pair.cfl --opencliper")
    assert Path("pair.hdr").read_text() == f"{WIDTH} {HEIGHT} {COILS} {FRAMES} 1\n"
    mask = variables["SamplingMasks"]
    files = {
        "pair.cfl": variables["KData"].swapaxes(0, 1),
        "pair_SensitivityMaps.cfl": variables["SensitivityMaps"].swapaxes(0, 1),
        f"pair_SamplingMasks.{'u32' if of_rows else 'u8'}": mask if of_rows else mask.swapaxes(0, 1),
    }
    for name, array in files.items():
        assert nrmse(np.fromfile(name, array.dtype), array.ravel(order="F")) < 1e-6
    assert nrmse(image("pair"), expected.swapaxes(0, 1)) < 1e-6

    larmor("convert pair.cfl run7.raw --opencliper")
    member = f"run7{WIDTH}x{HEIGHT}_coil02_frame01.raw"
    assert nrmse(np.fromfile(member, np.complex64), variables["KData"][:, :, 2, 1].ravel()) < 1e-6
    assert nrmse(image(member), expected.swapaxes(0, 1)) < 1e-6

    larmor(f"convert {member} back.mat --opencliper")
    back = scipy.io.loadmat("back.mat")
    for name, array in variables.items():
        assert back[name].dtype == array.dtype and nrmse(back[name], array) < 1e-6, name
    Path(member.replace("coil02", "coil01")).unlink()
    assert "coil01_frame01.raw" in larmor(f"recon {member} out.npy", status=1)


def test_a_single_coils_volume_and_its_image():
    kspace = random_array((HEIGHT, WIDTH, 5, 2))
    scipy.io.savemat("scan.mat", {"Dims": np.uint32([3, 1, 1, 1, 2, WIDTH, HEIGHT, 5]), "KData": kspace})
    larmor("recon scan.mat image.mat --method combine --opencliper")
    written = scipy.io.loadmat("image.mat")
    assert written["Dims"].tolist() == [[3, 1, 0, 1, 2, WIDTH, HEIGHT, 5]]
    assert nrmse(written["XData"], np.fft.ifftn(kspace, axes=(0, 1, 2))) < 1e-6
    larmor("show image.mat image.gif")


@pytest.mark.parametrize(("place", "word"), [(2, "coils"), (4, "frames"), (5, "width"), (6, "height")])
def test_dims_that_contradict_a_variable_name_the_axis(place, word):
    variables, _ = scan(True)
    variables["Dims"][0, place] += 1
    scipy.io.savemat("scan.mat", variables)
    assert word in larmor("recon scan.mat out.npy", status=1)


def test_an_echo_in_the_middle_changes_only_the_images_sign():
    larmor("phantom k.npy --size 44,50 --acceleration 2")
    centred = np.load("k.npy").transpose(1, 2, 0)
    signs = (-1) ** np.add.outer(range(44), range(50))
    images = []
    for kspace in (np.fft.ifftshift(centred * signs[..., None], (0, 1)), centred * signs[..., None]):
        scipy.io.savemat("scan.mat", {"Dims": np.uint32([2, 1, 8, 1, 1, 50, 44]), "KData": kspace})
        larmor("recon scan.mat out.npy")
        images.append(np.load("out.npy"))
    assert nrmse(images[1] * signs, images[0]) < 1e-3


@pytest.mark.parametrize("band", [(20, 16), (1, 1), (2 * np.pi, 2 * np.pi)])
def test_trajectories_give_the_object_of_a_direct_sum_and_are_written_back(band):
    height, width, shots, samples = 16, 20, 48, 40
    y, x = np.mgrid[:height, :width] - np.array([height // 2, width // 2])[:, None, None]
    truth = np.exp(-((x - 3) ** 2) / 9 - (y + 2) ** 2 / 5)
    maps = np.stack([np.exp(0.1j * x), np.exp(-0.2j * y)], -1) / np.sqrt(2)
    cycles = np.outer(np.exp(1j * np.pi * np.arange(shots) / shots), np.arange(samples) / samples - 0.5)
    waves = np.exp(-2j * np.pi * (np.multiply.outer(cycles.real, x) + np.multiply.outer(cycles.imag, y)))
    kspace = np.tensordot(waves, truth[..., None] * maps) / np.sqrt(truth.size)
    points = np.stack([cycles.real, cycles.imag], -1) * band
    dims = np.uint32([2, 1, 2, 1, 1, samples, shots])
    scipy.io.savemat("scan.mat", {"Dims": dims, "KData": kspace, "SensitivityMaps": maps, "Trajectories": points})

    larmor("convert scan.mat back.mat")
    in_fov = np.stack([cycles.real * width, cycles.imag * height])
    assert nrmse(scipy.io.loadmat("back.mat")["Trajectories"], in_fov) < 1e-6
    for name in ("scan.mat", "back.mat"):
        assert "taken to be" in larmor(f"recon {name} image.mat --opencliper --reg l2:1e-4")
        assert nrmse(scipy.io.loadmat("image.mat")["XData"].squeeze(), truth) < 0.02
