"""`larmor traj` beside `bart traj`, and gridding beside a direct sum with ramp weights."""

import numpy as np
import pytest
from tools import bart, larmor, nrmse, read_cfl, write_cfl

SIDE = 128


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("--size 64 --shots 21", "-x 64 -y 21"),
        ("--samples 33 --shots 8", "-x 33 -y 8"),
        ("--size 32 --shots 7 --oversampling 2", "-x 32 -y 7 -o 2"),
        ("--size 33 --shots 7 --oversampling 1.5", "-x 33 -y 7 -o 1.5"),
        ("--size 32 --shots 9 --circle full", "-x 32 -y 9 -D"),
        ("--size 32 --shots 9 --frames 5", "-x 32 -y 9 -t 5"),
        ("--size 32 --shots 9 --frames 5 --circle full", "-x 32 -y 9 -t 5 -D"),
        ("--size 32 --shots 5 --frames 3 --sampling golden-angle", "-x 32 -y 5 -t 3 -G"),
        ("--size 32 --shots 13 --frames 4 --sampling golden-angle --circle half", "-x 32 -y 13 -t 4 -H"),
        ("--size 32 --shots 13 --frames 4 --tiny 7", "-x 32 -y 13 -t 4 -s 7"),
        ("--size 32 --shots 13 --tiny 2 --circle half", "-x 32 -y 13 -s 2 -H"),
    ],
)
def test_spokes_have_barts_numbers(ours, theirs):
    larmor(f"traj ours.cfl --bart {ours}")
    bart(f"traj -r {theirs} theirs")
    assert nrmse(read_cfl("ours"), read_cfl("theirs")) < 1e-6


def test_a_long_series_differs_only_by_barts_rounding_of_the_angle():
    larmor("traj ours.cfl --bart --size 32 --shots 13 --frames 40 --sampling golden-angle")
    bart("traj -r -x 32 -y 13 -t 40 -G theirs")
    rounding = np.spacing(np.float32(np.radians(111.25) * 13 * 40))
    assert np.abs(read_cfl("ours") - read_cfl("theirs")).max() < 16 * rounding


def test_a_stack_has_barts_aligned_partitions_along_its_shots():
    larmor("traj ours.cfl --bart --size 32 --shots 5 --frames 3 --partitions 4 --sampling golden-angle")
    bart("traj -r -x 32 -y 5 -t 3 -m 4 -l -G theirs")
    expected = read_cfl("theirs").squeeze().transpose(0, 1, 2, 4, 3).copy()
    expected[2] = np.arange(-2, 2)[:, None]
    assert nrmse(read_cfl("ours").squeeze(), expected.reshape(3, 32, 20, 3, order="F")) < 1e-6


def adjoint(points, values):
    """The direct sum, for `values` of samples x coils."""
    pixels = (np.arange(SIDE) - SIDE // 2) / SIDE
    along_x, along_y = (np.exp(2j * np.pi * np.outer(pixels, k)) for k in points[:2])
    return np.stack([(along_x * coil) @ along_y.T for coil in values.T], -1) / SIDE


def width(image):
    """The full width at half maximum of a point at the centre, in pixels, as the mean along x and y."""
    widths = []
    for line in image[:, SIDE // 2], image[SIDE // 2]:
        spectrum = np.fft.fftshift(np.fft.fft(np.fft.ifftshift(line)))
        offsets = np.arange(0, 3, 0.001)
        profile = (np.exp(2j * np.pi * np.outer(offsets, np.arange(SIDE) - SIDE // 2) / SIDE) @ spectrum).real
        widths.append(2 * offsets[np.argmax(profile < profile[0] / 2)])
    return np.mean(widths)


def head_by_ramp(options):
    """Writes BART's spokes and its head, and gives the images of the head and of a point by the direct sum."""
    bart(f"traj -r -x {SIDE} -o 2 {options} traj")
    bart("phantom -k -t traj head")
    points = read_cfl("traj").real
    ramp = np.hypot(points[0], points[1]).ravel() * np.pi / points.shape[2] / 2
    images = adjoint(points.reshape(3, -1), np.stack([ramp * read_cfl("head").ravel(), ramp], -1))
    return images[..., 0], images[..., 1]


def test_gridding_is_as_sharp_as_with_ramp_weights():
    write_cfl("maps", np.ones((SIDE, SIDE)))
    full, _ = head_by_ramp("-y 256")
    for options in "-y 201", "-y 64", "-y 32", "-y 16", "-y 34 -G", "-y 21 -s 7":
        head, point = head_by_ramp(options)
        write_cfl("point", np.ones(read_cfl("head").shape))
        for name in "head", "point":
            larmor(f"recon {name}.cfl {name}_image.cfl --traj traj.cfl --maps maps.cfl --method combine")

        image = read_cfl("head_image")
        widths = width(read_cfl("point_image")), width(point)
        print(options, np.round([*widths, nrmse(image, head), nrmse(image, full), nrmse(head, full)], 3))
        assert 0.97 < widths[0] / widths[1] < 1.02, options
        if "-G" in options or "-s" in options:
            # A ramp gives unevenly spread spokes equal weights, so it is no longer the one right answer.
            assert nrmse(image, full) < nrmse(head, full), options
        else:
            assert nrmse(image, head) < 0.1, options
