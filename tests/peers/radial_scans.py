"""Radial scans with gradient delays, simulated by the direct sum."""

from dataclasses import dataclass

import numpy as np
from tools import Array

GOLDEN_ANGLE = np.pi * (np.sqrt(5) - 1) / 2
# Of the head's five tissues, in seconds.
T1 = np.array([0.3, 1.0, 2.0, 0.6, 1.4])


@dataclass
class Radial:
    """A scan of a head of ellipses. Its arrays are frames x shots x samples, and then the coils or the coordinates."""

    # In radians, as frames x shots.
    angles: Array
    size: int = 32
    oversampling: int = 2
    coils: int = 4
    # The root mean square of the complex noise, for an image with a peak near 1.
    noise: float = 0.02
    # How far the head is from the centre, as a share of the field of view.
    offset: float = 0.0
    # The samples that an asymmetric echo leaves out.
    skipped: int = 0
    # The time of each spoke after an inversion, in seconds, as frames x shots.
    inversion_times: Array | None = None

    def trajectory(self, delays: Array | None = None) -> Array:
        """The positions in cycles per field of view: nominal ones, or with the delays x, y and xy."""
        x, y, xy = np.zeros(3) if delays is None else delays
        steps = np.stack([np.cos(self.angles), np.sin(self.angles)], axis=-1)[:, :, None] / self.oversampling
        samples = self.size * self.oversampling
        numbers = np.arange(self.skipped, samples) - samples // 2
        return np.asarray(numbers[:, None] * steps + steps @ np.array([[x, xy], [xy, y]]))

    def coil_images(self, random: np.random.Generator) -> Array:
        """Tissues x coils x size x size. One coil sees a real head, which tells the least of the delays."""
        x, y = (np.indices((self.size, self.size)) - self.size // 2) / self.size
        direction = random.uniform(0, 2 * np.pi)
        centre = self.offset * np.array([np.cos(direction), np.sin(direction)])
        radii = random.uniform(0.6, 0.95, 2) * (0.5 - self.offset)

        def ellipse(middle: Array, half_axes: Array) -> Array:
            return np.asarray(1.0 * (np.hypot((x - middle[0]) / half_axes[0], (y - middle[1]) / half_axes[1]) < 1))

        brain = ellipse(centre, 0.85 * radii)
        tissues = [ellipse(centre, radii) - brain, 0.4 * brain]
        for _ in range(3):
            middle = centre + radii * random.uniform(-0.4, 0.4, 2)
            tissues.append(random.uniform(-0.3, 0.5) * ellipse(middle, radii * random.uniform(0.1, 0.4, 2)))
        if self.coils == 1:
            return np.array(tissues)[:, None]

        around = 2 * np.pi * np.arange(self.coils)[:, None, None] / self.coils
        nearness = np.exp(-2 * ((x - 0.6 * np.cos(around)) ** 2 + (y - 0.6 * np.sin(around)) ** 2))
        slopes = random.normal(0, 2, (2, self.coils, 1, 1))
        return np.asarray(np.array(tissues)[:, None] * nearness * np.exp(1j * (around + slopes[0] * x + slopes[1] * y)))

    def kspace(self, delays: Array, random: np.random.Generator) -> Array:
        """The noisy samples, where the delays x, y and xy have put them."""
        images = self.coil_images(random)
        positions = self.trajectory(delays)
        pixels = (np.arange(self.size) - self.size // 2) / self.size
        along_x, along_y = np.exp(-2j * np.pi * positions.reshape(-1, 2).T[..., None] * pixels)
        contrast = np.ones((1, 1, 1))
        if self.inversion_times is None:
            images = images.sum(axis=0, keepdims=True)
        else:
            contrast = 1 - 2 * np.exp(-self.inversion_times / T1[:, None, None])

        of_tissues = np.einsum("tcsy,sy->tsc", along_x @ images, along_y) / self.size
        of_tissues = of_tissues.reshape(len(images), *positions.shape[:3], self.coils)
        samples = (of_tissues * contrast[..., None, None]).sum(axis=0)
        noise = random.normal(size=(2, *samples.shape)) * self.noise / np.sqrt(2)
        return np.asarray(samples + noise[0] + 1j * noise[1], dtype=np.complex64)


def golden(shots: int, frames: int = 1) -> Array:
    """The angles of spokes that go on by the golden angle from frame to frame."""
    return np.asarray(GOLDEN_ANGLE * np.arange(frames * shots).reshape(frames, shots))


def uniform(shots: int, degrees: float = 180) -> Array:
    """The angles of one frame of evenly spread spokes."""
    return np.asarray(np.radians(degrees) * np.arange(shots)[None] / shots)


def kinds(oversampling: int) -> dict[str, Radial]:
    """The kinds of scan whose delays must be found."""
    by_frame = np.repeat(0.4 * np.arange(8) + 0.2, 5).reshape(8, 5)
    by_spoke = 0.03 * np.arange(104)
    scans = {
        "180 degrees": Radial(uniform(50)),
        "360 degrees": Radial(uniform(50, 360)),
        "golden angles": Radial(golden(50)),
        "5 spokes": Radial(golden(5)),
        "3 spokes a frame": Radial(golden(3, 12)),
        "inversion recovery by frame": Radial(golden(5, 8), inversion_times=by_frame),
        "inversion recovery by spoke": Radial(golden(13, 8), inversion_times=by_spoke.reshape(8, 13)),
        "inversion recovery, 1 spoke a frame": Radial(golden(1, 104), inversion_times=by_spoke[:, None]),
        "one coil": Radial(uniform(50), coils=1),
        "asymmetric echo": Radial(golden(50), skipped=12 * oversampling),
        "off centre": Radial(golden(50), offset=0.3),
        "strong noise": Radial(golden(100), noise=0.15),
    }
    for scan in scans.values():
        scan.oversampling = oversampling
    return scans
