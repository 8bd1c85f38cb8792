"""Real EPI against the size of its ghost, and against twixtools' regridding."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import twixtools
from epi_scanner import PHASE_CORRECTION
from scanner import ifft
from scipy.ndimage import binary_dilation, binary_fill_holes
from tools import CORPUS, larmor, nrmse

pytestmark = pytest.mark.skipif(not CORPUS, reason="LARMOR_CORPUS is not set")


def link(path):
    """The name of a link to a file of the corpus, whose own path may have spaces."""
    name = Path(path).name
    Path(name).symlink_to(Path(CORPUS or "") / path)
    return name


def recon(arguments):
    said = larmor(f"recon {arguments} out.npy")
    assert "warning" not in said
    return abs(np.load("out.npy")), said


def object_in(image):
    return binary_fill_holes(image > 0.25 * np.percentile(image, 99))


def ghost_in(image, inside):
    """The mean where the ghost of what is `inside` lies, with the noise taken out, over the mean inside.

    Noise alone is 4.9% of this object. It is measured where neither lies, and adds to a ghost in quadrature.
    """
    shifted = np.roll(inside, inside.shape[1] // 2, 1)
    on_ghost = shifted & ~binary_dilation(inside, iterations=2)
    on_neither = ~binary_dilation(inside | shifted, iterations=3)
    assert on_ghost.sum() > 1000 and on_neither.sum() > 100
    level, noise = (image[region].mean() / image[inside].mean() for region in (on_ghost, on_neither))
    ghost = np.sqrt(max(0, level**2 - noise**2))
    print(f"{level:.2%} on the ghost and {noise:.2%} of noise leave {ghost:.2%}")
    return ghost


def test_the_ghost_is_below_five_per_cent():
    image, said = recon(link("mri/twix/epi.dat"))
    assert "from the navigators" in said and "3 for phase correction" in larmor("info epi.dat")
    inside = object_in(image)
    assert ghost_in(image, inside) < 0.05
    assert ghost_in(recon("epi.dat --no-ghost-correction")[0], inside) > 0.05


def test_the_copy_in_ismrmrd_has_the_same_image_and_can_do_without_its_navigators():
    image = recon(link("mri/twix/epi.dat"))[0]
    larmor("convert epi.dat scan.mrd")
    assert nrmse(recon("scan.mrd")[0], image) < 1e-5

    with h5py.File("scan.mrd", "r+") as file:
        table = file["dataset"].pop("data")[:]
        file["dataset/data"] = table[table["head"]["flags"] & (1 << PHASE_CORRECTION - 1) == 0]
    without, said = recon("scan.mrd")
    assert "from the lines themselves" in said
    assert ghost_in(without, object_in(image)) < 0.05


def test_the_regridding_is_that_of_twixtools():
    """twixtools interpolates linearly, and stretches the outermost samples to the edge. So the match is loose."""
    lines = twixtools.map_twix(link("mri/twix/epi.dat"), verbose=False)[-1]["image"]
    ours = recon("epi.dat --no-ghost-correction")[0]
    errors = []
    for regrids in (True, False):
        lines.flags["regrid"] = regrids
        theirs = np.linalg.norm(ifft(lines[:].sum(lines.dims.index("Seg")).squeeze(), (0, 2)), axis=1).T[40:120]
        errors.append(nrmse(ours, theirs * np.vdot(theirs, ours) / np.vdot(theirs, theirs)))
    print(errors)
    assert errors[0] < 0.1 < errors[1] / 2
